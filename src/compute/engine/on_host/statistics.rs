//! What `summary.wgsl`, `histogram.wgsl` and `narrow.wgsl` do.

use rayon::prelude::*;

use super::HostImage;
use crate::compute::engine::statistics::{LEAST_TAIL, LOOKS, Share, TAIL_IS_ONE_IN};
use crate::compute::engine::{BINS, Histogram, Summary};
use crate::compute::native::Quad;

/// The pixels that are summed in f32 before their sum is carried in f64.
const RUN: usize = 1024;

impl HostImage {
    pub(crate) fn summaries(&self) -> Vec<Summary> {
        let of_quad = |quad| -> Vec<Share> {
            let runs: Vec<_> = self.planes(quad).flat_map(|(_, plane)| plane.chunks(RUN)).collect();
            runs.into_par_iter().with_min_len(32).map(share_of).collect()
        };
        let shares: Vec<_> = (0..self.shape.quads()).into_par_iter().map(of_quad).collect();
        let summary = |c: usize| Summary::merged(shares[c / 4].iter(), c % 4, self.shape.area());
        (0..self.shape.c).map(summary).collect()
    }

    /// Narrows each map's `extremes`, from every `step`th of its pixels.
    pub(crate) fn without_tails(&self, extremes: &[[f32; 2]], step: usize) -> Vec<[f32; 2]> {
        let narrow = |(map, &(mut ends)): (usize, &[f32; 2])| {
            for _ in 0..LOOKS {
                let (histogram, varied) = self.histogram(map, ends, step);
                let tail = varied / TAIL_IS_ONE_IN;
                if tail < LEAST_TAIL {
                    break;
                }
                let low = bins_within(tail, histogram.below, histogram.bins.iter());
                let high = bins_within(tail, histogram.above, histogram.bins.iter().rev());
                let moved = |from: f32, to: f32, bins: usize| {
                    let way = f64::from(to) - f64::from(from);
                    (f64::from(from) + way * bins as f64 / BINS as f64) as f32
                };
                let start = moved(ends[0], ends[1], low);
                ends = [start, moved(ends[1], ends[0], high).max(start)];
                if low + high + BINS / 16 <= BINS {
                    break;
                }
            }
            ends
        };
        extremes.par_iter().enumerate().map(narrow).collect()
    }

    /// Of every `step`th pixel. Also gives how many of them differ from the pixel before.
    pub(crate) fn histogram(
        &self,
        map: usize,
        [low, high]: [f32; 2],
        step: usize,
    ) -> (Histogram, u32) {
        let (mut below, mut bins, mut above, mut varied) = (0, [0; BINS], 0, 0);
        let (lane, scale) = (map % 4, BINS as f32 / (high * 0.5 - low * 0.5).max(1e-35));
        for (_, plane) in self.planes(map / 4) {
            for i in (0..plane.len()).step_by(step) {
                let value = plane[i][lane];
                match value {
                    _ if !value.is_finite() => continue,
                    _ if value < low => below += 1,
                    _ if value > high => above += 1,
                    _ => bins[(((value * 0.5 - low * 0.5) * scale) as usize).min(BINS - 1)] += 1,
                }
                varied += u32::from(value != plane[i.saturating_sub(1)][lane]);
            }
        }
        (Histogram { range: low..=high, below, bins: bins.into(), above }, varied)
    }
}

fn share_of(pixels: &[Quad]) -> Share {
    let mut share =
        Share { low: [f32::MAX; 4], high: [f32::MIN; 4], ..bytemuck::Zeroable::zeroed() };
    for quad in pixels {
        for (lane, &value) in quad.iter().enumerate() {
            // With no branch, so that the four lanes are one vector.
            let (is_finite, low, high) = (value.is_finite(), share.low[lane], share.high[lane]);
            let kept = if is_finite { value } else { 0.0 };
            share.low[lane] = if is_finite & (value < low) { value } else { low };
            share.high[lane] = if is_finite & (value > high) { value } else { high };
            share.sum[lane] += kept;
            share.squares[lane] += kept * kept;
            share.finite[lane] = share.finite[lane].wrapping_add(is_finite.into());
        }
    }
    share
}

/// How many of `bins` can go, with the `outside` values before them, and no more than `tail` be lost.
fn bins_within<'a>(tail: u32, outside: u32, bins: impl Iterator<Item = &'a u32>) -> usize {
    let mut passed = outside;
    let within = bins.take(BINS - 1).take_while(|&&bin| {
        passed += bin;
        passed <= tail
    });
    within.count()
}
