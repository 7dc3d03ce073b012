use serde::{Deserialize, Serialize};

/// How the filter moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AxisWindow {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Before and after: top and bottom, or left and right.
    pub pad: [usize; 2],
}

impl AxisWindow {
    /// Stride 1, dilation 1 and no padding.
    pub const fn plain(size: usize) -> Self {
        Self { size, stride: 1, dilation: 1, pad: [0, 0] }
    }

    /// The distance from the first tap to the last, both included.
    pub fn span(self) -> usize {
        self.dilation.saturating_mul(self.size.saturating_sub(1)).saturating_add(1)
    }

    /// Padded so that `len` inputs give ceil(len / stride) outputs. An odd pixel goes after.
    pub fn padded_same(self, len: usize) -> Self {
        let last_start = len.div_ceil(self.stride.max(1)).saturating_sub(1) * self.stride;
        self.padded_by(last_start.saturating_add(self.span()).saturating_sub(len))
    }

    /// With `total` padding shared between the two sides. An odd pixel goes after.
    pub fn padded_by(self, total: usize) -> Self {
        Self { pad: [total / 2, total.div_ceil(2)], ..self }
    }

    /// With the padding that `ceil_mode` needs. The last window must still start inside the input.
    pub fn rounded_up(self, len: usize) -> Self {
        let reach = (len + self.pad[0] + self.pad[1]).saturating_sub(self.span());
        let last = reach.div_ceil(self.stride).min((len + self.pad[0] - 1) / self.stride);
        let after = (last * self.stride + self.span()).saturating_sub(len + self.pad[0]);
        Self { pad: [self.pad[0], after], ..self }
    }

    /// The number of outputs from `len` inputs, if the filter fits at all.
    pub fn outputs(self, len: usize) -> Option<usize> {
        Some((len + self.pad[0] + self.pad[1]).checked_sub(self.span())? / self.stride + 1)
    }

    /// Where tap `k` of output `at` falls: outside `0..len` in the padding.
    pub fn position(self, at: usize, k: usize) -> isize {
        (at * self.stride + k * self.dilation) as isize - self.pad[0] as isize
    }

    /// The inverse of [`Self::position`]: the output whose tap `k` falls on `position`.
    pub fn reader(self, position: usize, k: usize) -> Option<isize> {
        let start = (position + self.pad[0]) as isize - (k * self.dilation) as isize;
        let stride = self.stride as isize;
        (start % stride == 0).then_some(start / stride)
    }
}

/// What the padding holds. The discriminants are the shaders' codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PadMode {
    #[default]
    Zeros = 0,
    Replicate = 1,
    Reflect = 2,
    Circular = 3,
}

impl PadMode {
    /// The input that `position` reads on an axis of `len`, or `None` for a zero.
    pub fn source(self, position: isize, len: usize) -> Option<usize> {
        let last = len as isize - 1;
        let source = match self {
            Self::Zeros => position,
            Self::Replicate => position.clamp(0, last),
            Self::Reflect => last - (last - position.abs()).abs(),
            Self::Circular => position.rem_euclid(len as isize),
        };
        (0..=last).contains(&source).then_some(source as usize)
    }

    /// As in PyTorch, the padding may mirror or wrap the input only once.
    pub(super) fn max_pad(self, len: usize) -> usize {
        match self {
            Self::Zeros | Self::Replicate => usize::MAX,
            Self::Reflect => len.saturating_sub(1),
            Self::Circular => len,
        }
    }
}

/// A layer's padding as the user states it, for any input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Padding {
    /// The output is the input divided by the stride, rounded up; or, transposed, times it.
    Same,
    /// Top, left, bottom, right.
    #[serde(untagged)]
    Sides([usize; 4]),
}
