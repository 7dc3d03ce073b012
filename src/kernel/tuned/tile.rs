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
    /// Slices whose taps are all written out in one step; 0 writes out one filter column.
    pub depth: usize,
}

impl Tile {
    pub(super) fn choose(conv: &Conv, mixing: Mixing, target: &Target, form: Form) -> Self {
        let wish = match (form, target.tile, target.class) {
            (Form::Specialised, Some(tile), _) => tile,
            (Form::General, ..) => Self::PLAIN,
            // On a CPU every load is dear and barriers are dearer, so only rows pay.
            (_, _, Class::Software) => Self { rows: conv.output().h.min(8), ..Self::PLAIN },
            (Form::Specialised, None, class) => Self::for_gpu(conv, mixing, class),
        };
        wish.fitted(conv, mixing, target, form)
    }

    const PLAIN: Self =
        Self { rows: 4, quads: 2, workgroup: [64, 1], staged_slices: 0, parts: 1, depth: 0 };

    /// The largest tile that still gives the GPU enough invocations, splitting the sum if need be.
    fn for_gpu(conv: &Conv, mixing: Mixing, class: Class) -> Self {
        let (weights, output, taps) =
            (conv.weights().shape(), conv.output(), conv.geometry().tap_count());
        let slices = weights.c.div_ceil(mixing.slice_channels());
        // Rows pay where they share pixels; otherwise quads do. Past 32 sums, or 64 with few
        // pixels to hold, too few invocations fit on a core to hide the loads.
        let shares_rows = conv.geometry().y().stride == 1 && weights.h > 1;
        let wastes_rows = output.h.next_multiple_of(4) * 100 > output.h * 104;
        let largest = match mixing {
            Mixing::Dense if taps == 1 || (slices == 1 && taps > 25) || output.h <= 1 => (4, 4),
            Mixing::Dense if shares_rows && output.h <= 16 => {
                (output.h.div_ceil(output.h.div_ceil(8)), 2)
            }
            Mixing::Dense if (shares_rows && !wastes_rows) || output.quads() <= 2 => (4, 2),
            Mixing::Dense => (2, 4),
            Mixing::Depthwise | Mixing::Grouped => (if weights.h > 3 { 8 } else { 4 }, 1),
        };
        let smaller = [(2, 4), (2, 2), (1, 2), (1, 1)]
            .into_iter()
            .filter(|(rows, quads)| rows * quads < largest.0 * largest.1);
        let mut tiles = [largest].into_iter().chain(smaller).map(|(rows, quads)| {
            let quads = if mixing == Mixing::Dense { quads } else { 1 };
            // Evened out, so that 5 quads are 3 and 2, not 4 and 1.
            let even = |count: usize, most: usize| count.div_ceil(count.div_ceil(most));
            (even(output.h, rows), even(output.quads(), quads))
        });

        let enough: usize = if class == Class::Discrete { 24_000 } else { 6_000 };
        let most_parts = (slices * taps / 32).clamp(1, slices.min(32));
        let columns = |rows| output.n * output.h.div_ceil(rows) * output.w;
        let invocations = |(rows, quads)| columns(rows) * output.quads().div_ceil(quads);
        let (rows, quads) =
            tiles.find(|&tile| invocations(tile) * most_parts >= enough).unwrap_or((1, 1));
        // Long sums are split further, since a last wave of few workgroups leaves most cores idle.
        let wanted = if slices * taps >= 512 { 2 * enough } else { enough };
        let parts = wanted.div_ceil(invocations((rows, quads))).next_power_of_two().min(most_parts);

        let widest = if invocations((rows, quads)) >= enough / 2 { 128 } else { 64 };
        let across = columns(rows).next_power_of_two().clamp(8, widest);
        let depth = match taps {
            1 => 8,
            2..=9 if mixing == Mixing::Dense => 1,
            _ => 0,
        };
        let staged_slices = (36 / taps).clamp(1, 32);
        Self {
            rows,
            quads,
            workgroup: [across, 32usize.div_ceil(across)],
            staged_slices,
            parts,
            depth,
        }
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
        let divides = |&depth: &usize| {
            [slices, part, self.staged_slices].iter().all(|count| count.is_multiple_of(depth))
        };
        self.depth = (1..=self.depth).rfind(divides).unwrap_or(0);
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
                    depth,
                ],
            ) => Ok(Self { rows, quads, workgroup: [x, y], staged_slices, parts, depth }),
            _ => Err("expected ROWS,QUADS,WORKGROUP_X,WORKGROUP_Y,STAGED_SLICES,PARTS,DEPTH"),
        }
    }
}

impl std::fmt::Display for Tile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { rows, quads, workgroup: [x, y], staged_slices, parts, depth } = self;
        write!(f, "{rows},{quads},{x},{y},{staged_slices},{parts},{depth}")
    }
}
