//! The input beside its im2col matrix: making the rows, finding the copies, and doing without.

use egui::{Rect, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, plural, products_in_words, total};
use crate::draw::display::number;
use crate::learn::board::{Board, VisibleRange};
use crate::learn::control::Control;
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, short, signed};
use crate::math::tensor::Index;

struct Boards {
    inputs: Vec<(usize, Board)>,
    matrix: Board,
}

impl Boards {
    fn new(stage: &mut Stage, example: &Example, own: Focus, most_columns: usize) -> Self {
        let column = own.column.unwrap_or(0);
        let inputs = parts::stacked_inputs(stage, example, own.at, column / example.taps());
        let matrix = example.matrix_board(example.row(own.at), column, most_columns);
        Self { inputs, matrix: matrix.centred(pos2(104.0 + matrix.rect().width() / 2.0, 0.0)) }
    }

    fn tap(&self, example: &Example, at: Index, column: usize) -> Option<Rect> {
        let (_, board) = self.inputs.iter().find(|(c, _)| *c == column / example.taps())?;
        example.tap_cell(board, at, column)
    }

    /// The inputs, with a beam from each window to the row of `focus`.
    fn draw_inputs(&self, stage: &mut Stage, example: &Example, focus: Focus, before: Index) {
        let (hue, row) = (stage.colours.input, self.matrix.row(example.row(focus.at)));
        let windows: Vec<_> = self
            .inputs
            .iter()
            .map(|(_, board)| parts::window(stage, example, board, before, focus.at))
            .collect();
        let behind = std::mem::take(&mut stage.marks);
        windows.iter().for_each(|&window| stage.beam(window, row, hue));
        stage.marks.extend(behind);
        for ((c, board), window) in self.inputs.iter().zip(windows) {
            parts::input(stage, example, board, *c, focus, true);
            stage.outline(window, 2.6, hue);
        }
    }

    fn draw_matrix(
        &self,
        stage: &mut Stage,
        example: &Example,
        name: &str,
        look: impl Fn(&Stage, usize, usize) -> Look,
    ) {
        stage.claim(self.matrix.rect().expand(3.0));
        self.matrix
            .cells()
            .for_each(|(row, column, rect)| stage.cell(rect, look(stage, row, column)));
        parts::matrix_frame(stage, example, &self.matrix, name);
    }
}

/// "matrix[4, 2] = input[1, 2] = 7"
fn cell_in_words(example: &Example, at: Index, column: usize) -> String {
    let term = example.term(at, column);
    let channel = if example.input.shape().c > 1 { format!("{}, ", term.c) } else { String::new() };
    let place = format!("input[{channel}{}, {}]", signed(term.y), signed(term.x));
    let (row, value) = (example.row(at), short(term.value));
    format!(
        "Row {row} is <o:output ({}, {})> and column {column} is <f:tap ({}, {})>, so it holds <i:{place} = {value}>",
        at.y, at.x, term.ky, term.kx
    )
}

pub(super) const UNROLL: DiagramKind = DiagramKind {
    hides: &[Control::Maps, Control::Groups, Control::Weights, Control::Bias, Control::Activation],
    ..DiagramKind::new("unroll", "im2col", |_| Ok(Box::new(Unroll)))
};

struct Unroll;

impl Diagram for Unroll {
    /// A beat for each row.
    fn beats(&self, example: &Example) -> usize {
        example.rows()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let moment = stage.moment;
        let own = Focus::on(example.at(0, moment.beat));
        let focus = example.follow(own, stage.pointer);
        let (at, row) = (focus.at, example.row(focus.at));
        let boards = Boards::new(stage, example, own, 27);
        boards.draw_inputs(stage, example, focus, example.at(0, moment.previous()));
        boards.draw_matrix(stage, example, "im2col matrix", |stage, row, column| {
            let look = parts::patch(stage, example, row, column, focus);
            look.when(
                moment.has_done(row)
                    || (stage.pointer.is_some() && look.emphasis > Emphasis::Plain),
            )
        });
        let shown = &boards.matrix.columns.shown;
        // Each row of the patch travels as one strip.
        let strip = |column: usize| (column - shown[0]) / example.geometry().x().size;
        for &column in shown {
            let look = parts::patch(stage, example, row, column, focus);
            let turn = [strip(column), strip(shown[shown.len() - 1]) + 1];
            stage.fly_in_turn(
                boards.tap(example, at, column),
                boards.matrix.cell(row, column),
                look,
                turn,
            );
        }

        // A column that varies from row to row.
        let asked = shown[(5 * row + 4) % shown.len()];
        stage.pending(boards.matrix.cell(row, asked));
        parts::tell_focus(stage, example, Focus { column: focus.column.or(Some(asked)), ..focus });
        stage.ask(
            format!("What goes in row {row}, column {asked} of the <i:matrix>?"),
            example.term(at, asked).value,
        );
        stage.answer(cell_in_words(example, at, focus.column.unwrap_or(asked)));
    }
}

pub(super) const COPIES: DiagramKind = DiagramKind {
    hides: &[Control::Maps, Control::Groups, Control::Weights, Control::Bias, Control::Activation],
    ..DiagramKind::new("copies", "im2col", |_| Ok(Box::new(Copies)))
};

struct Copies;

impl Diagram for Copies {
    /// A beat for each input pixel.
    fn beats(&self, example: &Example) -> usize {
        example.input.shape().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let pixel = example.input.shape().index(stage.moment.beat);
        let spot = Spot::Input { c: pixel.c, y: pixel.y as isize, x: pixel.x as isize };
        let own = example.follow(Focus::on(Index::default()), Some(spot));
        let focus = example.follow(own, stage.pointer);
        let boards = Boards::new(stage, example, own, 27);
        for (c, board) in &boards.inputs {
            parts::input(stage, example, board, *c, focus, false);
        }
        let is_told = stage.moment.is_done();
        boards.draw_matrix(stage, example, "im2col matrix", |stage, row, column| {
            let look = parts::patch(stage, example, row, column, focus);
            look.with(if look.emphasis == Emphasis::Marked && is_told {
                Emphasis::Marked
            } else {
                Emphasis::Dim
            })
        });
        let is_copy = |&(row, column, _): &(usize, usize, Rect)| {
            focus.pixel.is_some() && example.term(example.at(0, row), column).source == focus.pixel
        };

        let from = focus.column.and_then(|column| boards.tap(example, focus.at, column));
        for (row, column, to) in boards.matrix.cells().filter(is_copy) {
            stage.fly(from, Some(to), parts::patch(stage, example, row, column, focus));
        }

        parts::tell_focus(stage, example, focus);
        let (cells, pixels) = (example.rows() * example.columns(), example.input.shape().count());
        let whole = format!(
            "<w:In all, {cells} cells for {pixels} pixels: {}× the memory.>",
            number::significant(cells as f64 / pixels as f64, 2)
        );
        match focus.pixel {
            Some(pixel) => {
                let [down, across] = example.readers(pixel).map(|readers| readers.len());
                stage.ask(
                    "How many copies of the marked <i:pixel> does the matrix hold?".into(),
                    (down * across) as f32,
                );
                stage.answer(format!(
                    "{} down × {across} across read it: <b:{}>.  {whole}",
                    plural(down, "window"),
                    match down * across {
                        1 => "1 copy".into(),
                        count => format!("{count} copies"),
                    }
                ));
            }
            None => stage.answer(format!("The padding’s zeros take room too.  {whole}")),
        }
    }
}

pub(super) const IMPLICIT: DiagramKind =
    DiagramKind::new("implicit", "implicit", |_| Ok(Box::new(Implicit)));

struct Implicit;

impl Diagram for Implicit {
    /// A beat for each term of the first rows, each read where it lies and never stored.
    fn beats(&self, example: &Example) -> usize {
        example.rows().min(2) * example.columns_of(0).len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, count) = (stage.colours, stage.moment, example.columns_of(0).len());
        let own = Focus {
            column: Some(moment.beat % count),
            ..Focus::on(example.at(0, moment.beat / count))
        };
        let focus = example.follow(own, stage.pointer);
        let (at, row, column) = (
            focus.at,
            example.row(focus.at),
            focus.column.unwrap_or(example.columns_of(focus.at.c).end - 1),
        );
        let boards = Boards::new(stage, example, own, 12);
        let lit = if stage.is_asking { Focus::on(at) } else { focus };
        boards.draw_inputs(stage, example, lit, example.at(0, moment.previous() / count));
        boards.draw_matrix(stage, example, "never stored", |stage, other_row, other| {
            let look =
                parts::patch(stage, example, other_row, other, Focus { pixel: None, ..focus });
            let is_held = (other_row, other) == (row, column) && moment.is_done();
            Look { hollow: !is_held, ..look.when(is_held) }
        });
        let cell = boards.matrix.cell(row, column);
        stage.pending(cell);
        stage.fly(
            boards.tap(example, at, column),
            cell,
            parts::patch(stage, example, row, column, focus),
        );

        let right = boards.matrix.rect().right();
        let weights = Board::new(boards.matrix.columns.clone(), VisibleRange::whole(1))
            .with_cell(36.0, 25.0)
            .centred(pos2(right + 76.0, 0.0));
        weights.cells().for_each(|(column, _, rect)| {
            stage.cell(rect, parts::weight(stage, example, at.c, column, focus))
        });
        let sums = Board::new(boards.matrix.rows.clone(), VisibleRange::whole(1))
            .with_cell(44.0, boards.matrix.cell.y)
            .centred(pos2(right + 196.0, 0.0));
        let terms = example.terms(at, 0..column + 1);
        let is_whole = moment.is_done() && terms.len() == count;
        for (other, _, rect) in sums.cells() {
            let so_far = &terms[..terms.len().saturating_sub(usize::from(!moment.is_done()))];
            stage.cell(
                rect,
                match other == row && !is_whole {
                    true => Look::new(colours.weak, total(so_far), example.peaks.sum)
                        .with(Emphasis::Marked),
                    false => parts::made(
                        stage,
                        example,
                        example.at(at.c, other),
                        Focus::on(at),
                        other == row || other < moment.beat / count,
                    ),
                },
            );
        }
        stage.title(weights.rect(), "<f:filter>", "");
        stage.title(sums.rect(), "<o:output>", "");
        stage.claim(sums.rect().union(weights.rect()));
        stage.sign(pos2(right + 30.0, 0.0), "×");
        stage.sign(sums.rect().left_center() - vec2(40.0, 0.0), "=");

        parts::tell_focus(stage, example, focus);
        stage.ask(
            format!("What would the <i:matrix> hold in row {row}, column {column}?"),
            example.term(at, column).value,
        );
        let last = &terms[terms.len().saturating_sub(1)..];
        stage.answer(format!(
            "{}, <w:and adds> {}",
            cell_in_words(example, at, column),
            products_in_words(last)
        ));
    }
}
