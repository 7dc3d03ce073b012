//! The errors summed by row, column, channel, lane and image, as small bar charts.

use egui::{Align2, Rect, Sense, Ui, pos2, vec2};

use crate::diagnose::{Errors, Tally};
use crate::draw::display::{number, theme};
use crate::math::tensor::Index;

pub(super) const HEIGHT: f32 = 62.0;

/// An axis's name, its tallies, the entry to mark, and where a click on an entry leads.
type Chart<'a> = (&'a str, &'a [Tally], usize, &'a dyn Fn(usize) -> Index);

/// Keeps the charts' room, so that the maps stay where they are.
pub(super) fn none(ui: &mut Ui) -> Option<Index> {
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), HEIGHT));
    ui.painter().rect_filled(rect, 6, theme::colours(ui.ctx()).panel);
    ui.put(
        rect,
        egui::Label::new(egui::RichText::new("No element differs by more than rounding.").weak()),
    );
    None
}

/// Marks `at`. Gives it moved to the bar that was clicked.
pub(super) fn show(ui: &mut Ui, errors: &Errors, at: Index, is_rounding: bool) -> Option<Index> {
    let lane = |lane: usize| Index { c: (at.c / 4 * 4 + lane).min(errors.shape.c - 1), ..at };
    let charts: [Chart; 5] = [
        ("row", &errors.by_row, at.y, &|y| Index { y, ..at }),
        ("column", &errors.by_column, at.x, &|x| Index { x, ..at }),
        ("channel", &errors.by_channel, at.c, &|c| Index { c, ..at }),
        ("lane", &errors.by_lane, at.c % 4, &lane),
        ("image", &errors.by_image, at.n, &|n| Index { n, ..at }),
    ];
    let charts = &charts[..if errors.shape.n > 1 { 5 } else { 4 }];
    let share = |tallies: &[Tally]| (tallies.len() as f32).clamp(9.0, 22.0);
    let total: f32 = charts.iter().map(|chart| share(chart.1)).sum();
    let room = ui.available_width() - ui.spacing().item_spacing.x * (charts.len() - 1) as f32;
    let line = ui.horizontal(|ui| {
        let clicks = charts.iter().filter_map(|&(name, tallies, marked, moved)| {
            let width = (room * share(tallies) / total).floor();
            chart(ui, width, (name, is_rounding), tallies, marked).map(moved)
        });
        clicks.fold(None, |_, at| Some(at))
    });
    line.inner
}

/// Pale bars are the share of the elements that are wrong, and solid ones their mean error.
/// Rounding has only the solid ones, in a colour that accuses nobody.
fn chart(
    ui: &mut Ui,
    width: f32,
    (name, is_rounding): (&str, bool),
    tallies: &[Tally],
    marked: usize,
) -> Option<usize> {
    let (rect, response) = ui.allocate_exact_size(vec2(width, HEIGHT), Sense::click());
    let (colours, painter) = (theme::colours(ui.ctx()), ui.painter_at(rect));
    let (what, colour) =
        if is_rounding { ("Rounding", colours.accent) } else { ("Errors", colours.bad) };
    let title = format!("{what} by {name}");
    painter.rect_filled(rect, 6, colours.panel);
    painter.text(
        rect.min + vec2(7.0, 4.0),
        Align2::LEFT_TOP,
        &title,
        theme::regular(10.5),
        colours.weak,
    );
    let plot = Rect::from_min_max(rect.min + vec2(7.0, 20.0), rect.max - vec2(7.0, 7.0));
    painter.hline(plot.x_range(), plot.bottom() + 0.5, (1.0, colours.hovered));

    // A bar stands for the worst of its entries, so that one bad row among a thousand shows.
    let per_bar = tallies.len().div_ceil((plot.width() / 2.0).max(1.0) as usize);
    let step = plot.width() / tallies.len().div_ceil(per_bar) as f32;
    // Unwritten elements and NaNs have no size, so they are counted instead.
    let has_sizes = tallies.iter().any(|tally| tally.error > 0.0);
    let wrong = |tally: &Tally| tally.wrong as f64 / tally.of as f64;
    let size = |tally: &Tally| if has_sizes { tally.error / tally.of as f64 } else { wrong(tally) };
    let largest = tallies.iter().map(size).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |i: usize, share: f64| {
        let (left, height) = (
            plot.left() + i as f32 * step,
            (plot.height() * share as f32).clamp(1.5, plot.height()),
        );
        let right = left + step - if step >= 5.0 { 1.5 } else { 0.0 };
        Rect::from_min_max(pos2(left, plot.bottom() - height), pos2(right, plot.bottom()))
    };
    let mut mesh = egui::Mesh::default();
    for (i, run) in tallies.chunks(per_bar).enumerate() {
        let wrong = run.iter().map(wrong).fold(0.0, f64::max);
        let error = run.iter().map(size).fold(0.0, f64::max);
        if wrong > 0.0 && !is_rounding {
            mesh.add_colored_rect(bar(i, wrong), colour.gamma_multiply(0.25));
        }
        if wrong > 0.0 {
            mesh.add_colored_rect(bar(i, error / largest), colour.gamma_multiply(0.85));
        }
    }
    painter.add(mesh);
    let mark = bar(marked / per_bar, 0.0).expand2(vec2(0.5, 0.0)).translate(vec2(0.0, 4.5));
    painter.rect_filled(mark, 0, colours.output);

    let response = response.accessible_name(title);
    let worst = |first: usize, count: usize| {
        let run = tallies.iter().enumerate().skip(first.min(tallies.len() - 1)).take(count);
        run.max_by(|(_, a), (_, b)| size(a).total_cmp(&size(b)))
    };
    if response.clicked() && !response.clicked_by(egui::PointerButton::Primary) {
        return worst(0, tallies.len()).map(|(i, _)| i);
    }
    let (i, tally) =
        worst(((response.hover_pos()?.x - plot.left()) / step) as usize * per_bar, per_bar)?;
    let (Tally { wrong, of, .. }, mean) =
        (tally, number::significant(tally.error / tally.of as f64, 3));
    let text = match is_rounding {
        true => format!("{name} {i}: mean difference {mean}"),
        false => format!("{name} {i}: {wrong} of {of} wrong (pale), mean error {mean} (solid)"),
    };
    response.on_hover_text_at_pointer(text).clicked().then_some(i)
}
