//! Each dump's own error as a bar, and the accumulated one as a line.

use egui::{Align2, Pos2, Rect, Sense, Stroke, Ui, pos2, vec2};

use super::dumps;
use crate::debug::compare::LayerFinding;
use crate::draw::display::theme;
use crate::model::evaluation::ViewData;
use crate::ui::{ViewContext, focus, widgets};

const HEIGHT: f32 = 76.0;
const LEGEND: f32 = 118.0;
const TICKS: f32 = 34.0;
const WIDEST_BAR: f32 = 26.0;
/// The powers of ten at the foot and the top of the chart.
const DECADES: [f64; 2] = [-8.0, 0.5];

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    let Some(comparison) = cx.session.comparison(view_data) else { return };
    let (findings, colours) = (&comparison.findings, theme::colours(ui.ctx()));
    ui.add_space(6.0);
    let (area, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), HEIGHT), Sense::click());
    let response = response.accessible_name("Errors by layer");
    let painter = ui.painter_at(area);
    painter.rect_filled(area, 6, colours.canvas);
    let plot = Rect::from_min_max(area.min + vec2(LEGEND + TICKS, 6.0), area.max - vec2(8.0, 8.0));
    let y_of = |error: f64| {
        let share = (error.log10() - DECADES[0]) / (DECADES[1] - DECADES[0]);
        plot.bottom() - plot.height() * share.clamp(0.0, 1.0) as f32
    };
    let write = |at: Pos2, align, text: &str| {
        painter.text(at, align, text, theme::regular(10.5), colours.weak);
    };
    for (error, label) in [(1.0, "1"), (1e-3, "1e-3"), (1e-6, "1e-6")] {
        painter.hline(plot.x_range(), y_of(error), (1.0, colours.line));
        write(pos2(plot.left() - 6.0, y_of(error)), Align2::RIGHT_CENTER, label);
    }
    let line = Stroke::new(1.3, colours.text);
    let row = |row: f32| area.min + vec2(10.0, 15.0 + 22.0 * row);
    painter.text(
        row(0.0),
        Align2::LEFT_CENTER,
        "Relative error",
        theme::strong(11.0),
        colours.text,
    );
    painter.rect_filled(
        Rect::from_center_size(row(1.0) + vec2(6.0, 0.0), vec2(7.0, 11.0)),
        1,
        colours.weak,
    );
    painter.line_segment([row(2.0), row(2.0) + vec2(12.0, 0.0)], line);
    write(row(1.0) + vec2(18.0, 0.0), Align2::LEFT_CENTER, "the layer's own");
    write(row(2.0) + vec2(18.0, 0.0), Align2::LEFT_CENTER, "accumulated");

    let step = plot.width() / findings.len() as f32;
    let middle = |i: usize| plot.left() + (i as f32 + 0.5) * step;
    let column = |i: usize, top: f32| {
        let half = (0.4 * step).clamp(0.5, WIDEST_BAR / 2.0);
        Rect::from_x_y_ranges(middle(i) - half..=middle(i) + half, top..=plot.bottom())
    };
    let pointed = response.hover_pos().filter(|pointer| pointer.x >= plot.left()).map(|pointer| {
        // Where bars are thinner than the pointer, a wrong one is what it means.
        let under = |x: f32| (((x - plot.left()) / step) as usize).min(findings.len() - 1);
        let mut near = under(pointer.x - 3.0)..=under(pointer.x + 3.0);
        near.find(|&i| findings[i].verdict.is_wrong()).unwrap_or(under(pointer.x))
    });
    let selected = comparison.beside(&view_data.graph, view_data.layer);
    for i in pointed.into_iter().chain(selected) {
        painter.rect_filled(column(i, plot.top()).expand2(vec2(2.0, 0.0)), 2, colours.control);
    }
    for (i, finding) in findings.iter().enumerate() {
        let (_, colour) = dumps::style(&finding.verdict, colours);
        let strength = if finding.verdict.is_wrong() { 1.0 } else { 0.7 };
        let top = y_of(finding.own_error).min(plot.bottom() - 1.5);
        painter.rect_filled(column(i, top), 1, colour.gamma_multiply(strength));
    }
    let points = findings.iter().enumerate().map(|(i, it)| pos2(middle(i), y_of(it.total_error)));
    painter.line(points.clone().collect(), line);
    points
        .filter(|_| step > 12.0)
        .for_each(|point| _ = painter.circle_filled(point, 2.2, line.color));
    if let Some(i) = selected {
        let mark = column(i, plot.bottom() - 2.0).expand2(vec2(2.0, 0.0)).translate(vec2(0.0, 5.0));
        painter.rect_filled(mark, 1, colours.accent);
    }

    let stepped = focus::arrows(&response).map(|[_, right]| {
        selected.map_or(0, |i| i.saturating_add_signed(right).min(findings.len() - 1))
    });
    if let Some(i) = stepped.or(pointed.filter(|_| response.clicked())) {
        dumps::open(cx, &findings[i]);
    }
    if let Some(i) = pointed {
        response.on_hover_ui_at_pointer(|ui| tooltip(ui, &findings[i]));
    }
}

fn tooltip(ui: &mut Ui, finding: &LayerFinding) {
    let (symbol, colour) = dumps::style(&finding.verdict, theme::colours(ui.ctx()));
    ui.colored_label(colour, format!("{symbol} {}: {}", finding.title, finding.verdict.label()));
    ui.label(&finding.explanation);
    widgets::note(ui, finding.errors());
}
