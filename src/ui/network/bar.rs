//! The source, the model, and the picture of its graph.

use egui::{RichText, Ui};
use strum::VariantArray;

use super::graph::GraphPicture;
use super::intake;
use crate::app::session::Command;
use crate::draw::display::{Screen, number};
use crate::math::tensor::Precision;
use crate::model::evaluation::ViewData;
use crate::ui::export::FigureStart;
use crate::ui::shell::stack_bar;
use crate::ui::{ViewContext, icon, widgets};

const CARDS_WIDTH: f32 = 262.0;
const BUTTON_ROOM: f32 = 48.0;

pub(crate) struct NetworkBar {
    graph: GraphPicture,
}

impl NetworkBar {
    pub(crate) fn new(screen: &Screen) -> Self {
        Self { graph: GraphPicture::new(screen) }
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let view_data = cx.session.view_data_of_the_model();
        ui.horizontal_top(|ui| {
            let column = egui::Layout::top_down_justified(egui::Align::Min);
            ui.allocate_ui_with_layout(egui::vec2(CARDS_WIDTH, 0.0), column, |ui| {
                ui.spacing_mut().item_spacing.y = 8.0;
                stack_bar::source(ui, cx);
                model_card(ui, cx, view_data.as_deref());
            });
            ui.add_space(6.0);
            let Some(view_data) = &view_data else { return };
            // Once there are hand-built layers, their own row has the button.
            let has_button = cx.session.scene().layers.is_empty();
            let width = ui.available_width() - if has_button { BUTTON_ROOM } else { 0.0 };
            ui.allocate_ui(egui::vec2(width, 0.0), |ui| {
                let start = FigureStart::here(ui);
                ui.vertical(|ui| {
                    self.graph.show(ui, cx, view_data);
                    super::error_chart::show(ui, cx, view_data);
                });
                cx.offer_figure("Network", start);
            });
            if has_button {
                ui.horizontal(|ui| {
                    ui.set_height(stack_bar::HEIGHT);
                    stack_bar::add_button(ui, cx);
                });
            }
        });
    }
}

fn model_card(ui: &mut Ui, cx: &mut ViewContext, view_data: Option<&ViewData>) {
    let Some(choice) = &cx.session.scene().network else { return };
    let shown =
        view_data.and_then(|view_data| Some((view_data, view_data.graph.network.model.as_ref()?)));
    let details = match shown {
        None if cx.session.problem().is_some() => "not available".into(),
        None => "loading…".into(),
        Some((view_data, model)) => {
            let outputs = &view_data.snapshot.outputs[..=view_data.graph.graph().last().0];
            let time = outputs.iter().filter_map(|output| output.time).sum();
            let taken = match view_data.graph.network.normalises {
                true => intake::summary(&choice.intake, model),
                false => "input as it is".into(),
            };
            format!("{} · {taken}", number::time(time))
        }
    };
    let edited = if choice.edits.is_empty() { "" } else { " (edited)" };
    let title = format!("{}{edited}  {}", super::short_name(&choice.model.title(), 26), icon::DOWN);
    let card = stack_bar::card(ui, RichText::new(title), RichText::new(details).weak(), false);
    let mut closes = false;
    widgets::popover(&card.accessible_name("Model"), 340.0, |ui| {
        widgets::heading(ui, &choice.model.title());
        widgets::note(ui, choice.model.to_string());
        if let Some((view_data, _)) = shown {
            let network = &view_data.graph.network;
            let convs =
                || (0..network.trained).filter_map(|layer| network.window(layer)?.op.conv());
            let (weights, macs) = convs()
                .fold((0, 0), |(w, m), conv| (w + conv.weights().shape().count(), m + conv.macs()));
            let [weights, macs] = [weights, macs].map(number::count);
            widgets::note(
                ui,
                format!("{} layers · {weights} weights · {macs} MACs", network.trained - 1),
            );
        }
        intake::settings(ui, cx, view_data.map(|view_data| &view_data.graph.network));
        widgets::rule(ui);
        widgets::row(ui, "Precision", "How weights and maps are stored", |ui| {
            let mut precision = cx.session.scene().precision;
            if widgets::segmented(ui, &mut precision, Precision::VARIANTS, |p| p.to_string()) {
                cx.send(Command::SetPrecision(precision));
            }
        });
        widgets::rule(ui);
        ui.horizontal(|ui| {
            if ui
                .add_enabled(!choice.edits.is_empty(), egui::Button::new("Reset all edits"))
                .clicked()
            {
                cx.send(Command::ResetEdits);
            }
            closes = ui.button("Close the model").clicked();
        });
    });
    if closes {
        cx.send(Command::CloseModel);
    }
}
