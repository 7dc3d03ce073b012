//! How `shaders/tuned/matrix.wgsl` shares a convolution among subgroups.

use serde_json::{Value, json};

use super::halves::{self, FilterScales};
use super::method::Block;
use super::step::SHORT_SUM;
use super::strips::Strips;
use super::sums::Sums;
use crate::compute::kernel::{Matrices, Target};
use crate::math::conv::{Conv, Direction};
use crate::math::tensor::Precision;

/// A block on one layer and one device.
#[derive(Clone, Copy)]
pub(super) struct Blocked<'a> {
    pub block: Block,
    conv: &'a Conv,
    precision: Precision,
    matrices: Matrices,
}

impl<'a> Blocked<'a> {
    /// The nearest block that the shader can run, if the layer and the device allow one.
    pub(super) fn fitted(
        mut block: Block,
        conv: &'a Conv,
        precision: Precision,
        target: &Target,
    ) -> Option<Self> {
        let is_plain = conv.groups() == 1 && conv.geometry().direction() == Direction::Forward;
        let matrices = target.matrices.filter(|_| is_plain)?;
        block.filters = block.filters.next_multiple_of(matrices.side * block.groups);
        let this = Self { block, conv, precision, matrices }.with_parts(block.parts);

        // In f32 the shader keeps a bit for each staged row, and for each quad of filters.
        let can_split = this.staged_rows() <= 32 && conv.output().c <= halves::MAX_FILTERS;
        let fits = this.workgroup_bytes() <= target.max_workgroup_bytes
            && (block.filters / 4..=256).contains(&this.threads())
            && block.filters <= 128
            && (precision == Precision::F16 || can_split);
        fits.then_some(this)
    }

    /// With no part left empty, and none so long that adding up its steps could drift.
    fn with_parts(mut self, parts: usize) -> Self {
        let longest = self.steps().div_ceil(parts).min(SHORT_SUM / self.block.depth);
        self.block.parts = self.steps().div_ceil(longest);
        self
    }

    /// With its sums cut into as many parts as make about this many workgroups.
    pub(super) fn split_for(self, workgroups: usize) -> Self {
        let [filters, columns, _] = self.workgroups();
        self.with_parts((workgroups / (filters * columns)).min(self.steps() / 2).max(1))
    }

    /// Its sums, the matrices in hand and the next step's values, within about 255 words a lane.
    pub(super) fn fits_in_registers(&self) -> bool {
        let (rows, filter_rows) = (self.block.rows, self.conv.geometry().y().size);
        let in_hand = 2 * self.precision.bytes() * (self.rows_under(rows) + filter_rows);
        8 * self.own_sums() + in_hand + self.staged_bytes() / 4 / self.threads() <= 225
    }

    /// In clock cycles, fitted to an H100's timings. It only decides which blocks are timed.
    pub(super) fn estimate(&self, cores: usize) -> usize {
        let Block { depth, parts, .. } = self.block;
        let (subgroups, steps) = (self.block.subgroup_count(), self.steps().div_ceil(parts));
        let passes = if self.precision == Precision::F32 { 3 } else { 1 };
        let products = passes * depth * self.own_sums() * self.conv.geometry().y().size;
        let step = 4 * subgroups * products + self.staged_bytes() / 16;
        let mut workgroup = steps * step + 55 * subgroups * self.own_sums() + 700;
        // So few subgroups then share a core that none works while another waits.
        if subgroups < 8 && self.workgroup_bytes() > 24_000 {
            workgroup += workgroup / 5;
        }
        let adding = if parts > 1 { 6000 + parts * self.conv.output().count() / 900 } else { 0 };
        self.workgroups().iter().product::<usize>().div_ceil(cores) * workgroup + adding
    }

    /// The matrices of sums that each subgroup holds.
    fn own_sums(&self) -> usize {
        self.block.rows * self.block.filters / self.block.groups / self.matrices.side
    }

    /// What a workgroup reads for one step.
    fn staged_bytes(&self) -> usize {
        self.staged_lines() * 4 * self.cells() * self.precision.bytes()
    }

    fn threads(&self) -> usize {
        self.matrices.lanes * self.block.subgroup_count()
    }

    /// Of one step.
    fn cells(&self) -> usize {
        self.matrices.side / 4 * self.block.teams * self.block.depth
    }

    fn steps(&self) -> usize {
        (self.conv.input().quads() * self.conv.geometry().x().size).div_ceil(self.cells())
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

    fn rows_under(&self, rows: usize) -> usize {
        (rows - 1) * self.row_step() + self.conv.geometry().y().size
    }

    fn staged_rows(&self) -> usize {
        self.rows_under(self.strips().rows)
    }

    fn width(&self) -> usize {
        self.block.subgroups[0] * self.matrices.side
    }

    /// The matrix rows, of patches and of filters, that a step stages.
    fn staged_lines(&self) -> usize {
        self.staged_rows() * self.width() + self.conv.geometry().y().size * self.block.filters
    }

    fn workgroup_bytes(&self) -> usize {
        let staged = self.staged_bytes() + 16 * self.staged_lines();
        let finished = self.block.subgroup_count() * self.matrices.side * (self.matrices.side + 4);
        staged + 4 * (finished + self.block.filters + self.width() + 8)
    }

    fn workgroups(&self) -> [usize; 3] {
        let Block { filters, parts, .. } = self.block;
        [
            self.conv.output().c.div_ceil(filters),
            self.strips().columns().div_ceil(self.width()),
            parts,
        ]
    }

    /// How many invocations share each axis of what is staged. `first` lines go to as many of them,
    /// the cells and then `lines` are shared out evenly, and whatever is left shares the rows.
    fn sharers(&self, first: usize, lines: usize) -> Value {
        let divisor = |a: usize, b: usize| {
            (1..=a).rfind(|&n| a.is_multiple_of(n) && b.is_multiple_of(n)).unwrap_or(1)
        };
        let cells = divisor(self.cells(), self.threads() / first);
        let lines = divisor(lines, self.threads() / cells);
        json!({ "lines": lines, "cells": cells, "rows": self.threads() / lines / cells })
    }

    pub(super) fn sums(&self, scales: &FilterScales) -> Sums {
        let Block { rows, filters, subgroups, groups, teams, depth, .. } = self.block;
        let Matrices { side, lanes } = self.matrices;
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
                "groups": groups,
                "teams": teams,
                "depth": depth,
                "cells": self.cells(),
                "filter_rows": self.conv.geometry().y().size,
                "row_step": self.row_step(),
                "staged_rows": self.staged_rows(),
                "patches_by": self.sharers(self.width(), self.width()),
                "filters_by": self.sharers(8, filters),
                "run": run,
                "padded_quads": padded_filters / 4,
            }),
            weights: layout.parse().expect("the digits fit together"),
            workgroups: self.workgroups(),
            uniform: (self.precision == Precision::F32)
                .then(|| scales.uniform(self.conv.weights(), padded_filters)),
        }
    }
}
