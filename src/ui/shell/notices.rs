//! Messages that float over the workspace: what is wrong, with a way out, and what has been done.

use std::time::Duration;

use egui::{Align2, Rect, RichText, Ui};

use super::Action;
use crate::display::theme;
use crate::engine::EngineError;
use crate::kernel::Kernel;
use crate::scene::debugging::Tab;
use crate::scene::{LayerError, StackError, Workspace};
use crate::showing::ShowError;
use crate::source::Source;
use crate::ui::session::Purpose;
use crate::ui::{Session, icon, network, widgets};

const SHOWN_FOR: Duration = Duration::from_secs(6);

pub fn notices(room: Rect, session: &mut Session) {
    let ctx = session.ctx.clone();
    if ctx.input(|input| !input.raw.hovered_files.is_empty()) {
        let (painter, colours) = (
            ctx.layer_painter(egui::LayerId::new(
                egui::Order::Foreground,
                egui::Id::unique("drop"),
            )),
            theme::colours(&ctx),
        );
        painter.rect(
            room.shrink(8.0),
            10,
            colours.canvas.gamma_multiply(0.85),
            (2.0, colours.accent),
            egui::StrokeKind::Inside,
        );
        let text = "Drop a picture, tensor, video, folder, filter, model or scene";
        painter.text(room.center(), Align2::CENTER_CENTER, text, theme::strong(18.0), colours.text);
    }

    session.notice.take_if(|notice| !notice.is_error && notice.since.elapsed() > SHOWN_FOR);
    let area = egui::Area::new(egui::Id::unique("notices"))
        .pivot(Align2::RIGHT_BOTTOM)
        .fixed_pos(room.right_bottom() - egui::vec2(16.0, 46.0));
    area.order(egui::Order::Middle).show(&ctx, |ui| {
        source_problem(ui, session);
        kernel_problem(ui, session);
        layer_problem(ui, session);
        if let Some(notice) = &session.notice {
            ctx.request_repaint_after(
                SHOWN_FOR.checked_sub(notice.since.elapsed()).unwrap_or(Duration::MAX),
            );
            if card(ui, &notice.text, notice.is_error, |ui| {
                widgets::icon_button(ui, icon::CLOSE, "Dismiss").clicked()
            }) {
                session.notice = None;
            }
        }
    });
}

fn source_problem(ui: &mut Ui, session: &mut Session) {
    let is_camera = matches!(session.scene.source, Source::Camera(_));
    match session.input.status.error.clone() {
        None if is_camera && session.input.feed().is_none() => {
            let text =
                "This scene uses the camera, which is off. Another picture stands in for it.";
            if card(ui, text, false, |ui| ui.button("Turn the camera on").clicked()) {
                session.input.allow_camera();
            }
        }
        None => {}
        Some(error) => {
            card(ui, &format!("{error}. Another picture stands in for it."), true, |ui| {
                if is_camera && ui.button("Try again").clicked() {
                    session.open_source(session.scene.source.clone());
                }
                if !is_camera && ui.button("Locate…").clicked() {
                    session.ask_path(
                        "Locate the scene's source",
                        Purpose::Open,
                        |session, path| {
                            session.scene.source =
                                Source::File(std::path::absolute(&path).unwrap_or(path));
                        },
                    );
                }
            })
        }
    }
}

fn kernel_problem(ui: &mut Ui, session: &mut Session) {
    let in_tab =
        (session.view.workspace, session.view.debug.tab) == (Workspace::Debug, Tab::Kernel);
    for (i, layer) in session.scene.layers.clone().iter().enumerate() {
        let Some(path) = layer.kernel.path().filter(|_| !layer.bypassed) else { continue };
        let vetted = session.kernels.vetted(path).filter(|vetted| vetted.problem.is_some());
        if !session.kernels.is_allowed(path) {
            let text = format!(
                "This scene uses the kernel {}. auto stands in for it until you agree to run it.",
                path.display()
            );
            if card(ui, &text, false, |ui| ui.button("Run the kernel").clicked()) {
                session.kernels.allow(path);
            }
        } else if let Some(vetted) = vetted.filter(|_| !in_tab || i != session.view.layer) {
            let stand_in = if vetted.good.is_some() { "Its last good version" } else { "auto" };
            let text =
                format!("The kernel {} cannot run. {stand_in} stands in for it.", layer.kernel);
            if card(ui, &text, true, |ui| ui.button("Show why").clicked()) {
                session.view.layer = i;
                session.show_kernel_tab();
            }
        }
    }
}

fn layer_problem(ui: &mut Ui, session: &mut Session) {
    let Some(problem) = session.problem.clone() else { return };
    card(ui, &problem.to_string(), true, |ui| match problem {
        ShowError::Layer(StackError { layer, cause: LayerError::Kernel(_) }) => {
            if ui.button("Use auto").clicked() {
                session
                    .scene
                    .layers
                    .get_mut(layer)
                    .into_iter()
                    .for_each(|layer| layer.kernel = Kernel::Auto);
            }
        }
        ShowError::Network(problem) => network::remedy(ui, session, &problem),
        ShowError::Engine(EngineError::Cancelled | EngineError::Gpu(_)) => {
            if ui.button("Run again").clicked() {
                session.live.retry();
            }
        }
        _ => {
            if session.history.can_undo() && ui.button("Undo the edit").clicked() {
                Action::Undo.perform(session);
            }
        }
    });
}

fn card<R>(ui: &mut Ui, text: &str, is_error: bool, buttons: impl FnOnce(&mut Ui) -> R) -> R {
    let colours = theme::colours(ui.ctx());
    let (symbol, colour) =
        if is_error { (icon::ALERT, colours.bad) } else { (icon::INFO, colours.accent) };
    let frame = egui::Frame::popup(ui.style())
        .stroke((1.0, colours.line.lerp_to_gamma(colour, 0.6)))
        .inner_margin(10);
    let card = frame.show(ui, |ui| {
        let line = ui.horizontal(|ui| {
            ui.label(RichText::new(symbol).size(17.0).color(colour));
            ui.label(ui.painter().layout(
                widgets::sentence(text),
                theme::regular(12.5),
                colours.text,
                440.0,
            ));
            buttons(ui)
        });
        line.inner
    });
    card.inner
}
