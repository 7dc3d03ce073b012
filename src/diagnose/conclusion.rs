//! Weighs what the readings of a dump show into one verdict.

use super::hypothesis::Hypothesis;
use super::mistake::Mistake;
use super::rounding::Grade;
use super::score::LayoutScore;
use super::search::{Case, Explanation, Trial};
use super::sums::Prediction;
use super::{Clues, Fault, Finding, Verdict};

pub(super) struct Conclusion<'a> {
    pub trial: &'a Trial<'a>,
    pub verdict: Verdict,
    /// The hypothesis nearest to the dump.
    pub best: Hypothesis,
    /// The most rounding that the dump's right elements have.
    pub tolerated: Grade,
}

/// `trials` come likeliest first, and are not empty.
pub(super) fn conclude<'a>(case: &Case, trials: &'a [Trial<'a>]) -> Conclusion<'a> {
    let right = |trial, grade| {
        let rounding = Verdict::Rounding { arithmetic: grade > Grade::Stored };
        let verdict = if grade == Grade::Exact { Verdict::Match } else { rounding };
        Conclusion { trial, verdict, best: case.right.clone(), tolerated: grade }
    };
    let agreeing = trials.iter().filter_map(|trial| Some((trial, trial.agreement()?)));
    let agreeing = agreeing.min_by(|(a, a_grade), (b, b_grade)| {
        a_grade.cmp(b_grade).then(a.reference().counts.cost.total_cmp(&b.reference().counts.cost))
    });
    // The room that 16-bit sums need could hide a small fault, so those dumps are searched too.
    let found = match agreeing {
        Some((trial, grade)) if grade < Grade::Half => return right(trial, grade),
        Some((trial, _)) => trial.explain().map(|found| (trial, found)),
        None => closest_explanation(case, trials),
    };
    match (found, agreeing) {
        (Some((trial, found)), _) => name(trial, found),
        (None, Some((trial, grade))) => right(trial, grade),
        (None, None) => unknown(case, trials),
    }
}

fn closest_explanation<'a>(
    case: &Case,
    trials: &'a [Trial<'a>],
) -> Option<(&'a Trial<'a>, Explanation)> {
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
        match trial.explain() {
            Some(found) if found.audit.worst < Grade::Half => return Some((trial, found)),
            found => loose.extend(found.map(|found| (trial, found))),
        }
    }
    loose.into_iter().min_by(|(_, a), (_, b)| a.audit.counts.cost.total_cmp(&b.audit.counts.cost))
}

fn name<'a>(trial: &'a Trial<'a>, found: Explanation) -> Conclusion<'a> {
    // What looks like rounding on top of the fault may be a second, smaller fault.
    if found.audit.worst == Grade::Half
        && let Some(second) = trial.explain_after(&found.mistake, Some(&found.audit))
    {
        return pair(trial, found.mistake, second);
    }
    let Explanation { mistake, hypothesis, audit, equals } = found;
    let tolerated = audit.worst.max(Grade::Adjacent);
    let verdict = Verdict::Fault(Box::new(Finding { mistake, equals, predicted: audit.predicted }));
    Conclusion { trial, verdict, best: hypothesis, tolerated }
}

fn pair<'a>(trial: &'a Trial<'a>, first: Mistake, second: Explanation) -> Conclusion<'a> {
    let clues = Clues { layout_known: true, pair: Some([first, second.mistake]), fits: vec![] };
    let tolerated = second.audit.worst.max(Grade::Adjacent);
    Conclusion {
        trial,
        verdict: Verdict::Unknown(Box::new(clues)),
        best: second.hypothesis,
        tolerated,
    }
}

/// Chooses the layout under which the dump is most like the reference or a common fault.
fn unknown<'a>(case: &Case, trials: &'a [Trial<'a>]) -> Conclusion<'a> {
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
        verdict: Verdict::Unknown(Box::new(Clues {
            layout_known: score.beats_chance,
            pair: None,
            fits: vec![],
        })),
        best: mistake.map_or_else(|| case.right.clone(), |mistake| mistake.made_in(case.right)),
        tolerated: if trial.reference().rounds_throughout() {
            Grade::Half
        } else {
            Grade::Adjacent
        },
    }
}
