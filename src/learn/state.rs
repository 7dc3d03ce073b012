//! Where a learner is in a lesson, and the files that can be made of that.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use strum::VariantArray;

use super::{Film, LessonStill, Place, Worked};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::export::{Canvas, Format, Style};
use crate::math::tensor::{Frame, Precision};
use crate::model::scene::Bookmark;

/// All that decides the figure on screen, and those of the lesson's other steps.
pub struct LessonState {
    pub bookmark: Bookmark,
    pub frame: Frame,
    pub precision: Precision,
    pub still: LessonStill,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
pub enum LessonPart {
    #[strum(to_string = "This step")]
    Step,
    #[strum(to_string = "The whole lesson")]
    Whole,
}

impl LessonState {
    /// For the name of a file.
    pub fn stem(&self, part: LessonPart) -> String {
        let here = &self.still.worked.place;
        match part {
            LessonPart::Whole => here.lesson.stem().to_string(),
            LessonPart::Step => format!("{}-{}", here.lesson.stem(), here.step + 1),
        }
    }

    pub fn export(
        &self,
        part: LessonPart,
        gpu: Arc<Gpu>,
        style: &Style,
        path: &Path,
        progress: &Progress,
    ) -> Result<()> {
        let (here, large_type) = (Place::of(&self.bookmark), self.still.large_type);
        let steps = match part {
            LessonPart::Step => vec![here],
            LessonPart::Whole => here.siblings().collect(),
        };
        let mut canvas = Canvas::new(gpu.clone(), style.theme);
        let mut engine = Engine::new(gpu, RunMode::Once);
        let mut work = |place: &Place| self.work(&mut engine, place);
        if Format::of(path).is_some_and(Format::moves) {
            return Film { steps: &steps, large_type, style: *style }.write(
                path,
                &mut canvas,
                work,
                progress,
            );
        }
        let still = |(i, place)| {
            progress.report(i as f32 / steps.len() as f32)?;
            Ok(match part {
                LessonPart::Step => self.still.clone(),
                LessonPart::Whole => LessonStill::summing_up(work(place)?, large_type),
            })
        };
        let stills = steps.iter().enumerate().map(still).collect::<Result<Vec<_>>>()?;
        LessonStill::write(&stills, &mut canvas, style, path)
    }

    /// A step as the learner would find it on turning to it.
    fn work(&self, engine: &mut Engine, place: &Place) -> Result<Arc<Worked>> {
        if *place == Place::of(&self.bookmark) {
            return Ok(self.still.worked.clone());
        }
        let mut bookmark = self.bookmark.clone();
        place.open(&mut bookmark);
        let exercise = place.exercise(&bookmark, self.precision, self.frame.shape());
        Ok(Arc::new(Worked::new(engine, place, exercise, &self.frame)?))
    }
}
