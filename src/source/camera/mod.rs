//! Webcams: V4L2 on Linux, and the system's own API elsewhere.

cfg_select! {
    target_os = "linux" => {
        mod pixels;
        mod v4l2;
        use v4l2 as platform;
    }
    _ => {
        mod native;
        use native as platform;
    }
}

pub(super) use platform::Stream;
use serde::{Deserialize, Serialize};

use super::{CameraError, SourceError};

const DEFAULT_SIZE: [usize; 2] = [720, 1280];
const WANTED_FPS: u32 = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CameraChoice {
    /// A position in the list from [`cameras`].
    pub index: usize,
    /// Height and width. The camera's nearest size is used, and `None` asks for 720p.
    pub size: Option<[usize; 2]>,
    pub mirror: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CameraInfo {
    pub index: usize,
    pub name: String,
    /// Heights and widths, smallest first.
    pub sizes: Vec<[usize; 2]>,
}

/// One way in which a camera can stream.
struct Mode<Format> {
    format: Format,
    size: [usize; 2],
    fps: u32,
}

/// Never starts a stream. With no camera, the list is empty.
pub fn cameras() -> Result<Vec<CameraInfo>, SourceError> {
    let devices = platform::devices().map_err(SourceError::CameraList)?;
    let describe = |(index, device)| {
        let modes = platform::modes(device).unwrap_or_default();
        let mut sizes: Vec<_> = modes.iter().map(|mode| mode.size).collect();
        sizes.sort_by_key(|&[height, width]| (height * width, width));
        sizes.dedup();
        CameraInfo { index, name: platform::name(device), sizes }
    };
    Ok(devices.iter().enumerate().map(describe).collect())
}

impl CameraChoice {
    fn device<Device>(self, devices: Vec<Device>) -> Result<Device, CameraError> {
        let last = devices.len().checked_sub(1).ok_or(CameraError::NoneFound)?;
        devices.into_iter().nth(self.index).ok_or(CameraError::NoSuch { last })
    }

    /// The nearest size, then the smoothest, then the first listed. USB cameras often reach
    /// 30 fps only in MJPEG.
    fn mode<Format>(self, modes: Vec<Mode<Format>>) -> Result<Mode<Format>, CameraError> {
        let [height, width] = self.size.unwrap_or(DEFAULT_SIZE);
        let cost = |mode: &Mode<Format>| {
            let distance =
                mode.size[0].abs_diff(height).saturating_add(mode.size[1].abs_diff(width));
            (distance, WANTED_FPS.saturating_sub(mode.fps))
        };
        modes.into_iter().min_by_key(cost).ok_or(CameraError::NoFormat)
    }

    /// For Windows, where `cameras` opens the first mode of a size whatever its rate. Unless a
    /// size was chosen, sizes that would stutter are passed over.
    #[cfg(any(test, not(target_os = "linux")))]
    fn first_of_each_size<Format>(self, mut modes: Vec<Mode<Format>>) -> Vec<Mode<Format>> {
        let mut sizes = std::collections::HashSet::new();
        modes.retain(|mode| sizes.insert(mode.size));
        let is_smooth = |mode: &Mode<Format>| mode.fps >= 24;
        if self.size.is_none() && modes.iter().any(is_smooth) {
            modes.retain(is_smooth);
        }
        modes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_size_wins_and_then_the_smoothest_format() {
        let chosen = |size| {
            let modes = [
                ("yuyv", [480, 640], 30),
                ("yuyv", [720, 1280], 10),
                ("mjpeg", [480, 640], 60),
                ("mjpeg", [720, 1280], 30),
            ];
            let modes = modes.map(|(format, size, fps)| Mode { format, size, fps });
            let mode = CameraChoice { size, ..CameraChoice::default() }.mode(modes.into()).unwrap();
            (mode.format, mode.size)
        };
        assert_eq!(chosen(None), ("mjpeg", [720, 1280]));
        assert_eq!(chosen(Some([400, 600])), ("yuyv", [480, 640]));
    }

    #[test]
    fn where_only_first_modes_open_the_default_is_one_that_is_smooth() {
        let chosen = |size, small_fps| {
            let modes = [([720, 1280], 10), ([480, 640], small_fps), ([720, 1280], 30)];
            let modes = modes.map(|(size, fps)| Mode { format: (), size, fps });
            let choice = CameraChoice { size, ..CameraChoice::default() };
            let mode = choice.mode(choice.first_of_each_size(modes.into())).unwrap();
            (mode.size, mode.fps)
        };
        assert_eq!(chosen(None, 30), ([480, 640], 30));
        assert_eq!(chosen(None, 15), ([720, 1280], 10));
        assert_eq!(chosen(Some([720, 1280]), 30), ([720, 1280], 10));
    }
}
