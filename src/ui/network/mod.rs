//! A trained network in the window: its menu, the picture of its graph, and the selected layer's panel.

mod bar;
mod card;
mod channels;
mod classes;
mod dumps;
mod error_chart;
mod filters;
mod graph;
mod intake;
mod integers;
mod menu;
mod overview;
mod panel;
mod picker;
mod row;
mod settings;
mod thumbnails;

pub(super) use bar::NetworkBar;
pub(super) use classes::tinted_line;
pub(super) use menu::{ModelsMenu, download_megabytes, remedy};
pub(super) use panel::NetworkPanel;
pub(super) use picker::pick_weights;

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
        "QuantizeLinear" => "Quantise",
        "DequantizeLinear" => "Dequantise",
        other => other.trim_start_matches("com.microsoft."),
    }
}

/// A long name's end, which is where layers differ, without the suffix that exporters add.
pub(super) fn short_name(name: &str, most: usize) -> String {
    let name = name.trim_start_matches('/').trim_end_matches("_output_0");
    match name.chars().count().checked_sub(most) {
        None | Some(0) => name.into(),
        Some(excess) => format!("…{}", name.chars().skip(excess + 1).collect::<String>()),
    }
}
