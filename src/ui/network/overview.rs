//! The whole network at a glance, and the scroll bar of its cards. Each card is a bar, as high as its
//! maps are large and as bright as it is slow, over the names of the model's main parts.

use std::ops::Range;

use egui::emath::GuiRounding;
use egui::{Painter, Rect, Response, Ui, pos2};

use super::card::Scenery;
use super::row::{Row, Slot};
use crate::draw::display::theme;
use crate::ui::focus;

pub(super) const HEIGHT: f32 = 46.0;
/// The height of the line of names.
const NAMES: f32 = 13.0;

pub(super) struct Overview<'a> {
    scenery: &'a Scenery<'a>,
    slots: &'a [Slot<'a>],
    area: Rect,
    /// The width for each slot.
    pitch: f32,
}

/// Neighbouring slots that are in one module.
struct Part<'a> {
    path: Option<&'a str>,
    slots: Range<usize>,
}

impl<'a> Overview<'a> {
    /// No bar is wider than `widest`.
    pub(super) fn new(scenery: &'a Scenery, row: &'a Row, area: Rect, widest: f32) -> Self {
        let pitch = (area.width() / row.slots.len() as f32).min(widest);
        Self { scenery, slots: &row.slots, area, pitch }
    }

    /// How many slots lie to the left of `x`.
    pub(super) fn along(&self, x: f32) -> f32 {
        (x - self.area.left()) / self.pitch
    }

    fn x(&self, along: f32) -> f32 {
        self.area.left() + along.min(self.slots.len() as f32) * self.pitch
    }

    /// `sight` is the part of the row whose cards are on screen. Gives the slot that a click or an
    /// arrow goes to.
    pub(super) fn show(
        &self,
        ui: &Ui,
        response: Response,
        sight: Range<f32>,
        selected: usize,
    ) -> Option<usize> {
        let (painter, colours, last) = (ui.painter(), self.scenery.colours, self.slots.len() - 1);
        let under = |pointer: egui::Pos2| (self.along(pointer.x) as usize).min(last);
        let hovered = response.hover_pos().map(under);
        let bars =
            self.area.with_min_y(self.area.top() + 3.0).with_max_y(self.area.bottom() - NAMES);
        if sight.end - sight.start < last as f32 + 0.9 {
            let window =
                Rect::from_x_y_ranges(self.x(sight.start)..=self.x(sight.end), bars.y_range());
            let edge = (1.0, colours.weak.gamma_multiply(0.5));
            painter.rect(window.expand(1.0), 4, colours.control, edge, egui::StrokeKind::Outside);
        }
        self.paint_bars(painter, bars.shrink2(egui::vec2(0.0, 2.0)), selected, hovered);
        self.paint_parts(painter, selected);

        let response = response.accessible_name("Overview of the network");
        let response = response.on_hover_ui_at_pointer(|ui| {
            let slot = &self.slots[hovered.unwrap_or(selected)];
            ui.label(format!("{} · {}", slot.title, self.scenery.details(slot)));
            ui.weak("Higher bars have larger maps, and stronger ones took longer.");
        });
        match focus::arrows(&response) {
            Some([_, right]) => Some(selected.saturating_add_signed(right).min(last)),
            None => response.interact_pointer_pos().filter(|_| response.clicked()).map(under),
        }
    }

    fn paint_bars(&self, painter: &Painter, area: Rect, selected: usize, hovered: Option<usize>) {
        let Scenery { view_data, colours, .. } = self.scenery;
        let shape = |slot: &Slot| view_data.graph.network.shape(slot.last()).ok();
        // In proportion, all but the first few layers would be flat.
        let size = |slot: &Slot| shape(slot).map_or(0.0, |shape| (shape.area() as f32).log2());
        let largest = self.slots.iter().map(size).fold(1.0, f32::max);
        let times: Vec<_> =
            self.slots.iter().map(|it| self.scenery.time(it).as_secs_f32()).collect();
        let longest = times.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let gap = if self.pitch < 2.5 { 0.0 } else { (self.pitch / 12.0).clamp(1.0, 16.0).round() };
        let paint = |at: usize, colour, least_width: f32| {
            let share = (size(&self.slots[at]) / largest).powf(1.5);
            let top = area.bottom() - 3.0 - (area.height() - 3.0) * share;
            let left = self.x(at as f32);
            let right = (left + self.pitch - gap).max(left + least_width);
            let bar = Rect::from_x_y_ranges(left..=right, top..=area.bottom());
            let rounding = (self.pitch / 4.0).min(2.0);
            painter.rect_filled(bar.round_to_pixels(painter.pixels_per_point()), rounding, colour);
        };
        let verdicts: Vec<_> =
            self.slots.iter().map(|it| self.scenery.verdict(&it.layers)).collect();
        for (at, verdict) in verdicts.iter().enumerate() {
            let ink = verdict.map_or(colours.weak, |mark| mark.colour);
            let strength = 0.32 + 0.68 * (times[at] / longest).sqrt();
            paint(at, colours.panel.lerp_to_gamma(ink, strength), 0.0);
        }
        // These stay in sight however many layers share a pixel.
        for (at, slot) in self.slots.iter().enumerate() {
            let fault = verdicts[at].filter(|mark| mark.is_fault).map(|mark| mark.colour);
            if let Some(colour) = fault.or(shape(slot).is_none().then_some(colours.bad)) {
                paint(at, colour, 2.0);
            }
        }
        if let Some(at) = hovered {
            paint(at, colours.text, 2.0);
        }
        paint(selected, colours.accent, 3.0);
    }

    /// Each part has a tick where it starts, and its name if there is room.
    fn paint_parts(&self, painter: &Painter, selected: usize) {
        let (colours, top) = (self.scenery.colours, self.area.bottom() - NAMES + 2.0);
        for Part { path, slots } in self.parts(0..self.slots.len(), 0) {
            let Some(path) = path else { continue };
            let (left, right) = (self.x(slots.start as f32), self.x(slots.end as f32));
            let ink = if slots.contains(&selected) { colours.accent } else { colours.weak };
            let ends = path.match_indices(['.', '/']).map(|(at, _)| &path[at + 1..]);
            let mut names = std::iter::once(path)
                .chain(ends)
                .map(|name| painter.layout_no_wrap(name.into(), theme::regular(10.0), ink));
            if let Some(name) = names.find(|name| name.size().x + 6.0 <= right - left) {
                let tick = (1.0, colours.weak.gamma_multiply(0.5));
                painter.vline(left + 0.5, top + 1.0..=top + 11.0, tick);
                painter.galley(pos2(left + 4.0, top), name, ink);
            }
        }
    }

    /// The modules at `depth` that `slots` are in. One with most of the network gives way to its own.
    fn parts(&self, slots: Range<usize>, depth: usize) -> Vec<Part<'a>> {
        let layers = &self.scenery.view_data.graph.network.layers;
        let path = |slot: &Slot| {
            let layer = &layers[slot.layers[0]];
            layer.modules.iter().chain(&layer.folded).nth(depth).map(String::as_str)
        };
        let (mut parts, mut next) = (Vec::new(), slots.start);
        for run in self.slots[slots].chunk_by(|a, b| path(a) == path(b)) {
            let part = Part { path: path(&run[0]), slots: next..next + run.len() };
            next = part.slots.end;
            // In cards, so that the names stay when a module opens.
            let cards = |slots: &[Slot]| slots.iter().map(|slot| slot.cards.len()).sum::<usize>();
            let is_most = part.path.is_some() && 2 * cards(run) > cards(self.slots);
            let inner =
                if is_most { self.parts(part.slots.clone(), depth + 1) } else { Vec::new() };
            if inner.iter().any(|part| part.path.is_some()) {
                parts.extend(inner);
            } else {
                parts.push(part);
            }
        }
        parts
    }
}
