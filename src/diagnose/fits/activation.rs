//! Reads the parameters of an unexpected activation from a dump's values.

use crate::math::conv::Activation;
use crate::math::statistics::median;

/// The median of several slopes, as a round number first.
pub(crate) fn leaky_relus(slopes: Vec<f32>) -> Vec<Activation> {
    let several = slopes.len() > 3;
    let slope = median(slopes).filter(|slope| several && (1e-4..0.95).contains(slope));
    let slopes = slope.into_iter().flat_map(|slope| [(slope * 1e3).round() / 1e3, slope]);
    slopes.map(|slope| Activation::LeakyRelu { slope }).collect()
}

/// A bound shows as a value that several elements share and none passes.
pub(crate) fn clips(values: &[f32]) -> Vec<Activation> {
    let several =
        |test: &dyn Fn(f32) -> bool| values.iter().filter(|&&value| test(value)).count() > 2;
    let low = values.iter().copied().fold(f32::INFINITY, f32::min);
    let high = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let bounds = [(low, f32::INFINITY), (f32::NEG_INFINITY, high), (low, high)].into_iter();
    let shown = bounds.filter(|&(low, high)| {
        let shared = |bound: f32| bound.is_infinite() || several(&|value| value == bound);
        shared(low) && shared(high) && several(&|value| low < value && value < high)
    });
    shown.map(|(low, high)| Activation::Clip { low, high }).collect()
}
