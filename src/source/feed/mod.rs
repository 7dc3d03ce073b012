//! The window's one handle on any source. All the work happens on the feed's own thread.

mod capture;
mod player;
mod state;

use std::sync::Arc;
use std::thread;

use state::Shared;

use super::clip::{self, Opened};
use super::{Axes, FeedSize, Source, SourceError, Surround};
use crate::math::tensor::Frame;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FeedOptions {
    pub axes: Option<Axes>,
    pub size: FeedSize,
}

/// With no frame and no error, the source is still opening.
#[derive(Clone, Debug, Default)]
pub struct FeedStatus {
    /// The newest good frame. It stays through an error.
    pub frame: Option<Frame>,
    /// The source's own height and width.
    pub full_size: Option<[usize; 2]>,
    /// What a crop has cut the frame from.
    pub surround: Option<Arc<Surround>>,
    pub note: Option<String>,
    pub error: Option<Arc<SourceError>>,
    /// A camera, video, animation, folder or moving pattern.
    pub live: bool,
    pub playing: bool,
    pub looping: bool,
    pub timeline: Option<Timeline>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    pub position: usize,
    /// For a video, an estimate until its end has been seen.
    pub length: usize,
    pub fps: f32,
    /// The names of a folder's files.
    pub names: Option<Arc<[String]>>,
}

/// No method blocks. Dropping the feed stops its camera or ffmpeg.
pub struct Feed(Arc<Shared>);

impl Feed {
    /// `wake` is called, from any thread, whenever the status has changed.
    pub fn open(
        source: Source,
        options: FeedOptions,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self::open_when_known(source, move |_| options, wake)
    }

    /// The same, where it may take a while to learn the options.
    pub fn open_when_known(
        source: Source,
        options: impl FnOnce(&Source) -> FeedOptions + Send + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let mirror = matches!(&source, Source::Camera(choice) if choice.mirror);
        let shared = Arc::new(Shared::new(mirror, Box::new(wake)));
        let feed = Self(shared.clone());
        thread::spawn(move || {
            let options = options(&source);
            log::info!("opening {source:?} with {options:?}");
            match clip::open(&source, options, &shared.ffmpeg) {
                Ok(Opened::Still(shot)) => shared.change(|state| state.show(Ok(shot))),
                Ok(Opened::Clip(clip)) => player::play(clip, &shared),
                Ok(Opened::Camera(choice)) => capture::capture(choice, options.size, &shared),
                Err(error) => shared.change(|state| state.show(Err(error))),
            }
        });
        feed
    }

    pub fn status(&self) -> FeedStatus {
        let state = self.0.lock();
        FeedStatus { playing: state.is_playing(), ..state.status.clone() }
    }

    /// Pausing a camera turns it off, and playing tries it again after an error.
    pub fn set_playing(&self, playing: bool) {
        self.0.change(|state| {
            let at_end =
                state.status.timeline.as_ref().is_some_and(|at| at.position + 1 >= at.length);
            if playing && at_end && !state.is_playing() {
                state.sought.get_or_insert(0);
            }
            state.play = Some(playing);
        });
    }

    pub fn set_looping(&self, on: bool) {
        self.0.change(|state| state.status.looping = on);
    }

    /// A frame past the end means the last one.
    pub fn seek(&self, frame: usize) {
        self.0.change(|state| state.sought = Some(frame));
    }

    /// Pauses and moves, around the ends if looping. A camera takes one new frame.
    pub fn step(&self, by: isize) {
        self.0.change(|state| {
            state.play = Some(false);
            state.sought = Some(state.status.timeline.as_ref().map_or(0, |timeline| {
                let from = state.sought.unwrap_or(timeline.position).min(timeline.length - 1);
                let to = (from as isize).saturating_add(by);
                let to =
                    if state.status.looping { to.rem_euclid(timeline.length as isize) } else { to };
                to.max(0) as usize
            }));
        });
    }

    /// Only a camera is mirrored.
    pub fn set_mirror(&self, on: bool) {
        self.0.change(|state| state.mirror = on);
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.0.close();
    }
}
