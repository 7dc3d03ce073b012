//! One row of numbers under a filter, and what turning the filter round does.

use egui::{Align, Color32, Rect, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind, PLAIN, Prepared, Setup};
use super::parts::{self, emphasis, products_in_words};
use super::planes::{Plane, plain};
use crate::learn::board::{Board, BoardRow, CELL, VisibleRange};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Stage, short};
use crate::math::tensor::Index;

const SIDE: f32 = 42.0;
const TALLEST_BAR: f32 = 56.0;

pub(super) const SIGNAL: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.layer.size) = ([1, 12], [1, 3]),
    fixes: PLAIN,
    is_one_row: true,
    ..DiagramKind::new("signal", "signal", |_| Ok(Box::new(Signal)))
};

struct Signal;

impl Diagram for Signal {
    /// A beat for each output.
    fn beats(&self, example: &Example) -> usize {
        example.out().w
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, taps) = (stage.colours, stage.moment, example.taps());
        let own = Index::new(0, 0, 0, moment.beat);
        let focus = example.follow(Focus::on(own), stage.pointer);
        let columns =
            parts::padded_axis(example.geometry().x(), example.input.shape().w, 18, own.x);
        let row = |columns| Board::new(VisibleRange::whole(1), columns).with_cell(SIDE, CELL);
        let (first, count) = (columns.shown[0], columns.shown.len());
        let input = row(columns);
        let window =
            parts::window(stage, example, &input, example.at(0, moment.previous()), focus.at);
        let left = window.map_or(0.0, |window| window.left() + 1.5);
        let filter = row(VisibleRange::page(taps, count, 0)).at(pos2(left, CELL + 30.0));
        // An output lies under the middle of its window.
        let outputs = (first..example.out().w).take(count + 1 - taps.min(count)).collect();
        let output = row(VisibleRange { shown: outputs, ..VisibleRange::whole(example.out().w) });
        let output = output.at(pos2(SIDE * (taps.min(count) - 1) as f32 / 2.0, 2.0 * CELL + 74.0));

        let target = output.cell(0, focus.at.x);
        if let Some(to) = target {
            let from = filter.rect();
            let points =
                vec![from.left_bottom(), from.right_bottom(), to.right_top(), to.left_top()];
            stage.polygon(points, stage.tint(colours.output, 0.16));
        }
        parts::input(stage, example, &input, 0, focus, true);
        stage.outline(window, 2.6, colours.input);
        parts::filter(stage, example, &filter, 0, 0, focus);
        filter.cells().for_each(|(.., rect)| stage.sign(rect.center_top() - vec2(0.0, 15.0), "×"));
        parts::output(stage, example, &output, 0, focus, |at| at.x);
        stage.pending(target);
        stage.fly(Some(filter.rect()), target, parts::made(stage, example, focus.at, focus, true));

        let values = |board: &Board, value: &dyn Fn(usize) -> Option<f32>| {
            Vec::from_iter(board.cells().map(|(_, x, rect)| (rect.center().x, value(x))))
        };
        let given = values(&input, &|x| Some(example.input.values()[x]));
        bars(stage, &given, -22.0 - TALLEST_BAR, example.input.values(), colours.input);
        let is_made = |x| moment.has_done(x) && !stage.hides_outputs;
        let made = values(&output, &|x| is_made(x).then(|| example.output.values()[x]));
        bars(stage, &made, output.rect().bottom() + 10.0, example.output.values(), colours.output);
        stage.column_ruler(&input);
        let names = [
            (&input, "<i:signal> <m:x>"),
            (&filter, "<f:filter> <m:w>"),
            (&output, "<o:output> <m:y>"),
        ];
        for (board, name) in names {
            stage.label(pos2(-16.0, board.rect().center().y), Align::Max, 15.0, name);
        }
        stage.claim(Rect::from_min_max(pos2(-100.0, 0.0), input.rect().max + vec2(40.0, 0.0)));
        let working = format!("<m:y[{}]> = {}", focus.at.x, example.sum_in_words(focus.at));
        parts::explain_output(stage, example, focus, working);
        stage.ask(format!("What is <m:y[{}]>?", focus.at.x), example.output[focus.at]);
        parts::complete_the_question(stage, example, focus.at);
    }
}

/// A bar at each x, in a chart from `top` down that would hold `all`.
fn bars(stage: &mut Stage, values: &[(f32, Option<f32>)], top: f32, all: &[f32], hue: Color32) {
    let finite = all.iter().filter(|value| value.is_finite());
    let (low, high) =
        finite.fold((0.0_f32, 1e-30_f32), |(low, high), &v| (low.min(v), high.max(v)));
    let height = |value: f32| top + TALLEST_BAR * (high - value.clamp(low, high)) / (high - low);
    let ends = [values[0].0 - SIDE / 2.0, values[values.len() - 1].0 + SIDE / 2.0];
    stage.claim(Rect::from_min_max(pos2(ends[0], top), pos2(ends[1], top + TALLEST_BAR)));
    stage.line(ends.map(|x| pos2(x, height(0.0))), 1.0, stage.tint(stage.colours.weak, 0.55));
    for &(x, value) in values {
        let Some(value) = value.filter(|value| !value.is_nan()) else { continue };
        let bar = Rect::from_two_pos(pos2(x - 11.0, height(0.0)), pos2(x + 11.0, height(value)));
        stage.fill(bar, 2.0, stage.colour_of(hue, 0.9 * value.signum()));
    }
}

pub(super) const FLIPPED: DiagramKind =
    DiagramKind { fixes: PLAIN, ..DiagramKind::new("flipped", "flipped", Flipped::prepare) };

struct Flipped {
    turned: Plane,
    convolved: Plane,
}

impl Flipped {
    fn prepare(setup: &mut Setup) -> Prepared {
        let filter = Plane::of("turned", setup.example.conv.weights());
        let turned = Plane { values: filter.values.flipped_x().flipped_y(), ..filter };
        let convolved =
            Plane::of("input", &setup.example.input).filtered("convolved", &turned, setup)?;
        Ok(Box::new(Self { turned, convolved }))
    }
}

impl Diagram for Flipped {
    /// A beat for each place, with both sums.
    fn beats(&self, example: &Example) -> usize {
        example.rows()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, own) =
            (stage.colours, stage.moment, example.at(0, stage.moment.beat));
        let pointed =
            self.convolved.pointed(stage).map(|[y, x]| Spot::Output(Index::new(0, 0, y, x)));
        let focus = example.follow(Focus::on(own), pointed.or(stage.pointer));
        let (at, mut board_row) = (focus.at, BoardRow::default());
        let input = board_row.place(example.input_board(own, 10).within(vec2(340.0, 260.0), CELL));
        board_row.skip(70.0);
        let taps = board_row.place(example.filter_board(0, 5).within(vec2(150.0, 112.0), CELL));
        let onto = board_row.skip(70.0);
        let maps = board_row.place(example.output_board(own, 8).within(vec2(280.0, 130.0), CELL));
        let apart = vec2(0.0, maps.rect().height().max(taps.rect().height()) / 2.0 + 34.0);
        let both = |board: &Board| [-apart, apart].map(|by| board.at(board.corner + by));
        let (filters, outputs) = (both(&taps), both(&maps));

        let window = parts::window(stage, example, &input, example.at(0, moment.previous()), at);
        filters.iter().for_each(|filter| stage.beam(window, Some(filter.rect()), colours.input));
        parts::input(stage, example, &input, 0, focus, true);
        stage.outline(window, 2.6, colours.input);
        stage.frame(&input, "<i:input>");
        parts::filter(stage, example, &filters[0], 0, 0, focus);
        self.turned.draw(stage, &filters[1], colours.filter, plain);
        parts::output(stage, example, &outputs[0], 0, focus, |at| example.row(at));
        let is_pointing = stage.pointer.is_some();
        self.convolved.draw(stage, &outputs[1], colours.output, |[y, x]| {
            let is_here = (y, x) == (at.y, at.x);
            let is_made = moment.has_done(y * example.out().w + x) || (is_here && is_pointing);
            (is_made, emphasis(false, is_here, Emphasis::Plain))
        });
        let names = [
            (&filters[0], "<f:filter>"),
            (&filters[1], "<f:turned round>"),
            (&outputs[0], "<o:cross-correlation>"),
            (&outputs[1], "<o:convolution>"),
        ];
        names.into_iter().for_each(|(board, name)| stage.name(board.rect(), name));
        [-apart, apart].into_iter().for_each(|by: Vec2| stage.leads_to(onto + by, ""));
        stage.pending(outputs[1].cell(at.y, at.x));

        let pixels = example.terms(at, 0..example.taps()).into_iter().map(|(value, _)| value);
        let terms = Vec::from_iter(pixels.zip(self.turned.values.values.iter().copied()));
        let answer = self.convolved.values.at(at.y, at.x);
        parts::tell_focus(stage, example, focus);
        stage.result("convolved", short(answer));
        stage.fact("symmetric", self.turned.values.values == example.conv.weights().values());
        stage.ask(format!("What is the <o:convolution> at row {}, column {}?", at.y, at.x), answer);
        stage.prompt.take_if(|_| taps.size().starts_with("part"));
        stage.answer(format!(
            "<w:Convolution:> {} = <o:{}>",
            products_in_words(&terms),
            short(answer)
        ));
    }
}
