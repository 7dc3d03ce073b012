use egui::Ui;

use crate::app::session::Command;
use crate::model::import::{Cause, Hub, ModelSource, Repository};
use crate::model::network::NetworkError;
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, widgets};

/// Each with its title and the megabytes of its download.
const OFFERED: [(&str, &str, u32); 3] = [
    ("ResNet-18", "timm/resnet18.a1_in1k", 47),
    ("MobileNetV2", "timm/mobilenetv2_100.ra_in1k", 14),
    ("ResNet-50", "timm/resnet50.a1_in1k", 102),
];

#[derive(Default)]
pub(crate) struct ModelsMenu {
    /// Which of the offered models are in the cache, as of when the menu was opened.
    cached: Option<[bool; 3]>,
}

fn repository(name: &str) -> Repository {
    name.to_owned().try_into().expect("the offered names are valid")
}

pub(crate) fn download_megabytes(model: &Repository) -> Option<u32> {
    OFFERED.iter().find(|(_, name, _)| repository(name) == *model).map(|&(.., size)| size)
}

impl ModelsMenu {
    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        if ui.menu_button("Models", |ui| self.entries(ui, cx)).inner.is_none() {
            self.cached = None;
        }
    }

    fn entries(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let is_cached = |(_, name, _)| Hub::for_user().cached(&repository(name)).is_some();
        let cached = *self.cached.get_or_insert_with(|| OFFERED.map(is_cached));
        ui.set_min_width(230.0);
        widgets::note(ui, "Trained on ImageNet");
        for ((title, name, megabytes), is_cached) in OFFERED.into_iter().zip(cached) {
            let source = ModelSource::Hub(repository(name));
            let is_open =
                cx.session.scene().network.as_ref().is_some_and(|choice| choice.model == source);
            let cost = if is_cached {
                "on this computer".into()
            } else {
                format!("download {megabytes} MB")
            };
            let entry = ui.add(egui::Button::selectable(is_open, title).shortcut_text(cost));
            let entry =
                entry.accessible_name(title).on_hover_text(format!("{name}, from Hugging Face"));
            if entry.clicked() && !is_open {
                cx.send(Command::OpenModel(source));
            }
        }
        ui.separator();
        for (label, purpose) in
            [("Open an ONNX file…", Purpose::Open), ("Open a timm folder…", Purpose::OpenFolder)]
        {
            if ui.button(label).clicked() {
                cx.ask_path(label.trim_end_matches('…'), purpose, |path| {
                    Command::OpenModel(ModelSource::at(path))
                });
            }
        }
        ui.separator();
        ui.add_enabled_ui(cx.session.scene().network.is_some(), |ui| {
            for (label, title, purpose) in [
                ("Compare per-layer dumps…", "A folder of per-layer dumps", Purpose::OpenFolder),
                (
                    "Compare dumps in one file…",
                    "A .npz, .safetensors or .pt of dumps",
                    Purpose::Open,
                ),
            ] {
                if ui.button(label).clicked() {
                    cx.ask_path(title, purpose, Command::CompareDumps);
                }
            }
            if ui.button("Close the model").clicked() {
                cx.send(Command::CloseModel);
            }
        });
    }
}

/// The way out of a problem with the scene's network.
pub(crate) fn remedy(ui: &mut Ui, cx: &mut ViewContext, problem: &NetworkError) {
    let Some(source) = cx.session.scene().network.as_ref().map(|choice| choice.model.clone())
    else {
        return;
    };
    if let NetworkError::Import(error) = problem {
        if error.cause == Cause::NotDownloaded {
            if ui.button("Download it").clicked() {
                cx.send(Command::RestoreModel(source));
            }
        } else if ui.button("Locate…").clicked() {
            cx.ask_path("Locate the scene's model", Purpose::Open, |path| {
                Command::RestoreModel(ModelSource::at(path))
            });
        }
    }
    if ui.button("Close the model").clicked() {
        cx.send(Command::CloseModel);
    }
}
