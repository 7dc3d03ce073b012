//! im2col backwards: each row of a matrix is added back where its patch came from.

use egui::vec2;

use super::kind::{Diagram, DiagramKind};
use super::linear::BIG_MATRIX;
use super::parts::{self, emphasis};
use super::planes::{Plane, plain};
use crate::learn::board::{Board, BoardRow, VisibleRange};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, factor, short};
use crate::math::tensor::Index;
use crate::model::filter::Matrix;

pub(super) const COL2IM: DiagramKind = DiagramKind {
    name: "col2im",
    listing: "col2im",
    prepare: |setup| {
        let (outputs, weights) =
            (setup.example.output.values(), setup.example.conv.weights().values());
        let values = Matrix::from_fn(outputs.len(), weights.len(), |row, tap| {
            outputs[row] * weights[tap] + 0.0
        });
        Ok(Box::new(Col2im(Plane { name: "rows", values })))
    },
    ..BIG_MATRIX
};

/// Each output times the flattened filter.
struct Col2im(Plane);

impl Diagram for Col2im {
    /// A beat for each row, which goes back to where its patch was.
    fn beats(&self, example: &Example) -> usize {
        example.rows()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, rows) = (stage.colours, stage.moment, &self.0.values);
        let own = example.at(0, moment.beat);
        let row = self.0.pointed(stage).map_or(moment.beat, |[row, _]| row);
        let at = example.at(0, row);
        // The rows and taps that are added into a pixel.
        let feeding = |pixel: Index| {
            let [down, across] = example.readers(pixel);
            let pairs = down
                .iter()
                .flat_map(|&(y, ky)| across.iter().map(move |&(x, kx)| ([y, x], [ky, kx])));
            Vec::from_iter(
                pairs
                    .map(|([y, x], [ky, kx])| (y * example.out().w + x, example.column(0, ky, kx))),
            )
        };
        let mut board_row = BoardRow::default();
        let matrix = example.matrix_board(moment.beat, 0, 9);
        let matrix = matrix.clone().with_cell(40.0, matrix.cell.y);
        let outputs =
            Board::new(matrix.rows.clone(), VisibleRange::whole(1)).with_cell(44.0, matrix.cell.y);
        let (outputs, times) = (board_row.place(outputs), board_row.skip(10.0));
        board_row.skip(20.0);
        let (matrix, onto) = (board_row.place(matrix), board_row.skip(130.0));
        let image = board_row.place(example.input_board(own, 7).within(vec2(300.0, 260.0), 52.0));
        let filter =
            Board::new(VisibleRange::whole(1), matrix.columns.clone()).with_cell(40.0, 30.0);
        let filter = filter.at(matrix.corner - vec2(0.0, 42.0));

        let window = example.window(&image, at).map(|rect| rect.expand(1.5));
        stage.beam(matrix.row(row), window, colours.accent);
        stage.grid(&outputs, |i, _| {
            let look = Look::new(colours.weak, example.sums.values()[i], example.peaks.sum);
            look.of(Spot::Sum(example.at(0, i))).with(emphasis(i == row, false, Emphasis::Plain))
        });
        for (_, tap, rect) in filter.cells() {
            stage.cell(rect, parts::weight(stage, example, 0, tap, Focus::on(at)));
        }
        self.0.draw(stage, &matrix, colours.weak, plain);
        stage.outline(matrix.row(row).map(|rect| rect.expand(1.5)), 2.4, colours.text);
        let sum = |parts: &[(usize, usize)]| {
            parts::total(&Vec::from_iter(parts.iter().map(|&(row, tap)| (rows.at(row, tap), 1.0))))
        };
        let pixel_at = |y: usize, x: usize| {
            example.source(0, y as isize + image.rows.first, x as isize + image.columns.first)
        };
        let shown = image.cells().filter_map(|(y, x, _)| pixel_at(y, x));
        let peak = shown.fold(rows.peak(), |peak, pixel| peak.max(sum(&feeding(pixel)).abs()));
        stage.grid(&image, |y, x| {
            let Some(pixel) = pixel_at(y, x) else {
                return Look { hollow: true, ..Look::new(colours.weak, None, 1.0) };
            };
            let all = feeding(pixel);
            let arrived =
                Vec::from_iter(all.iter().copied().filter(|&(row, _)| moment.has_done(row)));
            match arrived.len() {
                count if count < all.len() => {
                    Look::new(colours.weak, sum(&arrived), peak).when(count > 0)
                }
                _ => Look::new(colours.output, sum(&all), peak).of(Spot::Named {
                    grid: "image",
                    y: pixel.y,
                    x: pixel.x,
                }),
            }
        });
        stage.outline(window, 2.6, colours.text);
        for (_, tap, _) in filter.cells() {
            stage.fly(
                matrix.cell(row, tap),
                example.tap_cell(&image, at, tap),
                self.0.look(colours.weak, [row, tap]),
            );
        }
        stage.sign(times, "×");
        stage.leads_to(onto - vec2(16.0, 0.0), "add");
        stage.name(outputs.rect(), "<o:output>");
        stage.name(filter.rect(), "<f:filter> <w:row after row>");
        let below = matrix.rect().center_bottom() + vec2(0.0, 16.0);
        stage.label_within(
            below,
            14.0,
            220.0,
            &format!("<b:a row for each patch>  <w:{}>", matrix.size()),
        );
        stage.frame(&image, "<b:sent back>");

        parts::tell_focus(stage, example, Focus::on(at));
        // The last row that reaches a pixel completes it.
        let pixels = (0..example.taps()).filter_map(|tap| example.term(at, tap).source);
        let completed =
            pixels.filter(|&pixel| feeding(pixel).iter().all(|&(other, _)| other <= row));
        let Some(pixel) = completed.max_by_key(|&pixel| example.copies(pixel)) else {
            return stage.answer(format!("Row {row} is added under its window."));
        };
        let (parts, place) = (feeding(pixel), format!("row {}, column {}", pixel.y, pixel.x));
        let words =
            Vec::from_iter(parts.iter().take(12).map(|&(row, tap)| factor(rows.at(row, tap))));
        let more = if parts.len() > 12 { " + …" } else { "" };
        stage.ask(
            format!("What will the pixel at {place} be, once this row is added?"),
            sum(&parts),
        );
        stage.answer(format!(
            "The pixel at {place} is complete: {}{more} = <b:{}>",
            words.join(" + "),
            short(sum(&parts))
        ));
    }
}
