//! What a feed's handle and its thread share.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::FeedStatus;
use crate::source::SourceError;
use crate::source::clip::{Ffmpeg, Shot};

#[derive(Default)]
pub(super) struct State {
    pub status: FeedStatus,
    /// `None` until the user or the source has decided.
    pub play: Option<bool>,
    /// A frame that was asked for and is not yet shown.
    pub sought: Option<usize>,
    pub mirror: bool,
    pub closed: bool,
}

impl State {
    pub(super) fn is_playing(&self) -> bool {
        self.status.live && self.play == Some(true)
    }

    pub(super) fn wants_frame(&self) -> bool {
        self.is_playing() || self.sought.is_some()
    }

    pub(super) fn go_live(&mut self, playing: bool) {
        self.status.live = true;
        self.play.get_or_insert(playing);
    }

    pub(super) fn show(&mut self, shot: Result<Shot, SourceError>) {
        let status = &mut self.status;
        match shot {
            Ok(Shot { frame, full_size, surround, note, .. }) => {
                status.surround = surround.map(Arc::new);
                (status.frame, status.full_size) = (Some(frame), Some(full_size));
                (status.note, status.error) = (note, None);
            }
            Err(error) => status.error = Some(Arc::new(error)),
        }
    }
}

pub(super) struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    wake: Box<dyn Fn() + Send + Sync>,
    pub ffmpeg: Arc<Ffmpeg>,
}

impl Shared {
    pub(super) fn new(mirror: bool, wake: Box<dyn Fn() + Send + Sync>) -> Self {
        let status = FeedStatus { looping: true, ..FeedStatus::default() };
        let state = Mutex::new(State { status, mirror, ..State::default() });
        Self { state, changed: Condvar::new(), wake, ffmpeg: Arc::default() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn change(&self, edit: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        edit(&mut state);
        self.announce(state);
    }

    /// Lets go of the state, which has been edited, and tells both sides.
    pub(super) fn announce(&self, state: MutexGuard<State>) {
        let closed = state.closed;
        drop(state);
        self.changed.notify_all();
        if !closed {
            (self.wake)();
        }
    }

    pub(super) fn close(&self) {
        self.change(|state| state.closed = true);
        self.ffmpeg.kill();
    }

    /// Sleeps until `ready`, or at most until `deadline`. `None` once the feed has been dropped.
    pub(super) fn wait(
        &self,
        deadline: Option<Instant>,
        ready: impl Fn(&State) -> bool,
    ) -> Option<MutexGuard<'_, State>> {
        let waiting = |state: &mut State| !state.closed && !ready(state);
        let state = match deadline {
            None => self.changed.wait_while(self.lock(), waiting).ok()?,
            Some(deadline) => {
                let left = deadline.saturating_duration_since(Instant::now());
                self.changed.wait_timeout_while(self.lock(), left, waiting).ok()?.0
            }
        };
        (!state.closed).then_some(state)
    }
}
