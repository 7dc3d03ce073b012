use super::{Clip, Shot};
use crate::source::{FeedSize, Pattern, SourceError, Timeline};

const LENGTH: usize = 240;

pub(super) struct Moving(pub FeedSize);

impl Clip for Moving {
    fn timeline(&self, position: usize) -> Timeline {
        Timeline { position, length: LENGTH, fps: 30.0, names: None }
    }

    fn first(&mut self) -> Result<Shot, SourceError> {
        Shot::of_pattern(Pattern::Moving, self.0, 0.0)
    }

    fn shot(&mut self, position: usize) -> Result<Option<Shot>, SourceError> {
        let phase = position as f64 / LENGTH as f64;
        (position < LENGTH).then(|| Shot::of_pattern(Pattern::Moving, self.0, phase)).transpose()
    }
}
