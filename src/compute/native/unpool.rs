//! A max pool's gradient: which tap of each window won, and what that sends back to each pixel.

use super::Rows;
use super::pieces::Piece;
use crate::math::conv::Geometry;

/// One tap of one output column that falls on the input.
struct ColumnTap {
    output: usize,
    kx: usize,
    source: usize,
}

/// Each output's are in the order of the filter.
fn column_taps(geometry: &Geometry, width: usize) -> Vec<ColumnTap> {
    let taps = (0..width).flat_map(|output| (0..geometry.x().size).map(move |kx| (output, kx)));
    let real =
        |(output, kx)| Some(ColumnTap { output, kx, source: geometry.column_under(output, kx)? });
    taps.filter_map(real).collect()
}

/// For each filter row that falls on the input: the number of its first tap, and the input's row.
fn row_taps(geometry: &Geometry, y: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..geometry.y().size)
        .filter_map(move |ky| Some((ky * geometry.x().size, geometry.row_under(y, ky)?)))
}

pub(super) fn max_taps(geometry: &Geometry, inputs: &[Rows], piece: &mut Piece) {
    let (n, columns) = (piece.n, column_taps(geometry, piece.shape.w));
    let mut maxima = vec![None; piece.shape.w];
    for (quad, y, winners) in piece.rows_mut() {
        winners.fill([0.0; 4]);
        maxima.fill(None);
        for (first_tap, row) in row_taps(geometry, y) {
            let row = inputs[0].row(n, quad, row);
            for &ColumnTap { output, kx, source } in &columns {
                let (value, tap) = (row[source], (first_tap + kx) as f32);
                let (is_first, winner) = (maxima[output].is_none(), &mut winners[output]);
                let best = maxima[output].get_or_insert(value);
                for lane in 0..4 {
                    let wins = is_first | (value[lane] > best[lane]) | value[lane].is_nan();
                    best[lane] = if wins { value[lane] } else { best[lane] };
                    winner[lane] = if wins { tap } else { winner[lane] };
                }
            }
        }
    }
}

pub(super) fn unpool(geometry: &Geometry, inputs: &[Rows], piece: &mut Piece) {
    let (n, columns) = (piece.n, column_taps(geometry, piece.shape.w));
    for (quad, y, sums) in piece.rows_mut() {
        sums.fill([0.0; 4]);
        for (first_tap, row) in row_taps(geometry, y) {
            let [values, winners] = [0, 1].map(|number| inputs[number].row(n, quad, row));
            for &ColumnTap { output, kx, source } in &columns {
                let (value, winner, sum) = (values[source], winners[source], &mut sums[output]);
                let tap = (first_tap + kx) as f32;
                for lane in 0..4 {
                    sum[lane] += if winner[lane] == tap { value[lane] } else { 0.0 };
                }
            }
        }
    }
}
