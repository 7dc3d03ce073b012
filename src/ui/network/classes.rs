use egui::{Label, Rect, Sense, Ui, vec2};

use crate::draw::display::{class_value, theme};
use crate::model::network::{ClassScore, Scoring};
use crate::ui::widgets;

const LINE: f32 = 18.0;

/// Each on a bar as long as its probability, if it has one. Gives the class that was clicked.
/// The one that is `asked` about is outlined.
pub(super) fn show<'a>(
    ui: &mut Ui,
    scoring: Scoring,
    classes: &'a [ClassScore],
    asked: Option<usize>,
) -> Option<&'a ClassScore> {
    let heading = match (scoring, classes) {
        (_, []) => return None,
        (_, [_]) => "Output",
        (Scoring::Plain, _) => "Top scores",
        _ => "Top classes",
    };
    ui.horizontal(|ui| {
        widgets::heading(ui, heading);
        widgets::trailing(ui, |ui| widgets::note(ui, scoring.meaning(classes)));
    });
    let mut clicked = None;
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for class in classes {
            let share = class.probability.unwrap_or(0.0);
            let line = ranked_line(ui, &class.name, &class_value(class), share);
            if asked == Some(class.number) {
                let edge = (1.5, theme::colours(ui.ctx()).accent);
                ui.painter().rect_stroke(line.rect, 3, edge, egui::StrokeKind::Inside);
            }
            if line.clicked() {
                clicked = Some(class);
            }
        }
        if asked.is_none() {
            widgets::note(ui, "Click one to see why.");
        }
    });
    widgets::rule(ui);
    clicked
}

/// A name and a value on a bar that fills `share` of the line.
pub(super) fn ranked_line(ui: &mut Ui, name: &str, value: &str, share: f32) -> egui::Response {
    tinted_line(ui, name, value, share, theme::colours(ui.ctx()).accent)
}

pub(crate) fn tinted_line(
    ui: &mut Ui,
    name: &str,
    value: &str,
    share: f32,
    tint: egui::Color32,
) -> egui::Response {
    let (line, response) = ui.allocate_exact_size(vec2(ui.available_width(), LINE), Sense::click());
    let colours = theme::colours(ui.ctx());
    let is_lit = response.hovered();
    ui.painter().rect_filled(
        line,
        3,
        colours.control.gamma_multiply(if is_lit { 1.0 } else { 0.5 }),
    );
    let bar = Rect::from_min_size(
        line.min,
        vec2(line.width() * if share > 0.0 { share.min(1.0) } else { 0.0 }, LINE),
    );
    ui.painter().rect_filled(bar, 3, tint.gamma_multiply(0.3));
    let inside = egui::UiBuilder::new().max_rect(line.shrink2(vec2(5.0, 0.0)));
    let mut ui = ui.new_child(inside.layout(egui::Layout::right_to_left(egui::Align::Center)));
    ui.add(Label::new(egui::RichText::new(value).small()).selectable(false));
    ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
        ui.add(Label::new(name).truncate().selectable(false))
    });
    response.accessible_name(format!("{name}: {value}"))
}
