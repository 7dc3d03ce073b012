//! Says why a kernel's output is wrong: finds a dump's layout, and names the fault that
//! reproduces it. `docs/diagnosis.md` describes the method.

mod audit;
mod casting;
mod conclusion;
mod dump;
mod errors;
mod fault;
mod fit;
mod hypothesis;
mod mistake;
mod parameters;
mod remap;
mod rounding;
mod score;
mod search;
mod sums;
mod wording;

use std::collections::BTreeMap;

pub use casting::{MOST_OFFERS, Offer, Part, cast};
use conclusion::{Conclusion, conclude};
pub use dump::{Dump, Element};
pub use errors::{Difference, Errors, Tally};
pub use fault::{About, Fault};
pub use fit::{Change, FilterFit};
pub use hypothesis::Hypothesis;
pub use mistake::Mistake;
pub use remap::{Beyond, Border, FilterMap, InputMap, Tail};
pub use score::LayoutScore;
use search::{Case, Trial};
use sums::Prediction;

use crate::conv::Direction;
use crate::layout::{Addressing, Layout, LayoutError};
use crate::op::Op;
use crate::tensor::{Shape, Tensor};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiagnoseError {
    /// `lengths` are the numbers of values that would fit, each with its layouts.
    #[error("{}", wording::wrong_length(*len, *headerless, *shape, lengths))]
    Length { len: usize, headerless: bool, shape: Shape, lengths: BTreeMap<usize, Vec<String>> },
    #[error(
        "only plain convolutions and patches can be diagnosed, not pooling, transposed or joining layers"
    )]
    Unsupported,
    #[error(transparent)]
    Layout(#[from] LayoutError),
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
    Unknown(Box<Clues>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub mistake: Mistake,
    /// Mistakes of other faults that reproduce the dump as well.
    pub equals: Vec<Mistake>,
    /// What a kernel with `mistake` gives.
    pub predicted: Tensor,
}

/// What can be said of a dump that no one fault explains.
#[derive(Clone, Debug, PartialEq)]
pub struct Clues {
    /// Whether the layout was given, or fits better than chance.
    pub layout_known: bool,
    /// Two mistakes that reproduce the dump together.
    pub pair: Option<[Mistake; 2]>,
    pub fits: Vec<FilterFit>,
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
        let known = !matches!(&self.verdict, Verdict::Unknown(clues) if !clues.layout_known);
        known.then(|| self.memory.layout())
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
    assert_eq!(input.shape(), op.input());
    check(op)?;
    let (readings, right) = (dump.readings(op, layout)?, Hypothesis::right(op));
    let case = Case::new(&right, input);
    let mut trials: Vec<_> =
        readings.into_iter().map(|reading| Trial::new(&case, reading)).collect();
    trials.sort_by_cached_key(|trial| {
        std::cmp::Reverse(LayoutScore::new(trial, &case.expected).strength().to_bits())
    });

    let Conclusion { trial, mut verdict, best, tolerated } = conclude(&case, &trials);
    let (got, marker) = trial.whole();
    let reference = trial.reference();
    let errors = Errors::new(&reference.predicted, got, |difference| {
        reference.grades[got.shape().offset(difference.at)] > tolerated
    });
    if let Verdict::Unknown(clues) = &mut verdict {
        clues.layout_known |= layout.is_some();
        clues.fits = fit::fit_filters(&right, input, got, &errors);
    }
    let prediction = Prediction::at_some(&best, input, &case.sample);
    let rivals = trials.iter().filter(|&other| !std::ptr::eq(other, trial));
    let mut scores: Vec<_> = [trial]
        .into_iter()
        .chain(rivals)
        .map(|trial| LayoutScore::new(trial, &prediction))
        .collect();
    scores[1..].sort_by(|a, b| b.strength().total_cmp(&a.strength()));
    Ok(Diagnosis {
        verdict,
        memory: trial.reading.memory.clone(),
        element: marker.stored,
        read_as: trial.reading.element,
        scores,
        expected: reference.predicted.clone(),
        got: got.clone(),
        errors,
    })
}
