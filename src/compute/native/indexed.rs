//! Looking up, scattering and ranking along rows.

use std::cmp::Ordering;

use super::Rows;
use super::pieces::Piece;
use crate::math::op::{Access, Indexed};

pub(super) fn run(op: &Indexed, terms: &[Rows], piece: &mut Piece) {
    let (n, channels) = (piece.n, piece.shape.c);
    for (quad, y, output) in piece.rows_mut() {
        let [values, columns] =
            [&terms[0], &terms[terms.len() - 1]].map(|term| (term, term.row_for([n, quad, y])));
        for lane in 0..(channels - 4 * quad).min(4) {
            let [value, column] = [values, columns].map(|(term, row)| {
                let lane = if term.shape.c == 1 { 0 } else { lane };
                move |x: usize| row[x.min(row.len() - 1)][lane]
            });
            let within = |x, len| Some(column(x) as usize).filter(|&i| column(x) >= 0.0 && i < len);
            match op.access {
                Access::Lookup => {
                    for (x, output) in output.iter_mut().enumerate() {
                        output[lane] = within(x, values.1.len()).map_or(f32::NAN, value);
                    }
                }
                Access::Scatter => {
                    let mut sums = vec![0.0; op.width];
                    for (x, to) in (0..op.depth()).filter_map(|x| Some((x, within(x, op.width)?))) {
                        sums[to] += f64::from(value(x));
                    }
                    output.iter_mut().zip(sums).for_each(|(quad, sum)| quad[lane] = sum as f32);
                }
                Access::Rank => {
                    let mut order: Vec<_> = (0..op.width).collect();
                    order.sort_by(|&a, &b| with_nan_last(value(b), value(a)));
                    for (rank, x) in order.into_iter().enumerate() {
                        output[x][lane] = rank as f32;
                    }
                }
            }
        }
    }
}

fn with_nan_last(a: f32, b: f32) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}
