//! Looks for the layout and the mistake together: first on a sample, then on the whole dump.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::arithmetic::Casts;
use super::audit::{Audit, Challenge, Marked, Marker, spread_sample};
use super::dump::Reading;
use super::evidence;
use super::fault::Fault;
use super::hypothesis::{Hypothesis, terms};
use super::inference::{infer_casts, storage_type, sum_type};
use super::mistake::Mistake;
use super::parameters::{clips, leaky_relus};
use super::residuals::PatternKind;
use super::rounding::{Bounds, Grade, Types};
use super::sums::Prediction;
use crate::base::progress::Progress;
use crate::math::conv::Activation;
use crate::math::tensor::{Element, FloatFormat, Index, Tensor};

/// The most products that one hypothesis may cost on the sample.
const SAMPLE_PRODUCTS: usize = 1 << 18;
/// How many elements of the sample show which casts a kernel makes.
const CAST_SAMPLE: usize = 128;
/// Hypotheses whose errors on the sample are this close explain it equally well.
const EQUALLY: f32 = 1.3;
/// Where two differ in only a few outputs, rounding can favour either by this much more.
const LUCK: f32 = 1.0;

/// What all readings of a dump share.
pub(super) struct Case<'a> {
    pub input: &'a Tensor,
    pub right: &'a Hypothesis,
    pub bounds: Bounds,
    pub mistakes: Vec<Mistake>,
    pub sample: Vec<Index>,
    /// The right answer, worked out for the sample.
    pub expected: Prediction<'a>,
    pub progress: &'a Progress<'a>,
}

impl<'a> Case<'a> {
    pub(super) fn new(
        right: &'a Hypothesis,
        input: &'a Tensor,
        progress: &'a Progress<'a>,
    ) -> Self {
        let size = (SAMPLE_PRODUCTS / terms(&right.op)).clamp(128, 1024);
        let sample = spread_sample(right.op.output(), size);
        Self {
            input,
            right,
            bounds: Bounds::new(&right.op, input),
            mistakes: Mistake::all(&right.op),
            expected: Prediction::at_some(right, input, &sample),
            sample,
            progress,
        }
    }
}

/// A mistake that reproduces the whole dump.
pub(super) struct Explanation {
    pub mistake: Mistake,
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
    pub(super) fn new(case: &'a Case<'a>, reading: Reading<'a>) -> Self {
        let values: Vec<f32> = case.sample.iter().map(|&at| reading.at(at)).collect();
        let shape = reading.memory.shape();
        let fill = reading.at(shape.index(shape.count() - 1));
        let stored = storage_type(reading.element, &values);
        let sample: Vec<_> = case.sample.iter().copied().zip(values).collect();
        let types = Types { stored, sums: sum_type(case.right, stored, sample.iter().copied()) };
        let marker = Marker { bounds: &case.bounds, types, fill };
        Self { case, reading, marker, sample, whole: OnceCell::new(), reference: OnceCell::new() }
    }

    /// All elements, and a marker that knows their type for sure.
    pub(super) fn whole(&self) -> &(Tensor, Marker<'a>) {
        self.whole.get_or_init(|| {
            let got = self.reading.tensor();
            let stored = storage_type(self.reading.element, got.values());
            let element = |(offset, &value)| (got.shape().index(offset), value);
            let sums =
                sum_type(self.case.right, stored, got.values().iter().enumerate().map(element));
            (got, Marker { types: Types { stored, sums }, ..self.marker })
        })
    }

    pub(super) fn got(&self) -> &Tensor {
        &self.whole().0
    }

    pub(super) fn stored(&self) -> Element {
        self.whole().1.types.stored
    }

    /// The audit of the right answer, in the arithmetic that comes nearest to the dump.
    pub(super) fn reference(&self) -> &Audit {
        self.reference.get_or_init(|| {
            let casts = self.casts_of(self.case.right, &[]);
            self.audit_from(self.case.right.with_casts(casts), None)
        })
    }

    /// All elements, and the right answer.
    pub(super) fn into_tensors(mut self) -> [Tensor; 2] {
        self.reference();
        let ((got, _), audit) = self.whole.take().zip(self.reference.take()).expect("it made both");
        let is_uncast = audit.hypothesis == *self.case.right;
        [got, if is_uncast { audit.predicted } else { self.case.right.run(self.case.input) }]
    }

    /// Whether the right answer reproduces the dump.
    pub(super) fn agrees(&self) -> bool {
        self.sample_challenge(&self.case.expected).is_none() && self.reference().reproduces()
    }

    /// The one listed mistake that reproduces the dump, clearly better than the right answer does.
    pub(super) fn explain(&self) -> Option<Explanation> {
        let right = self.case.right;
        let found = match self.sample_challenge(&self.case.expected) {
            Some(challenge) => self.search(right, challenge),
            None => {
                // A fault that is smaller than the effect of the casts shows only under them. But
                // a larger one can mislead the choice of casts.
                let Audit { hypothesis: cast, challenge, .. } = self.reference();
                let uncast = || self.search(right, self.challenge(right, &challenge.witnesses));
                self.search(cast, challenge.clone()).or_else(|| (cast != right).then(uncast)?)
            }
        };
        found.filter(|found| self.beats_the_reference(found))
    }

    /// A mistake that was fitted to the dump, if it reproduces it.
    pub(super) fn explain_by(&self, mistake: Mistake, kernel: &Hypothesis) -> Option<Explanation> {
        let audit = self.audit(&mistake, kernel).filter(Audit::reproduces)?;
        let found = Explanation { mistake, audit, equals: Vec::new() };
        (self.beats_the_reference(&found) && self.bears_out(&found)).then_some(found)
    }

    fn beats_the_reference(&self, found: &Explanation) -> bool {
        let (rival, reference) = (&found.audit, self.reference());
        if !reference.is_within_bounds() {
            return rival.stands_out_from(reference);
        }
        // 16-bit sums of like terms lose the last ones, and so shrink; and on a smooth picture one
        // term is much like another. So these faults have to leave no need for such sums, or to be
        // what the pattern of the errors points to.
        let needs_no_rounding = rival.counts.inexact * 4 < reference.counts.inexact
            || (reference.pattern.is_some() && rival.arithmetic().sums == Element::F32);
        let is_told_from_rounding = match (&found.mistake, reference.pattern.map(|it| it.kind)) {
            (Mistake::Skipped(skipped), Some(PatternKind::Term { weight, .. })) => {
                needs_no_rounding || skipped.covers(weight)
            }
            (Mistake::Scaled(_), Some(PatternKind::Output { .. } | PatternKind::Offset { .. })) => {
                true
            }
            (Mistake::Skipped(_) | Mistake::Scaled(_) | Mistake::OtherFilters(_), _) => {
                needs_no_rounding
            }
            // A slope that is rounded to 16 bits makes no other activation.
            (Mistake::Activation(_), None) => reference.worst > Grade::Adjacent,
            _ => true,
        };
        is_told_from_rounding && rival.stands_out_from(reference)
    }

    /// Among hundreds of mistakes, some fit a dump that says too little.
    pub(super) fn bears_out(&self, found: &Explanation) -> bool {
        evidence::names_a_fault(self.got(), self.marker.fill, &found.audit, self.reference())
    }

    /// A second mistake that, with `first`, reproduces the dump clearly better than it does alone.
    pub(super) fn explain_after(
        &self,
        first: &Mistake,
        alone: Option<&Audit>,
    ) -> Option<Explanation> {
        let kernel =
            alone.map_or_else(|| first.made_in(self.case.right), |it| it.hypothesis.clone());
        let challenge = match alone {
            Some(audit) => audit.challenge.clone(),
            None => self.sample_challenge(&Prediction::lazy(&kernel, self.case.input))?,
        };
        self.search(&kernel, challenge).filter(|second| {
            second.mistake.fault() != first.fault()
                && alone.is_none_or(|alone| {
                    second.audit.stands_out_from(alone) && second.mistake.fault() != Fault::SumShort
                })
                && self.bears_out(second)
        })
    }

    fn search(&self, kernel: &Hypothesis, mut challenge: Challenge) -> Option<Explanation> {
        let (input, marker, sample) = (self.case.input, self.marker, &self.sample);
        // `None` as soon as an element is wrong or the cost reaches `limit`.
        let cost = |mistake: &Mistake, elements: &[(Index, f32)], limit: f32| {
            let hypothesis = mistake.made_in(kernel);
            let prediction = Prediction::lazy(&hypothesis, input);
            elements.iter().try_fold(0.0, |cost, &(at, got)| {
                let mark = marker.mark(&prediction, at, got);
                Some(cost + mark.cost).filter(|&cost| mark.grade != Grade::Wrong && cost < limit)
            })
        };
        let meets = |mistake: &Mistake, challenge: &Challenge| {
            cost(mistake, &challenge.witnesses, challenge.cost / 2.0).is_some()
        };
        let fitted = self.fitted_activations(kernel, &challenge);
        let mistakes = self
            .case
            .mistakes
            .par_iter()
            .chain(&fitted)
            .filter(|mistake| meets(mistake, &challenge));
        let mut left: Vec<_> = mistakes
            .filter_map(|mistake| Some((mistake, cost(mistake, sample, f32::INFINITY)?)))
            .collect();
        loop {
            let least = left.iter().map(|&(_, cost)| cost).min_by(f32::total_cmp)?;
            let (mistake, _) =
                left.remove(left.iter().position(|&(_, cost)| cost <= least * EQUALLY)?);
            let Some(audit) = self.audit(mistake, kernel) else { continue };
            if audit.reproduces() {
                left.retain(|&(other, cost)| {
                    cost <= least * EQUALLY + LUCK && !fitted.contains(other)
                });
                let equals =
                    self.equals(kernel, mistake, &audit, left.into_iter().map(|(other, _)| other));
                return Some(Explanation { mistake: mistake.clone(), audit, equals });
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
            let hypothesis = other.made_in(kernel).with_casts(audit.hypothesis.casts);
            let lazy = Prediction::lazy(&hypothesis, self.case.input);
            if equals.iter().chain([found]).any(|named| named.fault() == other.fault())
                || refuting
                    .iter()
                    .any(|&(at, got)| self.marker.mark(&lazy, at, got).grade > audit.worst)
            {
                continue;
            }
            if self
                .sample
                .iter()
                .any(|&(at, got)| self.marker.mark(&lazy, at, got).grade > audit.worst)
            {
                continue;
            }
            let rival = self.pass(hypothesis.clone(), Some(other));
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
        // Saturation at the end of f16 is an overflow, and no clip.
        let is_in_range = |value: &f32| f64::from(value.abs()) != FloatFormat::F16.max();
        let values: Vec<f32> = elements.values().copied().filter(is_in_range).collect();
        let fitted = leaky_relus(slopes.collect())
            .into_iter()
            .chain(clips(&values))
            .map(Mistake::Activation);
        fitted
            .filter(|mistake| kernel.op.conv().is_some() && !self.case.mistakes.contains(mistake))
            .collect()
    }

    pub(super) fn marks(&self, prediction: &Prediction) -> Vec<Marked> {
        self.sample
            .iter()
            .map(|&(at, got)| (at, got, self.marker.mark(prediction, at, got)))
            .collect()
    }

    /// Whether some rounding could take `hypothesis` to every element of the sample.
    pub(super) fn is_near(&self, hypothesis: &Hypothesis) -> bool {
        self.sample_challenge(&Prediction::lazy(hypothesis, self.case.input)).is_none()
    }

    /// The sample's wrong elements, if it has any.
    fn sample_challenge(&self, prediction: &Prediction) -> Option<Challenge> {
        let marks = self.marks(prediction);
        marks
            .iter()
            .any(|(.., mark)| mark.grade == Grade::Wrong)
            .then(|| Challenge::from_worst(marks))
    }

    fn challenge(&self, hypothesis: &Hypothesis, elements: &[(Index, f32)]) -> Challenge {
        let prediction = Prediction::lazy(hypothesis, self.case.input);
        let mark = |&(at, got): &(Index, f32)| (at, got, self.marker.mark(&prediction, at, got));
        Challenge::from_worst(elements.iter().map(mark).collect())
    }

    /// The casts that fit a part of the sample and these `witnesses`.
    pub(super) fn casts_of(&self, hypothesis: &Hypothesis, witnesses: &[(Index, f32)]) -> Casts {
        let some = self.sample.iter().step_by(self.sample.len().div_ceil(CAST_SAMPLE));
        let elements: Vec<_> = some.chain(witnesses).copied().collect();
        infer_casts(hypothesis, self.case.input, self.stored(), &elements)
    }

    /// Of `kernel` with `mistake`, unless the sample alone refutes that.
    fn audit(&self, mistake: &Mistake, kernel: &Hypothesis) -> Option<Audit> {
        let (hypothesis, marker) = (mistake.made_in(kernel), self.whole().1);
        let is_worse = |hypothesis: &Hypothesis, grade: Grade| {
            let prediction = Prediction::lazy(hypothesis, self.case.input);
            self.sample
                .iter()
                .filter(|&&(at, got)| marker.mark(&prediction, at, got).grade > grade)
                .count()
        };
        if is_worse(&hypothesis, Grade::OtherCasts) > 0 {
            return None;
        }
        let hypothesis = hypothesis.with_casts(self.casts_of(&hypothesis, &[]));
        // A few elements may only need casts that differ in their ties or subnormals.
        let is_refuted = is_worse(&hypothesis, marker.allowed()) > self.sample.len() / 4;
        (!is_refuted).then(|| self.audit_from(hypothesis, Some(mistake)))
    }

    /// Casts that the sample does not tell apart may differ elsewhere, so they are chosen again
    /// where the first choice fails.
    fn audit_from(&self, hypothesis: Hypothesis, suspect: Option<&Mistake>) -> Audit {
        let mut audit = self.pass(hypothesis, suspect);
        let mut witnesses = Vec::new();
        for _ in 0..2 {
            if audit.worst == Grade::Wrong || audit.is_within_bounds() {
                break;
            }
            witnesses.extend(&audit.challenge.witnesses);
            let casts = self.casts_of(&audit.hypothesis, &witnesses);
            if casts == audit.hypothesis.casts {
                break;
            }
            audit = self.pass(audit.hypothesis.with_casts(casts), suspect);
        }
        audit
    }

    /// One pass over the whole dump.
    pub(super) fn pass(&self, hypothesis: Hypothesis, suspect: Option<&Mistake>) -> Audit {
        let (got, marker) = self.whole();
        let stage = match suspect.map(Mistake::fault) {
            None => "Computing the reference".to_owned(),
            Some(fault) => format!("Trying {fault} on the whole dump"),
        };
        let goes_on = |done| self.case.progress.report_stage(&stage, done).is_ok();
        Audit::new(hypothesis, self.case.input, *marker, got, goes_on)
    }
}
