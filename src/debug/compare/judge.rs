//! The verdict on one dump. A replay clears most. The rest go to the input's suspects, to a
//! diagnosis, and to a search among the stretch's steps.

use std::sync::Arc;

use super::arithmetic::{Arithmetic, Depth};
use super::input::{Evidence, Suspicion};
use super::measure::{FEW_VALUES, relative_error};
use super::preparation::Preparation;
use super::reading::{Reader, Reading};
use super::replay::Replay;
use super::run::Run;
use super::slips::{self, Culprit};
use super::trial::{Trial, Usual};
use super::{CompareError, Verdict};
use crate::base::progress::Cancelled;
use crate::base::wording::all_of;
use crate::diagnose::{self, Clue, Diagnosis, Errors, Fault, Method, Mistake, Question, Subject};
use crate::math::tensor::{Element, FloatFormat, Tensor};

/// Some factor brings fewer wrong values than this within a long stretch's rounding.
const FEWEST_SCALED: usize = 8;

pub(super) struct Judgement {
    pub verdict: Verdict,
    pub explanation: String,
    pub reading: Reading,
    /// In f32.
    pub expected: Arc<Tensor>,
    /// That of the replay which cleared it.
    pub arithmetic: Option<Arithmetic>,
    /// Where one was needed: of the stretch as one operation, or else of its result.
    pub diagnosis: Option<Diagnosis>,
}

impl Judgement {
    /// Whether it was cleared as Winograd's method in f16.
    pub(super) fn is_half_winograd(&self) -> bool {
        match self.diagnosis.as_ref().map(|it| &it.verdict) {
            Some(diagnose::Verdict::Rounding(it)) if self.verdict.is_right() => {
                matches!(it.method, Method::Winograd { format: FloatFormat::F16, .. })
            }
            _ => self.arithmetic.is_some_and(|it| it.depth == Depth::HalfWinograd),
        }
    }
}

/// Whose the fault is.
pub(super) enum Outcome {
    Own(Box<Judgement>),
    /// The stretch is right on this input.
    Input(Preparation),
}

pub(super) fn judge(
    run: Run,
    reader: &Reader,
    suspicion: Option<&Suspicion>,
) -> Result<Outcome, CompareError> {
    let expected = run.replay(Arithmetic::EXACT, None)?;
    let reading = reader.like(&expected)?;
    let trial = Trial::new(run, &reading.got, expected);
    // Sums in f16 excuse so much that every fault is tried first.
    if let Some(arithmetic) = trial.clear(Depth::SomeLayers)? {
        return Ok(Outcome::Own(cleared(&trial, &reading, arithmetic).into()));
    }
    let other = suspicion
        .map(|suspicion| suspicion.examine(run, reader, &reading.got))
        .transpose()?
        .flatten();
    let other = match other {
        Some(other) if other.evidence == Evidence::Usual || run.stretch.folded.is_empty() => {
            return Ok(Outcome::Input(other.preparation));
        }
        other => other,
    };
    let mut own = examined(&trial, &reading, reader)?;
    let Some((other, suspicion)) = other.zip(suspicion) else {
        return Ok(Outcome::Own(own.into()));
    };
    // A fit of the input yields to a fault that has nothing to do with it.
    let of_the_input = [Fault::ChannelsReversed, Fault::InputScaled, Fault::WeightsOther];
    if own.verdict.fault().is_none_or(|fault| of_the_input.contains(&fault)) {
        if other.evidence == Evidence::Fitted {
            return Ok(Outcome::Input(other.preparation));
        }
        let explanation = "Another input would give this dump, but it passes through so few values \
            that a fault in a layer could too. Dump the input or an early layer to tell.";
        let (verdict, explanation) = (Verdict::Unknown, explanation.into());
        return Ok(Outcome::Own(
            Judgement { verdict, explanation, arithmetic: None, ..own }.into(),
        ));
    }
    own.explanation += " Another input would give the same dump. ";
    own.explanation += &suspicion.intake.describe(&other.preparation);
    Ok(Outcome::Own(own.into()))
}

fn cleared(trial: &Trial, reading: &Reading, arithmetic: Arithmetic) -> Judgement {
    // Copies of the input keep its type, and round nothing.
    let stored = if reading.got == trial.expected { Element::F32 } else { trial.storage.element };
    let (verdict, explanation) = match arithmetic.name(stored) {
        None => (Verdict::Match, "Every element is right, within f32 rounding.".to_owned()),
        Some(name) => {
            let explanation = format!("Every difference is explained by {name}.");
            (Verdict::Rounding(name), explanation)
        }
    };
    let explanation =
        reading.place.note.iter().fold(explanation, |text, note| format!("{text} {note}"));
    let (reading, expected) = (reading.clone(), trial.expected.clone());
    let (arithmetic, diagnosis) = (Some(arithmetic), None);
    Judgement { verdict, explanation, reading, expected, arithmetic, diagnosis }
}

/// For a dump that no plain replay gives.
fn examined(trial: &Trial, reading: &Reading, reader: &Reader) -> Result<Judgement, CompareError> {
    let run = trial.run;
    let whole = as_one_operation(run, reader, (Arithmetic::EXACT, 0.0))?;
    let is_whole = whole.is_some();
    // A diagnosis sees no rounding between the steps that it takes for one, and may fit a fault to it.
    let is_too_plain = |it: &Diagnosis| it.verdict == diagnose::Verdict::Unknown(Clue::TooPlain);
    let is_final =
        whole.as_ref().is_some_and(|it| !is_too_plain(it)) && run.stretch.is_one_operation();
    let is_settled = |it: &mut Judgement| match it.verdict {
        Verdict::Unknown => false,
        Verdict::Fault(Fault::OutputScaled | Fault::InputScaled | Fault::WeightsOther) => is_final,
        _ => true,
    };
    let mut best = whole.map(|diagnosis| diagnosed(trial, reading, diagnosis));
    if let Some(settled) = best.take_if(is_settled) {
        return Ok(settled);
    }
    // It may have found the layout of a dump that is nothing like the right one.
    let reading = best.as_ref().map_or(reading, |it| &it.reading).clone();
    let is_reread = *reading.got != *trial.got;
    let trial = &Trial::new(run, &reading.got, trial.expected.clone());
    let usual = trial.usual()?;
    let mut result = of_the_result(trial, &usual, &reading, reader)?;
    // A diagnosis names no listed fault beside Winograd's method in f16.
    let is_searched = is_final && !trial.may_be_half(Depth::HalfWinograd);
    let culprits = if is_searched { Vec::new() } else { slips::find(trial)? };
    if let Some((_, first)) = culprits.first() {
        result.explanation = blame(run, &culprits, result.diagnosis.as_ref().map(|it| &it.errors));
        return Ok(Judgement { verdict: Verdict::Fault(first.fault()), ..result });
    }
    if !is_whole {
        best = by_its_last_step(trial, &reading, reader)?;
        if let Some(settled) = best.take_if(is_settled) {
            return Ok(settled);
        }
    }
    let has_untried = is_reread || trial.may_be_half(Depth::Sums);
    if !is_final
        && has_untried
        && let Some(arithmetic) = trial.clear(Depth::HalfWinograd)?
    {
        return Ok(cleared(trial, &reading, arithmetic));
    }
    // Beside a fault, a diagnosis may miss the arithmetic, which the layers before it have shown.
    let is_open = best.as_ref().is_some_and(|it| it.verdict == Verdict::Unknown);
    let is_blurred = run.habits.blur_of_inputs.is_some();
    if is_open && (is_blurred || usual.arithmetic.grid != Arithmetic::EXACT.grid) {
        let again = as_one_operation(run, reader, (usual.arithmetic, usual.slack))?;
        best = again.filter(|it| !it.is_right()).map(|it| diagnosed(trial, &reading, it)).or(best);
    }
    let is_better =
        |it: &Judgement| it.verdict != Verdict::Unknown || result.verdict == Verdict::Unknown;
    Ok(best.filter(is_better).unwrap_or(result))
}

/// With the weights of `arithmetic`. `None` if the stretch is more than one operation.
pub(super) fn as_one_operation(
    run: Run,
    reader: &Reader,
    (arithmetic, slack): (Arithmetic, f64),
) -> Result<Option<Diagnosis>, CompareError> {
    let (steps, given) = (&run.stretch.folded, run.given);
    let mut later = steps.iter().enumerate().skip(1);
    let is_chain = later.all(|(i, node)| node.inputs.iter().all(|id| id.0 == given.len() + i - 1));
    let Some(first) = steps.first().filter(|_| is_chain) else { return Ok(None) };
    let replay = Replay::new(run.stretch, Arithmetic { is_folded: true, ..arithmetic }, None);
    let Some(subject) = Subject::of_chain(&replay.ops().collect::<Vec<_>>()) else {
        return Ok(None);
    };
    let inputs: Vec<_> = first.inputs.iter().map(|id| &*given[id.0]).collect();
    let question = Question::new(subject, &inputs).in_layout(reader.forced).allowing(slack);
    Ok(Some(question.diagnose(reader.dump, run.progress)?))
}

/// Takes all the steps before the last to be right.
fn by_its_last_step(
    trial: &Trial,
    reading: &Reading,
    reader: &Reader,
) -> Result<Option<Judgement>, CompareError> {
    let run = trial.run;
    let Some(last) = run.stretch.folded.last().filter(|node| node.op.glue().is_none()) else {
        return Ok(None);
    };
    let inputs = inputs_of_the_last(run)?;
    let inputs: Vec<_> = inputs.iter().collect();
    let diagnosis = Question::new(&last.op, &inputs)
        .in_layout(reader.forced)
        .diagnose(reader.dump, run.progress)?;
    let diagnose::Verdict::Fault(finding) = &diagnosis.verdict else { return Ok(None) };
    // Its input is another layer's output, whose scale and shift are that layer's doing.
    let may_be_earlier = match &finding.mistake {
        Mistake::OtherFilters(other) => other.changes_a_bias() && run.stretch.products() > 1,
        mistake => mistake.fault() == Fault::InputScaled,
    };
    Ok((!may_be_earlier).then(|| diagnosed(trial, reading, diagnosis)))
}

fn inputs_of_the_last(run: Run) -> Result<Vec<Tensor>, Cancelled> {
    let mut kept = Vec::new();
    let replay = Replay::new(run.stretch, Arithmetic::EXACT, None);
    replay.watch(run.given, None, run.progress, |step, inputs| {
        if step + 1 == run.stretch.folded.len() {
            kept = inputs.iter().copied().cloned().collect();
        }
    })?;
    Ok(kept)
}

/// What can be said from the dump and the right result alone. It is never that the dump is right.
fn of_the_result(
    trial: &Trial,
    Usual { centre, slack, .. }: &Usual,
    reading: &Reading,
    reader: &Reader,
) -> Result<Judgement, CompareError> {
    let question = Question::of_copy(centre).in_layout(reader.forced).allowing(*slack);
    let diagnosis = question.diagnose(reader.dump, trial.run.progress)?;
    let is_thin =
        |fault| fault == Fault::OutputScaled && diagnosis.errors.total.wrong < FEWEST_SCALED;
    let (is_named, is_small) =
        (diagnosis.fault().is_some_and(|it| !is_thin(it)), diagnosis.is_right());
    let errors = diagnosis.errors.to_string();
    let judgement = diagnosed(trial, reading, diagnosis);
    if is_named {
        return Ok(judgement);
    }
    let error = relative_error(&judgement.reading.got, &trial.expected);
    let mut explanation = match is_small {
        true => {
            "No element is far off, but the errors together are more than rounding gives.".into()
        }
        false => errors,
    };
    if trial.run.stretch.products() > 1 {
        explanation +=
            " No one known fault reproduces the dump. Dump more layers to narrow it down";
        explanation += &match &trial.run.stretch.layers_to_dump()[..] {
            [] => ".".to_owned(),
            names => format!(", such as {}.", all_of(names)),
        };
        if centre.values().len() < FEW_VALUES && error < 0.1 {
            explanation += " So few values cannot tell a small fault from bf16 or int8.";
        }
    }
    Ok(Judgement { verdict: Verdict::Unknown, explanation, ..judgement })
}

fn diagnosed(trial: &Trial, reading: &Reading, diagnosis: Diagnosis) -> Judgement {
    let verdict = match &diagnosis.verdict {
        diagnose::Verdict::Match => Verdict::Match,
        diagnose::Verdict::Rounding(arithmetic) => Verdict::Rounding(arithmetic.to_string()),
        _ => diagnosis.fault().map_or(Verdict::Unknown, Verdict::Fault),
    };
    let reading = Reading::of(&diagnosis).unwrap_or_else(|| reading.clone());
    let (explanation, expected) = (diagnosis.explanation(), trial.expected.clone());
    let (arithmetic, diagnosis) = (None, Some(diagnosis));
    Judgement { verdict, explanation, reading, expected, arithmetic, diagnosis }
}

fn blame(run: Run, culprits: &[Culprit], errors: Option<&Errors>) -> String {
    let name = |step: usize| &run.stretch.names[step];
    let errors = errors.filter(|errors| errors.total.wrong > 0);
    let mut text = errors.map(|errors| format!("{errors} ")).unwrap_or_default();
    for (i, (step, mistake)) in culprits.iter().take(3).enumerate() {
        text += &match i {
            _ if mistake.fault() == Fault::Overflow => {
                format!("The values of {} pass the range of f16.", name(*step))
            }
            0 => {
                format!("If the kernel of {} {mistake}, the whole dump is reproduced.", name(*step))
            }
            _ => format!(" So it is if that of {} {mistake} ({}).", name(*step), mistake.fault()),
        };
    }
    text
}
