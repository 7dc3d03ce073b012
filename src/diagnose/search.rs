//! Looks for the layout and the mistake together: first on a sample, then on the whole dump.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::audit::{Audit, Challenge, Marked, Marker};
use super::dump::Reading;
use super::evidence;
use super::hypothesis::{Hypothesis, terms};
use super::mistake::Mistake;
use super::parameters::{clips, leaky_relus};
use super::progress::{Pass, Watch};
use super::rounding::{Grade, Rounding, storage};
use super::sums::Prediction;
use crate::conv::Activation;
use crate::op::Op;
use crate::tensor::{Index, Tensor};

/// The most products that one hypothesis may cost on the sample.
const SAMPLE_PRODUCTS: usize = 1 << 18;
/// Hypotheses whose errors on the sample are this close explain it equally well.
const EQUALLY: f32 = 1.3;
/// Where two differ in only a few outputs, rounding can favour either by this much more.
const LUCK: f32 = 1.0;

/// What all readings of a dump share.
pub(super) struct Case<'a> {
    pub input: &'a Tensor,
    pub right: &'a Hypothesis,
    pub rounding: Rounding,
    pub mistakes: Vec<Mistake>,
    pub sample: Vec<Index>,
    /// The right answer, worked out for the sample.
    pub expected: Prediction<'a>,
    pub watch: Watch<'a>,
}

impl<'a> Case<'a> {
    pub fn new(right: &'a Hypothesis, input: &'a Tensor, watch: Watch<'a>) -> Self {
        let sample = sample(&right.op);
        Self {
            input,
            right,
            rounding: Rounding::new(&right.op, input),
            mistakes: Mistake::all(&right.op),
            expected: Prediction::at_some(right, input, &sample),
            sample,
            watch,
        }
    }
}

fn sample(op: &Op) -> Vec<Index> {
    let (shape, mut rng) = (op.output(), fastrand::Rng::with_seed(0));
    let size = (SAMPLE_PRODUCTS / terms(op)).clamp(128, 1024);
    if shape.count() <= size {
        return shape.indices().collect();
    }
    // One from each of `size` equal stretches, so that no map of a few is missed.
    let start = |stretch: usize| stretch * shape.count() / size;
    (0..size).map(|stretch| shape.index(rng.usize(start(stretch)..start(stretch + 1)))).collect()
}

/// A mistake that reproduces the whole dump.
pub(super) struct Explanation {
    pub mistake: Mistake,
    pub hypothesis: Hypothesis,
    pub audit: Audit,
    /// Mistakes of other faults that do so too.
    pub equals: Vec<Mistake>,
}

/// The search under one reading.
pub(super) struct Trial<'a> {
    case: &'a Case<'a>,
    pub reading: Reading<'a>,
    pub marker: Marker<'a>,
    pub sample: Vec<(Index, f32)>,
    whole: OnceCell<(Tensor, Marker<'a>)>,
    reference: OnceCell<Audit>,
}

impl<'a> Trial<'a> {
    pub fn new(case: &'a Case<'a>, reading: Reading<'a>) -> Self {
        let values: Vec<f32> = case.sample.iter().map(|&at| reading.at(at)).collect();
        let shape = reading.memory.shape();
        let fill = reading.at(shape.index(shape.count() - 1));
        let marker =
            Marker { rounding: &case.rounding, stored: storage(reading.element, &values), fill };
        let sample = case.sample.iter().copied().zip(values).collect();
        Self { case, reading, marker, sample, whole: OnceCell::new(), reference: OnceCell::new() }
    }

    /// All elements, and a marker that knows their type for sure.
    pub fn whole(&self) -> &(Tensor, Marker<'a>) {
        self.whole.get_or_init(|| {
            let got = self.reading.tensor();
            let stored = storage(self.reading.element, got.values());
            (got, Marker { stored, ..self.marker })
        })
    }

    /// The audit of the right answer.
    pub fn reference(&self) -> &Audit {
        self.reference.get_or_init(|| self.audit(self.case.right, None))
    }

    /// All elements, and the right answer.
    pub fn into_tensors(mut self) -> [Tensor; 2] {
        self.reference();
        let both = self.whole.take().zip(self.reference.take());
        both.map(|((got, _), audit)| [got, audit.predicted]).expect("an audit makes both")
    }

    /// Whether the right answer reproduces the dump, and with how much rounding.
    pub fn agreement(&self) -> Option<Grade> {
        let passes =
            self.sample_challenge(&self.case.expected).is_none() && self.reference().reproduces();
        passes.then(|| self.reference().worst)
    }

    /// The one mistake that reproduces the dump, and clearly better than the right answer does.
    pub fn explain(&self) -> Option<Explanation> {
        let challenge = self.sample_challenge(&self.case.expected);
        let found = self.search(
            self.case.right,
            challenge.unwrap_or_else(|| self.reference().challenge.clone()),
        )?;
        let (rival, reference) = (&found.audit, self.reference());
        let better = match reference.worst {
            Grade::Wrong => rival.counts.cost < reference.counts.cost,
            _ => rival.stands_out_from(reference),
        };
        better.then_some(found)
    }

    /// Among hundreds of mistakes, some fit a dump that says too little.
    pub fn bears_out(&self, found: &Explanation) -> bool {
        evidence::names_a_fault(&self.whole().0, self.marker.fill, &found.audit, self.reference())
    }

    /// A second mistake that, with `first`, reproduces the dump clearly better than it does alone.
    pub fn explain_after(&self, first: &Mistake, alone: Option<&Audit>) -> Option<Explanation> {
        let kernel = first.made_in(self.case.right);
        let challenge = match alone {
            Some(audit) => audit.challenge.clone(),
            None => self.sample_challenge(&Prediction::lazy(&kernel, self.case.input))?,
        };
        self.search(&kernel, challenge).filter(|second| {
            second.mistake.fault() != first.fault()
                && alone.is_none_or(|alone| second.audit.stands_out_from(alone))
                && self.bears_out(second)
        })
    }

    fn search(&self, kernel: &Hypothesis, mut challenge: Challenge) -> Option<Explanation> {
        let (input, marker, sample) = (self.case.input, self.marker, &self.sample);
        let cost = |mistake: &Mistake, elements: &[(Index, f32)]| {
            let hypothesis = mistake.made_in(kernel);
            let prediction = Prediction::lazy(&hypothesis, input);
            let marks = elements.iter().map(|&(at, got)| marker.mark(&prediction, at, got));
            marks.map(|mark| (mark.grade != Grade::Wrong).then_some(mark.cost)).sum::<Option<f32>>()
        };
        let meets = |mistake: &Mistake, challenge: &Challenge| {
            cost(mistake, &challenge.witnesses).is_some_and(|cost| cost < challenge.cost / 2.0)
        };
        let fitted = self.fitted_activations(kernel, &challenge);
        let mistakes = self
            .case
            .mistakes
            .par_iter()
            .chain(&fitted)
            .filter(|mistake| meets(mistake, &challenge));
        let mut left: Vec<_> =
            mistakes.filter_map(|mistake| Some((mistake, cost(mistake, sample)?))).collect();
        loop {
            let least = left.iter().map(|&(_, cost)| cost).min_by(f32::total_cmp)?;
            let (mistake, _) =
                left.remove(left.iter().position(|&(_, cost)| cost <= least * EQUALLY)?);
            let hypothesis = mistake.made_in(kernel);
            let audit = self.audit(&hypothesis, Some(mistake));
            if audit.reproduces() {
                left.retain(|&(other, cost)| {
                    cost <= least * EQUALLY + LUCK && !fitted.contains(other)
                });
                let equals =
                    self.equals(kernel, mistake, &audit, left.into_iter().map(|(other, _)| other));
                return Some(Explanation { mistake: mistake.clone(), hypothesis, audit, equals });
            }
            challenge = audit.challenge;
            left.retain(|(mistake, _)| meets(mistake, &challenge));
        }
    }

    /// Of `others`, one for each further fault that does as well on the whole dump.
    fn equals<'m>(
        &self,
        kernel: &Hypothesis,
        found: &Mistake,
        audit: &Audit,
        others: impl Iterator<Item = &'m Mistake>,
    ) -> Vec<Mistake> {
        let (mut equals, mut refuting) = (Vec::<Mistake>::new(), Vec::<(Index, f32)>::new());
        for other in others {
            let hypothesis = other.made_in(kernel);
            let lazy = Prediction::lazy(&hypothesis, self.case.input);
            if equals.iter().chain([found]).any(|named| named.fault() == other.fault())
                || refuting
                    .iter()
                    .any(|&(at, got)| self.marker.mark(&lazy, at, got).grade > audit.worst)
            {
                continue;
            }
            let rival = self.audit(&hypothesis, Some(other));
            let most = audit.counts.cost * f64::from(EQUALLY) + f64::from(LUCK);
            if rival.reproduces() && rival.counts.cost <= most && !audit.stands_out_from(&rival) {
                equals.push(other.clone());
            } else {
                refuting.extend(rival.challenge.witnesses);
            }
        }
        equals
    }

    /// Activations with the parameters that the sample and the witnesses suggest.
    fn fitted_activations(&self, kernel: &Hypothesis, challenge: &Challenge) -> Vec<Mistake> {
        let plain = Mistake::Activation(Activation::None).made_in(kernel);
        let prediction = Prediction::lazy(&plain, self.case.input);
        let elements: BTreeMap<Index, f32> =
            self.sample.iter().chain(&challenge.witnesses).copied().collect();
        let negative = elements.iter().filter(|&(_, &got)| got < 0.0).take(64);
        let slopes =
            negative.map(|(&at, &got)| got / self.marker.mark(&prediction, at, got).predicted);
        let values: Vec<f32> = elements.values().copied().collect();
        let fitted = leaky_relus(slopes.collect())
            .into_iter()
            .chain(clips(&values))
            .map(Mistake::Activation);
        fitted
            .filter(|mistake| kernel.op.conv().is_some() && !self.case.mistakes.contains(mistake))
            .collect()
    }

    pub fn marks(&self, prediction: &Prediction) -> Vec<Marked> {
        self.sample
            .iter()
            .map(|&(at, got)| (at, got, self.marker.mark(prediction, at, got)))
            .collect()
    }

    /// The sample's wrong elements, if it has any.
    fn sample_challenge(&self, prediction: &Prediction) -> Option<Challenge> {
        let marks = self.marks(prediction);
        marks
            .iter()
            .any(|(.., mark)| mark.grade == Grade::Wrong)
            .then(|| Challenge::from_worst(marks))
    }

    fn audit(&self, hypothesis: &Hypothesis, suspect: Option<&Mistake>) -> Audit {
        let ((got, marker), suspect) = (self.whole(), suspect.map(Mistake::fault));
        let goes_on = |done| self.case.watch.goes_on(Pass { suspect, done });
        Audit::new((hypothesis, self.case.input), *marker, got, goes_on)
    }
}
