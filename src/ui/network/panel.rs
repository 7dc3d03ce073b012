//! The controls of a network's selected layer.

use egui::{Button, DragValue, Key, Response, ScrollArea, TextEdit, Ui};

use super::channels::{self, Strongest};
use super::filters::Filters;
use super::{classes, dumps, operator_title, short_name};
use crate::display::{number, theme};
use crate::network::Layer;
use crate::op::Op;
use crate::scene::Workspace;
use crate::showing::{NetworkShowing, Showing};
use crate::source::{CameraChoice, Pattern, Source};
use crate::ui::session::Purpose;
use crate::ui::shell::Action;
use crate::ui::{Session, focus, icon, widgets};

#[derive(Default)]
pub struct NetworkPanel {
    search: String,
    filters: Filters,
    strongest: Strongest,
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
        classes::show(ui, network.scoring(), &shown.classes);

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
            return reset(ui, session, name);
        }
        channels::silence(ui, session, &showing, &network.layers[shown.layer].name);
        if let Some((layer, op)) = shown.window() {
            widgets::rule(ui);
            geometry(ui, session, &network.layers[layer], op);
            if let Some(conv) = op.conv() {
                send(ui, session, &showing, layer);
                self.filters.show(ui, session, &network.layers[layer].name, conv);
            }
        }
        widgets::rule(ui);
        self.strongest.show(ui, session, &showing);
    }

    /// The layer's name, which opens a list of them all, and the other steps of its card.
    fn header(&mut self, ui: &mut Ui, session: &mut Session, shown: &NetworkShowing) {
        let layers = &shown.wiring.network.layers;
        let selected = session.view.layer.min(layers.len() - 1);
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            let name = Button::new(short_name(&layers[selected].name, 28)).right_text(icon::DOWN);
            let size =
                [ui.available_width() - 2.0 * (widgets::ROW_HEIGHT + 2.0), widgets::ROW_HEIGHT];
            let button = ui.add_sized(size, name.truncate()).accessible_name("Layer");
            widgets::popover(&button, 380.0, |ui| self.list(ui, session, layers, &button));
            Action::PreviousLayer.icon_button(ui, icon::LEFT, session);
            Action::NextLayer.icon_button(ui, icon::RIGHT, session);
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

    /// The layers whose name or kind has what is typed. Enter takes the first.
    fn list(&mut self, ui: &mut Ui, session: &mut Session, layers: &[Layer], button: &Response) {
        let field = TextEdit::singleline(&mut self.search).hint_text("Find a layer");
        let field = ui.add(field.desired_width(f32::INFINITY)).accessible_name("Find a layer");
        // A popup's first frame is only measured, and drops the focus that is asked for in it.
        if !field.lost_focus()
            && ui.memory(|memory| memory.focused().is_none_or(|id| id == button.id))
        {
            field.request_focus();
        }
        let (wanted, kind) =
            (self.search.trim().to_lowercase(), |i: usize| operator_title(&layers[i].operator));
        let is_wanted =
            |&i: &usize| format!("{} {}", layers[i].name, kind(i)).to_lowercase().contains(&wanted);
        let found: Vec<_> = (0..layers.len()).filter(is_wanted).collect();
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let mut chosen = found.first().copied().filter(|_| is_entered);
        if found.is_empty() {
            ui.weak("No layer has that in its name.");
        }
        let room =
            (ui.ctx().content_rect().bottom() - button.rect.bottom() - 90.0).clamp(120.0, 420.0);
        let list =
            ScrollArea::vertical().max_height(room).min_scrolled_height(room).auto_shrink(false);
        list.show_rows(ui, widgets::ROW_HEIGHT, found.len(), |ui, rows| {
            for &i in &found[rows] {
                let entry =
                    Button::selectable(i == session.view.layer, short_name(&layers[i].name, 40));
                let entry = ui.add_sized(
                    [ui.available_width(), widgets::ROW_HEIGHT],
                    entry.shortcut_text(kind(i)),
                );
                chosen = chosen.or(entry.accessible_name(&layers[i].name).clicked().then_some(i));
            }
            focus::scroll_into_view(ui);
        });
        if let Some(layer) = chosen {
            session.select_layer(layer);
            ui.close();
        }
    }
}

fn reset(ui: &mut Ui, session: &mut Session, layer: &str) {
    if session.edit_of(layer) != Default::default() && ui.button("Reset its edits").clicked() {
        session.edit_layer(layer, |edit| *edit = Default::default());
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

fn geometry(ui: &mut Ui, session: &mut Session, layer: &Layer, op: &Op) {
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
    let mut stride = session.edit_of(&layer.name).stride.map_or(x.stride, |[_, x]| x);
    widgets::row(
        ui,
        "Stride",
        "Down and across. Branches that meet must still be of one size.",
        |ui| {
            let add = |field: DragValue| ui.add(field.speed(0.03)).accessible_name("Stride");
            if widgets::field(&mut stride, 1..=16, add) {
                session.edit_layer(&layer.name, |edit| edit.stride = Some([stride; 2]));
            }
            widgets::trailing(ui, |ui| reset(ui, session, &layer.name));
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
        ui.vertical_centered(|ui| {
            ui.add_space(ui.available_height() * 0.35);
            ui.heading(format!("{workspace:?} works on one convolution"));
            ui.weak("It takes the convolution and the values that it reads. Undo leads back to the network.");
            ui.add_space(8.0);
            let Some((showing, shown)) = session.shown_network() else { return };
            let (network, card) = (&shown.wiring.network, shown.wiring.card_of(shown.layer));
            let is_conv = |&layer: &usize| {
                let node = network.layers[layer].window.and_then(|id| network.plain.node(id));
                node.is_some_and(|node| node.op.conv().is_some())
            };
            // The selected card's, or else the nearest before it, or after.
            let mut nearest = (0..=card.last()).rev().chain(card.last()..network.layers.len());
            let Some(layer) = nearest.find(is_conv) else { return drop(ui.label("This network has none.")) };
            let name = short_name(&network.layers[layer].name, 60);
            if ui.add(Button::new(format!("Take {name}")).selected(true)).clicked() {
                session.send_convolution(&showing, layer, workspace);
            }
        });
    });
}
