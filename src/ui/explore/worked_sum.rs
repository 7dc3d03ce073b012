//! Writes out the cursor's output as a ledger: patch times filter for each channel, then the
//! bias, the sum, any batch norm and the activation. A click on a line follows it back a layer.

use std::sync::Arc;

use egui::{Align2, Color32, Rect, Sense, Ui, UiBuilder, Vec2, vec2};

use super::Workings;
use crate::draw::display::{Cells, number, theme};
use crate::math::conv::{Activation, Tap};
use crate::math::op::{GlueKind, Op};
use crate::math::statistics::peak;
use crate::math::tensor::Index;
use crate::model::evaluation::{Folded, Lead, ViewData, Working};
use crate::model::scene::Zoom;
use crate::ui::layer::sharers;
use crate::ui::{ViewContext, icon, widgets};

const LINE: f32 = 17.0;
/// Between a patch and its filter.
const SIGN: f32 = 16.0;
/// The least width of a cell in which a signed fraction is not cramped.
const DIGITS: f32 = 30.0;
const MOST_CHANNELS: usize = 6;
/// Where channels stand side by side: the room for the sign after each, and the ledger's width.
const PLUS: f32 = 24.0;
const LEDGER: f32 = 176.0;
/// Room for the arrow of a line that leads back a layer.
const ARROW: f32 = 17.0;

/// How the channels follow one another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    /// Down a column, with the ledger under them.
    Down,
    /// Across a strip, with the ledger at its end.
    Across,
}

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
    fn in_column(op: &Op, channels: usize, room: Vec2) -> Self {
        let taps = taps_of(op);
        let has_filter = op.conv().is_some();
        let half = if has_filter { (room.x - SIGN) / 2.0 } else { room.x };
        let beside = |grid| Self { grid, offset: vec2(room.x - half, 0.0) };
        let share = room.y / channels.clamp(1, 3) as f32 - LINE;
        let row = (share / taps.y).clamp(13.0, 26.0).floor();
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

    /// As high as `room`, and narrow enough for three channels unless that would lose the numbers.
    fn in_strip(op: &Op, channels: usize, room: Vec2) -> Self {
        let (taps, grids) = (taps_of(op), if op.conv().is_some() { 2.0 } else { 1.0 });
        let widest = |count: usize| (room.x / count as f32 - PLUS - SIGN) / grids / taps.x;
        let (height, shared) = ((room.y - LINE) / taps.y, widest(channels.clamp(1, 3)));
        let cell = match height >= 12.0 && widest(1) >= DIGITS {
            true => vec2(shared.min(1.7 * height).clamp(DIGITS, 64.0), height.min(44.0)).floor(),
            false => Vec2::splat(shared.min(height)),
        };
        let grid = cell * taps;
        Self { grid, offset: vec2((grids - 1.0) * (grid.x + SIGN), 0.0) }
    }

    /// With its line of the ledger.
    fn size(self) -> Vec2 {
        (self.offset + self.grid + vec2(0.0, LINE)).max(vec2(120.0, 0.0))
    }
}

fn taps_of(op: &Op) -> Vec2 {
    vec2(op.geometry().x().size as f32, op.geometry().y().size as f32)
}

impl WorkedSum {
    /// For the channels of a 3×3 filter on a colour picture.
    pub(super) const LEAST_HEIGHT: f32 = 3.0 * (LINE + 48.0);

    /// The grids take about `height`.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &Arc<ViewData>,
        flow: Flow,
        height: f32,
    ) {
        let working = match self.working.get(cx, view_data) {
            Some(Ok(working)) => working,
            Some(Err(error)) => return drop(ui.weak(widgets::sentence(error))),
            None => return,
        };
        let (at, all, width) = (working.at, working.channels.clone(), ui.available_width());
        let block = working.op.as_ref().filter(|_| !all.is_empty()).map(|op| match flow {
            Flow::Down => Block::in_column(op, all.len(), vec2(width, height)),
            Flow::Across => Block::in_strip(op, all.len(), vec2(width - LEDGER, height)),
        });
        let count = block.map_or(0, |block| {
            let fitting = match flow {
                Flow::Down => height / block.size().y,
                Flow::Across => (width - LEDGER) / (block.size().x + PLUS),
            };
            ((fitting + 0.01) as usize).clamp(1, MOST_CHANNELS).min(all.len())
        });
        if std::mem::replace(&mut self.of, (view_data.layer, at)) != self.of {
            self.first = 0;
        }
        self.first = self.first.min(all.len() - count);
        // A few that are all in sight keep their places, as red, green and blue do.
        let is_whole = count == all.len();
        let order = if is_whole { all.clone().collect() } else { working.channels_by_size() };
        let in_sight = &order[self.first..][..count];
        let terms = Terms::new(cx, view_data, working, in_sight);

        let mut ledger = |ui: &mut Ui, cx: &mut ViewContext| {
            if !is_whole {
                let rest = working.sum(all.clone()) - working.sum(in_sight.iter().copied());
                let turn = other_channels(ui, all.len() - count, terms.divisor() * rest);
                self.first = self.first.saturating_add_signed(turn * count as isize);
            }
            if terms.sharers > 1 {
                let (colours, share) = (theme::colours(ui.ctx()), working.sum(all.clone()));
                let words = format!("total ÷ {}", terms.sharers);
                ui.add_space(2.0);
                entry(ui, (&words, colours.weak), Some((share, colours.text)));
            }
            operands(ui, cx, view_data, working);
            if let Some((shortcut, lead)) = total(ui, working).zip(working.shortcut) {
                link(ui, cx, view_data, shortcut, (lead, "the shortcut"));
            }
        };
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing = Vec2::ZERO;
            if flow == Flow::Down {
                heading(ui, cx, view_data, at);
                for (block, &c) in block.into_iter().cycle().zip(in_sight) {
                    terms.show(ui, cx, block, c);
                }
                return ledger(ui, cx);
            }
            let pitch = block.map_or(0.0, |block| block.size().x + PLUS);
            let (_, strip) = ui.allocate_space(vec2(width, height));
            let left = (strip.center().x - (count as f32 * pitch + LEDGER) / 2.0).round();
            let part = |ui: &mut Ui, place: usize, width: f32, margin: f32| {
                let corner = egui::pos2(left + place as f32 * pitch, strip.top());
                let rect = Rect::from_min_size(corner, vec2(width, height));
                ui.new_child(UiBuilder::new().max_rect(rect.expand2(vec2(0.0, margin))))
            };
            for (place, (block, &c)) in block.into_iter().cycle().zip(in_sight).enumerate() {
                let own = &mut part(ui, place, block.size().x, 0.0);
                terms.show(own, cx, block, c);
                let sign = if place + 1 < count { "+" } else { "→" };
                let after = own.min_rect().right_center() + vec2(PLUS, LINE) / 2.0;
                let ink = theme::colours(ui.ctx()).weak;
                ui.painter().text(after, Align2::CENTER_CENTER, sign, theme::regular(15.0), ink);
            }
            // The ledger may use the strip's margins, and scrolls if it has many operands.
            widgets::scrolling(&mut part(ui, count, LEDGER, 6.0), |ui| {
                heading(ui, cx, view_data, at);
                ledger(ui, cx);
            });
        });
    }
}

fn heading(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, at: Index) {
    ui.horizontal(|ui| {
        widgets::heading(ui, &format!("Map {} at y {}, x {}", at.c, at.y, at.x));
        widgets::trailing(ui, |ui| {
            if cx.view.pin.is_some()
                && widgets::icon_toggle(ui, icon::PIN, "Unpin the pixel", true).clicked()
            {
                cx.view.pin = None;
            }
            // A class that is worked out need not be among those in sight.
            if let Some(class) = view_data.graph.network.class_of_map(view_data.layer, at.c) {
                ui.add(egui::Label::new(egui::RichText::new(class).small().weak()).truncate());
            }
        });
    });
}

/// Makes a `line` of the ledger go to the layer, map and pixel that it comes from.
fn link(
    ui: &Ui,
    cx: &mut ViewContext,
    view_data: &ViewData,
    line: Line,
    (lead, name): (Lead, &str),
) {
    let Some((layer, at)) = lead.place(view_data) else { return };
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
        let view = &mut cx.view;
        (view.layer, view.image, view.map, view.pin) = (layer, at.n, at.c, Some([at.y, at.x]));
        (view.channel, view.zoom) = (None, Zoom::default());
    }
}

/// What an operation with no window reads.
fn operands(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, working: &Working) {
    let colours = theme::colours(ui.ctx());
    let is_largest = matches!(working.op.as_ref().and_then(Op::glue), Some(GlueKind::Reduce(_)))
        && !working.op.as_ref().is_some_and(Working::lists_every_operand);
    for (place, &(lead, value)) in working.operands.iter().enumerate() {
        let Index { c, y, x, .. } = lead.place(view_data).map_or(lead.at, |(_, at)| at);
        let words = format!("{}input {c} at {y}, {x}", if is_largest { "largest: " } else { "" });
        let line = entry(ui, (&words, colours.input), Some((value.into(), colours.text)));
        link(ui, cx, view_data, line, (lead, &format!("operand {}", place.max(lead.input) + 1)));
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
        let (number, font) = (number::significant(value, 4), theme::strong(12.5));
        let place = painter.text(line.right_center(), Align2::RIGHT_CENTER, &number, font, colour);
        room -= place.width() + ARROW;
        number
    });
    // Long words get smaller type, and do not run into the number.
    let width = painter.layout_no_wrap(words.into(), theme::regular(12.0), ink).size().x;
    let font = theme::regular((24.0 * room / width).floor().clamp(16.0, 24.0) / 2.0);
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
    let place = Rect::from_center_size(
        line.whole.center() - vec2(6.0, 0.0),
        vec2(2.0, 1.0) * widgets::ROW_HEIGHT,
    );
    let layout = egui::Layout::left_to_right(egui::Align::Center);
    let ui = &mut ui.new_child(UiBuilder::new().max_rect(place).layout(layout));
    let earlier = widgets::icon_button(ui, icon::LEFT, "Earlier input channels").clicked();
    let later = widgets::icon_button(ui, icon::RIGHT, "Later input channels").clicked();
    isize::from(later) - isize::from(earlier)
}

/// The input channels in sight, each as its patch times its slice of the filter.
struct Terms<'a> {
    view_data: &'a ViewData,
    working: &'a Working,
    /// The weights are written this many times as large, as the editor has them. The ledger divides.
    sharers: usize,
    input_peak: f32,
    weight_peak: f32,
    has_negative_inputs: bool,
}

impl<'a> Terms<'a> {
    fn new(
        cx: &ViewContext,
        view_data: &'a ViewData,
        working: &'a Working,
        channels: &[usize],
    ) -> Self {
        let conv = working.op.as_ref().and_then(Op::conv);
        let is_summed =
            cx.view.channel.is_none() && view_data.graph.id(view_data.layer).hand_built().is_some();
        let sharers =
            conv.filter(|_| is_summed).map_or(1, |conv| sharers(conv.weights(), working.at.c));
        let taps = || channels.iter().flat_map(|&c| working.patch(c).map(move |read| (c, read)));
        let inputs = || taps().map(|(_, (_, input))| input);
        let weights = taps().filter_map(|(c, (tap, _))| Some(conv?.weight(working.at.c, c, tap)));
        Self {
            view_data,
            working,
            sharers,
            input_peak: peak(inputs()).max(1e-30),
            weight_peak: sharers as f32 * peak(weights).max(1e-30),
            has_negative_inputs: inputs().any(|input| input < 0.0),
        }
    }

    fn divisor(&self) -> f64 {
        self.sharers as f64
    }

    fn show(&self, ui: &mut Ui, cx: &mut ViewContext, block: Block, c: usize) {
        let (working, colours) = (self.working, theme::colours(ui.ctx()));
        let Some(op) = &working.op else { return };
        let (rows, columns) = (op.geometry().y().size, op.geometry().x().size);
        let weight = |tap: &Tap| {
            op.conv().map_or(0.0, |conv| self.sharers as f32 * conv.weight(working.at.c, c, tap))
        };
        let sum = op.conv().map(|_| (self.divisor() * working.sum([c]), colours.text));
        let pointed = working.patch(c).find(|(tap, _)| cx.cursor.tap() == Some([tap.ky, tap.kx]));
        let words = match pointed.filter(|_| op.conv().is_some()) {
            Some((tap, input)) => {
                let [input, weight] = [input, weight(tap)].map(|it| number::significant(it, 3));
                format!("{input} × {weight} + …")
            }
            None => format!("input {c}"),
        };
        let line = entry(ui, (&words, colours.input), sum);
        if let Some(lead) = working.lead(c) {
            link(ui, cx, self.view_data, line, (lead, &format!("input {c}")));
        }
        let (_, area) = ui.allocate_space(vec2(ui.available_width(), block.size().y - LINE));
        // Grids that are narrower than their room stay next to the sign.
        let first = vec2((block.offset.x - SIGN - block.grid.x).max(0.0), 0.0);
        let [patch, filter] = [first, block.offset].map(|offset| Cells {
            rect: Rect::from_min_size(area.min + offset, block.grid),
            rows,
            columns,
        });
        let mut by_tap = vec![None; rows * columns];
        for (tap, input) in working.patch(c) {
            by_tap[tap.ky * columns + tap.kx] = Some((tap, input));
        }

        patch.paint(ui.painter(), |y, x| {
            let (tap, input) = by_tap[y * columns + x]?;
            let fill = match input / self.input_peak {
                _ if tap.source.is_none() || !input.is_finite() => {
                    colours.hovered.gamma_multiply(0.4)
                }
                share if self.has_negative_inputs => colours.signed_cell(share),
                share => colours.shaded_cell(colours.input, share),
            };
            Some((input, fill))
        });
        cx.link_taps(ui, patch);
        if op.conv().is_some() {
            filter.paint(ui.painter(), |y, x| {
                let weight = weight(by_tap[y * columns + x]?.0);
                Some((weight, colours.signed_cell(weight / self.weight_peak)))
            });
            cx.link_taps(ui, filter);
            if block.offset.y == 0.0 {
                let between = patch.rect.right_center() + vec2(SIGN / 2.0, 0.0);
                let font = theme::regular(13.0);
                ui.painter().text(between, Align2::CENTER_CENTER, "×", font, colours.weak);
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
        Some(op) if op.is_magnitude() => "√(sum of squares)".into(),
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
