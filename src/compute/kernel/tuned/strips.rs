//! How both convolution shaders number their columns: see `strip_corner` in `include/sums.wgsl`.

use crate::math::tensor::Shape;

/// The output, cut into strips of `rows` rows that lie `spacing` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Strips {
    pub output: Shape,
    pub rows: usize,
    pub spacing: usize,
}

impl Strips {
    /// Of all the strips in the batch.
    pub(super) fn columns(self) -> usize {
        let in_an_image = self.output.h.div_ceil(self.rows * self.spacing) * self.spacing;
        self.output.n * in_an_image * self.output.w
    }
}
