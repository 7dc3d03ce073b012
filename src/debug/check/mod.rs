//! Tries a kernel on many awkward layers, and shrinks a failure to the smallest that shows it.
//! The kernel runs only in a child process, so that it can hang or crash without harm.

mod case;
mod child;
mod judge;
mod outcome;
mod probe;
mod report;
mod sweep;
mod vetting;

use std::path::Path;
use std::time::Duration;

pub use case::Case;
use child::Child;
pub use child::{CHILD_COMMAND, serve};
use outcome::{Extra, Outcome};
pub use outcome::{FailureKind, Named, Symptom};
pub use probe::{Probe, Read};
pub use report::{Failure, Report};
pub use sweep::nearest_layer;
pub use vetting::{KernelWatcher, Vetted, Wanted};

use crate::base::progress::{Cancelled, Progress};
use crate::compute::kernel::{Kernel, KernelError};
use crate::math::tensor::Shape;

/// The most work, in multiply-adds, of a first try of a kernel.
const TRIAL_OPERATIONS: usize = 60_000;
/// The same, of a scene's own layer in a check.
const SCENE_OPERATIONS: usize = 50_000_000;
const MAX_SHRINKING_RUNS: usize = 400;
/// The fewest outputs from which a fault is named.
const MIN_EVIDENCE: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// The kernel does not compile or cannot be planned, or there is no GPU.
    #[error("{0}")]
    Refused(String),
    #[error("no small layer was found that {0} takes: loosen its `requires`, or check a scene")]
    TakesNothing(String),
    #[error("the process that tries kernels could not be started: {0}")]
    Start(String),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub cases: usize,
    pub seed: u64,
    /// For one layer, compiling included.
    pub time_limit: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { cases: 120, seed: 0, time_limit: Duration::from_secs(20) }
    }
}

/// Runs `kernel` once on a small copy of a layer, or on any that it takes. `program` is the path of convscope.
pub fn trial(
    program: &Path,
    kernel: &Kernel,
    case: Option<&Case>,
    progress: &Progress,
) -> Result<Vec<Symptom>, CheckError> {
    let options = Options { cases: usize::from(case.is_none()), ..Options::default() };
    let case = &cases(kernel, case, TRIAL_OPERATIONS, options)?[0];
    Ok(Child::new(program, kernel, options.time_limit).run(case, Extra::None, progress)?.symptoms)
}

/// Tries `own`, a scene's layer, and then the sweep.
pub fn check(
    program: &Path,
    kernel: &Kernel,
    own: Option<&Case>,
    options: Options,
    progress: &Progress,
) -> Result<Report, CheckError> {
    let cases = cases(kernel, own, SCENE_OPERATIONS, options)?;
    let mut child = Child::new(program, kernel, options.time_limit);
    let (mut report, mut found) = (Report::new(kernel), None);
    for (done, case) in cases.iter().enumerate() {
        let stage = format_args!("Trying layer {} of {}", done + 1, cases.len());
        progress.report_stage(stage, done as f32 / cases.len() as f32)?;
        let outcome = child.run(case, Extra::None, progress)?;
        report.count(&outcome);
        // A stray read may leave the results right, so the sweep goes on looking for worse.
        match outcome.worst() {
            None => {}
            Some(FailureKind::StrayRead) => found = found.or(Some((case, outcome))),
            Some(_) => {
                found = Some((case, outcome));
                break;
            }
        }
    }
    let failure = found.map(|(case, outcome)| explain(&mut child, kernel, case, outcome, progress));
    Ok(Report { failure: failure.transpose()?, ..report })
}

/// `own`, cut down to about `operations`, and then the sweep. There is at least one.
fn cases(
    kernel: &Kernel,
    own: Option<&Case>,
    operations: usize,
    options: Options,
) -> Result<Vec<Case>, CheckError> {
    let own = own.map(|case| case.cropped(kernel, operations));
    let cases: Vec<_> = own.into_iter().chain(sweep::cases(kernel, options)?).collect();
    if cases.is_empty() { Err(CheckError::TakesNothing(kernel.to_string())) } else { Ok(cases) }
}

fn explain(
    child: &mut Child,
    kernel: &Kernel,
    found: &Case,
    outcome: Outcome,
    progress: &Progress,
) -> Result<Failure, CheckError> {
    progress.report_stage("Shrinking the failure", 1.0)?;
    let (worst, mut smallest) = (outcome.worst(), found.clone());
    // Each further try of these would cost the time limit, or a reset of the GPU.
    if matches!(worst, Some(FailureKind::Hang | FailureKind::Crash)) {
        return Ok(Failure::new(found.clone(), smallest, outcome));
    }
    // A race shows only by chance, and small layers hide it, so wrong values lead the way.
    let is_same = |kind| {
        kind == worst || (worst, kind) == (Some(FailureKind::Race), Some(FailureKind::WrongValues))
    };
    let race = outcome.symptoms.iter().find(|symptom| symptom.kind == FailureKind::Race).cloned();
    let (mut last, mut tried) = (outcome, Vec::new());
    while tried.len() < MAX_SHRINKING_RUNS {
        let is_new = |case: &Case| !tried.contains(case) && case.is_taken_by(kernel);
        let Some(next) = sweep::smaller(&smallest).into_iter().find(is_new) else { break };
        let outcome = child.run(&next, Extra::None, progress)?;
        if is_same(outcome.worst()) {
            (smallest, last) = (next.clone(), outcome);
        }
        tried.push(next);
    }
    if let Some(race) = race.filter(|race| last.symptoms.iter().all(|it| it.kind != race.kind)) {
        last.symptoms
            .push(Symptom { text: format!("{} That was on the larger layer.", race.text), ..race });
    }
    let probe = child.run(&smallest, Extra::Probe, progress)?.probe;
    // A few numbers fit many faults by chance, so only larger layers may name one.
    let Shape { h, w, .. } = smallest.input;
    let grown =
        Case { input: Shape { h: h + 16, w: w + 16, ..smallest.input }, ..smallest.clone() };
    let mut names = Vec::new();
    for case in [found, &grown] {
        let outputs = case.op().map_or(0, |op| op.output().count());
        if outputs >= MIN_EVIDENCE && case.is_taken_by(kernel) {
            names.extend(child.run(case, Extra::Name, progress)?.named);
        }
    }
    let named = names.into_iter().min_by_key(|named| named.equals.len());
    Ok(Failure::new(found.clone(), smallest, Outcome { named, probe, ..last }))
}
