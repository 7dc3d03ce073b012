//! Diagnose, for one layer of another engine: its dump beside what we make of that engine's input.

use std::sync::Arc;

use anyhow::Result;
use egui::Ui;

use super::comparison::{ComparisonView, Notes};
use super::diagnosing::Diagnosing;
use super::same::Same;
use crate::base::progress::Progress;
use crate::compute::engine::Value;
use crate::compute::gpu::Gpu;
use crate::debug::compare::{self, Comparison};
use crate::debug::compared::Compared;
use crate::debug::verdict_card::VerdictCard;
use crate::diagnose::{Errors, Verdict};
use crate::draw::display::Screen;
use crate::model::evaluation::ViewData;
use crate::model::network::Network;
use crate::ui::{ViewContext, widgets};

/// A comparison, and the number of one of its findings.
type Question = (Same<Comparison>, usize);

struct Tensors {
    compared: Compared,
    /// The dump against what the fault that it is accused of would give.
    accused: Option<Compared>,
    errors: Errors,
}

pub(super) struct LayerDumpView {
    answer: Diagnosing<Question, Arc<Result<Tensors>>>,
    comparison: ComparisonView,
    shows_accused: bool,
    turned_to: Option<Question>,
}

/// The finding on the layer in sight, unless the user has given Diagnose a dump of their own.
pub(super) fn finding(cx: &ViewContext, view_data: &ViewData) -> Option<Question> {
    let case = &cx.view.debug.case;
    let comparison =
        cx.session.comparison(view_data).filter(|_| case.dump.is_none() && !case.own_output)?;
    let finding = comparison.beside(&view_data.graph, view_data.layer)?;
    Some((Same(comparison), finding))
}

impl LayerDumpView {
    pub(super) fn new(screen: &Screen) -> Self {
        let (answer, shows_accused, turned_to) = Default::default();
        Self { answer, comparison: ComparisonView::new(screen), shows_accused, turned_to }
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        question: Question,
    ) {
        let (comparison, number) = (question.0.0.clone(), question.1);
        let (gpu, graph, asked) =
            (cx.screen.gpu.clone(), view_data.graph.clone(), comparison.clone());
        let answer = self.answer.get(&cx.ctx, (question.clone(), false), move |progress| {
            Arc::new(Tensors::of(&gpu, &graph.network, (&asked, number), progress))
        });
        let finding = &comparison.findings[number];
        VerdictCard::of_layer(&comparison, finding).show(
            ui,
            |ui| self.answer.controls(ui),
            |ui| {
                _ = widgets::note(
                    ui,
                    format!("{} {}", comparison.footing(finding), finding.errors()),
                )
            },
        );
        let Some((_, answer)) = answer.filter(|(answered, _)| *answered == question) else {
            return;
        };
        let tensors = match &*answer {
            Ok(tensors) => tensors,
            Err(error) => return VerdictCard::failure("No maps", error).show(ui, |_| {}, |_| {}),
        };
        if self.turned_to.replace(question.clone()) != Some(question) {
            self.shows_accused = false;
            self.comparison.forget_values();
            self.comparison.turn_to(cx, view_data, &tensors.errors);
        }
        let accused = tensors.accused.as_ref().filter(|_| self.shows_accused);
        let notes = Notes {
            titles: [
                if accused.is_some() { "Expected with the fault" } else { "Expected" },
                "The other engine",
            ],
            errors: Some(&tensors.errors),
            is_explained: accused.is_some(),
            is_rounding: matches!(finding.verdict, compare::Verdict::Rounding(_)),
            ..Notes::default()
        };
        let shown = (accused.unwrap_or(&tensors.compared), notes);
        self.comparison.show(ui, cx, view_data, shown, |ui| {
            if tensors.accused.is_some() {
                let name =
                    |is_accused| if is_accused { "With the fault" } else { "Reference" }.into();
                ui.weak("Expect");
                widgets::segmented(ui, &mut self.shows_accused, &[false, true], name);
            }
        });
    }
}

impl Tensors {
    fn of(
        gpu: &Gpu,
        network: &Network,
        (comparison, finding): (&Comparison, usize),
        progress: &Progress,
    ) -> Result<Self> {
        let diagnosis = comparison.examine(network, finding, progress)?;
        // A verdict of rounding can be challenged only by someone who sees the differences.
        let is_rounding =
            matches!(comparison.findings[finding].verdict, compare::Verdict::Rounding(_));
        let differences = is_rounding.then(|| diagnosis.differences());
        gpu.scoped(|| {
            let got = Value::of(gpu, diagnosis.got)?;
            let against =
                |tensor| anyhow::Ok(Compared::new(gpu, Value::of(gpu, tensor)?, got.clone())?);
            let accused = match diagnosis.verdict {
                Verdict::Fault(finding) => Some(against(finding.predicted)?),
                _ => None,
            };
            Ok(Self {
                compared: against(diagnosis.expected)?,
                accused,
                errors: differences.unwrap_or(diagnosis.errors),
            })
        })
    }
}
