//! Faults that have too many forms to list, and are fitted to the dump instead.

use std::sync::Arc;

use super::trial::{Case, EQUALLY, Explanation, Trial};
use crate::diagnose::errors::Errors;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::fits::filters::OtherFilters;
use crate::diagnose::fits::input::InputFit;
use crate::diagnose::fits::moves::fit_moves;
use crate::diagnose::fits::scaling::Scaling;
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::rounding::arithmetic::Casts;
use crate::diagnose::rounding::bounds::Grade;
use crate::math::tensor::Element;

/// A move, another border, or a scaling of the output or the input: the one with fewest parameters.
pub(crate) fn general(case: &Case, trial: &Trial) -> Option<Explanation> {
    let mut moves = fit_moves(trial.answer(), trial.got()).into_iter();
    moves.find_map(|moved| trial.explain_by(Mistake::Moved(moved), case.right)).or_else(|| {
        scaling(case, trial, |kernel| {
            let mut all = of_output(case, trial, kernel);
            if let Some(fit) = InputFit::new(kernel, case.inputs, trial.got(), trial.stored()) {
                all.extend(fit.border_values().into_iter().map(Mistake::BorderValue));
                all.extend(fit.scalings().into_iter().map(|it| Mistake::InputScaled(Arc::new(it))));
            }
            all.sort_by_key(|mistake| match mistake {
                Mistake::Scaled(scaling) | Mistake::InputScaled(scaling) => scaling.parameters,
                _ => 0,
            });
            all
        })
    })
}

pub(crate) fn output_scaling(case: &Case, trial: &Trial) -> Option<Explanation> {
    scaling(case, trial, |kernel| of_output(case, trial, kernel))
}

fn of_output(case: &Case, trial: &Trial, kernel: &Hypothesis) -> Vec<Mistake> {
    let recast;
    let expected = if kernel == case.right {
        trial.answer()
    } else if *kernel == trial.reference().hypothesis {
        &trial.reference().predicted
    } else {
        recast = kernel.run_on(case.inputs);
        &recast
    };
    let fits = Scaling::fit(expected, trial.got(), trial.stored());
    fits.into_iter().map(|scaling| Mistake::Scaled(Arc::new(scaling))).collect()
}

fn scaling(
    case: &Case,
    trial: &Trial,
    fit: impl Fn(&Hypothesis) -> Vec<Mistake>,
) -> Option<Explanation> {
    let rough = fit(case.right);
    // Under any casts, a dump this far from all that was fitted would stay far from it.
    let nearest = nearest(case, trial, &rough).unwrap_or_else(|| case.right.clone());
    if !trial.is_near(&nearest) {
        return None;
    }
    // The rough fit takes in the shrinking of these casts, and so hides them.
    let has_fit = !rough.is_empty();
    let mut hidden = Casts::shrinking().into_iter().filter(|_| has_fit);
    explain(case, trial, rough, &fit).or_else(|| {
        hidden.find_map(|casts| {
            let found = first_that_explains(trial, &case.right.with_casts(casts), &fit)?;
            (found.audit.arithmetic().sums == Element::F32).then_some(found)
        })
    })
}

/// Only the maps that have `errors` get other filters.
pub(crate) fn filters(case: &Case, trial: &Trial, errors: &Errors) -> Option<Explanation> {
    case.right.subject.conv()?;
    let fit = |kernel: &Hypothesis| -> Vec<Mistake> {
        let other = OtherFilters::fit(kernel, case.inputs, trial.got(), errors, trial.stored());
        other.into_iter().map(|other| Mistake::OtherFilters(Arc::new(other))).collect()
    };
    explain(case, trial, fit(case.right), fit)
}

/// The kernel with whichever of `mistakes` leaves the least error in the sample.
fn nearest(case: &Case, trial: &Trial, mistakes: &[Mistake]) -> Option<Hypothesis> {
    let kernels = mistakes.iter().map(|mistake| mistake.made_in(case.right));
    let ranked = kernels.map(|it| (trial.relative_error(&Prediction::lazy(&it, case.inputs)), it));
    ranked.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, kernel)| kernel)
}

/// The first fitted mistake that reproduces the dump. A kernel's casts show only once its fault is
/// known from a `rough` fit with no casts, so the `fit` is then made again under them.
fn explain(
    case: &Case,
    trial: &Trial,
    rough: Vec<Mistake>,
    fit: impl Fn(&Hypothesis) -> Vec<Mistake>,
) -> Option<Explanation> {
    let casts = match nearest(case, trial, &rough) {
        Some(kernel) => trial.casts_of(&kernel, &[]),
        None => trial.reference().hypothesis.casts,
    };
    first_that_explains(trial, &case.right.with_casts(casts), |kernel| {
        let fine = if kernel == case.right { Vec::new() } else { fit(kernel) };
        fine.into_iter().chain(rough).collect()
    })
}

/// With those of other faults that do as well.
fn first_that_explains(
    trial: &Trial,
    kernel: &Hypothesis,
    fit: impl FnOnce(&Hypothesis) -> Vec<Mistake>,
) -> Option<Explanation> {
    let mut mistakes = fit(kernel).into_iter();
    let found = mistakes.find_map(|mistake| trial.explain_by(mistake, kernel))?;
    // The room that 16-bit sums need can take in the difference between two fits.
    let is_loose = found.audit.worst >= Grade::Adjacent;
    let rival =
        mistakes.as_slice().iter().find(|it| is_loose && it.fault() != found.mistake.fault());
    if let Some(rival) = rival.and_then(|it| trial.explain_by(it.clone(), kernel))
        && f64::from(EQUALLY) * rival.audit.counts.cost < found.audit.counts.cost
    {
        return Some(rival);
    }
    let equals = trial.equals(kernel, &found.mistake, &found.audit, mistakes.as_slice().iter());
    Some(Explanation { equals, ..found })
}
