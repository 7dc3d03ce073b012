//! The two sides of a wipe or a difference, and the choice of the other one.

use egui::{Label, RichText, Ui};
use strum::VariantArray;

use crate::app::session::Command;
use crate::model::evaluation::ViewData;
use crate::model::import::ModelSource;
use crate::model::scene::{Mode, Other};
use crate::source::{Sample, Source};
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, icon, widgets};

const CHOICE_WIDTH: f32 = 150.0;

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext) {
    let scene = cx.session.scene();
    let is_trained = cx.view.layer.hand_built().is_none();
    let own = match (&cx.view.other, &scene.network) {
        (Some(Other::Source(_)), _) => widgets::sentence(scene.source.title()),
        (Some(Other::Model(_)), Some(choice)) => choice.model.title(),
        _ => if is_trained { "Edited" } else { "Current" }.into(),
    };
    let own = |ui: &mut Ui| {
        narrow(ui, |ui| drop(ui.add(Label::new(RichText::new(own).weak()).truncate())));
    };
    if cx.view.mode == Mode::Wipe {
        narrow(ui, |ui| choice(ui, cx, is_trained));
        widgets::rail(ui, "Wipe position", egui::Slider::new(&mut cx.view.wipe, 0.0..=1.0));
        own(ui);
    } else {
        own(ui);
        ui.weak("minus");
        narrow(ui, |ui| choice(ui, cx, is_trained));
    }
    if cx.view.other.is_none() {
        let differs = cx.view.rival != scene.layers;
        if !is_trained && ui.add_enabled(differs, egui::Button::new("Keep the current")).clicked() {
            cx.view.rival.clone_from(&scene.layers);
        }
        if scene.rival(&cx.view.rival) == *scene {
            widgets::note(ui, "Now change a setting.");
        }
    }
}

/// Why only the scene's own maps are in sight, if that is so.
pub(super) fn problem(ui: &mut Ui, view_data: &ViewData) {
    if let Some(problem) = &view_data.rival_problem {
        let text = format!("{}  Nothing is compared: {problem}", icon::ALERT);
        ui.colored_label(ui.visuals().warn_fg_color, text);
    }
}

fn narrow(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    ui.scope(|ui| {
        ui.set_max_width(CHOICE_WIDTH);
        contents(ui);
    });
}

fn choice(ui: &mut Ui, cx: &mut ViewContext, is_trained: bool) {
    let kept = if is_trained { "As trained" } else { "Kept" };
    let title = match &cx.view.other {
        None => kept.into(),
        Some(Other::Source(source)) => widgets::sentence(source.title()),
        Some(Other::Model(model)) => model.title(),
    };
    widgets::dropdown(ui, "Compare with", title, |ui| {
        ui.selectable_value(&mut cx.view.other, None, kept);
        if cx.session.scene().network.is_some() {
            for (label, purpose) in [
                ("Another ONNX file…", Purpose::Open),
                ("Another timm folder…", Purpose::OpenFolder),
            ] {
                if ui.selectable_label(false, label).clicked() {
                    cx.ask_path("The checkpoint to compare with", purpose, |path| {
                        Command::CompareWith(Other::Model(ModelSource::at(path)))
                    });
                }
            }
        }
        if ui.selectable_label(false, "Another picture…").clicked() {
            cx.ask_path("The picture to compare with", Purpose::Open, |path| {
                let path = std::path::absolute(&path).unwrap_or(path);
                Command::CompareWith(Other::Source(Source::File(path)))
            });
        }
        ui.separator();
        for source in Sample::VARIANTS.iter().copied().map(Source::Sample) {
            let title = widgets::sentence(source.title());
            ui.selectable_value(&mut cx.view.other, Some(Other::Source(source)), title);
        }
    });
}
