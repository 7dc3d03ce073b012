//! A trained network in the window: its menu, the picture of its graph, and the selected layer's panel.

mod bar;
mod card;
mod channels;
mod classes;
mod dumps;
mod filters;
mod graph;
mod menu;
mod panel;
mod picker;

pub use bar::NetworkBar;
pub use menu::{ModelsMenu, remedy};
pub use panel::{NetworkPanel, invitation};
pub use picker::TensorPicker;

use std::sync::Arc;

use super::Session;
use crate::network::Edit;
use crate::showing::{NetworkShowing, Showing};

impl Session {
    /// What is on screen, once that is of the scene's model.
    pub fn shown_network(&self) -> Option<(Arc<Showing>, NetworkShowing)> {
        let (showing, model) = (self.showing.clone()?, &self.scene.network.as_ref()?.model);
        let network = showing.network.clone()?;
        (showing.request.scene.network.as_ref()?.model == *model).then_some((showing, network))
    }

    fn edit_of(&self, layer: &str) -> Edit {
        let choice = self.scene.network.as_ref();
        choice.and_then(|choice| choice.edits.get(layer)).cloned().unwrap_or_default()
    }

    fn edit_layer(&mut self, layer: &str, change: impl FnOnce(&mut Edit)) {
        if let Some(choice) = &mut self.scene.network {
            choice.edit(layer, change);
        }
    }
}

/// Shorter than ONNX's names.
fn operator_title(operator: &str) -> &str {
    match operator {
        "BatchNormalization" => "Batch norm",
        "InstanceNormalization" => "Instance norm",
        "LayerNormalization" => "Layer norm",
        "GlobalAveragePool" => "Global average",
        "AveragePool" => "Average pool",
        "MaxPool" => "Max pool",
        "ConvTranspose" => "Transposed",
        "Relu" => "ReLU",
        "LeakyRelu" => "Leaky ReLU",
        other => other,
    }
}

/// A long name's end, which is where layers differ, without the suffix that exporters add.
fn short_name(name: &str, most: usize) -> String {
    let name = name.trim_start_matches('/').trim_end_matches("_output_0");
    match name.chars().count().checked_sub(most) {
        None | Some(0) => name.into(),
        Some(excess) => format!("…{}", name.chars().skip(excess + 1).collect::<String>()),
    }
}
