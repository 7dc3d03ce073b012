//! Finds the shift, or the order of the maps, that would turn the right output into a dump.

use std::collections::HashSet;

use rayon::prelude::*;
use strum::VariantArray;

use crate::diagnose::kernel::moves::{Move, Vacated};
use crate::math::statistics::{spread_sample, typical_size};
use crate::math::tensor::{Index, Shape, Tensor};

const PROBES: usize = 32;
/// With fewer values than this in a map, a few stray copies would pass for a move.
const FEWEST_PROBES: usize = 8;
/// How far the coarsest rounding moves a value, as a share of its size and the typical size.
const CLOSE: f32 = 0.03;

pub(crate) fn fit_moves(expected: &Tensor, got: &Tensor) -> Vec<Move> {
    let mut moves = Vec::new();
    if let Some((down, right)) = shift(expected, got) {
        moves.extend(Vacated::VARIANTS.iter().map(|&vacated| Move::Shift { down, right, vacated }));
    }
    moves.extend(order(expected, got).map(|maps| Move::Maps(maps.into())));
    moves
}

/// The shift of up to half a map that takes most of the probes to their values.
fn shift(expected: &Tensor, got: &Tensor) -> Option<(isize, isize)> {
    let (shape, mut seen) = (got.shape(), HashSet::new());
    let mut probes = spread_sample(shape, 8 * PROBES);
    fastrand::Rng::with_seed(0).shuffle(&mut probes);
    probes.retain(|&at| got[at].is_normal() && seen.insert(got[at].to_bits()));
    probes.truncate(PROBES);
    let typical = typical_size(probes.iter().map(|&at| &got[at]));
    let error = |down: isize, right: isize| {
        let moved = Move::Shift { down, right, vacated: Vacated::Wrapped };
        let (mut error, mut misses) = (0.0, 0);
        for (tried, &at) in probes.iter().enumerate() {
            let miss = (expected[moved.source(shape, at)?] - got[at]).abs();
            let allowed = CLOSE * (got[at].abs() + typical);
            // Some of them may lie in what the shift vacates.
            misses += usize::from(miss > allowed || miss.is_nan());
            error += miss.min(allowed);
            if misses > 3 + tried / 4 {
                return None;
            }
        }
        Some((error, (down, right)))
    };
    let reach = |len: usize| -((len as isize - 1) / 2)..len as isize / 2 + 1;
    let shifts = reach(shape.h).into_par_iter().flat_map_iter(|down| {
        let error = &error;
        reach(shape.w).filter_map(move |right| error(down, right))
    });
    let size = |(down, right): (isize, isize)| down.abs() + right.abs();
    let (_, best) = shifts.min_by(|a, b| a.0.total_cmp(&b.0).then(size(a.1).cmp(&size(b.1))))?;
    (probes.len() >= FEWEST_PROBES && best != (0, 0)).then_some(best)
}

/// For each map of the dump, the right map that it is nearest to. No map is used twice.
fn order(expected: &Tensor, got: &Tensor) -> Option<Vec<usize>> {
    let shape = got.shape();
    let pixels = spread_sample(Shape { c: 1, ..shape }, 2 * PROBES);
    if pixels.len() < FEWEST_PROBES {
        return None;
    }
    let probed = |tensor: &Tensor, c: usize| -> Vec<f64> {
        let values = pixels.iter().map(|&at| tensor[Index { c, ..at }]);
        values.map(|value| if value.is_finite() { value.into() } else { 0.0 }).collect()
    };
    let mut unused: Vec<_> = (0..shape.c).map(|c| (c, probed(expected, c))).collect();
    let mut maps = Vec::new();
    for c in 0..shape.c {
        let seen = probed(got, c);
        let error = |it: &[f64]| it.iter().zip(&seen).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let ranked = unused.iter().enumerate().map(|(at, (map, it))| (error(it), *map != c, at));
        let (least, _, at) = ranked.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
        if least > f64::from(3.0 * CLOSE).powi(2) * error(&vec![0.0; seen.len()]) {
            return None;
        }
        maps.push(unused.swap_remove(at).0);
    }
    (!maps.is_sorted()).then_some(maps)
}
