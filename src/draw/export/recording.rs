//! Pictures over time, as a GIF or, through the user's ffmpeg, as an MP4.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use image::RgbaImage;

use super::cannot_write;
use super::drawn_frames::DrawnFrames;
use crate::base::files::{self, PendingFile};
use crate::base::process;

const VIDEO_FPS: f64 = 30.0;

/// Dropping it unfinished leaves no file.
pub struct Recording {
    encoder: Encoder,
    drawn: Option<DrawnFrames>,
    pending: PendingFile,
    path: PathBuf,
    /// The time so far, and the ticks of the encoder's clock that have been written.
    length: Duration,
    ticks: u64,
    video_fps: f64,
}

enum Encoder {
    Gif(gif::Encoder<BufWriter<File>>),
    Video(Ffmpeg),
}

struct Ffmpeg(Child);

impl Recording {
    /// Every picture must be `[width, height]`.
    pub fn start(path: &Path, size: [usize; 2]) -> Result<Self> {
        Self::start_at_rate(path, size, VIDEO_FPS)
    }

    /// The same, with the frames a second that an MP4 has.
    pub fn start_at_rate(path: &Path, size: [usize; 2], video_fps: f64) -> Result<Self> {
        let pending = PendingFile::new(path).with_context(|| cannot_write(path))?;
        let encoder = match &*files::extension(path) {
            "gif" => {
                let out = BufWriter::new(pending.file().try_clone()?);
                let mut encoder =
                    gif::Encoder::new(out, size[0].try_into()?, size[1].try_into()?, &[])?;
                encoder.set_repeat(gif::Repeat::Infinite)?;
                Encoder::Gif(encoder)
            }
            "mp4" => Encoder::Video(Ffmpeg::start(pending.path(), size, video_fps)?),
            _ => bail!("{}: a recording must be a .gif or an .mp4", path.display()),
        };
        Ok(Self {
            encoder,
            drawn: None,
            pending,
            path: path.to_owned(),
            length: Duration::ZERO,
            ticks: 0,
            video_fps,
        })
    }

    /// For flat colours that mostly hold still, and not for photos.
    pub fn of_drawings(self) -> Self {
        Self { drawn: Some(DrawnFrames::default()), ..self }
    }

    /// A picture too brief for the format is left out, and the next one lasts longer.
    pub fn push(&mut self, mut picture: RgbaImage, shown_for: Duration) -> Result<()> {
        self.length += shown_for;
        let rate = if let Encoder::Gif(_) = self.encoder { 100.0 } else { self.video_fps };
        let ticks = (self.length.as_secs_f64() * rate).round() as u64 - self.ticks;
        let written = match &mut self.encoder {
            // Browsers slow down anything under two hundredths of a second.
            Encoder::Gif(_) if ticks < 2 => return Ok(()),
            Encoder::Gif(encoder) => {
                let (width, height) = picture.dimensions();
                let frame = match &mut self.drawn {
                    Some(drawn) => drawn.next(&picture),
                    None => {
                        gif::Frame::from_rgba_speed(width as u16, height as u16, &mut picture, 30)
                    }
                };
                encoder
                    .write_frame(&gif::Frame { delay: ticks.min(u16::MAX.into()) as u16, ..frame })
                    .map_err(Into::into)
            }
            Encoder::Video(ffmpeg) => (0..ticks).try_for_each(|_| ffmpeg.write(&picture)),
        };
        self.ticks += ticks;
        written.with_context(|| cannot_write(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        let finish = || {
            ensure!(self.ticks > 0, "nothing was recorded");
            match self.encoder {
                Encoder::Gif(encoder) => encoder.into_inner()?.flush()?,
                Encoder::Video(mut ffmpeg) => ffmpeg.finish()?,
            }
            Ok(self.pending.commit()?)
        };
        finish().with_context(|| cannot_write(&self.path))
    }
}

impl Ffmpeg {
    fn start(path: &Path, [width, height]: [usize; 2], fps: f64) -> Result<Self> {
        let mut output = std::ffi::OsString::from("file:");
        output.push(path);
        let child = process::command(ffmpeg_sidecar::paths::ffmpeg_path())
            .args(["-loglevel", "error", "-y", "-f", "rawvideo", "-pix_fmt", "rgba"])
            .args(["-s", &format!("{width}x{height}"), "-r", &fps.to_string(), "-i", "-"])
            // Players expect 4:2:0, which needs even sides. Untold, they guess the colour matrix.
            .args(["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709"])
            .args(["-pix_fmt", "yuv420p", "-colorspace", "bt709", "-color_range", "tv"])
            .args(["-preset", "veryfast", "-f", "mp4"])
            .arg(output)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn();
        Ok(Self(
            child.context("recording a video needs ffmpeg (https://ffmpeg.org); a GIF does not")?,
        ))
    }

    fn write(&mut self, picture: &RgbaImage) -> Result<()> {
        let written = self.0.stdin.as_mut().context("ffmpeg has ended")?.write_all(picture);
        // If it stopped reading, its own complaint says why.
        written.or_else(|error| self.finish().and(Err(error.into())))
    }

    fn finish(&mut self) -> Result<()> {
        self.0.stdin = None;
        let complaint =
            self.0.stderr.take().map(std::io::read_to_string).transpose()?.unwrap_or_default();
        ensure!(self.0.wait()?.success(), "ffmpeg failed: {}", complaint.trim());
        Ok(())
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        // Both fail harmlessly if it has already ended.
        let _ = (self.0.kill(), self.0.wait());
    }
}
