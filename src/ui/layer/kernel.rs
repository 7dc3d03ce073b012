use egui::{Button, Ui};

use crate::app::session::Command;
use crate::compute::kernel::Kernel;
use crate::math::tensor::{Precision, Shape};
use crate::ui::{ViewContext, widgets};

pub(crate) fn controls(ui: &mut Ui, cx: &mut ViewContext, input: Shape) {
    let (has_f16, mut precision) = (cx.screen.gpu.target.f16, cx.session.scene().precision);
    let (own, mut opens) = (cx.session.kernels().allowed.clone(), false);
    let Some((mut layer, _)) = cx.layer() else { return };
    widgets::row(ui, "Kernel", "The GPU program that computes this layer", |ui| {
        ui.allocate_ui(egui::vec2(widgets::room_before_flush(ui), widgets::ROW_HEIGHT), |ui| {
            widgets::dropdown(ui, "Kernel of the layer", layer.kernel.clone(), |ui| {
                let op = layer.bare_op(input).ok();
                for kernel in own.into_iter().map(Kernel::File).chain(Kernel::built_in()) {
                    let refusal = op
                        .as_ref()
                        .and_then(|op| kernel.check(op).err())
                        .map(|error| error.to_string());
                    let entry = ui.add_enabled(
                        refusal.is_none(),
                        Button::selectable(kernel == layer.kernel, kernel.to_string()),
                    );
                    if entry.on_hover_text(kernel.summary()).clicked() {
                        layer.kernel = kernel;
                    }
                    if let Some(refusal) = refusal {
                        reason(ui, &refusal);
                    }
                }
                ui.separator();
                opens = ui.button("Your own…").on_hover_text("WGSL, GLSL or SPIR-V").clicked();
            });
        });
        widgets::flush_right(ui, |ui| {
            let mut is_half = precision == Precision::F16;
            let half = ui.add_enabled(has_f16 || is_half, egui::Checkbox::new(&mut is_half, "f16"));
            half.on_hover_text("Store every layer's values in half precision")
                .on_disabled_hover_text("This GPU has no f16");
            precision = if is_half { Precision::F16 } else { Precision::F32 };
        });
    });
    cx.change_layer(|own| own.kernel = layer.kernel);
    if precision != cx.session.scene().precision {
        cx.send(Command::SetPrecision(precision));
    }
    if opens {
        cx.ask_for_kernel();
    }
}

/// Under a greyed-out kernel, whose name it need not repeat.
fn reason(ui: &mut Ui, refusal: &str) {
    let text = refusal.split_once(' ').map_or(refusal, |(_, reason)| reason);
    let galley = ui.painter().layout(
        text.into(),
        crate::draw::display::theme::regular(10.5),
        ui.visuals().weak_text_color(),
        220.0,
    );
    ui.add_space(-5.0);
    ui.horizontal(|ui| {
        ui.add_space(ui.spacing().button_padding.x);
        ui.label(galley);
    });
}
