//! How `shaders/tuned/matrix.wgsl` shares a convolution among subgroups, and when it is used.

use serde_json::json;

use super::halves::{self, FilterScales};
use super::method::{Block, Method};
use super::split::WorkSplit;
use super::step::SHORT_SUM;
use super::strips::Strips;
use super::sums::Sums;
use super::tile::evened;
use crate::compute::kernel::{Class, Matrices, Target};
use crate::math::conv::{Conv, Direction};
use crate::math::tensor::Precision;

/// The cores that the estimates share the workgroups among: an H100's.
const CORES: usize = 132;

/// A block on one layer and one device.
#[derive(Clone, Copy)]
pub(super) struct Blocked<'a> {
    block: Block,
    conv: &'a Conv,
    precision: Precision,
    matrices: Matrices,
}

impl<'a> Blocked<'a> {
    /// `None` where the matrix units cannot run the layer, or would be slower than the direct shader.
    pub(super) fn choose(conv: &'a Conv, precision: Precision, target: &Target) -> Option<Self> {
        let is_plain = conv.groups() == 1 && conv.geometry().direction() == Direction::Forward;
        let matrices = target.matrices.filter(|_| is_plain)?;
        let fitted = |block| Self { block, conv, precision, matrices }.fitted(target);
        match target.method {
            Some(Method::Matrix(block)) => fitted(block),
            Some(Method::Direct(_)) => None,
            None if target.class == Class::Software => None,
            None if precision == Precision::F32 && !matrices.outrun_f32 => None,
            None => (candidates(conv, precision).into_iter().filter_map(fitted))
                .flat_map(|whole| {
                    [1, 2].map(|waves| whole.split_for(waves * CORES)).into_iter().chain([whole])
                })
                .min_by_key(Self::cost)
                .filter(|best| best.cost() < direct_cost(conv)),
        }
    }

    /// The nearest block that the shader can run, if that is within the device's limits.
    fn fitted(mut self, target: &Target) -> Option<Self> {
        self.block.filters = self.block.filters.next_multiple_of(self.matrices.side);
        let ([across, down], Matrices { lanes, side, .. }) = (self.block.subgroups, self.matrices);
        let (threads, is_split) = (lanes * across * down, self.precision == Precision::F32);
        // The shader keeps a bit for each staged row: of a lane's own, or in f32 of them all.
        let fits = self.workgroup_bytes() <= target.max_workgroup_bytes
            && (self.block.filters / 4..=256).contains(&threads)
            && threads.is_multiple_of(2 * side)
            && across * down <= 8
            && self.staged_rows() <= 32 * if is_split { 1 } else { down.div_ceil(2) }
            && !(is_split && self.conv.output().c > halves::MAX_FILTERS);
        fits.then(|| self.with_parts(self.block.parts))
    }

    /// With no part left empty, and none so long that adding up its steps could drift.
    fn with_parts(mut self, parts: usize) -> Self {
        self.block.parts = self.steps().div_ceil(self.steps().div_ceil(parts).min(SHORT_SUM));
        self
    }

    fn split_for(self, workgroups: usize) -> Self {
        let [filters, columns, _] = self.workgroups();
        self.with_parts((workgroups / (filters * columns)).min(self.steps() / 2).max(1))
    }

    fn steps(&self) -> usize {
        (self.conv.input().quads() * self.conv.geometry().x().size).div_ceil(self.matrices.side / 4)
    }

    /// The staged input rows from one output row to the next.
    fn row_step(&self) -> usize {
        let y = self.conv.geometry().y();
        y.stride.min(y.size)
    }

    fn strips(&self) -> Strips {
        let (rows, spacing) =
            (self.block.rows * self.block.subgroups[1], self.conv.geometry().y().dilation);
        Strips { output: self.conv.output(), rows, spacing }
    }

    fn staged_rows(&self) -> usize {
        (self.strips().rows - 1) * self.row_step() + self.conv.geometry().y().size
    }

    fn width(&self) -> usize {
        self.block.subgroups[0] * self.matrices.side
    }

    /// The matrix rows, of patches and of filters, that a step stages.
    fn staged_lines(&self) -> usize {
        self.staged_rows() * self.width() + self.conv.geometry().y().size * self.block.filters
    }

    fn workgroup_bytes(&self) -> usize {
        let ([across, down], side) = (self.block.subgroups, self.matrices.side);
        let staged = self.staged_lines() * (side * self.precision.bytes() + 16);
        staged + 4 * (self.block.filters + across * down * side * (side + 4) + 4 + self.width())
    }

    fn workgroups(&self) -> [usize; 3] {
        let Block { filters, parts, .. } = self.block;
        [
            self.conv.output().c.div_ceil(filters),
            self.strips().columns().div_ceil(self.width()),
            parts,
        ]
    }

    /// The time that it takes, counted in one core's matrix products and fitted to timings.
    fn cost(&self) -> usize {
        let Block { rows, filters, subgroups: [across, down], parts } = self.block;
        let sums = across * down * rows * filters / self.matrices.side;
        let passes = if self.precision == Precision::F32 { 3 } else { 1 };
        let step = passes * sums * self.conv.geometry().y().size + self.staged_lines() * 3 / 8;
        let steps = self.steps().div_ceil(parts);
        let work = steps * step + 7 * sums;
        // A large workgroup has a core to itself, so nothing hides its start. Nor do enough small
        // ones fit to hide one another's loads, if they split many values.
        let workgroup = match across * down {
            8.. => work + 200,
            _ if passes > 1 && self.workgroup_bytes() > 24_000 => work + work / 5,
            _ => work,
        };
        let waves = self.workgroups().iter().product::<usize>().div_ceil(CORES);
        let adding = if parts > 1 { 900 + parts * self.conv.output().count() / 3500 } else { 0 };
        waves * workgroup + 50 * steps + adding
    }

    pub(super) fn sums(&self, scales: &FilterScales) -> Sums {
        let (Block { rows, filters, subgroups, .. }, Matrices { side, lanes, .. }) =
            (self.block, self.matrices);
        let run = (side / 4).min(1 << self.conv.input().quads().trailing_zeros());
        let layout = format!("o/{filters}, c/{}, kx, c/4%{run}, ky, o%{filters}, c%4", 4 * run);
        let padded_filters = self.conv.output().c.next_multiple_of(filters);
        Sums {
            template: "tuned/matrix.wgsl",
            values: json!({
                "side": side,
                "lanes": lanes,
                "rows": rows,
                "filters": filters,
                "subgroups": subgroups,
                "filter_rows": self.conv.geometry().y().size,
                "row_step": self.row_step(),
                "staged_rows": self.staged_rows(),
                "run": run,
                "padded_quads": padded_filters / 4,
            }),
            weights: layout.parse().expect("the digits fit together"),
            workgroups: self.workgroups(),
            split: WorkSplit::Matrix(self.block, self.strips(), self.matrices),
            uniform: (self.precision == Precision::F32)
                .then(|| scales.uniform(self.conv.weights(), padded_filters)),
        }
    }
}

/// The blocks worth weighing. None holds more sums than fit in registers, and a filter with no rows
/// to share gets small ones, which overlap their loads best.
fn candidates(conv: &Conv, precision: Precision) -> Vec<Block> {
    let (channels, is_flat) = (conv.output().c, conv.geometry().y().size == 1);
    let most_sums =
        if precision == Precision::F32 { 128 } else { 256 } / if is_flat { 2 } else { 1 };
    let arrangements: &[_] =
        if is_flat { &[[4, 1]] } else { &[[1, 8], [2, 4], [4, 2], [1, 4], [4, 1]] };
    let mut blocks = Vec::new();
    for filters in [128, 64, 32, 16].map(|most| evened(channels, most)) {
        for rows in [4, 2, 1].into_iter().filter(|rows| rows * filters <= most_sums) {
            blocks.extend(arrangements.iter().map(|&subgroups| Block {
                rows,
                filters,
                subgroups,
                parts: 1,
            }));
        }
    }
    blocks
}

/// What the direct shader takes, in the units of [`Blocked::cost`].
fn direct_cost(conv: &Conv) -> usize {
    let (output, terms) = (conv.output(), conv.input().c * conv.geometry().tap_count());
    output.n * output.area() * 4 * output.quads() * terms / 64_000 + (2 * terms).min(1500)
}
