//! The scalars that one subgroup's lanes reach on a line of the shader, drawn on the buffer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use egui::{Align2, Color32, Label, Painter, Ui, vec2};

use super::lens::{FoldedBuffer, Lens};
use crate::base::progress::Progress;
use crate::compute::kernel::Program;
use crate::debug::memory::Subject;
use crate::debug::simulator::SUBGROUP_LANES;
use crate::debug::trace::{AccessId, LineUse, MemoryUse, RunningLayer};
use crate::draw::display::{Viewport, ink_on, theme};
use crate::math::layout::Folding;
use crate::math::tensor::Index;
use crate::model::evaluation::ViewData;
use crate::model::scene::debugging::Tab;
use crate::ui::debug::diagnosing::Diagnosing;
use crate::ui::{ViewContext, widgets};

const COLOUR: Color32 = theme::DARK.accent;

/// Addresses seldom depend on the values, so a live picture is not simulated anew.
type Key = (Arc<Program>, Index);

#[derive(Default)]
pub(super) struct Lanes {
    measured: Diagnosing<Key, Result<Arc<MemoryUse>, String>>,
    /// The lanes that ask for each run of scalars, by its ends.
    reached: BTreeMap<[usize; 2], Vec<usize>>,
    /// The access that was last zoomed in on.
    framed: Option<AccessId>,
}

impl Lanes {
    /// Says whose lanes are drawn, if the cursor is on an access to `subject`.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        subject: &Subject,
    ) {
        self.reached.clear();
        let Some((access, layer)) = wanted(cx, view_data, subject) else {
            self.framed = None;
            return;
        };
        let program = layer.part().program.clone();
        let key = (program.clone(), layer.output);
        let work = move |progress: &Progress| {
            layer.follow_lanes(progress).map(Arc::new).map_err(|error| format!("{error:#}"))
        };
        let answer = self.measured.get(&cx.ctx, (key, false), work);
        let text = match answer.filter(|((of, _), _)| *of == program) {
            None => "Simulating…".into(),
            Some((_, Err(error))) => widgets::sentence(error),
            Some((_, Ok(measured))) => {
                let line = measured.lines.iter().find(|line| line.id() == Some(access));
                line.map_or("This workgroup does not make that access.".into(), |line| {
                    self.take_in(line, subject.element.1)
                })
            }
        };
        ui.horizontal(|ui| {
            if ui.button("Hide the lanes").clicked() {
                cx.cursor.access = None;
            }
            if ui.button("Show the line").clicked() {
                cx.view.show_tab(Tab::Kernel);
            }
            ui.add(Label::new(text).truncate());
        });
    }

    fn take_in(&mut self, LineUse { line, usage, .. }: &LineUse, scalar_bytes: usize) -> String {
        for (lane, Range { start, end }) in &usage.example {
            let ends = [start / scalar_bytes, end.div_ceil(scalar_bytes) - 1];
            self.reached.entry(ends).or_default().push(lane % SUBGROUP_LANES);
        }
        let ([x, y, z], subgroup) = (usage.workgroup, usage.example[0].0 / SUBGROUP_LANES);
        format!("What subgroup {subgroup} of workgroup ({x}, {y}, {z}) {} at {line}", usage.access)
    }

    pub(super) fn are_shown(&self) -> bool {
        !self.reached.is_empty()
    }

    /// Zooms in on the lanes of an access that has just been chosen.
    pub(super) fn frame(&mut self, cx: &ViewContext, lens: &mut Lens, page: &FoldedBuffer) {
        if self.are_shown() && self.framed != cx.cursor.access {
            self.framed = cx.cursor.access;
            lens.frame(self.reached.keys().flatten().copied(), page);
        }
    }

    pub(super) fn paint(&self, painter: &Painter, folding: Folding, viewport: Viewport) {
        let cell = |address: usize| viewport.scalar(folding, address.min(folding.len - 1));
        for &[first, last] in self.reached.keys() {
            // A run may go on in the next row.
            let cells: Vec<_> = (first..=last).map(cell).collect();
            for row in cells.chunk_by(|a, b| a.top() == b.top()) {
                widgets::outline(painter, row[0].union(row[row.len() - 1]), COLOUR, 5.0);
            }
        }
        let mut tags: Vec<egui::Rect> = Vec::new();
        for (&[first, _], lanes) in &self.reached {
            let more = if lanes.len() > 1 { format!(" ×{}", lanes.len()) } else { String::new() };
            let (text, ink) = (format!("{}{more}", lanes[0]), ink_on(COLOUR));
            let text = painter.layout_no_wrap(text, theme::regular(10.0), ink);
            let (corner, size) = (cell(first).left_top(), text.size() + vec2(4.0, 0.0));
            let tag = Align2::LEFT_BOTTOM.anchor_size(corner, size);
            let tag =
                tag.translate(vec2(0.0, (viewport.screen.top() - tag.top()).clamp(0.0, size.y)));
            if !tags.iter().any(|other| other.intersects(tag)) {
                painter.rect_filled(tag, 2, COLOUR);
                painter.galley(tag.center() - text.size() / 2.0, text, ink);
                tags.push(tag);
            }
        }
    }
}

/// The layer is that of the band in sight, at the chosen output if that lies in it.
fn wanted(
    cx: &ViewContext,
    view_data: &ViewData,
    subject: &Subject,
) -> Option<(AccessId, RunningLayer)> {
    let tie = subject.tie.as_ref().filter(|tie| tie.kernel.is_some())?;
    let access = cx.cursor.access.filter(|access| access.operand == tie.role)?;
    let chosen = cx.chosen(view_data);
    let at = tie.band.local(chosen).unwrap_or(Index { n: 0, y: 0, ..chosen });
    let (snapshot, at) = (&view_data.snapshot, tie.band.global(at));
    Some((access, RunningLayer::new(&cx.screen.gpu, snapshot, view_data.selected, at)?))
}
