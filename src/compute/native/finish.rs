//! Adds the residual to a piece's sums and activates them, while they are still in the cache.

use std::f32::consts::LOG2_E;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::Rows;
use super::pieces::Piece;
use crate::math::conv::Activation;

pub(super) fn finish(
    level: Level,
    piece: &mut Piece,
    residual: Option<&Rows>,
    activation: Activation,
) {
    if let Some(residual) = residual {
        let n = piece.n;
        for (quad, y, sums) in piece.rows_mut() {
            let terms = residual.row(n, quad, y).as_flattened();
            sums.as_flattened_mut().iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
    for (plane, quad) in piece.planes.iter_mut().zip(piece.first_quad..) {
        dispatch!(level, simd => activate(simd, activation, plane.as_flattened_mut()));
        // The next layer multiplies spare lanes by zero, so they must not hold a NaN.
        for lane in piece.shape.c - 4 * quad..4 {
            plane.iter_mut().for_each(|pixel| pixel[lane] = 0.0);
        }
    }
}

/// NaN stays NaN, because it fails every comparison.
#[simd]
fn activate<S: Simd>(simd: S, activation: Activation, values: &mut [f32]) {
    let one = S::f32s::splat(simd, 1.0);
    // Closures would be compiled without the CPU's features, unless each was inlined by hand.
    macro_rules! map {
        ($v:ident => $result:expr) => {{
            let mut tail = [0.0; 16];
            let (whole, rest) = values.split_at_mut(values.len() / S::f32s::LEN * S::f32s::LEN);
            tail[..rest.len()].copy_from_slice(rest);
            for part in [whole, &mut tail] {
                for chunk in part.chunks_exact_mut(S::f32s::LEN) {
                    let $v = S::f32s::from_slice(simd, chunk);
                    $result.store_slice(chunk);
                }
            }
            rest.copy_from_slice(&tail[..rest.len()]);
        }};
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
