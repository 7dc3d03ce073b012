//! What can be changed in the layers of one card.

use egui::{DragValue, Ui};

use crate::app::session::Command;
use crate::draw::display::number;
use crate::math::op::Op;
use crate::model::network::Edit;
use crate::model::scene::SceneGraph;
use crate::ui::layer::{activation, geometry, kernel};
use crate::ui::{ViewContext, icon, widgets};

/// Beyond the stride, the settings are folded away until `shows_all` is set.
pub(super) fn settings(
    ui: &mut Ui,
    cx: &mut ViewContext,
    graph: &SceneGraph,
    selected: usize,
    shows_all: &mut bool,
) {
    let network = &graph.network;
    let window = graph.window_beside(selected);
    let node = window.and_then(|layer| network.window(layer));
    let is_followed = cx.session.scene().followed_layer(network) == Ok(selected);
    if !cx.session.scene().layers.is_empty()
        && !is_followed
        && ui.button("Put my layers after this one").clicked()
    {
        cx.send(Command::FollowSelectedLayer);
    }
    if let Some(node) = node {
        widgets::note(ui, facts(&node.op));
    }
    let is_a_product =
        |layer: usize| ["Gemm", "MatMul"].contains(&&*network.layers[layer].operator);
    match node.filter(|_| !window.is_some_and(is_a_product)) {
        None => reset(ui, cx, graph, selected),
        Some(node) => {
            let tooltip = "Down and across. Branches that meet must still be of one size.";
            widgets::row(ui, "Stride", tooltip, |ui| {
                cx.change_layer(|layer| stride(ui, &mut layer.stride));
                widgets::trailing(ui, |ui| {
                    let more = ui
                        .toggle_value(shows_all, format!("More {}", icon::DOWN))
                        .accessible_name("More settings");
                    more.on_hover_text("Dilation, padding, activation and kernel");
                    reset(ui, cx, graph, selected);
                });
            });
            if !*shows_all {
                return;
            }
            let input = Some(node.op.input());
            cx.change_layer(|layer| geometry::dilation_and_padding(ui, layer, input));
        }
    }
    if let Some(layer) = graph.activation_beside(selected).map(|layer| &network.layers[layer]) {
        let current =
            cx.session.edit_of(&layer.name).activation.or(layer.activation).unwrap_or_default();
        let mut chosen = current;
        activation::controls(ui, &mut chosen);
        if chosen != current {
            cx.edit_layer(&layer.name, |edit| edit.activation = Some(chosen));
        }
    }
    if let Some(node) = node {
        kernel::controls(ui, cx, node.op.input());
    }
}

fn stride(ui: &mut Ui, stride: &mut [usize; 2]) {
    let mut both = stride[1];
    let add = |field: DragValue| ui.add(field.speed(0.03)).accessible_name("Stride");
    if widgets::field(&mut both, 1..=16, add) {
        *stride = [both; 2];
    }
}

pub(super) fn reset(ui: &mut Ui, cx: &mut ViewContext, graph: &SceneGraph, selected: usize) {
    let layers = graph.card_of(selected).into_iter().flat_map(|card| &card.layers);
    let mut names = layers.map(|&layer| &graph.network.layers[layer].name);
    let is_edited = names.clone().any(|name| cx.session.edit_of(name) != Edit::default());
    if is_edited && ui.button("Reset").accessible_name("Reset its edits").clicked() {
        for name in &mut names {
            cx.edit_layer(name, |edit| *edit = Edit::default());
        }
    }
}

fn facts(op: &Op) -> String {
    let (y, x) = (op.geometry().y(), op.geometry().x());
    let shapes = format!("{}×{} · {} → {}", y.size, x.size, op.input().c, op.output().c);
    let Some(conv) = op.conv() else { return shapes };
    let groups = match conv.groups() {
        1 => String::new(),
        _ if conv.is_depthwise() => " · depthwise".into(),
        groups => format!(" · {groups} groups"),
    };
    format!("{shapes}{groups} · {} MACs", number::count(conv.macs()))
}
