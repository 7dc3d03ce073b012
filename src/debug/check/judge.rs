//! Runs one case in the simulator and on the GPU, and says what is wrong with it.

use rayon::prelude::*;

use super::f16_sums::{is_rounding, may_sum_in_f16, verdict};
use super::outcome::{Outcome, Question, Refusal, Simulated, Task, Wrongness};
use super::{FailureKind, Named, Probe, Symptom, SymptomPlace, hazards};
use crate::compute::engine::{Engine, EngineError, Job, RunMode, SpotCheck, standard};
use crate::compute::gpu::{self, Checks, Gpu, GpuError};
use crate::compute::graph::Graph;
use crate::compute::kernel::{Kernel, KernelError};
use crate::debug::simulator::{Printed, Simulation, SimulationError};
use crate::diagnose::{Errors, Verdict};
use crate::math::op::Op;
use crate::math::tensor::{Precision, Tensor, is_unwritten};

pub(super) struct Judge {
    engine: Engine,
    kernel: Kernel,
}

impl Judge {
    pub(super) fn new(kernel: Kernel) -> Result<Self, GpuError> {
        let gpu = Gpu::open_with(gpu::device_descriptor, Checks::On)?;
        Ok(Self { engine: Engine::new(gpu, RunMode::Once), kernel })
    }

    pub(super) fn outcome(&mut self, question: &Question) -> Result<Outcome, Refusal> {
        let case = &question.case;
        let op =
            case.layer.bare_op(case.input).map_err(|error| Refusal::Device(error.to_string()))?;
        if case.precision == Precision::F16 && !self.engine.gpu().target.f16 {
            return Ok(Outcome { is_skipped: true, ..Outcome::default() });
        }
        let input = case.values();
        let (mut outcome, simulated) = match self.simulate(question, &op, &input) {
            Ok(both) => both,
            Err(SimulationError::NoShader) => (Outcome::default(), None),
            Err(error @ (SimulationError::Unsupported(_) | SimulationError::TooLarge(_))) => (
                Outcome {
                    simulated: Simulated::Impossible(error.to_string()),
                    ..Outcome::default()
                },
                None,
            ),
            Err(error) if is_the_kernels_own(&error) => {
                return Err(Refusal::Broken(error.to_string()));
            }
            Err(error) => return Err(Refusal::Device(error.to_string())),
        };
        if question.task.uses_gpu() && outcome.worst() != Some(FailureKind::EndlessLoop) {
            match self.compare(question, &op, &input, &mut outcome) {
                Ok(()) => {}
                Err(EngineError::Gpu(GpuError::Failed(error))) => {
                    let text = format!("The GPU failed: {}", error.trim_end());
                    outcome.symptoms.push(Symptom {
                        kind: FailureKind::Crash,
                        text,
                        places: Vec::new(),
                    });
                }
                Err(error) => return Err(Refusal::Device(error.to_string())),
            }
        }
        let has_cause = outcome.symptoms.len() > 1 && outcome.wrongness.is_some();
        if has_cause
            && simulated.is_some_and(|it| {
                errors((&op, case.precision, outcome.is_winograd), &input, &it).first.is_none()
            })
        {
            outcome.wrongness = Some(Wrongness::ByChance);
        }
        outcome.symptoms.sort_by_key(|symptom| symptom.kind);
        Ok(outcome)
    }

    /// With the simulator's result, if it made all of it.
    fn simulate(
        &self,
        question: &Question,
        op: &Op,
        input: &Tensor,
    ) -> Result<(Outcome, Option<Tensor>), SimulationError> {
        let target = &self.engine.gpu().target;
        let mut simulation =
            Simulation::new(&self.kernel, op, question.case.precision, target)?.with_input(input);
        simulation.max_work = question.max_work;
        if question.task == Task::SimulateLonger {
            simulation.lift_drivers_limit();
        }
        let inspected = simulation.inspect();
        let mut outcome = Outcome { work: simulation.work, ..Outcome::default() };
        let inspection = match inspected {
            Err(SimulationError::EndlessLoop { event, line, turns }) => {
                let invocation = event.invocation;
                let text = format!(
                    "It loops for ever, or too long for this GPU: after {turns} turns, {invocation} is still in the loop at {line}."
                );
                let places = vec![SymptomPlace { line, invocation }];
                outcome.symptoms.push(Symptom { kind: FailureKind::EndlessLoop, text, places });
                return Ok((outcome, None));
            }
            inspected => inspected?,
        };
        let reads_past_ends =
            matches!(&self.kernel, Kernel::Described(kernel) if kernel.reads_past_ends);
        outcome.symptoms = hazards::symptoms(&simulation, &inspection.hazards, reads_past_ends);
        let with_place = |Printed { event, text }| {
            format!("{}, {}: {text}", simulation.line(event.pass, event.site), event.invocation)
        };
        outcome.printed = inspection.printed.into_iter().map(with_place).collect();
        outcome.subgroup_size = inspection.subgroup_size;
        outcome.simulated =
            if inspection.is_complete { Simulated::Everything } else { Simulated::SomeWorkgroups };
        let result = inspection.is_complete.then(|| simulation.result());
        outcome.is_winograd = question.task.uses_gpu() && simulation.is_winograd();
        Ok((outcome, result))
    }

    fn compare(
        &mut self,
        question: &Question,
        op: &Op,
        input: &Tensor,
        outcome: &mut Outcome,
    ) -> Result<(), EngineError> {
        let precision = question.case.precision;
        let got = self.run(op, input, precision)?;
        let errors = errors((op, precision, outcome.is_winograd), input, &got);
        let Some(first) = errors.first else { return Ok(()) };

        let is_f16 = may_sum_in_f16(&self.kernel, precision);
        let verdict = (question.task == Task::Name || is_f16).then(|| verdict(op, input, &got));
        let verdict = verdict.flatten();
        if is_f16 && verdict.as_ref().is_some_and(is_rounding) {
            return Ok(());
        }
        let text = match errors.total.wrong {
            1 => format!("One output is wrong: {first}."),
            _ => format!("{errors} The first: {first}."),
        };
        outcome.symptoms.push(Symptom { kind: FailureKind::WrongValues, text, places: Vec::new() });
        let unwritten = got.values().iter().filter(|&&value| is_unwritten(value)).count();
        outcome.wrongness = Some(if unwritten == errors.total.wrong {
            Wrongness::Unwritten
        } else {
            Wrongness::Miscomputed
        });
        if let Some(Verdict::Fault(finding)) = verdict {
            let equals = finding.faults().skip(1).collect();
            outcome.named = Some(Named {
                fault: finding.mistake.fault(),
                mistake: finding.mistake.to_string(),
                equals,
            });
        }
        // Under a race, or on top of what was never written, a probe would tell of chance.
        if question.task == Task::Probe && outcome.symptoms.iter().all(|it| it.kind.is_repeatable())
        {
            let kernel = self.kernel.clone();
            outcome.probe =
                Probe::of(op, &kernel, first.at, |op, input| self.run(op, input, precision))?;
        }
        Ok(())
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
}

fn is_the_kernels_own(error: &SimulationError) -> bool {
    use KernelError::{Formula, Mismatch, Shader};
    matches!(
        error,
        SimulationError::Shader(_)
            | SimulationError::Kernel(Formula { .. } | Mismatch(_) | Shader(_))
    )
}

/// The outputs that lie further from the reference than `precision` allows.
fn errors(
    subject @ (_, precision, _): (&Op, Precision, bool),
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
