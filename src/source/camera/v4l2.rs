//! Linux's camera interface.

use std::os::fd::AsRawFd;
use std::time::Duration;
use std::{fs, io};

use linuxvideo::format::{Format, FrameIntervals, FrameSizes, PixFormat, PixelFormat};
use linuxvideo::stream::ReadStream;
use linuxvideo::{BufType, CapabilityFlags, Device, Fract};

use super::pixels::{ColourSpace, Encoding, Packing};
use super::{CameraChoice, Mode, WANTED_FPS};
use crate::source::CameraError;
use crate::math::tensor::Rgb8;

/// Offered for a device that takes any size within a range.
const USUAL_SIZES: [[u32; 2]; 4] = [[240, 320], [480, 640], [720, 1280], [1080, 1920]];

/// The nodes that capture video, in the order of their numbers. A webcam has others for metadata.
pub(super) fn devices() -> Result<Vec<Device>, CameraError> {
    let number =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("video")?.parse().ok();
    let mut numbers: Vec<u32> = fs::read_dir("/dev")?.flatten().filter_map(number).collect();
    numbers.sort();
    let (mut devices, mut refusal) = (Vec::new(), None);
    for number in numbers {
        match Device::open(format!("/dev/video{number}")).map_err(CameraError::from) {
            Ok(device) if captures_video(&device) => devices.push(device),
            Err(error @ (CameraError::Denied | CameraError::Busy)) => refusal = Some(error),
            _ => {}
        }
    }
    refusal.filter(|_| devices.is_empty()).map_or(Ok(devices), Err)
}

fn captures_video(device: &Device) -> bool {
    let needed = CapabilityFlags::VIDEO_CAPTURE | CapabilityFlags::STREAMING;
    device.capabilities().is_ok_and(|all| all.device_capabilities().contains(needed))
}

/// From sysfs: drivers cut long names in the middle of a character, on which `linuxvideo` panics.
pub(super) fn name(device: &Device) -> String {
    let node = device.path().unwrap_or_default();
    let file =
        std::path::Path::new("/sys/class/video4linux").join(node.file_name().unwrap_or_default());
    match fs::read(file.join("name")) {
        Ok(name) => String::from_utf8_lossy(&name).trim().to_owned(),
        Err(_) => node.display().to_string(),
    }
}

/// The device's present format comes first, so that a choice made with `v4l2-ctl` is kept.
pub(super) fn modes(device: &Device) -> Result<Vec<Mode<PixelFormat>>, CameraError> {
    let present = present_format(device)?;
    let formats = device
        .formats(BufType::VIDEO_CAPTURE)
        .map(|format| format.map(|format| format.pixel_format()));
    let mut formats = formats.collect::<io::Result<Vec<_>>>()?;
    formats.retain(|format| Packing::of(format.as_fourcc()).is_some());
    formats
        .sort_by_key(|&format| (format != present.pixel_format(), Packing::of(format.as_fourcc())));
    let mut modes = Vec::new();
    for format in formats {
        let sizes = match device.frame_sizes(format) {
            Ok(FrameSizes::Discrete(sizes)) => {
                sizes.iter().map(|size| [size.height(), size.width()]).collect()
            }
            Ok(range) => {
                let clamp = |[height, width]: [u32; 2]| {
                    [
                        height.min(range.max_height()).max(range.min_height()),
                        width.min(range.max_width()).max(range.min_width()),
                    ]
                };
                USUAL_SIZES.map(clamp).to_vec()
            }
            Err(_) => vec![[present.height(), present.width()]],
        };
        modes.extend(sizes.into_iter().map(|[height, width]| {
            let fps = device.frame_intervals(format, width, height).map_or(WANTED_FPS, highest_rate);
            Mode { format, size: [height as usize, width as usize], fps }
        }));
    }
    Ok(modes)
}

/// Compared as floats: `linuxvideo` panics on the 0/0 that some drivers list.
fn highest_rate(intervals: FrameIntervals) -> u32 {
    let rate = |interval: &Fract| interval.as_f32().recip().round() as u32;
    match intervals {
        FrameIntervals::Discrete(all) => all.iter().map(|one| rate(one.fract())).max().unwrap_or(0),
        range => rate(&range.min()),
    }
}

fn present_format(device: &Device) -> Result<PixFormat, CameraError> {
    match device.format(BufType::VIDEO_CAPTURE)? {
        Format::VideoCapture(format) => Ok(format),
        _ => Err(CameraError::NoFormat),
    }
}

pub(crate) struct Stream {
    buffers: ReadStream,
    encoding: Encoding,
}

impl Stream {
    pub(crate) fn open(choice: CameraChoice) -> Result<Self, CameraError> {
        let device = choice.device(devices()?)?;
        let mode = choice.mode(modes(&device)?)?;
        let wanted = (mode.size[1] as u32, mode.size[0] as u32, mode.format);
        let format = match present_format(&device)? {
            present if (present.width(), present.height(), present.pixel_format()) == wanted => {
                present
            }
            _ => PixFormat::new(wanted.0, wanted.1, wanted.2),
        };
        let capture = device.video_capture(format)?;
        // A driver with a fixed rate refuses this.
        capture.set_frame_interval(Fract::new(1, WANTED_FPS)).ok();
        // A driver may grant something other than what was asked for.
        let granted = capture.format();
        let encoding = Encoding {
            packing: Packing::of(granted.pixel_format().as_fourcc())
                .ok_or(CameraError::NoFormat)?,
            width: granted.width() as usize,
            height: granted.height() as usize,
            bytes_per_line: granted.bytes_per_line() as usize,
            colours: colours(&capture)?,
        };
        Ok(Self { buffers: capture.into_stream()?, encoding })
    }

    /// `None` if no whole frame came in time.
    pub(crate) fn next_frame(&mut self, timeout: Duration) -> Result<Option<Rgb8>, CameraError> {
        let mut request =
            libc::pollfd { fd: self.buffers.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `request` is one valid `pollfd`.
        if unsafe { libc::poll(&mut request, 1, timeout.as_millis() as i32) } < 1 {
            return Ok(None);
        }
        // Copied out, so that the driver has both of its buffers while this one is converted.
        match self.buffers.dequeue(|buffer| Ok((!buffer.is_error()).then(|| buffer.to_vec()))) {
            Ok(bytes) => Ok(bytes.and_then(|bytes| self.encoding.decode(&bytes))),
            // V4L2 allows EIO for a passing fault, such as a lost signal. One that lasts is silence.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EIO | libc::EINTR)) => {
                std::thread::sleep(timeout);
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// `struct v4l2_format`, for the colour fields that `linuxvideo` keeps to itself.
#[repr(C)]
struct RawFormat {
    buffer_type: u32,
    union_alignment: [usize; 0],
    pix: [u32; 50],
}

fn colours(device: &impl AsRawFd) -> io::Result<ColourSpace> {
    const VIDIOC_G_FMT: libc::Ioctl = libc::_IOWR::<RawFormat>(b'V' as u32, 4);
    const VIDEO_CAPTURE: u32 = 1;
    let mut format = RawFormat { buffer_type: VIDEO_CAPTURE, union_alignment: [], pix: [0; 50] };
    // SAFETY: the request encodes the size of `format`, and the kernel writes no more than that.
    if unsafe { libc::ioctl(device.as_raw_fd(), VIDIOC_G_FMT, &mut format) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let [_, _, _, _, _, _, colorspace, _, _, ycbcr_enc, quantization, ..] = format.pix;
    // The numbers, and what a default of 0 stands for, are those of linux/videodev2.h.
    let weights = match (ycbcr_enc, colorspace) {
        (2 | 4, _) | (0, 3 | 12) => ColourSpace::BT709,
        (6 | 7, _) | (0, 10) => ColourSpace::BT2020,
        (8, _) | (0, 2) => ColourSpace::SMPTE240,
        _ => ColourSpace::BT601,
    };
    Ok(ColourSpace { weights, full_range: matches!((quantization, colorspace), (1, _) | (0, 7)) })
}

impl From<io::Error> for CameraError {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) => Self::Denied,
            Some(libc::EBUSY) => Self::Busy,
            Some(libc::ENOSPC) => Self::Bandwidth,
            Some(libc::ENODEV | libc::ENXIO) => Self::Unplugged,
            _ => Self::Other(error.to_string()),
        }
    }
}
