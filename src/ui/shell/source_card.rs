//! How the source is read: its working size and its axes.

use egui::Ui;
use strum::VariantArray;

use crate::app::session::Command;
use crate::source::{Axes, Source};
use crate::ui::{ViewContext, widgets};

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext) {
    let (scene, input) = (cx.session.scene(), cx.session.input());
    let model = cx.session.view_data_of_the_model().and_then(|it| it.graph.network.model.clone());
    let asks_for_a_size = (scene.network.as_ref().zip(model))
        .is_some_and(|(choice, model)| choice.intake.framing(&model, None).size.is_some());
    let view = &mut cx.view;
    let (mut resize, mut axes) = (scene.resize, scene.axes);
    widgets::heading(ui, &scene.source.title());
    match &scene.source {
        Source::Sample(sample) => drop(widgets::note(ui, sample.credit())),
        Source::File(path) => drop(widgets::note(ui, path.display().to_string())),
        Source::Pattern(_) | Source::Camera(_) => {}
    }
    if let Some(note) = &input.status.note {
        widgets::note(ui, widgets::sentence(note));
    }
    let Some([height, width]) = input.status.full_size else { return };

    widgets::rule(ui);
    widgets::heading(ui, "Working size");
    let automatic = ui.radio(resize.is_none() && !view.full_size, "Automatic");
    if automatic
        .on_hover_text(
            "A picture is shrunk to 3.7 megapixels, or to 288×288 for a model that states no size, and an array or a picture of floats never. The command line works at full size.",
        )
        .clicked()
    {
        (resize, view.full_size) = (None, false);
    }
    let full = format!("Full size, {height}×{width}");
    // A model that asks for a size gets it, unless the scene has one of its own.
    if asks_for_a_size {
        ui.radio_value(&mut resize, Some([height, width]), full);
    } else if ui.radio(resize.is_none() && view.full_size, full).clicked() {
        (resize, view.full_size) = (None, true);
    }
    for (name, divisor) in [("Half", 2), ("A quarter", 4), ("An eighth", 8), ("A sixteenth", 16)] {
        let [height, width] = [height, width].map(|side| side / divisor);
        if height.min(width) >= 8 {
            ui.radio_value(&mut resize, Some([height, width]), format!("{name}, {height}×{width}"));
        }
    }

    if scene.source.is_named_as_array() {
        widgets::rule(ui);
        widgets::heading(ui, "Axes");
        ui.horizontal_wrapped(|ui| {
            ui.selectable_value(&mut axes, None, "guess");
            for &option in Axes::VARIANTS {
                ui.selectable_value(&mut axes, Some(option), option.to_string());
            }
        });
    }
    if resize != scene.resize {
        cx.send(Command::SetResize(resize));
    }
    if axes != scene.axes {
        cx.send(Command::SetAxes(axes));
    }
}
