//! Copies what a block of outputs reads, so that under every tap, neighbouring outputs read
//! neighbouring quads. The loops that follow know nothing of padding, strides or direction.

use std::ops::Range;

use super::Quad;
use crate::math::conv::{AxisWindow, Direction};

/// The staged rows, or columns, for some consecutive outputs.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub outputs: usize,
    /// Under tap k, output i reads entry `starts[k] + i`.
    pub starts: Vec<usize>,
    pub len: usize,
}

impl Axis {
    pub(super) fn new(window: AxisWindow, direction: Direction, outputs: usize) -> Self {
        // Taps of one phase read the same inputs, a shift apart.
        let place = |k: usize| match direction {
            Direction::Forward => {
                (k * window.dilation % window.stride, k * window.dilation / window.stride, k)
            }
            Direction::Transposed => (0, (window.size - 1 - k) * window.dilation, k),
        };
        let mut taps: Vec<_> = (0..window.size).map(place).collect();
        taps.sort_unstable();
        let (mut starts, mut len) = (vec![0; window.size], 0);
        for phase in taps.chunk_by(|a, b| a.0 == b.0) {
            let mut end: usize = 0;
            for &(_, shift, k) in phase {
                starts[k] = len - end.saturating_sub(shift);
                (len, end) = (starts[k] + outputs, shift + outputs);
            }
        }
        Self { outputs, starts, len }
    }

    /// The input that each entry holds for these outputs, or [`PADDING`].
    pub(super) fn sources(
        &self,
        outputs: Range<usize>,
        source: impl Fn(usize, usize) -> Option<usize>,
    ) -> Vec<usize> {
        let mut sources = vec![PADDING; self.len];
        for (k, &start) in self.starts.iter().enumerate() {
            for (entry, output) in sources[start..].iter_mut().zip(outputs.clone()) {
                *entry = source(output, k).unwrap_or(PADDING);
            }
        }
        sources
    }
}

/// Stands for an input that is padding. It is past the end of any row.
pub(super) const PADDING: usize = usize::MAX;

/// Fills one staged row. The `middle` of its columns are neighbours in the input.
#[inline]
pub(super) fn copy_row(
    staged: &mut [Quad],
    row: &[Quad],
    (columns, middle): (&[usize], &Range<usize>),
    padding: &Quad,
) {
    let staged = &mut staged[..columns.len()];
    for ends in [0..middle.start, middle.end..columns.len()] {
        for i in ends {
            staged[i] = *row.get(columns[i]).unwrap_or(padding);
        }
    }
    if !middle.is_empty() {
        staged[middle.clone()].copy_from_slice(&row[columns[middle.start]..][..middle.len()]);
    }
}

/// The first run of `sources` that are neighbours, if it is long enough to be worth a block copy.
pub(super) fn middle(sources: &[usize]) -> Range<usize> {
    let start = sources.iter().take_while(|&&source| source == PADDING).count();
    let mut runs = sources[start..].chunk_by(|&a, &b| a.checked_add(1) == Some(b));
    runs.next().filter(|run| run.len() >= 12).map_or(0..0, |run| start..start + run.len())
}

/// The same for one lane of it, from any lane of the input.
pub(super) fn copy_lane(
    staged: &mut [Quad],
    row: &[Quad],
    columns: &[usize],
    [to, from]: [usize; 2],
) {
    for (quad, &x) in staged.iter_mut().zip(columns) {
        quad[to] = row.get(x).map_or(0.0, |quad| quad[from]);
    }
}
