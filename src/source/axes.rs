//! What the axes of a stored array mean. Each order is spelled with one letter for each axis.

use serde::{Deserialize, Serialize};

use super::FileError;
use super::strided::{Strided, shape_of};
use crate::math::tensor::{Array, Shape, Tensor};

/// An axis of at most this length, after two longer ones, looks like channels.
const FEW_CHANNELS: usize = 16;

/// The axes of an input. Those with no `h` are a signal's, which is one row high.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Axes {
    Chw,
    Hwc,
    Nchw,
    Nhwc,
    Cw,
    Wc,
    Ncw,
    Nwc,
}

/// The axes of a convolution's weights. With three axes, the `h` is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum WeightsAxes {
    Oihw,
    Hwio,
    Ohwi,
    Iohw,
    /// TensorFlow's depthwise filters: `m` of them for each of `c` channels.
    Hwcm,
}

impl Axes {
    /// The orders that an array of `dims` may have, the likeliest first by its shape alone. There
    /// are none for a matrix or a list, unless it `may_be_signal`.
    pub fn possible(dims: &[usize], may_be_signal: bool) -> Vec<Self> {
        let mut orders = match (rank(dims), may_be_signal) {
            (4, _) => vec![Self::Nchw, Self::Nhwc],
            (3, false) => vec![Self::Chw, Self::Hwc],
            (3, true) => vec![Self::Ncw, Self::Chw, Self::Nwc, Self::Hwc],
            (2, true) => vec![Self::Cw, Self::Wc],
            _ => Vec::new(),
        };
        if matches!(*dims, [.., h, w, ..=FEW_CHANNELS] if h.min(w) > FEW_CHANNELS) {
            orders.sort_by_key(|order| !order.is_channels_last());
        }
        orders
    }

    /// How an array is read when nothing but its shape is known.
    pub fn likeliest(dims: &[usize]) -> Option<Self> {
        Self::possible(dims, false).first().copied()
    }

    pub fn is_channels_last(self) -> bool {
        self.to_string().ends_with('c')
    }

    /// The shape of an array of `dims`. With no `axes`, they count from the right.
    pub fn shape(axes: Option<Self>, dims: &[usize]) -> Result<Shape, FileError> {
        shape_of(&Self::order(axes, dims)?.dims())
    }

    /// What to tell a user who did not ask for this order, unless it is the documented one.
    pub fn note(self, dims: &[usize]) -> Option<String> {
        let Shape { c, h, w, .. } = Self::shape(Some(self), dims).ok()?;
        let stored = match self {
            Self::Hwc => Self::Chw,
            Self::Nhwc => Self::Nchw,
            Self::Wc => Self::Cw,
            Self::Nwc => Self::Ncw,
            Self::Chw | Self::Nchw | Self::Cw | Self::Ncw => return None,
        };
        let channels = if c == 1 { "channel" } else { "channels" };
        Some(format!(
            "read channels-last ({self}), as {c} {channels} of {h}×{w}; \
             --axes {stored} keeps it as stored"
        ))
    }

    fn order(axes: Option<Self>, dims: &[usize]) -> Result<Strided, FileError> {
        let shape = <[usize; 4]>::from(shape_of(dims)?);
        let Some(axes) = axes else { return Ok(Strided::dense(&shape)) };
        reorder(&shape[4 - rank(dims)..], &axes.to_string(), "nchw")
            .ok_or(FileError::WrongAxes { rank: dims.len(), axes: axes.to_string() })
    }
}

impl WeightsAxes {
    /// The (O, I, H, W) of weights of `dims`.
    pub fn shape(self, dims: &[usize]) -> Result<Shape, FileError> {
        let shape = shape_of(&self.order(dims)?.dims())?;
        Ok(if self == Self::Hwcm { Shape { n: shape.n * shape.c, c: 1, ..shape } } else { shape })
    }

    /// The number of groups, if the order fixes it.
    pub fn groups(self, dims: &[usize]) -> Option<usize> {
        dims.iter().rev().nth(1).copied().filter(|_| self == Self::Hwcm)
    }

    fn order(self, dims: &[usize]) -> Result<Strided, FileError> {
        let letters = self.to_string();
        let stored = if dims.len() == 3 { letters.replace('h', "") } else { letters.clone() };
        reorder(dims, &stored, if self == Self::Hwcm { "cmhw" } else { "oihw" })
            .ok_or(FileError::WrongAxes { rank: dims.len(), axes: letters })
    }
}

impl Array {
    /// As (N, C, H, W). With no `axes`, they count from the right.
    pub fn into_tensor(self, axes: Option<Axes>) -> Result<Tensor, FileError> {
        if axes.is_some_and(Axes::is_channels_last) {
            return Axes::order(axes, &self.dims)?.tensor(&self.floats(), |value| value);
        }
        Ok(Tensor::new(Axes::shape(axes, &self.dims)?, self.into_floats()))
    }

    /// Weights that were stored with `axes`, as (O, I, H, W).
    pub fn to_oihw(&self, axes: WeightsAxes) -> Result<Self, FileError> {
        let dims = <[usize; 4]>::from(axes.shape(&self.dims)?).into();
        Ok(Self::real(dims, axes.order(&self.dims)?.gather(&self.floats(), |value| value)?))
    }
}

/// Axes before the last four must have length one, and do not count.
fn rank(dims: &[usize]) -> usize {
    dims.len().min(4)
}

/// An array whose axes are spelled `stored`, seen as `wanted`. An axis that it lacks has length one.
fn reorder(dims: &[usize], stored: &str, wanted: &str) -> Option<Strided> {
    let place = |letter| stored.find(letter).unwrap_or(dims.len());
    (dims.len() == stored.len())
        .then(|| Strided::dense(&[dims, &[1]].concat()).permuted(wanted.chars().map(place)))
}
