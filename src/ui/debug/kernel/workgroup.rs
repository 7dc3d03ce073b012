//! One workgroup's memory, from barrier to barrier.

use std::collections::BTreeMap;
use std::sync::Arc;

use egui::{Color32, RichText, Sense, Slider, Ui, vec2};

use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Access, Touch};
use crate::debug::trace::{Collision, WorkgroupArray, WorkgroupTrace};
use crate::draw::display::{Cells, theme};
use crate::ui::{icon, widgets};

#[derive(Default)]
pub(super) struct WorkgroupView {
    watched: Option<Arc<Option<WorkgroupTrace>>>,
    phase: usize,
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
        let (last, colours) = (trace.phases.len() - 1, theme::colours(ui.ctx()));
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            if widgets::icon_button(ui, icon::PREVIOUS, "Previous barrier").clicked() {
                self.phase = self.phase.saturating_sub(1);
            }
            if widgets::icon_button(ui, icon::NEXT, "Next barrier").clicked() {
                self.phase = last.min(self.phase + 1);
            }
            ui.spacing_mut().item_spacing.x = 8.0;
            ui.spacing_mut().slider_width = (ui.available_width() - 400.0).max(60.0);
            widgets::rail(ui, "Barriers passed", Slider::new(&mut self.phase, 0..=last));
            let more = if trace.is_cut_short { "+" } else { "" };
            widgets::note(ui, format!("after {} of {last}{more} barriers", self.phase));
            widgets::trailing(ui, |ui| {
                let key = [
                    ("kept", colours.weak),
                    ("both", colours.filter),
                    ("read", colours.input),
                    ("written", colours.output),
                ];
                for (name, colour) in key {
                    ui.label(RichText::new(name).small().color(colour));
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
        widgets::note(ui, format!("{} · {} bytes", array.name, array.bytes));
        let room = ui.available_size().max(vec2(16.0, 16.0));
        let side =
            |columns: usize| (room.x / columns as f32).min(room.y / count.div_ceil(columns) as f32);
        let columns = (0..12)
            .map(|power| 1 << power)
            .max_by(|&a, &b| side(a).total_cmp(&side(b)))
            .unwrap_or(1);
        let rows = count.div_ceil(columns);
        let size = vec2(columns as f32, rows as f32) * side(columns).min(22.0);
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
        let colour = |offset| -> Color32 {
            let accesses = || touches.get(&offset).into_iter().flatten().map(|touch| touch.access);
            match (
                accesses().any(|it| it != Access::Read),
                accesses().any(|it| it != Access::Write),
            ) {
                (true, true) => colours.filter,
                (true, false) => colours.output,
                (false, true) => colours.input,
                (false, false) if contents.contains_key(&offset) => {
                    colours.weak.gamma_multiply(0.6)
                }
                (false, false) => colours.panel,
            }
        };
        let gap = if cells.size().x > 4.0 { 0.5 } else { 0.0 };
        for offset in (0..array.bytes).step_by(array.scalar_bytes) {
            ui.painter().rect_filled(
                place(offset).shrink(gap),
                0,
                colours.panel.lerp_to_gamma(colour(offset), 0.7),
            );
        }
        for touch in collisions
            .iter()
            .map(|race| race.touches[0])
            .filter(|touch| touch.memory == array.memory)
        {
            ui.painter().rect_filled(place(touch.offset), 0, colours.bad);
            widgets::outline(ui.painter(), place(touch.offset), colours.text, 8.0);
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
