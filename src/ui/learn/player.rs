//! Moves a bookmark's time.

use crate::learn::{Moment, Place};
use crate::model::scene::Bookmark;

/// At a speed of 1.
const BEATS_A_SECOND: f32 = 0.7;

pub(super) struct Player {
    /// The time at which playing will stop.
    until: Option<f32>,
    pub speed: f32,
    /// What is on screen.
    pub moment: Moment,
}

impl Default for Player {
    fn default() -> Self {
        Self { until: None, speed: 1.0, moment: Moment::done(0) }
    }
}

impl Player {
    /// A time past the end of any step.
    const THE_END: f32 = 1e9;

    pub(super) fn is_playing(&self) -> bool {
        self.until == Some(f32::INFINITY)
    }

    /// From the start, if the step is over.
    pub(super) fn play(&mut self, bookmark: &mut Bookmark, beats: usize) {
        if bookmark.time >= beats as f32 {
            bookmark.time = 0.0;
        }
        self.until = Some(f32::INFINITY);
    }

    pub(super) fn pause(&mut self) {
        self.until = None;
    }

    /// Plays one beat from its start, as far as `phase`.
    pub(super) fn play_beat(&mut self, bookmark: &mut Bookmark, beat: usize, phase: f32) {
        bookmark.time = beat as f32;
        self.play_to(bookmark, beat as f32 + phase);
    }

    pub(super) fn play_to(&mut self, bookmark: &mut Bookmark, time: f32) {
        self.until = (!bookmark.reduced_motion).then_some(time);
        if bookmark.reduced_motion {
            bookmark.time = time;
        }
    }

    /// The beats that are done, or will be when the one that was asked for ends.
    pub(super) fn done(&self, bookmark: &Bookmark) -> usize {
        self.until.filter(|until| until.is_finite()).unwrap_or(bookmark.time) as usize
    }

    pub(super) fn open(&mut self, bookmark: &mut Bookmark, place: &Place) {
        place.open(bookmark);
        let plays_through = place.step().diagram.plays_through;
        self.play_beat(bookmark, 0, if plays_through { Self::THE_END } else { 1.0 });
    }

    /// Time stands still while `is_held`.
    pub(super) fn advance(
        &mut self,
        ctx: &egui::Context,
        bookmark: &mut Bookmark,
        beats: usize,
        is_held: bool,
    ) {
        if let Some(until) = self.until.map(|until| until.min(beats as f32)) {
            let passed = if is_held && self.is_playing() {
                0.0
            } else {
                ctx.input(|input| input.stable_dt).min(0.1)
            };
            bookmark.time = until.min(bookmark.time + passed * self.speed * BEATS_A_SECOND);
            self.until.take_if(|_| bookmark.time >= until);
            ctx.request_repaint();
        }
        self.moment = Moment::at(bookmark.time, beats);
        if bookmark.reduced_motion && !bookmark.quiz {
            self.moment.phase = 1.0;
        }
    }
}
