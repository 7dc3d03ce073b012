//! AVFoundation on macOS and Media Foundation on Windows, through the `cameras` crate.

use std::io;
use std::time::Duration;

use ::cameras::{Camera, Device, Error, PixelFormat, Resolution, StreamConfig};

use super::{CameraChoice, Mode, WANTED_FPS};
use crate::math::tensor::Rgb8;
use crate::source::CameraError;

pub(super) fn devices() -> Result<Vec<Device>, CameraError> {
    Ok(::cameras::devices()?)
}

pub(super) fn name(device: &Device) -> String {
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

pub(crate) struct Stream(Camera);

impl Stream {
    pub(crate) fn open(choice: CameraChoice) -> Result<Self, CameraError> {
        let device = choice.device(devices()?)?;
        let mut modes = modes(&device)?;
        if cfg!(windows) {
            modes = choice.first_of_each_size(modes);
        }
        let mode = choice.mode(modes)?;
        let config = StreamConfig {
            resolution: mode.format,
            framerate: mode.fps.min(WANTED_FPS),
            // The system converts, since it knows the camera's range and colour matrix.
            pixel_format: PixelFormat::Bgra8,
        };
        Ok(Self(::cameras::open(&device, config)?))
    }

    /// `None` if no whole frame came in time.
    pub(crate) fn next_frame(&mut self, timeout: Duration) -> Result<Option<Rgb8>, CameraError> {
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
            Error::Backend { platform: "windows", message } => from_windows(message),
            other => Self::Other(other.to_string()),
        }
    }
}

/// `cameras` passes on Windows' message, in the user's language, and drops its code. So the
/// message is compared with what Windows says for each code that we know.
fn from_windows(message: String) -> CameraError {
    const E_ACCESSDENIED: u32 = 0x8007_0005;
    const E_SHARING_VIOLATION: u32 = 0x8007_0020;
    const MF_E_HW_MFT_FAILED_START_STREAMING: u32 = 0xc00d_3704;
    const MF_E_VIDEO_RECORDING_DEVICE_INVALIDATED: u32 = 0xc00d_3ea2;
    const MF_E_VIDEO_RECORDING_DEVICE_PREEMPTED: u32 = 0xc00d_3ea3;
    const MF_E_VIDEO_DEVICE_LOCKED: u32 = 0xc00d_4e24;

    let is = |code: u32| {
        let known = io::Error::from_raw_os_error(code as i32).to_string();
        let words = known.split(" (os error").next().unwrap_or_default();
        !words.is_empty() && message.contains(words)
    };
    let busy = [
        E_SHARING_VIOLATION,
        MF_E_HW_MFT_FAILED_START_STREAMING,
        MF_E_VIDEO_RECORDING_DEVICE_PREEMPTED,
        MF_E_VIDEO_DEVICE_LOCKED,
    ];
    if is(E_ACCESSDENIED) {
        CameraError::Denied
    } else if busy.into_iter().any(is) {
        CameraError::Busy
    } else if is(MF_E_VIDEO_RECORDING_DEVICE_INVALIDATED) {
        CameraError::Unplugged
    } else if message.is_empty() {
        CameraError::Other("Windows gives no reason; another program may be using it".into())
    } else {
        CameraError::Other(message)
    }
}
