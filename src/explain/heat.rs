//! An explanation as one number for each place.

use super::{Explanation, Method};
use crate::math::reference;
use crate::math::tensor::{Shape, Tensor};
use crate::source::resize;

/// The share of a gradient's lit pixels that may lie past the end of its colours.
const OUTLIERS: f32 = 0.005;

#[derive(Clone, Debug, PartialEq)]
pub struct HeatMap {
    /// One map, which spans the whole input. A positive value speaks for the target.
    pub values: Tensor,
    /// The size at which the colours end.
    pub peak: f32,
}

impl Explanation {
    /// A derivative gives its largest size among the channels. Attributions are added up.
    pub fn heat(&self, image: usize) -> HeatMap {
        let on_grid = self.grid.as_ref().map(|grid| reference::op(grid, &self.values));
        let maps = on_grid.as_ref().unwrap_or(&self.values);
        let shape = maps.shape();
        let mut values = Tensor::filled(Shape { n: 1, c: 1, ..shape }, 0.0);
        let is_derivative = matches!(self.method, Method::Gradient | Method::Guided);
        for c in 0..shape.c {
            let plane = maps.plane(image.min(shape.n - 1), c);
            for (heat, &value) in values.values_mut().iter_mut().zip(plane) {
                let is_larger = value.abs() > *heat || value.is_nan();
                match is_derivative {
                    true if is_larger => *heat = value.abs(),
                    true => {}
                    false => *heat += value,
                }
            }
        }
        if self.block != [1, 1] {
            // With one value for each block, it is drawn as smoothly as any other.
            values =
                resize(&values, shape.h.div_ceil(self.block[0]), shape.w.div_ceil(self.block[1]));
        }
        // A few pixels of a gradient are far above the rest, and would leave the others dark.
        let outliers = if self.method.gives_one_map() { 0.0 } else { OUTLIERS };
        let mut sizes: Vec<_> = values.values().iter().map(|value| value.abs()).collect();
        sizes.retain(|size| size.is_finite() && *size > 0.0);
        let peak = match sizes.len() {
            0 => 0.0,
            len => {
                *sizes
                    .select_nth_unstable_by((len as f32 * outliers) as usize, |a, b| b.total_cmp(a))
                    .1
            }
        };
        HeatMap { values, peak }
    }
}

impl HeatMap {
    /// Whether some of it speaks against the target.
    pub fn is_signed(&self) -> bool {
        self.values.values().iter().any(|&value| value < 0.0)
    }
}
