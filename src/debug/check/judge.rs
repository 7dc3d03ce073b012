//! Runs one case on the GPU, and says what is wrong with the result.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Case, Extra, FailureKind, Named, Outcome, Probe, Symptom};
use crate::compute::engine::{Engine, EngineError, Job, RunMode, SpotCheck, standard};
use crate::compute::gpu::{self, Checks, Gpu, GpuError};
use crate::compute::graph::Graph;
use crate::compute::kernel::{Binding, Class, Form, Kernel};
use crate::compute::plan::PlanError;
use crate::compute::shader::{Action, Shader};
use crate::diagnose::{self, Clue, Difference, Dump, Errors, Verdict};
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::math::tensor::{Precision, Tensor};
use crate::math::tolerance::Tolerance;

/// Of each case. A race shows as runs that differ.
const RUNS: usize = 3;

pub(super) struct Judge {
    engine: Engine,
    kernel: Kernel,
    max_turns: u32,
}

impl Judge {
    pub(super) fn new(kernel: Kernel) -> Result<Self, GpuError> {
        let gpu = Gpu::open_with(gpu::device_descriptor, Checks::On)?;
        // A loop must be stopped before the driver silently ends it.
        let max_turns = if gpu.target.class == Class::Software {
            gpu.target.max_iterations as u32
        } else {
            1 << 20
        };
        let kernel = match kernel {
            Kernel::Described(kernel) => {
                Kernel::Described(Arc::new(Arc::unwrap_or_clone(kernel).traced(max_turns)))
            }
            other => other,
        };
        Ok(Self { engine: Engine::new(gpu, RunMode::Once), kernel, max_turns })
    }

    /// An error is a refusal, such as of a shader that does not compile.
    pub(super) fn outcome(&mut self, case: &Case, extra: Extra) -> Result<Outcome, String> {
        let op = case.layer.bare_op(case.input).map_err(|error| error.to_string())?;
        match self.examine(case, &op, extra) {
            Ok(outcome) => Ok(outcome),
            Err(EngineError::Plan(PlanError::NoF16)) => {
                Ok(Outcome { is_skipped: true, ..Outcome::default() })
            }
            Err(EngineError::Gpu(GpuError::Failed(error))) => {
                Ok(Outcome::of(FailureKind::Crash, format!("The GPU failed: {}", error.trim_end())))
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn examine(&mut self, case: &Case, op: &Op, extra: Extra) -> Result<Outcome, EngineError> {
        let (gpu, input, precision) = (self.engine.gpu().clone(), case.values(), case.precision);
        let mut batch = gpu.batch();
        batch.clear(gpu.trace());
        batch.submit()?;
        // A driver on the CPU cuts an endless loop short, and the traces say where it is.
        let got = match self.run(op, &input, precision) {
            Err(error) if error != GpuError::CutShort.into() => return Err(error),
            got => got,
        };
        let mut outcome = Outcome { symptoms: self.traces(op, precision)?, ..Outcome::default() };
        if outcome.worst() == Some(FailureKind::EndlessLoop) {
            return Ok(outcome);
        }
        let got = got?;

        outcome.symptoms.extend(race(&got, precision, || self.run(op, &input, precision))?);

        let errors = errors((&self.kernel, op, precision), &input, &got);
        if let Some(first) = errors.first {
            let diagnosis = (extra == Extra::Name || precision == Precision::F16).then(|| {
                let dump = Dump::Values(got.values().to_vec());
                diagnose::diagnose(&dump, &input, op, Some(&Layout::known("nchw"))).ok()
            });
            let verdict = diagnosis.flatten().map(|diagnosis| diagnosis.verdict);
            // A kernel that stores f16 may also sum in it.
            let is_rounding =
                matches!(verdict, Some(Verdict::Rounding(_) | Verdict::Unknown(Clue::TooPlain)));
            if !(precision == Precision::F16 && is_rounding) {
                let text = match errors.total.wrong {
                    1 => format!("One output is wrong: {first}."),
                    _ => format!("{errors} The first: {first}."),
                };
                outcome.symptoms.push(Symptom { kind: FailureKind::WrongValues, text });
            }
            if let Some(Verdict::Fault(finding)) = verdict {
                let equals = finding.faults().skip(1).collect();
                outcome.named = Some(Named {
                    fault: finding.mistake.fault(),
                    mistake: finding.mistake.to_string(),
                    equals,
                });
            }
            if extra == Extra::Probe {
                let kernel = self.kernel.clone();
                outcome.probe =
                    Probe::of(op, &kernel, first.at, |op, input| self.run(op, input, precision))?;
            }
        }
        outcome.symptoms.sort_by_key(|symptom| symptom.kind);
        Ok(outcome)
    }

    fn run(
        &mut self,
        op: &Op,
        input: &Tensor,
        precision: Precision,
    ) -> Result<Tensor, EngineError> {
        let job =
            Job::new(Graph::single(op.clone(), self.kernel.clone(), precision), input.clone());
        let result = self.engine.run(&job)?.result().value.clone();
        let gpu = self.engine.gpu();
        Ok(gpu.scoped(|| result.read(gpu))?)
    }

    /// What the shaders recorded, the worst first: one symptom for each kind and operand.
    fn traces(&self, op: &Op, precision: Precision) -> Result<Vec<Symptom>, EngineError> {
        let gpu = self.engine.gpu();
        let mut batch = gpu.batch();
        batch.download(gpu.trace());
        let records: Vec<[u32; 2]> = bytemuck::pod_collect_to_vec(&batch.run()?.downloads[0]);
        let program = self
            .kernel
            .program(op, precision, &gpu.target, Form::General)
            .map_err(PlanError::from)?;
        let reads_past_ends =
            matches!(&self.kernel, Kernel::Described(kernel) if kernel.reads_past_ends);

        let mut found = std::collections::BTreeMap::new();
        for pass in program.iter().flat_map(|program| &program.passes) {
            let Shader::User(shader) = &pass.shader else { continue };
            for site in &shader.translate().map_err(GpuError::from)?.sites {
                let Some(&[marked @ 1..=u32::MAX, index]) = records.get(site.record) else {
                    continue;
                };
                let place = site.place.clone().unwrap_or(shader.code.main.name().into());
                let (kind, verb, binding) = match site.action {
                    Action::Read { .. } if reads_past_ends => continue,
                    Action::Read { binding } => (FailureKind::StrayRead, "reads", binding),
                    Action::Write { binding } => (FailureKind::StrayWrite, "writes", binding),
                    Action::Loop => {
                        let turns = self.max_turns;
                        let text = format!(
                            "It loops for ever, or too long for this GPU: after {turns} turns it is still in the loop at {place}."
                        );
                        found.entry((FailureKind::EndlessLoop, None)).or_insert(text);
                        continue;
                    }
                };
                let Binding::Resource(role) = pass.bindings[binding] else { continue };
                let (index, length) = (index.cast_signed(), marked - 1);
                let side = if index < 0 { "before the start" } else { "past the end" };
                let text = format!(
                    "{place} {verb} {side} of the {role}: index {index}, in an array of {length}."
                );
                found.entry((kind, Some(role))).or_insert(text);
            }
        }
        Ok(found.into_iter().map(|((kind, _), text)| Symptom { kind, text }).collect())
    }
}

/// The outputs that lie further from the reference than `precision` allows.
fn errors(
    subject @ (.., precision): (&Kernel, &Op, Precision),
    input: &Tensor,
    got: &Tensor,
) -> Errors {
    let judged = got.values().par_iter().enumerate().map(|(offset, &value)| {
        let at = got.shape().index(offset);
        let exact = standard(subject, at, Some(value), |_, i| input[i]);
        (exact.value as f32, !SpotCheck::judge(precision, [(at, value, exact)]).passed)
    });
    let (expected, wrong) = judged.unzip();
    Errors::new(&Tensor::new(got.shape(), expected), got, wrong)
}

/// Where a further run on the same input differs from the `first`.
fn race<E>(
    first: &Tensor,
    precision: Precision,
    mut run: impl FnMut() -> Result<Tensor, E>,
) -> Result<Option<Symptom>, E> {
    for _ in 1..RUNS {
        // Atomic sums may add in any order, so rounding is let pass.
        let errors = Errors::between(first, &run()?, Tolerance::of(precision).of_sum);
        if let Some(Difference { at, expected, got }) = errors.first {
            let text = format!(
                "Runs on the same input differ, which is a race: {at} was {expected}, then {got}."
            );
            return Ok(Some(Symptom { kind: FailureKind::Race, text }));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::tensor::Shape;

    /// A real race need not show on a software GPU, so the runs are scripted.
    #[test]
    fn a_race_is_any_run_that_differs_by_more_than_rounding() {
        let output = |last| Tensor::new(Shape::new(1, 1, 1, 3), vec![1.0, f32::NAN, last]);
        let after = |lasts: [f32; RUNS - 1]| {
            let mut runs = lasts.into_iter().map(output);
            race(&output(2.0), Precision::F32, || runs.next().ok_or("too many runs")).unwrap()
        };
        assert_eq!(after([2.0, 2.0_f32.next_up()]), None);
        for (lasts, then) in [([3.0, 2.0], "3"), ([2.0, 3.0], "3"), ([2.0, f32::NAN], "NaN")] {
            let Symptom { kind, text } = after(lasts).unwrap();
            assert_eq!(kind, FailureKind::Race);
            assert!(text.ends_with(&format!("(n 0, c 0, y 0, x 2) was 2, then {then}.")), "{text}");
        }
    }
}
