//! Convolutions and pools, a block of outputs at a time: stage its input, then run tiles over that.

use std::cell::Cell;
use std::ops::Range;

use super::pieces::{Cut, Piece};
use super::rows::Line;
use super::staging::{Axis, PADDING, copy_lane, copy_row, middle};
use super::tile::{self, Block, MOST_PIXELS, Mixing, Spot};
use super::{Level, Operands, Quad};
use crate::math::conv::Geometry;
use crate::math::op::{Op, Pool};

/// The staged quads of a block, which the second level of cache holds beside the weights.
const STAGED_QUADS: usize = 20 << 10;
/// The same where each staged value serves one filter only, and is best kept in the first level.
const UNSHARED_STAGED_QUADS: usize = 1 << 10;
/// A smaller block would load each weight for too few sums, however much it has to stage.
const LEAST_PIXELS: usize = 64;

thread_local!(static STAGED: Cell<Vec<Quad>> = const { Cell::new(Vec::new()) });

#[derive(Clone, Debug)]
pub(super) struct Window {
    geometry: Geometry,
    mixing: Mixing,
    /// The input and output channels of one group. A pool has a group for each channel.
    group: [usize; 2],
    /// The staged planes that a sum runs over.
    slices: usize,
    /// The output quads that read the same slices.
    sharing: usize,
    y: Axis,
    x: Axis,
    /// Where each step of a sum reads among the staged quads, in the order of the weights.
    steps: Vec<usize>,
    cut: Cut,
}

impl Window {
    pub(super) fn new(op: &Op) -> Option<Self> {
        let (geometry, output) = (*op.geometry(), op.output());
        let (mixing, group @ [inputs, outputs]) = match op {
            Op::Conv(conv) => {
                let group = [conv.weights().shape().c, output.c / conv.groups()];
                let is_dense = conv.groups() == 1 || group.iter().all(|len| len.is_multiple_of(4));
                (
                    if is_dense { Mixing::Dense { lanes: group[0].min(4) } } else { Mixing::Lanes },
                    group,
                )
            }
            Op::Pool(Pool::Max, _) => (Mixing::Max, [1, 1]),
            Op::Pool(Pool::Average, _) => (Mixing::Mean, [1, 1]),
            _ => return None,
        };
        let (slices, sharing, room) = match mixing {
            Mixing::Dense { .. } => (inputs.div_ceil(4), outputs.div_ceil(4), STAGED_QUADS),
            _ => (inputs, 1, UNSHARED_STAGED_QUADS),
        };

        let axis = |window, outputs| Axis::new(window, geometry.direction(), outputs);
        let evenly = |len: usize, most| len.div_ceil(len.div_ceil(most));
        let (mut rows, mut columns) = (evenly(output.h, 64), evenly(output.w, 256));
        while rows * columns >= 2 * LEAST_PIXELS
            && slices * axis(geometry.y(), rows).len * axis(geometry.x(), columns).len > room
        {
            if columns > 16 * rows {
                columns = columns.div_ceil(2);
            } else {
                rows = rows.div_ceil(2);
            }
        }
        if columns < output.w {
            columns = columns.next_multiple_of(MOST_PIXELS);
        }
        let cut = Cut::for_cores(op, rows, sharing);
        let (y, x) = (axis(geometry.y(), cut.rows), axis(geometry.x(), columns));

        let mut steps = Vec::with_capacity(slices * geometry.tap_count());
        for slice in 0..slices {
            for column in &x.starts {
                steps.extend(y.starts.iter().map(|row| (slice * y.len + row) * x.len + column));
            }
        }
        Some(Self { geometry, mixing, group, slices, sharing, y, x, steps, cut })
    }

    pub(super) fn cut(&self) -> Cut {
        self.cut
    }

    pub(super) fn weights_layout(&self) -> &'static str {
        match self.mixing {
            Mixing::Dense { .. } => "o/4, c/4, kx, ky, c%4, o%4",
            _ => "o/4, c, kx, ky, o%4",
        }
    }

    pub(super) fn run(&self, level: Level, operands: &Operands, piece: &mut Piece) {
        let Self { geometry, mixing, y, x, .. } = self;
        let mut staged = STAGED.take();
        // The last vector of a row may read past it.
        let room = self.slices * y.len * x.len + MOST_PIXELS;
        staged.resize(staged.len().max(room), [0.0; 4]);
        let rows = y.sources(piece.rows.clone(), |oy, ky| geometry.row_under(oy, ky));
        let line = |y| (y != PADDING).then(|| operands.inputs[0].line(piece.n, y));
        let (lines, width): (Vec<_>, _) = (rows.into_iter().map(line).collect(), piece.shape.w);
        for left in (0..width).step_by(x.outputs) {
            let (len, step) = (x.outputs.min(width - left), tile::pixels(level));
            let columns = x.sources(left..left + len, |ox, kx| geometry.column_under(ox, kx));
            let columns = (&columns[..], &middle(&columns));
            // Where staged rows are as long as the output's, vectors run on from one to the next.
            let (height, len) = match x.len == width && len == width {
                true => (1, piece.rows.len() * width),
                false => (piece.rows.len(), len),
            };
            let spots: Vec<_> = (0..height)
                .flat_map(|row| {
                    (0..len).step_by(step).map(move |column| Spot {
                        from: row * x.len + column,
                        to: row * width + left + column,
                        pixels: step.min(len - column),
                    })
                })
                .collect();

            let (mut quad, mut rest) = (piece.first_quad, &mut piece.planes[..]);
            while !rest.is_empty() {
                let count = rest.len().min(self.sharing - quad % self.sharing);
                let planes = rest.split_off_mut(..count).expect("that many are left");
                self.stage(quad, &lines, columns, &mut staged);
                let (steps, constants) = (&self.steps, operands.constants);
                let block =
                    Block { staged: &staged[..room], steps, spots: &spots, constants, quad };
                tile::run(level, *mixing, &block, planes);
                quad += count;
            }
        }
        STAGED.set(staged);
    }

    /// The slices that output `quad` reads.
    fn stage(
        &self,
        quad: usize,
        lines: &[Option<Line>],
        columns: (&[usize], &Range<usize>),
        staged: &mut [Quad],
    ) {
        let [inputs, outputs] = self.group;
        let padding = [if self.mixing == Mixing::Max { f32::NEG_INFINITY } else { 0.0 }; 4];
        let has_whole_quads = matches!(self.mixing, Mixing::Dense { .. }) || self.group == [1, 1];
        let first_quad = quad / self.sharing * self.slices;
        for slice in 0..self.slices {
            for (i, line) in lines.iter().enumerate() {
                let staged = &mut staged[(slice * lines.len() + i) * self.x.len..][..self.x.len];
                match line {
                    None => staged.fill(padding),
                    Some(line) if has_whole_quads => {
                        copy_row(staged, line.row(first_quad + slice), columns, &padding);
                    }
                    Some(line) => {
                        for lane in 0..4 {
                            let c = (4 * quad + lane) / outputs * inputs + slice;
                            let c = c.min(self.geometry.input().c - 1);
                            copy_lane(staged, line.row(c / 4), columns.0, [lane, c % 4]);
                        }
                    }
                }
            }
        }
    }
}
