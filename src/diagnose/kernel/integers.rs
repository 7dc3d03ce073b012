//! Convolutions of integers, as quantised networks have them.

use crate::math::conv::Conv;
use crate::math::tensor::{Index, Tensor};

/// What makes a convolution one of integers: Σ (x − `input_zero`)·(w − `weight_zeros`) + bias.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Integers {
    /// The padding holds it too.
    pub input_zero: f32,
    /// One for each filter, one for all, or none.
    pub weight_zeros: Vec<f32>,
    pub output: Option<Requantisation>,
}

/// The sums are scaled, rounded, moved by a zero point and saturated.
#[derive(Clone, Debug, PartialEq)]
pub struct Requantisation {
    /// One for each filter, or one for all.
    pub scales: Vec<f32>,
    pub zero: f32,
    pub is_signed: bool,
}

/// The integers that an output can hold, and what becomes of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub bits: u32,
    pub is_signed: bool,
    /// Otherwise they saturate.
    pub wraps: bool,
}

/// The zero points that a kernel leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Omitted {
    pub input: bool,
    pub weights: bool,
    pub output: bool,
    /// The padding holds 0, and not the input's zero point.
    pub padding: bool,
}

impl Integers {
    /// `conv` with `times` each filter's zero point added to its weights.
    pub(crate) fn shifted(&self, conv: &Conv, times: f32) -> Conv {
        let zero = |o: usize| self.weight_zeros.get(o % self.weight_zeros.len().max(1)).copied();
        let weights = conv.weights();
        let shifted = |at: Index| weights[at] + times * zero(at.n).unwrap_or(0.0);
        conv.with_weights(Tensor::from_fn(weights.shape(), shifted))
    }
}

impl Limits {
    pub(crate) fn ends(self) -> [f64; 2] {
        let span = f64::from(1 << self.bits);
        let low = if self.is_signed { -span / 2.0 } else { 0.0 };
        [low, low + span - 1.0]
    }

    /// `value` is yet to be rounded.
    pub(crate) fn apply(self, value: f64) -> f64 {
        let [low, high] = self.ends();
        match self.wraps {
            true => (value - low + 0.5).rem_euclid(high - low + 1.0) + low - 0.5,
            false => value.clamp(low, high),
        }
    }
}
