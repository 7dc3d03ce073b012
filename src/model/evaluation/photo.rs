//! Which maps are still the picture: blurred, sharpened, pooled or copied. They are drawn as photos.

use super::Scale;
use crate::compute::engine::Summary;
use crate::compute::graph::{Graph, NodeId};
use crate::math::conv::{Conv, Direction};
use crate::math::op::Op;

/// For each map of node `id`, how many times as bright as the source it is; 0 if it is no photo.
pub(super) fn gains(graph: &Graph, id: NodeId) -> Vec<f32> {
    let mut path = Vec::new();
    let mut at = id;
    while let Some(node) = graph.node(at) {
        path.push(&node.op);
        at = node.inputs[0];
    }
    path.into_iter().rev().fold(vec![1.0; graph.shape(at).c], |inputs, op| {
        let gain = |map| match op {
            Op::Conv(conv) => photo_gain(conv, map, &inputs),
            Op::Pool(..) | Op::Patches(_) => inputs[op.channels_of(map).start],
            _ => 0.0,
        };
        (0..op.output().c).map(gain).collect()
    })
}

/// The same for one `map` of a convolution, from the gains of its `inputs`. Its filter must read only
/// photos, invert none, and sum to 1 or to a tenth of its weights' magnitudes, as an emboss does.
pub fn photo_gain(conv: &Conv, map: usize, inputs: &[f32]) -> f32 {
    let (mut gain, mut magnitude) = (0.0, 0.0);
    for (slice, &input) in inputs[conv.channels_of(map)].iter().enumerate() {
        let weights = conv.weights().plane(map, slice);
        let sum: f32 = weights.iter().sum();
        let size: f32 = weights.iter().map(|weight| weight.abs()).sum();
        if size > 0.0 && (input == 0.0 || sum < -1e-4 * size) {
            return 0.0;
        }
        gain += input * sum;
        magnitude += input * size;
    }
    let geometry = conv.geometry();
    // A transposed layer spreads each input over several outputs.
    let spread = match geometry.direction() {
        Direction::Forward => 1.0,
        Direction::Transposed => geometry.y().stride as f32 * geometry.x().stride as f32,
    };
    if (gain - 1.0).abs() < 0.01 || gain >= 0.1 * magnitude { gain / spread } else { 0.0 }
}

/// Whether a map is mostly above zero. Noise is not, and nor is a lone dot.
pub(super) fn is_lit(map: &Summary) -> bool {
    map.mean >= 0.15 * map.rms
}

/// From black to `white`, unless that would hide the map, as where a bias has moved it out of that
/// range. One that would be too dark is stretched, as a source is.
pub(super) fn scale(white: f32, map: &Summary) -> Option<Scale> {
    let is_in_range = white.is_finite() && is_lit(map) && map.mean <= white;
    let is_dark = map.high > 0.0 && map.high < 0.3 * white;
    (white > 0.0 && is_in_range).then(|| Scale::photo(0.0, if is_dark { map.high } else { white }))
}
