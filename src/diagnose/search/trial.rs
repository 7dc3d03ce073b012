//! Looks for the layout and the mistake together: first on a sample, then on the whole dump.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::audit::{Audit, Challenge, Marked, Marker};
use super::evidence;
use crate::base::progress::Progress;
use crate::diagnose::dump::reading::Reading;
use crate::diagnose::faults::fault::Fault;
use crate::diagnose::faults::mistake::Mistake;
use crate::diagnose::fits::activation::{clips, leaky_relus};
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::kernel::terms::Inputs;
use crate::diagnose::rounding::arithmetic::Casts;
use crate::diagnose::rounding::bounds::{Bounds, Grade, Types};
use crate::diagnose::rounding::inference::{infer_casts, storage_type, sum_type};
use crate::diagnose::rounding::residuals::PatternKind;
use crate::math::conv::Activation;
use crate::math::statistics::{are_whole, rms, spread_sample};
use crate::math::tensor::{Element, FloatFormat, Index, Tensor, distance};

/// The most products that one hypothesis may cost on the sample.
const SAMPLE_PRODUCTS: usize = 1 << 18;
/// How many elements of the sample show which casts a kernel makes.
const CAST_SAMPLE: usize = 128;
/// Hypotheses whose errors on the sample are this close explain it equally well.
pub(crate) const EQUALLY: f32 = 1.3;
/// Where two differ in only a few outputs, rounding can favour either by this much more.
const LUCK: f32 = 1.0;

/// What all readings of a dump share.
pub(crate) struct Case<'a> {
    pub inputs: Inputs<'a>,
    pub right: &'a Hypothesis,
    pub bounds: Bounds,
    pub sample: Vec<Index>,
    /// The right answer, worked out for the sample.
    pub expected: Prediction<'a>,
    pub progress: &'a Progress<'a>,
    /// A right dump needs neither.
    mistakes: OnceLock<Vec<Mistake>>,
    answer: OnceLock<Tensor>,
}

impl<'a> Case<'a> {
    pub(crate) fn new(
        right: &'a Hypothesis,
        inputs: Inputs<'a>,
        progress: &'a Progress<'a>,
    ) -> Self {
        let size = (SAMPLE_PRODUCTS / right.subject.terms()).clamp(128, 1024);
        let sample = spread_sample(right.subject.output(), size);
        Self {
            inputs,
            right,
            bounds: Bounds::new(&right.subject, inputs),
            expected: Prediction::at_some(right, inputs, &sample),
            sample,
            progress,
            mistakes: OnceLock::new(),
            answer: OnceLock::new(),
        }
    }

    pub(crate) fn mistakes(&self) -> &[Mistake] {
        self.mistakes.get_or_init(|| Mistake::all(self.right.clone()))
    }

    /// The sample, each element with its right value.
    pub(crate) fn known(&self) -> Vec<(Index, f32)> {
        let value = |at| self.expected.sum(at, 0.0).map(|(map, sum)| self.right.finish(map, sum));
        self.sample.iter().filter_map(|&at| Some((at, value(at)? as f32))).collect()
    }

    /// Whether the output may be stored as integers.
    pub(crate) fn is_whole(&self) -> bool {
        self.bounds.is_whole || self.right.integers.is_some()
    }

    /// The types that the `values` of a reading show. `index` says where each one lies.
    fn types(&self, reading: &Reading, values: &[f32], index: impl Fn(usize) -> Index) -> Types {
        let is_integer = reading.is_integer() || self.right.integers.is_some();
        let stored = if is_integer { Element::F32 } else { storage_type(reading.element, values) };
        let elements = values.iter().enumerate().map(|(at, &value)| (index(at), value));
        let exact_below = match self.bounds.is_whole && self.right.subject.conv().is_some() {
            true if is_integer => f64::INFINITY,
            true if stored == Element::F32 && are_whole(values) => 1.0 / FloatFormat::F32.unit(),
            _ => 0.0,
        };
        let sums = if is_integer { stored } else { sum_type(self.right, stored, elements) };
        Types { stored, sums, is_partial: false, exact_below }
    }
}

/// A mistake that reproduces the whole dump.
pub(crate) struct Explanation {
    pub mistake: Mistake,
    pub audit: Audit,
    /// Mistakes of other faults that do so too.
    pub equals: Vec<Mistake>,
}

/// The search under one reading.
pub(crate) struct Trial<'a> {
    case: &'a Case<'a>,
    pub reading: Reading<'a>,
    pub marker: Marker<'a>,
    pub sample: Vec<(Index, f32)>,
    whole: OnceCell<(Tensor, Marker<'a>)>,
    reference: OnceCell<Audit>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(case: &'a Case<'a>, reading: Reading<'a>) -> Self {
        let values: Vec<f32> = case.sample.iter().map(|&at| reading.at(at)).collect();
        let shape = reading.memory.shape();
        let fill = reading.at(shape.index(shape.count() - 1));
        let types = case.types(&reading, &values, |at| case.sample[at]);
        let sample = case.sample.iter().copied().zip(values).collect();
        let marker = Marker { bounds: &case.bounds, types, fill };
        Self { case, reading, marker, sample, whole: OnceCell::new(), reference: OnceCell::new() }
    }

    /// The same for a kernel whose partial sums have the type `sums`.
    pub(crate) fn with_partial_sums(self, sums: Element) -> Self {
        let marker =
            Marker { types: Types { sums, is_partial: true, ..self.marker.types }, ..self.marker };
        Self { marker, whole: OnceCell::new(), reference: OnceCell::new(), ..self }
    }

    /// All elements, and a marker that knows their type for sure.
    pub(crate) fn whole(&self) -> &(Tensor, Marker<'a>) {
        self.whole.get_or_init(|| {
            let got = self.reading.tensor();
            let types = match self.marker.types.is_partial {
                true => self.marker.types,
                false => self.case.types(&self.reading, got.values(), |at| got.shape().index(at)),
            };
            (got, Marker { types, ..self.marker })
        })
    }

    pub(crate) fn got(&self) -> &Tensor {
        &self.whole().0
    }

    pub(crate) fn stored(&self) -> Element {
        self.whole().1.types.stored
    }

    /// The audit of the right answer, in the arithmetic that comes nearest to the dump.
    pub(crate) fn reference(&self) -> &Audit {
        self.reference.get_or_init(|| {
            let casts = self.casts_of(self.case.right, &[]);
            self.audit_from(self.case.right.with_casts(casts), None)
        })
    }

    /// The right answer, with no casts. All readings share it.
    pub(crate) fn answer(&self) -> &Tensor {
        let case = self.case;
        case.answer.get_or_init(|| match self.reference() {
            reference if reference.hypothesis == *case.right => reference.predicted.clone(),
            _ => case.right.run_on(case.inputs),
        })
    }

    /// All elements, and the right answer.
    pub(crate) fn into_tensors(mut self) -> [Tensor; 2] {
        let is_uncast = self.reference().hypothesis == *self.case.right;
        let answer = (!is_uncast).then(|| self.answer().clone());
        let ((got, _), audit) = self.whole.take().zip(self.reference.take()).expect("it made both");
        [got, answer.unwrap_or(audit.predicted)]
    }

    /// Whether the right answer reproduces the dump.
    pub(crate) fn agrees(&self) -> bool {
        self.sample_challenge(&self.case.expected).is_none() && self.reference().reproduces()
    }

    /// The one listed mistake that reproduces the dump, clearly better than the right answer does.
    pub(crate) fn explain(&self) -> Option<Explanation> {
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
    pub(crate) fn explain_by(&self, mistake: Mistake, kernel: &Hypothesis) -> Option<Explanation> {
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
            (
                Mistake::Skipped(_)
                | Mistake::Scaled(_)
                | Mistake::InputScaled(_)
                | Mistake::OtherFilters(_),
                _,
            ) => needs_no_rounding,
            // A slope that is rounded to 16 bits makes no other activation.
            (Mistake::Activation(_), None) => reference.worst > Grade::Adjacent,
            _ => true,
        };
        is_told_from_rounding && rival.stands_out_from(reference)
    }

    /// Among hundreds of mistakes, some fit a dump that says too little.
    pub(crate) fn bears_out(&self, found: &Explanation) -> bool {
        evidence::names_a_fault(self.got(), self.marker.fill, &found.audit, self.reference())
    }

    /// A second mistake that, with `first`, reproduces the dump clearly better than it does alone.
    pub(crate) fn explain_after(
        &self,
        first: &Mistake,
        alone: Option<&Audit>,
    ) -> Option<Explanation> {
        let kernel =
            alone.map_or_else(|| first.made_in(self.case.right), |it| it.hypothesis.clone());
        let challenge = match alone {
            Some(audit) => audit.challenge.clone(),
            None => self.sample_challenge(&Prediction::lazy(&kernel, self.case.inputs))?,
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
        let (inputs, marker, sample) = (self.case.inputs, self.marker, &self.sample);
        // `None` as soon as an element is wrong or the cost reaches `limit`.
        let cost = |mistake: &Mistake, elements: &[(Index, f32)], limit: f32| {
            let hypothesis = mistake.made_in(kernel);
            let prediction = Prediction::lazy(&hypothesis, inputs);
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
            .mistakes()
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
    pub(crate) fn equals<'m>(
        &self,
        kernel: &Hypothesis,
        found: &Mistake,
        audit: &Audit,
        others: impl Iterator<Item = &'m Mistake>,
    ) -> Vec<Mistake> {
        let (mut equals, mut refuting) = (Vec::<Mistake>::new(), Vec::<(Index, f32)>::new());
        for other in others {
            let hypothesis = other.made_in(kernel).with_casts(audit.hypothesis.casts);
            let lazy = Prediction::lazy(&hypothesis, self.case.inputs);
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
        let prediction = Prediction::lazy(&plain, self.case.inputs);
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
            .filter(|mistake| {
                kernel.subject.takes_activation() && !self.case.mistakes().contains(mistake)
            })
            .collect()
    }

    pub(crate) fn marks(&self, prediction: &Prediction) -> Vec<Marked> {
        self.sample
            .iter()
            .map(|&(at, got)| (at, got, self.marker.mark(prediction, at, got)))
            .collect()
    }

    /// The size of the sample's errors as a share of its values'.
    pub(crate) fn relative_error(&self, prediction: &Prediction) -> f64 {
        let pairs = self.marks(prediction).into_iter().map(|(_, got, mark)| (got, mark.predicted));
        let finite = pairs.filter(|(_, predicted)| predicted.is_finite());
        let (errors, values): (Vec<_>, Vec<_>) =
            finite.map(|(got, it)| (f64::from(distance(got, it)), f64::from(it))).unzip();
        rms(errors) / rms(values).max(f64::MIN_POSITIVE)
    }

    /// Whether some rounding could take `hypothesis` to every element of the sample.
    pub(crate) fn is_near(&self, hypothesis: &Hypothesis) -> bool {
        self.sample_challenge(&Prediction::lazy(hypothesis, self.case.inputs)).is_none()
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
        let prediction = Prediction::lazy(hypothesis, self.case.inputs);
        let mark = |&(at, got): &(Index, f32)| (at, got, self.marker.mark(&prediction, at, got));
        Challenge::from_worst(elements.iter().map(mark).collect())
    }

    /// The casts that fit a part of the sample and these `witnesses`.
    pub(crate) fn casts_of(&self, hypothesis: &Hypothesis, witnesses: &[(Index, f32)]) -> Casts {
        let some = self.sample.iter().step_by(self.sample.len().div_ceil(CAST_SAMPLE));
        let elements: Vec<_> = some.chain(witnesses).copied().collect();
        infer_casts(hypothesis, self.case.inputs, self.whole().1.types, &elements)
    }

    /// Of `kernel` with `mistake`, unless the sample alone refutes that.
    fn audit(&self, mistake: &Mistake, kernel: &Hypothesis) -> Option<Audit> {
        let (hypothesis, marker) = (mistake.made_in(kernel), self.whole().1);
        let is_worse = |hypothesis: &Hypothesis, grade: Grade| {
            let prediction = Prediction::lazy(hypothesis, self.case.inputs);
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
    pub(crate) fn pass(&self, hypothesis: Hypothesis, suspect: Option<&Mistake>) -> Audit {
        let (got, marker) = self.whole();
        let stage = match suspect.map(Mistake::fault) {
            None => "Computing the reference".to_owned(),
            Some(fault) => format!("Trying {fault} on the whole dump"),
        };
        let goes_on = |done| self.case.progress.report_stage(&stage, done).is_ok();
        Audit::new(hypothesis, self.case.inputs, *marker, got, goes_on)
    }
}
