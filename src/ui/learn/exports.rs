//! What Learn gives the Export menu and its dialog.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use egui::Ui;

use super::Learn;
use crate::app::session::{Command, Stale};
use crate::base::progress::Progress;
use crate::learn::{self, LessonState, LessonStill, Place};
use crate::model::scene::{EXTENSION, SceneFile};
use crate::ui::ViewContext;
use crate::ui::dialog::Purpose;

impl Learn {
    pub(crate) fn export_menu(&self, ui: &mut Ui, cx: &mut ViewContext) {
        let worked = self.current(cx);
        let tooltip = "Save a scene that opens at this step, with these very numbers \
                       and any question that is being asked";
        let entry =
            ui.add_enabled(worked.is_some(), egui::Button::new("This step as an exercise…"));
        if let Some(worked) = worked.filter(|_| entry.on_hover_text(tooltip).clicked()) {
            let file = learn::exercise(cx.session.scene(), &cx.view.lesson, &worked);
            let name = format!("{}-{}", worked.place.lesson.stem(), worked.place.step + 1);
            save_scene(cx, "Save the exercise", &name, file);
        }
    }

    /// What is on screen, which it pauses. `None` until the step's numbers are in.
    pub(crate) fn state(&mut self, cx: &ViewContext) -> Result<Option<LessonState>> {
        self.player.pause();
        let (bookmark, precision) = (cx.view.lesson.clone(), cx.session.scene().precision);
        let Some(frame) = self.held.clone().map(|held| held.0) else { return Ok(None) };
        let exercise = Place::of(&bookmark).exercise(&bookmark, precision, frame.shape());
        let is_of_the_source = !exercise.cut.drawn && exercise.cut.given.is_none();
        ensure!(!(is_of_the_source && cx.session.input().is_stand_in()), Stale::SourceStandsIn);
        let worked = self.current(cx).filter(|worked| worked.exercise == exercise);
        if self.work.is_busy() && (worked.is_none() || !cx.session.input().status.playing) {
            return Ok(None);
        }
        let worked = worked.context("this step does not run with these settings")?;
        let asks = self.quiz.question(&bookmark).or(self.quiz.is_asking(&bookmark).then_some(0));
        let (moment, large_type) = (self.player.moment, bookmark.large_type);
        let still = LessonStill { worked, moment, large_type, asks };
        Ok(Some(LessonState { bookmark, frame, precision, still }))
    }
}

/// The open scene keeps its own file.
pub(super) fn save_scene(cx: &mut ViewContext, title: &str, stem: &str, file: SceneFile) {
    let write = move |path: &Path, _: &Progress| Ok(file.write(path).map(drop)?);
    let write = move |path| Command::WriteFile(path, Box::new(write));
    cx.ask_path(title, Purpose::Save(format!("{stem}.{EXTENSION}")), write);
}
