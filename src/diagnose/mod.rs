//! Says why a kernel's output is wrong: finds a dump's layout, and names the fault that
//! reproduces it. `docs/diagnosis.md` describes the method.

mod arithmetic;
mod audit;
mod conclusion;
mod dump;
mod errors;
mod evidence;
mod fault;
mod file_roles;
mod fit;
mod fitted;
mod hypothesis;
mod inference;
mod mistake;
pub(crate) mod numbers;
mod parameters;
mod refusal;
mod remap;
mod residuals;
mod rounding;
mod scaling;
mod score;
mod search;
mod summation;
mod sums;
mod verdict;
mod wording;

pub use arithmetic::Arithmetic;
use conclusion::{Conclusion, conclude};
pub use dump::Dump;
pub use errors::{Difference, Errors, Tally};
pub use fault::{About, Fault};
pub use file_roles::{MOST_OFFERS, Offer, Part, cast};
pub use fit::{Change, FilterFit, OtherFilters};
pub use hypothesis::Hypothesis;
pub use inference::storage_type;
pub use mistake::Mistake;
pub use numbers::either;
pub use refusal::{DiagnoseError, Misfit};
pub use remap::{Border, InputMap, Tail};
pub use residuals::Pattern;
pub use scaling::{Line, Scaling};
pub use score::LayoutScore;
use search::{Case, Trial};
use sums::Prediction;
pub use verdict::{Clue, Diagnosis, Verdict};

use crate::base::progress::{Cancelled, Progress};
use crate::math::conv::Direction;
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::math::tensor::Tensor;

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
    diagnose_with(dump, input, op, layout, &Progress::default())
}

/// The same, for someone who watches it and may stop it.
pub fn diagnose_with(
    dump: &Dump,
    input: &Tensor,
    op: &Op,
    layout: Option<&Layout>,
    progress: &Progress,
) -> Result<Diagnosis, DiagnoseError> {
    assert_eq!(input.shape(), op.input());
    check(op)?;
    let (readings, right) = (dump.readings(op, layout)?, Hypothesis::right(op));
    let case = Case::new(&right, input, progress);
    let mut trials: Vec<_> =
        readings.into_iter().map(|reading| Trial::new(&case, reading)).collect();
    trials.sort_by_cached_key(|trial| {
        std::cmp::Reverse(LayoutScore::new(trial, &case.expected).strength().to_bits())
    });

    let Conclusion { trial, mut verdict, best, wrong, is_read } = conclude(&case, &trials);
    // A cancelled pass ends at once, so its conclusion is worthless.
    if progress.is_cancelled() {
        return Err(Cancelled.into());
    }
    let element = trial.stored();
    let is_read = is_read || layout.is_some();

    let chosen = trials.iter().position(|other| std::ptr::eq(other, trial));
    let trial = trials.remove(chosen.expect("it is one of them"));
    let prediction = Prediction::at_some(&best, input, &case.sample);
    let scores = [&trial].into_iter().chain(&trials).map(|it| LayoutScore::new(it, &prediction));
    let mut scores: Vec<_> = scores.collect();
    scores[1..].sort_by(|a, b| b.strength().total_cmp(&a.strength()));
    let (memory, read_as) = (trial.reading.memory.clone(), trial.reading.element);
    let [got, expected] = trial.into_tensors();
    let errors = Errors::new(&expected, &got, wrong);
    if is_read && let Verdict::Unknown(Clue::Fits(fits, _)) = &mut verdict {
        *fits = fit::fit_filters(&right, input, &got, &errors);
    }
    Ok(Diagnosis { verdict, memory, element, read_as, scores, expected, got, errors, is_read })
}
