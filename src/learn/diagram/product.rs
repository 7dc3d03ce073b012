//! Convolution as a matrix product: filters into columns, the product, and its columns into maps.

use egui::{Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, emphasis};
use crate::learn::board::{Board, BoardRow, CELL, VisibleRange};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::Emphasis;
use crate::learn::stage::{Look, Stage, short};
use crate::math::tensor::Index;

const MOST_MAPS: usize = 4;

/// A row for each column of the im2col matrix, and a column for each map.
fn weights_board(example: &Example, map: usize, column: usize) -> Board {
    Board::new(example.column_axis(12, column), VisibleRange::page(example.out().c, MOST_MAPS, map))
        .with_cell(CELL, if example.columns() > 9 { 25.0 } else { 30.0 })
}

fn result_board(example: &Example, at: Index) -> Board {
    let rows = example.matrix_board(example.row(at), 0, 1);
    Board::new(rows.rows, VisibleRange::page(example.out().c, MOST_MAPS, at.c))
        .with_cell(42.0, rows.cell.y)
}

fn draw_weights(
    stage: &mut Stage,
    example: &Example,
    board: &Board,
    focus: Focus,
    is_shown: impl Fn(usize, usize) -> bool,
) {
    for (column, map, rect) in board.cells() {
        let look = parts::weight(stage, example, map, column, focus).when(is_shown(map, column));
        stage.cell(
            rect,
            look.with(look.emphasis.max(emphasis(map == focus.at.c, false, Emphasis::Plain))),
        );
    }
    stage.claim(board.rect());
    stage.frame(board, "<f:filter matrix>");
}

/// `board` again for each of `count` things, in a block whose left middle is at x.
fn repeated(board: &Board, x: f32, [down, across]: [usize; 2], index: usize) -> Board {
    let step = vec2(board.rect().width().max(96.0) + 24.0, board.rect().height() + 40.0);
    let place =
        vec2((index % across) as f32 + 0.5, (index / across) as f32 - (down - 1) as f32 / 2.0);
    board.centred(pos2(x, 0.0) + step * place)
}

pub(super) const FLATTEN: DiagramKind =
    DiagramKind::new("flatten", "flatten", |_| Ok(Box::new(Flatten)));

struct Flatten;

impl Diagram for Flatten {
    /// A beat for each slice of each filter.
    fn beats(&self, example: &Example) -> usize {
        example.out().c * example.conv.weights().shape().c
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (moment, slices, taps) =
            (stage.moment, example.conv.weights().shape().c, example.taps());
        let (map, slice) = (moment.beat / slices, moment.beat % slices);
        let first = example.columns_of(map).start + slice * taps;
        let focus = example.follow(Focus::on(example.at(map, 0)), stage.pointer);
        let (maps, shown) = (
            VisibleRange::page(example.out().c, 2, map).shown,
            VisibleRange::page(slices, 3, slice).shown,
        );
        let filter = example.filter_board(0, 5).within(Vec2::splat(126.0), 1.1 * CELL);
        let mut moving = filter.clone();
        for (i, (o, s)) in maps.iter().flat_map(|&o| shown.iter().map(move |&s| (o, s))).enumerate()
        {
            let (board, c) = (
                repeated(&filter, 0.0, [maps.len(), shown.len()], i),
                example.conv.channels_of(o).start + s,
            );
            parts::filter(stage, example, &board, o, c, focus);
            let channel = if example.input.shape().c > 1 {
                format!(" <w:channel {c}>")
            } else {
                String::new()
            };
            let part = if board.size().starts_with("part") { " <w:part>" } else { "" };
            stage.label_within(
                board.rect().center_top() - vec2(0.0, 14.0),
                14.0,
                board.rect().width().max(96.0) + 16.0,
                &format!("<f:filter {o}>{channel}{part}"),
            );
            if (o, s) == (map, slice) {
                stage.outline(board.rect().expand(1.5), 2.4, stage.colours.filter);
                moving = board;
            }
        }
        let right = stage.bounds.right();
        stage.leads_to(pos2(right + 60.0, 0.0), "flatten");
        let matrix = weights_board(example, map, first);
        let matrix = matrix.centred(pos2(right + 150.0 + matrix.rect().width() / 2.0, 0.0));
        let is_pointing = stage.pointer.is_some();
        draw_weights(stage, example, &matrix, focus, |o, column| {
            (is_pointing && o == focus.at.c) || moment.has_done(o * slices + column / taps % slices)
        });
        for (ky, kx, rect) in moving.cells() {
            let column = example.column(first / taps, ky, kx);
            stage.fly(
                Some(rect),
                matrix.cell(column, map),
                parts::weight(stage, example, map, column, focus),
            );
        }

        let column = focus.column.unwrap_or(first + (taps * 2 / 3).min(taps - 1));
        let (term, map) = (example.term(focus.at, column), focus.at.c);
        stage.pending(matrix.cell(column, map));
        parts::tell_focus(stage, example, Focus { column: Some(column), ..focus });
        let (weight, size) = (term.weight.unwrap_or(0.0), example.conv.weights().shape());
        stage.ask(
            format!("What goes in row {column}, column {map} of the <f:filter matrix>?"),
            weight,
        );
        let row = format!("({}×{} + {})×{} + {}", term.c, size.h, term.ky, size.w, term.kx);
        let (ky, kx, c, weight) = (term.ky, term.kx, term.c, short(weight));
        stage.answer(format!(
            "<f:Tap ({ky}, {kx})> of channel {c} goes to row {row} = {column}, \
         and there filter {map} has <f:{weight}>"
        ));
    }
}

pub(super) const PRODUCT: DiagramKind =
    DiagramKind::new("product", "product", |_| Ok(Box::new(Product)));

struct Product;

impl Diagram for Product {
    /// A beat for each cell of the product.
    fn beats(&self, example: &Example) -> usize {
        example.out().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, maps) = (stage.colours, stage.moment, example.out().c);
        let own = example.at(moment.beat % maps, moment.beat / maps);
        let focus = example.follow(Focus::on(own), stage.pointer);
        let (at, row, first) = (focus.at, example.row(focus.at), example.columns_of(own.c).start);
        for (c, board) in parts::stacked_inputs(stage, example, own, first / example.taps()) {
            parts::input(stage, example, &board, c, focus, true);
            stage.outline(
                parts::window(stage, example, &board, example.at(0, moment.previous() / maps), at),
                2.4,
                colours.input,
            );
        }
        let mut board_row = BoardRow(56.0);
        let (matrix, times) = (
            board_row.place(example.matrix_board(example.row(own), first, 12)),
            board_row.skip(40.0),
        );
        let (weights, equals) =
            (board_row.place(weights_board(example, own.c, first)), board_row.skip(44.0));
        let result = board_row.place(result_board(example, own));
        for (other, column, rect) in matrix.cells() {
            let look = parts::patch(stage, example, other, column, focus);
            stage.cell(
                rect,
                if look.emphasis == Emphasis::Plain { look.with(Emphasis::Dim) } else { look },
            );
        }
        parts::matrix_frame(stage, example, &matrix, "im2col matrix");
        draw_weights(stage, example, &weights, focus, |_, _| true);
        draw_result(stage, example, &result, focus, |row, map| moment.has_done(row * maps + map));
        stage.sign(times - vec2(4.0, 0.0), "×");
        stage.sign(equals - vec2(10.0, 0.0), "=");

        let target = result.cell(row, at.c);
        stage.pending(target);
        for &column in
            matrix.columns.shown.iter().filter(|column| example.columns_of(at.c).contains(column))
        {
            // The row turns to lie against the column, term by term.
            let beside =
                weights.cell(column, at.c).map(|cell| cell.translate(vec2(-cell.width(), 0.0)));
            stage.fly(
                matrix.cell(row, column),
                beside,
                parts::patch(stage, example, row, column, focus),
            );
        }
        parts::explain_output(stage, example, focus, example.sum_in_words(at));
        let question = format!("What does <i:row {row}> times <f:column {}> give?", at.c);
        stage.ask(question, example.output[at]);
        parts::complete_the_question(stage, example, at);
    }
}

fn draw_result(
    stage: &mut Stage,
    example: &Example,
    board: &Board,
    focus: Focus,
    is_made: impl Fn(usize, usize) -> bool,
) {
    for (row, map, rect) in board.cells() {
        stage.cell(
            rect,
            parts::made(stage, example, example.at(map, row), focus, is_made(row, map)),
        );
    }
    stage.claim(board.rect());
    stage.title(board.rect(), &format!("<o:product>  <w:{}>", board.size()), "");
    stage.rulers(board);
}

pub(super) const FOLD: DiagramKind = DiagramKind::new("fold", "fold", |_| Ok(Box::new(Fold)));

struct Fold;

impl Diagram for Fold {
    /// A beat for each row of each map.
    fn beats(&self, example: &Example) -> usize {
        example.out().c * example.out().h
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (moment, out) = (stage.moment, example.out());
        let own = Index::new(0, moment.beat / out.h, moment.beat % out.h, 0);
        let asked = Index { x: own.y % out.w.min(6), ..own };
        let focus = example.follow(Focus::on(asked), stage.pointer);
        let result = result_board(example, own);
        let result = result.centred(pos2(-result.rect().width() / 2.0, 0.0));
        let maps = result.columns.shown.clone();
        let map = example
            .output_board(own, 6)
            .within(vec2(230.0, if maps.len() > 1 { 130.0 } else { 230.0 }), 42.0);
        let block = [maps.len().min(2), maps.len().div_ceil(2)];
        let boards: Vec<_> = (0..maps.len()).map(|i| repeated(&map, 190.0, block, i)).collect();
        let target = &boards[own.c - maps[0]];
        let run = example.row(own)..example.row(own) + out.w;
        let from = result.span(run.clone(), own.c..own.c + 1).filter(|_| !stage.is_asking);
        stage.beam(from, target.row(own.y), stage.colours.output);
        // No output is of a second image, so nothing is marked.
        let marked = if stage.is_asking { Focus::on(Index { n: 1, ..own }) } else { focus };
        draw_result(stage, example, &result, marked, |_, _| true);
        stage.outline(from, 2.4, stage.colours.output);
        for (&o, board) in maps.iter().zip(&boards) {
            parts::output(stage, example, board, o, focus, |at| at.c * out.h + at.y);
            stage.label_within(
                board.rect().center_top() - vec2(0.0, 14.0),
                14.0,
                board.rect().width().max(96.0) + 16.0,
                &format!("<o:map {o}>  <w:{}>", board.size()),
            );
        }
        for (x, row) in run.enumerate().take(6) {
            let look = Look::new(
                stage.colours.output,
                example.output[Index { x, ..own }],
                example.peaks.output,
            );
            stage.fly(result.cell(row, own.c), target.cell(own.y, x), look);
        }
        stage.pending(target.cell(asked.y, asked.x));
        let at = focus.at;
        let working = format!(
            "Pixel ({}, {}) of <o:map {}> is row {}×{} + {} = {} of column {}: <o:{}>",
            at.y,
            at.x,
            at.c,
            at.y,
            out.w,
            at.x,
            example.row(at),
            at.c,
            short(example.output[at])
        );
        parts::explain_output(stage, example, focus, working);
    }
}
