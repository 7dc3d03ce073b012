//! Winograd's F(2, 3), along a row or both ways: a tile and the filter are each transformed,
//! multiplied cell by cell, and transformed back into two outputs a side.

use egui::{Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind, PLAIN_AND_SIZE};
use super::parts::{self, emphasis, total};
use super::planes::{Plane, product};
use crate::learn::board::{Board, BoardRow, CELL, VisibleRange};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, factor, short};
use crate::math::tensor::Index;
use crate::model::filter::Matrix;

const OF_TILE: [[f32; 4]; 4] =
    [[1.0, 0.0, -1.0, 0.0], [0.0, 1.0, 1.0, 0.0], [0.0, -1.0, 1.0, 0.0], [0.0, 1.0, 0.0, -1.0]];
const OF_FILTER: [[f32; 3]; 4] =
    [[1.0, 0.0, 0.0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0.0, 0.0, 1.0]];
const OF_PRODUCTS: [[f32; 4]; 2] = [[1.0, 1.0, 1.0, 0.0], [0.0, 1.0, -1.0, -1.0]];
/// The filter's transform, the tile's, the products, and the outputs.
const PARTS: usize = 4;

pub(super) const WINOGRAD: DiagramKind = DiagramKind {
    fixes: PLAIN_AND_SIZE,
    least_input: |_, _| Ok([4, 4]),
    ..DiagramKind::new("winograd", "winograd", |_| Ok(Box::new(Winograd)))
};

pub(super) const WINOGRAD_ROW: DiagramKind = DiagramKind {
    name: "winograd-row",
    usual: |setting| (setting.patch, setting.layer.size) = ([1, 6], [1, 3]),
    is_one_row: true,
    least_input: |_, _| Ok([1, 4]),
    ..WINOGRAD
};

struct Winograd;

/// Along the rows of `grid` and, if it has several, along its columns.
fn transformed<const N: usize>(by: &[[f32; N]], grid: &Matrix) -> Matrix {
    let by = Matrix::from_fn(by.len(), N, |y, x| by[y][x]);
    let across = product(grid, &by.transposed());
    if grid.height > 1 { product(&by, &across) } else { across }
}

/// "(3 + 1 − 2) / 2", or "3 − 4".
fn in_words(by: &[f32], values: &[f32]) -> String {
    let mut terms = Vec::from_iter(by.iter().zip(values).filter(|(by, _)| **by != 0.0));
    terms.sort_by_key(|(by, _)| **by < 0.0);
    let signed = terms
        .iter()
        .map(|&(by, &value)| format!("{} {}", if *by < 0.0 { " −" } else { " +" }, factor(value)));
    let sum = String::from_iter(signed).split_off(3);
    if by.contains(&0.5) { format!("({sum}) / 2") } else { sum }
}

/// The first output of each tile. An odd one at the end shares a tile with the one before.
fn corners(example: &Example) -> Vec<[usize; 2]> {
    let starts = |len: usize| (0..len).step_by(2).map(move |at| at.min(len.saturating_sub(2)));
    starts(example.out().h).flat_map(|y| starts(example.out().w).map(move |x| [y, x])).collect()
}

impl Diagram for Winograd {
    fn beats(&self, example: &Example) -> usize {
        PARTS * corners(example).len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, corners) = (stage.colours, stage.moment, corners(example));
        let (turn, part) = (moment.beat / PARTS, moment.beat % PARTS);
        let ([top, left], filter) = (corners[turn], Matrix::slice_of(example.conv.weights(), 0, 0));
        let (is_row, own) = (filter.height == 1, Index::new(0, 0, top, left));
        let height = if is_row { 1 } else { 4 };
        let tile =
            Matrix::from_fn(height, 4, |y, x| example.input[Index::new(0, 0, top + y, left + x)]);
        let (u, v) = (transformed(&OF_FILTER, &filter), transformed(&OF_TILE, &tile));
        let m = Matrix::from_fn(height, 4, |y, x| total(&[(u.at(y, x), v.at(y, x))]));
        let y = transformed(&OF_PRODUCTS, &m);
        let planes =
            [("U", u), ("V", v), ("M", m), ("Y", y)].map(|(name, values)| Plane { name, values });

        let mut board_row = BoardRow::default();
        let wide = |board: Board| board.with_cell(42.0, 32.0);
        let apart = vec2(0.0, if is_row { 62.0 } else { 86.0 });
        let moved = |board: Board, by: Vec2| board.at(board.corner + by);
        let [rows, columns] =
            [(example.input.shape().h, top, height), (example.input.shape().w, left, 4)].map(
                |(len, first, count)| {
                    VisibleRange::around(
                        len,
                        if is_row { 8 } else { 6 },
                        &Vec::from_iter(first..first + count),
                    )
                },
            );
        let input = moved(
            board_row.place(Board::new(rows, columns).within(vec2(250.0, 160.0), CELL)),
            -apart,
        );
        let taps = example
            .filter_board(0, 3)
            .centred(input.rect().center() + 2.0 * apart + vec2(0.0, 8.0));
        let into = board_row.skip(76.0);
        let transforms = board_row.place(wide(planes[0].board([0, 0], 4, Vec2::splat(200.0))));
        let times = board_row.skip(70.0);
        let (products, back) = (board_row.place(transforms.clone()), board_row.skip(76.0));
        let outputs =
            board_row.place(example.output_board(own, 6).within(vec2(200.0, 150.0), CELL));
        let pair = wide(planes[3].board([0, 0], 2, Vec2::splat(200.0)))
            .centred(outputs.rect().center() - apart);
        let outputs = moved(outputs, apart);
        let boards = [moved(transforms.clone(), apart), moved(transforms, -apart), products, pair];

        let is_inside =
            |y: usize, x: usize| (top..top + height).contains(&y) && (left..left + 4).contains(&x);
        stage.grid(&input, |y, x| {
            let look = Look::new(
                colours.input,
                example.input[Index::new(0, 0, y, x)],
                example.peaks.input,
            );
            let look = look.of(Spot::Input { c: 0, y: y as isize, x: x as isize });
            look.with(emphasis(is_inside(y, x), false, Emphasis::Dim))
        });
        stage.outline(
            input.span(top..top + height, left..left + 4).map(|it| it.expand(1.5)),
            2.6,
            colours.input,
        );
        parts::filter(stage, example, &taps, 0, 0, Focus::on(own));
        let hues = [colours.filter, colours.weak, colours.weak, colours.output];
        let names = ["<f:U> <w:once for all tiles>", "<i:V>", "<b:M> <w:cell by cell>", "<o:Y>"];
        for (i, (plane, board)) in planes.iter().zip(&boards).enumerate() {
            let is_made =
                moment.has_done(turn * PARTS + i) || (i == 0 && turn > 0 && !stage.is_asking);
            plane.draw(stage, board, hues[i], |_| (is_made, Emphasis::Plain));
            stage.outline((i == part).then(|| board.rect().expand(1.5)), 2.4, colours.text);
            stage.name(board.rect(), names[i]);
        }
        let tile_of = |at: Index| {
            corners
                .iter()
                .position(|&[y, x]| (y..y + 2).contains(&at.y) && (x..x + 2).contains(&at.x))
        };
        let nowhere = Focus::on(Index { n: 1, ..own });
        parts::output(stage, example, &outputs, 0, nowhere, |at| {
            PARTS * tile_of(at).unwrap_or(0) + 3
        });
        stage.outline(
            outputs.span(top..top + 2, left..left + 2).map(|it| it.expand(1.5)),
            2.4,
            colours.output,
        );
        stage.name(input.rect(), &format!("<i:input>  <w:{}>", input.size()));
        stage.name(taps.rect(), "<f:filter>");
        stage.name(outputs.rect(), "<o:the plain way>");
        for by in [-apart, apart] {
            stage.leads_to(into + by, "add");
            stage.arrow(
                times + 0.8 * by - vec2(28.0, 0.0),
                times + 0.3 * by + vec2(24.0, 0.0),
                colours.weak,
            );
        }
        stage.sign(pos2(times.x - 6.0, 0.0), "×");
        stage.arrow(
            back - vec2(28.0, 0.3 * apart.y),
            back + vec2(30.0, -0.8 * apart.y),
            colours.weak,
        );

        let [u, v, m, y] = planes.each_ref().map(|plane| &plane.values);
        let (count, plain) = (m.values.len(), y.values.len() * example.taps());
        [("part", part), ("oy", top), ("ox", left), ("products", count), ("plain_products", plain)]
            .into_iter()
            .for_each(|(name, value)| stage.fact(name, value));
        let listed = |words: &dyn Fn(usize) -> String, made: &Matrix| {
            let each = made
                .values
                .iter()
                .take(4)
                .enumerate()
                .map(|(i, &it)| format!("{} = <b:{}>", words(i), short(it)));
            Vec::from_iter(each).join(" <w:;>   ")
        };
        stage.answer(match part {
            2 => listed(&|i| format!("<f:{}>×<i:{}>", factor(u.values[i]), factor(v.values[i])), m) + if is_row { "" } else { " <w:;  …>" },
            0 if is_row => listed(&|i| in_words(&OF_FILTER[i], &filter.values), u),
            1 if is_row => listed(&|i| in_words(&OF_TILE[i], &tile.values), v),
            3 if is_row => listed(&|i| in_words(&OF_PRODUCTS[i], &m.values), y),
            0 => "The <f:filter>’s rows are added and halved, and then its columns.".into(),
            1 => "The <i:tile>’s rows are added and subtracted, and then its columns: no multiplication.".into(),
            _ => format!("Sums of the <b:{count}> products give the <o:outputs> that take <b:{plain}> the plain way."),
        });
        if part == 2 {
            stage.ask("What is the first cell of <b:M>?".into(), m.values[0]);
        }
    }
}
