//! The judge: naive loops in f64 that share no index arithmetic with layouts or shaders.

use rayon::prelude::*;

use crate::conv::{Conv, Direction, Geometry, PadMode, Sweep};
use crate::op::{Op, Pool};
use crate::tensor::{Index, Shape, Tensor};

/// The right answer for one output element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exact {
    pub value: f64,
    /// Σ|x·w| + |bias|. Errors are judged against this, because a sum that cancels makes an
    /// error relative to the value meaningless.
    pub magnitude: f64,
}

impl Exact {
    /// An element that is copied, not summed.
    pub fn copied(value: f64) -> Self {
        Self { value, magnitude: value.abs() }
    }

    /// |got − value| / magnitude. Where the answer is NaN or infinite, `got` must be so too.
    pub fn error(self, got: f32) -> f64 {
        if got == self.value as f32 || (!got.is_finite() && !self.value.is_finite()) {
            return 0.0;
        }
        // An activation such as the sigmoid can give more than went into the sum.
        let error = (f64::from(got) - self.value).abs() / self.magnitude.max(self.value.abs());
        if error.is_nan() { f64::INFINITY } else { error }
    }
}

/// One output of a convolution, reading only the inputs that it needs.
pub fn conv_at(conv: &Conv, at: Index, mut input: impl FnMut(Index) -> f32) -> Exact {
    let weights = conv.weights();
    let filters = weights.shape();
    let group = at.c / (filters.n / conv.groups());
    let bias = f64::from(conv.bias().values()[at.c]);
    let (mut sum, mut magnitude) = (bias, bias.abs());
    for ky in 0..filters.h {
        for kx in 0..filters.w {
            let Some((y, x)) = pixel(conv.geometry(), at, ky, kx) else { continue };
            for c in 0..filters.c {
                let value = input(Index::new(at.n, group * filters.c + c, y, x));
                let product = f64::from(value) * f64::from(weights[Index::new(at.c, c, ky, kx)]);
                sum += product;
                magnitude += product.abs();
            }
        }
    }
    Exact { value: conv.activation.apply(sum), magnitude }
}

/// One element of im2col's patches, whose channel is (c·KH + ky)·KW + kx.
pub fn patch_at(geometry: &Geometry, at: Index, mut input: impl FnMut(Index) -> f32) -> Exact {
    let (height, width) = (geometry.y().size, geometry.x().size);
    let (c, ky, kx) = (at.c / width / height, at.c / width % height, at.c % width);
    let value = pixel(geometry, at, ky, kx).map(|(y, x)| input(Index::new(at.n, c, y, x)));
    Exact::copied(value.unwrap_or(0.0).into())
}

fn pool_at(
    pool: Pool,
    geometry: &Geometry,
    at: Index,
    mut input: impl FnMut(Index) -> f32,
) -> Exact {
    let (height, width) = (geometry.y().size, geometry.x().size);
    let pixels = (0..height * width).filter_map(|k| pixel(geometry, at, k / width, k % width));
    let values = pixels.map(|(y, x)| f64::from(input(Index { y, x, ..at })));
    match pool {
        Pool::Max => {
            let larger =
                |best: f64, value: f64| if value > best || value.is_nan() { value } else { best };
            Exact::copied(values.fold(f64::NEG_INFINITY, larger))
        }
        Pool::Average => {
            let shares = values.map(|value| value / (height * width) as f64);
            let (value, magnitude) =
                shares.fold((0.0, 0.0), |(v, m), share| (v + share, m + share.abs()));
            Exact { value, magnitude }
        }
    }
}

/// One output of any operation, reading only the inputs that it needs.
pub fn op_at(op: &Op, at: Index, input: impl FnMut(Index) -> f32) -> Exact {
    match op {
        Op::Conv(conv) => conv_at(conv, at, input),
        Op::Patches(geometry) => patch_at(geometry, at, input),
        Op::Pool(pool, geometry) => pool_at(*pool, geometry, at, input),
    }
}

pub fn op(op: &Op, input: &Tensor) -> Tensor {
    whole(op.output(), |at| op_at(op, at, |i| input[i]))
}

pub fn conv(conv: &Conv, input: &Tensor) -> Tensor {
    whole(conv.output(), |at| conv_at(conv, at, |i| input[i]))
}

pub fn patches(geometry: &Geometry, input: &Tensor) -> Tensor {
    whole(geometry.patches(), |at| patch_at(geometry, at, |i| input[i]))
}

/// Every element of `shape`, rounded once to f32.
pub fn whole(shape: Shape, exact_at: impl Fn(Index) -> Exact + Sync) -> Tensor {
    let offsets = (0..shape.count()).into_par_iter();
    Tensor::new(shape, offsets.map(|offset| exact_at(shape.index(offset)).value as f32).collect())
}

/// The input pixel under tap (ky, kx) of the output `at`, if any.
fn pixel(geometry: &Geometry, at: Index, ky: usize, kx: usize) -> Option<(usize, usize)> {
    let along = |sweep: Sweep, out: usize, k: usize, len: usize| {
        let [out, k, len] = [out, k, len].map(|v| v as i64);
        let [stride, dilation, pad] =
            [sweep.stride, sweep.dilation, sweep.pad[0]].map(|v| v as i64);
        let i = match geometry.direction() {
            Direction::Forward => out * stride + k * dilation - pad,
            Direction::Transposed if (out + pad - k * dilation) % stride != 0 => return None,
            Direction::Transposed => (out + pad - k * dilation) / stride,
        };
        let i = match geometry.pad_mode() {
            _ if 0 <= i && i < len => i,
            PadMode::Zeros => return None,
            PadMode::Replicate if i < 0 => 0,
            PadMode::Replicate => len - 1,
            PadMode::Reflect if i < 0 => -i,
            PadMode::Reflect => 2 * (len - 1) - i,
            PadMode::Circular if i < 0 => i + len,
            PadMode::Circular => i - len,
        };
        Some(i as usize)
    };
    let input = geometry.input();
    along(geometry.y(), at.y, ky, input.h).zip(along(geometry.x(), at.x, kx, input.w))
}
