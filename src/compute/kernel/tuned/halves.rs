//! What `shaders/include/halves.wgsl` needs to know of the weights to split them.

use std::cell::OnceCell;

use crate::compute::kernel::Binding;
use crate::math::tensor::Tensor;

/// Their scales must fit in the smallest uniform buffer that a device may have.
pub(super) const MAX_FILTERS: usize = 3900;
/// Keeps a scale and its inverse far inside the range of f32.
const LEAST_LARGEST: f32 = 1e-25;

/// The largest magnitude in each filter of one layer, found once for all its bands.
#[derive(Default)]
pub struct FilterScales(OnceCell<Vec<f32>>);

impl FilterScales {
    /// The shader's `Scales`, with room for `count` filters.
    pub(super) fn uniform(&self, weights: &Tensor, count: usize) -> Binding {
        let filters = weights.values().chunks(weights.shape().count() / weights.shape().n);
        let mut words = vec![1.0, 0.0, 0.0, 0.0];
        words.extend(self.0.get_or_init(|| filters.map(largest).collect()));
        words.resize(4 + count, 0.0);
        Binding::uniform(&words)
    }
}

fn largest(filter: &[f32]) -> f32 {
    // Magnitudes are ordered as their bits are, and integers are compared many at a time.
    let largest = f32::from_bits(filter.iter().fold(0, |most, w| w.abs().to_bits().max(most)));
    if largest == 0.0 { 0.0 } else { largest.clamp(LEAST_LARGEST, f32::MAX) }
}
