//! Video, decoded by the user's ffmpeg into a pipe. While nothing reads the pipe, ffmpeg sleeps.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::probe::{Probe, add_input, failed_to_start};
use super::{Clip, Shot};
use crate::process;
use crate::source::limits::allocate;
use crate::source::{FeedSize, FileError, SourceError, Timeline};
use crate::tensor::{Rgb8, Shape};

/// Reading past this many frames is quicker than starting ffmpeg again.
const MAX_SKIP: usize = 12;

/// The running ffmpeg, shared so that another thread can stop it in the middle of a long seek.
#[derive(Default)]
pub struct Ffmpeg(Mutex<Option<Child>>);

impl Ffmpeg {
    fn child(&self) -> MutexGuard<'_, Option<Child>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does not wait.
    pub fn kill(&self) {
        if let Some(child) = &mut *self.child() {
            child.kill().ok();
        }
    }

    fn replace(&self, new: Option<Child>) {
        self.kill();
        let old = std::mem::replace(&mut *self.child(), new);
        if let Some(mut old) = old {
            old.wait().ok();
        }
    }
}

pub struct Video {
    path: PathBuf,
    probe: Probe,
    size: [usize; 2],
    ffmpeg: Arc<Ffmpeg>,
    /// The pipe, and the number of the next frame in it.
    pipe: Option<(ChildStdout, usize)>,
}

impl Video {
    pub fn open(path: &Path, size: FeedSize, ffmpeg: Arc<Ffmpeg>) -> Result<Self, SourceError> {
        let probe = Probe::of(path).map_err(|cause| cause.of(path))?;
        let size = size.of(Shape::new(1, 3, probe.size[0], probe.size[1]))?;
        Ok(Self { path: path.to_owned(), probe, size, ffmpeg, pipe: None })
    }

    fn start_at(&self, position: usize) -> Result<ChildStdout, FileError> {
        self.path.metadata()?;
        let mut command = process::command(ffmpeg_sidecar::paths::ffmpeg_path());
        // A little early, so that rounded timestamps cannot skip the frame.
        let time = self.probe.start + (position as f64 - 0.25) / self.probe.fps();
        let trim = match self.probe.run_up {
            Some(run_up) if position > 0 && time > run_up => {
                command.args(["-ss", &format!("{:.6}", time - run_up)]);
                format!("start={run_up}")
            }
            _ => format!("start_frame={position}"),
        };
        // Renumbering keeps ffmpeg from repeating or dropping frames to even out their rate.
        let ([height, width], (frames, seconds)) = (self.size, self.probe.rate);
        let filters = format!(
            "trim={trim},settb={seconds}/{frames},setpts=N,scale={width}:{height}:flags=bilinear+accurate_rnd"
        );
        let mut child = add_input(&mut command, &self.path)
            .args(["-map", "0:V:0", "-vf", &filters, "-r", &format!("{frames}/{seconds}")])
            .args(["-f", "rawvideo", "-pix_fmt", "rgb24", "pipe:1"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed_to_start)?;
        let pipe = child.stdout.take().expect("the output is piped");
        self.ffmpeg.replace(Some(child));
        Ok(pipe)
    }

    fn decode(&mut self, position: usize) -> Result<Option<Shot>, FileError> {
        let (mut pipe, next) = match self.pipe.take() {
            Some((pipe, next)) if (next..next + MAX_SKIP).contains(&position) => (pipe, next),
            _ => (self.start_at(position)?, position),
        };
        let [height, width] = self.size;
        let mut bytes = allocate(height * width * 3)?;
        if (next..=position).any(|_| pipe.read_exact(&mut bytes).is_err()) {
            self.ffmpeg.replace(None);
            return Ok(None);
        }
        self.pipe = Some((pipe, position + 1));
        let frame = Rgb8 { width, height, bytes }.into();
        Ok(Some(Shot { frame, full_size: self.probe.size, note: None, delay: None }))
    }
}

impl Clip for Video {
    fn timeline(&self, position: usize) -> Timeline {
        let (length, fps) = (self.probe.estimated_length, self.probe.fps() as f32);
        Timeline { position, length, fps, names: None }
    }

    fn first(&mut self) -> Result<Shot, SourceError> {
        let shot = self.decode(0).map_err(|cause| cause.of(&self.path))?;
        let cause = || format!("ffmpeg gets no frames from its {} video", self.probe.codec);
        shot.ok_or_else(|| FileError::Undecodable(cause()).of(&self.path))
    }

    fn shot(&mut self, position: usize) -> Result<Option<Shot>, SourceError> {
        match position {
            0 => self.first().map(Some),
            _ => self.decode(position).map_err(|cause| cause.of(&self.path)),
        }
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        self.ffmpeg.replace(None);
    }
}
