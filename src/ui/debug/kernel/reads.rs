//! The inputs that a wrong output really read, beside those that it should have.

use std::collections::BTreeSet;

use egui::{Align2, Sense, Ui, vec2};

use crate::debug::check::{Probe, Read};
use crate::draw::display::{Cells, ink_on, theme};
use crate::math::tensor::{Index, Shape};
use crate::ui::widgets;

const MOST_PLANES: usize = 4;
const LARGEST_CELL: f32 = 34.0;

pub(super) fn show(ui: &mut Ui, probe: &Probe, input: Shape) {
    widgets::heading(ui, &probe.headline());
    let rows = probe.rows();
    let differing = rows.iter().filter(|(_, read, should)| read != should);
    let mut planes: BTreeSet<_> = differing.map(|(at, ..)| (at.n, at.c)).collect();
    if planes.is_empty() {
        ui.weak("Those are the right inputs and weights, so look at the bias, the activation and the store.");
        planes.extend(rows.first().map(|(at, ..)| (at.n, at.c)));
    }
    let side = ((ui.available_width() / 2.0 - 12.0) / input.w as f32)
        .min(LARGEST_CELL)
        .min(160.0 / input.h as f32);
    for &(n, c) in planes.iter().take(MOST_PLANES) {
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing.x = 20.0;
            for (title, reads) in
                [("Really read", &probe.read), ("Should read", &probe.should_read)]
            {
                ui.vertical(|ui| {
                    let title = format!("{title} in n {n}, c {c}");
                    widgets::note(ui, &title);
                    plane(
                        ui,
                        &title,
                        (Index::new(n, c, 0, 0), input),
                        side,
                        reads,
                        &probe.should_read,
                    );
                });
            }
        });
    }
    if planes.len() > MOST_PLANES {
        widgets::note(ui, format!("{} more channels differ.", planes.len() - MOST_PLANES));
    }
    if probe.should_read.iter().any(|read| read.weight.is_some()) {
        widgets::note(ui, "Each cell gives the ky,kx of the weight that it is multiplied by.");
    }
}

/// One channel of the input. A read that is not among the `right` ones is outlined, in the colour of errors.
fn plane(
    ui: &mut Ui,
    title: &str,
    (first, input): (Index, Shape),
    side: f32,
    reads: &[Read],
    right: &[Read],
) {
    let (rect, response) =
        ui.allocate_exact_size(side * vec2(input.w as f32, input.h as f32), Sense::hover());
    let (cells, colours) =
        (Cells { rect, rows: input.h, columns: input.w }, theme::colours(ui.ctx()));
    let read_at = |y, x| reads.iter().copied().find(|read| read.input == Index { y, x, ..first });
    for Index { y, x, .. } in Shape::new(1, 1, input.h, input.w).indices() {
        let (cell, read) = (cells.cell(y, x).shrink(1.0), read_at(y, x));
        let fill = read.map_or(colours.hovered, |read| {
            if right.contains(&read) { colours.input } else { colours.bad }
        });
        ui.painter().rect_filled(cell, 2, fill);
        if read.is_some_and(|read| !right.contains(&read)) {
            ui.painter().rect_stroke(cell, 2, (2.0, colours.text), egui::StrokeKind::Inside);
        }
        if let Some(weight) = read.and_then(|read| read.weight).filter(|_| side >= 24.0) {
            let text = format!("{},{}", weight.y, weight.x);
            ui.painter().text(
                cell.center(),
                Align2::CENTER_CENTER,
                text,
                theme::regular(11.0),
                ink_on(fill),
            );
        }
    }
    let response = response.accessible_name(format!("{title}, as a grid"));
    if let Some([y, x]) = response.hover_pos().and_then(|pointer| cells.at(pointer)) {
        response.on_hover_text_at_pointer(format!(
            "{} read: {}",
            Index { y, x, ..first },
            Read::how(read_at(y, x))
        ));
    }
}
