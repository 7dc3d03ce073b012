//! Learn's entries of the Export menu.

use std::path::Path;
use std::sync::Arc;

use egui::Ui;
use strum::VariantArray;

use super::Learn;
use crate::app::session::{Command, Stale};
use crate::base::progress::Progress;
use crate::learn::{LessonFile, LessonState, Worked};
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
        let tooltip = "Save the scene. It opens at this step, with your changes \
                       and any question that is being asked.";
        if ui.button("This step as an exercise…").on_hover_text(tooltip).clicked() {
            cx.save_as();
        }
    }

    fn export(&self, what: LessonFile, cx: &mut ViewContext, worked: Arc<Worked>) {
        if cx.session.input().is_stand_in() && !cx.view.lesson.cut.drawn {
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
