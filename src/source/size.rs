use super::limits::{MAX_RESIZED_SIDE, check_pixels, count_values};
use super::resize::{resize_exactly, resize_rgb8};
use super::{FileError, Fit, Framing, Interpolation, SourceError, Surround};
use crate::math::budget;
use crate::math::tensor::{Frame, Shape};

/// The size at which a feed hands over its frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FeedSize {
    #[default]
    Full,
    /// Shrinks a larger picture, keeping its proportions. Arrays and other measurements stay as they are.
    AtMost { pixels: usize },
    /// Height and width.
    Exactly([usize; 2]),
    /// As a model takes a picture. An array stays as it is.
    Framed(Framing),
}

/// In the window, a decoder that can scale hands over no more than this to be framed.
const LIVE_PIXELS: usize = 1920 * 1080;

/// As one of the simpler sizes, where it is no more than that.
impl From<Framing> for FeedSize {
    fn from(framing: Framing) -> Self {
        let Framing { fit, size, multiple, share, interpolation, .. } = framing;
        match (fit, size) {
            (Fit::None, _) => Self::Full,
            (_, None) if multiple == 1 && share == 1.0 => Self::Full,
            (Fit::Stretch, Some(size))
                if share == 1.0 && interpolation == Interpolation::Unrounded =>
            {
                Self::Exactly(size)
            }
            _ => Self::Framed(framing),
        }
    }
}

impl FeedSize {
    /// The height and width that a source of this shape is given.
    pub fn of(self, Shape { n, c, h, w }: Shape) -> Result<[usize; 2], SourceError> {
        let [height, width] = match self {
            Self::Full => [h, w],
            Self::AtMost { pixels } => Self::shrunk([h, w], pixels),
            Self::Exactly(size) => size,
            Self::Framed(framing) => framing.place([h, w]).size,
        };
        let is_chosen = matches!(self, Self::Exactly(_) | Self::Framed(_));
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

    pub(super) fn shrunk([h, w]: [usize; 2], pixels: usize) -> [usize; 2] {
        if h.saturating_mul(w) <= pixels {
            return [h, w];
        }
        let scale = (pixels as f64 / (h as f64 * w as f64)).sqrt();
        // The nudge keeps an exact ratio, such as 4K to 1080p, from losing a row.
        [h, w].map(|side| ((side as f64 * scale + 1e-6) as usize).min(pixels).max(1))
    }

    /// What to ask of a source that scales by itself, as a video or a pattern does.
    pub(super) fn before_framing(self) -> Self {
        match self {
            Self::Framed(Framing { working_pixels: None, .. }) => Self::Full,
            Self::Framed(_) => Self::AtMost { pixels: LIVE_PIXELS },
            size => size,
        }
    }

    /// Unless it is framed, a still is scaled with no rounding, and the bytes of a live frame stay
    /// bytes, for speed. Also gives what a crop has cut off, if that is wanted.
    pub fn apply(
        self,
        frame: Frame,
        is_live: bool,
    ) -> Result<(Frame, Option<Surround>), SourceError> {
        let shape = frame.shape();
        let size = self.of(shape)?;
        let resized = match (self, &frame) {
            (Self::Framed(framing), _) => {
                return framing.apply(frame).map_err(|cause| cause.at_size(size));
            }
            _ if size == [shape.h, shape.w] => Ok(frame),
            (_, Frame::Rgb8(picture)) if is_live => resize_rgb8(picture, size).map(Frame::from),
            _ => resize_exactly(&frame, size).map(Frame::from),
        };
        Ok((resized.map_err(|cause| cause.at_size(size))?, None))
    }
}
