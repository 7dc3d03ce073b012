//! Kernels whose errors are larger than those of plain sums: Winograd's, and those in int8.

use std::sync::Arc;

use super::audit::Audit;
use super::evidence::is_flat;
use super::nearest::{FEWEST_WRONG, nearest, some_wrong};
use super::trial::{Case, EQUALLY, Explanation, Trial};
use crate::diagnose::errors::Errors;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::fits::input::InputFit;
use crate::diagnose::fits::scaling::Scaling;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::rounding::arithmetic::{Arithmetic, Casts, Method};
use crate::diagnose::rounding::{int8, winograd};
use crate::math::tensor::{Element, distance};

/// No right kernel's errors are a larger share of its values.
const COARSEST: f64 = 0.2;
/// A mistake is named only if it leaves less than this share of the errors' size.
const MOST_LEFT: f64 = 0.5;

/// The method in which a right kernel gives the dump.
pub(crate) fn of_a_right_kernel(case: &Case, trial: &Trial) -> Option<Arithmetic> {
    could_round(case, trial, &case.expected).then(|| method(case, trial, trial.reference()))?
}

/// A mistake that gives the dump in one of these methods, where it has these `errors`.
pub(crate) fn of_a_faulty_kernel(
    case: &Case,
    trial: &Trial,
    errors: &Errors,
) -> Option<(Explanation, Arithmetic)> {
    let wrong = Some(some_wrong(trial, errors)).filter(|it| it.len() >= FEWEST_WRONG)?;
    let mut near = nearest((case, trial), &factors(case, trial), &wrong, MOST_LEFT);
    let least = near.first()?.1;
    near.retain(|&(_, left)| left <= f64::from(EQUALLY) * least);

    let mut found = None::<(Explanation, Arithmetic)>;
    for (mistake, _) in near {
        let named = found.iter().flat_map(|(it, _)| it.equals.iter().chain([&it.mistake]));
        let is_new = named.map(Mistake::fault).all(|fault| fault != mistake.fault());
        let kernel = mistake.made_in(case.right);
        if !is_new || !could_round(case, trial, &Prediction::lazy(&kernel, case.inputs)) {
            continue;
        }
        let audit = trial.pass(kernel, Some(&mistake));
        match (method(case, trial, &audit), &mut found) {
            (None, _) => {}
            (Some(_), Some((first, _))) => first.equals.push(mistake),
            (Some(it), None) => found = Some((Explanation { mistake, audit, equals: vec![] }, it)),
        }
    }
    found
}

pub(crate) fn as_winograd(case: &Case, trial: &Trial, audit: &Audit) -> Option<Arithmetic> {
    if is_flat(trial.got()) {
        return None;
    }
    let prediction = Prediction::lazy(&audit.hypothesis, case.inputs);
    winograd::explain(&prediction, &case.bounds, [&audit.predicted, trial.got()], trial.stored())
}

/// One factor for all of the output, or of the input. More would fit the method's errors too.
fn factors(case: &Case, trial: &Trial) -> Vec<Mistake> {
    let (got, stored) = (trial.got(), trial.stored());
    let one = |fits: Vec<Scaling>| fits.into_iter().find(|it| it.parameters == 1).map(Arc::new);
    let of_output = one(Scaling::fit(trial.answer(), got, stored)).map(Mistake::Scaled);
    let of_input = InputFit::new(case.right, case.inputs, got, stored);
    let of_input = of_input.and_then(|fit| one(fit.scalings())).map(Mistake::InputScaled);
    of_output.into_iter().chain(of_input).collect()
}

fn could_round(case: &Case, trial: &Trial, prediction: &Prediction) -> bool {
    case.right.integers.is_none() && trial.relative_error(prediction) <= COARSEST
}

fn method(case: &Case, trial: &Trial, audit: &Audit) -> Option<Arithmetic> {
    let (got, stored, casts) = (trial.got(), trial.stored(), Casts::default());
    let kernel = audit.hypothesis.with_casts(casts);
    // No rounding touches what is left unwritten.
    let is_kept = |at| kernel.origin(at).is_some() || distance(got[at], audit.predicted[at]) == 0.0;
    if !got.shape().indices().all(is_kept) {
        return None;
    }
    as_winograd(case, trial, audit).or_else(|| {
        let method = Method::Int8(int8::explain(&kernel, case.inputs, got, stored)?);
        Some(Arithmetic { method, casts, sums: Element::F32, stored })
    })
}
