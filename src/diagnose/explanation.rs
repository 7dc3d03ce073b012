//! A diagnosis in sentences.

use super::faults::mistake::Mistake;
use super::numbers::number;
use super::verdict::{Clue, Diagnosis, Verdict};
use crate::base::wording::either;
use crate::math::statistics::peak;

impl Diagnosis {
    /// The evidence for the verdict, in a sentence or a few, and how the dump was read if that is
    /// more than its layout.
    pub fn explanation(&self) -> String {
        let note = self.note.as_ref().filter(|_| self.layout().is_some());
        self.evidence() + &note.map(|note| format!(" {note}")).unwrap_or_default()
    }

    fn evidence(&self) -> String {
        const TRY_MORE: &str = "Try a larger input of random values.";
        let errors = &self.errors;
        let one_that = |mistake: &Mistake| format!("{mistake} ({})", mistake.fault());
        match &self.verdict {
            Verdict::Match if errors.shape.count() == 1 => "The one element matches the reference.".into(),
            Verdict::Match => format!("All {} elements match the reference.", errors.shape.count()),
            Verdict::Rounding(arithmetic) => {
                let largest = number(self.largest_rounding());
                format!("Every difference from the reference is explained by {arithmetic}; the largest is {largest}.")
            }
            Verdict::Fault(finding) => {
                let equals = finding.equals.iter().map(|other| format!(" So does one that {}.", one_that(other)));
                let (mistake, equals) = (&finding.mistake, equals.collect::<String>());
                let method = finding.method.map(|it| format!(", but for {it}")).unwrap_or_default();
                format!("{errors} A kernel that {mistake} reproduces the whole dump{method}.{equals}")
            }
            Verdict::Unknown(Clue::TooPlain) => format!(
                "Read as {} in {}, the dump agrees with the reference within rounding, but it holds so little that a wrong one could too. {TRY_MORE}",
                self.memory.layout(),
                self.element
            ),
            Verdict::Unknown(Clue::Flat) => format!(
                "The dump differs a little, but its maps are so flat that a small fault cannot be told from rounding. {TRY_MORE}"
            ),
            Verdict::Unknown(Clue::Guesses(guesses)) => format!(
                "{errors} That is too little to name a fault, though it fits a kernel that {}. {TRY_MORE}",
                either(guesses.iter().take(3).map(one_that))
            ),
            Verdict::Unknown(Clue::Pair(pair)) => {
                let [first, second] = pair.each_ref().map(one_that);
                format!("{errors} No single known fault reproduces the dump. Two together do: a kernel that {first} and {second}.")
            }
            Verdict::Unknown(Clue::Fits(..)) if self.layout().is_none() => {
                "No layout fits better than chance: check that the dump, the input and the layer belong together.".into()
            }
            Verdict::Unknown(Clue::Fits(fits, remarks)) => {
                let remarks: String = remarks.iter().map(|remark| format!(" {remark}")).collect();
                let fit = fits.iter().max_by(|a, b| a.residual.total_cmp(&b.residual));
                let fit = fit.map(|fit| format!(" {fit}")).unwrap_or_default();
                format!("{errors}{remarks} No single known fault reproduces the dump.{fit}")
            }
        }
    }

    fn largest_rounding(&self) -> f32 {
        let pairs = self.got.values().iter().zip(self.expected.values());
        peak(pairs.map(|(got, expected)| got - expected))
    }
}
