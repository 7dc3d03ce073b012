//! The `Layer` struct of `shaders/include/layer.wgsl`, as a uniform or baked into the text.

use std::ops::Range;

use super::Binding;
use crate::math::conv::Activation;
use crate::math::op::Op;

pub(super) struct LayerUniform {
    shapes: [usize; 8],
    pairs: [[usize; 2]; 4],
    settings: [usize; 4],
    activation_params: [f32; 4],
}

impl LayerUniform {
    pub(super) fn new(op: &Op) -> Self {
        Self::over_channels(op, 0..op.input().c)
    }

    pub(super) fn over_channels(op: &Op, channels: Range<usize>) -> Self {
        let (input, output, geometry) = (op.input(), op.output(), op.geometry());
        let (x, y) = (geometry.x(), geometry.y());
        let groups = op.conv().map_or(1, |conv| conv.groups());
        let (activation, a, b) = encoded(op.activation());
        let (_, gate_a, gate_b) = encoded(op.conv().and_then(|conv| conv.gate).unwrap_or_default());
        Self {
            shapes: [input.n, input.c, input.h, input.w, output.c, output.h, output.w, groups],
            pairs: [
                [x.size, y.size],
                [x.stride, y.stride],
                [x.dilation, y.dilation],
                [x.pad[0], y.pad[0]],
            ],
            settings: [geometry.pad_mode() as usize, activation, channels.start, channels.end],
            activation_params: [a, b, gate_a, gate_b],
        }
    }

    pub(super) fn binding(&self) -> Binding {
        let counts = self.shapes.iter().chain(self.pairs.as_flattened()).chain(&self.settings);
        let words =
            counts.map(|&count| count as u32).chain(self.activation_params.map(f32::to_bits));
        Binding::uniform(&words.collect::<Vec<_>>())
    }

    pub(super) fn wgsl(&self) -> String {
        let list =
            |counts: &[usize]| counts.iter().map(|count| format!("{count}u, ")).collect::<String>();
        let pairs = self.pairs.map(|[x, y]| format!("vec2u({x}u, {y}u), ")).concat();
        let params = self.activation_params.map(|param| format!("{param:e}f")).join(", ");
        format!("Layer({}{pairs}{}vec4f({params}))", list(&self.shapes), list(&self.settings))
    }
}

/// Its code in `shaders/include/activation.wgsl`, and its parameters.
fn encoded(activation: Activation) -> (usize, f32, f32) {
    match activation {
        Activation::None => (0, 0.0, 0.0),
        Activation::Relu => (1, 0.0, 0.0),
        Activation::LeakyRelu { slope } => (2, slope, 0.0),
        Activation::Relu6 => (3, 0.0, 6.0),
        // WGSL has no literal for infinity.
        Activation::Clip { low, high } => (3, low.max(f32::MIN), high.min(f32::MAX)),
        Activation::Sigmoid => (4, 0.0, 0.0),
        Activation::Mish => (5, 0.0, 0.0),
        Activation::HardSwish { a, b } => (6, a, b),
        Activation::Silu => (7, 0.0, 0.0),
        Activation::Tanh => (8, 0.0, 0.0),
        Activation::Gelu => (9, 0.0, 0.0),
    }
}
