//! A diagnosis in words, as the window shows it.

use super::compare::{self, Comparison, LayerFinding};
use crate::base::wording::either;
use crate::diagnose::{Clue, Diagnosis, Errors, Fault, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Right,
    Wrong,
    Unsure,
    Plain,
}

#[derive(Clone)]
pub struct VerdictCard {
    pub tone: Tone,
    pub title: String,
    pub evidence: String,
    pub hint: Option<&'static str>,
}

impl VerdictCard {
    pub fn new(tone: Tone, title: impl Into<String>, evidence: impl Into<String>) -> Self {
        Self { tone, title: title.into(), evidence: evidence.into(), hint: None }
    }

    pub fn of(diagnosis: &Diagnosis) -> Self {
        let (tone, title) = match &diagnosis.verdict {
            Verdict::Match => (Tone::Right, "Matches the reference".into()),
            Verdict::Rounding(_) => (Tone::Right, "Right, but for rounding".into()),
            Verdict::Fault(finding) => {
                let title = |fault: Fault| format!("{} ({fault})", fault.about().title);
                (Tone::Wrong, either(finding.faults().map(title)))
            }
            Verdict::Unknown(Clue::Pair(_)) => (Tone::Wrong, "Two faults together".into()),
            Verdict::Unknown(Clue::Fits(..)) => (Tone::Unsure, "Unknown fault".into()),
            Verdict::Unknown(Clue::Guesses(_)) => {
                (Tone::Unsure, "Wrong, with too little to say why".into())
            }
            Verdict::Unknown(Clue::TooPlain | Clue::Flat) => {
                (Tone::Unsure, "Too little to tell".into())
            }
        };
        let hint = diagnosis.fault().map(|fault| fault.about().hint);
        Self { tone, title, evidence: diagnosis.explanation(), hint }
    }

    pub fn of_layer(comparison: &Comparison, finding: &LayerFinding) -> Self {
        let (tone, title) = match &finding.verdict {
            compare::Verdict::Match => (Tone::Right, "Matches the reference".into()),
            compare::Verdict::Rounding(_) => (Tone::Right, "Right, but for rounding".into()),
            compare::Verdict::Fault(it) => (Tone::Wrong, format!("{} ({it})", it.about().title)),
            compare::Verdict::Unknown => (Tone::Wrong, "Unknown fault".into()),
            compare::Verdict::Unjudged => (Tone::Unsure, "Not judged".into()),
        };
        let title = format!("{}: {title}", comparison.place_by(finding, |it| &it.title));
        Self { tone, title, evidence: finding.explanation.clone(), hint: finding.hint() }
    }

    pub fn between_dumps(errors: &Errors) -> Self {
        match errors.total.wrong {
            0 => Self::new(Tone::Right, "The dumps agree", errors.to_string()),
            _ => Self::new(Tone::Wrong, "The dumps differ", errors.to_string()),
        }
    }
}
