//! Why the network answers as it does: the question under the input picture, the heat map over it,
//! and the ranking of the maps beside the classes.

mod overlay;
mod ranking;
mod trust;

use std::time::Duration;

use egui::{Align2, Button, Color32, Response, ScrollArea, Sense, Ui, vec2};
pub(super) use overlay::HeatOverlay;
pub(super) use ranking::show as ranking;
use strum::VariantArray;

use super::network::short_name;
use super::{ViewContext, focus, icon, widgets};
use crate::app::headless::ExplainRun;
use crate::app::session::{Command, Heat, Inquiry, Standing};
use crate::draw::display::{number, theme};
use crate::draw::export::heat_colour;
use crate::explain::{Method, Target};
use crate::model::network::Network;

/// Work is mentioned only once it has taken this long, so that nothing flickers.
const BRIEF: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct WhyPanel {
    search: String,
}

impl WhyPanel {
    /// Gives what is being explained.
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) -> Option<Target> {
        let standing = cx.session.heat()?;
        let ExplainRun { graph, target, question, .. } = &standing.question;
        let answer = standing.reply.map(|reply| &reply.answer);
        let heat = answer.and_then(|answer| answer.as_deref().ok());
        if let Target::Class(class) = *target {
            self.class_row(ui, cx, &graph.network, class);
            ui.columns_const(|[left, right]| {
                method(left, &mut cx.view.why.class_method, *target);
                let layer = question.layer_for(*target, &graph.network).ok();
                place(right, cx, layer.map_or("", |layer| &graph.network.layers[layer].title));
            });
        } else {
            ui.horizontal(|ui| {
                widgets::heading(ui, "Why this pixel");
                method(ui, &mut cx.view.why.pixel_method, *target);
            });
        }
        // While a slow method follows a video, the frame on screen has its answer and the next has not.
        let is_next = cx.session.input().status.playing && is_slow(&standing);
        match (answer, heat) {
            (Some(Err(error)), _) => drop(widgets::note(ui, widgets::sentence(error))),
            (_, Some(heat)) if !is_next => legend(ui, heat, &standing.question),
            _ => pending(ui, cx, &standing, "the heat map"),
        }
        if matches!(target, Target::Class(_)) {
            trust::show(ui, cx, &standing);
        }
        Some(*target)
    }

    fn class_row(&mut self, ui: &mut Ui, cx: &mut ViewContext, network: &Network, class: usize) {
        ui.horizontal(|ui| {
            widgets::heading(ui, "Why");
            let name = Button::new(network.class_title(class)).right_text(icon::DOWN).truncate();
            let width = ui.available_width() - widgets::ROW_HEIGHT - ui.spacing().item_spacing.x;
            let button = ui.add_sized([width, widgets::ROW_HEIGHT], name).accessible_name("Class");
            widgets::popover(&button, 280.0, |ui| self.classes(ui, cx, network, &button));
            if widgets::icon_button(ui, icon::CLOSE, "Put the question away").clicked() {
                cx.send(Command::AskWhy(None));
            }
        });
    }

    /// Those whose name has what is typed. Enter takes the first.
    fn classes(&mut self, ui: &mut Ui, cx: &mut ViewContext, network: &Network, button: &Response) {
        let is_entered = widgets::search_field(ui, "Find a class", &mut self.search, button);
        let (names, wanted) = (network.class_names().unwrap_or_default(), self.search.trim());
        let (named, wanted) = (network.find_class(wanted).ok(), wanted.to_lowercase());
        let others = (0..names.len())
            .filter(|&class| Some(class) != named && names[class].to_lowercase().contains(&wanted));
        let found: Vec<_> = named.into_iter().chain(others).collect();
        let mut chosen = found.first().copied().filter(|_| is_entered);
        if found.is_empty() {
            ui.weak("No class has that in its name.");
        }
        let list = ScrollArea::vertical().max_height(220.0).min_scrolled_height(220.0);
        list.auto_shrink(false).show_rows(ui, widgets::ROW_HEIGHT, found.len(), |ui, rows| {
            for &class in &found[rows] {
                let entry = Button::selectable(cx.view.why.class == Some(class), &names[class]);
                let entry = entry.truncate().shortcut_text(class.to_string());
                let entry = ui.add_sized([ui.available_width(), widgets::ROW_HEIGHT], entry);
                if entry.accessible_name(format!("{} ({class})", names[class])).clicked() {
                    chosen = Some(class);
                }
            }
            focus::scroll_into_view(ui);
        });
        if chosen.is_some() {
            cx.send(Command::AskWhy(chosen));
            ui.close();
        }
    }
}

fn method(ui: &mut Ui, chosen: &mut Option<Method>, target: Target) {
    let usual = Method::usual_for(target);
    let current = chosen.unwrap_or(usual);
    widgets::dropdown(ui, "Method", current.title(), |ui| {
        for &method in Method::VARIANTS {
            let entry = ui.selectable_label(method == current, method.title());
            if entry.on_hover_text(meaning(method)).clicked() {
                *chosen = Some(method).filter(|&method| method != usual);
            }
        }
    })
    .on_hover_text(meaning(current));
}

fn meaning(method: Method) -> &'static str {
    match method {
        Method::Gradient => "Where a small change would matter most",
        Method::GradCam => "A layer's maps, each weighted by its mean gradient",
        Method::HiresCam => "A layer's maps times their gradient, pixel by pixel",
        Method::Guided => "A sharper gradient. It shows edges well, but tells classes apart badly",
        Method::Integrated => "Each pixel's share of the score, from 50 runs",
        Method::Occlusion => {
            "How far the score falls when each patch is hidden, from about 170 runs"
        }
    }
}

/// The layer that a class is attributed to.
fn place(ui: &mut Ui, cx: &mut ViewContext, title: &str) {
    let follows = &mut cx.view.why.at_selected_layer;
    widgets::dropdown(ui, "Heat map's layer", format!("at {}", short_name(title, 18)), |ui| {
        ui.selectable_value(follows, false, "The method's usual layer");
        ui.selectable_value(follows, true, "The selected layer");
    });
}

/// A line of the height that progress has too.
fn line(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    let layout = egui::Layout::left_to_right(egui::Align::Center);
    let (_, place) = ui.allocate_space(vec2(ui.available_width(), 18.0));
    let mut ui = ui.new_child(egui::UiBuilder::new().max_rect(place).layout(layout));
    ui.spacing_mut().interact_size.y = 18.0;
    ui.spacing_mut().button_padding.y = 1.0;
    contents(&mut ui);
}

/// The heat map's colours, between their ends.
fn legend(ui: &mut Ui, heat: &Heat, asked: &ExplainRun) {
    line(ui, |ui| {
        if heat.overlay.is_none() {
            let text = match asked.target {
                Target::Map { .. } if heat.score == 0.0 => "It is zero, and no input drives it.",
                _ => "This method finds nothing for it.",
            };
            return drop(widgets::note(ui, text));
        }
        let (place, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
        let least = if heat.map.is_signed() { -1.0 } else { 0.0 };
        let peak = number::significant(heat.map.peak, 2);
        // The other methods leave their few largest values beyond the colours.
        let [under, over] =
            if asked.question.method.gives_one_map() { ["", ""] } else { ["≤ ", "≥ "] };
        let ends = match least < 0.0 {
            true => [format!("against {under}−{peak}"), format!("{over}{peak} for")],
            false => ["0".into(), format!("{over}{peak}")],
        };
        let (painter, ink) = (ui.painter(), theme::colours(ui.ctx()).weak);
        let [low, high] =
            [(Align2::LEFT_CENTER, 0), (Align2::RIGHT_CENTER, 1)].map(|(side, end)| {
                painter.text(side.pos_in_rect(&place), side, &ends[end], theme::regular(11.0), ink)
            });
        let (mut mesh, steps) = (egui::Mesh::default(), 32);
        for step in 0..=steps {
            let along = step as f32 / steps as f32;
            let [r, g, b, _] = heat_colour(least + along * (1.0 - least)).0;
            let x = egui::lerp(low.right() + 6.0..=high.left() - 6.0, along);
            for y in [-4.0, 4.0] {
                mesh.colored_vertex(
                    egui::pos2(x, place.center().y + y),
                    Color32::from_rgb(r, g, b),
                );
            }
            if step > 0 {
                mesh.add_triangle(2 * step - 2, 2 * step - 1, 2 * step);
                mesh.add_triangle(2 * step - 1, 2 * step, 2 * step + 1);
            }
        }
        painter.add(mesh);
        let text = format!("Heat map from {} to {}", ends[0], ends[1]);
        response
            .widget_info(|| egui::WidgetInfo::labeled(egui::accesskit::Role::Label, true, &text));
    });
}

fn is_slow<Q: Inquiry>(standing: &Standing<Q>) -> bool {
    standing.progress.is_some_and(|(took, _)| took > BRIEF)
}

/// In place of `what`, which is not there yet: its progress and the way to stop it, or to go on.
fn pending<Q: Inquiry>(ui: &mut Ui, cx: &mut ViewContext, standing: &Standing<Q>, what: &str) {
    line(ui, |ui| {
        let small = |ui: &mut Ui, text: &str| {
            let button = ui.button(egui::RichText::new(text).small());
            button.accessible_name(format!("{text}: {what}")).clicked()
        };
        if standing.is_stopped {
            widgets::note(ui, "Stopped.");
            if small(ui, "Go on") {
                cx.send(Command::StopExplaining(false));
            }
            return;
        }
        ui.ctx().request_repaint_after_secs(0.3);
        let Some((_, done)) = standing.progress.filter(|_| is_slow(standing)) else { return };
        let width = ui.available_width() - 50.0;
        ui.visuals_mut().extreme_bg_color = theme::colours(ui.ctx()).control;
        ui.add(egui::ProgressBar::new(done).desired_width(width).desired_height(5.0))
            .accessible_name(format!("Progress of {what}"));
        if small(ui, "Stop") {
            cx.send(Command::StopExplaining(true));
        }
    });
}

/// The check that follows an answer or, while there is none, a line that says why.
fn checked<'a, Q: Inquiry>(
    ui: &mut Ui,
    cx: &mut ViewContext,
    standing: &Standing<'a, Q>,
    what: &str,
) -> Option<&'a Q::Check> {
    match standing.reply.and_then(|reply| reply.check.as_ref()) {
        Some(Ok(check)) => return Some(check),
        Some(Err(error)) => drop(widgets::note(ui, widgets::sentence(error))),
        None if cx.session.input().status.playing => {
            line(ui, |ui| drop(widgets::note(ui, format!("Pause to see {what}."))));
        }
        None => pending(ui, cx, standing, what),
    }
    None
}
