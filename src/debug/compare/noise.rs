//! The roundings that cannot be replayed, because they depend on the order of a sum or on a
//! library's approximations. A twin adds errors of their usual size.

use rayon::prelude::*;

use super::arithmetic::{Arithmetic, Depth, Grid};
use super::measure::{mean_square, rms};
use super::stretch::multiplies;
use crate::diagnose::Blur;
use crate::math::conv::{Activation, Conv, Direction};
use crate::math::op::{Function, GlueKind, Op, Pool, Reduction};
use crate::math::tensor::{FloatFormat, Tensor};

const F32: f32 = FloatFormat::F32.unit() as f32;
const F16: f32 = FloatFormat::F16.unit() as f32;
/// The typical error of Winograd's method, in units of rounding of a typical output: of F(6×6) in
/// f32, and of F(4×4) in f16.
const WINOGRAD: [f32; 2] = [40.0 * F32, 10.0 * F16];

/// Twins come in pairs with opposite noise, so that a value beside a threshold crosses it in one.
#[derive(Clone, Copy)]
pub(super) struct Seed {
    key: u32,
    pub sign: f32,
}

impl Seed {
    pub(super) fn new(twin: u32, step: usize) -> Self {
        let key = fastrand::Rng::with_seed((u64::from(twin / 2) << 32) + step as u64).u32(..);
        Self { key, sign: if twin.is_multiple_of(2) { 1.0 } else { -1.0 } }
    }

    /// Uniform with a variance of 1. Equal values get equal noise, as they do from rounding.
    fn noise(self, of: u32) -> f32 {
        let mixed = (of ^ self.key).wrapping_mul(0x9e37_79b1);
        let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
        self.sign * mixed.cast_signed() as f32 * (3.0_f32.sqrt() / i32::MAX as f32)
    }
}

/// Whether Winograd's method can compute it.
pub(super) fn suits_winograd(op: &Op) -> bool {
    let geometry = op.geometry();
    let suits = [geometry.y(), geometry.x()].iter().all(|it| it.size == 3 && it.stride == 1);
    suits
        && op.conv().is_some_and(|conv| !conv.is_depthwise())
        && geometry.direction() == Direction::Forward
}

/// Adds to the `output` of `op`, before its activation.
pub(super) fn add(
    output: &mut Tensor,
    op: &Op,
    input: &Tensor,
    arithmetic: Arithmetic,
    seed: Seed,
) {
    if only_copies(op) {
        return;
    }
    let (depth, terms) = (arithmetic.depth, op.reads() as f32);
    let mut of_sums = F32 * (2.0 + 0.5 * terms.sqrt());
    if op.conv().is_none() {
        // The terms of a mean are alike, so their errors do not cancel.
        of_sums += F32 * terms / 32.0;
    }
    if depth >= Depth::Sums && terms > 2.0 {
        of_sums += 0.1 * F16 * terms.sqrt();
    }
    let of_tiles = match depth {
        _ if depth == Depth::Weights || !suits_winograd(op) => 0.0,
        Depth::HalfWinograd => WINOGRAD[1],
        _ => WINOGRAD[0],
    };
    for_each_map(output, op, input, |_, [size, bias], values| {
        let floor = of_sums * (size + bias) + of_tiles * size;
        for value in inexact(values) {
            *value += (floor + of_sums * value.abs()) * seed.noise(value.to_bits());
        }
    });
}

/// Adds what rounding the constants of `op` does to its `output`, which is the same all over a map.
pub(super) fn of_parameters(output: &mut Tensor, op: &Op, input: &Tensor, grid: Grid, seed: Seed) {
    let Grid::Float(format, _) = grid else { return };
    let error = 0.5 * format.unit() as f32;
    for_each_map(output, op, input, |map, [size, bias], values| {
        // A batch norm's shift is a difference, of terms as large as its products.
        let (scale, shift) = if multiplies(op) { (0.0, bias) } else { (1.0, bias + size) };
        let [scale, shift] = [(scale, 0), (shift, 1)]
            .map(|(size, which)| error * size * seed.noise(2 * map as u32 + which));
        inexact(values).for_each(|value| *value += scale * *value + shift);
    });
}

/// Gives `change` each map's number, the sizes of its typical sum and its bias, and its values.
fn for_each_map(
    output: &mut Tensor,
    op: &Op,
    input: &Tensor,
    change: impl Fn(usize, [f32; 2], &mut [f32]) + Sync,
) {
    let shape = output.shape();
    let sizes = match op.conv() {
        Some(conv) => typical_sums(conv, input),
        None if op.reads() > 2 => {
            vec![rms(output.values()).max(rms(input.values())) as f32; shape.c]
        }
        None => vec![rms(output.values()) as f32; shape.c],
    };
    output.values_mut().par_chunks_mut(shape.area()).enumerate().for_each(|(plane, values)| {
        let map = plane % shape.c;
        let bias = op.conv().map_or(0.0, |conv| conv.bias().values()[map].abs());
        change(map, [sizes[map], bias], values);
    });
}

/// Whole numbers are mostly exact, and may be counts or indices.
fn inexact(values: &mut [f32]) -> impl Iterator<Item = &mut f32> {
    values.iter_mut().filter(|value| value.abs() < 8e6 && (**value as i32) as f32 != **value)
}

/// As a few other f32 steps would give it.
pub(super) fn recomputed(tensor: &Tensor, seed: Seed) -> Tensor {
    let typical = rms(tensor.values()) as f32;
    tensor.clone().map(|it| it + 2.0 * F32 * (typical + it.abs()) * seed.noise(it.to_bits()))
}

/// As it may have been before it was printed.
pub(super) fn unprinted(tensor: &Tensor, blur: Blur, seed: Seed) -> Tensor {
    // Half a unit to either side has a standard deviation of 0.29.
    tensor.clone().map(|it| it + 0.29 * blur.of(it) * seed.noise(it.to_bits()))
}

pub(super) fn activate(output: &mut Tensor, activation: Activation, seed: Seed) {
    // Libraries promise their exponentials only to an absolute error.
    let error = if activation.is_piecewise_linear() { 0.0 } else { 2.0 * F32 };
    output.values_mut().par_chunks_mut(1 << 14).for_each(|values| {
        for value in values {
            let size = error * (1.0 + value.abs().min(8.0));
            *value = activation.apply((*value).into()) as f32 + size * seed.noise(value.to_bits());
        }
    });
}

pub(super) fn only_copies(op: &Op) -> bool {
    match op.glue() {
        Some(GlueKind::Elementwise(it)) => {
            matches!(it.function, Function::Copy | Function::Abs | Function::Max | Function::Min)
        }
        Some(GlueKind::Reduce(reduce)) => reduce.reduction == Reduction::Max,
        _ => matches!(op, Op::Pool(Pool::Max, _)),
    }
}

/// For each map, how large its sum would typically be if the terms had random signs.
fn typical_sums(conv: &Conv, input: &Tensor) -> Vec<f32> {
    let shape = input.shape();
    let of_channel = |c| (0..shape.n).map(|n| mean_square(input.plane(n, c))).sum::<f64>();
    let channels: Vec<_> = (0..shape.c).map(|c| of_channel(c) / shape.n as f64).collect();
    let filter = conv.weights().shape();
    let of_map = |(o, weights): (usize, &[f32])| {
        let slices = weights.chunks(filter.area()).zip(&channels[conv.channels_of(o)]);
        let squares = |slice: &[f32]| slice.iter().map(|&w| f64::from(w).powi(2)).sum::<f64>();
        slices.map(|(slice, channel)| squares(slice) * channel).sum::<f64>().sqrt() as f32
    };
    conv.weights().values().par_chunks(filter.c * filter.area()).enumerate().map(of_map).collect()
}
