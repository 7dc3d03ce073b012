//! Shares a band's output among the cores. No sum is split, so results do not depend on their number.

use std::ops::Range;

use super::Quad;
use crate::math::op::Op;
use crate::math::tensor::{Band, Shape};

/// Fewer operations than this take less time than waking a thread.
const LEAST_OPERATIONS: usize = 1 << 17;
/// A piece is finished while it is still in the cache.
const MOST_QUADS: usize = 1 << 15;

/// The most rows and quads of channels in a piece.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub rows: usize,
    pub quads: usize,
}

/// Some rows of some quads of one image.
pub(super) struct Piece<'a> {
    /// Of the whole output.
    pub shape: Shape,
    pub n: usize,
    pub rows: Range<usize>,
    pub first_quad: usize,
    /// The rows of each quad, end to end.
    pub planes: Vec<&'a mut [Quad]>,
}

impl Cut {
    /// Into pieces of up to `rows` rows, and enough to keep every core busy. `sharing` quads are
    /// made from one copy of the input.
    pub(super) fn for_cores(op: &Op, rows: usize, sharing: usize) -> Self {
        let output = op.output();
        let work = op.operations().saturating_add(8 * output.count());
        let wanted = (2 * rayon::current_num_threads()).min(work / LEAST_OPERATIONS);
        let mut cut = Self { rows, quads: output.quads() };
        loop {
            let count = output.n * output.h.div_ceil(cut.rows) * output.quads().div_ceil(cut.quads);
            let pixels = cut.rows * output.w;
            if count >= wanted && pixels * cut.quads <= MOST_QUADS {
                return cut;
            }
            // Cutting rows reads the weights again, and cutting quads copies the input again.
            let has_many_pixels = pixels > 2 * cut.quads * op.geometry().tap_count();
            if cut.quads > sharing {
                cut.quads = cut.quads.div_ceil(2).next_multiple_of(sharing);
            } else if cut.rows > 1 && (has_many_pixels || cut.quads <= 4) {
                cut.rows = cut.rows.div_ceil(2);
            } else if cut.quads > 4 && count < wanted {
                cut.quads = cut.quads.div_ceil(2).next_multiple_of(4);
            } else {
                return cut;
            }
        }
    }
}

impl<'a> Piece<'a> {
    pub(super) fn all(shape: Shape, band: &Band, cut: Cut, output: &'a mut [Quad]) -> Vec<Self> {
        let (plane, mut pieces) = (band.rows.len() * shape.w, Vec::new());
        for (n, image) in band.images.clone().zip(output.chunks_mut(shape.quads() * plane)) {
            for (i, planes) in image.chunks_mut(cut.quads * plane).enumerate() {
                let mut planes: Vec<_> =
                    planes.chunks_mut(plane).map(|it| it.chunks_mut(cut.rows * shape.w)).collect();
                pieces.extend(band.rows.clone().step_by(cut.rows).map(|top| Self {
                    shape,
                    n,
                    rows: top..band.rows.end.min(top + cut.rows),
                    first_quad: i * cut.quads,
                    planes: planes.iter_mut().filter_map(Iterator::next).collect(),
                }));
            }
        }
        pieces
    }

    /// Each of its rows, with its quad and its y.
    pub(super) fn rows_mut(&mut self) -> impl Iterator<Item = (usize, usize, &mut [Quad])> {
        let (top, width) = (self.rows.start, self.shape.w);
        self.planes.iter_mut().zip(self.first_quad..).flat_map(move |(plane, quad)| {
            plane.chunks_mut(width).zip(top..).map(move |(row, y)| (quad, y, row))
        })
    }
}
