//! Faults that have too many forms to list, and are fitted to the dump instead.

use std::sync::Arc;

use super::arithmetic::Casts;
use super::errors::Errors;
use super::fit::OtherFilters;
use super::hypothesis::Hypothesis;
use super::mistake::Mistake;
use super::scaling::Scaling;
use super::search::{Case, Explanation, Trial};
use crate::math::tensor::Element;

pub(super) fn scaling(case: &Case, trial: &Trial) -> Option<Explanation> {
    let fit = |kernel: &Hypothesis| -> Vec<Mistake> {
        let reference = trial.reference();
        let recast = (*kernel != reference.hypothesis).then(|| kernel.run(case.input));
        let expected = recast.as_ref().unwrap_or(&reference.predicted);
        let fits = Scaling::fit(expected, trial.got(), trial.stored());
        fits.into_iter().map(|scaling| Mistake::Scaled(Arc::new(scaling))).collect()
    };
    let rough = fit(case.right);
    let is_near = rough.last().is_some_and(|mistake| trial.is_near(&mistake.made_in(case.right)));
    // The rough fit takes in the shrinking of these casts, and so hides them.
    let mut hidden = Casts::shrinking().into_iter().filter(|_| is_near);
    explain(case, trial, rough, fit).or_else(|| {
        hidden.find_map(|casts| {
            let kernel = case.right.with_casts(casts);
            let found = fit(&kernel).into_iter().find_map(|it| trial.explain_by(it, &kernel))?;
            (found.audit.arithmetic().sums == Element::F32).then_some(found)
        })
    })
}

/// Only the maps that have `wrong` elements get other filters.
pub(super) fn filters(case: &Case, trial: &Trial, wrong: Vec<bool>) -> Option<Explanation> {
    let errors = Errors::new(&trial.reference().predicted, trial.got(), wrong);
    let fit = |kernel: &Hypothesis| -> Vec<Mistake> {
        let other = OtherFilters::fit(kernel, case.input, trial.got(), &errors, trial.stored());
        other.into_iter().map(|other| Mistake::OtherFilters(Arc::new(other))).collect()
    };
    explain(case, trial, fit(case.right), fit)
}

/// The first fitted mistake that reproduces the dump. A kernel's casts show only once its fault is
/// known from a `rough` fit with no casts, so the `fit` is then made again under them.
fn explain(
    case: &Case,
    trial: &Trial,
    rough: Vec<Mistake>,
    fit: impl Fn(&Hypothesis) -> Vec<Mistake>,
) -> Option<Explanation> {
    let casts = match rough.last() {
        Some(mistake) => trial.casts_of(&mistake.made_in(case.right), &[]),
        None => trial.reference().hypothesis.casts,
    };
    let kernel = case.right.with_casts(casts);
    let fine = if kernel == *case.right { Vec::new() } else { fit(&kernel) };
    fine.into_iter().chain(rough).find_map(|mistake| trial.explain_by(mistake, &kernel))
}
