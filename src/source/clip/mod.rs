//! Opens a source as one picture, as a run of numbered frames, or as a camera.

mod animation;
mod folder;
mod hdr;
mod moving;
mod pictures;
mod probe;
mod video;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use folder::files_in;
pub use pictures::{Label, Pictures};
pub(super) use video::Ffmpeg;

use super::file::{FileKind, holds_measurements};
use super::{
    CameraChoice, FeedOptions, FeedSize, Pattern, Reading, Source, SourceError, Surround, Timeline,
    read,
};
use crate::math::tensor::{Frame, Rgb8};

/// One frame at the working size.
pub(super) struct Shot {
    pub frame: Frame,
    pub full_size: [usize; 2],
    pub surround: Option<Surround>,
    pub note: Option<String>,
    /// How long it stays up, where frames differ in that.
    pub delay: Option<Duration>,
}

pub(super) trait Clip {
    /// The length may be an estimate.
    fn timeline(&self, position: usize) -> Timeline;

    fn first(&mut self) -> Result<Shot, SourceError>;

    /// `None` past the end. The frame after the last one asked for is the quickest.
    fn shot(&mut self, position: usize) -> Result<Option<Shot>, SourceError>;

    /// Separate pictures start paused, and a bad one does not stop the rest.
    fn is_slideshow(&self) -> bool {
        false
    }
}

pub(super) enum Opened {
    Still(Shot),
    Clip(Box<dyn Clip>),
    Camera(CameraChoice),
}

pub(super) fn open(
    source: &Source,
    options: FeedOptions,
    ffmpeg: &Arc<Ffmpeg>,
) -> Result<Opened, SourceError> {
    Ok(match source {
        Source::Sample(sample) => Opened::Still(Shot::still(sample.tensor().into(), options.size)?),
        Source::Pattern(Pattern::Moving) => Opened::Clip(Box::new(moving::Moving(options.size))),
        Source::Pattern(pattern) => Opened::Still(Shot::of_pattern(*pattern, options.size, 0.0)?),
        Source::Camera(choice) => Opened::Camera(*choice),
        Source::File(path) if path.is_dir() => {
            Opened::Clip(Box::new(folder::Folder::open(path, options)?))
        }
        Source::File(path) => match FileKind::of(path).map_err(|cause| cause.of(path))? {
            FileKind::Other => {
                Opened::Clip(Box::new(video::Video::open(path, options.size, ffmpeg.clone())?))
            }
            FileKind::Picture(format)
                if let Some(animation) = animation::Animation::open(path, format, options.size) =>
            {
                Opened::Clip(Box::new(animation))
            }
            _ => Opened::Still(Shot::of_file(path, options)?),
        },
    })
}

impl Shot {
    fn new(frame: Frame, size: FeedSize, is_live: bool) -> Result<Self, SourceError> {
        let full_size = [frame.shape().h, frame.shape().w];
        let (frame, surround) = size.apply(frame, is_live)?;
        Ok(Self { frame, full_size, surround, note: None, delay: None })
    }

    pub(super) fn live(picture: Rgb8, size: FeedSize) -> Result<Self, SourceError> {
        Self::new(picture.into(), size, true)
    }

    fn still(Reading { frame, note }: Reading, size: FeedSize) -> Result<Self, SourceError> {
        Ok(Self { note, ..Self::new(frame, size, false)? })
    }

    /// `frame` has been scaled from `full_size` as [`FeedSize::before_framing`] asks.
    fn scaled(frame: Frame, full_size: [usize; 2], size: FeedSize) -> Result<Self, SourceError> {
        let rest = if let FeedSize::Framed(_) = size { size } else { FeedSize::Full };
        Ok(Self { full_size, ..Self::new(frame, rest, true)? })
    }

    fn of_pattern(pattern: Pattern, size: FeedSize, phase: f64) -> Result<Self, SourceError> {
        let full = pattern.shape();
        Self::scaled(pattern.draw(size.before_framing().of(full)?, phase), [full.h, full.w], size)
    }

    pub(super) fn reading(self) -> Reading {
        Reading { frame: self.frame, note: self.note }
    }

    fn of_file(path: &Path, options: FeedOptions) -> Result<Self, SourceError> {
        let reading = read(path, options.axes)?;
        let size = match options.size {
            FeedSize::Framed(_) if FileKind::of(path).is_ok_and(FileKind::is_array) => {
                FeedSize::Full
            }
            // Averaging suits a photo, and would falsify measurements.
            FeedSize::AtMost { pixels }
                if reading.frame.shape().area() > pixels && holds_measurements(path) =>
            {
                FeedSize::Full
            }
            size => size,
        };
        Self::still(reading, size)
    }
}
