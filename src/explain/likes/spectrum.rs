//! A picture as the weights of cosines. It can be drawn at any shift and scale by two matrix
//! products, and a step can favour the coarse structure and muted colours that photos have.

use std::f64::consts::PI;

use crate::math::conv::Conv;
use crate::math::tensor::{Shape, Tensor};

/// A step at frequency f is weighted by f to this power, for waves shorter than the longest here.
const FALL: f32 = -1.35;
const LONGEST_WAVE: f32 = 48.0;
/// Directions among red, green and blue, with their weights: brightness, red against blue, and
/// green against both.
const COLOURS: [([f32; 3], f32); 3] =
    [([1.0, 1.0, 1.0], 1.0), ([1.0, 0.0, -1.0], 0.25), ([1.0, -2.0, 1.0], 0.1)];

/// Where the pixels of one axis are taken from, around the picture's middle.
#[derive(Clone, Copy)]
pub(super) struct Sampling {
    pub shift: f64,
    pub scale: f64,
}

impl Sampling {
    pub(super) const PLAIN: Self = Self { shift: 0.0, scale: 1.0 };

    /// A row for each pixel and a column for each cosine, and the same transposed. Unmoved, it is
    /// the orthonormal DCT's inverse; past its edges the picture is mirrored.
    pub(super) fn matrices(self, len: usize) -> [Tensor; 2] {
        let (mut matrix, mut transposed) = (vec![0.0; len * len], vec![0.0; len * len]);
        let half = len as f64 / 2.0;
        for pixel in 0..len {
            let place = (pixel as f64 + 0.5 - half) * self.scale + half + self.shift;
            let first = (PI * place / len as f64).cos();
            // cos (k + 1)a = 2 cos a cos ka − cos (k − 1)a
            let (mut before, mut cosine) = (first, 1.0);
            for k in 0..len {
                let value = (cosine * (if k == 0 { 0.5 } else { 1.0 } / half).sqrt()) as f32;
                (matrix[pixel * len + k], transposed[k * len + pixel]) = (value, value);
                (before, cosine) = (cosine, 2.0 * first * cosine - before);
            }
        }
        [matrix, transposed].map(|values| Tensor::new(Shape::new(1, 1, len, len), values))
    }
}

/// One for each pair of cosines, of which the largest is 1.
pub(super) fn frequency_weights(Shape { h, w, .. }: Shape) -> Tensor {
    Tensor::from_fn(Shape::new(1, 1, h, w), |at| {
        let frequency = (at.y as f32 / h as f32).hypot(at.x as f32 / w as f32) / 2.0;
        (frequency * LONGEST_WAVE).max(1.0).powf(FALL)
    })
}

/// For three channels.
pub(super) fn colour_weights(input: Shape) -> Conv {
    let weights = Tensor::from_fn(Shape::new(3, 3, 1, 1), |at| {
        let part = |(axis, weight): &([f32; 3], f32)| {
            weight * axis[at.n] * axis[at.c] / axis.iter().map(|it| it * it).sum::<f32>()
        };
        COLOURS.iter().map(part).sum()
    });
    Conv::pointwise(input, weights, 1).expect("the weights fit")
}
