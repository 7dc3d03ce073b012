//! With a stride of s, input s·q + r is read only by the taps of one phase r. Each phase of the
//! gradient is then a convolution of stride 1, which multiplies none of the zeros that a transposed
//! one puts between its inputs.

use super::gcd;
use super::transposed::Arrangement;
use crate::math::conv::AxisWindow;

/// Along one axis.
pub(super) struct Phases {
    /// Slides over the gradient by the output.
    pub window: AxisWindow,
    /// Transposed, it puts the phases in their places. It has a tap for each.
    pub interleaving: AxisWindow,
    /// For each tap of the forward window: its phase, and its tap of `window`.
    places: Vec<(usize, usize)>,
}

impl Phases {
    /// For a `forward` window that makes `outputs` of `inputs`.
    pub(super) fn new(forward: AxisWindow, inputs: usize, outputs: usize) -> Self {
        let stride = forward.stride as isize;
        // Under tap k, input stride·q + phase is read by output q + shift.
        let phase = |k| forward.position(0, k).rem_euclid(stride) as usize;
        let shift = |k| -forward.position(0, k).div_euclid(stride);
        let taps = 0..forward.size;
        let (least, most) = (shift(forward.size - 1), shift(0));
        let distance = |k| (shift(k) - least) as usize;
        let dilation = taps.clone().map(distance).fold(0, gcd).max(1);

        let (before, skipped) = ((-least).max(0) as usize, least.max(0) as usize);
        let end = inputs.div_ceil(forward.stride) as isize + most;
        let after = (end - outputs as isize).max(0) as usize;
        let size = distance(0) / dilation + 1;
        Self {
            window: AxisWindow { size, stride: 1, dilation, pad: [before, after] },
            interleaving: AxisWindow {
                size: taps.clone().map(phase).fold(0, usize::max) + 1,
                stride: forward.stride,
                dilation: 1,
                pad: [skipped * forward.stride, 0],
            },
            places: taps.map(|k| (phase(k), distance(k) / dilation)).collect(),
        }
    }

    /// Of the rows' and the columns' together.
    pub(super) fn arrangement(y: &Self, x: &Self) -> Arrangement {
        let row = |&(y_phase, ky): &(usize, usize)| {
            x.places.iter().map(move |(x_phase, kx)| {
                (y_phase * x.interleaving.size + x_phase, ky * x.window.size + kx)
            })
        };
        Arrangement {
            phases: y.interleaving.size * x.interleaving.size,
            size: [y.window.size, x.window.size],
            places: y.places.iter().flat_map(row).collect(),
        }
    }
}
