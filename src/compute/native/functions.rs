//! Activations and other functions, a vector at a time.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::math::conv::Activation;
use crate::math::op::Function;

/// Replaces each vector `$a` of `$values` by `$result`, with `$b` from the same place in `$others`.
/// Closures would be compiled without the CPU's features, unless each was inlined by hand.
macro_rules! each_vector {
    ($simd:ident, $a:ident in $values:ident $(, $b:ident in $others:ident)? => $result:expr) => {{
        let len = S::f32s::LEN;
        let (whole, rest) = $values.split_at_mut($values.len() / len * len);
        let mut tail = padded(rest);
        $(let others = [&$others[..whole.len()], &padded(&$others[whole.len()..])[..]];)?
        for (_part, values) in [whole, &mut tail].into_iter().enumerate() {
            for i in 0..values.len() / len {
                let chunk = &mut values[i * len..][..len];
                let $a = S::f32s::from_slice($simd, chunk);
                $(let $b = S::f32s::from_slice($simd, &others[_part][i * len..][..len]);)?
                $result.store_slice(chunk);
            }
        }
        rest.copy_from_slice(&tail[..rest.len()]);
    }};
}

/// To the widest vector.
fn padded(values: &[f32]) -> [f32; 16] {
    let mut padded = [0.0; 16];
    padded[..values.len()].copy_from_slice(values);
    padded
}

pub(super) fn activate(level: Level, activation: Activation, values: &mut [f32]) {
    dispatch!(level, simd => activate_by(simd, activation, values));
}

/// Replaces the first terms by the results.
pub(super) fn combine(level: Level, function: Function, first: &mut [f32], second: &[f32]) {
    dispatch!(level, simd => combine_by(simd, function, first, second));
}

#[simd]
fn combine_by<S: Simd>(simd: S, function: Function, first: &mut [f32], second: &[f32]) {
    let (zero, one) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 1.0));
    macro_rules! map {
        ($a:ident $(, $b:ident)? => $result:expr) => {
            each_vector!(simd, $a in first $(, $b in second)? => $result)
        };
    }
    match function {
        Function::Copy => {}
        Function::Second => first.copy_from_slice(&second[..first.len()]),
        Function::Abs => map!(a => a.abs()),
        Function::Sqrt => map!(a => a.sqrt()),
        Function::Exp => map!(a => exp(simd, a)),
        Function::Erf => map!(a => erf(simd, a)),
        Function::Tanh => map!(a => tanh(simd, a)),
        Function::Floor => map!(a => a.floor()),
        Function::Round | Function::Quantise => map!(a => a.round_ties_even()),
        Function::Add => map!(a, b => a + b),
        Function::Sub => map!(a, b => a - b),
        Function::Mul => map!(a, b => a * b),
        Function::Div => map!(a, b => a / b),
        Function::Max => map!(a, b => (b.simd_gt(a) | b.is_nan()).select(b, a)),
        Function::Min => map!(a, b => (b.simd_lt(a) | b.is_nan()).select(b, a)),
        Function::Prelu => map!(a, b => a.simd_lt(0.0).select(a * b, a)),
        Function::Elu => map!(a, b => a.simd_lt(0.0).select(b * exp_less_one(simd, a), a)),
        Function::Less => map!(a, b => a.simd_lt(b).select(one, zero)),
        Function::Equal => map!(a, b => a.simd_eq(b).select(one, zero)),
        Function::Keep => map!(a, b => b.simd_eq(0.0).select(zero, a)),
        // The rest are rare.
        _ => {
            for (a, &b) in first.iter_mut().zip(second) {
                *a = function.apply((*a).into(), b.into()) as f32;
            }
        }
    }
}

/// NaN stays NaN, because it fails every comparison.
#[simd]
fn activate_by<S: Simd>(simd: S, activation: Activation, values: &mut [f32]) {
    let one = S::f32s::splat(simd, 1.0);
    macro_rules! map {
        ($v:ident => $result:expr) => {
            each_vector!(simd, $v in values => $result)
        };
    }
    match activation {
        Activation::None => {}
        Activation::Relu => map!(v => clip(simd, v, 0.0, f32::INFINITY)),
        Activation::Relu6 => map!(v => clip(simd, v, 0.0, 6.0)),
        Activation::Clip { low, high } => map!(v => clip(simd, v, low.min(high), high)),
        Activation::LeakyRelu { slope } => map!(v => v.simd_lt(0.0).select(v * slope, v)),
        Activation::HardSwish { a, b } => map!(v => v * clip(simd, v * a + b, 0.0, 1.0)),
        Activation::Sigmoid => map!(v => one / (one + exp(simd, -v))),
        Activation::Silu => map!(v => v / (one + exp(simd, -v))),
        Activation::Tanh => map!(v => tanh(simd, v)),
        Activation::Gelu => map!(v => v * erf(simd, v * FRAC_1_SQRT_2).mul_add(0.5, 0.5)),
        // v · tanh(ln(1 + eᵛ)), in a form that cannot overflow.
        Activation::Mish => map!(v => {
            let e = exp(simd, clip(simd, v, f32::NEG_INFINITY, 20.0));
            let n = e * (e + 2.0);
            v * (n / (n + 2.0))
        }),
    }
}

#[inline(always)]
fn clip<S: Simd>(simd: S, v: S::f32s, low: f32, high: f32) -> S::f32s {
    let (low, high) = (S::f32s::splat(simd, low), S::f32s::splat(simd, high));
    v.simd_lt(low).select(low, v.simd_gt(high).select(high, v))
}

/// As 2ⁿ · eʳ, with |r| ≤ ln 2 / 2 and eʳ from its series. It reaches both 0 and ∞.
#[inline(always)]
fn exp<S: Simd>(simd: S, v: S::f32s) -> S::f32s {
    // The first part of ln 2 has so few bits that n times it is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    let v = clip(simd, v, -88.0, 89.0);
    let n = (v * LOG2_E).round_ties_even();
    let r = v - n * LN_2[0] - n * LN_2[1];
    let mut series = S::f32s::splat(simd, 1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(r, 1.0 / factorial);
    }
    let exponent: S::i32s = (n + 127.0).to_int();
    series * (exponent << 23).bitcast::<S::f32s>()
}

/// eᵛ − 1, without cancelling near zero.
#[inline(always)]
fn exp_less_one<S: Simd>(simd: S, v: S::f32s) -> S::f32s {
    let series = polynomial(simd, v, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0]);
    v.abs().simd_lt(0.25).select(v * series, exp(simd, v) - 1.0)
}

#[inline(always)]
fn tanh<S: Simd>(simd: S, v: S::f32s) -> S::f32s {
    let e = exp_less_one(simd, v.abs() * -2.0);
    (e / (e + 2.0)).copysign(v)
}

/// Abramowitz and Stegun's 7.1.26, and the Taylor series where that would cancel.
#[inline(always)]
fn erf<S: Simd>(simd: S, v: S::f32s) -> S::f32s {
    let (one, square) = (S::f32s::splat(simd, 1.0), v * v);
    let t = one / v.abs().mul_add(0.327_591_1, 1.0);
    let factors = [1.061_405_4, -1.453_152, 1.421_413_7, -0.284_496_74, 0.254_829_6];
    let far = one - t * polynomial(simd, t, factors) * exp(simd, -square);
    let near = polynomial(simd, square, [1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0]);
    square.simd_lt(0.16).select(v * near * FRAC_2_SQRT_PI, far.copysign(v))
}

/// The highest power's factor comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, v: S::f32s, factors: [f32; N]) -> S::f32s {
    let mut sum = S::f32s::splat(simd, factors[0]);
    for &factor in &factors[1..] {
        sum = sum.mul_add(v, factor);
    }
    sum
}
