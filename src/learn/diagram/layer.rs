//! A whole layer at once: every filter with its bias, and its tensors as volumes.

use egui::{Align, Color32, Pos2, Rect, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts;
use crate::learn::board::{Board, VisibleRange};
use crate::learn::control::Control;
use crate::learn::example::{Example, Focus};
use crate::learn::figure::Spot;
use crate::learn::patch;
use crate::learn::stage::{Look, Stage};
use crate::math::tensor::Index;

pub(super) const FILTERS: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.channels, setting.layer.maps) = ([4, 4], 3, 4),
    ..DiagramKind::new("filters", "groups", |_| Ok(Box::new(Filters)))
};

struct Filters;

impl Diagram for Filters {
    /// A beat for each output, with all the maps of a pixel in turn.
    fn beats(&self, example: &Example) -> usize {
        example.out().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, out) = (stage.colours, stage.moment, example.out());
        let at_beat = |beat: usize| example.at(beat % out.c, beat / out.c);
        let own = at_beat(moment.beat);
        let focus = example.follow(Focus::on(own), stage.pointer);
        let first = example.conv.channels_of(own.c).start;
        let channels = VisibleRange::page(example.input.shape().c, 3, first);
        let (at, maps) = (focus.at, VisibleRange::page(out.c, 6, own.c));
        let input = example.input_board(own, 7).within(vec2(170.0, 120.0), 26.0);
        let slice = example.filter_board(0, 7).within(Vec2::splat(120.0), 28.0);
        let map = example.output_board(own, 4).within(vec2(140.0, 120.0), 34.0);
        let (size, taps) = (input.rect().size(), slice.rect().size());
        let step = vec2(taps.x.max(70.0) + 24.0, size.y.max(taps.y) + 8.0);
        let middle = |column: usize, row: usize| pos2(step.x * column as f32, step.y * row as f32);
        let (left, bottom) =
            (-step.x / 2.0 - 30.0 - size.x / 2.0, step.y * (channels.shown.len() as f32 - 0.5));
        let (top, right) = (-step.y / 2.0, step.x * (maps.shown.len() as f32 - 0.5));

        if let Some(column) = maps.shown.iter().position(|&o| o == at.c) {
            let x = middle(column, 0).x;
            let card = Rect::from_x_y_ranges(
                x - step.x / 2.0 + 4.0..=x + step.x / 2.0 - 4.0,
                top - 26.0..=bottom + 36.0,
            );
            stage.fill(card, 8.0, stage.tint(colours.filter, 0.14));
            stage.outline(card, 1.5, colours.filter);
        }
        for (row, &c) in channels.shown.iter().enumerate() {
            let (board, is_read) = (
                input.centred(pos2(left, middle(0, row).y)),
                example.conv.channels_of(at.c).contains(&c),
            );
            parts::input(stage, example, &board, c, focus, is_read);
            let window = parts::window(stage, example, &board, at_beat(moment.previous()), at);
            stage.outline(window.filter(|_| is_read), 2.4, colours.input);
            stage.label(
                board.rect().left_center() - vec2(10.0, 0.0),
                Align::Max,
                14.0,
                &format!("<i:channel {c}>"),
            );
            for (column, &o) in maps.shown.iter().enumerate() {
                if example.conv.channels_of(o).contains(&c) {
                    parts::filter(stage, example, &slice.centred(middle(column, row)), o, c, focus);
                }
            }
        }
        let biases = example.conv.bias();
        let across = maps.shown.len().div_ceil(3);
        let pitch = vec2(map.rect().width().max(70.0) + 20.0, map.rect().height() + 34.0);
        let corner = pos2(
            right + 70.0,
            (top + bottom - pitch.y * maps.shown.len().div_ceil(across) as f32) / 2.0 + 16.0,
        );
        for (column, &o) in maps.shown.iter().enumerate() {
            let x = middle(column, 0).x;
            stage.label_within(
                pos2(x, top - 11.0),
                14.0,
                step.x - 12.0,
                &format!("<f:filter {o}>"),
            );
            let bias = Look::new(
                colours.filter,
                biases.values()[o],
                patch::peak(biases).max(example.peaks.sum),
            );
            stage.cell(
                Rect::from_center_size(pos2(x, bottom + 17.0), vec2(48.0, 28.0)),
                bias.of(Spot::Bias(o)),
            );
            let board = map.centred(
                corner
                    + pitch * vec2((column % across) as f32 + 0.5, (column / across) as f32 + 0.5),
            );
            parts::output(stage, example, &board, o, focus, |at| example.row(at) * out.c + at.c);
            stage.label_within(
                board.rect().center_top() - vec2(0.0, 13.0),
                14.0,
                pitch.x - 8.0,
                &format!("<o:map {o}>"),
            );
            stage.pending(board.cell(at.y, at.x).filter(|_| o == at.c));
        }
        stage.label(pos2(-step.x / 2.0 - 8.0, bottom + 17.0), Align::Max, 14.0, "<f:biases>");
        stage.leads_to(pos2(right + 36.0, (top + bottom) / 2.0), "");
        stage.claim(Rect::from_min_max(
            pos2(left - size.x / 2.0 - 100.0, top - 28.0),
            pos2(right, bottom + 38.0),
        ));
        let is_part = [&input, &slice, &map].iter().any(|board| board.size().starts_with("part"));
        if is_part || channels.shown.len() < channels.len || maps.shown.len() < maps.len {
            let note = format!("<w:part of {} channels and {} filters>", channels.len, maps.len);
            stage.label_within(pos2(right / 2.0, bottom + 50.0), 13.0, 320.0, &note);
        }
        parts::explain_output(stage, example, focus, example.sum_in_words(at));
        parts::complete_the_question(stage, example, at);
    }
}

/// From one channel to the one behind it, and the most that are drawn.
const BACK: Vec2 = vec2(13.0, -10.0);
const DEEPEST: usize = 8;

pub(super) const VOLUME: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.channels, setting.layer.maps) = ([6, 6], 3, 4),
    fixes: &[Control::Groups],
    ..DiagramKind::new("volume", "channels", |_| Ok(Box::new(Volume)))
};

struct Volume;

/// The top and the right side of a block whose front is `board`. `colour` is given how many
/// channels lie before a cell, its row and its column.
fn sides(
    stage: &mut Stage,
    board: &Board,
    depth: usize,
    colour: impl Fn(&Stage, usize, usize, usize) -> Color32,
) {
    let (first_row, last_column) =
        (board.rows.shown[0], board.columns.shown[board.columns.shown.len() - 1]);
    for behind in 0..depth.min(DEEPEST) {
        for (y, x, rect) in board.cells() {
            let rect = rect.translate(BACK * behind as f32);
            let mut face = |from: Pos2, to: Pos2, light: f32| {
                let (along, near, far) = ((to - from).normalized(), 0.09 * BACK, 0.95 * BACK);
                let points = vec![
                    from + along + near,
                    from + along + far,
                    to - along + far,
                    to - along + near,
                ];
                let fill = stage.colours.canvas.lerp_to_gamma(colour(stage, behind, y, x), light);
                stage.polygon(points, fill);
            };
            if y == first_row {
                face(rect.left_top(), rect.right_top(), 0.9);
            }
            if x == last_column {
                face(rect.right_top(), rect.right_bottom(), 0.65);
            }
        }
    }
}

impl Diagram for Volume {
    /// A beat for each output, map after map. The newest map lies in front.
    fn beats(&self, example: &Example) -> usize {
        example.out().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, shape, out) =
            (stage.colours, stage.moment, example.input.shape(), example.out());
        let own = out.index(moment.beat);
        let focus = example.follow(Focus::on(own), stage.pointer);
        let (at, last) = (Index { c: own.c, ..focus.at }, shape.c - 1);
        let deep = |count: usize| BACK * count.min(DEEPEST) as f32;
        let mut right = 0.0;
        let mut stand = |board: Board, depth: usize| {
            let width = (board.rect().width() + deep(depth).x).max(130.0);
            right += width + 80.0;
            (
                board.centred(pos2(right - 80.0 - width / 2.0, 0.0) - deep(depth) / 2.0),
                pos2(right - 40.0, 0.0),
            )
        };
        let (input, times) =
            stand(example.input_board(own, 9).within(Vec2::splat(220.0), 36.0), shape.c);
        let (filter, onto) =
            stand(example.filter_board(0, 7).within(Vec2::splat(140.0), input.cell.x), shape.c);
        let (output, _) =
            stand(example.output_board(own, 8).within(Vec2::splat(200.0), 36.0), out.c);
        let output = output.at(output.corner + deep(out.c) - deep(at.c + 1));

        let share = |value: f32, peak: f32| value / peak.max(f32::MIN_POSITIVE);
        sides(stage, &input, shape.c, |stage, behind, y, x| {
            let pixel = example.source(
                last - behind,
                y as isize + input.rows.first,
                x as isize + input.columns.first,
            );
            pixel.map_or(colours.panel, |it| {
                stage.colour_of(colours.input, share(example.input[it], example.peaks.input))
            })
        });
        sides(stage, &filter, shape.c, |stage, behind, ky, kx| {
            let weight = example.weight(at.c, example.column(last - behind, ky, kx)).unwrap_or(0.0);
            stage.colour_of(colours.filter, share(weight, example.peaks.weight))
        });
        sides(stage, &output, at.c + 1, |stage, behind, y, x| {
            let here = Index::new(0, at.c - behind, y, x);
            match moment.has_done(out.offset(here)) && !stage.hides_outputs {
                true => stage
                    .colour_of(colours.output, share(example.output[here], example.peaks.output)),
                false => colours.control,
            }
        });
        let focus = Focus { at, ..focus };
        parts::input(stage, example, &input, last, focus, true);
        parts::filter(stage, example, &filter, at.c, last, focus);
        parts::output(stage, example, &output, at.c, focus, |at| out.offset(at));
        // The window goes through every channel.
        if let Some(front) = parts::window(stage, example, &input, out.index(moment.previous()), at)
        {
            let (back, edge) = (front.translate(deep(shape.c)), colours.text.gamma_multiply(0.4));
            stage.line(
                [
                    front.left_top(),
                    back.left_top(),
                    back.right_top(),
                    back.right_bottom(),
                    front.right_bottom(),
                ],
                1.6,
                edge,
            );
            stage.line([front.right_top(), back.right_top()], 1.6, edge);
            stage.outline(front, 2.6, colours.text);
        }
        stage.pending(output.cell(at.y, at.x));
        stage.sign(times, "×");
        stage.leads_to(onto, "");

        let size = example.conv.weights().shape();
        let whole = output.at(output.corner - deep(out.c) + deep(at.c + 1));
        let blocks = [
            (&input, "<i:input>".into(), "C × H × W", [shape.c, shape.h, shape.w]),
            (
                &filter,
                format!("<f:filter {}> <w:of {}>", at.c, out.c),
                "C × KH × KW",
                [size.c, size.h, size.w],
            ),
            (&whole, "<o:output>".into(), "O × OH × OW", [out.c, out.h, out.w]),
        ];
        let tallest = blocks.iter().fold(0.0, |most: f32, (board, _, _, [depth, ..])| {
            most.max(board.rect().height() - deep(*depth).y)
        });
        for (board, name, axes, [depth, h, w]) in blocks {
            let block = board.rect().union(board.rect().translate(deep(depth)));
            let part =
                if board.size().starts_with("part") || depth > DEEPEST { "part of " } else { "" };
            let (x, room) = (block.center().x, block.width().max(130.0) + 60.0);
            stage.claim(block);
            stage.label_within(pos2(x, -tallest / 2.0 - 18.0), 15.0, room, &name);
            stage.label_within(
                pos2(x, tallest / 2.0 + 18.0),
                15.0,
                room,
                &format!("<w:{part}><b:{depth} × {h} × {w}>"),
            );
            stage.label_within(pos2(x, tallest / 2.0 + 38.0), 13.0, room, &format!("<w:{axes}>"));
        }
        parts::tell_focus(stage, example, focus);
        stage.answer(example.sum_in_words(at));
    }
}
