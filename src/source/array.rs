use super::strided::Strided;
use super::{Axes, FileError};
use crate::math::tensor::{Array, Frame};

#[derive(Clone, Debug)]
pub struct Reading {
    pub frame: Frame,
    /// A choice made while reading, which the user should be told of.
    pub note: Option<String>,
}

impl<T: Into<Frame>> From<T> for Reading {
    fn from(frame: T) -> Self {
        Self { frame: frame.into(), note: None }
    }
}

impl Array {
    /// With no `axes`, its shape alone decides.
    pub(super) fn into_reading(self, axes: Option<Axes>) -> Result<Reading, FileError> {
        let guess = Axes::likeliest(&self.dims).filter(|_| axes.is_none());
        let note = guess.and_then(|guess| guess.note(&self.dims));
        Ok(Reading { frame: self.into_tensor(axes.or(guess))?.into(), note })
    }

    /// The same array with its axes reversed.
    pub(super) fn transposed(&self) -> Result<Self, FileError> {
        let order = Strided::dense(&self.dims).permuted((0..self.dims.len()).rev());
        Ok(Self::real(order.dims(), order.gather(&self.floats(), |value| value)?))
    }
}
