//! Writes out the cursor's output: patch times filter, channel by channel, then bias and activation.

use std::ops::Range;

use egui::text::{LayoutJob, TextFormat};
use egui::{Align2, Rect, Ui, vec2};

use crate::conv::Activation;
use crate::display::{Cells, Palette, number, theme};
use crate::gpu::GpuError;
use crate::op::Op;
use crate::showing::{Showing, Working};
use crate::tensor::Index;
use crate::ui::query::Query;
use crate::ui::{Session, icon, widgets};

/// For the signs to the left of the grids, and between grids.
const MARGIN: f32 = 14.0;
const GAP: f32 = 6.0;

#[derive(Default)]
pub struct WorkedSum {
    working: Query<(u64, Index), Result<Working, GpuError>>,
    /// The first of the filter's channels in sight.
    first: usize,
}

impl WorkedSum {
    pub fn show(&mut self, ui: &mut Ui, session: &mut Session, showing: &Showing) {
        let (gpu, snapshot, id, at) = (
            session.screen.gpu.clone(),
            showing.snapshot.clone(),
            showing.maps.id,
            session.explained(showing),
        );
        let read = move || gpu.scoped(|| Working::of(&gpu, &snapshot, id, at));
        let working = match self.working.get(ui.ctx(), (showing.serial, at), read) {
            Some((_, Ok(working))) => working,
            Some((_, Err(error))) => return drop(ui.weak(widgets::sentence(error))),
            None => return,
        };

        let columns = working.op.as_ref().map_or(1, |op| op.geometry().x().size) as f32;
        let fitting =
            ((ui.available_width() - MARGIN + GAP) / (27.5 * columns.max(2.0) + GAP)) as usize;
        let count = fitting.clamp(1, 8).min(working.channels.len());
        self.first = self.first.min(working.channels.len() - count);
        ui.horizontal(|ui| {
            widgets::heading(
                ui,
                &format!("Map {} at y {}, x {}", working.at.c, working.at.y, working.at.x),
            );
            widgets::trailing(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 0.0;
                if session.view.pin.is_some()
                    && widgets::icon_toggle(ui, icon::PIN, "Unpin the pixel", true).clicked()
                {
                    session.view.pin = None;
                }
                if count < working.channels.len() {
                    let next =
                        widgets::icon_button(ui, icon::RIGHT, "Later input channels").clicked();
                    let previous =
                        widgets::icon_button(ui, icon::LEFT, "Earlier input channels").clicked();
                    self.first = (self.first + usize::from(next) * count)
                        .saturating_sub(usize::from(previous) * count);
                }
            });
        });
        let first = working.channels.start + self.first.min(working.channels.len() - count);
        if let Some(op) = working.op.as_ref().filter(|_| count > 0) {
            grids(ui, session, working, op, first..first + count);
        }
        ui.label(total(ui, working, first..first + count));
    }
}

fn grids(ui: &mut Ui, session: &mut Session, working: &Working, op: &Op, channels: Range<usize>) {
    let (colours, palette) = (theme::colours(ui.ctx()), Palette::new(&session.view, ui.ctx()));
    let (rows, columns) = (op.geometry().y().size, op.geometry().x().size);
    let width = ((ui.available_width() - MARGIN + GAP) / channels.len() as f32 - GAP)
        .min(48.0 * columns as f32);
    let is_legible = width / columns as f32 >= 27.0 && rows <= 7;
    let size = match is_legible {
        true => vec2(width, rows as f32 * if rows <= 3 { 17.0 } else { 13.0 }),
        false => {
            vec2(columns as f32, rows as f32) * (width / columns as f32).min(66.0 / rows as f32)
        }
    };
    const LINE: f32 = 15.0;
    let height = LINE + size.y + op.conv().map_or(0.0, |_| GAP + size.y + LINE + 2.0);
    let (_, area) = ui.allocate_space(vec2(ui.available_width(), height));
    let painter = ui.painter();
    let write = |at, text: String, colour| {
        painter.text(at, Align2::CENTER_CENTER, text, theme::regular(11.0), colour)
    };

    let peak = |value: &dyn Fn(usize, &crate::conv::Tap, f32) -> f32| {
        let values = channels
            .clone()
            .flat_map(|c| working.patch(c).map(move |(tap, input)| value(c, tap, input).abs()));
        values.filter(|value| value.is_finite()).fold(1e-30, f32::max)
    };
    let weight = |c: usize, tap: &crate::conv::Tap| {
        op.conv().map_or(0.0, |conv| conv.weight(working.at.c, c, tap))
    };
    let (input_peak, weight_peak) = (peak(&|_, _, input| input), peak(&|c, tap, _| weight(c, tap)));
    for (i, c) in channels.clone().enumerate() {
        let rect =
            Rect::from_min_size(area.min + vec2(MARGIN + i as f32 * (size.x + GAP), LINE), size);
        let [patch, filter] = [0.0, size.y + GAP].map(|down| Cells {
            rect: rect.translate(vec2(0.0, down)),
            rows,
            columns,
        });
        let mut by_tap = vec![None; rows * columns];
        working
            .patch(c)
            .for_each(|(tap, input)| by_tap[tap.ky * columns + tap.kx] = Some((tap, input)));

        write(rect.center_top() - vec2(0.0, LINE / 2.0 + 1.0), format!("input {c}"), colours.input);
        patch.paint(painter, |y, x| {
            let (tap, input) = by_tap[y * columns + x]?;
            let shade = colours
                .control
                .lerp_to_gamma(colours.input, 0.08 + 0.3 * (input.abs() / input_peak).min(1.0));
            Some((
                input,
                if tap.source.is_some() && input.is_finite() { shade } else { colours.panel },
            ))
        });
        let mut drawn = vec![patch];
        if op.conv().is_some() {
            filter.paint(painter, |y, x| {
                let weight = weight(c, by_tap[y * columns + x]?.0);
                Some((weight, palette.weight(weight, weight_peak)))
            });
            write(
                filter.rect.center_bottom() + vec2(0.0, LINE / 2.0 + 2.0),
                number::significant(working.sum(c..c + 1), 3),
                colours.text,
            );
            if i == 0 {
                write(
                    egui::pos2(area.left() + 5.0, filter.rect.center().y),
                    "×".into(),
                    colours.weak,
                );
                write(
                    egui::pos2(area.left() + 5.0, filter.rect.bottom() + LINE / 2.0 + 2.0),
                    "Σ".into(),
                    colours.weak,
                );
            }
            drawn.push(filter);
        }
        for cells in drawn {
            if let Some(tap) = ui
                .ctx()
                .pointer_hover_pos()
                .filter(|_| ui.rect_contains_pointer(area))
                .and_then(|pointer| cells.at(pointer))
            {
                session.cursor.point_at_tap(tap);
            }
            if let Some([y, x]) = session.cursor.tap().filter(|&[y, x]| y < rows && x < columns) {
                widgets::outline(painter, cells.cell(y, x).shrink(0.5), colours.filter, 3.0);
            }
        }
    }
}

fn total(ui: &Ui, working: &Working, in_sight: Range<usize>) -> LayoutJob {
    let colours = theme::colours(ui.ctx());
    let mut job = LayoutJob::default();
    let mut write = |words: &str, value: f64, colour| {
        job.append(words, 0.0, TextFormat::simple(theme::regular(12.0), colours.weak));
        job.append(
            &number::significant(value, 4),
            0.0,
            TextFormat::simple(theme::strong(12.0), colour),
        );
    };
    let lead = match &working.op {
        None | Some(Op::Glue(_)) => "value ".into(),
        Some(Op::Patches(geometry)) => {
            let tap = working.at.c % geometry.tap_count();
            format!("a copy of tap {}, {}: ", tap / geometry.x().size, tap % geometry.x().size)
        }
        Some(Op::Pool(pool, _)) => format!("{pool} = "),
        Some(Op::Conv(conv)) => {
            let (sum, bias) = (
                working.sum(working.channels.clone()),
                f64::from(conv.bias().values()[working.at.c]),
            );
            let all = if in_sight == working.channels {
                "sum ".into()
            } else {
                format!("sum of all {} inputs ", working.channels.len())
            };
            write(&all, sum, colours.text);
            write(" + bias ", bias, colours.text);
            let residual = working.residual.map(f64::from);
            residual.iter().for_each(|&residual| write(" + shortcut ", residual, colours.text));
            if conv.activation == Activation::None {
                " = ".into()
            } else {
                write(" = ", sum + bias + residual.unwrap_or(0.0), colours.text);
                format!("\n{} → ", conv.activation.title())
            }
        }
    };
    // Where a sum cancels, what the GPU's rounding leaves of it would look like bad arithmetic.
    let [exact, stored] =
        [working.exact(), working.value.into()].map(|value| number::significant(value, 4));
    write(&lead, working.exact(), colours.output);
    if exact != stored {
        job.append(
            &format!("on the GPU {stored}"),
            8.0,
            TextFormat::simple(theme::regular(10.5), colours.weak),
        );
    }
    job
}
