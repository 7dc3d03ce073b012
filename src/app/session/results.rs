//! Keeps the maps on screen following the scene, and knows when they are not the scene's.

use std::sync::Arc;
use std::time::Instant;

use super::{Gesture, NOTICEABLE, Session};
use crate::math::tensor::Index;
use crate::model::evaluation::{Request, ViewData};

/// Why what is on screen is not the scene's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stale {
    #[error("the maps are still being computed")]
    Computing,
    #[error("the layer does not run")]
    Problem,
    #[error("another picture stands in for the scene's source")]
    SourceStandsIn,
    #[error("another kernel stands in for the scene's own")]
    KernelStandsIn,
    #[error("there is nothing to compare the maps with")]
    NoRival,
}

/// Which of the requests to the engine has been answered.
pub(super) struct Freshness {
    /// Counts the times that the scene's files were read anew.
    readings: u64,
    /// The last request, if it was of the scene as it is now.
    asked: Option<u64>,
    answered: Option<u64>,
    /// When the maps on screen were last new, or up to date.
    seen: Instant,
    /// Shaders are compiled only between gestures.
    pub(super) is_at_rest: bool,
    explained: Option<Index>,
}

impl Default for Freshness {
    fn default() -> Self {
        Self {
            readings: 0,
            asked: None,
            answered: None,
            seen: Instant::now(),
            is_at_rest: true,
            explained: None,
        }
    }
}

impl Freshness {
    /// The last request is no longer of the scene and view as they are.
    pub(super) fn outdate(&mut self) {
        self.asked = None;
    }

    pub(super) fn follow(&mut self, gesture: Gesture, explained: Option<Index>) {
        self.is_at_rest = gesture == Gesture::None;
        self.explained = explained;
    }
}

impl Session {
    /// What is on screen, if it is of this very scene, view and source.
    pub fn result(&self) -> Result<Arc<ViewData>, Stale> {
        if self.input.is_stand_in() {
            return Err(Stale::SourceStandsIn);
        }
        if !self.is_answered() {
            return Err(Stale::Computing);
        }
        match &self.view_data {
            _ if self.problem.is_some() => Err(Stale::Problem),
            _ if self.kernels.has_stand_in(&self.scene) => Err(Stale::KernelStandsIn),
            // An earlier layer's maps are in sight.
            Some(view_data) if view_data.graph.is_stopped(self.view.layer) => Err(Stale::Problem),
            Some(view_data) if view_data.rival_problem.is_some() => Err(Stale::NoRival),
            Some(view_data) => Ok(view_data.clone()),
            None => Err(Stale::Computing),
        }
    }

    /// Why there will be no result, even once the maps have been computed.
    pub fn lack_of_results(&self) -> Option<Stale> {
        self.result().err().filter(|&stale| stale != Stale::Computing)
    }

    /// Whether the maps on screen should look out of date. Those that lag by a moment do not.
    pub fn is_stale(&self) -> bool {
        let is_of_other_files = self
            .view_data
            .as_ref()
            .is_some_and(|view_data| view_data.request.reading != self.reading());
        let is_slow = !self.is_answered() && self.freshness.seen.elapsed() > NOTICEABLE;
        self.problem.is_some() || is_of_other_files || is_slow
    }

    /// Differs once a model or a kernel may have changed on disk, and not with another source.
    pub fn files_read(&self) -> u64 {
        self.freshness.readings
    }

    /// Nothing that was computed is reused, since a file may have changed under its old name.
    pub(super) fn read_files_again(&mut self) {
        self.freshness.readings += 1;
    }

    pub(super) fn forget_results(&mut self) {
        self.read_files_again();
        self.watches.clear();
        self.live.retry();
        self.view_data = None;
        self.problem = None;
        self.dumps = None;
        self.reasons.forget();
        self.freshness.outdate();
    }

    /// Sends the scene to the engine and takes in its answer. Gives whether there was one.
    pub(super) fn update_results(&mut self) -> bool {
        if self.is_answered() {
            self.freshness.seen = Instant::now();
        }
        let Some(request) = self.request() else {
            self.freshness.outdate();
            return false;
        };
        self.freshness.asked = Some(self.live.ask(request, self.input.status.playing));
        let answer = self.live.take_answer(self.freshness.is_at_rest);
        let (revision, result) = match answer {
            Some(answer) if !self.hold_for_heat(answer.result.as_ref().ok()) => {
                (answer.revision, answer.result)
            }
            _ => match self.release_explained() {
                Some(view_data) => (view_data.request.revision, Ok(view_data)),
                None => return false,
            },
        };
        self.freshness.answered = Some(revision);
        self.freshness.seen = Instant::now();
        match result {
            Ok(view_data) => {
                self.keep_selected_name(&view_data);
                self.view_data = Some(view_data);
                self.problem = None;
            }
            Err(problem) => {
                // A playing source meets the same problem in every frame.
                if self.problem.as_ref().is_none_or(|old| old.to_string() != problem.to_string()) {
                    log::warn!("no maps: {problem}");
                }
                self.problem = Some(problem);
            }
        }
        true
    }

    /// `None` while the source opens, or a user's kernel is being tried.
    fn request(&mut self) -> Option<Request> {
        let frame = self.input.frame()?;
        let mut scene = self.scene.clone();
        let shapes = self.shapes();
        if let Some(input) = scene.stack_input(&shapes).filter(|_| self.input.is_stand_in()) {
            scene.adapt_to(input);
        }
        self.kernels.resolve(
            &shapes,
            Request {
                surround: self.input.status.surround.clone(),
                is_moving: self.input.is_moving(),
                reading: self.reading(),
                explained: self.freshness.explained,
                ..Request::still(scene, frame, &self.view)
            },
        )
    }

    fn reading(&self) -> u64 {
        self.freshness.readings + self.input.feeds_opened()
    }

    pub(super) fn is_answered(&self) -> bool {
        self.freshness.asked.is_some() && self.freshness.asked == self.freshness.answered
    }
}
