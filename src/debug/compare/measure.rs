//! Sizes of lists of numbers. What is not finite counts as zero.

use crate::math::statistics::inner;
use crate::math::tensor::{Tensor, distance};

/// Fewer values than this are easily met by chance, and cannot show a coarse arithmetic.
pub(super) const FEW_VALUES: usize = 64;

pub(super) fn mean_square(values: &[f32]) -> f64 {
    inner(values, values) / values.len() as f64
}

pub(super) fn rms(values: &[f32]) -> f64 {
    mean_square(values).sqrt()
}

/// a − b, which is infinite unless both are finite or they are alike.
pub(super) fn minus(a: &Tensor, b: &Tensor) -> Vec<f32> {
    a.values().iter().zip(b.values()).map(|(&a, &b)| distance(a, b).copysign(a - b)).collect()
}

/// The typical difference as a share of the typical `expected` value. NaN for a number is infinite.
pub(super) fn relative_error(got: &Tensor, expected: &Tensor) -> f64 {
    let gaps = got.values().iter().zip(expected.values());
    let squares: f64 = gaps.map(|(&a, &b)| f64::from(distance(a, b)).powi(2)).sum();
    let size = inner(expected.values(), expected.values());
    if squares == 0.0 { 0.0 } else { (squares / size).sqrt() }
}
