//! What a diagnosis finds.

use super::dump::reading::Form;
use super::errors::Errors;
use super::faults::fault::Fault;
use super::faults::mistake::Mistake;
use super::fits::filters::FilterFit;
use super::rounding::arithmetic::Arithmetic;
use super::search::remarks::Remark;
use super::search::score::LayoutScore;
use crate::math::layout::{Addressing, Layout};
use crate::math::tensor::{Element, Tensor};

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub verdict: Verdict,
    /// Where `got` lies in the dump. See [`Self::layout`] for whether to trust it.
    pub memory: Addressing,
    /// The type that the values were stored in, which may be narrower than the file's.
    pub element: Element,
    /// The type that a headerless dump was read as.
    pub read_as: Element,
    pub form: Form,
    /// How the dump was read, as a sentence, if there is more to that than its layout.
    pub note: Option<String>,
    /// Every reading of the right length, the chosen one first, against the best hypothesis.
    pub scores: Vec<LayoutScore>,
    pub expected: Tensor,
    pub got: Tensor,
    /// The differences from `expected` that rounding does not explain.
    pub errors: Errors,
    /// Whether the layout was given, or fits better than chance.
    pub(crate) is_read: bool,
}

/// It displays as `match`, `rounding`, `fault` or `unknown`.
#[derive(Clone, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Match,
    Rounding(Arithmetic),
    Fault(Box<Finding>),
    Unknown(Clue),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub mistake: Mistake,
    /// Mistakes of other faults that reproduce the dump as well.
    pub equals: Vec<Mistake>,
    /// What a kernel with `mistake` gives.
    pub predicted: Tensor,
    /// Winograd's or int8, if that is what lies between `predicted` and the dump.
    pub method: Option<Arithmetic>,
}

/// What can be said of a dump that is not shown to be right, or to have one fault.
#[derive(Clone, Debug, PartialEq)]
pub enum Clue {
    /// It agrees with the reference under one reading, but so might a wrong dump.
    TooPlain,
    /// It differs by what some rounding could give, on flat maps, where that looks like a fault.
    Flat,
    /// Each reproduces it, but in too few values to rule out chance.
    Guesses(Vec<Mistake>),
    /// They reproduce it together.
    Pair(Box<[Mistake; 2]>),
    /// No mistake reproduces it. These are the filters that come nearest, and what its errors show.
    Fits(Vec<FilterFit>, Vec<Remark>),
}

impl Finding {
    /// Every fault that reproduces the dump, the likeliest first.
    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        [&self.mistake].into_iter().chain(&self.equals).map(Mistake::fault)
    }
}

impl Diagnosis {
    /// Whether the dump is right, rounding aside.
    pub fn is_right(&self) -> bool {
        matches!(self.verdict, Verdict::Match | Verdict::Rounding(_))
    }

    pub fn fault(&self) -> Option<Fault> {
        match &self.verdict {
            Verdict::Fault(finding) => Some(finding.mistake.fault()),
            _ => None,
        }
    }

    /// Every difference from the reference, rounding too.
    pub fn differences(&self) -> Errors {
        Errors::between(&self.expected, &self.got, 0.0)
    }

    /// `None` when no layout fits better than chance.
    pub fn layout(&self) -> Option<&Layout> {
        self.is_read.then(|| self.memory.layout())
    }
}
