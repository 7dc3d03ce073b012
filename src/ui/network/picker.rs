//! Asks which of a file's tensors the selected layer should take.

use super::short_name;
use crate::app::session::Command;
use crate::model::scene::{InputDims, Known};
use crate::ui::{ViewContext, widgets};

pub(crate) fn pick_weights(cx: &mut ViewContext) {
    let Some(picker) = cx.session.weights_file() else { return };
    let input = cx.layer().and_then(|(_, input)| input);
    let input = input.map_or(InputDims::Any, InputDims::Fixed);
    let mut chosen = None;
    let modal = egui::Modal::new(egui::Id::unique("tensors")).show(&cx.ctx, |ui| {
        ui.set_width(520.0);
        ui.heading("Choose a convolution's weights");
        ui.weak(picker.path.display().to_string());
        ui.add_space(6.0);
        let list = egui::ScrollArea::vertical().max_height(360.0);
        list.show_rows(ui, widgets::ROW_HEIGHT, picker.convolutions.len(), |ui, rows| {
            for (name, dims) in &picker.convolutions[rows] {
                let shape: Vec<_> = dims.iter().map(usize::to_string).collect();
                let entry = egui::Button::selectable(false, short_name(name, 56))
                    .shortcut_text(shape.join("×"));
                let entry = entry.min_size(egui::vec2(ui.available_width(), widgets::ROW_HEIGHT));
                let known = Known { weights: Some(dims), ..Known::of(&input) };
                let fits = known.settle().is_ok_and(|settled| settled.fits);
                let entry = ui.add_enabled(fits, entry).accessible_name(name);
                if entry
                    .on_disabled_hover_text("It reads other channels than the layer's input has")
                    .clicked()
                {
                    chosen = Some(format!(":{name}"));
                }
            }
        });
        ui.add_space(6.0);
        if ui.button("Cancel").clicked() {
            ui.close();
        }
    });
    match chosen {
        Some(suffix) => {
            let mut path = picker.path.clone();
            path.as_mut_os_string().push(suffix);
            cx.send(Command::OpenWeights(path));
        }
        None if modal.should_close() => cx.send(Command::CancelOpening),
        None => {}
    }
}
