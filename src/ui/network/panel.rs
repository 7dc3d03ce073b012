//! The controls of a network's selected layer.

use egui::{Button, Response, ScrollArea, Ui};

use super::channels::{self, Strongest};
use super::filters::Filters;
use super::integers::Integers;
use super::settings::{reset, settings};
use super::{classes, dumps, operator_title, short_name};
use crate::app::session::Command;
use crate::draw::display::theme;
use crate::model::evaluation::ViewData;
use crate::model::network::{Form, NamedLayer, Network};
use crate::model::scene::{LayerId, Mode, SceneGraph, Workspace};
use crate::source::{CameraChoice, Pattern, Source};
use crate::ui::dialog::Purpose;
use crate::ui::shell::Action;
use crate::ui::{ViewContext, focus, icon, why, widgets};

#[derive(Default)]
pub(crate) struct NetworkPanel {
    search: String,
    /// Each workspace has a panel of its own. In Debug, this starts as true.
    shows_all_settings: Option<bool>,
    filters: Filters,
    integers: Integers,
    strongest: Strongest,
}

impl NetworkPanel {
    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let Some(view_data) = cx.session.view_data_of_the_model() else {
            return drop(ui.weak(if cx.session.problem().is_some() {
                "The network cannot run."
            } else {
                "Running the network…"
            }));
        };
        let (graph, network) = (&*view_data.graph, &view_data.graph.network);
        go_live(ui, cx);
        let wanted = graph.position(cx.view.layer).unwrap_or(network.trained - 1);
        if let Some(stop) = network.layers[wanted].tensor.as_ref().err().or(network.stop()) {
            ui.colored_label(
                theme::colours(ui.ctx()).bad,
                format!("{} {}", icon::ALERT, widgets::sentence(stop)),
            );
            widgets::rule(ui);
        }
        dumps::show(ui, cx, &view_data);
        let asked = cx.view.why.class;
        if let Some(class) = classes::show(ui, network.scoring(), &view_data.classes, asked) {
            cx.send(Command::AskWhy(Some(class.number)));
        }
        let is_ranked = why::ranking(ui, cx, &view_data);
        offer_output(ui, cx, network);

        self.header(ui, cx, graph, wanted);
        // A layer that an edit has stopped can still be edited back.
        if network.tensor(wanted).is_err() {
            let shown = &network.layers[graph.nearest_computed(cx.view.layer)].title;
            widgets::note(ui, format!("It cannot be computed. The maps are those of {shown}."));
            return reset(ui, cx, graph, wanted);
        }
        // For a moment the maps may still be those of a hand-built layer.
        if let Some(shown) = network.trained_layers().get(view_data.layer)
            && !network.is_one_map(view_data.layer)
        {
            channels::silence(ui, cx, &view_data, &shown.name);
        }
        self.integers.show(ui, cx, &view_data);
        widgets::rule(ui);
        let is_debugging = cx.view.workspace == Workspace::Debug;
        settings(ui, cx, graph, wanted, self.shows_all_settings.get_or_insert(is_debugging));
        if let Some(layer) = graph.window_beside(wanted)
            && let Some(conv) = network.window(layer).and_then(|node| node.op.conv())
        {
            send(ui, cx, &view_data, layer);
            self.filters.show(ui, cx, &network.layers[layer].name, conv);
        }
        // A strong map may well speak against the class.
        if !is_ranked {
            widgets::rule(ui);
            self.strongest.show(ui, cx, &view_data);
        }
    }

    /// The layer's name, which opens a list of them all, and the other steps of its card.
    fn header(&mut self, ui: &mut Ui, cx: &mut ViewContext, graph: &SceneGraph, selected: usize) {
        let layers = graph.network.trained_layers();
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            let name = Button::new(short_name(&layers[selected].title, 28)).right_text(icon::DOWN);
            let size =
                [ui.available_width() - 2.0 * (widgets::ROW_HEIGHT + 2.0), widgets::ROW_HEIGHT];
            let button = ui.add_sized(size, name.truncate()).accessible_name("Layer");
            widgets::popover(&button, 380.0, |ui| self.list(ui, cx, &graph.network, &button));
            Action::PreviousLayer.icon_button(ui, icon::LEFT, cx);
            Action::NextLayer.icon_button(ui, icon::RIGHT, cx);
        });
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            ui.spacing_mut().button_padding.x = 6.0;
            for &layer in graph.card_of(selected).iter().flat_map(|card| &card.layers) {
                let step =
                    ui.selectable_label(layer == selected, operator_title(&layers[layer].operator));
                if step.on_hover_text(format!("The values of {}", layers[layer].title)).clicked() {
                    cx.view.layer = LayerId::Trained(layer);
                }
            }
        });
        if layers[selected].folded.is_some() {
            widgets::note(ui, "The exporter folded a batch norm into it.");
        }
    }

    /// The layers whose name or kind has what is typed, after the one of that name. Enter takes the first.
    fn list(&mut self, ui: &mut Ui, cx: &mut ViewContext, network: &Network, button: &Response) {
        let layers = network.trained_layers();
        let is_entered = widgets::search_field(ui, "Find a layer", &mut self.search, button);
        let (wanted, kind) =
            (self.search.trim().to_lowercase(), |i: usize| operator_title(&layers[i].operator));
        let is_wanted = |&i: &usize| {
            let NamedLayer { title, name, .. } = &layers[i];
            format!("{title} {name} {}", kind(i)).to_lowercase().contains(&wanted)
        };
        let named = network.named(self.search.trim());
        let others = (0..layers.len()).filter(is_wanted).filter(|&i| Some(i) != named);
        let found: Vec<_> = named.into_iter().chain(others).collect();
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
                let entry = Button::selectable(
                    LayerId::Trained(i) == cx.view.layer,
                    short_name(&layers[i].title, 40),
                );
                let entry = ui.add_sized(
                    [ui.available_width(), widgets::ROW_HEIGHT],
                    entry.shortcut_text(kind(i)),
                );
                chosen = chosen.or(entry.accessible_name(&layers[i].title).clicked().then_some(i));
            }
            focus::scroll_into_view(ui);
        });
        if let Some(layer) = chosen {
            cx.send(Command::SelectLayer(LayerId::Trained(layer)));
            ui.close();
        }
    }
}

/// Selects the model's first output, in its likeliest form.
fn show_output(cx: &mut ViewContext, network: &Network) {
    let Ok(output) = network.trained_output() else { return };
    cx.view.form = None;
    cx.view.mode = Mode::Maps;
    cx.view.before_activation = false;
    cx.send(Command::SelectLayer(LayerId::Trained(output)));
}

/// An output that is no list of classes is a click away.
fn offer_output(ui: &mut Ui, cx: &mut ViewContext, network: &Network) {
    let Ok(output) = network.trained_output() else { return };
    let form = network.form(output, None);
    if [Form::Classes, Form::Maps].contains(&form) {
        return;
    }
    widgets::row(ui, "Output", "", |ui| {
        if ui.button(format!("Show the {form}")).clicked() {
            show_output(cx, network);
        }
    });
    widgets::rule(ui);
}

/// A still is one click from moving pictures.
fn go_live(ui: &mut Ui, cx: &mut ViewContext) {
    if !matches!(cx.session.scene().source, Source::Sample(_)) {
        return;
    }
    widgets::row(ui, "Run it on", "", |ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().button_padding.x = 5.0;
        if ui.button("Camera").accessible_name("Run it on the camera").clicked() {
            cx.send(Command::OpenSource(Source::Camera(CameraChoice::default())));
        }
        if ui.button("Video…").clicked() {
            cx.ask_to_open("Open a video", Purpose::Open);
        }
        if ui.button("Motion").on_hover_text("The moving test pattern").clicked() {
            cx.send(Command::OpenSource(Source::Pattern(Pattern::Moving)));
        }
    });
    widgets::rule(ui);
}

fn send(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, layer: usize) {
    widgets::row(ui, "Send to", "", |ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().button_padding.x = 6.0;
        for &workspace in <Workspace as strum::VariantArray>::VARIANTS {
            let tooltip = match workspace {
                Workspace::Debug => "Look into this convolution where it stands",
                _ => "Make this convolution, with the values that it reads now, a scene of its own",
            };
            let button = ui.button(format!("{workspace:?}")).on_hover_text(tooltip);
            match (button.accessible_name(format!("Send to {workspace:?}")).clicked(), workspace) {
                (false, _) => {}
                (true, Workspace::Debug) => {
                    cx.view.layer = LayerId::Trained(layer);
                    cx.view.workspace = workspace;
                }
                (true, _) => {
                    let at = cx.explained(view_data);
                    cx.send(Command::ExtractLayer { layer, workspace, at: [at.y, at.x] });
                }
            }
        }
    });
}
