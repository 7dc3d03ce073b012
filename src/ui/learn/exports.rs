//! Learn's entries of the Export menu.

use std::path::Path;
use std::sync::Arc;

use egui::Ui;
use strum::VariantArray;

use super::Learn;
use crate::app::session::{Command, Stale};
use crate::base::progress::Progress;
use crate::learn::{self, LessonFile, LessonState, Worked};
use crate::model::scene::EXTENSION;
use crate::ui::ViewContext;
use crate::ui::dialog::Purpose;

impl Learn {
    pub(crate) fn export_menu(&self, ui: &mut Ui, cx: &mut ViewContext) {
        let worked = self.current(cx);
        for &what in LessonFile::VARIANTS {
            let entry = egui::Button::new(format!("{}…", what.title_and_extension().0));
            if ui.add_enabled(worked.is_some(), entry).clicked()
                && let Some(worked) = &worked
            {
                self.export(what, cx, worked.clone());
            }
        }
        let tooltip = "Save a scene that opens at this step, with these very numbers \
                       and any question that is being asked";
        let entry =
            ui.add_enabled(worked.is_some(), egui::Button::new("This step as an exercise…"));
        if let Some(worked) = worked.filter(|_| entry.on_hover_text(tooltip).clicked()) {
            let file = learn::exercise(cx.session.scene(), &cx.view.lesson, &worked);
            let name =
                format!("{}-{}.{EXTENSION}", worked.place.lesson.stem(), worked.place.step + 1);
            let write = move |path: &Path, _: &Progress| Ok(file.write(path).map(drop)?);
            let write = move |path| Command::WriteFile(path, Box::new(write));
            cx.ask_path("Save the exercise", Purpose::Save(name), write);
        }
    }

    fn export(&self, what: LessonFile, cx: &mut ViewContext, worked: Arc<Worked>) {
        let cut = &worked.exercise.cut;
        if cx.session.input().is_stand_in() && !cut.drawn && cut.given.is_none() {
            return cx.complain(format_args!("nothing was exported: {}", Stale::SourceStandsIn));
        }
        let Some(frame) = self.held.clone().map(|held| held.0) else { return };
        let state = LessonState {
            bookmark: cx.view.lesson.clone(),
            frame,
            precision: cx.session.scene().precision,
            theme: cx.ctx.theme(),
            worked,
            moment: self.player.moment,
            asks: self.quiz.is_asking(&cx.view.lesson),
        };
        let (title, _) = what.title_and_extension();
        let name = state.file_name(what);
        let gpu = cx.screen.gpu.clone();
        let write = move |path: &Path, progress: &Progress| state.export(what, gpu, path, progress);
        cx.ask_path(title, Purpose::Save(name), |path| Command::WriteFile(path, Box::new(write)));
    }
}
