//! Matrix products. A quad holds the same element of four of them, so no lane meets another: a
//! vector of right pixels is multiplied by one left quad in each of its places.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::pieces::Piece;
use super::tile::{MOST_PIXELS, SHORT_SUM, in_every_pixel};
use super::{Quad, Rows};

/// Sixteen registers hold this many rows by two vectors of sums, with their operands.
const ROWS: usize = 6;
const COLUMNS: usize = 2 * MOST_PIXELS;

type Tile<T> = [[[T; 4]; COLUMNS]; ROWS];

pub(super) fn run(level: Level, terms: &[Rows], piece: &mut Piece) {
    let (n, width, depth) = (piece.n, piece.shape.w, terms[0].shape.w);
    // Both are staged in the order that a tile reads them.
    let mut left = vec![[[0.0; 4]; ROWS]; depth];
    let mut right = vec![[[0.0; 4]; COLUMNS]; depth * width.div_ceil(COLUMNS)];
    let mut row = vec![[0.0; 4]; depth.max(width)];
    for (plane, quad) in piece.planes.iter_mut().zip(piece.first_quad..) {
        for k in 0..depth {
            terms[1].broadcast([n, quad, k], &mut row[..width]);
            for (i, pixels) in row[..width].chunks(COLUMNS).enumerate() {
                right[i * depth + k][..pixels.len()].copy_from_slice(pixels);
            }
        }
        for (rows, top) in plane.chunks_mut(ROWS * width).zip(piece.rows.clone().step_by(ROWS)) {
            for y in 0..rows.len() / width {
                terms[0].broadcast([n, quad, top + y], &mut row[..depth]);
                left.iter_mut().zip(&row[..depth]).for_each(|(rows, &value)| rows[y] = value);
            }
            for (right, x) in right.chunks(depth).zip((0..).step_by(COLUMNS)) {
                let (tile, len) = (long_sums(level, &left, right), COLUMNS.min(width - x));
                for (y, output) in rows.chunks_mut(width).enumerate() {
                    output[x..][..len].copy_from_slice(&tile[y][..len]);
                }
            }
        }
    }
}

fn long_sums(level: Level, left: &[[Quad; ROWS]], right: &[[Quad; COLUMNS]]) -> Tile<f32> {
    if left.len() <= SHORT_SUM {
        return dispatch!(level, simd => sums(simd, left, right));
    }
    let mut totals = Tile::<f64>::default();
    for (left, right) in left.chunks(SHORT_SUM).zip(right.chunks(SHORT_SUM)) {
        let part = long_sums(level, left, right);
        let part = part.as_flattened().as_flattened();
        let totals = totals.as_flattened_mut().as_flattened_mut();
        (0..part.len()).for_each(|i| totals[i] += f64::from(part[i]));
    }
    totals.map(|row| row.map(|pixel| pixel.map(|total| total as f32)))
}

#[simd]
fn sums<S: Simd>(simd: S, left: &[[Quad; ROWS]], right: &[[Quad; COLUMNS]]) -> Tile<f32> {
    let (len, right, mut tile) = (S::f32s::LEN / 4, &right[..left.len()], Tile::<f32>::default());
    for pair in 0..COLUMNS / (2 * len) {
        let [first, second] = [2 * pair * len, (2 * pair + 1) * len];
        let mut sums = [[S::f32s::splat(simd, 0.0); 2]; ROWS];
        for k in 0..left.len() {
            let pixels = [
                S::f32s::from_slice(simd, cast_slice(&right[k][first..][..len])),
                S::f32s::from_slice(simd, cast_slice(&right[k][second..][..len])),
            ];
            for y in 0..ROWS {
                let factor = in_every_pixel(simd, &left[k][y]);
                sums[y][0] = pixels[0].mul_add(factor, sums[y][0]);
                sums[y][1] = pixels[1].mul_add(factor, sums[y][1]);
            }
        }
        for y in 0..ROWS {
            sums[y][0].store_slice(cast_slice_mut(&mut tile[y][first..][..len]));
            sums[y][1].store_slice(cast_slice_mut(&mut tile[y][second..][..len]));
        }
    }
    tile
}
