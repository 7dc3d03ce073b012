//! A trace as `convscope trace` prints it.

use std::collections::BTreeMap;
use std::fmt;

use super::{InvocationTrace, OperandElement, TraceEvent, TracedSum, TracedTerm};
use crate::compute::kernel::Role;
use crate::debug::simulator::ShaderScalar;
use crate::math::tensor::Index;

impl fmt::Display for InvocationTrace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { output, value, .. } = self;
        let reference = self.reference as f32;
        let Some(invocation) = self.invocation else {
            return write!(f, "No invocation writes output {output}. It should be {reference}.");
        };
        let [group, local] =
            [invocation.workgroup, invocation.local].map(|[x, y, z]| format!("({x}, {y}, {z})"));
        writeln!(f, "Output {output} is written by {invocation}: {local} of workgroup {group}.\n")?;

        let mut terms: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (number, term) in (1..).zip(self.sum.iter().flat_map(|sum| &sum.terms)) {
            terms.entry(term.step).or_default().push((number, term));
        }
        for (number, step) in self.steps.iter().enumerate() {
            writeln!(f, "{}  {}", step.line, self.text_of(&step.line).unwrap_or_default().trim())?;
            for change in &step.events {
                writeln!(f, "      {change}")?;
            }
            for (number, term) in terms.get(&Some(number)).into_iter().flatten() {
                writeln!(f, "    {} term {number}: {term}", if term.is_right { ' ' } else { '!' })?;
            }
        }
        if self.is_cut_short {
            writeln!(f, "It goes on, and the rest was not recorded.")?;
        }
        match self.is_right {
            true => write!(f, "\nIt is {value}, and matches the reference, {reference}.")?,
            false => write!(f, "\nIt is {value}, and should be {reference}.")?,
        }
        self.sum.iter().filter(|_| !self.is_right).try_for_each(|sum| write!(f, "\n{sum}"))?;
        if !self.symptoms.is_empty() {
            f.write_str("\nBut that is in lockstep, and a GPU may give another value:")?;
        }
        self.symptoms.iter().try_for_each(|symptom| write!(f, "\n- {}", symptom.text))
    }
}

/// What is wrong with the sum of a wrong output.
impl fmt::Display for TracedSum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.first_wrong(), &self.missing[..]) {
            (Some((place, term)), _) => {
                write!(f, "The first wrong term is number {}, at {}: {term}.", place + 1, term.line)
            }
            (None, [first, ..]) => write!(
                f,
                "Its terms are right, but it lacks {}. The first is that of {}.",
                self.missing.len(),
                weight(*first)
            ),
            (None, []) => f.write_str("Every term is right, so look at how they are added, at the bias and at the activation."),
        }
    }
}

impl fmt::Display for TracedTerm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let spare = || "a spare lane".to_owned();
        let factor = self.factor.map_or_else(spare, |factor| factor.to_string());
        write!(f, "{factor} × {} = {}", self.weight.map_or_else(spare, weight), self.value)?;
        match self.right_input {
            _ if self.is_right => {}
            Some(input) => {
                write!(f, ", where input {input} would give {}", self.right_value as f32)?
            }
            None => f.write_str(", which has no place in this sum")?,
        }
        write!(f, "; sum {}, reference {}", self.sum as f32, self.right_sum as f32)
    }
}

fn weight(Index { n, c, y, x }: Index) -> String {
    format!("weight (o {n}, c {c}, ky {y}, kx {x})")
}

impl fmt::Display for OperandElement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.operand {
            Role::Weights => f.write_str(&weight(self.at)),
            Role::Bias => write!(f, "bias {}", self.at.n),
            operand => write!(f, "{operand} {}", self.at),
        }
    }
}

fn numbers(values: &[ShaderScalar]) -> String {
    let list = values.iter().map(ShaderScalar::to_string).collect::<Vec<_>>().join(", ");
    if values.len() == 1 { list } else { format!("({list})") }
}

impl fmt::Display for TraceEvent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Set { name, values } => write!(f, "{name} = {}", numbers(values)),
            Self::Branch { is_taken } => is_taken.fmt(f),
            Self::Barrier => f.write_str("waits at the barrier"),
            Self::Print { text } => write!(f, "prints {text}"),
            Self::Access { access, name, values, bytes, elements } => {
                let Some(byte) = bytes.first() else {
                    return write!(f, "{access} {name}, which is out of range");
                };
                write!(f, "{access} {name} = {}, at byte {byte}", numbers(values))?;
                match &elements[..] {
                    [] => Ok(()),
                    [only] => write!(f, ": {only}"),
                    [first, .., last] => write!(f, ": {first} to {last}"),
                }
            }
        }
    }
}
