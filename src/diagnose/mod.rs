//! Says why a kernel's output is wrong: finds a dump's layout, and names the fault that
//! reproduces it. `docs/diagnosis.md` describes the method.

mod audit;
mod casting;
mod conclusion;
mod dump;
mod errors;
mod evidence;
mod fault;
mod fit;
mod hypothesis;
mod mistake;
mod parameters;
mod progress;
mod remap;
mod rounding;
mod score;
mod search;
mod sums;
mod wording;

pub use casting::{MOST_OFFERS, Offer, Part, cast};
use conclusion::{Conclusion, conclude};
pub use dump::{Dump, Element, Misfit};
pub use errors::{Difference, Errors, Tally, distance};
pub use fault::{About, Fault};
pub use fit::{Change, FilterFit};
pub use hypothesis::Hypothesis;
pub use mistake::Mistake;
use progress::Watch;
pub use progress::{Pass, Progress};
pub use remap::{Beyond, Border, FilterMap, InputMap, Tail};
pub use score::LayoutScore;
use search::{Case, Trial};
use sums::Prediction;
pub use wording::either;

use crate::conv::Direction;
use crate::layout::{Addressing, Layout, LayoutError};
use crate::op::Op;
use crate::tensor::Tensor;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiagnoseError {
    #[error("{0}")]
    Length(Misfit),
    #[error(
        "only plain convolutions and patches can be diagnosed, not pooling, transposed or joining layers"
    )]
    Unsupported,
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error("cancelled")]
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub verdict: Verdict,
    /// Where `got` lies in the dump. See [`Self::layout`] for whether to trust it.
    pub memory: Addressing,
    /// The type that the values were stored in, which may be narrower than the file's.
    pub element: Element,
    /// The type that a headerless dump was read as.
    pub read_as: Element,
    /// Every reading of the right length, the chosen one first, against the best hypothesis.
    pub scores: Vec<LayoutScore>,
    pub expected: Tensor,
    pub got: Tensor,
    /// The differences from `expected` that rounding does not explain.
    pub errors: Errors,
    /// Whether the layout was given, or fits better than chance.
    is_read: bool,
}

/// It displays as `match`, `rounding`, `fault` or `unknown`.
#[derive(Clone, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Match,
    /// `arithmetic` when more than the output was rounded to 16 bits.
    Rounding {
        arithmetic: bool,
    },
    Fault(Box<Finding>),
    Unknown(Clue),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub mistake: Mistake,
    /// Mistakes of other faults that reproduce the dump as well.
    pub equals: Vec<Mistake>,
    /// What a kernel with `mistake` gives.
    pub predicted: Tensor,
}

/// What can be said of a dump that is not shown to be right, or to have one fault.
#[derive(Clone, Debug, PartialEq)]
pub enum Clue {
    /// It agrees with the reference under one reading, but so might a wrong dump.
    TooPlain,
    /// Each reproduces it, but in too few values to rule out chance.
    Guesses(Vec<Mistake>),
    /// They reproduce it together.
    Pair(Box<[Mistake; 2]>),
    /// No mistake reproduces it. These are the filters that come nearest.
    Fits(Vec<FilterFit>),
}

impl Finding {
    /// Every fault that reproduces the dump, the likeliest first.
    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        [&self.mistake].into_iter().chain(&self.equals).map(Mistake::fault)
    }
}

impl Diagnosis {
    /// Whether the dump is right, rounding aside.
    pub fn is_right(&self) -> bool {
        matches!(self.verdict, Verdict::Match | Verdict::Rounding { .. })
    }

    pub fn fault(&self) -> Option<Fault> {
        match &self.verdict {
            Verdict::Fault(finding) => Some(finding.mistake.fault()),
            _ => None,
        }
    }

    /// `None` when no layout fits better than chance.
    pub fn layout(&self) -> Option<&Layout> {
        self.is_read.then(|| self.memory.layout())
    }
}

/// Whether `op` is of a kind that can be diagnosed.
pub fn check(op: &Op) -> Result<(), DiagnoseError> {
    let is_plain = op.conv().map_or(matches!(op, Op::Patches(_)), |conv| !conv.has_residual);
    let is_forward = op.geometry().direction() == Direction::Forward;
    if is_plain && is_forward { Ok(()) } else { Err(DiagnoseError::Unsupported) }
}

/// Judges `dump` as the output of `op` for `input`, under `layout` or the one that fits best.
///
/// # Panics
/// If `input` does not have the shape that `op` was built for.
pub fn diagnose(
    dump: &Dump,
    input: &Tensor,
    op: &Op,
    layout: Option<&Layout>,
) -> Result<Diagnosis, DiagnoseError> {
    diagnose_with(dump, input, op, layout, &|_| true)
}

/// The same, for someone who watches it and may stop it.
pub fn diagnose_with(
    dump: &Dump,
    input: &Tensor,
    op: &Op,
    layout: Option<&Layout>,
    progress: Progress,
) -> Result<Diagnosis, DiagnoseError> {
    assert_eq!(input.shape(), op.input());
    check(op)?;
    let (readings, right) = (dump.readings(op, layout)?, Hypothesis::right(op));
    let case = Case::new(&right, input, Watch::new(progress));
    let mut trials: Vec<_> =
        readings.into_iter().map(|reading| Trial::new(&case, reading)).collect();
    trials.sort_by_cached_key(|trial| {
        std::cmp::Reverse(LayoutScore::new(trial, &case.expected).strength().to_bits())
    });

    let Conclusion { trial, mut verdict, best, tolerated, is_read } = conclude(&case, &trials);
    let ((got, marker), reference) = (trial.whole(), trial.reference());
    if case.watch.is_stopped() {
        return Err(DiagnoseError::Cancelled);
    }
    let wrong = reference.grades.iter().map(|&grade| grade > tolerated).collect();
    let errors = Errors::new(&reference.predicted, got, wrong);
    let (element, is_read) = (marker.stored, is_read || layout.is_some());
    if let (Verdict::Unknown(Clue::Fits(fits)), true) = (&mut verdict, is_read) {
        *fits = fit::fit_filters(&right, input, got, &errors);
    }

    let chosen = trials.iter().position(|other| std::ptr::eq(other, trial));
    let trial = trials.remove(chosen.expect("it is one of them"));
    let prediction = Prediction::at_some(&best, input, &case.sample);
    let scores = [&trial].into_iter().chain(&trials).map(|it| LayoutScore::new(it, &prediction));
    let mut scores: Vec<_> = scores.collect();
    scores[1..].sort_by(|a, b| b.strength().total_cmp(&a.strength()));
    let (memory, read_as) = (trial.reading.memory.clone(), trial.reading.element);
    let [got, expected] = trial.into_tensors();
    Ok(Diagnosis { verdict, memory, element, read_as, scores, expected, got, errors, is_read })
}
