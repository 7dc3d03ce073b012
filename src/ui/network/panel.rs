//! The controls of a network's selected layer.

use egui::{DragValue, Ui};

use super::channels::Channels;
use super::filters::Filters;
use super::{classes, dumps, operator_title, short_name};
use crate::display::{number, theme};
use crate::op::Op;
use crate::scene::Workspace;
use crate::showing::{NetworkShowing, Showing};
use crate::source::{CameraChoice, Pattern, Source};
use crate::ui::session::Purpose;
use crate::ui::shell::Action;
use crate::ui::{Session, icon, widgets};

#[derive(Default)]
pub struct NetworkPanel {
    search: String,
    filters: Filters,
    channels: Channels,
}

impl NetworkPanel {
    pub fn show(&mut self, ui: &mut Ui, session: &mut Session) {
        let Some((showing, shown)) = session.shown_network() else {
            return drop(ui.weak(if session.problem.is_some() {
                "The network cannot run."
            } else {
                "Running the network…"
            }));
        };
        let network = &shown.wiring.network;
        go_live(ui, session);
        let wanted = session.view.layer.min(network.layers.len() - 1);
        if let Some(stop) = network.layers[wanted].tensor.as_ref().err().or(network.stop()) {
            ui.colored_label(
                theme::colours(ui.ctx()).bad,
                format!("{} {}", icon::ALERT, widgets::sentence(stop)),
            );
            widgets::rule(ui);
        }
        dumps::show(ui, session, &showing, &shown);
        classes::show(ui, &shown.classes);

        self.header(ui, session, &shown);
        // A layer that an edit has stopped can still be edited back.
        let name = &network.layers[wanted].name;
        if wanted != shown.layer && network.tensor(wanted).is_err() {
            widgets::note(
                ui,
                format!(
                    "It cannot be computed. The maps are those of {}.",
                    network.layers[shown.layer].name
                ),
            );
            if session.edit_of(name) != Default::default() && ui.button("Reset its edits").clicked()
            {
                session.edit_layer(name, |edit| *edit = Default::default());
            }
            return;
        }
        if let Some((layer, op)) = shown.window() {
            geometry(ui, session, &network.layers[layer], op);
            if let Some(conv) = op.conv() {
                send(ui, session, &showing, layer);
                widgets::rule(ui);
                self.filters.show(ui, session, &network.layers[layer].name, conv);
            }
        }
        widgets::rule(ui);
        self.channels.show(ui, session, &showing, &network.layers[shown.layer].name);
    }

    /// The layer's name, which opens a list of them all, and the other steps of its card.
    fn header(&mut self, ui: &mut Ui, session: &mut Session, shown: &NetworkShowing) {
        let layers = &shown.wiring.network.layers;
        let selected = session.view.layer.min(layers.len() - 1);
        ui.horizontal(|ui| {
            widgets::trailing(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 2.0;
                Action::NextLayer.icon_button(ui, icon::RIGHT, session);
                Action::PreviousLayer.icon_button(ui, icon::LEFT, session);
                let name = egui::Button::new(short_name(&layers[selected].name, 28))
                    .right_text(icon::DOWN);
                let button = ui
                    .add_sized([ui.available_width(), widgets::ROW_HEIGHT], name)
                    .accessible_name("Layer");
                widgets::popover(&button, 380.0, |ui| {
                    let field = egui::TextEdit::singleline(&mut self.search)
                        .hint_text("Find a layer")
                        .desired_width(f32::INFINITY);
                    let field = ui.add(field).accessible_name("Find a layer");
                    if button.clicked() {
                        field.request_focus();
                    }
                    let wanted = self.search.trim().to_lowercase();
                    let labels = layers
                        .iter()
                        .map(|layer| (layer.name.as_str(), operator_title(&layer.operator)))
                        .enumerate();
                    let found: Vec<_> = labels
                        .filter(|(_, (name, kind))| {
                            format!("{name} {kind}").to_lowercase().contains(&wanted)
                        })
                        .collect();
                    let list = egui::ScrollArea::vertical()
                        .max_height(320.0)
                        .min_scrolled_height(320.0)
                        .auto_shrink(false);
                    list.show_rows(ui, widgets::ROW_HEIGHT, found.len(), |ui, rows| {
                        for &(layer, (name, kind)) in &found[rows] {
                            let entry =
                                egui::Button::selectable(layer == selected, short_name(name, 40))
                                    .shortcut_text(kind);
                            if ui
                                .add_sized([ui.available_width(), widgets::ROW_HEIGHT], entry)
                                .accessible_name(name)
                                .clicked()
                            {
                                session.select_layer(layer);
                                ui.close();
                            }
                        }
                    });
                });
            });
        });
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            ui.spacing_mut().button_padding.x = 6.0;
            for &layer in &shown.wiring.card_of(selected).layers {
                let step =
                    ui.selectable_label(layer == selected, operator_title(&layers[layer].operator));
                if step.on_hover_text(format!("The values of {}", layers[layer].name)).clicked() {
                    session.view.layer = layer;
                }
            }
        });
    }
}

/// A still is one click from moving pictures.
fn go_live(ui: &mut Ui, session: &mut Session) {
    if !matches!(session.scene.source, Source::Sample(_)) {
        return;
    }
    widgets::row(ui, "Run it on", "", |ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().button_padding.x = 5.0;
        if ui.button("Camera").accessible_name("Run it on the camera").clicked() {
            session.open_source(Source::Camera(CameraChoice::default()));
        }
        if ui.button("Video…").clicked() {
            session.ask_path("Open a video", Purpose::Open, Session::open);
        }
        if ui.button("Motion").on_hover_text("The moving test pattern").clicked() {
            session.open_source(Source::Pattern(Pattern::Moving));
        }
    });
    widgets::rule(ui);
}

fn geometry(ui: &mut Ui, session: &mut Session, layer: &crate::network::Layer, op: &Op) {
    let (y, x) = (op.geometry().y(), op.geometry().x());
    let mut facts = format!("{}×{} · {} → {}", y.size, x.size, op.input().c, op.output().c);
    if let Some(conv) = op.conv() {
        let groups = match conv.groups() {
            1 => String::new(),
            _ if conv.is_depthwise() => " · depthwise".into(),
            groups => format!(" · {groups} groups"),
        };
        facts += &format!("{groups} · {} MACs", number::count(conv.macs()));
    }
    widgets::note(ui, facts);
    if ["Gemm", "MatMul"].contains(&layer.operator.as_str()) {
        return;
    }
    let edited = session.edit_of(&layer.name).stride;
    let mut stride = edited.unwrap_or([y.stride, x.stride]);
    widgets::row(
        ui,
        "Stride",
        "Down and across. Branches that meet must still be of one size.",
        |ui| {
            let mut both = stride[1];
            if ui
                .add(
                    DragValue::new(&mut both)
                        .range(1..=16)
                        .speed(0.03)
                        .clamp_existing_to_range(false),
                )
                .accessible_name("Stride")
                .changed()
            {
                stride = [both; 2];
                session.edit_layer(&layer.name, |edit| edit.stride = Some(stride));
            }
            if session.edit_of(&layer.name) != Default::default() {
                widgets::trailing(ui, |ui| {
                    if ui.button("Reset its edits").clicked() {
                        session.edit_layer(&layer.name, |edit| *edit = Default::default());
                    }
                });
            }
        },
    );
}

fn send(ui: &mut Ui, session: &mut Session, showing: &Showing, layer: usize) {
    let tooltip = "Make this convolution, with the values that it reads now, a scene of its own";
    widgets::row(ui, "Send to", tooltip, |ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().button_padding.x = 6.0;
        for &workspace in <Workspace as strum::VariantArray>::VARIANTS {
            let button = ui
                .button(format!("{workspace:?}"))
                .accessible_name(format!("Send to {workspace:?}"));
            if button.on_hover_text(tooltip).clicked() {
                session.send_convolution(showing, layer, workspace);
            }
        }
    });
}

/// Stands in for a workspace that takes a hand-built layer.
pub fn invitation(ui: &mut Ui, session: &mut Session) {
    let (workspace, fill) = (session.view.workspace, theme::colours(ui.ctx()).canvas);
    egui::CentralPanel::default().frame(egui::Frame::new().fill(fill)).show(ui, |ui| {
        let Some((showing, shown)) = session.shown_network() else { return };
        ui.vertical_centered(|ui| {
            ui.add_space(ui.available_height() * 0.35);
            ui.heading(format!("{workspace:?} works on one convolution"));
            ui.weak("It takes the convolution and the values that it reads. Undo leads back to the network.");
            ui.add_space(8.0);
            let Some((layer, _)) = shown.window().filter(|(_, op)| op.conv().is_some()) else {
                return drop(ui.label("Pick a convolution above."));
            };
            let name = short_name(&shown.wiring.network.layers[layer].name, 60);
            if ui.add(egui::Button::new(format!("Take {name}")).selected(true)).clicked() {
                session.send_convolution(&showing, layer, workspace);
            }
        });
    });
}
