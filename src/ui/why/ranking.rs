//! The maps that count most for the class and against it, each with a switch that silences it.

use egui::{Align2, Color32, Ui, UiBuilder, vec2};

use super::checked;
use crate::draw::display::{number, theme};
use crate::explain::{Ranking, Target};
use crate::model::evaluation::ViewData;
use crate::ui::network::{short_name, tinted_line};
use crate::ui::{ViewContext, icon, widgets};

/// Of the two lists with their titles and the score. It stays, so that nothing below them jumps.
const HEIGHT: f32 = 128.0;

/// Gives whether a class is asked about.
pub(crate) fn show(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) -> bool {
    let Some(standing) = cx.session.evidence() else { return false };
    let layer = &view_data.graph.network.layers[standing.question.layer];
    ui.horizontal(|ui| {
        widgets::heading(ui, "Evidence")
            .on_hover_text("What each map adds to the class's score, measured by silencing it");
        widgets::trailing(ui, |ui| {
            widgets::note(ui, format!("in {}", short_name(&layer.title, 26)))
        });
    });
    let (_, place) = ui.allocate_space(vec2(ui.available_width(), HEIGHT));
    let inside = &mut ui.new_child(UiBuilder::new().max_rect(place));
    if let Some(Err(error)) = standing.reply.map(|reply| &reply.answer) {
        widgets::note(inside, widgets::sentence(error));
    } else if let Some(ranking) = checked(inside, cx, &standing, "the ranking") {
        let Ranking { supporting, opposing, .. } = ranking;
        let most =
            supporting.iter().chain(opposing).fold(0.0, |most, (_, fall)| fall.abs().max(most));
        let colours = theme::colours(ui.ctx());
        inside.columns_const(|[left, right]| {
            side(left, cx, &layer.name, ("for", colours.positive()), supporting, most);
            side(right, cx, &layer.name, ("against", colours.negative()), opposing, most);
        });
        let foot = Align2::LEFT_BOTTOM.align_size_within_rect(vec2(place.width(), 14.0), place);
        let text = score(cx, &layer.name, ranking);
        widgets::note(&mut ui.new_child(UiBuilder::new().max_rect(foot)), text);
    }
    widgets::rule(ui);
    true
}

/// `most` is the change that fills a bar.
fn side(
    ui: &mut Ui,
    cx: &mut ViewContext,
    layer: &str,
    (title, colour): (&str, Color32),
    maps: &[(usize, f32)],
    most: f32,
) {
    ui.spacing_mut().item_spacing = vec2(1.0, 1.0);
    widgets::note(
        ui,
        if maps.is_empty() { format!("none {title}") } else { format!("maps {title}") },
    );
    let silenced = cx.session.edit_of(layer).silenced;
    for &(map, fall) in maps {
        ui.horizontal(|ui| {
            let sign = if fall > 0.0 { "+" } else { "" };
            let value = format!("{sign}{}", number::significant(fall, 2));
            let size = vec2(ui.available_width() - widgets::ROW_HEIGHT - 1.0, 18.0);
            let name = map.to_string();
            let line = ui
                .allocate_ui(size, |ui| tinted_line(ui, &name, &value, fall.abs() / most, colour));
            if map == cx.view.map {
                let edge = (1.0, theme::colours(ui.ctx()).accent);
                ui.painter().rect_stroke(line.inner.rect, 3, edge, egui::StrokeKind::Inside);
            }
            if line.inner.accessible_name(format!("map {map}: {value}")).clicked() {
                (cx.view.map, cx.view.pin) = (map, None);
            }
            let is_silenced = silenced.contains(&map);
            let switch = widgets::bare_icon(ui, icon::BYPASS, is_silenced)
                .accessible_name(format!("Without map {map}"))
                .on_hover_text("Silence it, and see the score change");
            if switch.clicked() {
                cx.silence(layer, map, !is_silenced);
            }
        });
    }
}

/// With any silenced maps, also what those leave of it.
fn score(cx: &ViewContext, layer: &str, ranking: &Ranking) -> String {
    let whole = format!("Score {}", number::significant(ranking.score, 4));
    let heat = cx.session.heat().filter(|heat| matches!(heat.question.target, Target::Class(_)));
    let now = heat.and_then(|heat| Some(heat.reply?.answer.as_ref().ok()?.score));
    // The edit comes before its results do.
    let shown = cx.session.view_data().and_then(|it| it.request.scene.network.as_ref());
    let silenced = shown.map(|choice| choice.edit_of(layer).silenced).unwrap_or_default();
    let without = match (silenced.first(), silenced.len()) {
        (None, _) => return whole,
        (Some(map), 1) => format!("map {map}"),
        (_, count) => format!("{count} maps"),
    };
    match now {
        Some(now) => format!("{whole}, and {} without {without}", number::significant(now, 4)),
        None => format!("{whole} with none silenced"),
    }
}
