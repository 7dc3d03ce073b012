//! Where a picture lies in the frame that a model takes. The sizes and offsets are rounded as timm,
//! torchvision, Transformers and Ultralytics round them, since one pixel's shift changes the scores.

use serde::{Deserialize, Serialize};

use super::FeedSize;
use crate::math::tensor::Rgb8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fit {
    /// Fill the frame, and cut off the rest.
    Crop,
    /// Keep the whole picture, between bars.
    Letterbox,
    Stretch,
    /// Leave the picture as it is.
    None,
}

/// All but the last give an 8-bit picture 8-bit values, and the first six are Pillow's filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Interpolation {
    Nearest,
    Box,
    Bilinear,
    Hamming,
    Bicubic,
    Lanczos,
    /// Bilinear with no antialiasing, as `cv2.resize` is.
    OpenCv,
    /// Bilinear with antialiasing, as `--resize` is.
    Unrounded,
}

/// How a scaled side becomes a number of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideRounding {
    HalfToEven,
    HalfUp,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Framing {
    pub fit: Fit,
    /// Of the frame. With none, it follows the picture's.
    pub size: Option<[usize; 2]>,
    /// `size` only decides the scale, and the frame is as near to the scaled picture as it can be.
    pub is_snug: bool,
    /// What the sides must be multiples of, where they follow the picture's.
    pub multiple: usize,
    /// The picture is fitted to a box, of whose sides the frame is this share.
    pub share: f64,
    pub interpolation: Interpolation,
    /// The colour of the bars.
    pub fill: [u8; 3],
    /// Where a crop starts at half a pixel, it starts at the one before, and not at the even one.
    pub rounds_down: bool,
    pub side_rounding: SideRounding,
    /// A picture that fills the box is scaled less if its longer side would pass this.
    pub longest_side: Option<usize>,
    /// The picture lies in the frame's top left corner, and not in its middle.
    pub is_top_left: bool,
    /// For the window: the most pixels of a frame that follows the picture's size. With it, what a
    /// crop cuts off is kept for drawing.
    pub working_pixels: Option<usize>,
}

/// A frame of `size`, whose corner is at `offset` in the picture once that is `scaled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub scaled: [usize; 2],
    pub offset: [isize; 2],
    pub size: [usize; 2],
}

/// A small copy of the whole picture that a frame was cut from.
#[derive(Debug)]
pub struct Surround {
    pub picture: Rgb8,
    pub placement: Placement,
}

impl Framing {
    pub const LEAST_SHARE: f64 = 0.1;

    pub fn new(fit: Fit, size: Option<[usize; 2]>, interpolation: Interpolation) -> Self {
        Self {
            fit,
            size,
            is_snug: false,
            multiple: 1,
            share: 1.0,
            interpolation,
            // The grey that YOLO models are trained with.
            fill: [114; 3],
            rounds_down: false,
            side_rounding: SideRounding::HalfToEven,
            longest_side: None,
            is_top_left: false,
            working_pixels: None,
        }
    }

    /// For a picture of this height and width.
    pub fn place(&self, full: [usize; 2]) -> Placement {
        let size = self.size.filter(|_| self.fit != Fit::None);
        let scaled = match (size, self.working_pixels) {
            (Some(size), _) => self.scaled(full, size),
            (None, Some(pixels)) => FeedSize::shrunk(full, pixels),
            (None, None) => full,
        };
        let (scaled, size) = match size {
            Some(size) if !self.is_snug => (scaled, size),
            _ => self.around(scaled),
        };
        let offset = [0, 1].map(|axis| match scaled[axis] as isize - size[axis] as isize {
            _ if self.is_top_left => 0,
            spare if spare < 0 || self.rounds_down => spare / 2,
            spare => (spare as f64 / 2.0).round_ties_even() as isize,
        });
        Placement { scaled, offset, size }
    }

    fn scaled(&self, full: [usize; 2], size: [usize; 2]) -> [usize; 2] {
        let bounds = size.map(|side| (side as f64 / self.share) as usize);
        let [down, across] = [0, 1].map(|axis| bounds[axis] as f64 / full[axis] as f64);
        let round = match self.side_rounding {
            SideRounding::HalfToEven => f64::round_ties_even,
            SideRounding::HalfUp => f64::round,
            SideRounding::Down => f64::floor,
        };
        let by = |scale: f64| full.map(|side| (round(side as f64 * scale) as usize).max(1));
        let (short, long) = (full[0].min(full[1]), full[0].max(full[1]));
        match self.fit {
            Fit::Crop
                if let Some(most) = self.longest_side
                    && long as f64 / short as f64 * bounds[0] as f64 > most as f64 =>
            {
                // In DETR's own steps, which can leave the longer side a pixel short.
                let shorter = most as f64 * short as f64 / long as f64;
                let longer = shorter * long as f64 / short as f64;
                let scaled = |side| if side == short { shorter.round_ties_even() } else { longer };
                full.map(|side| (scaled(side) as usize).max(1))
            }
            Fit::Crop if bounds[0] == bounds[1] => {
                full.map(|side| side.saturating_mul(bounds[0]) / short)
            }
            Fit::Crop => by(down.max(across)),
            Fit::Letterbox => by(down.min(across)),
            Fit::Stretch | Fit::None => bounds,
        }
    }

    /// The picture's size and the frame's, where the frame follows a picture of `scaled`.
    fn around(&self, scaled: [usize; 2]) -> ([usize; 2], [usize; 2]) {
        let snapped = |round: fn(f64) -> f64| {
            let multiples = |side: usize| round(side as f64 * self.share / self.multiple as f64);
            scaled.map(|side| (multiples(side) as usize).max(1).saturating_mul(self.multiple))
        };
        match self.fit {
            Fit::Crop => (scaled, snapped(f64::floor)),
            Fit::Letterbox => (scaled, snapped(f64::ceil)),
            Fit::Stretch => {
                let size = snapped(f64::round);
                (size.map(|side| (side as f64 / self.share) as usize), size)
            }
            Fit::None => (scaled, scaled),
        }
    }
}

impl Fit {
    /// As in "cropped to 224×224".
    pub fn participle(self) -> &'static str {
        match self {
            Self::Crop => "cropped",
            Self::Letterbox => "letterboxed",
            Self::Stretch => "stretched",
            Self::None => "kept",
        }
    }
}

impl Placement {
    pub(super) fn whole(size: [usize; 2]) -> Self {
        Self { scaled: size, offset: [0; 2], size }
    }

    pub(super) fn cuts_something_off(&self) -> bool {
        (0..2).any(|axis| self.scaled[axis] > self.size[axis])
    }

    /// Of the same frame, once it and its picture are flipped from left to right.
    pub(super) fn mirrored(self) -> Self {
        let right = self.scaled[1] as isize - self.size[1] as isize - self.offset[1];
        Self { offset: [self.offset[0], right], ..self }
    }
}
