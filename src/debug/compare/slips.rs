//! Looks for one step of a longer stretch whose mistake would give the dump.

use std::collections::HashMap;

use super::arithmetic::{Arithmetic, Depth};
use super::measure::{FEW_VALUES, relative_error};
use super::replay::Replay;
use super::run::Run;
use super::trial::Trial;
use crate::base::progress::Cancelled;
use crate::diagnose::{Fault, Mistake};
use crate::math::op::Op;
use crate::math::tensor::{Element, FloatFormat};

/// About how many multiply-adds the search may cost. Moving a value costs as much as many.
const BUDGET: usize = 15_000_000_000;
const OF_A_VALUE: usize = 200;
/// The most ways to have one fault that are tried in each step.
const MOST_WAYS: usize = 8;

/// A step of the stretch's folded form, and what it does wrong.
pub(super) type Culprit = (usize, Mistake);

/// Those that reproduce the dump, the likeliest first.
pub(super) fn find(trial: &Trial) -> Result<Vec<Culprit>, Cancelled> {
    let run = trial.run;
    let replay = Replay::new(run.stretch, Arithmetic::EXACT, None);
    if let Some(step) = overflowing(trial, &replay)? {
        return Ok(vec![(step, Mistake::Overflow)]);
    }
    // A few values are easily met by chance.
    let times = if trial.got.values().len() < FEW_VALUES { 50.0 } else { 8.0 };
    let near = relative_error(trial.got, &trial.expected).min(1.0) / times;
    let measure = |(step, mistake): Culprit| {
        let output = replay.run(run.given, Some((step, &mistake)), run.progress)?;
        Ok((relative_error(trial.got, &output), (step, mistake)))
    };
    let measured = affordable(run).into_iter().map(measure);
    let mut measured = measured.collect::<Result<Vec<_>, Cancelled>>()?;
    let least = measured.iter().map(|(error, _)| *error).fold(f64::INFINITY, f64::min);
    measured.retain(|&(error, _)| error < near && error <= 1.3 * least + 1e-6);
    measured.sort_by_key(|(_, (step, mistake))| (mistake.fault() as usize, *step));
    measured.dedup_by_key(|(_, (step, mistake))| (mistake.fault(), *step));

    let Some((_, (step, mistake))) = measured.first() else { return Ok(Vec::new()) };
    let run = Run { slip: Some((*step, mistake)), ..run };
    let expected = run.replay(Arithmetic::EXACT, None)?;
    // A dump of zeros, say, fits many mistakes and shows none.
    let varies = expected.values().iter().any(|&value| value != expected.values()[0]);
    let is_found =
        varies && Trial::new(run, trial.got, expected).clear(Depth::HalfWinograd)?.is_some();
    Ok(measured.into_iter().filter(|_| is_found).map(|(_, culprit)| culprit).collect())
}

/// The likeliest ways to have each fault in each step: none, if not even one of each can be tried.
fn affordable(run: Run) -> Vec<Culprit> {
    let steps = &run.stretch.folded;
    let cost = |op: &Op| op.operations() + OF_A_VALUE * op.output().count();
    let tries = BUDGET / steps.iter().map(|node| cost(&node.op)).sum::<usize>().max(1);
    let windows = steps.iter().enumerate().filter(|(_, node)| node.op.glue().is_none());
    if tries < 10 * windows.clone().count() {
        return Vec::new();
    }
    let mut ranked = Vec::new();
    for (step, node) in windows {
        let mut ways = HashMap::<Fault, usize>::new();
        for mistake in Mistake::all(&node.op) {
            let rank = ways.entry(mistake.fault()).or_default();
            if *rank < MOST_WAYS && mistake.fault() != Fault::Overflow {
                ranked.push((*rank, (step, mistake)));
            }
            *rank += 1;
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(tries).map(|(_, culprit)| culprit).collect()
}

/// The first step whose result f16 cannot hold, if the dump is in f16 and has lost its numbers.
fn overflowing(trial: &Trial, replay: &Replay) -> Result<Option<usize>, Cancelled> {
    let mut pairs = trial.got.values().iter().zip(trial.expected.values());
    let is_lost = pairs.any(|(got, expected)| !got.is_finite() && expected.is_finite());
    let fits_f16 = |&value: &f32| !value.is_finite() || Element::F16.round(value) == value;
    if !is_lost || !trial.got.values().iter().all(fits_f16) {
        return Ok(None);
    }
    let Run { stretch, given, progress, .. } = trial.run;
    let is_too_large =
        |values: &[f32]| values.iter().any(|it| f64::from(it.abs()) > FloatFormat::F16.max());
    let mut steps = Vec::new();
    let output = replay.watch(given, None, progress, |reader, inputs| {
        let read = stretch.folded[reader].inputs.iter().zip(inputs);
        let large = read.filter(|(_, tensor)| is_too_large(tensor.values()));
        steps.extend(large.filter_map(|(id, _)| id.0.checked_sub(given.len())));
    })?;
    let last = stretch.folded.len().checked_sub(1).filter(|_| is_too_large(output.values()));
    Ok(steps.into_iter().min().or(last))
}
