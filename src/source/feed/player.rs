//! Plays a clip: keeps its pace, and follows seeks.

use std::time::{Duration, Instant};

use super::Timeline;
use super::state::{Shared, State};
use crate::source::SourceError;
use crate::source::clip::{Clip, Shot};

/// A position, and what was found there.
type Fetched = (usize, Result<Shot, SourceError>);

struct Player {
    clip: Box<dyn Clip>,
    position: usize,
    length: usize,
    /// Decoded early and then not shown, because the user paused.
    ahead: Option<Fetched>,
    /// When the frame on show has had its time.
    due: Instant,
}

/// Returns when the feed is dropped.
pub(super) fn play(clip: Box<dyn Clip>, shared: &Shared) {
    {
        let mut state = shared.lock();
        state.go_live(!clip.is_slideshow());
        state.sought.get_or_insert(0);
    }
    let length = clip.timeline(0).length;
    let mut player = Player { clip, position: 0, length, ahead: None, due: Instant::now() };
    while player.advance(shared).is_some() {}
}

impl Player {
    fn advance(&mut self, shared: &Shared) -> Option<()> {
        let (sought, looping) = shared
            .wait(None, State::wants_frame)
            .map(|state| (state.sought, state.status.looping))?;
        if let Some(position) = sought {
            let fetched = self.fetch_near(position);
            self.due = Instant::now();
            shared.change(|state| {
                state.sought.take_if(|sought| *sought == position);
                self.show(fetched, state);
            });
            return Some(());
        }
        let next = self.fetch(self.position + 1);
        let next = next.or_else(|| if looping && self.length > 1 { self.fetch(0) } else { None });
        let interrupted = |state: &State| state.sought.is_some() || !state.is_playing();
        let mut state = shared.wait(Some(self.due), interrupted)?;
        match next {
            _ if interrupted(&state) => self.ahead = next,
            Some(fetched) => self.show(fetched, &mut state),
            None => (state.play, state.status.timeline) = (Some(false), Some(self.timeline())),
        }
        shared.announce(state);
        Some(())
    }

    /// Also corrects the length by what it finds.
    fn fetch(&mut self, position: usize) -> Option<Fetched> {
        if let Some(ahead) = self.ahead.take().filter(|ahead| ahead.0 == position) {
            return Some(ahead);
        }
        let shot = self.clip.shot(position).transpose();
        self.length = match shot {
            Some(_) => self.length.max(position + 1),
            None => self.length.min(position).max(1),
        };
        Some((position, shot?))
    }

    /// Backs away from an end that comes sooner than was thought.
    fn fetch_near(&mut self, position: usize) -> Fetched {
        let (mut position, mut retreat) = (position.min(self.length - 1), 1);
        loop {
            match self.fetch(position) {
                Some(fetched) => return fetched,
                None if position == 0 => return (0, self.clip.first()),
                None => (position, retreat) = (position.saturating_sub(retreat), retreat * 2),
            }
        }
    }

    fn timeline(&self) -> Timeline {
        Timeline { length: self.length, ..self.clip.timeline(self.position) }
    }

    fn show(&mut self, (position, shot): Fetched, state: &mut State) {
        self.position = position;
        let timeline = self.timeline();
        let usual = Duration::from_secs_f32(timeline.fps.recip());
        let delay = shot.as_ref().ok().and_then(|shot| shot.delay).unwrap_or(usual);
        // After a pause or a slow frame, start afresh rather than hurry to catch up.
        let now = Instant::now();
        let start = if self.due + delay > now { self.due } else { now };
        self.due = start + delay;
        if shot.is_err() && !self.clip.is_slideshow() {
            state.play = Some(false);
        }
        state.status.timeline = Some(timeline);
        state.show(shot);
    }
}
