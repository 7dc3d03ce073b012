//! Weighs what the readings of a dump show into one verdict.

use std::cmp::Ordering;
use std::ptr;

use super::evidence::{drowns_in_rounding, rests_on_few_sums, shows_the_reading};
use super::hypothesis::Hypothesis;
use super::mistake::Mistake;
use super::rounding::Grade;
use super::score::LayoutScore;
use super::search::{Case, Explanation, Trial};
use super::sums::Prediction;
use super::{Clue, Fault, Finding, Verdict};
use crate::tensor::Tensor;

pub(super) struct Conclusion<'t, 'a> {
    pub trial: &'t Trial<'a>,
    pub verdict: Verdict,
    /// The hypothesis nearest to the dump.
    pub best: Hypothesis,
    /// The most rounding that the dump's right elements have.
    pub tolerated: Grade,
    /// Whether the reading fits better than chance.
    pub is_read: bool,
}

/// `trials` come likeliest first, and are not empty.
pub(super) fn conclude<'t, 'a>(case: &Case, trials: &'t [Trial<'a>]) -> Conclusion<'t, 'a> {
    let agreeing = trials.iter().filter_map(|trial| Some((trial, trial.agreement()?)));
    let agreeing: Vec<_> = agreeing.collect();
    let rank = |&(trial, grade): &(&Trial, Grade)| {
        (
            !shows_the_reading(&trial.whole().0, trial.reference()),
            grade,
            trial.reference().counts.cost,
        )
    };
    let best =
        agreeing.iter().min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
    let Some(&(trial, grade)) = best else {
        return match closest_explanation(case, trials) {
            Some((trial, found)) if trial.bears_out(&found) => name(trial, found),
            Some((trial, found)) => guess(case, trials, (trial, found)),
            None => unknown(case, trials),
        };
    };

    let rivals = trials.iter().filter(|&it| agreeing.iter().all(|&(other, _)| !ptr::eq(it, other)));
    let is_doubtful = is_doubtful(trial, rivals);
    let found = match grade {
        _ if is_doubtful => closest_explanation(case, trials),
        // The room that 16-bit sums need could hide a small fault.
        Grade::Half => trial.explain().map(|found| (trial, found)),
        _ => None,
    };
    let verdict = match found {
        Some((trial, found)) if trial.bears_out(&found) => return name(trial, found),
        Some((trial, found)) if !is_doubtful => return guess(case, trials, (trial, found)),
        _ if is_doubtful || rests_on_few_sums(trial.reference()) => {
            Verdict::Unknown(Clue::TooPlain)
        }
        _ if grade == Grade::Exact => Verdict::Match,
        _ => Verdict::Rounding { arithmetic: grade > Grade::Stored },
    };
    Conclusion { trial, verdict, best: case.right.clone(), tolerated: grade, is_read: !is_doubtful }
}

/// Zeros agree with a dead layer, or with one whose values underflow, wherever they come from:
/// spare lanes, the low bytes of wider numbers, or a kernel that wrote nothing.
fn is_doubtful<'t, 'a: 't>(trial: &Trial, mut rivals: impl Iterator<Item = &'t Trial<'a>>) -> bool {
    let (got, reference) = (&trial.whole().0, trial.reference());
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
            || (likeliest.proves_element && trial.reading.element != trials[0].reading.element)
    };
    let mut loose = Vec::new();
    for trial in trials.iter().filter(|trial| !ruled_out(trial)) {
        let Some(found) = trial.explain() else { continue };
        let is_guess = !trial.bears_out(&found);
        if !is_guess && found.audit.worst < Grade::Half {
            return Some((trial, found));
        }
        loose.push((is_guess, trial, found));
    }
    let best = loose.into_iter().min_by(|(a_is_guess, _, a), (b_is_guess, _, b)| {
        a_is_guess.cmp(b_is_guess).then(a.audit.counts.cost.total_cmp(&b.audit.counts.cost))
    });
    best.map(|(_, trial, found)| (trial, found))
}

fn name<'t, 'a>(trial: &'t Trial<'a>, found: Explanation) -> Conclusion<'t, 'a> {
    // What looks like rounding on top of the fault may be a second, smaller fault.
    if found.audit.worst == Grade::Half
        && let Some(second) = trial.explain_after(&found.mistake, Some(&found.audit))
    {
        return pair(trial, found.mistake, second);
    }
    let Explanation { mistake, hypothesis, audit, equals } = found;
    let tolerated = audit.worst.max(Grade::Adjacent);
    let verdict = Verdict::Fault(Box::new(Finding { mistake, equals, predicted: audit.predicted }));
    Conclusion { trial, verdict, best: hypothesis, tolerated, is_read: true }
}

fn pair<'t, 'a>(trial: &'t Trial<'a>, first: Mistake, second: Explanation) -> Conclusion<'t, 'a> {
    let verdict = Verdict::Unknown(Clue::Pair(Box::new([first, second.mistake])));
    let tolerated = second.audit.worst.max(Grade::Adjacent);
    Conclusion { trial, verdict, best: second.hypothesis, tolerated, is_read: true }
}

/// For a mistake that fits, with too little to show for it.
fn guess<'t, 'a>(
    case: &Case,
    trials: &'t [Trial<'a>],
    (trial, found): (&'t Trial<'a>, Explanation),
) -> Conclusion<'t, 'a> {
    let is_read = shows_the_reading(&trial.whole().0, &found.audit);
    // What it fits under a doubtful reading may be no more than spare lanes.
    if !is_read && LayoutScore::new(&trials[0], &case.expected).beats_chance {
        return unknown(case, trials);
    }
    let tolerated = found.audit.worst.max(Grade::Adjacent);
    let verdict =
        Verdict::Unknown(Clue::Guesses([found.mistake].into_iter().chain(found.equals).collect()));
    Conclusion { trial, verdict, best: found.hypothesis, tolerated, is_read }
}

/// Chooses the layout under which the dump is most like the reference or a common fault.
fn unknown<'t, 'a>(case: &Case, trials: &'t [Trial<'a>]) -> Conclusion<'t, 'a> {
    let mut nearest = (&trials[0], LayoutScore::new(&trials[0], &case.expected), None);
    let both_ignored = Mistake::StrideOne { y: true, x: true };
    let common = case.mistakes.iter().enumerate().filter(|&(at, mistake)| {
        let rank =
            case.mistakes[..at].iter().filter(|earlier| earlier.fault() == mistake.fault()).count();
        rank < 3 && !matches!(mistake, Mistake::Unwritten(_)) && mistake.fault() != Fault::RowWrap
    });
    for (_, mistake) in common {
        let hypothesis = mistake.made_in(case.right);
        let prediction = Prediction::at_some(&hypothesis, case.input, &case.sample);
        for trial in trials {
            let score = LayoutScore::new(trial, &prediction);
            if score.strength() > nearest.1.strength() + 0.02 {
                nearest = (trial, score, Some(mistake));
            }
        }
    }
    let (trial, score, mistake) = nearest;
    // MNN's depthwise kernel ignores stride and dilation, and neither alone is near the dump.
    let strided = trials.iter().filter(|_| case.mistakes.contains(&both_ignored));
    let firsts = mistake
        .map(|first| (trial, first))
        .into_iter()
        .chain(strided.map(|trial| (trial, &both_ignored)));
    for (trial, first) in firsts {
        if let Some(second) = trial.explain_after(first, None) {
            return pair(trial, first.clone(), second);
        }
    }
    Conclusion {
        trial,
        verdict: Verdict::Unknown(Clue::Fits(Vec::new())),
        is_read: score.beats_chance,
        best: mistake.map_or_else(|| case.right.clone(), |mistake| mistake.made_in(case.right)),
        tolerated: if trial.reference().rounds_throughout() {
            Grade::Half
        } else {
            Grade::Adjacent
        },
    }
}
