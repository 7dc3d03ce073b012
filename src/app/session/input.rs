//! Keeps a feed open on the scene's source.

use std::sync::Arc;

use crate::base::worker::Waker;
use crate::math::tensor::Frame;
use crate::model::scene::{Feeding, Scene, Stroke, View};
use crate::source::{
    Axes, CameraChoice, Feed, FeedOptions, FeedSize, FeedStatus, Framing, Sample, Source,
    SourceError,
};

/// A larger picture is shrunk to this many pixels, unless the user asks for all of it.
pub(super) const WORKING_PIXELS: usize = 2560 * 1440;
/// The same for a network's pictures: near the size that classifiers are trained at.
const NETWORK_PIXELS: usize = 288 * 288;

pub struct Input {
    waker: Waker,
    current: Option<Opened>,
    /// A source that the user has picked. It becomes the scene's only once it gives a picture.
    candidate: Option<Opened>,
    pub status: FeedStatus,
    /// The last good frame, of this source or an earlier one.
    frame: Option<Frame>,
    painted: Option<Painted>,
    /// Only the user's own act sets this: never a scene file, a draft or an undo.
    camera_allowed: bool,
    /// Where the next feed starts.
    start: usize,
    feeds_opened: u64,
}

/// A frame, and the same with the scene's paint.
struct Painted {
    bare: Frame,
    hidden: Vec<Stroke>,
    frame: Frame,
}

struct Opened {
    source: Source,
    /// `None` once its model has been read anew, which may ask for something else.
    wish: Option<Wish>,
    feed: Feed,
}

/// What a feed is opened for.
#[derive(Clone, PartialEq)]
struct Wish {
    feeding: Feeding,
    full_size: bool,
}

impl Input {
    pub fn new(waker: &Waker, camera_allowed: bool, start: usize) -> Self {
        Self {
            waker: waker.clone(),
            current: None,
            candidate: None,
            status: FeedStatus::default(),
            frame: None,
            painted: None,
            camera_allowed,
            start,
            feeds_opened: 0,
        }
    }

    /// The source's frame, or one that stands in for it, with the scene's paint. `None` while the
    /// source opens.
    pub fn frame(&self) -> Option<Frame> {
        self.painted.as_ref().map(|painted| painted.frame.clone()).filter(|_| !self.is_waiting())
    }

    /// The source has failed, or is a camera that the user has not turned on.
    pub fn is_stand_in(&self) -> bool {
        match &self.current {
            None => self.frame.is_some(),
            // The last frame of a camera is still that camera's.
            Some(Opened { source: Source::Camera(_), .. }) if self.status.frame.is_some() => false,
            Some(_) => self.status.error.is_some(),
        }
    }

    pub(super) fn feeds_opened(&self) -> u64 {
        self.feeds_opened
    }

    fn is_waiting(&self) -> bool {
        self.current.is_some() && self.status.frame.is_none() && self.status.error.is_none()
    }

    pub fn feed(&self) -> Option<&Feed> {
        self.current.as_ref().map(|opened| &opened.feed)
    }

    /// Successive frames show the same things. Those of a folder do not.
    pub fn is_moving(&self) -> bool {
        self.status.playing
            && self.status.timeline.as_ref().is_none_or(|timeline| timeline.names.is_none())
    }

    /// The source that has yet to give a picture or an error.
    pub fn opening(&self) -> Option<&Source> {
        let current = self.current.as_ref().filter(|_| self.is_waiting());
        self.candidate.as_ref().or(current).map(|opened| &opened.source)
    }

    pub fn is_opening(&self) -> bool {
        self.opening().is_some()
    }

    pub fn is_camera_on(&self) -> bool {
        let is_camera = |opened: &Opened| matches!(opened.source, Source::Camera(_));
        let runs =
            self.status.error.is_none() && (self.status.playing || self.status.frame.is_none());
        self.candidate.as_ref().is_some_and(is_camera)
            || (runs && self.current.as_ref().is_some_and(is_camera))
    }

    pub(super) fn allow_camera(&mut self) {
        self.camera_allowed = true;
    }

    /// For a scene that has just been opened.
    pub(super) fn restart_at(&mut self, frame: usize) {
        *self = Self { feeds_opened: self.feeds_opened, ..Self::new(&self.waker, false, frame) };
    }

    pub(super) fn reopen(&mut self) {
        if let Some(opened) = &mut self.current {
            opened.wish = None;
        }
    }

    pub fn cancel(&mut self) {
        self.candidate = None;
    }

    /// Opens `source` for the user. If that fails, the scene keeps the one that it has.
    pub(super) fn try_source(&mut self, source: Source, axes: Option<Axes>, scene: &mut Scene) {
        if matches!((&source, &scene.source), (Source::Camera(_), Source::Camera(_))) {
            // One device cannot be open twice.
            (scene.source, self.current, self.camera_allowed) = (source, None, true);
        } else {
            let with_it = Scene { source: source.clone(), axes, resize: None, ..scene.clone() };
            self.candidate =
                Some(self.open(source, Wish { feeding: with_it.feeding(), full_size: false }));
        }
    }

    /// Opens what `scene` asks for and takes in the newest frame. Gives notes and errors to show.
    pub fn follow(
        &mut self,
        scene: &mut Scene,
        view: &mut View,
    ) -> Option<Result<String, Arc<SourceError>>> {
        let mut news = None;
        let verdict = self.candidate.as_ref().map(|candidate| candidate.feed.status());
        if let Some(status) =
            verdict.filter(|status| status.frame.is_some() || status.error.is_some())
        {
            let candidate = self.candidate.take().expect("it gave the verdict");
            // A folder is still worth opening if its first file is bad.
            if status.frame.is_some()
                || status.timeline.is_some_and(|timeline| timeline.names.is_some())
            {
                *scene = Scene {
                    source: candidate.source.clone(),
                    axes: candidate.wish.as_ref().and_then(|wish| wish.feeding.axes),
                    resize: None,
                    hidden: Vec::new(),
                    ..scene.clone()
                };
                *view = View {
                    zoom: Default::default(),
                    pin: None,
                    image: 0,
                    full_size: false,
                    ..view.clone()
                };
                (self.current, self.camera_allowed) = (Some(candidate), true);
                self.feeds_opened += 1;
                news = status.note.map(Ok);
            } else {
                news = status.error.map(Err);
            }
        }

        let wish = Wish { feeding: scene.feeding(), full_size: view.full_size };
        let is_camera = matches!(scene.source, Source::Camera(_));
        self.camera_allowed &= is_camera;
        let mut plays_on = false;
        if let Some(stale) = self.current.take_if(|open| {
            open.wish.as_ref() != Some(&wish)
                || unmirrored(&open.source) != unmirrored(&scene.source)
        }) {
            // A camera that the user has turned off does not come on again by being reopened.
            self.camera_allowed &= self.status.playing || self.status.frame.is_none();
            self.start = if stale.source == scene.source { view.frame } else { 0 };
            plays_on = self.status.playing;
        }
        if self.current.is_none() && (self.camera_allowed || !is_camera) {
            let opened = self.open(scene.source.clone(), wish);
            if self.start > 0 {
                opened.feed.set_playing(plays_on);
                opened.feed.seek(std::mem::take(&mut self.start));
            }
            self.current = Some(opened);
            self.feeds_opened += 1;
        }

        self.status = self.feed().map(Feed::status).unwrap_or_default();
        if let (Some(open), Source::Camera(choice)) = (&mut self.current, &scene.source)
            && open.source != scene.source
        {
            open.feed.set_mirror(choice.mirror);
            open.source = scene.source.clone();
        }
        if self.status.frame.is_some() {
            self.frame.clone_from(&self.status.frame);
            view.frame = self.status.timeline.as_ref().map_or(0, |timeline| timeline.position);
        } else if self.frame.is_none() && !self.is_opening() {
            // The layers can still be seen and edited while their source is missing.
            self.frame = Some(Sample::default().tensor().into());
        }
        self.paint(scene);
        news
    }

    /// The painted frame stays the same one while it can, so that nothing is computed again.
    fn paint(&mut self, scene: &Scene) {
        let Some(bare) = &self.frame else { return };
        if self.painted.as_ref().is_none_or(|old| !old.bare.is(bare) || old.hidden != scene.hidden)
        {
            let frame = scene.painted(bare.clone());
            self.painted =
                Some(Painted { bare: bare.clone(), hidden: scene.hidden.clone(), frame });
        }
    }

    fn open(&self, source: Source, wish: Wish) -> Opened {
        let own = wish.clone();
        let options = move |source: &Source| own.options(source);
        let feed = Feed::open_when_known(source.clone(), options, self.waker.callback());
        Opened { source, wish: Some(wish), feed }
    }
}

impl Wish {
    /// Blocks while the model is read.
    fn options(&self, source: &Source) -> FeedOptions {
        let pixels = match self.feeding.has_network() {
            _ if self.full_size => usize::MAX,
            true => NETWORK_PIXELS,
            false => WORKING_PIXELS,
        };
        let asked = self.feeding.options(source);
        let size = match asked.size {
            FeedSize::Full if !self.full_size => FeedSize::AtMost { pixels },
            FeedSize::Framed(own) => {
                FeedSize::Framed(Framing { working_pixels: Some(pixels), ..own })
            }
            size => size,
        };
        FeedOptions { size, ..asked }
    }
}

fn unmirrored(source: &Source) -> Source {
    match source {
        Source::Camera(choice) => Source::Camera(CameraChoice { mirror: false, ..*choice }),
        other => other.clone(),
    }
}
