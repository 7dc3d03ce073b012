//! The shader, above one of three looks at how the simulator runs it.

use std::sync::Arc;

use anyhow::Result;
use egui::{Frame, Margin, Panel, Ui};
use strum::VariantArray;

use super::lanes::Lanes;
use super::listing::{Files, Listing, Note};
use super::stepper::Stepper;
use super::workgroup::WorkgroupView;
use crate::base::progress::Progress;
use crate::compute::engine::Memory;
use crate::compute::kernel::Program;
use crate::debug::check::Symptom;
use crate::debug::memory::Subject;
use crate::debug::trace::{AccessId, MemoryUse, RunningLayer, TracedOutput, WorkgroupTrace};
use crate::math::tensor::Index;
use crate::model::scene::debugging::Tab;
use crate::ui::debug::diagnosing::Diagnosing;
use crate::ui::debug::same::Same;
use crate::ui::export::FigureStart;
use crate::ui::{ViewContext, widgets};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
enum Look {
    #[default]
    Invocation,
    Workgroup,
    #[strum(to_string = "Memory use")]
    MemoryUse,
}

/// One run of the layer, and one of its outputs.
type Question = (Same<Memory>, Index);
type Answer<T> = Result<Arc<T>, String>;

#[derive(Default)]
pub(super) struct Inside {
    look: Look,
    listing: Listing,
    stepper: Stepper,
    workgroup: WorkgroupView,
    lanes: Lanes,
    files: Diagnosing<Arc<Program>, Answer<Files>>,
    traced: Diagnosing<Question, Answer<TracedOutput>>,
    watched: Diagnosing<Question, Answer<Option<WorkgroupTrace>>>,
    measured: Diagnosing<Question, Answer<MemoryUse>>,
}

impl Inside {
    /// `symptoms` are of this version of the shader.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        layer: RunningLayer,
        symptoms: &[Symptom],
    ) {
        let at = layer.part().band.global(layer.output);
        let question = (Same(layer.memory.clone()), at);
        cx.cursor.rest_on(at);
        if layer.memory.bands.len() > 1 {
            let (band, count) = (layer.band + 1, layer.memory.bands.len());
            widgets::note(
                ui,
                format!(
                    "The layer runs in {count} bands. This is band {band}, which counts its own rows and bytes."
                ),
            );
        }

        let mut notes = notes_of(symptoms);
        let mut current = notes.first().map(|note| note.line.clone());
        let height = (ui.available_height() * 0.46).clamp(210.0, 330.0);
        let frame = Frame::new().inner_margin(Margin { top: 8, ..Margin::ZERO });
        let panel = Panel::bottom("inside").frame(frame).show_separator_line(false);
        panel.resizable(false).exact_size(height).show(ui, |ui| {
            ui.horizontal(|ui| {
                widgets::segmented(ui, &mut self.look, Look::VARIANTS, |look| look.to_string());
                widgets::trailing(ui, |ui| match self.look {
                    Look::MemoryUse => widgets::note(ui, "Click a line"),
                    _ => widgets::note(ui, format!("Output {at}. Click a map for another")),
                });
            });
            let (layer, start) = (layer.clone(), FigureStart::here(ui));
            match self.look {
                Look::Invocation => {
                    let work = move |progress: &Progress| layer.trace(progress);
                    if let Some(traced) = answer(ui, cx, &mut self.traced, question, work) {
                        current = self.stepper.show(ui, cx, &traced).or(current.take());
                    }
                }
                Look::Workgroup => {
                    let work = move |progress: &Progress| layer.watch_workgroup(progress);
                    if let Some(watched) = answer(ui, cx, &mut self.watched, question, work) {
                        current = self.workgroup.show(ui, &watched).or(current.take());
                    }
                }
                Look::MemoryUse => {
                    let band = layer.band;
                    let work = move |progress: &Progress| layer.measure_memory(progress);
                    if let Some(measured) = answer(ui, cx, &mut self.measured, question, work) {
                        current = self
                            .lanes
                            .show(ui, &measured, |access| show_on_buffer(cx, access, band));
                        notes.extend(measured.lines.iter().filter_map(super::lanes::note));
                    }
                }
            }
            cx.offer_figure("Trace", start);
        });

        let program = layer.part().program.clone();
        let read = move |_: &Progress| Ok(Files::new(layer.sources()?));
        let Some(files) = answer(ui, cx, &mut self.files, program, read) else { return };
        let start = FigureStart::here(ui);
        if let Some(line) = self.listing.show(ui, &files, &notes, current.as_ref()) {
            match self.look {
                Look::Invocation => self.stepper.run_to(line),
                Look::Workgroup => {}
                Look::MemoryUse => self.lanes.choose(line),
            }
            ui.ctx().request_repaint();
        }
        cx.offer_figure("Shader", start);
    }
}

fn show_on_buffer(cx: &mut ViewContext, access: AccessId, band: usize) {
    cx.cursor.access = Some(access);
    cx.view.debug.memory.turn_to(&Subject::name_of(access.operand));
    cx.view.debug.memory.band = band;
    cx.view.show_tab(Tab::Memory);
}

/// An answer to an earlier question is shown only while the source plays, or none ever would be.
fn answer<Key: Clone + PartialEq + Send + 'static, T: Send + Sync + 'static>(
    ui: &mut Ui,
    cx: &ViewContext,
    job: &mut Diagnosing<Key, Answer<T>>,
    key: Key,
    work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> Option<Arc<T>> {
    let is_playing = cx.session.input().status.playing;
    let work =
        |progress: &Progress| work(progress).map(Arc::new).map_err(|error| format!("{error:#}"));
    match job.get(&cx.ctx, (key.clone(), is_playing), work) {
        Some((asked, Ok(answer))) if asked == key || is_playing => return Some(answer),
        Some((asked, Err(error))) if asked == key => {
            super::verdict(ui, false, &widgets::sentence(error))
        }
        _ => drop(widgets::note(ui, "Simulating…")),
    }
    None
}

fn notes_of(symptoms: &[Symptom]) -> Vec<Note> {
    let mut notes: Vec<Note> = Vec::new();
    for symptom in symptoms {
        for place in &symptom.places {
            let brief = symptom.kind.to_string().replace('-', " ");
            if !notes.iter().any(|note| note.line == place.line && note.brief == brief) {
                let details = symptom.text.clone();
                notes.push(Note { line: place.line.clone(), brief, details, is_fault: true });
            }
        }
    }
    notes
}
