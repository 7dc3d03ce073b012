//! The evenly spaced values that 8-bit integers stand for.

use std::collections::HashSet;

use crate::math::statistics::{peak, rms};
use crate::math::tensor::Element;

/// Fewer distinct values than this could lie evenly by chance: in f32, and in 16 bits.
const FEWEST_LEVELS: [usize; 2] = [8, 16];

/// Of int8's 127 steps up to the largest value. Calibration on other inputs leaves some unused, but
/// a coarser lattice comes from a wrong scale or a stray cast.
const FEWEST_STEPS: f32 = 24.0;
/// A calibrated range may leave out one value in so many.
const CLIPPED: usize = 100;

/// The multiples of `step` from `low` to `high` times it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    pub step: f32,
    pub low: f32,
    pub high: f32,
}

impl Steps {
    /// The largest of `values` is so many `steps` from zero.
    pub(crate) fn symmetric(values: &[f32], steps: f32) -> Self {
        let size = peak(values.iter().copied()).max(1e-30);
        Self { step: size / steps, low: -steps.ceil(), high: steps.floor() }
    }

    /// The ways that quantisers cover `values`: symmetrically, with a zero point, or with the
    /// fewer steps that leave room for a sum of pairs or for Winograd's transforms.
    pub(crate) fn usual(values: &[f32]) -> Vec<Self> {
        let symmetric = |steps| Self::symmetric(values, steps);
        let [below, above] =
            [-1.0, 1.0].map(|sign| peak(values.iter().map(|it| (sign * it).max(0.0))));
        let step = (below + above).max(1e-30) / 255.0;
        let zero = (below / step).round_ties_even();
        let offset = Self { step, low: -zero, high: 255.0 - zero };
        let clamped = Self { low: -127.0, ..symmetric(127.5) };
        vec![symmetric(127.0), offset, symmetric(127.5), clamped, symmetric(64.0), symmetric(31.0)]
    }

    /// Whether int8 would round values of up to `size` so finely.
    pub(crate) fn is_fine_for(self, size: f32) -> bool {
        self.step * FEWEST_STEPS <= size
    }

    /// How many of `count` values a calibrated range may leave out.
    pub(crate) fn most_clipped(count: usize) -> usize {
        1 + count / CLIPPED
    }

    pub(crate) fn round(self, value: f32) -> f32 {
        self.count(value) * self.step
    }

    #[inline]
    fn count(self, value: f32) -> f32 {
        // Adding this leaves no fraction, and unlike the library's call it works on whole vectors.
        const NO_FRACTION: f32 = 12_582_912.0;
        ((value / self.step).clamp(self.low, self.high) + NO_FRACTION) - NO_FRACTION
    }

    /// Of the rounded `values` and `weights`.
    pub(crate) fn dot(self, values: &[f32], weights: &[f32]) -> f64 {
        let ((values, rest), (weights, last)) = (values.as_chunks::<8>(), weights.as_chunks::<8>());
        let mut sums = [0.0; 8];
        for (values, weights) in values.iter().zip(weights) {
            (0..8).for_each(|lane| sums[lane] += self.count(values[lane]) * weights[lane]);
        }
        let rest = rest.iter().zip(last).map(|(&value, weight)| self.count(value) * weight);
        rest.chain(sums).map(f64::from).sum::<f64>() * f64::from(self.step)
    }

    /// One step, if a scale that is off by the share `doubt` could round `value` the other way.
    pub(crate) fn tie(self, value: f32, doubt: f32) -> f32 {
        let steps = (value / self.step).abs();
        if (steps.fract() - 0.5).abs() <= doubt * steps { self.step } else { 0.0 }
    }

    pub(crate) fn holds(self, values: &[f32]) -> bool {
        values.iter().all(|&value| (self.round(value) - value).abs() < 1e-3 * self.step)
    }

    /// Whether rounding `values` does more than scale them, which would excuse a wrong scale.
    pub(crate) fn really_rounds(self, values: &[f32]) -> bool {
        let some = || values.iter().filter(|it| it.is_normal()).take(4096);
        let pairs = || some().map(|&value| (f64::from(value), f64::from(self.round(value))));
        let factor =
            pairs().map(|(a, b)| a * b).sum::<f64>() / pairs().map(|(a, _)| a * a).sum::<f64>();
        let distinct = some().map(|value| value.to_bits()).collect::<HashSet<_>>().len();
        distinct >= 8 && rms(pairs().map(|(a, b)| b - factor * a)) > 0.1 * f64::from(self.step)
    }

    /// Whether `got` is the last value that 8 bits reach on the way to `right`.
    pub(crate) fn saturates(self, right: f32, got: f32) -> bool {
        let (count, is_full) = (self.count(got), self.high - self.low >= 254.0);
        (right > got && count == self.high && (is_full || count == 127.0))
            || (right < got && count == self.low && (is_full || count <= -127.0))
    }
}

/// The steps that all `values` lie on, as far as `stored` can hold them.
pub(crate) fn output_steps(values: &[f32], stored: Element) -> Option<Steps> {
    let (mut distinct, mut last) = (HashSet::new(), 0.0);
    for &value in values {
        if value != std::mem::replace(&mut last, value) || distinct.is_empty() {
            distinct.insert((value + 0.0).to_bits());
        }
        if distinct.len() > 256 || !value.is_finite() {
            return None;
        }
    }
    let levels: Vec<f32> = distinct.into_iter().map(f32::from_bits).collect();
    let (low, high) =
        levels.iter().fold((0.0_f32, 0.0_f32), |(low, high), &it| (low.min(it), high.max(it)));
    let noise = 2.0 * stored.format().unit() as f32 * high.max(-low);
    let fewest = FEWEST_LEVELS[usize::from(stored != Element::F32)];
    (fewest..=255).filter(|_| levels.len() >= fewest).find_map(|count| {
        let step = (high - low) / count as f32;
        // Small whole numbers pass for a narrow type, and yet were not rounded to it.
        let allowed = 1e-3 + if noise < 0.3 * step { noise / step } else { 0.0 };
        let is_on = |level: &f32| (level / step - (level / step).round()).abs() < allowed;
        let steps = Steps { step, low: (low / step).round(), high: (high / step).round() };
        levels.iter().all(is_on).then_some(steps)
    })
}
