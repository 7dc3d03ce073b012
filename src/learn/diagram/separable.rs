//! A filter as a column times a row, and so as two thin filters in turn.

use egui::{Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind, PLAIN, Prepared, Setup};
use super::parts::{self, emphasis, products_in_words};
use super::planes::{Plane, plain, product};
use crate::learn::board::BoardRow;
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Stage, short};
use crate::math::tensor::Index;
use crate::model::filter::{Matrix, Preset};
use crate::model::scene::Weights;

const SIDE: f32 = 31.0;

pub(super) const SEPARABLE: DiagramKind = DiagramKind {
    usual: |setting| {
        (setting.patch, setting.layer.weights) = ([5, 6], Weights::Preset(Preset::Sobel.into()))
    },
    fixes: PLAIN,
    ..DiagramKind::new("separable", "separable", Separable::prepare)
};

struct Separable {
    /// The tap whose row and column are taken.
    pivot: [usize; 2],
    is_exact: bool,
    row: Plane,
    column: Plane,
    across: Plane,
    down: Plane,
}

impl Separable {
    fn prepare(setup: &mut Setup) -> Prepared {
        let filter = Matrix::slice_of(setup.example.conv.weights(), 0, 0);
        let (peak, is_whole) = (filter.peak(), filter.values.iter().all(|it| it.fract() == 0.0));
        // A weight of 1 keeps whole numbers whole, and otherwise the largest divides best.
        let rank = |tap: &usize| {
            (is_whole && filter.values[*tap] == 1.0, filter.values[*tap].abs() == peak)
        };
        let tap = (0..filter.values.len()).max_by_key(rank).unwrap_or(0);
        let (y, x) = (tap / filter.width, tap % filter.width);
        let pivot = if peak > 0.0 { filter.at(y, x) } else { 1.0 };
        let row = Matrix::from_fn(1, filter.width, |_, k| filter.at(y, k) / pivot + 0.0);
        let column = Matrix::from_fn(filter.height, 1, |k, _| filter.at(k, x));
        let made = product(&column, &row).values;
        let is_exact = made.iter().zip(&filter.values).all(|(a, b)| (a - b).abs() <= 1e-5 * peak);
        let (row, column) =
            (Plane { name: "row", values: row }, Plane { name: "column", values: column });
        let across = Plane::of("input", &setup.example.input).filtered("across", &row, setup)?;
        let down = across.filtered("down", &column, setup)?;
        Ok(Box::new(Self { pivot: [y, x], is_exact, row, column, across, down }))
    }
}

impl Diagram for Separable {
    /// A beat for each output.
    fn beats(&self, example: &Example) -> usize {
        example.rows()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, own) =
            (stage.colours, stage.moment, example.at(0, stage.moment.beat));
        let pointed = self.down.pointed(stage).map(|[y, x]| Spot::Output(Index::new(0, 0, y, x)));
        let focus = example.follow(Focus::on(own), pointed.or(stage.pointer));
        let (at, room, taps) = (focus.at, vec2(200.0, 160.0), self.column.values.height);
        let input = example.input_board(own, 8).within(room, SIDE);
        let sized = |plane: &Plane, at| plane.board(at, 8, room).within(room, SIDE);
        let mut board_row = BoardRow::default();
        let (input, first) = (board_row.place(input), board_row.skip(70.0));
        let across = board_row.place(sized(&self.across, [own.y, own.x]));
        let second = board_row.skip(70.0);
        let (down, equals) =
            (board_row.place(sized(&self.down, [own.y, own.x])), board_row.skip(50.0));
        let output = board_row.place(down.clone());

        let (line, small) = (input.rect().top() - 112.0, Vec2::splat(100.0));
        let above = |x: f32| pos2(x, line);
        let row = self
            .row
            .board([0, 0], 7, small)
            .within(vec2(150.0, 100.0), SIDE)
            .centred(above(first.x));
        let column =
            self.column.board([0, 0], 7, small).within(small, SIDE).centred(above(second.x));
        let filter =
            example.filter_board(0, 5).within(small, SIDE).centred(above(output.rect().center().x));
        for (board, foot) in [(&row, first), (&column, second)] {
            let ends = [board.rect().center_bottom() + vec2(0.0, 5.0), foot - vec2(0.0, 32.0)];
            stage.line(ends, 1.2, stage.tint(colours.filter, 0.5));
        }
        self.row.draw(stage, &row, colours.filter, plain);
        self.column.draw(stage, &column, colours.filter, plain);
        parts::filter(stage, example, &filter, 0, 0, focus);
        let sign = if self.is_exact { "=" } else { "≠" };
        // As matrices, a row times a column would be one number.
        let between = above((row.rect().right() + column.rect().left()) / 2.0);
        stage.label_within(between, 15.0, 56.0, "<w:then>");
        stage.sign(above((column.rect().right() + filter.rect().left()) / 2.0), sign);

        parts::input(stage, example, &input, 0, focus, true);
        let window = parts::window(stage, example, &input, example.at(0, moment.previous()), at);
        stage.outline(window, 2.4, colours.input);
        self.across.draw(stage, &across, colours.weak, |[y, x]| {
            (true, emphasis(x == at.x && (at.y..at.y + taps).contains(&y), false, Emphasis::Dim))
        });
        let frame = across.span(at.y..at.y + taps, at.x..at.x + 1);
        stage.outline(frame.map(|rect| rect.expand(1.5)), 2.4, colours.text);
        let is_pointing = stage.pointer.is_some();
        self.down.draw(stage, &down, colours.output, |[y, x]| {
            let is_here = (y, x) == (at.y, at.x);
            let is_made = moment.has_done(y * example.out().w + x) || (is_here && is_pointing);
            (is_made, emphasis(false, is_here, Emphasis::Plain))
        });
        parts::output(stage, example, &output, 0, focus, |at| example.row(at));
        stage.pending(down.cell(at.y, at.x));
        stage.leads_to(first, "across");
        stage.leads_to(second, "down");
        stage.sign(equals, if self.is_exact { "=" } else { "?" });
        let names = [
            (&row, "<f:row>"),
            (&column, "<f:column>"),
            (&filter, "<f:filter>"),
            (&input, "<i:input>"),
            (&across, "<b:half way>"),
            (&down, "<o:two passes>"),
            (&output, "<o:one pass>"),
        ];
        names.into_iter().for_each(|(board, name)| stage.name(board.rect(), name));

        let terms =
            (0..taps).map(|k| (self.across.values.at(at.y + k, at.x), self.column.values.at(k, 0)));
        let answer = self.down.values.at(at.y, at.x);
        parts::tell_focus(stage, example, focus);
        stage.result("out", short(answer));
        stage.fact("separable", self.is_exact);
        stage.fact("pivot_y", self.pivot[0]);
        stage.fact("pivot_x", self.pivot[1]);
        stage.ask(format!("What do <o:two passes> give at row {}, column {}?", at.y, at.x), answer);
        stage.prompt.take_if(|_| taps > 5);
        stage.answer(format!(
            "{} = <o:{}>   <w:One pass gives {}.>",
            products_in_words(&Vec::from_iter(terms)),
            short(answer),
            short(example.output[at])
        ));
    }
}
