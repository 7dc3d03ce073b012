//! AVFoundation on macOS and Media Foundation on Windows, through the `cameras` crate.

use std::time::Duration;

use ::cameras::{Camera, Device, Error, PixelFormat, Resolution, StreamConfig};

use super::{CameraChoice, Mode, WANTED_FPS};
use crate::source::CameraError;
use crate::tensor::Rgb8;

pub fn devices() -> Result<Vec<Device>, CameraError> {
    Ok(::cameras::devices()?)
}

pub fn name(device: &Device) -> String {
    device.name.clone()
}

pub(super) fn modes(device: &Device) -> Result<Vec<Mode<Resolution>>, CameraError> {
    let modes = ::cameras::probe(device)?.formats.into_iter().map(|format| Mode {
        format: format.resolution,
        size: [format.resolution.height as usize, format.resolution.width as usize],
        fps: format.framerate_range.max.round() as u32,
    });
    Ok(modes.collect())
}

pub struct Stream(Camera);

impl Stream {
    pub fn open(choice: CameraChoice) -> Result<Self, CameraError> {
        let device = choice.device(devices()?)?;
        let mode = choice.mode(modes(&device)?)?;
        let config = StreamConfig {
            resolution: mode.format,
            framerate: mode.fps.min(WANTED_FPS),
            // The system converts, since it knows the camera's range and colour matrix.
            pixel_format: PixelFormat::Bgra8,
        };
        Ok(Self(::cameras::open(&device, config)?))
    }

    /// `None` if no whole frame came in time.
    pub fn next_frame(&mut self, timeout: Duration) -> Result<Option<Rgb8>, CameraError> {
        let mut frame = match ::cameras::next_frame(&self.0, timeout) {
            Err(Error::Timeout) => return Ok(None),
            frame => frame?,
        };
        while let Some(newer) = ::cameras::try_next_frame(&self.0) {
            frame = newer?;
        }
        let (width, height) = (frame.width as usize, frame.height as usize);
        let is_whole = |bytes: &Vec<u8>| !bytes.is_empty() && bytes.len() == width * height * 3;
        let bytes = ::cameras::to_rgb8(&frame).ok().filter(is_whole);
        Ok(bytes.map(|bytes| Rgb8 { width, height, bytes }))
    }
}

impl From<Error> for CameraError {
    fn from(error: Error) -> Self {
        match error {
            Error::PermissionDenied => Self::Denied,
            Error::DeviceInUse => Self::Busy,
            Error::DeviceNotFound(_) | Error::StreamEnded => Self::Unplugged,
            Error::FormatNotSupported => Self::NoFormat,
            // Media Foundation's reasons arrive only as codes in the text.
            other => match other.to_string().to_uppercase() {
                text if text.contains("0X80070005") => Self::Denied,
                text if text.contains("0XC00D3704") => Self::Busy,
                text if text.contains("0XC00D3EA2") => Self::Unplugged,
                _ => Self::Other(other.to_string()),
            },
        }
    }
}
