//! Makes a failing layer as small and plain as it can be, while it keeps the same symptom.

use super::child::Child;
use super::conditions::Conditions;
use super::outcome::{Outcome, Question, Task, Wrongness};
use super::{Case, CheckError, Failure, FailureKind, Symptom, USUAL_WORK};
use crate::base::progress::Progress;
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::tensor::{Precision, Shape};
use crate::model::scene::Layer;

const MAX_RUNS: usize = 400;
/// In the simulator's units. Shrinking stops after this, with the smallest so far.
const MAX_WORK: u64 = 3_000_000_000;
/// A driver on the CPU, and the reference, take about this long for each unit of a layer's cost.
const WORK_OF_COMPARING: u64 = 20;
/// Each step from such a layer is slow, so the longest steps come first.
const COST_OF_A_SLOW_LAYER: usize = 2_000_000;
/// A fault is named only from this many outputs, and on a layer that costs no more than this.
const MIN_EVIDENCE: usize = 64;
const MAX_COST_OF_NAMING: usize = 50_000_000;

/// `outcome` is the answer to `found`.
pub(super) fn explain(
    child: &mut Child,
    kernel: &Kernel,
    found: &Question,
    outcome: Outcome,
    progress: &Progress,
) -> Result<Failure, CheckError> {
    progress.report_stage("Shrinking the failure", 1.0)?;
    // Each further try of these would cost the time limit, or a reset of the GPU.
    if matches!(outcome.worst(), Some(FailureKind::Hang | FailureKind::Crash)) {
        return Ok(Failure::new(found.case.clone(), found.case.clone(), outcome));
    }
    let smallest = shrink(child, kernel, found, &outcome, progress)?;
    let max_work = if smallest == found.case { found.max_work } else { USUAL_WORK };
    let mut last =
        child.run(&Question { case: smallest.clone(), task: Task::Probe, max_work }, progress)?;
    for symptom in &outcome.symptoms {
        if !last.symptoms.iter().any(|other| other.is_like(symptom)) {
            let text = format!("On another layer: {}", symptom.text);
            last.symptoms.push(Symptom { text, ..symptom.clone() });
        }
    }

    // A few numbers fit many faults by chance, so only larger layers may name one.
    let Shape { h, w, .. } = smallest.input;
    let grown =
        Case { input: Shape { h: h + 16, w: w + 16, ..smallest.input }, ..smallest.clone() };
    let mut names = Vec::new();
    for case in [found.case.clone(), grown] {
        let outputs = case.layer.output(case.input).map_or(0, |shape| shape.count());
        let can_tell = outputs >= MIN_EVIDENCE && case.cost() <= MAX_COST_OF_NAMING;
        if leads_with_values(&outcome) && can_tell && case.is_taken_by(kernel) {
            names.extend(
                child.run(&Question { case, task: Task::Name, max_work: 0 }, progress)?.named,
            );
        }
    }
    let named = names.into_iter().min_by_key(|named| named.equals.len());
    Ok(Failure::new(found.case.clone(), smallest, Outcome { named, ..last }))
}

/// Wrong values can be probed and named, so they are what is kept, unless they come and go.
fn leads_with_values(outcome: &Outcome) -> bool {
    matches!(outcome.wrongness, Some(Wrongness::Miscomputed | Wrongness::Unwritten))
}

fn shrink(
    child: &mut Child,
    kernel: &Kernel,
    found: &Question,
    first: &Outcome,
    progress: &Progress,
) -> Result<Case, CheckError> {
    let counts: Vec<_> = Conditions::of(kernel).counts().collect();
    let task = if leads_with_values(first) { Task::Compare } else { Task::Simulate };
    let is_same = |outcome: &Outcome| match task {
        Task::Compare => outcome.wrongness == first.wrongness,
        _ => {
            let lead = first.symptoms.iter().find(|it| it.kind != FailureKind::WrongValues);
            outcome.symptoms.iter().any(|symptom| lead.is_some_and(|lead| lead.is_like(symptom)))
        }
    };
    // Wrong values need the simulator only to stop an endless loop.
    let max_work = if task == Task::Compare { 0 } else { found.max_work };
    let (mut smallest, mut tried, mut work) = (found.case.clone(), Vec::new(), 0);
    while tried.len() < MAX_RUNS && work < MAX_WORK {
        let is_new = |case: &Case| !tried.contains(case) && case.is_taken_by(kernel);
        let mut candidates = smaller(&smallest, &counts);
        if found.max_work < USUAL_WORK && found.case.cost() > COST_OF_A_SLOW_LAYER {
            candidates.sort_by_key(Case::cost);
        }
        let Some(case) = candidates.into_iter().find(is_new) else { break };
        let outcome = match child.run(&Question { case: case.clone(), task, max_work }, progress) {
            Err(CheckError::Refused(_)) => Outcome::default(),
            outcome => outcome?,
        };
        work += outcome.work
            + if task == Task::Compare { WORK_OF_COMPARING * case.cost() as u64 } else { 0 };
        if is_same(&outcome) {
            smallest = case.clone();
        }
        tried.push(case);
    }
    Ok(smallest)
}

/// Cases that are each simpler than `case` in one way, the bolder steps first. A size may
/// become one of `counts`, or lose that much.
pub(super) fn smaller(case: &Case, counts: &[usize]) -> Vec<Case> {
    let mut all = Vec::new();
    let mut offer = |edit: &dyn Fn(&mut Case)| {
        let mut next = case.clone();
        edit(&mut next);
        all.extend((next != *case).then_some(next));
    };
    let Ok(geometry) = case.layer.geometry(case.input) else { return Vec::new() };
    let (y, x) = (geometry.y(), geometry.x());
    let sides = [y.pad[0], x.pad[0], y.pad[1], x.pad[1]];
    offer(&|case| case.precision = Precision::F32);
    offer(&|case| case.layer.activation = Activation::None);
    offer(&|case| case.layer.bias = Layer::default().bias);
    offer(&|case| case.layer.pad_mode = PadMode::Zeros);
    offer(&|case| case.layer.pad = Padding::Sides(sides));
    // The input grows by the padding that it loses, so that the filter still fits.
    for cut in [&[0, 1, 2, 3][..], &[0, 2], &[1, 3], &[0], &[1], &[2], &[3]] {
        for most in [usize::MAX, 1] {
            offer(&|case| {
                let mut sides = sides;
                for &side in cut {
                    let lost = sides[side].min(most);
                    sides[side] -= lost;
                    *[&mut case.input.h, &mut case.input.w][side % 2] += lost;
                }
                case.layer.pad = Padding::Sides(sides);
            });
        }
    }
    let numbers: [fn(&mut Case) -> Vec<&mut usize>; 16] = [
        |case| vec![&mut case.input.n],
        |case| vec![&mut case.layer.groups],
        |case| vec![&mut case.input.c],
        |case| vec![&mut case.layer.maps],
        |case| case.layer.stride.iter_mut().collect(),
        |case| case.layer.dilation.iter_mut().collect(),
        |case| vec![&mut case.layer.stride[0]],
        |case| vec![&mut case.layer.stride[1]],
        |case| vec![&mut case.layer.dilation[0]],
        |case| vec![&mut case.layer.dilation[1]],
        |case| case.layer.size.iter_mut().collect(),
        |case| vec![&mut case.layer.size[0]],
        |case| vec![&mut case.layer.size[1]],
        |case| vec![&mut case.input.h, &mut case.input.w],
        |case| vec![&mut case.input.h],
        |case| vec![&mut case.input.w],
    ];
    let reductions = |v: usize| {
        let named = counts.iter().flat_map(move |&count| [count, v.saturating_sub(count)]);
        let usual = [v / 8, v / 32, v / 128, v / 512, 4, 1].map(|less| v.saturating_sub(less));
        [1, 2, 3, v.div_ceil(2)].into_iter().chain(named).chain(usual).collect::<Vec<_>>()
    };
    for numbers in numbers {
        for i in 0..reductions(1).len() {
            offer(&|case| {
                for v in numbers(case) {
                    *v = reductions(*v)[i].clamp(1, *v);
                }
            });
        }
    }
    all
}
