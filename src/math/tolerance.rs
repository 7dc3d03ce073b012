//! How far a right result of one layer may lie from another.

use crate::math::tensor::{Element, FloatFormat};

/// The limits for results that are stored in one type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// Against the reference, as a share of the output's Σ|x·w| + |bias|. Sums are in f32.
    pub of_sum: f64,
    /// Below this Σ|x·w| + |bias|, values or their factors underflow and errors are absolute.
    pub smallest_accurate: f64,
    /// Between two results of one layer, with no reference, as a share of their size.
    pub between_results: f64,
}

impl Tolerance {
    pub fn of(stored: impl Into<Element>) -> Self {
        let (of_sum, smallest_accurate, between_results) = match stored.into() {
            Element::F32 => (1e-5, 1e-30, 1e-4),
            Element::F16 => (2e-3, 1e-3, 4e-3),
            Element::Bf16 => (1.6e-2, 1e-30, 3e-2),
        };
        Self { of_sum, smallest_accurate, between_results }
    }
}

/// The relative error of an activation worked out in f32.
pub const F32_ACTIVATION: f64 = 2e-6;
/// The error that few f32 sums pass, as a share of Σ|x·w| + |bias|.
pub const F32_USUAL: f64 = 3e-7;
/// The bias that f32 kernels have by transforming or splitting their operands, as the same share.
pub const F32_BIAS: f64 = 5e-7;
/// A smaller change than this share of a value does not show in a picture of its map.
pub const VISIBLE: f64 = 1e-3;

/// How far an f32 sum of like terms can drift, as a share of itself. A large blur of a flat sky
/// rounds the same way at every addition.
pub fn f32_drift(terms: usize) -> f64 {
    terms as f64 * FloatFormat::F32.unit()
}
