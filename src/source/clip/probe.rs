//! What ffprobe says of a video, and the one way in which a file is handed to ffmpeg's programs.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::process;
use crate::source::FileError;
use crate::source::limits::check_pixels;

/// Containers that hold their own frames. Playlists, which name other files or hosts, are left out.
const CONTAINERS: &str = "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,h264,hevc,flv,ogg,asf,mxf,ivf,nut,dv,rm,yuv4mpegpipe";

pub struct Probe {
    pub codec: String,
    /// Upright: after the rotation that a phone records.
    pub size: [usize; 2],
    /// Frames and seconds.
    pub rate: (u32, u32),
    pub estimated_length: usize,
    /// Seconds from the start of the file to its first frame.
    pub start: f64,
    /// How many seconds before a frame a seek must aim. `None` for a stream with no timestamps.
    pub run_up: Option<f64>,
}

/// `file:` keeps any name from being taken for an option or a protocol.
pub fn add_input<'a>(command: &'a mut Command, path: &Path) -> &'a mut Command {
    let mut input = OsString::from("file:");
    input.push(path);
    command.args(["-v", "error", "-protocol_whitelist", "file", "-format_whitelist", CONTAINERS]);
    command.arg("-i").arg(input).stdin(Stdio::null())
}

pub fn failed_to_start(error: io::Error) -> FileError {
    match error.kind() {
        io::ErrorKind::NotFound => FileError::NoFfmpeg,
        _ => FileError::Io(error),
    }
}

impl Probe {
    pub fn of(path: &Path) -> Result<Self, FileError> {
        let (report, log) = ffprobe(path, &["-show_format"])?;
        let (stream, format) = (&report["streams"][0], &report["format"]);
        let (Some(height), Some(width)) = (stream["height"].as_u64(), stream["width"].as_u64())
        else {
            return Err(FileError::NotAVideo(complaint(&log)));
        };
        let mut size = [height as usize, width as usize];
        check_pixels(size[0], size[1])?;
        let mut side_data = stream["side_data_list"].as_array().into_iter().flatten();
        let degrees = side_data.find_map(|data| data["rotation"].as_i64()).unwrap_or(0);
        if degrees.rem_euclid(180) == 90 {
            size.reverse();
        }
        let rate =
            rate(&stream["avg_frame_rate"]).or(rate(&stream["r_frame_rate"])).unwrap_or((25, 1));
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
        Ok(Self {
            codec: stream["codec_name"].as_str().unwrap_or("unknown").to_owned(),
            size,
            rate,
            estimated_length: (frames.round() as u32).max(1) as usize,
            run_up,
            start: start.map_or(0.0, |(stream, file)| stream - file),
        })
    }

    pub fn fps(&self) -> f64 {
        f64::from(self.rate.0) / f64::from(self.rate.1)
    }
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

fn rate(value: &Value) -> Option<(u32, u32)> {
    let (frames, seconds) = value.as_str()?.split_once('/')?;
    Some((frames.parse().ok()?, seconds.parse().ok()?))
        .filter(|&(frames, seconds)| frames > 0 && seconds > 0)
}

/// ffprobe's first message, without the address or file name in front.
fn complaint(log: &str) -> String {
    match log.lines().next() {
        None => "it has no video stream".into(),
        Some(line) if line.contains("whitelist") => "its format is not a video container".into(),
        Some(line) => line.rsplit([']', ':']).next().unwrap_or(line).trim().into(),
    }
}
