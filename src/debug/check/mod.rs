//! Tries a kernel on many awkward layers, and shrinks a failure to the smallest that shows it.
//! The kernel runs only in a child process, so that it can hang or crash without harm.

mod case;
mod child;
mod conditions;
mod f16_sums;
mod hazards;
mod judge;
mod large;
mod outcome;
mod probe;
mod report;
mod shrink;
mod sweep;
mod vetting;

use std::path::Path;
use std::time::Duration;

pub use case::{Case, Extent};
use child::Child;
pub use child::{CHILD_COMMAND, serve};
pub use f16_sums::{is_right_in_f16, may_sum_in_f16, spot_check};
pub(crate) use hazards::symptoms;
pub use outcome::{FailureKind, Named, Refusal, Symptom, SymptomPlace};
use outcome::{Outcome, Question, Simulated, Task};
pub use probe::{Probe, Read};
pub use report::{Failure, Report, Tested};
pub use sweep::nearest_layer;
pub use vetting::{KernelWatcher, Vetted, Wanted};

use crate::base::progress::{Cancelled, Progress};
use crate::compute::kernel::{Kernel, KernelError};

/// The most work, in multiply-adds, of a first try of a kernel.
const TRIAL_OPERATIONS: usize = 60_000;
/// The same, of a scene's own layer in a check.
const SCENE_OPERATIONS: usize = 50_000_000;
/// What the simulator may spend on a small layer, which is seldom reached, and on a large one.
const USUAL_WORK: u64 = 500_000_000;
const WORK_ON_LARGE: u64 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Refused(Refusal),
    #[error("on {layer}, {reason}\nIf it is not meant for such a layer, say so in `requires`")]
    BrokenWhenLarge { layer: String, reason: String },
    #[error("no small layer was found that {0} takes: loosen its `requires`, or check a scene")]
    TakesNothing(String),
    #[error("{0} ran on no layer: it needs f16, which this GPU lacks")]
    NeedsF16(String),
    #[error(
        "{0}, so races and strays cannot be looked for: `convscope run` still compares it with the reference"
    )]
    Unsimulated(String),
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

/// What one try of a kernel showed.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub symptoms: Vec<Symptom>,
    /// Why only its values were looked at, as a sentence.
    pub unsimulated: Option<String>,
}

/// Runs `kernel` once on a small copy of a layer, or on any that it takes. `program` is the path of convscope.
pub fn trial(
    program: &Path,
    kernel: &Kernel,
    case: Option<&Case>,
    progress: &Progress,
) -> Result<Trial, CheckError> {
    let options = Options { cases: usize::from(case.is_none()), ..Options::default() };
    let question = &questions(kernel, case, TRIAL_OPERATIONS, options)?[0];
    let outcome = Child::new(program, kernel, options.time_limit).run(question, progress)?;
    if let (Kernel::Described(kernel), true) = (kernel, outcome.is_winograd) {
        kernel.winograd.witness();
    }
    let unsimulated = match outcome.simulated {
        Simulated::Impossible(why) => Some(format!("Races and strays were not looked for: {why}.")),
        _ => None,
    };
    Ok(Trial { symptoms: outcome.symptoms, unsimulated })
}

/// Tries `own`, a scene's layer, and then the sweep.
pub fn check(
    program: &Path,
    kernel: &Kernel,
    own: Option<&Case>,
    options: Options,
    progress: &Progress,
) -> Result<Report, CheckError> {
    let questions = questions(kernel, own, SCENE_OPERATIONS, options)?;
    let mut child = Child::new(program, kernel, options.time_limit);
    let mut report = Report::new(kernel);
    let mut found: Option<(&Question, Outcome)> = None;
    for (done, question) in questions.iter().enumerate() {
        let stage = format_args!("Trying layer {} of {}", done + 1, questions.len());
        progress.report_stage(stage, done as f32 / questions.len() as f32)?;
        let mut outcome = match child.run(question, progress) {
            Err(CheckError::Refused(refusal)) if question.max_work == WORK_ON_LARGE => {
                let layer = question.case.to_string();
                match refusal {
                    Refusal::Broken(reason) => {
                        return Err(CheckError::BrokenWhenLarge { layer, reason });
                    }
                    // A limit of the device is no fault of the kernel.
                    Refusal::Device(reason) => {
                        report.tested.refused.push(format!("{layer}: {reason}"));
                        continue;
                    }
                }
            }
            outcome => outcome?,
        };
        // Nor is a loop that ends, though later than this driver allows.
        if outcome.worst() == Some(FailureKind::EndlessLoop) && report.passed > 0 {
            let longer = Question { task: Task::SimulateLonger, ..question.clone() };
            if child.run(&longer, progress)?.symptoms.is_empty() {
                let reason = "its loops are longer than this driver allows";
                report.tested.refused.push(format!("{}: {reason}", question.case));
                continue;
            }
        }
        if let (Simulated::Impossible(reason), None) = (&outcome.simulated, outcome.worst()) {
            return Err(CheckError::Unsimulated(reason.clone()));
        }
        report.count(&question.case, &outcome);
        // A stray read may leave the results right, so the sweep goes on looking for worse.
        match outcome.worst() {
            None => {}
            Some(FailureKind::StrayRead) => found = found.or(Some((question, outcome))),
            Some(_) => {
                outcome
                    .symptoms
                    .extend(found.into_iter().flat_map(|(_, earlier)| earlier.symptoms));
                found = Some((question, outcome));
                break;
            }
        }
    }
    if found.is_none() && report.passed == 0 {
        return Err(CheckError::NeedsF16(kernel.to_string()));
    }
    let explain =
        |(question, outcome)| shrink::explain(&mut child, kernel, question, outcome, progress);
    report.failure = found.map(explain).transpose()?;
    Ok(report)
}

/// `own`, cut down to about `operations`, and then the sweep, of which up to a quarter is large
/// layers. There is at least one.
fn questions(
    kernel: &Kernel,
    own: Option<&Case>,
    operations: usize,
    options: Options,
) -> Result<Vec<Question>, CheckError> {
    let mut small = sweep::cases(kernel, options)?;
    let mut large = Vec::new();
    if let Some(last) = small.last().filter(|_| options.cases >= 4) {
        let starts = [&small[..], &[sweep::simplest(kernel, last.clone())]].concat();
        large = large::cases(kernel, &starts);
    }
    large.truncate(options.cases / 4);
    small.truncate(options.cases - large.len());

    let own = own.map(|case| case.cropped(kernel, operations));
    let ask = |max_work| move |case| Question { case, task: Task::Compare, max_work };
    let small = own.into_iter().chain(small).map(ask(USUAL_WORK));
    let questions: Vec<_> = small.chain(large.into_iter().map(ask(WORK_ON_LARGE))).collect();
    if questions.is_empty() {
        Err(CheckError::TakesNothing(kernel.to_string()))
    } else {
        Ok(questions)
    }
}
