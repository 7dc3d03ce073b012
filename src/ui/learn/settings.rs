//! The controls of a lesson's layer: those that the step in sight is about, or all that it can take.

use egui::Ui;

use crate::compute::kernel::Kernel;
use crate::learn::{Control, DiagramKind};
use crate::math::tensor::Shape;
use crate::model::scene::{Kind, Layer, Setting, View};
use crate::ui::layer::gallery::Gallery;
use crate::ui::layer::{self, activation, geometry};
use crate::ui::widgets;

pub(super) fn show(
    ui: &mut Ui,
    gallery: &mut Gallery,
    view: &View,
    Setting { layer, channels, .. }: &mut Setting,
    (diagram, shown): (DiagramKind, &[Control]),
    input: Option<Shape>,
) {
    let shows = |control| shown.contains(&control);
    if shows(Control::Size) {
        geometry::size(ui, &mut layer.size[usize::from(diagram.is_one_row)..]);
    }
    if shows(Control::Stride) {
        geometry::stride(ui, layer);
    }
    if shows(Control::Dilation) {
        geometry::dilation(ui, layer);
    }
    if shows(Control::Padding) || shows(Control::PaddingMode) {
        let has_mode = layer.kind.has_pad_mode() && diagram.shows(Control::PaddingMode);
        geometry::padding(ui, layer, input, has_mode);
    }
    if shows(Control::Weights) {
        gallery.controls(ui, layer, *channels, view);
    }
    if shows(Control::Maps) && layer.kind.has_maps() {
        widgets::slider_row(ui, "Maps", layer::ABOUT_MAPS, &mut layer.maps, [1..=16, 1..=512]);
    }
    if shows(Control::Groups) && *channels > 1 {
        widgets::row(ui, "Groups", layer::ABOUT_GROUPS, |ui| groups(ui, layer, *channels));
    }
    if shows(Control::Bias) {
        let (mut bias, ranges) = (layer.bias_of(0), [-20.0..=20.0, -1e6..=1e6]);
        let tooltip = "Added to every sum. Click a bias in the figure to set it for one map.";
        if widgets::slider_row(ui, "Bias", tooltip, &mut bias, ranges) {
            layer.bias = vec![bias];
        }
    }
    if shows(Control::Activation) {
        activation::controls(ui, &mut layer.activation);
    }
    if shows(Control::Kernel) {
        let tooltip = "The GPU program that makes these numbers";
        widgets::row(ui, "Kernel", tooltip, |ui| kernels(ui, &mut layer.kernel, diagram));
    }
}

fn groups(ui: &mut Ui, layer: &mut Layer, channels: usize) {
    let title = |(kind, groups): (Kind, usize)| match kind {
        Kind::Depthwise => kind.title().into(),
        _ => groups.to_string(),
    };
    let mut chosen = (layer.kind, layer.groups);
    let dense = if layer.kind == Kind::Transposed { Kind::Transposed } else { Kind::Conv };
    widgets::dropdown(ui, "Groups", title(chosen), |ui| {
        let grouped = layer::divisors(channels).map(|groups| (dense, groups));
        for option in grouped.chain((dense == Kind::Conv).then_some((Kind::Depthwise, 1))) {
            ui.selectable_value(&mut chosen, option, title(option));
        }
    });
    (layer.kind, layer.groups) = chosen;
}

fn kernels(ui: &mut Ui, chosen: &mut Kernel, diagram: DiagramKind) {
    let fits =
        |kernel: &Kernel| matches!(kernel, Kernel::Described(_)) || !diagram.needs_a_classic_kernel;
    widgets::dropdown(ui, "Kernel of the layer", chosen.to_string(), |ui| {
        for kernel in Kernel::built_in().filter(fits) {
            let (name, summary) = (kernel.to_string(), kernel.summary().to_owned());
            ui.selectable_value(chosen, kernel, name).on_hover_text(summary);
        }
    });
}
