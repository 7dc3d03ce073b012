//! Writes out the cursor's output as a ledger: patch times filter for each channel, then the
//! bias, the sum, any batch norm and the activation. A click on a line follows it back a layer.

use std::sync::Arc;

use egui::{Align2, Color32, Rect, Sense, Ui, Vec2, vec2};

use super::Workings;
use crate::draw::display::{Cells, Palette, number, theme};
use crate::math::conv::{Activation, Tap};
use crate::math::op::{GlueKind, Op};
use crate::math::tensor::Index;
use crate::model::evaluation::{Folded, Lead, ViewData, Working};
use crate::model::scene::Zoom;
use crate::ui::{ViewContext, icon, widgets};

const LINE: f32 = 16.0;
/// Between a patch and its filter.
const SIGN: f32 = 14.0;
/// The least width of a cell in which a signed fraction is not cramped.
const DIGITS: f32 = 30.0;
const MOST_CHANNELS: usize = 6;

#[derive(Default)]
pub(super) struct WorkedSum {
    working: Workings,
    /// The place of the first channel in sight, and the layer and output that it was turned to for.
    first: usize,
    of: (usize, Index),
}

/// Where one channel's patch and filter go.
#[derive(Clone, Copy)]
struct Block {
    grid: Vec2,
    /// From the patch to the filter.
    offset: Vec2,
}

impl Block {
    /// With numbers if there is any way to fit them, and otherwise small enough for three channels.
    fn new(op: &Op, channels: usize, room: Vec2) -> Self {
        let taps = vec2(op.geometry().x().size as f32, op.geometry().y().size as f32);
        let has_filter = op.conv().is_some();
        let half = if has_filter { (room.x - SIGN) / 2.0 } else { room.x };
        let beside = |grid| Self { grid, offset: vec2(room.x - half, 0.0) };
        let share = room.y / channels.clamp(1, 3) as f32 - LINE;
        let row = (share / taps.y).clamp(13.0, 22.0).floor();
        let has_digits = |width: f32| taps.y <= 7.0 && width / taps.x >= DIGITS;
        match () {
            () if has_digits(half) => beside(vec2(half, row * taps.y)),
            () if has_digits(room.x) => {
                let row = ((room.y - LINE) / 2.0 / taps.y).clamp(13.0, 15.0).floor();
                Self { grid: vec2(room.x, row * taps.y), offset: vec2(0.0, row * taps.y + 5.0) }
            }
            () => beside(taps * (vec2(half, share) / taps).min_elem()),
        }
    }

    fn height(self) -> f32 {
        LINE + self.offset.y + self.grid.y
    }
}

impl WorkedSum {
    /// For the channels of a 3×3 filter on a colour picture.
    pub(super) const LEAST_HEIGHT: f32 = 3.0 * (LINE + 45.0);

    /// The grids take about `height`.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &Arc<ViewData>,
        height: f32,
    ) {
        let working = match self.working.get(cx, view_data) {
            Some(Ok(working)) => working,
            Some(Err(error)) => return drop(ui.weak(widgets::sentence(error))),
            None => return,
        };
        let (at, all) = (working.at, working.channels.clone());
        let mut count = 0;
        let block = working
            .op
            .as_ref()
            .map(|op| Block::new(op, all.len(), vec2(ui.available_width(), height)));
        if let Some(block) = block {
            count = ((height / block.height()) as usize).clamp(1, MOST_CHANNELS).min(all.len());
        }

        ui.scope(|ui| {
            ui.spacing_mut().item_spacing = Vec2::ZERO;
            ui.horizontal(|ui| {
                widgets::heading(ui, &format!("Map {} at y {}, x {}", at.c, at.y, at.x));
                widgets::trailing(ui, |ui| {
                    if cx.view.pin.is_some()
                        && widgets::icon_toggle(ui, icon::PIN, "Unpin the pixel", true).clicked()
                    {
                        cx.view.pin = None;
                    }
                });
            });
            if std::mem::replace(&mut self.of, (view_data.layer, at)) != self.of {
                self.first = 0;
            }
            self.first = self.first.min(all.len() - count);
            // A few that are all in sight keep their places, as red, green and blue do.
            let is_whole = count == all.len();
            let order = if is_whole { all.clone().collect() } else { working.channels_by_size() };
            let in_sight = &order[self.first..][..count];
            if let Some((op, block)) = working.op.as_ref().zip(block) {
                grids(ui, cx, (view_data, working, op), block, in_sight);
            }
            if !is_whole {
                let rest = working.sum(all.clone()) - working.sum(in_sight.iter().copied());
                let turn = other_channels(ui, all.len() - count, rest);
                self.first = self.first.saturating_add_signed(turn * count as isize);
            }
            operands(ui, cx, view_data, working);
            if let Some(shortcut) = total(ui, working) {
                let lead = Lead { input: 1, at };
                link(ui, cx, view_data, shortcut, (lead, "the shortcut"));
            }
        });
    }
}

/// Makes a `line` of the ledger go to the layer, map and pixel that it comes from.
fn link(
    ui: &Ui,
    cx: &mut ViewContext,
    view_data: &ViewData,
    line: Line,
    (lead, name): (Lead, &str),
) {
    let Some(layer) = lead.layer(view_data) else { return };
    let (name, colours) = (format!("Follow {name} back"), theme::colours(ui.ctx()));
    let id = ui.unique_id().with(&name);
    let response = ui.interact(line.whole, id, Sense::click()).accessible_name(&name);
    let is_lit = response.hovered() || response.has_focus();
    let ink = if is_lit { colours.accent } else { colours.weak };
    let after = line.words.right_center() + vec2(3.0, -1.0);
    ui.painter().text(after, Align2::LEFT_CENTER, icon::BACK, theme::regular(11.0), ink);
    if is_lit {
        ui.painter().hline(line.words.x_range(), line.words.bottom(), (1.0, ink));
    }
    if response.on_hover_cursor(egui::CursorIcon::PointingHand).on_hover_text(name).clicked() {
        let (view, Index { c, y, x, .. }) = (&mut cx.view, lead.at);
        (view.layer, view.map, view.pin) = (layer, c, Some([y, x]));
        (view.channel, view.zoom) = (None, Zoom::default());
    }
}

/// What an operation with no window reads.
fn operands(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, working: &Working) {
    let colours = theme::colours(ui.ctx());
    let is_largest = matches!(working.op.as_ref().and_then(Op::glue), Some(GlueKind::Reduce(_)));
    for &(lead, value) in &working.operands {
        let Index { c, y, x, .. } = lead.at;
        let words = format!("{}input {c} at {y}, {x}", if is_largest { "largest: " } else { "" });
        let line = entry(ui, (&words, colours.input), Some((value.into(), colours.text)));
        link(ui, cx, view_data, line, (lead, &format!("operand {}", lead.input + 1)));
    }
}

/// Where a line of the ledger is.
#[derive(Clone, Copy)]
struct Line {
    whole: Rect,
    words: Rect,
}

/// Words on the left and a number on the right.
fn entry(ui: &mut Ui, (words, ink): (&str, Color32), value: Option<(f64, Color32)>) -> Line {
    let (line, response) = ui.allocate_exact_size(vec2(ui.available_width(), LINE), Sense::hover());
    let painter = ui.painter();
    let mut room = line.width();
    let number = value.map(|(value, colour)| {
        let (number, font) = (number::significant(value, 4), theme::strong(11.5));
        let place = painter.text(line.right_center(), Align2::RIGHT_CENTER, &number, font, colour);
        room -= place.width() + 5.0;
        number
    });
    // Long words get smaller type, and do not run into the number.
    let width = painter.layout_no_wrap(words.into(), theme::regular(11.0), ink).size().x;
    let font = theme::regular((22.0 * room / width).floor().clamp(16.0, 22.0) / 2.0);
    let written = painter.text(line.left_center(), Align2::LEFT_CENTER, words, font, ink);
    let text = || format!("{words} {}", number.as_deref().unwrap_or_default());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::accesskit::Role::Label, true, text()));
    Line { whole: line, words: written }
}

/// Gives which way their pages were turned.
fn other_channels(ui: &mut Ui, count: usize, sum: f64) -> isize {
    let colours = theme::colours(ui.ctx());
    ui.add_space(3.0);
    let line = entry(ui, (&format!("{count} more"), colours.input), Some((sum, colours.text)));
    let place = Rect::from_center_size(line.whole.center(), vec2(2.0, 1.0) * widgets::ROW_HEIGHT);
    let layout = egui::Layout::left_to_right(egui::Align::Center);
    let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(place).layout(layout));
    let earlier = widgets::icon_button(ui, icon::LEFT, "Earlier input channels").clicked();
    let later = widgets::icon_button(ui, icon::RIGHT, "Later input channels").clicked();
    isize::from(later) - isize::from(earlier)
}

fn grids(
    ui: &mut Ui,
    cx: &mut ViewContext,
    (view_data, working, op): (&ViewData, &Working, &Op),
    block: Block,
    channels: &[usize],
) {
    let (colours, palette) = (theme::colours(ui.ctx()), Palette::new(&cx.view, ui.ctx()));
    let (rows, columns) = (op.geometry().y().size, op.geometry().x().size);
    let weight = |c, tap: &Tap| op.conv().map_or(0.0, |conv| conv.weight(working.at.c, c, tap));
    let peak = |value: &dyn Fn(usize, &Tap, f32) -> f32| {
        let of = |c| working.patch(c).map(move |(tap, input)| value(c, tap, input).abs());
        channels
            .iter()
            .copied()
            .flat_map(of)
            .filter(|value| value.is_finite())
            .fold(1e-30, f32::max)
    };
    let (input_peak, weight_peak) = (peak(&|_, _, input| input), peak(&|c, tap, _| weight(c, tap)));
    let is_signed = channels.iter().any(|&c| working.patch(c).any(|(_, input)| input < 0.0));

    for &c in channels {
        let sum = op.conv().map(|_| (working.sum([c]), colours.text));
        let pointed = working.patch(c).find(|(tap, _)| cx.cursor.tap() == Some([tap.ky, tap.kx]));
        let words = match pointed.filter(|_| op.conv().is_some()) {
            Some((tap, input)) => {
                let [input, weight] =
                    [input, weight(c, tap)].map(|value| number::significant(value, 3));
                format!("{input} × {weight} + …")
            }
            None => format!("input {c}"),
        };
        let line = entry(ui, (&words, colours.input), sum);
        if let Some(lead) = working.lead(c) {
            link(ui, cx, view_data, line, (lead, &format!("input {c}")));
        }
        let (_, area) = ui.allocate_space(vec2(ui.available_width(), block.height() - LINE));
        // Grids that are narrower than their room stay next to the sign.
        let first = vec2((block.offset.x - SIGN - block.grid.x).max(0.0), 0.0);
        let [patch, filter] = [first, block.offset].map(|offset| Cells {
            rect: Rect::from_min_size(area.min + offset, block.grid),
            rows,
            columns,
        });
        let mut by_tap = vec![None; rows * columns];
        working
            .patch(c)
            .for_each(|(tap, input)| by_tap[tap.ky * columns + tap.kx] = Some((tap, input)));

        patch.paint(ui.painter(), |y, x| {
            let (tap, input) = by_tap[y * columns + x]?;
            let shade = match is_signed {
                true => colours.signed_cell(input / input_peak),
                false => colours.shaded_cell(colours.input, input / input_peak),
            };
            let is_real = tap.source.is_some() && input.is_finite();
            Some((input, if is_real { shade } else { colours.panel }))
        });
        cx.link_taps(ui, patch);
        if op.conv().is_some() {
            filter.paint(ui.painter(), |y, x| {
                let weight = weight(c, by_tap[y * columns + x]?.0);
                Some((weight, palette.weight(weight, weight_peak)))
            });
            cx.link_taps(ui, filter);
            if block.offset.y == 0.0 {
                let font = theme::regular(11.0);
                ui.painter().text(area.center(), Align2::CENTER_CENTER, "×", font, colours.weak);
            }
        }
    }
}

/// Gives the shortcut's line, if there is one.
fn total(ui: &mut Ui, working: &Working) -> Option<Line> {
    let mut shortcut = None;
    let colours = theme::colours(ui.ctx());
    let term = |ui: &mut Ui, words: &str, value| {
        entry(ui, (words, colours.weak), Some((value, colours.text)))
    };
    let rule_off = |ui: &mut Ui| {
        let (_, gap) = ui.allocate_space(vec2(ui.available_width(), 3.0));
        ui.painter().hline(gap.right() - 64.0..=gap.right(), gap.center().y, (1.0, colours.weak));
    };
    ui.add_space(2.0);
    let mut name = match &working.op {
        None | Some(Op::Glue(_) | Op::MaxTaps(_) | Op::Unpool(_)) => "value".into(),
        Some(Op::Patches(geometry)) => {
            let tap = working.at.c % geometry.tap_count();
            format!("a copy of tap {}, {}", tap / geometry.x().size, tap % geometry.x().size)
        }
        Some(Op::Pool(pool, _)) => pool.to_string(),
        Some(Op::Conv(conv)) => {
            term(ui, "bias", conv.bias().values()[working.at.c].into());
            let mut name = "sum".to_owned();
            // Each step makes a new value of the line above it.
            let mut value = working.biased_sum();
            if !working.folded.is_empty() {
                rule_off(ui);
            }
            for &step in &working.folded {
                term(ui, &name, value);
                name = step_in_words(step);
                value = step.apply(value);
            }
            if let Some(residual) = working.residual {
                if !working.folded.is_empty() {
                    term(ui, &name, value);
                }
                shortcut = Some(term(ui, "shortcut", residual.into()));
                name = "sum".into();
            }
            if working.folded.is_empty() || working.residual.is_some() {
                rule_off(ui);
            }
            if conv.activation != Activation::None {
                term(ui, &name, working.total());
                name = conv.activation.title().into();
            }
            name
        }
    };
    // Where a sum cancels, what the GPU's rounding leaves of it would look like bad arithmetic.
    let (exact, stored) = (working.exact(), f64::from(working.value()));
    if (exact - stored).abs() > 1e-3 * exact.abs() || exact.is_nan() != stored.is_nan() {
        name += &format!(" (GPU {})", number::significant(stored, 4));
    }
    entry(ui, (&name, colours.weak), Some((exact, colours.output)));
    shortcut
}

/// "batch norm × 0.69 − 0.12"
fn step_in_words(Folded { is_batch_norm, scale, shift }: Folded) -> String {
    let times = format!("× {}", number::significant(scale, 4));
    let sign = if shift < 0.0 { '−' } else { '+' };
    let plus = format!("{sign} {}", number::significant(shift.abs(), 4));
    match () {
        () if is_batch_norm => format!("batch norm {times} {plus}"),
        () if shift == 0.0 => times,
        () if scale == 1.0 => plus,
        () => format!("{times} {plus}"),
    }
}
