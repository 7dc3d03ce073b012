//! Animated GIF, PNG and WebP. Frames are decoded as they are needed, and none is kept.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use image::buffer::ConvertBuffer;
use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, Frames, ImageDecoder, ImageFormat, Limits, RgbImage};

use super::{Clip, Shot};
use crate::math::tensor::Rgb8;
use crate::source::error::guarded;
use crate::source::limits::check_pixels;
use crate::source::{FeedOptions, FeedSize, FileError, SourceError, Timeline};

/// Browsers show a frame with next to no delay for this long, and files rely on that.
const DEFAULT_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Animation {
    path: PathBuf,
    format: ImageFormat,
    size: FeedSize,
    length: usize,
    first_delay: Duration,
    frames: Frames<'static>,
    next: usize,
}

impl Animation {
    /// `None` unless the file plays, which leaves it to be read, or refused, as one picture.
    pub(super) fn open(path: &Path, format: ImageFormat, size: FeedSize) -> Option<Self> {
        let length = count_frames(path, format).filter(|&length| length > 1)?;
        let first = guarded(|| Ok(frames(path, format)?.next().transpose()?));
        let first_delay = delay(&first.ok()??);
        let frames = frames(path, format).ok()?;
        Some(Self { path: path.to_owned(), format, size, length, first_delay, frames, next: 0 })
    }

    fn decode(&mut self, position: usize) -> Result<Option<image::Frame>, FileError> {
        if position < self.next {
            (self.frames, self.next) = (frames(&self.path, self.format)?, 0);
        }
        let frame = self.frames.nth(position - self.next);
        self.next = position + 1;
        Ok(frame.transpose()?)
    }
}

impl Clip for Animation {
    fn timeline(&self, position: usize) -> Timeline {
        let fps = self.first_delay.as_secs_f32().recip();
        Timeline { position, length: self.length, fps, names: None }
    }

    fn first(&mut self) -> Result<Shot, SourceError> {
        Shot::of_file(&self.path, FeedOptions { axes: None, size: self.size })
    }

    fn shot(&mut self, position: usize) -> Result<Option<Shot>, SourceError> {
        let Some(frame) =
            guarded(|| self.decode(position)).map_err(|cause| cause.of(&self.path))?
        else {
            return Ok(None);
        };
        let rgb: RgbImage = frame.buffer().convert();
        Ok(Some(Shot { delay: Some(delay(&frame)), ..Shot::live(rgb.into(), self.size)? }))
    }
}

impl From<RgbImage> for Rgb8 {
    fn from(image: RgbImage) -> Self {
        Self {
            width: image.width() as usize,
            height: image.height() as usize,
            bytes: image.into_raw(),
        }
    }
}

fn delay(frame: &image::Frame) -> Duration {
    Some(frame.delay().into())
        .filter(|&delay| delay > Duration::from_millis(10))
        .unwrap_or(DEFAULT_DELAY)
}

fn frames(path: &Path, format: ImageFormat) -> Result<Frames<'static>, FileError> {
    fn limited<D: ImageDecoder>(mut decoder: D) -> Result<D, FileError> {
        let (width, height) = decoder.dimensions();
        check_pixels(height as usize, width as usize)?;
        decoder.set_limits(Limits::default())?;
        Ok(decoder)
    }
    let file = BufReader::new(File::open(path)?);
    Ok(match format {
        ImageFormat::Gif => limited(GifDecoder::new(file)?)?.into_frames(),
        ImageFormat::Png => limited(PngDecoder::new(file)?)?.apng()?.into_frames(),
        _ => limited(WebPDecoder::new(file)?)?.into_frames(),
    })
}

/// Counts without decoding, which `image` cannot do.
pub(super) fn count_frames(path: &Path, format: ImageFormat) -> Option<usize> {
    let mut file = BufReader::new(File::open(path).ok()?);
    let header_bytes = match format {
        ImageFormat::Gif => {
            let mut options = gif::DecodeOptions::new();
            options.skip_frame_decoding(true);
            let mut gif = options.read_info(file).ok()?;
            return Some(std::iter::from_fn(|| gif.next_frame_info().ok()?.map(drop)).count());
        }
        ImageFormat::Png => 8,
        ImageFormat::WebP => 12,
        _ => return None,
    };
    // Both are lists of chunks, with one chunk of a certain name for each frame.
    let (mut skip, mut count, mut chunk) = (header_bytes, 0, [[0; 4]; 2]);
    while file.seek_relative(skip).is_ok() && file.read_exact(chunk.as_flattened_mut()).is_ok() {
        if chunk[1] == *b"IEND" || chunk == [[0; 4]; 2] {
            break;
        }
        count += usize::from(chunk[1] == *b"fcTL" || chunk[0] == *b"ANMF");
        skip = match format {
            ImageFormat::Png => i64::from(u32::from_be_bytes(chunk[0])) + 4,
            _ => (i64::from(u32::from_le_bytes(chunk[1])) + 1) & !1,
        };
    }
    Some(count)
}
