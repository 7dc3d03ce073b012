use serde::{Deserialize, Serialize};

use super::SourceError;
use super::limits::{check_pixels, count_values};
use super::resize::{resize, resize_rgb8};
use crate::tensor::{Frame, Shape};

/// The size at which a feed hands over its frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeedSize {
    #[default]
    Full,
    /// Shrinks a larger source, keeping its proportions.
    AtMost { pixels: usize },
    /// Height and width.
    Exactly([usize; 2]),
}

impl FeedSize {
    /// The height and width that a source of this shape is given.
    pub(super) fn of(self, Shape { n, c, h, w }: Shape) -> Result<[usize; 2], SourceError> {
        let [height, width] = match self {
            Self::AtMost { pixels } if h * w > pixels => {
                let scale = (pixels as f64 / (h * w) as f64).sqrt();
                // The nudge keeps an exact ratio, such as 4K to 1080p, from losing a row.
                [h, w].map(|side| ((side as f64 * scale + 1e-6) as usize).min(pixels).max(1))
            }
            Self::Full | Self::AtMost { .. } => [h, w],
            Self::Exactly(size) => size,
        };
        let fits = count_values(&[n, c, height, width]).and(check_pixels(height, width));
        fits.map(|()| [height, width]).map_err(|cause| SourceError::Size { height, width, cause })
    }

    /// Unlike a bare [`resize`], refuses a size of zero or one past the limits.
    pub fn apply(self, frame: Frame) -> Result<Frame, SourceError> {
        let shape = frame.shape();
        let [height, width] = self.of(shape)?;
        Ok(match frame {
            _ if [height, width] == [shape.h, shape.w] => frame,
            Frame::Values(tensor) => resize(&tensor, height, width).into(),
            Frame::Rgb8(picture) => resize_rgb8(&picture, height, width).into(),
        })
    }
}
