//! Adds the residual to a piece's sums, activates and gates them, while they are still in the cache.

use super::functions::activate;
use super::pieces::Piece;
use super::{Level, Rows};
use crate::math::conv::Activation;
use crate::math::op::Op;

pub(super) fn finish(level: Level, piece: &mut Piece, op: &Op, inputs: &[Rows]) {
    let activation = op.activation();
    if op.conv().is_some_and(|conv| conv.has_residual) {
        combine(piece, &inputs[1], |sum, residual| sum + residual);
    }
    for (plane, quad) in piece.planes.iter_mut().zip(piece.first_quad..) {
        activate(level, activation, plane.as_flattened_mut());
        // The next layer multiplies spare lanes by zero, so they must not hold a NaN.
        for lane in piece.shape.c - 4 * quad..4 {
            plane.iter_mut().for_each(|pixel| pixel[lane] = 0.0);
        }
    }
    if let Some((activation, at)) = op.conv().and_then(|conv| conv.gate).zip(inputs.last()) {
        gate(piece, activation, at);
    }
}

/// Multiplies by the slope of `activation`. Where that is zero, not even a NaN passes.
fn gate(piece: &mut Piece, activation: Activation, at: &Rows) {
    match activation {
        // The usual ones are written out, so that their loops are vectorised.
        Activation::Relu => combine(piece, at, |value, v| if v > 0.0 { value } else { 0.0 }),
        Activation::Relu6 => {
            combine(piece, at, |value, v| if (v > 0.0) & (v < 6.0) { value } else { 0.0 });
        }
        _ => combine(piece, at, |value, v| match activation.slope(v.into()) as f32 {
            0.0 => 0.0,
            slope => slope * value,
        }),
    }
}

/// Replaces each value by a function of it and of the same element of `other`.
fn combine(piece: &mut Piece, other: &Rows, function: impl Fn(f32, f32) -> f32) {
    let n = piece.n;
    for (quad, y, row) in piece.rows_mut() {
        let pairs = row.as_flattened_mut().iter_mut().zip(other.row(n, quad, y).as_flattened());
        pairs.for_each(|(value, &other)| *value = function(*value, other));
    }
}
