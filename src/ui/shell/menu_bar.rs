use egui::style::StyleModifier;
use egui::{RichText, Ui};
use strum::VariantArray;

use super::camera_menu::CameraMenu;
use super::{Action, playback, shortcuts};
use crate::app::session::{Command, DraftEntry, Export};
use crate::draw::display::theme;
use crate::model::scene::{Draft, SceneFile, Workspace};
use crate::source::{Pattern, Sample, Source};
use crate::ui::learn::Learn;
use crate::ui::network::ModelsMenu;
use crate::ui::{ViewContext, icon, widgets};

#[derive(Default)]
pub(crate) struct MenuBar {
    cameras: CameraMenu,
    models: ModelsMenu,
    title: String,
}

impl MenuBar {
    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, learn: &Learn) {
        egui::MenuBar::new().style(StyleModifier::default()).ui(ui, |ui| {
            ui.scope(|ui| {
                ui.visuals_mut().widgets.inactive.weak_bg_fill = egui::Color32::TRANSPARENT;
                ui.spacing_mut().item_spacing.x = 2.0;
                ui.menu_button("File", |ui| file_menu(ui, cx));
                self.cameras.show(ui, cx);
                ui.menu_button("Samples", |ui| samples_menu(ui, cx));
                self.models.show(ui, cx);
                ui.menu_button("Export", |ui| {
                    Action::ExportFigure.menu_entry(ui, cx);
                    ui.separator();
                    match cx.view.workspace {
                        Workspace::Learn => learn.export_menu(ui, cx),
                        _ => export_menu(ui, cx),
                    }
                });
            });
            ui.add_space(12.0);
            widgets::segmented(ui, &mut cx.view.workspace, Workspace::VARIANTS, |workspace| {
                format!("{workspace:?}")
            });
            let room = widgets::room_before_flush(ui);
            ui.scope(|ui| playback::show(ui, cx, room));
            widgets::flush_right(ui, |ui| {
                ui.scope(|ui| indicators(ui, cx));
                ui.add_enabled_ui(cx.session.history().can_undo(), |ui| {
                    Action::Undo.icon_button(ui, icon::UNDO, cx)
                });
                ui.add_enabled_ui(cx.session.history().can_redo(), |ui| {
                    Action::Redo.icon_button(ui, icon::REDO, cx)
                });
                ui.separator();
                if Action::LargeType.applies(cx) {
                    let is_large = cx.view.lesson.large_type;
                    Action::LargeType.icon_toggle(ui, icon::LARGE_TYPE, is_large, cx);
                } else {
                    ui.allocate_space(egui::Vec2::splat(widgets::ROW_HEIGHT));
                }
                Action::Theme.icon_button(ui, icon::THEME, cx);
                Action::Shortcuts.icon_button(ui, icon::HELP, cx);
            });
        });
        if cx.chrome.shows_shortcuts {
            cx.chrome.shows_shortcuts = shortcuts::show(ui.ctx());
        }

        let edited = if cx.session.document().is_edited(cx.session.scene(), &cx.view) {
            " (unsaved)"
        } else {
            ""
        };
        let title = format!("{}{edited} · convscope", cx.session.name());
        if title != self.title {
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}

/// What must be in sight in every workspace: a running camera, and a running recording.
fn indicators(ui: &mut Ui, cx: &mut ViewContext) {
    let colours = theme::colours(ui.ctx());
    let pill = |icon: &str, text: &str| {
        let text = RichText::new(format!("{icon}  {text}")).color(colours.bad);
        egui::Button::new(text).fill(colours.panel.lerp_to_gamma(colours.bad, 0.18))
    };
    // Its room is always kept, so that nothing moves when a recording starts.
    let (_, room) = ui.allocate_space(egui::vec2(104.0, widgets::ROW_HEIGHT));
    if let Some(recorder) = cx.session.recorder() {
        let seconds = recorder.start.elapsed().as_secs();
        ui.ctx().request_repaint_after_secs(0.25);
        let stop = pill(icon::RECORD, &format!("Stop {}:{:02}", seconds / 60, seconds % 60));
        if widgets::with_keys(
            ui.place(room, stop.wrap_mode(egui::TextWrapMode::Extend)),
            "Stop recording",
            "",
        )
        .clicked()
        {
            cx.send(Command::StopRecording);
        }
    }
    if cx.session.input().is_camera_on()
        && ui
            .add(pill(icon::CAMERA, "Camera on"))
            .accessible_name("Turn the camera off")
            .on_hover_text("Turn the camera off")
            .clicked()
    {
        cx.send(Command::CancelOpening);
        if let Some(feed) = cx.session.input().feed() {
            feed.set_playing(false);
        }
    }
}

fn file_menu(ui: &mut Ui, cx: &mut ViewContext) {
    [Action::New, Action::Starts, Action::Open, Action::OpenFolder]
        .into_iter()
        .for_each(|action| action.menu_entry(ui, cx));
    ui.menu_button("Recover unsaved edits", |ui| {
        egui::ScrollArea::vertical().max_height(420.0).show(ui, |ui| drafts_menu(ui, cx));
    });
    ui.separator();
    [Action::Save, Action::SaveAs].into_iter().for_each(|action| action.menu_entry(ui, cx));
}

fn drafts_menu(ui: &mut Ui, cx: &mut ViewContext) {
    let drafts = cx.session.document().other_drafts();
    if drafts.is_empty() {
        ui.weak("There are none");
    }
    for draft in drafts {
        let what = ui.data_mut(|data| {
            data.get_temp_mut_or_insert_with(egui::Id::unique(&draft), || describe(&draft)).clone()
        });
        if ui.add(egui::Button::new(what).shortcut_text(widgets::ago(draft.age()))).clicked() {
            cx.send(Command::OpenDraft(draft.path));
        }
    }
}

fn describe(draft: &DraftEntry) -> String {
    let Ok(Draft { file: SceneFile { scene, .. }, origin }) = Draft::read(&draft.path) else {
        return "unreadable".into();
    };
    let name = origin.and_then(|origin| Some(origin.path.file_name()?.display().to_string()));
    let layers = match (&scene.network, scene.layers.len()) {
        (Some(network), 0) => network.model.title(),
        (Some(network), count) => format!("{} + {count}", network.model.title()),
        (None, 1) => "1 layer".into(),
        (None, count) => format!("{count} layers"),
    };
    format!("{}, {layers}", name.unwrap_or_else(|| scene.source.title()))
}

fn samples_menu(ui: &mut Ui, cx: &mut ViewContext) {
    let photos =
        Sample::VARIANTS.iter().map(|&sample| (Source::Sample(sample), Some(sample.credit())));
    let patterns = Pattern::VARIANTS.iter().map(|&pattern| (Source::Pattern(pattern), None));
    for (i, (source, credit)) in photos.chain(patterns).enumerate() {
        if i == Sample::VARIANTS.len() {
            ui.separator();
            widgets::note(ui, "Test patterns");
        }
        let entry = ui.selectable_label(
            source == cx.session.scene().source,
            widgets::sentence(source.title()),
        );
        if credit.into_iter().fold(entry, egui::Response::on_hover_text).clicked() {
            cx.send(Command::OpenSource(source));
        }
    }
}

fn export_menu(ui: &mut Ui, cx: &mut ViewContext) {
    for &what in Export::VARIANTS {
        if what.explanation().is_some() && cx.session.heat().is_none() {
            continue;
        }
        if ui.button(format!("{}…", what.title())).clicked() {
            cx.export(what);
        }
        if what == Export::PyTorch && ui.button("Copy the PyTorch code").clicked() {
            match cx.session.pytorch().map(|code| ui.ctx().copy_text(code)) {
                Ok(()) => cx.tell("The PyTorch code is on the clipboard."),
                Err(error) => cx.complain(error),
            }
        }
    }
}
