//! From a dump and its layer to a diagnosis.

use std::cmp::Reverse;

use super::dump::file::Dump;
use super::dump::reading::{Form, Reading, Wanted};
use super::dump::refusal::DiagnoseError;
use super::errors::Errors;
use super::fits::filters::fit_filters;
use super::kernel::hypothesis::Hypothesis;
use super::kernel::subject::{Resize, Subject};
use super::kernel::sums::Prediction;
use super::rounding::partial_sums::partial_sum_type;
use super::search::conclusion::{Conclusion, conclude};
use super::search::remarks::{outstanding, remarks};
use super::search::score::LayoutScore;
use super::search::trial::{Case, Trial};
use super::verdict::{Clue, Diagnosis, Verdict};
use crate::base::progress::{Cancelled, Progress};
use crate::math::layout::{Addressing, Layout};
use crate::math::op::{Elementwise, Function, GlueKind, Interpolation, Op, Term};
use crate::math::statistics::peak;
use crate::math::tensor::{Element, FloatFormat, Tensor};

/// What a dump should be: the output of a layer for these inputs.
#[derive(Clone)]
pub struct Question<'a> {
    right: Hypothesis,
    inputs: Vec<&'a Tensor>,
    layout: Option<&'a Layout>,
}

/// A dump under the reading that fits best.
pub struct Unpacked {
    pub got: Tensor,
    pub memory: Addressing,
    pub read_as: Element,
    pub form: Form,
    /// Whether the layout was given, or fits better than chance.
    pub is_read: bool,
    /// How it was read, as a sentence, if there is more to that than its layout.
    pub note: Option<String>,
}

/// Judges `dump` as the output of `op` for `input`, under `layout` or the one that fits best.
pub fn diagnose(
    dump: &Dump,
    input: &Tensor,
    op: &Op,
    layout: Option<&Layout>,
) -> Result<Diagnosis, DiagnoseError> {
    Question::new(op, &[input]).in_layout(layout).diagnose(dump, &Progress::default())
}

impl<'a> Question<'a> {
    /// Of an [`Op`], a [`Subject`] or a right [`Hypothesis`], with a tensor for each of its inputs.
    ///
    /// # Panics
    /// If the first input does not have the shape that the layer was built for.
    pub fn new(right: impl Into<Hypothesis>, inputs: &[&'a Tensor]) -> Self {
        let mut right = right.into();
        assert_eq!(inputs[0].shape(), right.subject.input());
        if let Subject::Resize(Resize { input, interpolation, .. }) = right.subject
            && !matches!(interpolation, Interpolation::Nearest(_))
        {
            // Kernels work out a sample's place in f32, which blurs the weights far from the origin.
            let blur = 6.0 * FloatFormat::F32.unit() * input.h.max(input.w) as f64;
            right.slack += blur * f64::from(peak(inputs[0].values().iter().copied()));
        }
        Self { right, inputs: inputs.to_vec(), layout: None }
    }

    /// For a dump that should hold `expected`, however that was computed.
    pub fn of_copy(expected: &'a Tensor) -> Self {
        let copy = Elementwise::new(Function::Copy, vec![Term::Input(expected.shape())]);
        Self::new(&Op::from(GlueKind::Elementwise(copy)), &[expected])
    }

    /// With `None`, the layout that fits best is found.
    pub fn in_layout(self, layout: Option<&'a Layout>) -> Self {
        Self { layout, ..self }
    }

    /// Lets every output have an error of `slack` besides its rounding.
    pub fn allowing(mut self, slack: f64) -> Self {
        self.right.slack += slack;
        self
    }

    /// Finds how `dump` lies, by a sample, and judges nothing.
    pub fn unpack(&self, dump: &Dump) -> Result<Unpacked, DiagnoseError> {
        let progress = Progress::default();
        let case = Case::new(&self.right, &self.inputs, &progress);
        let (whole, loose) = self.readings(&case, dump);
        let known = case.known();
        let close: Vec<_> = loose.into_iter().filter(|reading| reading.shows(&known)).collect();
        let trial = ranked(&case, if close.is_empty() { whole? } else { close }).swap_remove(0);
        let is_read =
            self.layout.is_some() || LayoutScore::new(&trial, &case.expected).beats_chance;
        let (got, note, read_as) =
            (trial.reading.tensor(), trial.reading.note(), trial.reading.element);
        let Reading { memory, form, .. } = trial.reading;
        Ok(Unpacked { got, memory, read_as, form, is_read, note })
    }

    pub fn diagnose(&self, dump: &Dump, progress: &Progress) -> Result<Diagnosis, DiagnoseError> {
        let diagnosis = self.under_the_best_reading(dump, progress)?;
        match diagnosis.is_right() && dump.blur().drowns(&diagnosis.got, &diagnosis.expected) {
            true => Err(DiagnoseError::FewDecimals),
            false => Ok(diagnosis),
        }
    }

    fn under_the_best_reading(
        &self,
        dump: &Dump,
        progress: &Progress,
    ) -> Result<Diagnosis, DiagnoseError> {
        let right = self.clone().allowing(dump.blur().absolute.into()).right;
        let case = Case::new(&right, &self.inputs, progress);
        let (whole, loose) = self.readings(&case, dump);
        let known = case.known();
        let mut loose = ranked(&case, loose);
        if !loose.iter().any(|trial| trial.reading.shows(&known)) {
            // With nothing but a length to go by, a reading has to show a fault, or a likeness.
            let is_alike = |trial: &Trial| LayoutScore::new(trial, &case.expected).beats_chance;
            let mut rank = 0..;
            loose.retain(|it| rank.next() < Some(2) && is_alike(it) || it.explain().is_some());
        }
        if !loose.is_empty() {
            // A dump of another length is more likely of another layer, unless this proves itself.
            let diagnosis = self.judge(&case, loose)?;
            let score = &diagnosis.scores[0];
            let is_proved =
                score.proves_element && score.agreement > 0.5 && score.correlation > 0.5;
            if diagnosis.is_right() || diagnosis.fault().is_some() || (is_proved && whole.is_err())
            {
                return Ok(diagnosis);
            }
        }
        self.judge(&case, ranked(&case, whole?))
    }

    /// The readings that take the whole dump, and unless one of them looks right, the others that
    /// are worth trying.
    fn readings<'d>(
        &self,
        case: &Case,
        dump: &'d Dump,
    ) -> (Result<Vec<Reading<'d>>, DiagnoseError>, Vec<Reading<'d>>) {
        let (shape, taps) = (self.right.subject.output(), self.right.subject.patch_taps());
        let wanted = Wanted { shape, taps, layout: self.layout, may_be_whole: case.is_whole() };
        let (whole, known) = (dump.readings(wanted), case.known());
        if whole.iter().flatten().any(|reading| reading.shows(&known)) {
            return (whole, Vec::new());
        }
        let mut loose = dump.loose_readings(wanted, &known);
        loose.retain(|reading| whole.is_err() || reading.shows(&known));
        (whole, loose)
    }

    fn judge(&self, case: &Case, mut trials: Vec<Trial>) -> Result<Diagnosis, DiagnoseError> {
        let types = trials[0].marker.types;
        if types.sums == Element::F32
            && !trials[0].reading.is_integer()
            && !trials.iter().any(Trial::agrees)
            && let Some(sums) = partial_sum_type(&case.expected, &trials[0].sample)
        {
            let likeliest = trials.remove(0).with_partial_sums(sums);
            trials.insert(0, likeliest);
        }
        let Conclusion { trial, mut verdict, best, wrong, is_read } = conclude(case, &trials);
        // A cancelled pass ends at once, so its conclusion is worthless.
        if case.progress.is_cancelled() {
            return Err(Cancelled.into());
        }
        let (element, is_read) = (trial.stored(), is_read || self.layout.is_some());
        let chosen = trials.iter().position(|other| std::ptr::eq(other, trial));
        let trial = trials.remove(chosen.expect("it is one of them"));
        let prediction = Prediction::at_some(&best, case.inputs, &case.sample);
        let scores =
            [&trial].into_iter().chain(&trials).map(|it| LayoutScore::new(it, &prediction));
        let mut scores: Vec<_> = scores.collect();
        scores[1..].sort_by(|a, b| b.strength().total_cmp(&a.strength()));

        let mut errors = Errors::new(trial.answer(), trial.got(), wrong);
        if is_read && let Verdict::Unknown(Clue::Fits(fits, remarked)) = &mut verdict {
            let (large, background) = outstanding(case, &trial, &errors).unzip();
            errors = large.unwrap_or(errors);
            *fits = fit_filters(case.right, case.inputs, trial.got(), &errors);
            remarked.extend(remarks(case, &trial, &errors).into_iter().chain(background));
        }
        let Reading { form, element: read_as, .. } = trial.reading;
        let (memory, note) = (trial.reading.memory.clone(), trial.reading.note());
        let [got, expected] = trial.into_tensors();
        Ok(Diagnosis {
            verdict,
            memory,
            element,
            read_as,
            form,
            note,
            scores,
            expected,
            got,
            errors,
            is_read,
        })
    }
}

/// The likeliest first.
fn ranked<'a>(case: &'a Case<'a>, readings: Vec<Reading<'a>>) -> Vec<Trial<'a>> {
    let mut trials: Vec<_> =
        readings.into_iter().map(|reading| Trial::new(case, reading)).collect();
    trials.sort_by_cached_key(|it| {
        Reverse(LayoutScore::new(it, &case.expected).strength().to_bits())
    });
    trials
}
