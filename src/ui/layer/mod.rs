//! The controls of the selected layer.

pub(super) mod activation;
pub(super) mod gallery;
pub(super) mod geometry;
pub(super) mod kernel;
mod response;
mod weights;

use egui::Ui;
use gallery::Gallery;
use response::ResponseView;
use strum::VariantArray;
pub(super) use weights::{WeightEditor, sharers};

use super::shell::Action;
use super::{ViewContext, icon, widgets};
use crate::model::scene::{Kind, Layer, MAX_MAPS};

pub(super) const ABOUT_MAPS: &str = "Output channels: one for each filter";
pub(super) const ABOUT_GROUPS: &str = "Each filter reads only the input channels of its own group";

#[derive(Default)]
pub(super) struct LayerPanel {
    gallery: Gallery,
    weights: WeightEditor,
    response: ResponseView,
}

impl LayerPanel {
    pub(super) const WIDTH: f32 = 284.0;

    /// Of hand-built layer `number`, which is selected.
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, number: usize) {
        if cx.session.scene().layers.is_empty() {
            widgets::heading(ui, "No layers");
            ui.weak("The maps are the source's own channels. Add a layer with the + above.");
            return;
        }
        header(ui, cx, number);
        let Some((layer, input)) = cx.layer() else { return };
        ui.add_space(2.0);
        if layer.kind.has_window() {
            cx.change_layer(|layer| geometry::controls(ui, layer, input));
        }
        let Some(input) = input else { return };
        if layer.kind.has_window() {
            geometry::formula(ui, &layer, input);
        } else {
            about_magnitude(ui, input.c);
        }

        if layer.kind.has_weights() {
            widgets::rule(ui);
            let view = cx.view.clone();
            cx.change_layer(|layer| {
                self.gallery.controls(ui, layer, input.c, &view);
                if layer.kind.has_maps() {
                    maps_and_groups(ui, layer, input.c);
                }
                adaptations(ui, layer, input.c);
            });
            self.weights.show(ui, cx, input.c);
        }
        widgets::rule(ui);
        if layer.kind.has_weights() {
            cx.change_layer(|layer| activation::controls(ui, &mut layer.activation));
        }
        kernel::controls(ui, cx, input);
        if layer.kind.has_weights() {
            widgets::rule(ui);
            self.response.show(ui, &cx.view, &layer, input.c);
        }
    }
}

fn about_magnitude(ui: &mut Ui, channels: usize) {
    let squares = match channels {
        ..=3 => Vec::from_iter((0..channels).map(|c| format!("(map {c})²"))).join(" + "),
        _ => format!("(map 0)² + … + (map {})²", channels - 1),
    };
    geometry::plate(ui, &format!("√( {squares} )"));
    ui.weak(
        "Joins all the maps before it into one, pixel by pixel. After a slope across and a slope \
         down, that is the strength of an edge in any direction.",
    );
}

fn header(ui: &mut Ui, cx: &mut ViewContext, at: usize) {
    let count = cx.session.scene().layers.len();
    ui.horizontal(|ui| {
        ui.allocate_ui(egui::vec2(widgets::room_before_flush(ui), widgets::ROW_HEIGHT), |ui| {
            cx.change_layer(|layer| {
                widgets::dropdown(ui, "Kind of layer", layer.kind.title(), |ui| {
                    for &other in Kind::VARIANTS {
                        ui.selectable_value(&mut layer.kind, other, other.title());
                    }
                });
            });
        });
        widgets::flush_right(ui, |ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            ui.add_enabled_ui(at > 0, |ui| Action::MoveEarlier.icon_button(ui, icon::LEFT, cx));
            ui.add_enabled_ui(at + 1 < count, |ui| {
                Action::MoveLater.icon_button(ui, icon::RIGHT, cx)
            });
            let is_bypassed = cx.session.scene().layers[at].bypassed;
            Action::Bypass.icon_toggle(ui, icon::BYPASS, is_bypassed, cx);
            Action::Remove.icon_button(ui, icon::REMOVE, cx);
        });
    });
}

/// What has been cut, padded or repeated to give the weights and biases the layer's shape.
fn adaptations(ui: &mut Ui, layer: &Layer, channels: usize) {
    for misfit in layer.misfits(channels).into_iter().filter(|_| layer.adapt) {
        let text = format!("{}  {}", icon::INFO, widgets::sentence(misfit.adaptation()));
        ui.label(egui::RichText::new(text).small().color(ui.visuals().warn_fg_color));
    }
}

/// The numbers of groups that `channels` can be split into.
pub(super) fn divisors(channels: usize) -> impl Iterator<Item = usize> {
    (1..=channels).filter(move |&groups| channels.is_multiple_of(groups))
}

fn maps_and_groups(ui: &mut Ui, layer: &mut Layer, channels: usize) {
    let mut changed =
        widgets::slider_row(ui, "Maps", ABOUT_MAPS, &mut layer.maps, [1..=2048, 1..=MAX_MAPS]);
    if channels > 1 || layer.groups > 1 {
        let (before, options): (_, Vec<_>) = (layer.groups, divisors(channels).collect());
        widgets::row(ui, "Groups", ABOUT_GROUPS, |ui| {
            widgets::choice(ui, "Groups", &mut layer.groups, &options)
        });
        changed |= layer.groups != before;
    }
    if changed {
        layer.maps = layer.maps.next_multiple_of(layer.groups.max(1));
    }
}
