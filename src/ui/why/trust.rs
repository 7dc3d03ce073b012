//! The class's score as the heat map's hottest areas are removed, beside random removal.

use egui::{Align2, Rect, Sense, Ui, UiBuilder, remap, vec2};

use super::checked;
use crate::app::headless::ExplainRun;
use crate::app::session::Standing;
use crate::draw::display::{number, theme};
use crate::explain::Trust;
use crate::ui::export::FigureStart;
use crate::ui::{ViewContext, widgets};

const HEIGHT: f32 = 84.0;
/// The point that is written out while the pointer is elsewhere: a fifth of the input.
const USUAL_STEP: usize = 2;

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext, standing: &Standing<ExplainRun>) {
    let start = FigureStart::here(ui);
    ui.horizontal(|ui| {
        widgets::heading(ui, "Trust").on_hover_text(
            "If the heat map is right, removing its hottest areas lowers the score sooner than \
             removing others.",
        );
        widgets::trailing(ui, |ui| widgets::note(ui, "the score as the input is removed"));
    });
    let (_, place) = ui.allocate_space(vec2(ui.available_width(), HEIGHT));
    ui.painter().rect_filled(place, 4, theme::colours(ui.ctx()).panel);
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(place.shrink(6.0)));
    // The heat map's own line has its progress.
    let has_heat = standing.reply.is_some_and(|reply| reply.answer.is_ok());
    if has_heat && let Some(trust) = checked(ui, cx, standing, "the curve") {
        plot(ui, trust);
        cx.offer_figure("Trust curve", start);
    }
}

fn plot(ui: &mut Ui, Trust { shares, hottest, random }: &Trust) {
    let (place, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
    let (painter, colours, font) = (ui.painter(), theme::colours(ui.ctx()), theme::regular(10.5));
    let finite = hottest.iter().chain(random).copied().filter(|score| score.is_finite());
    let (low, high) =
        finite.fold((f32::MAX, f32::MIN), |(low, high), score| (low.min(score), high.max(score)));
    let area = Rect::from_min_max(place.min + vec2(34.0, 3.0), place.max - vec2(3.0, 19.0));
    let point = |share: f32, score: f32| {
        area.lerp_inside([
            share,
            if low < high { remap(score, low..=high, 1.0..=0.0) } else { 0.5 },
        ])
    };
    if low <= high {
        let [bottom, top] = number::ends([low, high], 2);
        for (y, end) in [(area.top() + 2.0, top), (area.bottom() - 2.0, bottom)] {
            let at = egui::pos2(place.left(), y);
            painter.text(at, Align2::LEFT_CENTER, end, font.clone(), colours.weak);
        }
    }

    let nearest = |x: f32| {
        let distance = |step: &usize| (point(shares[*step], 0.0).x - x).abs();
        (0..shares.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    let step = response.hover_pos().and_then(|pointer| nearest(pointer.x)).unwrap_or(USUAL_STEP);
    painter.vline(point(shares[step], 0.0).x, area.y_range(), (1.0, colours.hovered));
    let removed = format!("{:.0}% gone:", 100.0 * shares[step]);
    let mut said = removed.clone();
    let mut written =
        painter.text(place.left_bottom(), Align2::LEFT_BOTTOM, removed, font.clone(), colours.weak);
    for (name, scores, colour) in
        [("hottest", hottest, colours.positive()), ("random", random, colours.weak)]
    {
        let pairs = shares.iter().zip(scores).filter(|(_, score)| score.is_finite());
        painter.line(pairs.map(|(&share, &score)| point(share, score)).collect(), (1.8, colour));
        if scores[step].is_finite() {
            painter.circle_filled(point(shares[step], scores[step]), 2.8, colour);
        }
        let text = format!("{name} {}", number::significant(scores[step], 3));
        said += &format!(" {text}");
        let dot = written.right_center() + vec2(11.0, 0.0);
        painter.circle_filled(dot, 2.8, colour);
        written = painter.text(
            dot + vec2(6.0, 0.0),
            Align2::LEFT_CENTER,
            text,
            font.clone(),
            colours.text,
        );
    }
    response.widget_info(|| egui::WidgetInfo::labeled(egui::accesskit::Role::Label, true, &said));
}
