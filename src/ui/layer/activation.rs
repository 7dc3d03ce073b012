use egui::Ui;

use crate::math::conv::Activation;
use crate::ui::widgets::{self, slider_row};

pub(crate) fn controls(ui: &mut Ui, activation: &mut Activation) {
    widgets::row(ui, "Activation", "The function applied to each sum", |ui| {
        widgets::dropdown(ui, "Activation", activation.title(), |ui| {
            for usual in Activation::ALL {
                let is_current = usual.name() == activation.name();
                if ui.selectable_label(is_current, usual.title()).clicked() && !is_current {
                    *activation = usual;
                }
            }
        })
    });
    let within = |reach: f32| [-reach..=reach, -1e9..=1e9];
    match activation {
        Activation::LeakyRelu { slope } => {
            slider_row(ui, "Slope", "Below zero", slope, within(1.0));
        }
        Activation::Clip { low, high } => {
            if slider_row(ui, "Low", "Smaller sums become this", low, within(6.0)) {
                *high = high.max(*low);
            }
            if slider_row(ui, "High", "Larger sums become this", high, within(6.0)) {
                *low = low.min(*high);
            }
        }
        Activation::HardSwish { a, b } => {
            let formula = "v · clamp(a·v + b, 0, 1)";
            slider_row(ui, "a", formula, a, within(1.0));
            slider_row(ui, "b", formula, b, within(1.0));
        }
        _ => {}
    }
}
