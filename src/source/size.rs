use serde::{Deserialize, Serialize};

use super::limits::{MAX_RESIZED_SIDE, check_pixels, count_values};
use super::resize::{resize_exactly, resize_rgb8};
use super::{FileError, SourceError};
use crate::math::budget;
use crate::math::tensor::{Frame, Shape};

/// The size at which a feed hands over its frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeedSize {
    #[default]
    Full,
    /// Shrinks a larger picture, keeping its proportions. An array stays as it is.
    AtMost { pixels: usize },
    /// Height and width.
    Exactly([usize; 2]),
}

impl FeedSize {
    /// The height and width that a source of this shape is given.
    pub fn of(self, Shape { n, c, h, w }: Shape) -> Result<[usize; 2], SourceError> {
        let [height, width] = match self {
            Self::AtMost { pixels } if h * w > pixels => {
                let scale = (pixels as f64 / (h * w) as f64).sqrt();
                // The nudge keeps an exact ratio, such as 4K to 1080p, from losing a row.
                [h, w].map(|side| ((side as f64 * scale + 1e-6) as usize).min(pixels).max(1))
            }
            Self::Full | Self::AtMost { .. } => [h, w],
            Self::Exactly(size) => size,
        };
        let is_chosen = matches!(self, Self::Exactly(_));
        let is_too_long = is_chosen && height.max(width) > MAX_RESIZED_SIDE;
        match check_pixels(height, width).and(count_values(&[n, c, height, width])) {
            Ok(_) if is_too_long => Err(FileError::TooLong.at_size([height, width])),
            // Scaling holds up to two copies of its result.
            Ok(values) if is_chosen && 4 * values > budget::machine_memory() / 3 => {
                Err(FileError::OutOfMemory { bytes: 4 * values }.at_size([height, width]))
            }
            Ok(_) => Ok([height, width]),
            Err(cause) => Err(cause.at_size([height, width])),
        }
    }

    /// A still is scaled with no rounding. The bytes of a live frame stay bytes, for speed.
    pub fn apply(self, frame: Frame, is_live: bool) -> Result<Frame, SourceError> {
        let shape = frame.shape();
        let size = self.of(shape)?;
        let resized = match &frame {
            _ if size == [shape.h, shape.w] => Ok(frame),
            Frame::Rgb8(picture) if is_live => resize_rgb8(picture, size).map(Frame::from),
            _ => resize_exactly(&frame, size).map(Frame::from),
        };
        resized.map_err(|cause| cause.at_size(size))
    }
}
