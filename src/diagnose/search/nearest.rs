//! The mistakes that take away most of a dump's error, though none of them reproduces it.

use rayon::prelude::*;

use super::trial::{Case, Trial};
use crate::diagnose::errors::Errors;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::kernel::sums::Prediction;
use crate::math::tensor::{Index, distance};

/// How many of the wrong elements are looked at, and how many it takes to show anything.
const MOST_WRONG: usize = 96;
pub(crate) const FEWEST_WRONG: usize = 16;
/// So many of those that do best on the wrong elements are tried on the sample.
const FINALISTS: usize = 8;

/// Some of the wrong elements whose error is finite.
pub(crate) fn some_wrong(trial: &Trial, errors: &Errors) -> Vec<Index> {
    let mut wrong = errors.some(MOST_WRONG);
    wrong.retain(|&at| (trial.got()[at] - trial.answer()[at]).is_finite());
    wrong
}

/// Of the listed mistakes and `others`, those that leave less than the share `most` of the errors'
/// size, both in the `wrong` elements and in the sample. Each has its share, the least first.
pub(crate) fn nearest(
    (case, trial): (&Case, &Trial),
    others: &[Mistake],
    wrong: &[Index],
    most: f64,
) -> Vec<(Mistake, f64)> {
    let (expected, got, marker) = (trial.answer(), trial.got(), trial.marker);
    let (right, inputs) = (case.right, case.inputs);
    let left = |mistake: &Mistake, places: &[Index]| {
        let squared = |at: Index, value| f64::from(distance(got[at], value)).powi(2);
        let places = || places.iter().filter(|&&at| (got[at] - expected[at]).is_finite());
        let before: f64 = places().map(|&at| squared(at, expected[at])).sum();
        let kernel = mistake.made_in(right);
        let prediction = Prediction::lazy(&kernel, inputs);
        let after = places().try_fold(0.0, |sum, &at| {
            let sum = sum + squared(at, marker.mark(&prediction, at, got[at]).predicted);
            (sum < most * most * before).then_some(sum)
        })?;
        Some((after / before).sqrt())
    };
    let ranked = |mistakes: Vec<&Mistake>, places: &[Index]| {
        let measured = mistakes.into_par_iter().filter_map(|it| Some((it, left(it, places)?)));
        let mut measured: Vec<_> = measured.map(|(it, left)| (it.clone(), left)).collect();
        measured.sort_by(|a, b| a.1.total_cmp(&b.1));
        measured
    };
    let good = ranked(case.mistakes().iter().chain(others).collect(), wrong);
    let finalists = good.iter().take(FINALISTS).map(|(mistake, _)| mistake);
    ranked(finalists.collect(), &[wrong, &case.sample].concat())
}
