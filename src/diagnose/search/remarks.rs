//! What the errors of a dump show, when no fault reproduces it.

use std::fmt;

use rayon::prelude::*;

use super::trial::{Case, Trial};
use crate::diagnose::errors::Errors;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::kernel::subject::{Resize, Subject};
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::numbers::{dot, median, rough, typical_size};
use crate::diagnose::rounding::residuals::{Pattern, PatternKind};
use crate::math::tensor::{Index, Tensor, distance};

/// How many of the wrong elements are looked at, and how many it takes to remark on anything.
const MOST_WRONG: usize = 96;
const FEWEST_WRONG: usize = 16;
/// Something accounts for the errors if it leaves less than this share of their size.
const LEFT: f64 = 0.25;

/// It displays as a sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    /// Each error alone could be rounding.
    Small(Pattern),
    /// The typical error, as a share of the typical value.
    Size(f64),
    /// It accounts for most of each error.
    Trend(PatternKind),
    /// A kernel with this mistake leaves only this share of the errors' size.
    Near(Mistake, f64),
    /// So many of so many wrong values are the right ones of other outputs.
    Misplaced(usize, usize),
}

pub(crate) fn remarks(case: &Case, trial: &Trial, errors: &Errors) -> Vec<Remark> {
    let (expected, got) = (trial.answer(), trial.got());
    let mut wrong = errors.some(MOST_WRONG);
    wrong.retain(|&at| (got[at] - expected[at]).is_finite());
    let error = median(wrong.iter().map(|&at| distance(got[at], expected[at])).collect());
    let typical = typical_size(case.sample.iter().map(|&at| &expected[at]));
    let size = error.filter(|_| typical > f32::MIN_POSITIVE).map(|it| f64::from(it / typical));
    let mut remarks = Vec::from_iter(size.map(Remark::Size));
    if wrong.len() >= FEWEST_WRONG {
        let cause = near(case, trial, &wrong).or_else(|| trend(case, got, &wrong));
        remarks.extend(cause.or_else(|| misplaced(expected, got, &wrong)));
    }
    remarks
}

/// The listed mistake that does best on the `wrong` elements, if it does well on the sample too.
fn near(case: &Case, trial: &Trial, wrong: &[Index]) -> Option<Remark> {
    let (expected, got, marker) = (trial.answer(), trial.got(), trial.marker);
    let mut others = Vec::new();
    if let Subject::Resize(resize) = &case.right.subject {
        let usual = Resize::usual(resize.input, got.shape());
        others.extend(usual.into_iter().map(Mistake::Resize));
    }
    let (right, inputs) = (case.right, case.inputs);
    // The share of the errors at `places` that is left, if it is small.
    let left = |mistake: &Mistake, places: &[Index]| {
        let squared = |at: Index, value| f64::from(distance(got[at], value)).powi(2);
        let places = || places.iter().filter(|&&at| (got[at] - expected[at]).is_finite());
        let before: f64 = places().map(|&at| squared(at, expected[at])).sum();
        let kernel = mistake.made_in(right);
        let prediction = Prediction::lazy(&kernel, inputs);
        let after = places().try_fold(0.0, |sum, &at| {
            let sum = sum + squared(at, marker.mark(&prediction, at, got[at]).predicted);
            (sum < LEFT * LEFT * before).then_some(sum)
        })?;
        Some((after / before).sqrt())
    };
    let mistakes = case.mistakes().par_iter().chain(&others);
    let mut good: Vec<_> = mistakes.filter_map(|it| Some((it, left(it, wrong)?))).collect();
    good.sort_by(|a, b| a.1.total_cmp(&b.1));
    let places = [wrong, &case.sample].concat();
    good.into_iter().take(8).find_map(|(it, _)| Some(Remark::Near(it.clone(), left(it, &places)?)))
}

/// The one thing that the errors are a multiple of: a constant, the output or a term of its sum.
fn trend(case: &Case, got: &Tensor, wrong: &[Index]) -> Option<Remark> {
    let (right, filter) = (case.right, case.right.subject.filter());
    let row = |&at: &Index| {
        let (map, factors) = case.expected.factors(at, got[at])?;
        let total = factors.sum(right.casts).value + f64::from(right.early_bias(map));
        let terms = factors.products(right.casts).into_iter().map(f64::from);
        let row: Vec<f64> =
            [1.0, total, factors.residual.into()].into_iter().chain(terms).collect();
        Some((right.total_behind(map, got[at])? - total, row))
    };
    let (errors, rows): (Vec<f64>, Vec<_>) = wrong.iter().filter_map(row).unzip();
    let fit = |which: usize| {
        let column: Vec<f64> = rows.iter().map(|row| row[which]).collect();
        let share = dot(&column, &errors) / dot(&column, &column);
        // Each error counts alike, so that one large one makes no trend.
        let follow =
            column.iter().zip(&errors).filter(|&(v, e)| (e - share * v).abs() < LEFT * e.abs());
        (follow.count(), std::cmp::Reverse(which), share)
    };
    let best = (0..3 + filter.count()).map(fit).max_by_key(|&(count, which, _)| (count, which));
    let (_, which, share) = best.filter(|it| it.0 >= FEWEST_WRONG.max(errors.len() * 3 / 4))?;
    Some(Remark::Trend(match which.0 {
        0 => PatternKind::Offset { mean: share },
        1 => PatternKind::Output { share },
        2 => PatternKind::Residual { share },
        term => PatternKind::Term { weight: filter.index(term - 3), share },
    }))
}

/// Whether wrong values occur among the right ones far more often than values beside them do.
fn misplaced(expected: &Tensor, got: &Tensor, wrong: &[Index]) -> Option<Remark> {
    const CLOSE: f32 = 2e-6;
    let mut values: Vec<f32> =
        wrong.iter().map(|&at| got[at]).filter(|it| it.is_normal()).collect();
    values.sort_by(f32::total_cmp);
    values.dedup();
    let found = |factor: f32| {
        let sought: Vec<f32> = values.iter().map(|value| value * factor).collect();
        let hit = |&value: &f32| {
            let reach = CLOSE * value.abs();
            let at = sought.partition_point(|&it| it < value - reach);
            sought.get(at).is_some_and(|&it| it <= value + reach).then_some(at)
        };
        let hits: std::collections::HashSet<_> =
            expected.values().par_iter().filter_map(hit).collect();
        hits.len()
    };
    let hits = found(1.0);
    let is_telling = hits >= FEWEST_WRONG && 2 * hits > values.len() && hits > 3 * found(1.0013);
    is_telling.then_some(Remark::Misplaced(hits, values.len()))
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Small(pattern) => write!(f, "The errors are small, but not rounding: {pattern}."),
            Self::Size(share) if share < 1.0 => {
                write!(f, "A typical error is {}% of a typical value.", rough(100.0 * share))
            }
            Self::Size(share) => {
                write!(f, "A typical error is {} times a typical value.", rough(share))
            }
            Self::Trend(kind) => write!(f, "Mostly {}.", Pattern { kind, map: None }),
            Self::Near(ref mistake, left) => {
                let left = rough(100.0 * left);
                write!(f, "A kernel that {mistake} comes near, and leaves {left}% of the error.")
            }
            Self::Misplaced(found, of) => {
                write!(
                    f,
                    "Of {of} wrong values that were looked up, {found} belong to other outputs."
                )
            }
        }
    }
}
