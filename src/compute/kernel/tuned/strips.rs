//! How both convolution shaders number their columns: see `strip_corner` in `include/sums.wgsl`.

use crate::math::tensor::{Index, Shape};

/// The output, cut into strips of `rows` rows that lie `spacing` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strips {
    pub output: Shape,
    pub rows: usize,
    pub spacing: usize,
}

impl Strips {
    /// Of all the strips in the batch.
    pub fn columns(self) -> usize {
        self.output.n * self.in_an_image() * self.output.w
    }

    /// The column that holds an output, and its row in that.
    pub fn place(self, at: Index) -> (usize, usize) {
        let strip = at.y / (self.rows * self.spacing) * self.spacing + at.y % self.spacing;
        (
            (at.n * self.in_an_image() + strip) * self.output.w + at.x,
            at.y / self.spacing % self.rows,
        )
    }

    fn in_an_image(self) -> usize {
        self.output.h.div_ceil(self.rows * self.spacing) * self.spacing
    }
}
