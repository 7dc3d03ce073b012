//! How a picture goes into the model, and what else the model is given.

use egui::{DragValue, TextEdit, Ui};
use strum::VariantArray;

use crate::app::session::Command;
use crate::math::tensor::Shape;
use crate::model::import::{FurtherInput, Model, Normalize};
use crate::model::network::Network;
use crate::model::scene::{Fed, Intake};
use crate::source::{Fit, Framing, Interpolation};
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, icon, widgets};

const FIELD_WIDTH: f32 = 62.0;

/// For the model's card.
pub(super) fn summary(intake: &Intake, model: &Model) -> String {
    let values = match intake.normalize {
        _ if intake.mean.or(intake.std).is_some() => "custom normalisation".into(),
        Some(normalize) => format!("{normalize} normalisation"),
        None if intake.guesses_values(model) => format!("{} normalisation", Normalize::Imagenet),
        None => "own normalisation".into(),
    };
    if intake.statistics(model).bgr { format!("{values} · BGR") } else { values }
}

/// `network` is the last that ran, which may be from before the latest change.
pub(super) fn settings(ui: &mut Ui, cx: &mut ViewContext, network: Option<&Network>) {
    let scene = cx.session.scene();
    let Some(choice) = &scene.network else { return };
    let mut intake = choice.intake.clone();
    let mut resize = scene.resize;
    ui.spacing_mut().button_padding.x = 6.0;
    let model = network.and_then(|network| network.model.as_deref());
    let takes_pictures = network.is_some_and(|network| network.normalises);
    // Even a model that its settings keep from running must have a way back.
    let can_reset = intake != Intake::default();
    if takes_pictures || can_reset {
        widgets::rule(ui);
        ui.horizontal(|ui| {
            widgets::heading(ui, if takes_pictures { "A picture goes in" } else { "Its input" });
            widgets::trailing(ui, |ui| {
                if can_reset && ui.button("Reset").accessible_name("Reset its input").clicked() {
                    intake = Intake::default();
                }
            });
        });
    }
    if let Some(model) = model {
        if takes_pictures {
            let frame = cx.session.input().status.frame.as_ref().map(|frame| frame.shape());
            framing(ui, &mut intake, &mut resize, model, frame);
            values(ui, &mut intake, model);
        }
        widgets::rule(ui);
        labels(ui, cx, &mut intake, model);
        for input in &model.further_inputs {
            further_input(ui, cx, &mut intake, input);
        }
    }
    if intake != choice.intake {
        cx.send(Command::SetIntake(intake.into()));
    }
    if resize != scene.resize {
        cx.send(Command::SetResize(resize));
    }
}

fn framing(
    ui: &mut Ui,
    intake: &mut Intake,
    resize: &mut Option<[usize; 2]>,
    model: &Model,
    frame: Option<Shape>,
) {
    let Framing { mut fit, share, mut interpolation, size, .. } = intake.framing(model, *resize);
    let is_fixed = model.fixed_size().is_some();
    widgets::row(ui, "Fit", "How it gets the model's size", |ui| {
        let options = &Fit::VARIANTS[..Fit::VARIANTS.len() - usize::from(is_fixed)];
        if widgets::segmented(ui, &mut fit, options, widgets::sentence) {
            (intake.fit, intake.crop, intake.interpolation) = (Some(fit), None, None);
            resize.take_if(|_| fit == Fit::None);
        }
    });
    if fit == Fit::None {
        return;
    }
    let tooltip = if is_fixed { "The model takes only this size" } else { "Height and width" };
    widgets::row(ui, "Size", tooltip, |ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        let mut size = size.filter(|_| is_fixed).or(frame.map(|frame| [frame.h, frame.w])).or(size);
        let Some(sides) = &mut size else { return };
        ui.add_enabled_ui(!is_fixed, |ui| {
            let mut is_changed = settled_field(ui, "Height", &mut sides[0], 1..=4096, "");
            ui.weak("×");
            is_changed |= settled_field(ui, "Width", &mut sides[1], 1..=4096, "");
            if is_changed {
                (*resize, intake.fit) = (Some(*sides), Some(fit));
            }
        });
    });
    if fit == Fit::Crop || share != 1.0 {
        widgets::row(ui, "Keep", "The share of the fitted picture's side that goes in", |ui| {
            let mut percent = (share * 1000.0).round() / 10.0;
            if settled_field(ui, "Keep", &mut percent, 100.0 * Framing::LEAST_SHARE..=100.0, "%") {
                intake.crop = Some(percent / 100.0);
            }
        });
    }
    let tooltip = "Pillow's filters, OpenCV's bilinear, or one with no rounding to bytes";
    for (label, options) in ["Scaling", ""].into_iter().zip(Interpolation::VARIANTS.chunks(4)) {
        widgets::row(ui, label, tooltip, |ui| {
            if widgets::segmented(ui, &mut interpolation, options, name_of) {
                intake.interpolation = Some(interpolation);
            }
        });
    }
}

fn name_of(interpolation: Interpolation) -> String {
    match interpolation {
        Interpolation::OpenCv => "OpenCV".into(),
        other => widgets::sentence(other),
    }
}

/// A number that changes only when it is let go of, since the source is then opened again.
fn settled_field<N: egui::emath::Numeric + Send + Sync>(
    ui: &mut Ui,
    name: &str,
    value: &mut N,
    allowed: std::ops::RangeInclusive<N>,
    suffix: &str,
) -> bool {
    let id = ui.scope_id().with(name);
    let mut held = ui.data_mut(|data| data.get_temp(id)).unwrap_or(*value);
    let mut is_dragged = false;
    widgets::field(&mut held, allowed, |field| {
        let field = field.suffix(suffix).max_decimals(usize::from(!N::INTEGRAL)).speed(0.5);
        let response = sized(ui, name, field.update_while_editing(false));
        is_dragged = response.dragged();
        response
    });
    ui.data_mut(|data| {
        if is_dragged {
            data.insert_temp(id, held);
        } else {
            data.remove::<N>(id)
        }
    });
    !is_dragged && std::mem::replace(value, held) != held
}

fn sized(ui: &mut Ui, name: &str, field: DragValue) -> egui::Response {
    ui.add_sized([FIELD_WIDTH, widgets::ROW_HEIGHT], field).accessible_name(name)
}

fn title(normalize: Option<Normalize>) -> String {
    match normalize {
        None => "Own",
        Some(Normalize::Imagenet) => "ImageNet",
        Some(Normalize::Unit) => "0–1",
        Some(Normalize::Signed) => "±1",
        Some(Normalize::Byte) => "0–255",
    }
    .into()
}

fn values(ui: &mut Ui, intake: &mut Intake, model: &Model) {
    let preset = intake.normalize.or(intake.guesses_values(model).then(Normalize::default));
    // With a mean of the user's own, no preset is on.
    let mut chosen = intake.mean.or(intake.std).is_none().then_some(preset);
    let own = (!Intake::default().guesses_values(model)).then_some(None);
    let presets = own.into_iter().chain(Normalize::VARIANTS.iter().copied().map(Some));
    let options: Vec<_> = presets.map(Some).collect();
    widgets::row(ui, "Values", "Each goes in less the mean, over the deviation", |ui| {
        if widgets::segmented(ui, &mut chosen, &options, |option| title(option.flatten())) {
            (intake.normalize, intake.mean, intake.std) = (chosen.flatten(), None, None);
        }
    });

    let statistics = intake.statistics(model);
    let white = if intake.is_in_levels(model) { 255.0 } else { 1.0 };
    let colours = if statistics.bgr { ["blue", "green", "red"] } else { ["red", "green", "blue"] };
    let mut rows = [statistics.mean, statistics.deviation].map(|row| row.map(|it| it * white));
    let mut is_edited = false;
    for ((name, least), row) in [("Mean", -1e4), ("Deviation", 1e-4)].into_iter().zip(&mut rows) {
        widgets::row(ui, name, &format!("Of values from 0 to {white}"), |ui| {
            ui.spacing_mut().item_spacing.x = 4.0;
            for (value, colour) in row.iter_mut().zip(colours) {
                is_edited |= widgets::number_field(value, least..=1e4, 6, |field| {
                    sized(ui, &format!("{name} of {colour}"), field.speed(0.002 * white))
                });
            }
        });
    }
    if is_edited {
        (intake.mean, intake.std) = (Some(rows[0]), Some(rows[1]));
    }

    widgets::row(ui, "Order", "Models from Caffe and OpenCV take blue first", |ui| {
        let mut bgr = statistics.bgr;
        if widgets::segmented(ui, &mut bgr, &[false, true], |bgr| {
            if bgr { "BGR" } else { "RGB" }.into()
        }) {
            intake.bgr = Some(bgr);
            // Each colour keeps its own.
            intake.mean.iter_mut().chain(&mut intake.std).for_each(|row| row.reverse());
        }
    });
}

fn labels(ui: &mut Ui, cx: &mut ViewContext, intake: &mut Intake, model: &Model) {
    widgets::row(ui, "Labels", "The names of the classes: one a line, or in JSON or YAML", |ui| {
        let file = intake.labels.as_deref().and_then(|path| path.file_name());
        let text = match (file, model.class_names.len()) {
            (Some(name), _) => super::short_name(&name.display().to_string(), 24),
            (None, 0) => "Choose a file…".into(),
            (None, count) => format!("The model's own {count}…"),
        };
        if ui.button(text).accessible_name("Choose labels").clicked() {
            cx.ask_path("Open a list of labels", Purpose::Open, |path| Command::Supply(None, path));
        }
        if file.is_some() && widgets::icon_button(ui, icon::CLOSE, "Forget the labels").clicked() {
            intake.labels = None;
        }
    });
}

fn further_input(ui: &mut Ui, cx: &mut ViewContext, intake: &mut Intake, input: &FurtherInput) {
    let (name, shape) = (&input.name, input.shape());
    widgets::row(ui, name, &format!("The further input '{name}', of {shape}"), |ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        let kept = match intake.inputs.get(name) {
            Some(Fed::Values(text)) => text.clone(),
            Some(Fed::File(path)) => path.display().to_string(),
            None => String::new(),
        };
        // Half a number is no value, so the text counts only once the field is left.
        let id = ui.scope_id().with(name);
        let mut text = ui.data_mut(|data| data.get_temp(id)).unwrap_or(kept.clone());
        let size = [ui.available_width() - widgets::ROW_HEIGHT - 4.0, widgets::ROW_HEIGHT];
        let field =
            TextEdit::singleline(&mut text).hint_text(shape).align(egui::Align2::LEFT_CENTER);
        let field = ui.add_sized(size, field).accessible_name(format!("Value of {name}"));
        if field.has_focus() {
            ui.data_mut(|data| data.insert_temp(id, text));
        } else {
            ui.data_mut(|data| data.remove::<String>(id));
            match text.trim() {
                _ if text == kept => {}
                "" => drop(intake.inputs.remove(name)),
                text => drop(intake.inputs.insert(name.clone(), Fed::of_text(text))),
            }
        }
        if widgets::icon_button(ui, icon::OPEN, &format!("Open a file for {name}")).clicked() {
            let name = Some(name.clone());
            cx.ask_path("Open an array or a picture", Purpose::Open, |path| {
                Command::Supply(name, path)
            });
        }
    });
}
