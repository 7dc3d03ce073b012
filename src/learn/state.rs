//! Where a learner is in a lesson, and the files that can be made of that.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use strum::VariantArray;

use super::{LessonRenderer, Moment, Place, Worked};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::math::tensor::{Frame, Precision};
use crate::model::scene::Bookmark;

/// All that decides the figure on screen.
pub struct LessonState {
    pub bookmark: Bookmark,
    pub frame: Frame,
    pub precision: Precision,
    pub theme: egui::Theme,
    /// The numbers of the bookmark's step.
    pub worked: Arc<Worked>,
    pub moment: Moment,
    /// Whether a question hides an answer.
    pub asks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum LessonFile {
    Lesson,
    Step,
    Png,
    Svg,
}

impl LessonFile {
    pub fn title_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Lesson => ("This lesson as a GIF", "gif"),
            Self::Step => ("This step as a GIF", "gif"),
            Self::Png => ("This figure as PNG", "png"),
            Self::Svg => ("This figure as SVG", "svg"),
        }
    }
}

impl LessonState {
    pub fn file_name(&self, kind: LessonFile) -> String {
        let here = Place::of(&self.bookmark);
        let (name, (_, extension)) = (here.lesson.stem(), kind.title_and_extension());
        match kind {
            LessonFile::Lesson => format!("{name}.{extension}"),
            _ => format!("{name}-{}.{extension}", here.step + 1),
        }
    }

    pub fn export(
        &self,
        kind: LessonFile,
        gpu: Arc<Gpu>,
        path: &Path,
        progress: &Progress,
    ) -> Result<()> {
        let here = Place::of(&self.bookmark);
        let mut renderer = LessonRenderer::new(gpu.clone(), self.theme, self.bookmark.large_type);
        let steps = match kind {
            LessonFile::Png | LessonFile::Svg => {
                return renderer.still(path, &self.worked, self.moment, self.asks);
            }
            LessonFile::Step => vec![here],
            LessonFile::Lesson => here.siblings().collect(),
        };
        let mut engine = Engine::new(gpu, RunMode::Once);
        renderer.film(path, &steps, |place| self.work(&mut engine, place), progress)
    }

    /// A step as the learner would find it on turning to it.
    fn work(&self, engine: &mut Engine, place: &Place) -> Result<Arc<Worked>> {
        if *place == Place::of(&self.bookmark) {
            return Ok(self.worked.clone());
        }
        let mut bookmark = self.bookmark.clone();
        place.open(&mut bookmark);
        let exercise = place.exercise(&bookmark, self.precision, self.frame.shape());
        Ok(Arc::new(Worked::new(engine, place, exercise, &self.frame)?))
    }
}
