//! How many stamps of a transposed convolution meet on each output, and what that looks like.

use egui::{Rect, Vec2, vec2};

use super::kind::{Diagram, DiagramKind, WITH_STRIDE};
use super::parts::plural;
use super::planes::Plane;
use crate::learn::board::BoardRow;
use crate::learn::example::Example;
use crate::learn::figure::Spot;
use crate::learn::patch;
use crate::learn::stage::{Look, Stage};
use crate::math::conv::AxisWindow;
use crate::model::filter::{Matrix, Preset};
use crate::model::scene::Weights;

/// The outputs along each side whose counts are shown.
const SHOWN: usize = 9;

pub(super) const CHECKERBOARD: DiagramKind = DiagramKind {
    usual: |setting| {
        let weights = Weights::Preset(Preset::Box.into());
        (setting.patch, setting.layer.stride, setting.layer.weights) = ([20, 20], [2, 2], weights);
    },
    fixes: WITH_STRIDE,
    is_transposed: true,
    plays_through: true,
    ..DiagramKind::new("checkerboard", "checkerboard", |_| Ok(Box::new(Checkerboard)))
};

struct Checkerboard;

/// How many of the first `pixels` along an axis reach the output `at`.
fn stamps(window: AxisWindow, pixels: usize, at: usize) -> usize {
    (0..window.size)
        .filter_map(|k| window.reader(at, k))
        .filter(|from| (0..pixels as isize).contains(from))
        .count()
}

impl Diagram for Checkerboard {
    /// A beat for each row of the input that reaches the counts in sight, and the last has all.
    fn beats(&self, example: &Example) -> usize {
        SHOWN.div_ceil(example.geometry().y().stride).min(example.input.shape().h)
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, shape, out) =
            (stage.colours, stage.moment, example.input.shape(), example.out());
        let (y, x) = (example.geometry().y(), example.geometry().x());
        let rows = moment.beat + usize::from(!moment.is_pending());
        let counts = |rows: usize| {
            let count = |oy, ox| (stamps(y, rows, oy) * stamps(x, shape.w, ox)) as f32;
            Matrix::from_fn(out.h.min(SHOWN), out.w.min(SHOWN), count)
        };
        let (all, now) = (counts(shape.h), Plane { name: "count", values: counts(rows) });

        let mut board_row = BoardRow::default();
        let mut board = now.board([0, 0], SHOWN, Vec2::splat(270.0));
        (board.rows.len, board.columns.len) = (out.h, out.w);
        let board = board_row.place(board);
        stage.grid(&board, |y, x| {
            let look = Look::new(colours.output, now.values.at(y, x), all.peak());
            look.of(Spot::Named { grid: now.name, y, x }).when(rows > 0)
        });
        let top = moment.beat * y.stride;
        stage.outline(
            board.span(top..top + y.size, 0..x.size).map(|rect| rect.expand(1.5)),
            2.6,
            colours.text,
        );
        stage.frame(&board, "<b:stamps on each output>");

        board_row.skip(40.0);
        let longest = out.h.max(out.w) as f32;
        for (tensor, name) in [(&example.input, "<i:input>"), (&example.output, "<o:output>")] {
            let (h, w) = (tensor.shape().h, tensor.shape().w);
            let size = vec2(w as f32, h as f32) * 270.0 / longest;
            let rect = Rect::from_center_size(
                board_row.skip(size.x.max(120.0)),
                size.max(Vec2::splat(4.0)),
            );
            stage.raster(rect, patch::picture(tensor), None);
            stage.title(rect, name, &format!("{h} × {w}"));
            if name == "<i:input>" {
                stage.leads_to(board_row.skip(70.0), "");
            }
        }

        // Away from the borders.
        let range =
            |window: AxisWindow| [window.size / window.stride, window.size.div_ceil(window.stride)];
        let [least, most] = [0, 1].map(|end| range(y)[end] * range(x)[end]);
        stage.fact("stamped_rows", rows);
        stage.fact("least_stamps", least);
        stage.fact("most_stamps", most);
        stage.answer(match least == most {
            true => format!(
                "Away from the borders, every <o:output> gets <b:{}>.",
                plural(most, "stamp")
            ),
            false => format!(
                "Away from the borders, an <o:output> gets from <b:{least}> to <b:{}>.",
                plural(most, "stamp")
            ),
        });
    }
}
