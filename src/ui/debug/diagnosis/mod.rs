//! Diagnose: a dump beside the reference, with its layout found and its fault named.

mod numbers;
mod slots;

use std::sync::Arc;

use egui::Ui;

use super::comparison::{ComparisonView, Notes};
use super::diagnosing::Diagnosing;
use super::same::Same;
use crate::app::session::{Command, Stale};
use crate::compute::engine::Value;
use crate::debug::inquiry::{Answer, Inquiry, Loaded, Refit};
use crate::debug::verdict_card::{Tone, VerdictCard};
use crate::diagnose::{DiagnoseError, Part};
use crate::draw::display::{Screen, theme};
use crate::math::conv::Activation;
use crate::math::op::Op;
use crate::model::evaluation::ViewData;
use crate::model::scene::debugging::{Against, Case, Tab};
use crate::ui::{ViewContext, widgets};

/// All that an answer depends on.
#[derive(Clone, PartialEq)]
struct Question {
    case: Case,
    readings: u64,
    op: Option<Op>,
    /// The layer's inputs, and its output where that is the dump.
    tensors: Vec<Same<Value>>,
}

pub(super) struct DiagnoseTab {
    answer: Diagnosing<Question, Arc<Answer>>,
    comparison: ComparisonView,
    shows_accused: bool,
    /// The files whose errors the comparison was last turned to, and the verdict on them.
    turned_to: Option<(Case, u64, String)>,
}

impl DiagnoseTab {
    pub(super) fn new(screen: &Screen) -> Self {
        let (answer, shows_accused, turned_to) = Default::default();
        Self { answer, comparison: ComparisonView::new(screen), shows_accused, turned_to }
    }

    /// The dump, for the memory view.
    pub(super) fn loaded(&mut self, cx: &ViewContext, view_data: &ViewData) -> Option<Loaded> {
        cx.view.debug.case.dump.as_ref()?;
        self.ask(cx, view_data)?.0.loaded.clone()
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        slots::files(ui, cx);
        let case = cx.view.debug.case.clone();
        if case.dump.is_none() && !case.own_output {
            return invitation(ui, cx);
        }
        // A verdict against another picture or layer, or on another kernel's output, would mislead.
        if let Some(stale) = cx.session.lack_of_results()
            && (case.dump.is_none()
                || (case.against == Against::Reference && stale != Stale::KernelStandsIn))
        {
            return VerdictCard::failure("No diagnosis", &stale.into()).show(ui, |_| {}, |_| {});
        }
        let answer = self.ask(cx, view_data);
        slots::reading(
            ui,
            cx,
            view_data,
            answer.as_ref().and_then(|(answer, _)| answer.outcome.as_ref().ok()),
        );
        let Some((answer, is_current)) = answer else {
            return VerdictCard::new(Tone::Plain, "Diagnosis", "").show(
                ui,
                |ui| self.answer.controls(ui),
                |_| {},
            );
        };
        let is_playing = cx.session.input().status.playing;
        let controls = |ui: &mut Ui| {
            if !is_playing {
                self.answer.controls(ui);
            }
        };
        let outcome = match &answer.outcome {
            Ok(outcome) => outcome,
            Err(error) => return refusal(ui, cx, (&answer, error), controls),
        };
        outcome.report.show(ui, controls, |ui| adopt(ui, cx, outcome.applied));

        let now = Some((case.clone(), cx.session.offers().readings, outcome.report.title.clone()));
        if is_current && self.turned_to != now {
            (self.turned_to, self.shows_accused) = (now, false);
            if let Some(errors) = &outcome.errors {
                self.comparison.turn_to(cx, view_data, errors);
            }
        }
        let accused = outcome.accused.as_ref().filter(|_| self.shows_accused);
        let titles = match (case.against, &outcome.errors) {
            (_, None) => ["Dump", ""],
            (Against::Other, _) => ["The other dump", "Dump"],
            _ if accused.is_some() => ["Expected with the fault", "Got"],
            _ => ["Expected", "Got"],
        };
        let memory = Some((&outcome.memory, outcome.bytes));
        let notes = Notes {
            titles,
            errors: outcome.errors.as_ref(),
            is_explained: accused.is_some(),
            is_rounding: outcome.is_rounding,
            memory,
        };
        let compared = accused.unwrap_or(&outcome.compared);
        let mut opens_memory = false;
        self.comparison.show(ui, cx, view_data, (compared, notes), |ui| {
            if outcome.accused.is_some() {
                let name =
                    |is_accused| if is_accused { "With the fault" } else { "Reference" }.into();
                ui.weak("Expect");
                widgets::segmented(ui, &mut self.shows_accused, &[false, true], name);
            }
            opens_memory = ui.button("See the bytes").clicked();
        });
        if opens_memory {
            see_the_bytes(cx);
        }
    }

    /// The latest answer, and whether it is to the present question.
    fn ask(&mut self, cx: &ViewContext, view_data: &ViewData) -> Option<(Arc<Answer>, bool)> {
        let (case, snapshot, id) =
            (cx.view.debug.case.clone(), &view_data.snapshot, view_data.selected);
        let (node, value) = (snapshot.graph.node(id), |id| Same(snapshot.value(id).clone()));
        let inputs = node.filter(|_| case.against == Against::Reference).map(|node| &node.inputs);
        let ids = inputs.into_iter().flatten().copied().chain(case.dump.is_none().then_some(id));
        let question = Question {
            readings: cx.session.offers().readings,
            op: node.map(|node| node.op.clone()),
            tensors: ids.map(value).collect(),
            case: case.clone(),
        };
        let layer = cx.layer().map(|(layer, _)| layer);
        let inquiry =
            Inquiry { gpu: cx.screen.gpu.clone(), case, snapshot: snapshot.clone(), id, layer };
        let key = (question.clone(), cx.session.input().status.playing);
        let (asked, answer) =
            self.answer.get(&cx.ctx, key, |progress| Arc::new(inquiry.answer(progress)))?;
        Some((answer, asked == question))
    }
}

/// No file says what the layer's activation is, so the one that the kernel applied may be meant.
fn adopt(ui: &mut Ui, cx: &mut ViewContext, applied: Option<Activation>) {
    let Some((applied, (layer, _))) = applied.zip(cx.layer()) else { return };
    if layer.activation == Activation::None {
        ui.horizontal(|ui| {
            ui.weak("The layer on the left has no activation. If it should have one:");
            if ui.button(format!("Set it to {applied}")).clicked() {
                cx.change_layer(|layer| layer.activation = applied);
            }
        });
    }
}

fn see_the_bytes(cx: &mut ViewContext) {
    let debug = &mut cx.view.debug;
    debug.tab = Tab::Memory;
    debug.memory.turn_to(if debug.case.dump.is_some() { "dump" } else { "" });
}

fn invitation(ui: &mut Ui, cx: &mut ViewContext) {
    let (area, colours) = (ui.available_rect_before_wrap(), theme::colours(ui.ctx()));
    ui.painter().rect_stroke(area, 10, (1.0, colours.hovered), egui::StrokeKind::Inside);
    ui.add_space((area.height() * 0.5 - 130.0).max(0.0));
    ui.vertical_centered(|ui| {
        ui.set_max_width(470.0);
        ui.heading("Drop your kernel's output here, with its input and weights");
        ui.weak(
            "A dump is an array of any shape, a debugger's CSV, or a raw .bin. convscope \
             tells the files apart, finds the dump's layout, and names the fault. Set the stride, \
             padding and activation that you meant on the left.",
        );
        ui.add_space(10.0);
        let button = |text| egui::Button::new(text).min_size(egui::vec2(230.0, 26.0));
        if ui.add(button("Choose a dump…").selected(true)).clicked() {
            slots::choose(cx, Part::Dump);
        }
        ui.add_space(14.0);
        ui.weak("None at hand?");
        let mystery = ui.add_enabled(
            !cx.session.input().status.playing,
            button("Make a dump with a fault in it"),
        );
        let mystery = mystery
            .on_hover_text("This layer's output, with a random fault and in a random layout");
        if mystery.on_disabled_hover_text("Pause the picture first").clicked() {
            cx.send(Command::MakeFaultyDump);
        }
        cx.view.debug.case.own_output |=
            ui.add(button("Diagnose this layer's own kernel")).clicked();
    });
}

/// Says why there is no diagnosis, and offers the ways on.
fn refusal(
    ui: &mut Ui,
    cx: &mut ViewContext,
    (answer, error): (&Answer, &anyhow::Error),
    controls: impl FnOnce(&mut Ui),
) {
    let is_misfit = matches!(error.downcast_ref(), Some(DiagnoseError::Length(_)));
    let title = if is_misfit { "The dump's length does not fit" } else { "No diagnosis" };
    VerdictCard::failure(title, error).show(ui, controls, |ui| {
        ui.add_space(4.0);
        if !answer.fitting.is_empty() {
            ui.horizontal_wrapped(|ui| {
                ui.weak("It would fit with");
                for Refit { changes, layer: fitting } in &answer.fitting {
                    if ui.button(changes.join(", ")).clicked() {
                        cx.change_layer(|layer| {
                            layer.stride = fitting.stride;
                            layer.dilation = fitting.dilation;
                            layer.pad = fitting.pad;
                        });
                    }
                }
            });
        }
        ui.horizontal(|ui| {
            let against = &mut cx.view.debug.case.against;
            if answer.loaded.is_some()
                && *against == Against::Reference
                && ui.button("View it with no reference").clicked()
            {
                *against = Against::Nothing;
            }
            if answer.loaded.is_some() && ui.button("See the bytes").clicked() {
                see_the_bytes(cx);
            }
        });
    });
}
