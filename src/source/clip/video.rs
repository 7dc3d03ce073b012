//! Video, decoded by the user's ffmpeg into a pipe. While nothing reads the pipe, ffmpeg sleeps.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::hdr::ToneMap;
use super::probe::{VideoInfo, add_input, failed_to_start};
use super::{Clip, Shot};
use crate::base::process;
use crate::math::tensor::{Rgb8, Shape};
use crate::source::limits::allocate;
use crate::source::{FeedSize, FileError, SourceError, Timeline};

/// Reading past this many frames is quicker than starting ffmpeg again.
const MAX_SKIP: usize = 12;

/// The running ffmpeg, shared so that another thread can stop it in the middle of a long seek.
#[derive(Default)]
pub(crate) struct Ffmpeg(Mutex<Option<Child>>);

impl Ffmpeg {
    fn child(&self) -> MutexGuard<'_, Option<Child>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does not wait.
    pub(crate) fn kill(&self) {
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

pub(super) struct Video {
    path: PathBuf,
    probe: VideoInfo,
    /// Of what ffmpeg gives, and of what is made of that.
    size: [usize; 2],
    wanted: FeedSize,
    tone_map: Option<ToneMap>,
    ffmpeg: Arc<Ffmpeg>,
    /// The pipe, and the number of the next frame in it.
    pipe: Option<(ChildStdout, usize)>,
}

impl Video {
    pub(super) fn open(
        path: &Path,
        wanted: FeedSize,
        ffmpeg: Arc<Ffmpeg>,
    ) -> Result<Self, SourceError> {
        let probe = VideoInfo::of(path).map_err(|cause| cause.of(path))?;
        let size = wanted.before_framing().of(Shape::new(1, 3, probe.size[0], probe.size[1]))?;
        let tone_map = probe.hdr.map(ToneMap::new);
        Ok(Self { path: path.to_owned(), probe, size, wanted, tone_map, ffmpeg, pipe: None })
    }

    fn start_at(&self, position: usize) -> Result<ChildStdout, FileError> {
        self.path.metadata()?;
        let mut command = process::command(ffmpeg_sidecar::paths::ffmpeg_path());
        // ffmpeg builds its filters anew when a stream changes size or turns, so none of them may
        // count frames. A cut comes a little early, so that rounded timestamps cannot skip the frame.
        let since_first = (position as f64 - 0.25) / self.probe.fps();
        let time = self.probe.start + since_first;
        let trim = match self.probe.run_up {
            _ if position == 0 => "null".to_owned(),
            Some(run_up) if time > run_up => {
                command.args(["-ss", &format!("{:.6}", time - run_up)]);
                format!("trim=start={run_up}")
            }
            // With no seek, ffmpeg counts such a stream's time from its own start.
            Some(_) => format!("trim=start={since_first:.6}"),
            None => {
                let (frames, seconds) = self.probe.rate;
                command.args(["-r", &format!("{frames}/{seconds}")]);
                format!("trim=start={since_first:.6}")
            }
        };
        let mut child = add_input(command.arg("-noautorotate"), &self.path)
            .args(["-map", "0:V:0", "-vf", &format!("{trim},{}", self.filters())])
            .args([self.probe.pacing_option, "passthrough", "-f", "rawvideo", "pipe:1"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(failed_to_start)?;
        let pipe = child.stdout.take().expect("the output is piped");
        self.ffmpeg.replace(Some(child));
        Ok(pipe)
    }

    /// From any frame of the stream to an upright one of the working size.
    fn filters(&self) -> String {
        let turn = self.probe.turn;
        let stored = |[height, width]: [usize; 2]| {
            if turn.transposes { [width, height] } else { [height, width] }
        };
        let [height, width] = stored(self.size);
        let [full_height, full_width] = stored(self.probe.size);
        // A frame of other proportions than the first gets bars, and is not stretched.
        let wider = format!("(dar*{full_height}/{full_width})");
        let fitted = |side, share: &str| {
            format!("'if(lt({share},0.97),max(1,round({side}*{share})),{side})'")
        };
        let fitted_width = fitted(width, &wider);
        let fitted_height = fitted(height, &format!("1/{wider}"));
        let (colours, format) = match self.tone_map {
            Some(_) => (":out_range=tv:out_color_matrix=bt2020", "yuv444p16le"),
            None => ("", "rgb24"),
        };
        // Without `full_chroma_int` the scaler converts by coarse tables, and white comes out as 253.
        let flags = "bilinear+accurate_rnd+full_chroma_int";
        let mut filters = vec![
            format!("scale={fitted_width}:{fitted_height}:flags={flags}{colours}"),
            format!("format={format}"),
            format!("pad={width}:{height}:-1:-1"),
        ];
        filters.extend(turn.transposes.then(|| "transpose=cclock_flip".into()));
        filters.extend(turn.flips_x.then(|| "hflip".into()));
        filters.extend(turn.flips_y.then(|| "vflip".into()));
        filters.join(",")
    }

    fn decode(&mut self, position: usize) -> Result<Option<Rgb8>, FileError> {
        let (mut pipe, next) = match self.pipe.take() {
            Some((pipe, next)) if (next..next + MAX_SKIP).contains(&position) => (pipe, next),
            _ => (self.start_at(position)?, position),
        };
        let [height, width] = self.size;
        let sample_bytes = if self.tone_map.is_some() { 2 } else { 1 };
        let mut bytes = allocate(height * width * 3 * sample_bytes)?;
        if (next..=position).any(|_| pipe.read_exact(&mut bytes).is_err()) {
            self.ffmpeg.replace(None);
            return Ok(None);
        }
        self.pipe = Some((pipe, position + 1));
        if let Some(tone_map) = &self.tone_map {
            let planes = std::mem::replace(&mut bytes, allocate(height * width * 3)?);
            tone_map.apply(planes.as_chunks().0, bytes.as_chunks_mut().0);
        }
        Ok(Some(Rgb8 { width, height, bytes }))
    }

    fn shot_at(&mut self, position: usize) -> Result<Option<Shot>, SourceError> {
        let picture = self.decode(position).map_err(|cause| cause.of(&self.path))?;
        let Some(picture) = picture else { return Ok(None) };
        let shot = Shot::scaled(picture.into(), self.probe.size, self.wanted)?;
        Ok(Some(Shot { note: self.note(), ..shot }))
    }

    fn note(&self) -> Option<String> {
        let changes = [
            self.probe.hdr.map(|_| "tone-mapped from HDR"),
            (self.probe.pixel_shape != 1.0).then_some("scaled to make its pixels square"),
        ];
        let changes: Vec<_> = changes.into_iter().flatten().collect();
        (!changes.is_empty()).then(|| changes.join(", and "))
    }
}

impl Clip for Video {
    fn timeline(&self, position: usize) -> Timeline {
        let (length, fps) = (self.probe.estimated_length, self.probe.fps() as f32);
        Timeline { position, length, fps, names: None }
    }

    fn first(&mut self) -> Result<Shot, SourceError> {
        let shot = self.shot_at(0)?;
        let cause = || format!("ffmpeg gets no frames from its {} video", self.probe.codec);
        shot.ok_or_else(|| FileError::Undecodable(cause()).of(&self.path))
    }

    fn shot(&mut self, position: usize) -> Result<Option<Shot>, SourceError> {
        match position {
            0 => self.first().map(Some),
            _ => self.shot_at(position),
        }
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        self.ffmpeg.replace(None);
    }
}
