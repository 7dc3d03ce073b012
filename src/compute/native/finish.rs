//! Adds the residual to a piece's sums and activates them, while they are still in the cache.

use super::functions::activate;
use super::pieces::Piece;
use super::{Level, Rows};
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
        activate(level, activation, plane.as_flattened_mut());
        // The next layer multiplies spare lanes by zero, so they must not hold a NaN.
        for lane in piece.shape.c - 4 * quad..4 {
            plane.iter_mut().for_each(|pixel| pixel[lane] = 0.0);
        }
    }
}
