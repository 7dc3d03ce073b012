//! What the errors of a dump show, when no fault reproduces it.

use std::fmt;

use rayon::prelude::*;

use super::nearest::{FEWEST_WRONG, nearest, some_wrong};
use super::trial::{Case, Trial};
use crate::diagnose::errors::Errors;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::kernel::subject::{Resize, Subject};
use crate::diagnose::numbers::rough;
use crate::diagnose::rounding::residuals::{Pattern, PatternKind};
use crate::math::statistics::{dot, median, typical_size};
use crate::math::tensor::{Index, Tensor, distance};

/// Something accounts for the errors if it leaves less than this share of their size.
const LEFT: f64 = 0.25;
/// Errors stand out if they are so many times the typical one, and that is a faint share of a value.
const OUTSTANDING: f32 = 20.0;
const FAINT: f64 = 0.05;

/// It displays as a sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    /// Each error alone could be rounding.
    Small(Pattern),
    /// The typical error, as a share of the typical value.
    Size(f64),
    /// The same for the elements that are not counted as wrong, beside far larger errors.
    Background(f64),
    /// It accounts for most of each error.
    Trend(PatternKind),
    /// A kernel with this mistake leaves only this share of the errors' size.
    Near(Mistake, f64),
    /// So many of so many wrong values are the right ones of other outputs.
    Misplaced(usize, usize),
}

/// Only the largest `errors`, if they stand far above small ones that lie all over. A coarse
/// arithmetic leaves those, and counting them would hide where the fault is.
pub(crate) fn outstanding(case: &Case, trial: &Trial, errors: &Errors) -> Option<(Errors, Remark)> {
    let (expected, got) = (trial.answer(), trial.got());
    let (error, share) = typical_error(case, trial, &some_wrong(trial, errors))?;
    let sizes = || got.values().iter().zip(expected.values()).map(|(&a, &b)| distance(a, b));
    let is_large = |size: &f32| *size > OUTSTANDING * error;
    let small = sizes().filter(|size| !is_large(size));
    let squares =
        |sizes: &mut dyn Iterator<Item = f32>| sizes.map(|it| f64::from(it).powi(2)).sum::<f64>();
    let stand_out = share < FAINT
        && 4 * errors.total.wrong > errors.shape.count()
        && squares(&mut { small }) < LEFT * LEFT * squares(&mut sizes());
    let large = || Errors::new(expected, got, sizes().map(|size| is_large(&size)).collect());
    stand_out.then(|| (large(), Remark::Background(share)))
}

/// That of the `wrong` elements, and the same as a share of the typical value.
fn typical_error(case: &Case, trial: &Trial, wrong: &[Index]) -> Option<(f32, f64)> {
    let (expected, got) = (trial.answer(), trial.got());
    let error = median(wrong.iter().map(|&at| distance(got[at], expected[at])).collect())?;
    let typical = typical_size(case.sample.iter().map(|&at| &expected[at]));
    (typical > f32::MIN_POSITIVE).then(|| (error, f64::from(error / typical)))
}

pub(crate) fn remarks(case: &Case, trial: &Trial, errors: &Errors) -> Vec<Remark> {
    let (expected, got) = (trial.answer(), trial.got());
    let wrong = some_wrong(trial, errors);
    let size = typical_error(case, trial, &wrong).map(|(_, share)| Remark::Size(share));
    let mut remarks = Vec::from_iter(size);
    if wrong.len() >= FEWEST_WRONG {
        let cause = near(case, trial, &wrong).or_else(|| trend(case, got, &wrong));
        remarks.extend(cause.or_else(|| misplaced(expected, got, &wrong)));
    }
    remarks
}

fn near(case: &Case, trial: &Trial, wrong: &[Index]) -> Option<Remark> {
    let mut others = Vec::new();
    if let Subject::Resize(resize) = &case.right.subject {
        let usual = Resize::usual(resize.input, trial.got().shape());
        others.extend(usual.into_iter().map(Mistake::Resize));
    }
    let (mistake, left) = nearest((case, trial), &others, wrong, LEFT).into_iter().next()?;
    Some(Remark::Near(mistake, left))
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
            Self::Background(share) => {
                write!(
                    f,
                    "The other elements are off too, but only by about {}%.",
                    rough(100.0 * share)
                )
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
