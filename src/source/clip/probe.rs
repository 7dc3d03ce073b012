//! What ffprobe says of a video, and the one way in which a file is handed to ffmpeg's programs.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::hdr::{Hdr, Primaries, Transfer};
use crate::base::process;
use crate::source::FileError;
use crate::source::limits::check_pixels;

/// Containers that hold their own frames. Playlists, which name other files or hosts, are left out.
const CONTAINERS: &str = "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,h264,hevc,flv,ogg,asf,mxf,ivf,nut,dv,rm,yuv4mpegpipe";

pub(super) struct VideoInfo {
    pub codec: String,
    /// As it is shown: upright, and with square pixels.
    pub size: [usize; 2],
    /// A stored pixel's width over its height.
    pub pixel_shape: f64,
    pub turn: Turn,
    pub hdr: Option<Hdr>,
    /// Frames and seconds.
    pub rate: (u32, u32),
    pub estimated_length: usize,
    /// Seconds from the start of the file to its first frame.
    pub start: f64,
    /// How many seconds before a frame a seek must aim. `None` for a stream with no timestamps.
    pub run_up: Option<f64>,
    /// ffmpeg's option for how frames are paced, which has changed its name.
    pub pacing_option: &'static str,
}

/// What sets the stored picture upright, in this order.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    pub transposes: bool,
    pub flips_x: bool,
    pub flips_y: bool,
}

/// `file:` keeps any name from being taken for an option or a protocol.
pub(super) fn add_input<'a>(command: &'a mut Command, path: &Path) -> &'a mut Command {
    let mut input = OsString::from("file:");
    input.push(path);
    command.args(["-v", "error", "-protocol_whitelist", "file", "-format_whitelist", CONTAINERS]);
    command.arg("-i").arg(input).stdin(Stdio::null())
}

pub(super) fn failed_to_start(error: io::Error) -> FileError {
    match error.kind() {
        io::ErrorKind::NotFound => FileError::NoFfmpeg,
        _ => FileError::Io(error),
    }
}

impl VideoInfo {
    pub(super) fn of(path: &Path) -> Result<Self, FileError> {
        let options =
            ["-show_format", "-show_library_versions", "-show_frames", "-read_intervals", "%+#1"];
        let (report, log) = ffprobe(path, &options)?;
        let (stream, format) = (&report["streams"][0], &report["format"]);
        let (Some(height), Some(width)) = (stream["height"].as_u64(), stream["width"].as_u64())
        else {
            return Err(FileError::NotAVideo(complaint(&log)));
        };
        check_pixels(height as usize, width as usize)?;
        let pixel_shape = fraction(&stream["sample_aspect_ratio"]).unwrap_or(1.0);
        let mut size = [height as usize, ((width as f64 * pixel_shape).round() as usize).max(1)];
        check_pixels(size[0], size[1])?;
        // What the first frame says overrules what the container says.
        let sources = [&report["frames"][0], stream];
        let turn = side_data(sources, "displaymatrix").and_then(Turn::of).unwrap_or_default();
        if turn.transposes {
            size.reverse();
        }
        let rate =
            ratio(&stream["avg_frame_rate"]).or(ratio(&stream["r_frame_rate"])).unwrap_or((25, 1));
        let frames = match number(&stream["duration"]).or(number(&format["duration"])) {
            Some(seconds) => seconds * f64::from(rate.0) / f64::from(rate.1),
            // Browsers record without a duration.
            None => number(&ffprobe(path, &["-count_packets"])?.0["streams"][0]["nb_read_packets"])
                .unwrap_or(1.0),
        };
        let run_up = match format["format_name"].as_str() {
            Some("h264" | "hevc" | "m4v" | "mpegvideo") => None,
            // With no index, a seek lands between key frames, and decoding begins at the next.
            Some("mpegts" | "mpeg") => Some(12.0),
            _ => Some(0.0),
        };
        let start = number(&stream["start_time"]).zip(number(&format["start_time"]));
        let major_version = |name: &str| {
            let mut libraries = report["library_versions"].as_array()?.iter();
            libraries.find(|library| library["name"] == name)?["major"].as_u64()
        };
        let is_before_6 = major_version("libavformat").is_some_and(|major| major < 60);
        Ok(Self {
            codec: stream["codec_name"].as_str().unwrap_or("unknown").to_owned(),
            size,
            pixel_shape,
            turn,
            hdr: hdr(sources),
            pacing_option: if is_before_6 { "-vsync" } else { "-fps_mode" },
            rate,
            estimated_length: (frames.round() as u32).max(1) as usize,
            run_up,
            start: start.map_or(0.0, |(stream, file)| stream - file),
        })
    }

    pub(super) fn fps(&self) -> f64 {
        f64::from(self.rate.0) / f64::from(self.rate.1)
    }
}

impl Turn {
    /// From ffprobe's print of a display matrix, which takes (x, y) to (ax + cy, bx + dy).
    fn of(matrix: &Value) -> Option<Self> {
        let numbers = matrix.as_str()?.split_whitespace().filter_map(|word| word.parse().ok());
        let [a, b, _, c, d, ..]: [i64; 9] = numbers.collect::<Vec<_>>().try_into().ok()?;
        Some(match b.abs() > a.abs() {
            true => Self { transposes: true, flips_x: c < 0, flips_y: b < 0 },
            false => Self { transposes: false, flips_x: a < 0, flips_y: d < 0 },
        })
    }
}

fn hdr(sources: [&Value; 2]) -> Option<Hdr> {
    // Either the stream or the container may be the only one to say so.
    let says = |key: &str, name: &str| sources.iter().any(|source| source[key] == name);
    let transfer = if says("color_transfer", "arib-std-b67") {
        Transfer::Hlg
    } else if says("color_transfer", "smpte2084") {
        let content = side_data(sources, "max_content").and_then(Value::as_f64);
        let screen = side_data(sources, "max_luminance").and_then(fraction);
        let peak = content.filter(|&nits| nits > 0.0).or(screen);
        Transfer::Pq { peak_nits: peak.map(|nits| nits as f32) }
    } else {
        return None;
    };
    let primaries = if says("color_primaries", "bt709") {
        Primaries::Bt709
    } else if says("color_primaries", "smpte432") {
        Primaries::DisplayP3
    } else {
        Primaries::Bt2020
    };
    Some(Hdr { transfer, primaries })
}

fn side_data<'a>(sources: [&'a Value; 2], key: &str) -> Option<&'a Value> {
    let lists = sources.into_iter().filter_map(|source| source["side_data_list"].as_array());
    lists.flatten().find_map(|data| data.get(key))
}

/// The report on the first video stream, and the log.
fn ffprobe(path: &Path, options: &[&str]) -> Result<(Value, String), FileError> {
    let output = add_input(&mut process::command(ffmpeg_sidecar::ffprobe::ffprobe_path()), path)
        .args(["-select_streams", "V:0", "-show_streams", "-of", "json"])
        .args(options)
        .output()
        .map_err(failed_to_start)?;
    let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok((report, String::from_utf8_lossy(&output.stderr).into_owned()))
}

fn number(value: &Value) -> Option<f64> {
    value.as_str()?.parse().ok()
}

/// Of two positive numbers, as in `30000/1001` or `4:3`.
fn ratio(value: &Value) -> Option<(u32, u32)> {
    let (above, below) = value.as_str()?.split_once(['/', ':'])?;
    Some((above.parse().ok()?, below.parse().ok()?))
        .filter(|&(above, below)| above > 0 && below > 0)
}

fn fraction(value: &Value) -> Option<f64> {
    ratio(value).map(|(above, below)| f64::from(above) / f64::from(below))
}

/// ffprobe's first message, without the address or file name in front.
fn complaint(log: &str) -> String {
    match log.lines().next() {
        None => "it has no video stream".into(),
        Some(line) if line.contains("whitelist") => "its format is not a video container".into(),
        Some(line) => line.rsplit([']', ':']).next().unwrap_or(line).trim().into(),
    }
}
