//! The im2col matrix of the whole source, from all of it down to single values. It stays on the
//! GPU: only the cells that some level of the zoom shows are read back.

use egui::{Align, ColorImage, Rect, pos2, vec2};

use super::facts::tell_geometry;
use super::kind::{Diagram, DiagramKind, Prepared, Setup};
use super::parts::{self, emphasis};
use crate::compute::kernel::Kernel;
use crate::draw::display::number;
use crate::learn::board::{Board, VisibleRange};
use crate::learn::control::Control;
use crate::learn::example::Example;
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::patch;
use crate::learn::stage::{Look, Stage, short, signed};
use crate::math::conv::Geometry;
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape};
use crate::model::scene::Cut;

/// Rows and columns: the most that are drawn at once, and those of the closest view.
const LINES: [usize; 2] = [288, 54];
const CLOSEST: [usize; 2] = [12, 18];
/// The magnification from one beat to the next.
const STEP: f32 = 4.0;

pub(super) const WHOLE: DiagramKind = DiagramKind {
    hides: &[
        Control::Input,
        Control::Patch,
        Control::Channels,
        Control::Maps,
        Control::Groups,
        Control::Weights,
        Control::Bias,
        Control::Activation,
    ],
    ..DiagramKind::new("whole", "whole", Survey::prepare)
};

struct Survey {
    zoom: Zoom,
    geometry: Geometry,
    source: Shape,
    /// Where the input starts in the source: it is only a part if the matrix would be too large.
    corner: [usize; 2],
    thumbnail: ColorImage,
    /// The rows and columns that were read, and the values where they cross.
    sampled: [Vec<usize>; 2],
    values: Vec<f32>,
    peak: f32,
}

/// Pairs are (rows, columns).
struct Zoom {
    size: [usize; 2],
    /// The corner of the closest view.
    target: [usize; 2],
}

impl Zoom {
    fn levels(&self) -> usize {
        (self.size[0] as f32 / CLOSEST[0] as f32).log(STEP).ceil().max(1.0) as usize
    }

    /// The first in sight and how many, for a `level` from 0 to [`Self::levels`].
    fn sight(&self, level: f32, axis: usize) -> (usize, usize) {
        let (len, least) = (self.size[axis], CLOSEST[axis].min(self.size[axis]));
        // Columns stay whole until the rows are nearly there.
        let rest = f64::from(self.levels() as f32 - level);
        let share = if axis == 0 { rest / self.levels() as f64 } else { rest.min(1.0) };
        let count = ((least as f64 * (len as f64 / least as f64).powf(share)).round() as usize)
            .clamp(least, len);
        ((self.target[axis] + least / 2).saturating_sub(count / 2).min(len - count), count)
    }

    fn lines(&self, level: f32, axis: usize) -> impl Iterator<Item = usize> + use<> {
        let (first, count) = self.sight(level, axis);
        let lines = count.min(LINES[axis]);
        // A stride of whole picture rows would show one column of the picture, so it wanders.
        let step = count / lines;
        (0..lines).map(move |line| first + line * count / lines + line * line * 7 % step.max(1))
    }
}

/// The row of the matrix for the middle of the patch.
fn row_at(cut: &Cut, geometry: &Geometry, source: Shape, corner: [usize; 2]) -> usize {
    let (input, out) = (geometry.input(), geometry.output(1));
    let [y, x] = [(0, source.h, input.h, out.h), (1, source.w, input.w, out.w)].map(
        |(axis, whole, len, outputs)| {
            let share =
                (f64::from(cut.centre[axis]) * whole as f64 - corner[axis] as f64) / len as f64;
            ((share * outputs as f64) as usize).min(outputs - 1)
        },
    );
    y * out.w + x
}

impl Survey {
    fn prepare(setup: &mut Setup) -> Prepared {
        let Setup { exercise, example, frame, .. } = *setup;
        let (bench, least) = (&mut setup.bench, example.input.shape());
        let (source, layer, cut) = (frame.shape(), &exercise.setting.layer, &exercise.cut);
        let affordable = (bench.engine.target.operations_per_frame() / 8).min(1 << 28);
        let pixels = (affordable / (source.c * layer.size[0] * layer.size[1])).max(1);
        let w = source.w.min(pixels).max(least.w);
        let shape = Shape::new(1, source.c, source.h.min(pixels / w).max(least.h), w);
        let input = if shape == source {
            frame.clone()
        } else {
            patch::crop(frame, cut.centre, shape).into()
        };
        let (geometry, corner) =
            (layer.geometry(shape)?, patch::corner(source, cut.centre, [shape.h, shape.w]));
        let matrix = geometry.patches();

        let row = row_at(cut, &geometry, source, corner);
        let zoom = Zoom {
            size: [matrix.area(), matrix.c],
            target: [row.saturating_sub(CLOSEST[0] / 2), cut.column.min(matrix.c)],
        };
        let sampled = [0, 1].map(|axis| {
            let lines = (0..=zoom.levels()).flat_map(|level| zoom.lines(level as f32, axis));
            lines.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>()
        });
        let cells = sampled[0].iter().flat_map(|&row| {
            sampled[1].iter().map(move |&c| Index::new(0, c, row / matrix.w, row % matrix.w))
        });
        let value = bench.run(Op::Patches(geometry), &Kernel::Auto, input, false)?.value;
        let gpu = bench.engine.gpu();
        let values = gpu.scoped(|| value.pick(gpu, &cells.collect::<Vec<_>>()))?;
        let peak = values
            .iter()
            .filter(|value| value.is_finite())
            .fold(f32::MIN_POSITIVE, |peak, value| peak.max(value.abs()));
        let thumbnail = patch::thumbnail(frame, 160);
        setup.set_origin_to_crop(shape);
        Ok(Box::new(Self { zoom, geometry, source, corner, thumbnail, sampled, values, peak }))
    }

    /// Of the nearest cell that was read.
    fn value(&self, row: usize, column: usize) -> f32 {
        let [row, column] = [(0, row), (1, column)]
            .map(|(axis, at)| self.sampled[axis].partition_point(|&s| s <= at).max(1) - 1);
        self.values[row * self.sampled[1].len() + column]
    }
}

impl Diagram for Survey {
    /// The first beat shows it whole, and each later one comes closer.
    fn beats(&self, _: &Example) -> usize {
        self.zoom.levels() + 1
    }

    fn can_pan(&self) -> bool {
        true
    }

    fn pan(&self, cut: &mut Cut, [down, across]: [isize; 2]) {
        let (input, out, [rows, columns]) =
            (self.geometry.input(), self.geometry.output(1), self.zoom.size);
        let row = row_at(cut, &self.geometry, self.source, self.corner)
            .saturating_add_signed(down)
            .min(rows - 1);
        let share = |at: usize, outputs: usize, len: usize, corner: usize, whole: usize| {
            (((at as f32 + 0.5) / outputs as f32 * len as f32 + corner as f32) / whole as f32)
                .min(1.0)
        };
        cut.centre = [
            share(row / out.w, out.h, input.h, self.corner[0], self.source.h),
            share(row % out.w, out.w, input.w, self.corner[1], self.source.w),
        ];
        cut.column =
            cut.column.saturating_add_signed(across).min(columns.saturating_sub(CLOSEST[1]));
    }

    fn draw(&self, stage: &mut Stage, _: &Example) {
        let (colours, zoom, matrix) = (stage.colours, &self.zoom, self.geometry.patches());
        let level = (stage.moment.beat as f32 + stage.moment.phase - 1.0).max(0.0);
        let [(top, rows), (left, columns)] = [0, 1].map(|axis| zoom.sight(level, axis));
        let area = Rect::from_min_size(pos2(0.0, 0.0), vec2(640.0, 288.0));
        let is_closest = level >= zoom.levels() as f32;
        let pointed = match stage.pointer {
            Some(Spot::Patch { row, column })
                if is_closest
                    && (top..top + rows).contains(&row)
                    && (left..left + columns).contains(&column) =>
            {
                Some((row, column))
            }
            _ => None,
        };
        let (row, column) = pointed.unwrap_or((top + rows / 2, left + columns / 2));
        let tap_of = |row: usize, column: usize| {
            let (taps, across) = (self.geometry.tap_count(), self.geometry.x());
            (
                column / taps,
                self.geometry.y().position(row / matrix.w, column % taps / across.size),
                across.position(row % matrix.w, column % across.size),
            )
        };

        let aspect = (self.source.w as f32 / self.source.h as f32).clamp(0.4, 2.5);
        let picture = Rect::from_center_size(
            pos2(-180.0, 144.0),
            200.0 * vec2(aspect.min(1.0), aspect.recip().min(1.0)),
        );
        let place = |y: usize, x: usize| {
            let (y, x) = (
                self.geometry.y().position(y, 0) + self.corner[0] as isize,
                self.geometry.x().position(x, 0) + self.corner[1] as isize,
            );
            picture.clamp(
                picture.min
                    + picture.size()
                        * vec2(x as f32 / self.source.w as f32, y as f32 / self.source.h as f32),
            )
        };
        let (first, last) = (top / matrix.w, (top + rows - 1) / matrix.w);
        let (from, to) =
            if first == last { (top % matrix.w, top % matrix.w + rows) } else { (0, matrix.w) };
        let covered = Rect::from_min_max(place(first, from), place(last + 1, to)).expand(3.0);
        stage.beam(Some(covered), Some(area), colours.input);
        stage.raster(picture, self.thumbnail.clone(), Some(Spot::Source));
        stage.outline(covered, 2.2, colours.input);
        let input = self.geometry.input();
        stage.title(
            picture.with_min_y(picture.top() + 14.0),
            "<i:source>",
            &number::shape(self.source),
        );

        let lines: Vec<_> = zoom.lines(level, 1).collect();
        stage.is_input_signed = self.values.iter().any(|&value| value < 0.0);
        let shade =
            |row, column| stage.colour_of(colours.input, self.value(row, column) / self.peak);
        let pixels: Vec<_> = zoom
            .lines(level, 0)
            .flat_map(|row| lines.iter().map(move |&column| (row, column)))
            .map(|(row, column)| shade(row, column))
            .collect();
        stage.raster(
            area,
            ColorImage::new([lines.len(), pixels.len() / lines.len()], pixels),
            Some(Spot::Matrix { rows, columns }),
        );
        if is_closest {
            let axis = |first: usize, count: usize, len| VisibleRange {
                shown: (first..first + count).collect(),
                len,
                ..VisibleRange::whole(0)
            };
            let board =
                Board::new(axis(top, rows, zoom.size[0]), axis(left, columns, zoom.size[1]));
            stage.fill(area.expand(1.0), 0.0, colours.canvas);
            stage.grid(
                &board.with_cell(area.width() / columns as f32, area.height() / rows as f32),
                |r, c| {
                    let look = Look::new(colours.input, self.value(r, c), self.peak)
                        .of(Spot::Patch { row: r, column: c });
                    look.with(emphasis(false, tap_of(r, c) == tap_of(row, column), Emphasis::Plain))
                },
            );
        }
        stage.claim(area.expand(4.0));
        let ends = [
            (area.left_top() + vec2(-6.0, 8.0), Align::Max, top),
            (area.left_bottom() - vec2(6.0, 8.0), Align::Max, top + rows - 1),
            (area.left_top() - vec2(-2.0, 10.0), Align::Min, left),
            (area.right_top() - vec2(2.0, 10.0), Align::Max, left + columns - 1),
        ];
        ends.into_iter()
            .for_each(|(at, align, index)| stage.label(at, align, 12.0, &format!("<w:{index}>")));
        stage.title(
            area.with_min_y(14.0),
            &format!("<i:im2col matrix>  <w:{} × {}>", zoom.size[0], zoom.size[1]),
            "",
        );

        let (c, y, x) = tap_of(row, column);
        tell_geometry(stage, &self.geometry);
        stage.fact("is_whole", input == self.source);
        let facts = [
            ("row", row),
            ("column", column),
            ("c", c),
            ("oy", row / matrix.w),
            ("ox", row % matrix.w),
        ];
        facts.into_iter().for_each(|(name, count)| stage.fact(name, count));
        let megabytes =
            |shape: Shape| format!("{} MB", number::significant(shape.count() as f64 * 4e-6, 2));
        stage.fact("matrix_bytes", megabytes(matrix));
        stage.fact("input_bytes", megabytes(input));
        stage.working = match () {
            () if is_closest => format!(
                "Row {row}, column {column} holds <i:input[{c}, {}, {}] = {}>. <w:Its copies in sight are marked.>",
                signed(y),
                signed(x),
                short(self.value(row, column))
            ),
            () if rows > LINES[0] => format!(
                "<b:{}> in sight, <w:of which one in {} is drawn>",
                parts::plural(rows, "row"),
                number::significant(rows as f64 / LINES[0] as f64, 2)
            ),
            () => format!("<b:{}> in sight", parts::plural(rows, "row")),
        };
    }
}
