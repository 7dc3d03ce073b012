//! Weighs what the readings of a dump show into one verdict.

use std::cmp::Ordering;
use std::ptr;

use rayon::prelude::*;

use super::audit::{Audit, Graded};
use super::evidence::{drowns_in_rounding, is_flat, rests_on_few_sums, shows_the_reading};
use super::remarks::Remark;
use super::score::LayoutScore;
use super::trial::{Case, Explanation, Trial};
use super::{fitted, methods};
use crate::diagnose::errors::Errors;
use crate::diagnose::faults::fault::Fault;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::rounding::arithmetic::Arithmetic;
use crate::diagnose::rounding::bounds::Grade;
use crate::diagnose::rounding::residuals::Pattern;
use crate::diagnose::verdict::{Clue, Finding, Verdict};
use crate::math::tensor::{Element, Tensor, distance};

pub(crate) struct Conclusion<'t, 'a> {
    pub trial: &'t Trial<'a>,
    pub verdict: Verdict,
    /// The hypothesis nearest to the dump.
    pub best: Hypothesis,
    /// The elements that differ from the reference by more than the dump's own rounding.
    pub wrong: Vec<bool>,
    /// Whether the reading fits better than chance.
    pub is_read: bool,
}

/// `trials` come likeliest first, and are not empty.
pub(crate) fn conclude<'t, 'a>(case: &Case, trials: &'t [Trial<'a>]) -> Conclusion<'t, 'a> {
    let conclusion = weigh(case, trials);
    let trial = conclusion.trial;
    let stands = match &conclusion.verdict {
        Verdict::Match | Verdict::Rounding(_) | Verdict::Unknown(Clue::TooPlain) => true,
        // A listed mistake has nothing to fit, and f32 has many digits to meet.
        Verdict::Fault(finding) => {
            use Mistake::{InputScaled, OtherFilters, Scaled};
            let is_fitted = matches!(finding.mistake, Scaled(_) | InputScaled(_) | OtherFilters(_));
            trial.stored() == Element::F32 && !is_fitted
        }
        Verdict::Unknown(_) => false,
    };
    match !stands && trial.reference().worst < Grade::Wrong && is_flat(trial.got()) {
        true => Conclusion { verdict: Verdict::Unknown(Clue::Flat), ..conclusion },
        false => conclusion,
    }
}

fn weigh<'t, 'a>(case: &Case, trials: &'t [Trial<'a>]) -> Conclusion<'t, 'a> {
    let agreeing: Vec<_> = trials.iter().filter(|trial| trial.agrees()).collect();
    let rank = |trial: &Trial| {
        let reference = trial.reference();
        let is_narrow = reference.arithmetic().is_narrow();
        (
            !shows_the_reading(trial.got(), reference),
            is_narrow,
            reference.worst,
            reference.counts.cost,
        )
    };
    let best =
        agreeing.iter().min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
    let Some(&trial) = best else {
        let closest = closest_explanation(case, trials);
        // These methods excuse so much that a fault which gives the very dump comes first.
        let is_reproduced = |(trial, found): &(&Trial, Explanation)| {
            trial.bears_out(found) && found.audit.worst < Grade::HalfSums
        };
        if !closest.as_ref().is_some_and(is_reproduced)
            && let Some(arithmetic) = methods::of_a_right_kernel(case, &trials[0])
        {
            return right(&trials[0], Verdict::Rounding(arithmetic), true);
        }
        return match closest {
            Some((trial, found)) if trial.bears_out(&found) => name(case, trial, found),
            Some((trial, found)) => guess(case, trials, trial, found),
            None => unknown(case, trials),
        };
    };

    let (reference, arithmetic) = (trial.reference(), trial.reference().arithmetic());
    let rivals = trials.iter().filter(|&it| agreeing.iter().all(|&other| !ptr::eq(it, other)));
    let is_doubtful = is_doubtful(trial, rivals);
    let found = if is_doubtful {
        closest_explanation(case, trials)
    } else if arithmetic.sums != Element::F32 {
        // The room that 16-bit sums need could hide a small fault. But a mistake that makes the
        // sums huge gets room for any value, and so fits without coming near.
        let drowns = |audit: &Audit| drowns_in_rounding(trial.got(), audit);
        let listed = trial.explain().filter(|found| !drowns(&found.audit) || drowns(reference));
        listed.or_else(|| fitted::output_scaling(case, trial)).map(|found| (trial, found))
    } else {
        None
    };
    let verdict = match found {
        Some((trial, found)) if trial.bears_out(&found) => return name(case, trial, found),
        Some((trial, found)) if !is_doubtful => return guess(case, trials, trial, found),
        _ if is_doubtful || rests_on_few_sums(reference) => Verdict::Unknown(Clue::TooPlain),
        _ if reference.worst == Grade::Exact && !arithmetic.is_narrow() => Verdict::Match,
        _ if arithmetic.sums == Element::F32 => Verdict::Rounding(arithmetic),
        _ => Verdict::Rounding(methods::as_winograd(case, trial, reference).unwrap_or(arithmetic)),
    };
    right(trial, verdict, !is_doubtful)
}

/// For a dump in which no element is shown to be wrong.
fn right<'t, 'a>(trial: &'t Trial<'a>, verdict: Verdict, is_read: bool) -> Conclusion<'t, 'a> {
    let Audit { hypothesis, elements, .. } = trial.reference();
    Conclusion {
        trial,
        verdict,
        best: hypothesis.clone(),
        wrong: vec![false; elements.len()],
        is_read,
    }
}

/// Zeros agree with a dead layer, or with one whose values underflow, wherever they come from:
/// spare lanes, the low bytes of wider numbers, or a kernel that wrote nothing.
fn is_doubtful<'t, 'a: 't>(trial: &Trial, mut rivals: impl Iterator<Item = &'t Trial<'a>>) -> bool {
    let (got, reference) = (trial.got(), trial.reference());
    let filled = |tensor: &Tensor| tensor.values().iter().filter(|&&value| value != 0.0).count();
    !shows_the_reading(got, reference)
        && (drowns_in_rounding(got, reference)
            || rivals.any(|rival| filled(&rival.reading.tensor()) > filled(got)))
}

/// The reading and mistake that fit best. One that the dump bears out comes before any other.
fn closest_explanation<'t, 'a>(
    case: &Case,
    trials: &'t [Trial<'a>],
) -> Option<(&'t Trial<'a>, Explanation)> {
    let likeliest = LayoutScore::new(&trials[0], &case.expected);
    // A reading that lands only on spare lanes or low bytes would pass for an unwritten output.
    let blank = |trial: &Trial| {
        trial.sample.iter().all(|(_, got)| got.to_bits() == trial.marker.fill.to_bits())
    };
    let ruled_out = |trial: &Trial| {
        (likeliest.beats_chance && blank(trial))
            || (likeliest.proves_element
                && trial.reading.form.number != trials[0].reading.form.number)
    };
    let mut loose = Vec::new();
    for trial in trials.iter().filter(|trial| !ruled_out(trial)) {
        let Some(found) = trial.explain() else { continue };
        let is_guess = !trial.bears_out(&found);
        if !is_guess && found.audit.worst < Grade::HalfSums {
            return Some((trial, found));
        }
        loose.push((is_guess, trial, found));
    }
    let best = loose.into_iter().min_by(|(a_is_guess, _, a), (b_is_guess, _, b)| {
        a_is_guess.cmp(b_is_guess).then(a.audit.counts.cost.total_cmp(&b.audit.counts.cost))
    });
    best.map(|(_, trial, found)| (trial, found))
}

fn name<'t, 'a>(case: &Case, trial: &'t Trial<'a>, found: Explanation) -> Conclusion<'t, 'a> {
    // What looks like rounding on top of the fault may be a second, smaller fault.
    if found.audit.worst == Grade::HalfSums
        && let Some(second) = trial.explain_after(&found.mistake, Some(&found.audit))
    {
        return pair(case, trial, found.mistake, second);
    }
    name_in(None, case, trial, found)
}

fn name_in<'t, 'a>(
    method: Option<Arithmetic>,
    case: &Case,
    trial: &'t Trial<'a>,
    Explanation { mistake, audit, equals }: Explanation,
) -> Conclusion<'t, 'a> {
    let wrong = changed_by(case, trial, &audit);
    let finding = Finding { mistake, equals, predicted: audit.predicted, method };
    Conclusion {
        trial,
        verdict: Verdict::Fault(Box::new(finding)),
        best: audit.hypothesis,
        wrong,
        is_read: true,
    }
}

fn pair<'t, 'a>(
    case: &Case,
    trial: &'t Trial<'a>,
    first: Mistake,
    second: Explanation,
) -> Conclusion<'t, 'a> {
    let verdict = Verdict::Unknown(Clue::Pair(Box::new([first, second.mistake])));
    let wrong = changed_by(case, trial, &second.audit);
    Conclusion { trial, verdict, best: second.audit.hypothesis, wrong, is_read: true }
}

/// For a mistake that fits, with too little to show for it.
fn guess<'t, 'a>(
    case: &Case,
    trials: &'t [Trial<'a>],
    trial: &'t Trial<'a>,
    found: Explanation,
) -> Conclusion<'t, 'a> {
    let is_read = shows_the_reading(trial.got(), &found.audit);
    // What it fits under a doubtful reading may be no more than spare lanes.
    if !is_read && LayoutScore::new(&trials[0], &case.expected).beats_chance {
        return unknown(case, trials);
    }
    let wrong = changed_by(case, trial, &found.audit);
    let verdict =
        Verdict::Unknown(Clue::Guesses([found.mistake].into_iter().chain(found.equals).collect()));
    Conclusion { trial, verdict, best: found.audit.hypothesis, wrong, is_read }
}

/// The elements that the mistake of `faulty` makes wrong: those where the dump is clearly nearer to
/// its prediction than to that of a right kernel in the same arithmetic.
fn changed_by(case: &Case, trial: &Trial, faulty: &Audit) -> Vec<bool> {
    let casts = faulty.hypothesis.casts;
    let recast = (casts != trial.reference().hypothesis.casts)
        .then(|| trial.pass(case.right.with_casts(casts), None));
    let right = recast.as_ref().unwrap_or(trial.reference());
    let (got, stored) = (trial.got(), trial.stored());
    let is_changed = |(i, &got): (usize, &f32)| {
        let [to_right, to_faulty] = [right, faulty]
            .map(|audit| distance(got, casts.store(stored, audit.predicted.values()[i].into())));
        let Graded { grade, is_inexact } = right.elements[i];
        grade > faulty.worst.max(Grade::Stored) || (is_inexact && to_right > 2.0 * to_faulty)
    };
    got.values().par_iter().enumerate().map(is_changed).collect()
}

/// With no fault to go by: the elements that the reference's arithmetic does not explain, and the
/// pattern of the errors, if that is all that sets them apart from rounding.
fn unexplained(case: &Case, trial: &Trial) -> (Vec<bool>, Option<Pattern>) {
    let reference = trial.reference();
    let is_half = reference.arithmetic().sums != Element::F32;
    let tolerated = match trial.stored() {
        _ if is_half => Grade::HalfSums,
        Element::F32 => Grade::Stored,
        _ => Grade::Adjacent,
    };
    // What passes for 16-bit sums beside the large errors may be more of the same fault.
    let has_pattern = reference.pattern.is_some()
        || (is_half && reference.find_pattern(case.inputs, &case.bounds, trial.got()).is_some());
    let is_wrong = |it: &Graded| it.grade > tolerated || (has_pattern && it.is_inexact);
    (reference.elements.iter().map(is_wrong).collect(), reference.pattern)
}

/// Chooses the layout under which the dump is most like the reference or a common fault.
fn unknown<'t, 'a>(case: &Case, trials: &'t [Trial<'a>]) -> Conclusion<'t, 'a> {
    let mut nearest = (&trials[0], LayoutScore::new(&trials[0], &case.expected), None);
    let both_ignored = Mistake::StrideOne { y: true, x: true };
    let common = case.mistakes().iter().enumerate().filter(|&(at, mistake)| {
        let rank = case.mistakes()[..at]
            .iter()
            .filter(|earlier| earlier.fault() == mistake.fault())
            .count();
        rank < 3 && !matches!(mistake, Mistake::Unwritten(_)) && mistake.fault() != Fault::RowWrap
    });
    for (_, mistake) in common {
        let hypothesis = mistake.made_in(case.right);
        let prediction = Prediction::at_some(&hypothesis, case.inputs, &case.sample);
        for trial in trials {
            let score = LayoutScore::new(trial, &prediction);
            if score.strength() > nearest.1.strength() + 0.02 {
                nearest = (trial, score, Some(mistake));
            }
        }
    }
    let (trial, score, mistake) = nearest;
    // Maps that are scaled, moved or made with other filters need not look like the reference, and
    // may look a little like it under a wrong layout.
    let with_others = |is_unsure: bool| {
        let others = trials.iter().filter(move |&other| is_unsure && !ptr::eq(other, trial));
        [trial].into_iter().chain(others)
    };
    let is_unsure = !score.beats_chance || (score.correlation.abs() < 0.9 && !score.proves_element);
    if let Some((trial, found)) =
        with_others(is_unsure).find_map(|it| Some((it, fitted::general(case, it)?)))
    {
        return name(case, trial, found);
    }
    // MNN's depthwise kernel ignores stride and dilation, and neither alone is near the dump.
    let strided = trials.iter().filter(|_| case.mistakes().contains(&both_ignored));
    let firsts = mistake
        .map(|first| (trial, first))
        .into_iter()
        .chain(strided.map(|trial| (trial, &both_ignored)));
    for (trial, first) in firsts {
        if let Some(second) = trial.explain_after(first, None) {
            return pair(case, trial, first.clone(), second);
        }
    }
    for trial in with_others(!score.beats_chance) {
        let errors =
            Errors::new(&trial.reference().predicted, trial.got(), unexplained(case, trial).0);
        if let Some((found, method)) = methods::of_a_faulty_kernel(case, trial, &errors) {
            return name_in(Some(method), case, trial, found);
        }
        if let Some(found) = fitted::filters(case, trial, &errors) {
            return name(case, trial, found);
        }
    }
    let (wrong, pattern) = unexplained(case, trial);
    Conclusion {
        trial,
        verdict: Verdict::Unknown(Clue::Fits(
            Vec::new(),
            Vec::from_iter(pattern.map(Remark::Small)),
        )),
        is_read: score.beats_chance,
        best: mistake
            .map_or_else(|| trial.reference().hypothesis.clone(), |it| it.made_in(case.right)),
        wrong,
    }
}
