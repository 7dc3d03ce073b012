//! Whether errors repeat with the tiles of Winograd's method, whose outer outputs are the worst.

use super::measure::rms;
use crate::math::tensor::{Index, Shape};

/// Few errors are uneven by chance, and among very many the slightest trend is sure, so both count.
pub(super) fn has_tiles(errors: &[f32], shape: Shape) -> bool {
    [4, 6].into_iter().any(|tile| {
        let mut places = vec![Vec::new(); tile * tile];
        for (at, &error) in shape.indices().zip(errors) {
            places[at.y % tile * tile + at.x % tile].push(error);
        }
        let sizes = || places.iter().map(|errors| rms(errors));
        let is_uneven = sizes().fold(0.0, f64::max) > 1.5 * sizes().fold(f64::INFINITY, f64::min);
        is_uneven && has_worse_ends(errors, shape, tile)
    })
}

/// Whether both the last row and the last column of the tiles have the larger errors. It goes by
/// ranks, so that a few large errors make no pattern.
fn has_worse_ends(errors: &[f32], shape: Shape, tile: usize) -> bool {
    let mut ranked: Vec<_> = shape.indices().zip(errors).filter(|(_, it)| **it != 0.0).collect();
    ranked.sort_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
    // Mann and Whitney's statistic, in standard deviations. With no last place it is NaN.
    let lead = |along: fn(&Index) -> usize| {
        let ranks = || (0..ranked.len()).filter(|&i| along(&ranked[i].0) % tile == tile - 1);
        let (all, last) = (ranked.len() as f64, ranks().count() as f64);
        let surplus = ranks().sum::<usize>() as f64 - last * (all - 1.0) / 2.0;
        surplus / (last * (all - last) * (all + 1.0) / 12.0).sqrt()
    };
    let (rows, columns) = (lead(|at| at.y), lead(|at| at.x));
    rows > 1.0 && columns > 1.0 && rows + columns > 5.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::tensor::Tensor;

    #[test]
    fn plain_noise_has_no_tiles() {
        for shape in [Shape::new(1, 8, 12, 12), Shape::new(1, 16, 12, 12), Shape::new(1, 4, 6, 6)] {
            let noise = |seed| Tensor::random(shape, seed).map(|value| value.powi(3));
            assert!((0..60).all(|seed| !has_tiles(noise(seed).values(), shape)), "{shape}");
        }
    }
}
