//! What is wrong, with a way out, in a bar of its own; and news, in the status bar. Neither
//! covers anything.

use std::time::Duration;

use egui::{Frame, Label, Margin, Panel, RichText, Ui};

use super::Action;
use crate::app::session::Command;
use crate::compute::engine::EngineError;
use crate::compute::kernel::Kernel;
use crate::draw::display::theme;
use crate::model::evaluation::ShowError;
use crate::model::scene::debugging::Tab;
use crate::model::scene::{Layer, LayerError, LayerId, StackError, Workspace};
use crate::source::{CameraChoice, Source};
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, icon, network, widgets};

const SHOWN_FOR: Duration = Duration::from_secs(8);

pub(crate) fn problems(ui: &mut Ui, cx: &mut ViewContext) {
    // It is there even when empty, or the controls after it would change their ids in mid-drag.
    let bar = Panel::bottom("problems").frame(Frame::NONE).show_separator_line(false);
    bar.resizable(false).min_size(0.0).default_size(0.0).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        hint(ui, cx);
        earlier_edits(ui, cx);
        save_conflict(ui, cx);
        source_problem(ui, cx);
        kernel_problem(ui, cx);
        layer_problem(ui, cx);
        let dismiss = |ui: &mut Ui| widgets::icon_button(ui, icon::CLOSE, "Dismiss").clicked();
        let error = cx.session.notice().filter(|notice| notice.is_error);
        if error.is_some_and(|notice| card(ui, &notice.text, true, dismiss)) {
            cx.send(Command::DismissNotice);
        }
    });
}

/// What has just been done, if anything. Gives whether there was any.
pub(super) fn news(ui: &mut Ui, cx: &mut ViewContext) -> bool {
    let Some(notice) = cx.session.notice().filter(|notice| !notice.is_error) else { return false };
    if notice.since.elapsed() > SHOWN_FOR {
        cx.send(Command::DismissNotice);
        return false;
    }
    ui.ctx().request_repaint_after(SHOWN_FOR.saturating_sub(notice.since.elapsed()));
    let text = RichText::new(format!("{}  {}", icon::INFO, widgets::sentence(&notice.text)));
    let pill = Frame::new().fill(ui.visuals().selection.bg_fill).corner_radius(5);
    pill.inner_margin(Margin::symmetric(8, 0))
        .show(ui, |ui| ui.add(Label::new(text.size(12.0)).truncate()));
    true
}

fn hint(ui: &mut Ui, cx: &mut ViewContext) {
    let is_in_lesson = cx.view.workspace == Workspace::Learn;
    let Some(start) = cx.session.start().filter(|_| !is_in_lesson) else { return };
    card(ui, start.hint, false, |ui| {
        let has_camera = matches!(cx.session.scene().source, Source::Camera(_));
        let camera = egui::Button::new(format!("{}  Use the camera", icon::CAMERA));
        if !has_camera && ui.add(camera).accessible_name("Use the camera").clicked() {
            cx.send(Command::OpenSource(Source::Camera(CameraChoice::default())));
        }
        if widgets::icon_button(ui, icon::CLOSE, "Dismiss the hint").clicked() {
            cx.send(Command::DismissHint);
        }
    });
}

fn earlier_edits(ui: &mut Ui, cx: &mut ViewContext) {
    let Some(draft) = cx.session.document().earlier_edits.clone() else { return };
    let text = format!("This scene has unsaved edits from {}.", widgets::ago(draft.age()));
    card(ui, &text, false, |ui| {
        if ui.button("Restore them").clicked() {
            cx.send(Command::OpenDraft(draft.path));
        }
        if ui.button("Discard them").clicked() {
            cx.send(Command::DiscardEarlierEdits);
        }
    });
}

fn save_conflict(ui: &mut Ui, cx: &mut ViewContext) {
    if !cx.session.has_save_conflict() {
        return;
    }
    let text = "The scene was not saved: its file has changed on disk since you opened it.";
    card(ui, text, true, |ui| {
        if ui.button("Save as…").clicked() {
            cx.save_as();
        }
        let replace = ui.button("Replace the file");
        if replace.on_hover_text("File ▸ Recover unsaved edits keeps what it holds now").clicked()
        {
            cx.send(Command::SaveOverChanges);
        }
        if widgets::icon_button(ui, icon::CLOSE, "Do not save").clicked() {
            cx.send(Command::DismissConflict);
        }
    });
}

fn source_problem(ui: &mut Ui, cx: &mut ViewContext) {
    let is_camera = matches!(cx.session.scene().source, Source::Camera(_));
    match cx.session.input().status.error.clone() {
        None if is_camera && cx.session.input().feed().is_none() => {
            let text =
                "This scene uses the camera, which is off. Another picture stands in for it.";
            if card(ui, text, false, |ui| ui.button("Turn the camera on").clicked()) {
                cx.send(Command::AllowCamera);
            }
        }
        None => {}
        Some(error) => {
            card(ui, &format!("{error}. Another picture stands in for it."), true, |ui| {
                if is_camera && ui.button("Try again").clicked() {
                    cx.send(Command::OpenSource(cx.session.scene().source.clone()));
                }
                if !is_camera && ui.button("Locate…").clicked() {
                    cx.ask_path("Locate the scene's source", Purpose::Open, |path| {
                        Command::SetSource(Source::File(std::path::absolute(&path).unwrap_or(path)))
                    });
                }
            })
        }
    }
}

fn kernel_problem(ui: &mut Ui, cx: &mut ViewContext) {
    let in_tab = (cx.view.workspace, cx.view.debug.tab) == (Workspace::Debug, Tab::Kernel);
    for (id, layer, _) in cx.session.scene().layers_to_check(&cx.session.shapes()) {
        let Some(path) = layer.kernel.path() else { continue };
        let vetted = cx.session.kernels().vetted(path).filter(|vetted| vetted.problem.is_some());
        if !cx.session.kernels().is_allowed(path) {
            let text = format!(
                "This scene uses the kernel {}. auto stands in for it until you agree to run it.",
                path.display()
            );
            if card(ui, &text, false, |ui| ui.button("Run the kernel").clicked()) {
                cx.send(Command::AllowKernel(path.into()));
            }
        } else if let Some(vetted) = vetted.filter(|_| !in_tab || id != cx.view.layer) {
            let stand_in = if vetted.good.is_some() { "Its last good version" } else { "auto" };
            let text =
                format!("The kernel {} cannot run. {stand_in} stands in for it.", layer.kernel);
            if card(ui, &text, true, |ui| ui.button("Show why").clicked()) {
                cx.view.layer = id;
                cx.view.show_tab(Tab::Kernel);
            }
        }
    }
}

fn layer_problem(ui: &mut Ui, cx: &mut ViewContext) {
    let Some(problem) = cx.session.problem().cloned() else { return };
    if let ShowError::Layer(StackError { layer, cause: LayerError::Misfit(misfit) }) = problem {
        return card(ui, &format!("Layer {}: {misfit}.", layer + 1), true, |ui| {
            let adapt =
                ui.button("Adapt them").on_hover_text(widgets::sentence(misfit.adaptation()));
            if adapt.clicked() {
                change_hand_built(cx, layer, |layer| layer.adapt = true);
            }
        });
    }
    card(ui, &problem.to_string(), true, |ui| match problem {
        ShowError::Layer(StackError { layer, cause: LayerError::Kernel(_) }) => {
            if ui.button("Use auto").clicked() {
                change_hand_built(cx, layer, |layer| layer.kernel = Kernel::Auto);
            }
        }
        ShowError::Network(problem) => network::remedy(ui, cx, &problem),
        ShowError::Engine(EngineError::Cancelled(_) | EngineError::Gpu(_)) => {
            if ui.button("Run again").clicked() {
                cx.send(Command::RunAgain);
            }
        }
        _ => {
            if cx.session.history().can_undo() && ui.button("Undo the edit").clicked() {
                Action::Undo.perform(cx);
            }
        }
    });
}

fn change_hand_built(cx: &mut ViewContext, number: usize, change: impl FnOnce(&mut Layer)) {
    if let Some(mut layer) = cx.session.scene().layers.get(number).cloned() {
        change(&mut layer);
        cx.send(Command::SetLayer(LayerId::HandBuilt(number), Box::new(layer)));
    }
}

fn card<R>(ui: &mut Ui, text: &str, is_error: bool, buttons: impl FnOnce(&mut Ui) -> R) -> R {
    let colours = theme::colours(ui.ctx());
    let (symbol, colour) =
        if is_error { (icon::ALERT, colours.bad) } else { (icon::INFO, colours.accent) };
    let frame = Frame::new().fill(colours.panel.lerp_to_gamma(colour, 0.16));
    let card = frame.inner_margin(Margin::symmetric(12, 6)).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.visuals_mut().widgets.inactive.weak_bg_fill = colours.panel.lerp_to_gamma(colour, 0.32);
        let line = ui.horizontal(|ui| {
            ui.label(RichText::new(symbol).size(16.0).color(colour));
            let (font, room) = (theme::regular(12.5), ui.available_width() - 180.0);
            ui.label(ui.painter().layout(widgets::sentence(text), font, colours.text, room));
            ui.add_space(6.0);
            buttons(ui)
        });
        line.inner
    });
    card.inner
}
