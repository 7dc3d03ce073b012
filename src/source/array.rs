use serde::{Deserialize, Serialize};

use super::FileError;
use super::strided::{Strided, shape_of};
use crate::tensor::{Frame, Shape, Tensor};

/// Values in C order, with the axes that they were stored with.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub dims: Vec<usize>,
    pub values: Vec<f32>,
}

/// What the axes of a stored array mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Axes {
    Chw,
    Hwc,
    Nchw,
    Nhwc,
}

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

impl Axes {
    fn rank(self) -> usize {
        match self {
            Self::Chw | Self::Hwc => 3,
            Self::Nchw | Self::Nhwc => 4,
        }
    }
}

impl Array {
    pub(super) fn into_reading(self, axes: Option<Axes>) -> Result<Reading, FileError> {
        let rank = self.dims.len();
        let stored = shape_of(&self.dims)?;
        let channels_last = match axes {
            Some(axes) if axes.rank() != rank => return Err(FileError::WrongAxes { rank, axes }),
            Some(axes) => matches!(axes, Axes::Hwc | Axes::Nhwc),
            None => matches!(self.dims[..], [.., h, w, 3 | 4] if h > 16 && w > 16),
        };
        if !channels_last {
            return Ok(Tensor::new(stored, self.values).into());
        }
        let order = Strided::dense(&<[usize; 4]>::from(stored)).permuted([0, 3, 1, 2]);
        let tensor = order.tensor(&self.values, |value| value)?;
        let note = axes.is_none().then(|| {
            let Shape { c, h, w, .. } = tensor.shape();
            let other = if rank == 3 { Axes::Chw } else { Axes::Nchw };
            format!(
                "read channels-last, as {c} channels of {h}×{w}; --axes {other} keeps it as stored"
            )
        });
        Ok(Reading { frame: tensor.into(), note })
    }

    /// The same array with its axes reversed.
    pub(super) fn transposed(&self) -> Result<Self, FileError> {
        let order = Strided::dense(&self.dims).permuted((0..self.dims.len()).rev());
        Ok(Self { dims: order.dims(), values: order.gather(&self.values, |value| value)? })
    }
}
