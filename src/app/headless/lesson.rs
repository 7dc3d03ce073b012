//! Works some steps of a lesson, and writes them as a still, a deck or a film.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::export::{Canvas, Format, Style, Subject};
use crate::learn::{self, Film, LessonStill, Moment, Place, Worked};
use crate::math::tensor::{Frame, Precision, Shape};
use crate::model::scene::Bookmark;

pub struct LessonRun {
    /// There is at least one, and all are of one lesson.
    pub steps: Vec<Place>,
    pub bookmark: Bookmark,
    pub frame: Frame,
    pub precision: Precision,
    /// The patch that was asked for. A step that needs another is refused.
    pub patch: Option<[usize; 2]>,
    /// How many beats are done in a still, in place of the step's own number.
    pub beat: Option<usize>,
    pub large_type: bool,
    pub style: Style,
    /// A still takes the size that suits it, in place of the style's.
    pub has_own_size: bool,
}

impl LessonRun {
    pub fn write(&self, path: &Path, gpu: Arc<Gpu>, progress: &Progress) -> Result<()> {
        let lesson = &self.steps[0].lesson;
        if !lesson.is_built_in() {
            // A mistake in a step that is not drawn is the teacher's to know too.
            let is_unseen = |it: &Place| !self.steps.contains(it) && !it.step().diagram.is_timed;
            learn::work_through(gpu.clone(), lesson, is_unseen)?;
        }
        let mut engine = Engine::new(gpu.clone(), RunMode::Once);
        let mut work = |place: &Place| self.work(&mut engine, place);
        let (mut canvas, mut style) = (Canvas::new(gpu, self.style.theme), self.style);
        if Format::of(path).is_some_and(Format::moves) {
            let film = Film { steps: &self.steps, large_type: self.large_type, style };
            return film.write(path, &mut canvas, work, progress);
        }
        let stills = self.steps.iter().map(|place| self.still(work(place)?));
        let stills = stills.collect::<Result<Vec<_>>>()?;
        if self.has_own_size {
            style.pixels = Format::Png.nearest_size(stills[0].own_size(style.with_text));
        }
        LessonStill::write(&stills, &mut canvas, &style, path)
    }

    fn work(&self, engine: &mut Engine, place: &Place) -> Result<Arc<Worked>> {
        let (number, name) = (place.step + 1, &place.lesson.name);
        if let Some(fixed) = place.refused(&self.bookmark.changes).first() {
            bail!("step {number} of {name} keeps its own {fixed}: choose others with --step");
        }
        let mut exercise = place.exercise(&self.bookmark, self.precision, self.frame.shape());
        exercise.leaves_room &= self.patch.is_none();
        let worked = Worked::new(engine, place, exercise, &self.frame)
            .with_context(|| format!("step {number} of {name}"))?;
        let Shape { h, w, .. } = worked.example.input.shape();
        ensure!(
            !place.cuts_a_patch() || self.patch.is_none_or(|patch| patch == [h, w]),
            "--patch: with this filter and source, step {number} takes {h} × {w}"
        );
        Ok(Arc::new(worked))
    }

    /// Questions make a worksheet, and a beat its solution.
    fn still(&self, worked: Arc<Worked>) -> Result<LessonStill> {
        let (beats, still) = (worked.beats(), LessonStill::summing_up(worked, self.large_type));
        let Some(beat) = self.beat else { return Ok(still) };
        ensure!(beat <= beats, "--beat {beat}: this step has {beats} beats");
        Ok(LessonStill { moment: Moment::done(beat - 1), asks: None, ..still })
    }
}
