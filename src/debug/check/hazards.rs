//! Puts what the simulator found into words.

use std::collections::BTreeSet;

use super::{FailureKind, Symptom, SymptomPlace};
use crate::debug::simulator::{
    Access, Consequence, Event, Hazard, Location, Simulation, Space, UndefinedCause,
};

/// One for each kind and memory. With `reads_past_ends`, a stray read counts only if it has an effect.
pub(crate) fn symptoms(
    simulation: &Simulation,
    hazards: &[Hazard],
    reads_past_ends: bool,
) -> Vec<Symptom> {
    let mut seen = BTreeSet::new();
    let mut symptoms = Vec::new();
    for hazard in hazards {
        let (kind, location) = match hazard {
            Hazard::DivergentBarrier { .. } => (FailureKind::DivergentBarrier, None),
            Hazard::Race { location, .. } => (FailureKind::Race, Some(location)),
            Hazard::Stray { access: Access::Read, .. } if reads_past_ends => continue,
            Hazard::Stray { access: Access::Read, location, .. }
            | Hazard::Undefined { cause: UndefinedCause::StrayRead, location, .. } => {
                (FailureKind::StrayRead, Some(location))
            }
            Hazard::Stray { location, .. } => (FailureKind::StrayWrite, Some(location)),
            Hazard::Undefined { location, .. } => (FailureKind::UninitialisedRead, Some(location)),
        };
        if seen.insert((kind, location.and_then(|location| location.memory))) {
            let places =
                hazard.events().into_iter().map(|event| place(simulation, event)).collect();
            symptoms.push(Symptom { kind, text: describe(simulation, hazard), places });
        }
    }
    symptoms
}

fn place(simulation: &Simulation, event: Event) -> SymptomPlace {
    SymptomPlace {
        line: simulation.line(event.pass, event.site).clone(),
        invocation: event.invocation,
    }
}

/// What holds a location, to follow "in" or "of".
fn holder(simulation: &Simulation, location: &Location) -> String {
    match (location.memory.and_then(|memory| simulation.role(memory)), location.space) {
        (Some(role), _) => format!("the {role}"),
        (_, Space::Workgroup) => "workgroup memory".into(),
        (_, Space::Private) => "a variable".into(),
        _ => "the parameters".into(),
    }
}

fn describe(simulation: &Simulation, hazard: &Hazard) -> String {
    let line = |event: &Event| simulation.line(event.pass, event.site);
    match hazard {
        Hazard::DivergentBarrier { barrier, absent, arrived, of } => format!(
            "Only {arrived} of a workgroup's {of} invocations reach the barrier at {}: {} does, and {} went another way at {}.",
            line(barrier),
            barrier.invocation,
            absent.invocation,
            line(absent)
        ),
        Hazard::Race {
            location,
            accesses: [(first_verb, first), (second_verb, second)],
            has_weak_barrier,
            ..
        } => {
            let reason = match has_weak_barrier {
                _ if first.invocation.workgroup != second.invocation.workgroup => {
                    "They are in different workgroups, which no barrier can order"
                }
                true => {
                    "The barrier between them does not wait for the whole workgroup, or is for other memory"
                }
                false => "No barrier lies between them",
            };
            format!(
                "There is a race on {}, in {}: {} {first_verb} it in {}, and {} {second_verb} it in {}. {reason}.",
                location.label,
                holder(simulation, location),
                line(first),
                first.invocation,
                line(second),
                second.invocation
            )
        }
        Hazard::Stray { location, access, event, index, length } => format!(
            "{} {access} {} of {}: index {index}, {} of {length}. That is {}, in {}.",
            line(event),
            if *index < 0 { "before the start" } else { "past the end" },
            holder(simulation, location),
            if location.space == Space::Image { "on an axis" } else { "in an array" },
            location.label,
            event.invocation
        ),
        Hazard::Undefined { location, cause, read, effect, used } => {
            let (label, holder) = (&location.label, holder(simulation, location));
            let source = match cause {
                UndefinedCause::NeverWritten => {
                    format!("reads {label}, in {holder}, which was never written")
                }
                UndefinedCause::StrayRead => {
                    format!("reads {label}, which is out of range in {holder}")
                }
                UndefinedCause::IdleLane => {
                    "shuffles from a lane that is inactive or outside the subgroup".into()
                }
                UndefinedCause::Arithmetic => "takes `%` of a negative number, divides by zero or \
                    shifts by 32 or more. Vulkan leaves that undefined, and GPUs differ"
                    .into(),
            };
            let advice = match effect {
                Consequence::Output if *cause != UndefinedCause::Arithmetic => {
                    " It may be NaN, so a product with zero does not discard it. `select` does."
                }
                _ => "",
            };
            let effect = match effect {
                Consequence::Output => "reaches an output",
                Consequence::Address => "goes into an address",
                Consequence::Branch => "decides a branch",
            };
            format!(
                "In {}, {} {source}. The value {effect} at {}, in {}.{advice}",
                read.invocation,
                line(read),
                line(used),
                used.invocation
            )
        }
    }
}
