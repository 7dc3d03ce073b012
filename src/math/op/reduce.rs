use crate::math::tensor::Shape;

/// Shrinks some axes to length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduce {
    pub reduction: Reduction,
    pub input: Shape,
    /// Which of N, C, H and W.
    pub axes: [bool; 4],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    /// The square root of the sum of squares.
    Magnitude,
}

impl Reduce {
    pub fn output(&self) -> Shape {
        self.lengths(false)
    }

    /// The block of the input that makes one output.
    pub fn span(&self) -> Shape {
        self.lengths(true)
    }

    fn lengths(&self, reduced: bool) -> Shape {
        let input = <[usize; 4]>::from(self.input);
        [0, 1, 2, 3].map(|axis| if self.axes[axis] == reduced { input[axis] } else { 1 }).into()
    }
}
