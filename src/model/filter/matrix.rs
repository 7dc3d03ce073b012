use crate::math::tensor::Tensor;

/// One filter's weights for one input channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub height: usize,
    pub width: usize,
    /// Row by row.
    pub values: Vec<f32>,
}

impl Matrix {
    pub fn from_fn(height: usize, width: usize, value_at: impl Fn(usize, usize) -> f32) -> Self {
        let values = (0..height * width).map(|i| value_at(i / width, i % width)).collect();
        Self { height, width, values }
    }

    pub fn slice_of(weights: &Tensor, o: usize, c: usize) -> Self {
        let shape = weights.shape();
        Self { height: shape.h, width: shape.w, values: weights.plane(o, c).to_vec() }
    }

    /// One input channel's slice of filter `o`, or the sum of all its slices: the filter that
    /// it is to a picture whose channels are equal.
    pub fn of_filter(weights: &Tensor, o: usize, channel: Option<usize>) -> Self {
        let slices = channel
            .map_or(0..weights.shape().c, |c| c..c + 1)
            .map(|c| Self::slice_of(weights, o, c));
        slices.reduce(|sum, slice| sum.plus(&slice)).expect("a filter reads at least one channel")
    }

    pub fn at(&self, y: usize, x: usize) -> f32 {
        self.values[y * self.width + x]
    }

    /// The largest magnitude.
    pub fn peak(&self) -> f32 {
        self.values.iter().fold(0.0, |peak, value| peak.max(value.abs()))
    }

    pub fn scaled(&self, factor: f32) -> Self {
        Self { values: self.values.iter().map(|value| value * factor).collect(), ..*self }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::from_fn(self.height, self.width, |y, x| self.at(y, x) + other.at(y, x))
    }

    pub fn flipped_x(&self) -> Self {
        Self::from_fn(self.height, self.width, |y, x| self.at(y, self.width - 1 - x))
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.width, self.height, |y, x| self.at(x, y))
    }

    pub fn flipped_y(&self) -> Self {
        self.transposed().flipped_x().transposed()
    }

    /// A quarter turn clockwise.
    pub fn rotated(&self) -> Self {
        self.transposed().flipped_x()
    }

    /// What to divide by so that the weights sum to 1 or, for a filter that sums to nothing,
    /// so that its positive weights do.
    pub fn gain(&self) -> f32 {
        let sum: f32 = self.values.iter().sum();
        let positive: f32 = self.values.iter().map(|value| value.max(0.0)).sum();
        let gain = if sum.abs() > 1e-4 * self.peak() { sum } else { positive };
        if gain == 0.0 { 1.0 } else { gain }
    }

    /// Cropped, or padded with zeros, about its centre.
    pub fn centred(&self, height: usize, width: usize) -> Self {
        let old = |at: usize, len: usize, old_len: usize| {
            (at + (old_len - 1) / 2).checked_sub((len - 1) / 2).filter(|&at| at < old_len)
        };
        Self::from_fn(height, width, |y, x| {
            old(y, height, self.height)
                .zip(old(x, width, self.width))
                .map_or(0.0, |(y, x)| self.at(y, x))
        })
    }

    /// The same operator at another scale, with the same sum: it grows by binomial smoothing,
    /// as Sobel's larger sizes do, and shrinks by folding neighbours together.
    pub(super) fn rescaled(&self, height: usize, width: usize) -> Self {
        self.with_width(width).transposed().with_width(height).transposed()
    }

    fn with_width(&self, width: usize) -> Self {
        let rows = self.values.chunks(self.width).flat_map(|row| {
            let mut row = row.to_vec();
            while row.len() < width {
                row = [&[0.0], &row[..], &[0.0]]
                    .concat()
                    .windows(2)
                    .map(|w| (w[0] + w[1]) / 2.0)
                    .collect();
            }
            while row.len() > width {
                let ends = [row[0] / 2.0, row[row.len() - 1] / 2.0];
                row = row.windows(2).map(|w| (w[0] + w[1]) / 2.0).collect();
                row[0] += ends[0];
                *row.last_mut().expect("a width is at least 1") += ends[1];
            }
            row
        });
        Self { values: rows.collect(), width, ..*self }
    }
}

impl From<[[i8; 3]; 3]> for Matrix {
    fn from(rows: [[i8; 3]; 3]) -> Self {
        Self::from_fn(3, 3, |y, x| rows[y][x].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sobel_grows_into_opencvs_five_by_five() {
        let sobel = Matrix::from([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]).rescaled(5, 5).scaled(16.0);
        let (smooth, derive) = ([1.0, 4.0, 6.0, 4.0, 1.0], [-1.0, -2.0, 0.0, 2.0, 1.0]);
        assert_eq!(sobel, Matrix::from_fn(5, 5, |y, x| smooth[y] * derive[x]));
    }

    #[test]
    fn turns_and_size_changes_keep_weights_in_place() {
        let matrix = Matrix::from([[1, 2, 3], [4, 5, 6], [7, 8, 9]]);
        assert_eq!(matrix.rotated(), [[7, 4, 1], [8, 5, 2], [9, 6, 3]].into());
        assert_eq!(matrix.centred(1, 3).values, [4.0, 5.0, 6.0]);
        assert_eq!(matrix.centred(6, 5).centred(3, 3), matrix);
        assert_eq!(matrix.rescaled(1, 2).values.iter().sum::<f32>(), 45.0);
    }
}
