//! The rule that shares a convolution's work among invocations.

use std::str::FromStr;

use super::Form;
use super::conv::Mixing;
use crate::conv::Conv;
use crate::kernel::{Class, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Output pixels, down one column, for each invocation.
    pub rows: usize,
    /// Output quads for each invocation.
    pub quads: usize,
    /// Invocations across columns and across channel tiles.
    pub workgroup: [usize; 2],
    /// Slices whose weights the workgroup holds at once; 0 reads them straight from the buffer.
    pub staged_slices: usize,
    /// Workgroups that each take a part of the sum.
    pub parts: usize,
}

impl Tile {
    pub(super) fn choose(conv: &Conv, mixing: Mixing, target: &Target, form: Form) -> Self {
        let wish = match (form, target.tile) {
            (Form::General, _) => Self::general(),
            (Form::Specialised, Some(tile)) => tile,
            (Form::Specialised, None) if target.class == Class::Software => Self::general(),
            (Form::Specialised, None) => Self::for_gpu(conv, mixing),
        };
        wish.fitted(conv, mixing, target, form)
    }

    fn general() -> Self {
        Self { rows: 4, quads: 2, workgroup: [64, 1], staged_slices: 0, parts: 1 }
    }

    fn for_gpu(conv: &Conv, mixing: Mixing) -> Self {
        let staged_slices = if mixing == Mixing::Dense { 4 } else { 0 };
        let parts = if conv.output().area() < 1000 { 16 } else { 1 };
        Self { rows: 4, quads: 4, workgroup: [128, 1], staged_slices, parts }
    }

    /// The nearest tile that is right for this layer and within the device's limits.
    fn fitted(mut self, conv: &Conv, mixing: Mixing, target: &Target, form: Form) -> Self {
        let (weights, output) = (conv.weights().shape(), conv.output());
        let slices = weights.c.div_ceil(mixing.slice_channels());
        if mixing != Mixing::Dense {
            self.quads = 1;
        } else if form == Form::Specialised {
            // A tile's quads read the same inputs, so they must lie in one group.
            let group_quads = (output.c / conv.groups()).div_ceil(4);
            let fits = |&quads: &usize| conv.groups() == 1 || group_quads.is_multiple_of(quads);
            self.quads = (1..=self.quads.min(group_quads)).rfind(fits).unwrap_or(1);
        }

        // A tap costs up to three turns of nested loops.
        let longest_part = (target.max_iterations / (3 * weights.area() + 2)).max(1);
        let part = slices.div_ceil(self.parts).min(longest_part);
        self.parts = slices.div_ceil(part);

        let slice_bytes =
            16 * weights.area() * mixing.slice_channels() * self.quads * self.workgroup[1];
        self.staged_slices =
            self.staged_slices.min(part).min(target.max_workgroup_bytes / slice_bytes);
        self
    }
}

impl FromStr for Tile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Option<Vec<usize>> = text.split(',').map(|n| n.parse().ok()).collect();
        match numbers.as_deref() {
            Some(
                &[
                    rows @ 1..=32,
                    quads @ 1..=16,
                    x @ 1..=256,
                    y @ 1..=16,
                    staged_slices,
                    parts @ 1..=256,
                ],
            ) => Ok(Self { rows, quads, workgroup: [x, y], staged_slices, parts }),
            _ => Err("expected ROWS,QUADS,WORKGROUP_X,WORKGROUP_Y,STAGED_SLICES,PARTS"),
        }
    }
}

impl std::fmt::Display for Tile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { rows, quads, workgroup: [x, y], staged_slices, parts } = self;
        write!(f, "{rows},{quads},{x},{y},{staged_slices},{parts}")
    }
}
