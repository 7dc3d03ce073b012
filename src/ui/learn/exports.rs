//! Learn's entries of the Export menu.

use std::path::Path;
use std::sync::Arc;

use egui::Ui;
use strum::VariantArray;

use super::Learn;
use crate::app::session::{Command, Stale};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::learn::LessonRenderer;
use crate::learn::{Place, Worked};
use crate::ui::ViewContext;
use crate::ui::dialog::Purpose;

#[derive(Clone, Copy, PartialEq, Eq, VariantArray)]
enum Export {
    Lesson,
    Step,
    Png,
    Svg,
}

impl Export {
    fn title_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Lesson => ("This lesson as a GIF", "gif"),
            Self::Step => ("This step as a GIF", "gif"),
            Self::Png => ("This figure as PNG", "png"),
            Self::Svg => ("This figure as SVG", "svg"),
        }
    }
}

impl Learn {
    pub fn export_menu(&self, ui: &mut Ui, cx: &mut ViewContext) {
        let worked = self.current(cx);
        for &what in Export::VARIANTS {
            let entry = egui::Button::new(format!("{}…", what.title_and_extension().0));
            if ui.add_enabled(worked.is_some(), entry).clicked() {
                worked.clone().into_iter().for_each(|worked| self.export(what, cx, worked));
            }
        }
        let tooltip = "Save the scene. It opens at this step, with your changes \
                       and any question that is being asked.";
        if ui.button("This step as an exercise…").on_hover_text(tooltip).clicked() {
            cx.save_as();
        }
    }

    fn export(&self, what: Export, cx: &mut ViewContext, worked: Arc<Worked>) {
        if cx.session.input().is_stand_in() && !cx.view.lesson.cut.drawn {
            return cx.complain(format_args!("nothing was exported: {}", Stale::SourceStandsIn));
        }
        let Some(frame) = self.held.clone().map(|held| held.0) else { return };
        let (bookmark, precision, theme) =
            (cx.view.lesson.clone(), cx.session.scene().precision, cx.ctx.theme());
        let (here, gpu) = (Place::of(&bookmark), cx.screen.gpu.clone());
        let (moment, asks) = (self.player.moment, self.quiz.is_asking(&bookmark));
        let (title, extension) = what.title_and_extension();
        let step =
            if what == Export::Lesson { String::new() } else { format!("-{}", here.step + 1) };
        let name = format!("{}{step}.{extension}", here.lesson().name);

        let write = move |path: &Path, progress: &Progress| {
            let mut camera = LessonRenderer::new(gpu.clone(), theme, bookmark.large_type);
            let steps = match what {
                Export::Png | Export::Svg => {
                    return camera.still(path, (here, &worked), moment, asks);
                }
                Export::Step => vec![here],
                Export::Lesson => here.siblings().collect(),
            };
            let mut engine = Engine::new(gpu, RunMode::Once);
            // Each step is as the learner would find it on turning to it.
            let work = |place: Place| {
                let mut there = bookmark.clone();
                place.open(&mut there);
                let exercise = place.exercise(&there, precision, frame.shape());
                Ok(if place == here {
                    worked.clone()
                } else {
                    Arc::new(Worked::new(&mut engine, place.step().diagram, exercise, &frame)?)
                })
            };
            camera.film(path, &steps, work, progress)
        };
        cx.ask_path(title, Purpose::Save(name), |path| Command::WriteFile(path, Box::new(write)));
    }
}
