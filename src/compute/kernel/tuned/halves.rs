//! What `shaders/include/halves.wgsl` needs to know of the weights to split them.

use std::cell::OnceCell;

use crate::compute::kernel::Binding;
use crate::math::tensor::Tensor;

/// Their scales must fit in the smallest uniform buffer that a device may have.
pub(super) const MAX_FILTERS: usize = 3900;
/// Keeps a scale and its inverse far inside the range of f32.
const LEAST_LARGEST: f32 = 1e-25;
/// Two halves lose bits of a weight that is under this share of its filter's largest.
const FAINT: f32 = 1.0 / (1 << 29) as f32;

/// The shader's `Scales` for one layer, found once for all its bands.
#[derive(Default)]
pub struct FilterScales(OnceCell<Vec<u32>>);

impl FilterScales {
    /// With room for `count` filters.
    pub(super) fn uniform(&self, weights: &Tensor, count: usize) -> Binding {
        let mut words = self.0.get_or_init(|| scales(weights)).clone();
        words.resize(4 + count, 0);
        Binding::uniform(&words)
    }
}

fn scales(weights: &Tensor) -> Vec<u32> {
    let mut words = vec![1f32.to_bits(), 0, 0, 0];
    for filter in weights.values().chunks(weights.shape().count() / weights.shape().n) {
        // Magnitudes are ordered as their bits are, and integers are compared many at a time.
        let magnitudes = filter.iter().map(|weight| weight.abs().to_bits());
        let largest = match magnitudes.clone().fold(0, u32::max) {
            0 => 0.0,
            bits => f32::from_bits(bits).clamp(LEAST_LARGEST, f32::MAX),
        };
        let faint = 1..(largest * FAINT).to_bits();
        if magnitudes.filter(|bits| faint.contains(bits)).count() > 0 {
            words[1] = u32::MAX;
        }
        words.push(largest.to_bits());
    }
    words
}
