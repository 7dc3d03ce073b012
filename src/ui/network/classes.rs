use egui::{Label, Rect, Ui, vec2};

use crate::draw::display::{number, theme};
use crate::model::network::{ClassScore, Scoring};
use crate::ui::widgets;

const LINE: f32 = 18.0;

/// Each on a bar as long as its probability, if it has one.
pub(super) fn show(ui: &mut Ui, scoring: Scoring, classes: &[ClassScore]) {
    if classes.is_empty() {
        return;
    }
    let (heading, meaning) = match scoring {
        Scoring::Logits => ("Top classes", "softmax of the scores"),
        Scoring::Softmax | Scoring::LogSoftmax => ("Top classes", "the model’s softmax"),
        Scoring::Sigmoid => ("Top classes", "a sigmoid for each"),
        Scoring::Plain => ("Top scores", "as the model gives them"),
    };
    ui.horizontal(|ui| {
        widgets::heading(ui, if classes.len() == 1 { "Output" } else { heading });
        let is_one_score = classes.len() == 1 && scoring == Scoring::Plain;
        let meaning = if is_one_score { "as the model gives it" } else { meaning };
        widgets::trailing(ui, |ui| widgets::note(ui, meaning));
    });
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for class in classes {
            let value = match class.probability {
                Some(probability) => number::percent(probability),
                None => number::significant(class.score, 4),
            };
            ranked_line(
                ui,
                &class.name,
                &value,
                class.probability.unwrap_or(0.0),
                egui::Sense::hover(),
            );
        }
    });
    widgets::rule(ui);
}

/// A name and a value on a bar that fills `share` of the line.
pub(super) fn ranked_line(
    ui: &mut Ui,
    name: &str,
    value: &str,
    share: f32,
    sense: egui::Sense,
) -> egui::Response {
    let (line, response) = ui.allocate_exact_size(vec2(ui.available_width(), LINE), sense);
    let colours = theme::colours(ui.ctx());
    let is_lit = response.hovered() && sense.senses_click();
    ui.painter().rect_filled(
        line,
        3,
        colours.control.gamma_multiply(if is_lit { 1.0 } else { 0.5 }),
    );
    let bar = Rect::from_min_size(
        line.min,
        vec2(line.width() * if share > 0.0 { share.min(1.0) } else { 0.0 }, LINE),
    );
    ui.painter().rect_filled(bar, 3, colours.accent.gamma_multiply(0.3));
    let inside = egui::UiBuilder::new().max_rect(line.shrink2(vec2(6.0, 0.0)));
    let mut ui = ui.new_child(inside.layout(egui::Layout::right_to_left(egui::Align::Center)));
    ui.add(Label::new(egui::RichText::new(value).weak()).selectable(false));
    ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
        ui.add(Label::new(name).truncate().selectable(false))
    });
    response.accessible_name(format!("{name}: {value}"))
}
