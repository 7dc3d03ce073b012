//! The judge: naive loops in f64 that share no index arithmetic with layouts or shaders.

use rayon::prelude::*;

use crate::base::progress::{Cancelled, Progress};
use crate::math::conv::{AxisWindow, Conv, Direction, Geometry, PadMode};
use crate::math::op::{
    Access, Elementwise, Function, Gather, GlueKind, Indexed, MatMul, Op, Pool, Reduce, Reduction,
    Term,
};
use crate::math::tensor::{Index, Precision, Shape, Tensor, distance, is_unwritten};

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

    /// |got − value| / magnitude. +∞, −∞ and NaN are each right only where they are the answer,
    /// and an unwritten element is not a NaN that was computed.
    pub fn error(self, got: f32) -> f64 {
        let is_computed_nan = got.is_nan() && !is_unwritten(got);
        if distance(got, self.value as f32) == 0.0 || (is_computed_nan && self.value.is_nan()) {
            return 0.0;
        }
        // An activation can give more than went into the sum, or a finite value of an infinite sum.
        let magnitude = if self.magnitude.is_finite() { self.magnitude } else { 0.0 };
        let error = (f64::from(got) - self.value).abs() / magnitude.max(self.value.abs());
        if error.is_nan() { f64::INFINITY } else { error }
    }
}

/// One output of a convolution, reading only the inputs that it needs.
pub fn conv_at(conv: &Conv, at: Index, input: impl FnMut(Index) -> f32) -> Exact {
    residual_conv_at(conv, at, 0.0, input)
}

fn residual_conv_at(
    conv: &Conv,
    at: Index,
    residual: f64,
    mut input: impl FnMut(Index) -> f32,
) -> Exact {
    let weights = conv.weights();
    let filters = weights.shape();
    let group = at.c / (filters.n / conv.groups());
    let bias = f64::from(conv.bias().values()[at.c]);
    let (mut sum, mut magnitude) = (bias + residual, bias.abs() + residual.abs());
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

/// What the rounding of Winograd's method follows: over the channels, Σ|w| times the largest |x| of
/// any tile that could hold this output. For a plain layer of stride 1.
pub fn winograd_magnitude(conv: &Conv, at: Index, mut input: impl FnMut(Index) -> f32) -> f64 {
    /// The other outputs along a tile of F(4×4, 3×3).
    const NEIGHBOURS: usize = 3;
    let around = |window: AxisWindow, out: usize, len: usize| {
        let [start, end] = [out, out + window.size + 2 * NEIGHBOURS];
        let [start, end] = [start, end].map(|it| it.saturating_sub(window.pad[0] + NEIGHBOURS));
        start..end.min(len)
    };
    let rows = around(conv.geometry().y(), at.y, conv.input().h);
    let columns = around(conv.geometry().x(), at.x, conv.input().w);
    let of_channel = |(slice, c)| {
        let pixels =
            rows.clone().flat_map(|y| columns.clone().map(move |x| Index { c, y, x, ..at }));
        let largest = pixels.map(|pixel| input(pixel).abs()).fold(0.0, f32::max);
        let weights: f32 = conv.weights().plane(at.c, slice).iter().map(|it| it.abs()).sum();
        f64::from(largest) * f64::from(weights)
    };
    conv.channels_of(at.c).enumerate().map(of_channel).sum()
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
        Pool::Max => largest(values),
        Pool::Average => total(values.map(|value| value / (height * width) as f64)),
    }
}

fn max_tap_at(geometry: &Geometry, at: Index, mut input: impl FnMut(Index) -> f32) -> Exact {
    let width = geometry.x().size;
    let taps = (0..geometry.tap_count()).filter_map(|k| {
        let (y, x) = pixel(geometry, at, k / width, k % width)?;
        Some((k, input(Index { y, x, ..at })))
    });
    let winner = taps.reduce(|best, tap| if tap.1 > best.1 || tap.1.is_nan() { tap } else { best });
    Exact::copied(winner.map_or(0.0, |(k, _)| k as f64))
}

fn unpool_at(geometry: &Geometry, at: Index, mut input: impl FnMut(usize, Index) -> f32) -> Exact {
    let width = geometry.x().size;
    total((0..geometry.tap_count()).filter_map(|k| {
        let (y, x) = pixel(geometry, at, k / width, k % width)?;
        let [value, tap] = [0, 1].map(|number| input(number, Index { y, x, ..at }));
        (tap == k as f32).then_some(value.into())
    }))
}

/// Element `at` of term `which`, in which an axis of length 1 is broadcast.
pub(crate) fn term_at(
    terms: &[Term],
    which: usize,
    at: Index,
    input: &mut impl FnMut(usize, Index) -> f32,
) -> f64 {
    let Shape { n, c, h, w } = terms[which].shape();
    let at = Index::new(at.n % n, at.c % c, at.y % h, at.x % w);
    f64::from(match &terms[which] {
        Term::Constant(constant) => constant[at],
        Term::Input(_) => {
            input(terms[..which].iter().filter(|t| t.constant().is_none()).count(), at)
        }
    })
}

fn mat_mul_at(op: &MatMul, at: Index, mut input: impl FnMut(usize, Index) -> f32) -> Exact {
    total((0..op.depth()).map(|k| {
        let left = term_at(&op.terms, 0, Index { x: k, ..at }, &mut input);
        left * term_at(&op.terms, 1, Index { y: k, ..at }, &mut input)
    }))
}

fn indexed_at(op: &Indexed, at: Index, mut input: impl FnMut(usize, Index) -> f32) -> Exact {
    let mut term = |which, x| term_at(&op.terms, which, Index { x, ..at }, &mut input);
    match op.access {
        Access::Lookup => {
            let column = term(1, at.x);
            let is_inside = (0.0..op.terms[0].shape().w as f64).contains(&column);
            Exact::copied(if is_inside { term(0, column as usize) } else { f64::NAN })
        }
        Access::Scatter => {
            let sources =
                Vec::from_iter((0..op.depth()).filter(|&x| term(1, x).floor() == at.x as f64));
            total(sources.into_iter().map(|x| term(0, x)))
        }
        Access::Rank => {
            let key = |value: f64| (value.is_nan(), if value.is_nan() { 0.0 } else { value });
            let own = key(term(0, at.x));
            let is_before = |&x: &usize| (key(term(0, x)), at.x) > (own, x);
            Exact::copied((0..op.depth()).filter(is_before).count() as f64)
        }
    }
}

fn elementwise_at(
    op: &Elementwise,
    at: Index,
    mut input: impl FnMut(usize, Index) -> f32,
) -> Exact {
    let a = term_at(&op.terms, 0, at, &mut input);
    let b = if op.terms.len() > 1 { term_at(&op.terms, 1, at, &mut input) } else { 0.0 };
    let result = op.function.apply(a, b);
    let magnitude = match op.function {
        Function::Add | Function::Sub => a.abs() + b.abs(),
        // GPUs promise the logarithm only to an absolute error near 1.
        Function::Log => result.abs().max(1.0),
        _ => result.abs(),
    };
    Exact { value: op.activation.apply(result), magnitude }
}

fn reduce_at(op: &Reduce, at: Index, mut input: impl FnMut(Index) -> f32) -> Exact {
    let block = op.span().indices();
    let values =
        block.map(|k| f64::from(input(Index::new(at.n + k.n, at.c + k.c, at.y + k.y, at.x + k.x))));
    match op.reduction {
        Reduction::Sum => total(values),
        Reduction::Mean => total(values.map(|value| value / op.span().count() as f64)),
        Reduction::Max => largest(values),
        Reduction::Magnitude => {
            Exact::copied(values.map(|value| value * value).sum::<f64>().sqrt())
        }
    }
}

fn gather_at(op: &Gather, at: Index, mut input: impl FnMut(usize, Index) -> f32) -> Exact {
    let sources = op.sources(at).enumerate().filter_map(|(number, source)| Some((number, source?)));
    let mut shares =
        sources.map(|(number, (from, weight))| weight * f64::from(input(number, from))).peekable();
    if shares.peek().is_some() { total(shares) } else { Exact::copied(op.fill.into()) }
}

/// A NaN wins.
pub(crate) fn larger(best: f64, value: f64) -> f64 {
    if value > best || value.is_nan() { value } else { best }
}

fn largest(values: impl Iterator<Item = f64>) -> Exact {
    Exact::copied(values.fold(f64::NEG_INFINITY, larger))
}

fn total(shares: impl Iterator<Item = f64>) -> Exact {
    let (value, magnitude) = shares.fold((0.0, 0.0), |(v, m), share| (v + share, m + share.abs()));
    Exact { value, magnitude }
}

/// One output of any operation, reading only what it needs of each input, by its number.
pub fn node_at(op: &Op, at: Index, mut input: impl FnMut(usize, Index) -> f32) -> Exact {
    match op {
        Op::Conv(conv) => {
            let residual = if conv.has_residual { input(1, at).into() } else { 0.0 };
            let result = residual_conv_at(conv, at, residual, |i| input(0, i));
            let Some(gate) = conv.gate else { return result };
            let slope = gate.slope(input(1 + usize::from(conv.has_residual), at).into());
            Exact { value: if slope == 0.0 { 0.0 } else { slope * result.value }, ..result }
        }
        Op::MaxTaps(geometry) => max_tap_at(geometry, at, |i| input(0, i)),
        Op::Unpool(geometry) => unpool_at(geometry, at, input),
        Op::Patches(geometry) => patch_at(geometry, at, |i| input(0, i)),
        Op::Pool(pool, geometry) => pool_at(*pool, geometry, at, |i| input(0, i)),
        Op::Glue(glue) => match &glue.kind {
            GlueKind::Elementwise(elementwise) => elementwise_at(elementwise, at, input),
            GlueKind::MatMul(product) => mat_mul_at(product, at, input),
            GlueKind::Indexed(indexed) => indexed_at(indexed, at, input),
            GlueKind::Reduce(reduce) => reduce_at(reduce, at, |i| input(0, i)),
            GlueKind::Gather(gather) => gather_at(gather, at, input),
        },
    }
}

/// One output of an operation with one input.
pub fn op_at(op: &Op, at: Index, mut input: impl FnMut(Index) -> f32) -> Exact {
    node_at(op, at, |_, i| input(i))
}

pub fn node(op: &Op, inputs: &[&Tensor]) -> Tensor {
    whole(op.output(), |at| node_at(op, at, |number, i| inputs[number][i]))
}

/// The kernel called `reference`, with or without a GPU: a node's result as the engine stores it.
pub fn stored(
    op: &Op,
    inputs: &[&Tensor],
    precision: Precision,
    progress: &Progress,
) -> Result<Tensor, Cancelled> {
    let result = whole(op.output(), |at| {
        let is_cancelled =
            if at.x == 0 { progress.check().is_err() } else { progress.is_cancelled() };
        match is_cancelled {
            true => Exact::copied(0.0),
            false => node_at(op, at, |number, i| inputs[number][i]),
        }
    });
    progress.check()?;
    Ok(result.map(|value| precision.round(value)))
}

pub fn op(op: &Op, input: &Tensor) -> Tensor {
    node(op, &[input])
}

pub fn conv(conv: &Conv, input: &Tensor) -> Tensor {
    whole(conv.output(), |at| conv_at(conv, at, |i| input[i]))
}

/// Every element of `shape`, rounded once to f32.
fn whole(shape: Shape, exact_at: impl Fn(Index) -> Exact + Sync) -> Tensor {
    let offsets = (0..shape.count()).into_par_iter();
    Tensor::new(shape, offsets.map(|offset| exact_at(shape.index(offset)).value as f32).collect())
}

/// The input pixel under tap (ky, kx) of the output `at`, if any.
fn pixel(geometry: &Geometry, at: Index, ky: usize, kx: usize) -> Option<(usize, usize)> {
    let along = |window: AxisWindow, out: usize, k: usize, len: usize| {
        let [out, k, len] = [out, k, len].map(|v| v as i64);
        let [stride, dilation, pad] =
            [window.stride, window.dilation, window.pad[0]].map(|v| v as i64);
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
