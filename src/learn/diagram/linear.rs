//! A convolution as one big matrix, and what its transpose does. All three diagrams are a matrix
//! times a vector. The vector that goes backwards is the output itself, which is the gradient of
//! half the sum of its squares.

use egui::{Align, Color32, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind, LINEAR, Prepared};
use super::parts::{emphasis, products_in_words};
use super::planes::{Plane, product};
use crate::learn::board::{Board, BoardRow, VisibleRange};
use crate::learn::error::{LessonError, MOST_VALUES};
use crate::learn::example::Example;
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, short};
use crate::math::tensor::{Index, Tensor};
use crate::model::filter::Matrix;

pub(super) const BIG_MATRIX: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.layer.size) = ([3, 4], [2, 2]),
    fixes: LINEAR,
    ..DiagramKind::new("big-matrix", "big-matrix", |setup| {
        Linear::prepare(setup.example, Way::Forward)
    })
};

pub(super) const BIG_TRANSPOSE: DiagramKind = DiagramKind {
    name: "big-transpose",
    listing: "big-transpose",
    prepare: |setup| Linear::prepare(setup.example, Way::ToInput),
    ..BIG_MATRIX
};

pub(super) const FILTER_GRADIENT: DiagramKind = DiagramKind {
    name: "filter-gradient",
    listing: "filter-gradient",
    prepare: |setup| Linear::prepare(setup.example, Way::ToFilter),
    ..BIG_MATRIX
};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Forward,
    ToInput,
    ToFilter,
}

struct Linear {
    way: Way,
    matrix: Plane,
    /// 1 where a tap has put a number in the matrix, be it a zero.
    is_set: Matrix,
    /// Both as grids. They are read row by row.
    vector: Matrix,
    result: Matrix,
}

impl Linear {
    fn prepare(example: &Example, way: Way) -> Prepared {
        let (input, rows) = (example.input.shape(), example.rows());
        if rows * input.area() > MOST_VALUES {
            return Err(LessonError::TooLarge(rows * input.area()));
        }
        let blank = Matrix::from_fn(rows, input.area(), |_, _| 0.0);
        let (mut big, mut is_set) = (blank.clone(), blank);
        for (row, tap) in (0..rows).flat_map(|row| (0..example.taps()).map(move |tap| (row, tap))) {
            let term = example.term(example.at(0, row), tap);
            if let Some((pixel, weight)) = term.source.zip(term.weight) {
                let cell = row * input.area() + input.offset(pixel);
                (big.values[cell], is_set.values[cell]) = (weight, 1.0);
            }
        }
        let grid = |tensor: &Tensor| Matrix::slice_of(tensor, 0, 0);
        let (pixels, outputs) = (grid(&example.input), grid(&example.output));
        let (name, matrix, is_set, vector, like) = match way {
            Way::Forward => ("big", big, is_set, pixels, outputs),
            Way::ToInput => ("turned", big.transposed(), is_set.transposed(), outputs, pixels),
            Way::ToFilter => {
                let patches = |tap, row| example.term(example.at(0, row), tap).value;
                let matrix = Matrix::from_fn(example.taps(), rows, patches);
                let is_set = Matrix::from_fn(example.taps(), rows, |_, _| 1.0);
                ("turned", matrix, is_set, outputs, grid(example.conv.weights()))
            }
        };
        let column =
            Matrix { height: vector.values.len(), width: 1, values: vector.values.clone() };
        let result = Matrix { values: product(&matrix, &column).values, ..like };
        Ok(Box::new(Self { way, matrix: Plane { name, values: matrix }, is_set, vector, result }))
    }

    /// The names of the matrix, the vector and the result.
    fn names(&self) -> [&'static str; 3] {
        match self.way {
            Way::Forward => ["<f:matrix of the layer>", "<i:input>", "<o:output>"],
            Way::ToInput => ["<f:its transpose>", "<o:output>", "<b:sent back>"],
            Way::ToFilter => ["<i:im2col matrix, transposed>", "<o:output>", "<b:gradient>"],
        }
    }

    fn hues(&self, stage: &Stage) -> [Color32; 2] {
        let colours = stage.colours;
        match self.way {
            Way::Forward => [colours.filter, colours.input],
            Way::ToInput => [colours.filter, colours.weak],
            Way::ToFilter => [colours.input, colours.weak],
        }
    }
}

impl Diagram for Linear {
    /// A beat for each row of the matrix.
    fn beats(&self, _: &Example) -> usize {
        self.matrix.values.height
    }

    fn draw(&self, stage: &mut Stage, _: &Example) {
        let (colours, moment, big) = (stage.colours, stage.moment, &self.matrix.values);
        let row = match stage.pointer {
            Some(Spot::Named { grid: "result", x, .. }) if x < big.height => x,
            _ => self.matrix.pointed(stage).map_or(moment.beat, |[row, _]| row),
        };
        let is_set = |row: usize, column: usize| self.is_set.at(row, column) > 0.0;
        let first = (0..big.width).find(|&column| is_set(moment.beat, column)).unwrap_or(0);
        let rows = VisibleRange::page(big.height, 12, moment.beat);
        let height = if rows.shown.len() > 8 { 22.0 } else { 32.0 };
        let columns = VisibleRange::around(big.width, 16, &[first, (first + 8).min(big.width - 1)]);
        let as_grid = |grid: &Matrix, at: usize| {
            let [rows, columns] = [(grid.height, at / grid.width), (grid.width, at % grid.width)];
            let [rows, columns] = [rows, columns].map(|(len, at)| VisibleRange::page(len, 5, at));
            Board::new(rows, columns).within(Vec2::splat(160.0), 38.0)
        };
        let mut board_row = BoardRow::default();
        let (given, into) = (board_row.place(as_grid(&self.vector, first)), board_row.skip(76.0));
        let matrix = Board::new(rows.clone(), columns.clone().grouped(self.vector.width));
        let matrix = board_row
            .place(matrix.with_cell(if columns.shown.len() > 8 { 32.0 } else { 40.0 }, height));
        let (equals, middle, onto) =
            (board_row.skip(40.0), board_row.skip(50.0), board_row.skip(60.0));
        let sums = Board::new(rows, VisibleRange::whole(1)).with_cell(46.0, height).centred(middle);
        let result = board_row.place(as_grid(&self.result, moment.beat));
        let line = Board::new(VisibleRange::whole(1), matrix.columns.clone())
            .with_cell(matrix.cell.x, 30.0);
        let line = line.at(matrix.corner - vec2(0.0, 42.0));

        let ([hue, given_hue], [name, given_name, result_name]) = (self.hues(stage), self.names());
        let peaks = [self.vector.peak(), self.result.peak()];
        let element = |i: usize| {
            let (y, x) = (i / self.vector.width, i % self.vector.width);
            let spot = match self.way {
                Way::Forward => Spot::Input { c: 0, y: y as isize, x: x as isize },
                _ => Spot::Sum(Index::new(0, 0, y, x)),
            };
            let look = Look::new(given_hue, self.vector.values[i], peaks[0]).of(spot);
            look.with(emphasis(is_set(row, i), false, Emphasis::Dim))
        };
        stage.grid(&given, |y, x| element(y * self.vector.width + x));
        stage.grid(&line, |_, i| element(i));
        self.matrix.draw(stage, &matrix, hue, |[y, x]| (is_set(y, x), Emphasis::Plain));
        stage.outline(matrix.row(row).map(|rect| rect.expand(1.5)), 2.4, colours.text);
        let is_pointing = stage.pointer.is_some();
        let made = |i: usize| {
            let look = Look::new(colours.output, self.result.values[i], peaks[1]);
            let look = look.of(Spot::Named { grid: "result", y: 0, x: i });
            look.when(moment.has_done(i) || (is_pointing && i == row)).with(emphasis(
                false,
                i == row,
                Emphasis::Plain,
            ))
        };
        stage.grid(&sums, |i, _| made(i));
        stage.grid(&result, |y, x| made(y * self.result.width + x));
        stage.pending(sums.cell(row, 0));
        stage.sign(equals, "=");
        stage.leads_to(onto, "");
        stage.arrow(
            into - vec2(26.0, 4.0),
            line.rect().left_center() + vec2(-30.0, 8.0),
            colours.weak,
        );
        stage.label(line.rect().left_center() - vec2(8.0, 0.0), Align::Max, 20.0, "<w:×>");
        stage.name(line.rect(), &format!("{given_name} <w:row after row>"));
        let below = pos2(matrix.rect().center().x, matrix.rect().bottom() + 16.0);
        let room = matrix.rect().width().max(260.0);
        stage.label_within(below, 14.0, room, &format!("{name}  <w:{}>", matrix.size()));
        stage.name(given.rect(), &format!("{given_name}  <w:{}>", given.size()));
        stage.name(result.rect(), &format!("{result_name}  <w:{}>", result.size()));

        let columns = Vec::from_iter((0..big.width).filter(|&column| is_set(row, column)));
        let pair = |&i: &usize| match self.way {
            Way::ToFilter => (big.at(row, i), self.vector.values[i]),
            _ => (self.vector.values[i], big.at(row, i)),
        };
        let (terms, answer) = (Vec::from_iter(columns.iter().map(pair)), self.result.values[row]);
        stage.facts.set_count("cells", big.values.len());
        stage
            .facts
            .set_count("filled", self.is_set.values.iter().filter(|&&set| set > 0.0).count());
        stage.ask(format!("What does row {row} of the matrix give?"), answer);
        stage
            .prompt
            .take_if(|_| columns.iter().any(|column| !matrix.columns.shown.contains(column)));
        let sum = match self.way {
            _ if terms.is_empty() => "nothing".into(),
            Way::Forward => products_in_words(&terms),
            Way::ToInput => products_in_words(&terms).replace("<i:", "<o:"),
            Way::ToFilter => products_in_words(&terms).replace("<f:", "<o:"),
        };
        stage.answer(format!("{sum} = <b:{}>", short(answer)));
    }
}
