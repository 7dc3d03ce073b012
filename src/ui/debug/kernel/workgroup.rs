//! One workgroup's memory, from barrier to barrier.

use std::collections::BTreeMap;
use std::sync::Arc;

use egui::{Align2, Painter, Rect, Sense, Slider, Ui, vec2};
use strum::VariantArray;

use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Access, Touch};
use crate::debug::trace::{Collision, WorkgroupArray, WorkgroupTrace};
use crate::draw::display::{Cells, ink_on, theme};
use crate::ui::{icon, widgets};

#[derive(Default)]
pub(super) struct WorkgroupView {
    watched: Option<Arc<Option<WorkgroupTrace>>>,
    phase: usize,
}

/// What happens to a scalar between two barriers.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
enum State {
    Written,
    Read,
    Both,
    Kept,
    Race,
}

impl State {
    /// A large cell has a mark too, for projectors and eyes that do not tell the colours apart.
    fn paint(self, painter: &Painter, cell: Rect) {
        let colours = theme::colours(painter.ctx());
        let (fill, mark) = match self {
            Self::Written => (colours.output, "W"),
            Self::Read => (colours.input, "R"),
            Self::Both => (colours.filter, "RW"),
            Self::Kept => (colours.weak, ""),
            Self::Race => (colours.bad, "!"),
        };
        painter.rect_filled(cell, 2, fill);
        if self == Self::Race {
            painter.rect_stroke(cell, 2, (1.5, colours.text), egui::StrokeKind::Inside);
        }
        if cell.width() >= 13.0 {
            let font = theme::strong((0.55 * cell.width()).min(13.0).round());
            painter.text(cell.center(), Align2::CENTER_CENTER, mark, font, ink_on(fill));
        }
    }
}

impl WorkgroupView {
    /// Gives the line to look at: of a race, or else the barrier that ends the phase.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        watched: &Arc<Option<WorkgroupTrace>>,
    ) -> Option<SourceLine> {
        let Some(trace) = watched.as_ref().as_ref().filter(|trace| !trace.arrays.is_empty()) else {
            let why = if watched.is_none() {
                "No workgroup writes this output."
            } else {
                "This kernel has no workgroup memory."
            };
            widgets::note(ui, why);
            return None;
        };
        let is_another =
            self.watched.replace(watched.clone()).is_none_or(|old| !Arc::ptr_eq(&old, watched));
        if let Some(first) = trace.collisions.first().filter(|_| is_another) {
            self.phase = first.phase;
        }
        self.phase = self.phase.min(trace.phases.len() - 1);
        self.controls(ui, trace);

        let collisions: Vec<_> =
            trace.collisions.iter().filter(|race| race.phase == self.phase).collect();
        if let Some(race) = collisions.first() {
            let [first, second] = race.touches.map(|touch| describe(trace, &touch));
            super::verdict(
                ui,
                false,
                &format!("A race: {first}, and {second}, with no barrier between."),
            );
        }
        ui.columns(trace.arrays.len(), |columns| {
            for (ui, array) in columns.iter_mut().zip(&trace.arrays) {
                self.array(ui, trace, array, &collisions);
            }
        });
        let site = collisions
            .first()
            .map(|race| race.touches[1].site)
            .or(trace.phases[self.phase].barrier)?;
        trace.lines.get(&site).cloned()
    }

    fn controls(&mut self, ui: &mut Ui, trace: &WorkgroupTrace) {
        let last = trace.phases.len() - 1;
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            if widgets::icon_button(ui, icon::PREVIOUS, "Previous barrier").clicked() {
                self.phase = self.phase.saturating_sub(1);
            }
            if widgets::icon_button(ui, icon::NEXT, "Next barrier").clicked() {
                self.phase = last.min(self.phase + 1);
            }
            ui.spacing_mut().item_spacing.x = 8.0;
            ui.spacing_mut().slider_width = (ui.available_width() - 480.0).clamp(40.0, 200.0);
            widgets::rail(ui, "Barriers passed", Slider::new(&mut self.phase, 0..=last));
            let more = if trace.is_cut_short { "+" } else { "" };
            ui.weak(format!("after {} of {last}{more} barriers", self.phase));
            widgets::trailing(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 4.0;
                for state in State::VARIANTS.iter().rev() {
                    ui.label(state.to_string());
                    let (_, swatch) = ui.allocate_space(vec2(12.0, 12.0));
                    state.paint(ui.painter(), swatch);
                    ui.add_space(5.0);
                }
            });
        });
    }

    fn array(
        &self,
        ui: &mut Ui,
        trace: &WorkgroupTrace,
        array: &WorkgroupArray,
        collisions: &[&Collision],
    ) {
        let (colours, count) = (theme::colours(ui.ctx()), array.bytes / array.scalar_bytes);
        widgets::heading(ui, &format!("{} · {} bytes", array.name, array.bytes));
        let room = ui.available_size().max(vec2(16.0, 16.0));
        let side =
            |columns: usize| (room.x / columns as f32).min(room.y / count.div_ceil(columns) as f32);
        let best_fit = (0..12).map(|power| 1 << power).max_by(|&a, &b| side(a).total_cmp(&side(b)));
        // Its own rows, unless they would leave cells too small to see.
        let declared = array.columns.filter(|&columns| columns > 0 && side(columns) >= 3.0);
        let columns = declared.or(best_fit).unwrap_or(1);
        let rows = count.div_ceil(columns);
        let size = vec2(columns as f32, rows as f32) * side(columns).min(32.0);
        let (rect, response) = ui.allocate_exact_size(size, Sense::hover());
        let cells = Cells { rect, rows, columns };
        let place = |offset: usize| {
            let number = offset / array.scalar_bytes;
            cells.cell(number / columns, number % columns)
        };

        let contents = trace.contents(self.phase, array.memory);
        let mut touches = BTreeMap::<usize, Vec<&Touch>>::new();
        for touch in
            trace.phases[self.phase].touches.iter().filter(|touch| touch.memory == array.memory)
        {
            touches.entry(touch.offset).or_default().push(touch);
        }
        let is_racy = |offset| {
            let mut racy = collisions.iter().map(|race| race.touches[0]);
            racy.any(|touch| (touch.memory, touch.offset) == (array.memory, offset))
        };
        let state = |offset| {
            let accesses = || touches.get(&offset).into_iter().flatten().map(|touch| touch.access);
            let is_written = accesses().any(|it| it != Access::Read);
            match (is_written, accesses().any(|it| it != Access::Write)) {
                (true, _) if is_racy(offset) => Some(State::Race),
                (true, true) => Some(State::Both),
                (true, false) => Some(State::Written),
                (false, true) => Some(State::Read),
                (false, false) => contents.contains_key(&offset).then_some(State::Kept),
            }
        };
        let gap = (cells.size().x / 12.0).min(1.5);
        for offset in (0..array.bytes).step_by(array.scalar_bytes) {
            let cell = place(offset).shrink(gap);
            match state(offset) {
                // However many cells there are, a race can be seen.
                Some(State::Race) => {
                    let size = cell.size().max(vec2(8.0, 8.0));
                    State::Race.paint(ui.painter(), Rect::from_center_size(cell.center(), size));
                }
                Some(state) => state.paint(ui.painter(), cell),
                None => drop(ui.painter().rect_filled(cell, 2, colours.hovered)),
            }
        }

        let Some([row, column]) = response.hover_pos().and_then(|pointer| cells.at(pointer)) else {
            return;
        };
        let offset = (row * columns + column) * array.scalar_bytes;
        response.on_hover_ui_at_pointer(|ui| {
            let value =
                contents.get(&offset).map_or("never written".into(), |value| value.to_string());
            ui.label(format!("Byte {offset}: {value}"));
            for touch in touches.get(&offset).into_iter().flatten().take(8) {
                ui.weak(widgets::sentence(describe(trace, touch)));
            }
        });
    }
}

fn describe(trace: &WorkgroupTrace, touch: &Touch) -> String {
    let verb = if touch.access == Access::Read { "reads" } else { "writes" };
    let [x, y, z] = trace.grid.invocation(0, touch.lane).local;
    let array = trace.arrays.iter().find(|array| array.memory == touch.memory);
    let name = array.map_or("its memory", |array| &array.name);
    format!(
        "local ({x}, {y}, {z}) {verb} byte {} of {name} at {}",
        touch.offset, trace.lines[&touch.site]
    )
}
