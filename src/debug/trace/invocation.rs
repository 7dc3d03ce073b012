//! The invocation that writes one output, recorded so that it can be stepped through both ways.

use std::collections::BTreeMap;

use serde::Serialize;

use super::TracedSum;
use super::writers::Writers;
use crate::compute::engine::{SpotCheck, standard};
use crate::compute::kernel::{Invocation, Role};
use crate::compute::shader::SourceLine;
use crate::debug::check::{self, Symptom, is_right_in_f16, may_sum_in_f16};
use crate::debug::simulator::{
    Access, Barriers, Deed, Flow, Races, RecordedDeed, ShaderScalar, Simulation, SimulationError,
    Site, Steps, Terms,
};
use crate::math::reference;
use crate::math::tensor::{FloatFormat, Index, Shape, Tensor};
use crate::math::tolerance::f32_drift;

/// Of the things that an invocation does.
const MAX_RECORDED: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TraceError {
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    #[error("{at} is outside the output, which is {shape}")]
    Outside { at: Index, shape: Shape },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InvocationTrace {
    #[serde(rename = "at")]
    pub output: Index,
    /// The last to write the output. If nobody does, there are no steps.
    pub invocation: Option<Invocation>,
    /// The same for each pass that writes it, or a part of its sum.
    #[serde(skip)]
    pub writers: BTreeMap<usize, Invocation>,
    pub value: f32,
    pub reference: f64,
    /// Whether those two differ by no more than rounding.
    pub is_right: bool,
    /// The races and divergent barriers of the workgroups that write it. The simulator runs in
    /// lockstep, so its value may be right in spite of them.
    pub symptoms: Vec<Symptom>,
    /// Of each of the `writers`.
    pub steps: Vec<TraceStep>,
    /// Whether the invocation went on after the last step.
    pub is_cut_short: bool,
    /// `None` unless the output is plainly a sum of products with weights.
    pub sum: Option<TracedSum>,
    /// The text of each file that steps name.
    #[serde(skip)]
    pub sources: BTreeMap<String, String>,
}

/// What one line did, once.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TraceStep {
    pub pass: usize,
    #[serde(flatten)]
    pub line: SourceLine,
    pub events: Vec<TraceEvent>,
    /// The machine's, at its first event.
    #[serde(skip)]
    pub(super) clock: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TraceEvent {
    /// A variable, or part of one, got a value.
    Set {
        name: String,
        values: Vec<ShaderScalar>,
    },
    Access {
        access: Access,
        /// As the source has it, such as `tile[12]`.
        name: String,
        values: Vec<ShaderScalar>,
        /// Where each scalar lies in its memory. A stray access has none.
        bytes: Vec<usize>,
        /// Those of an operand that it touches.
        elements: Vec<OperandElement>,
    },
    Branch {
        is_taken: bool,
    },
    Barrier,
    Print {
        text: String,
    },
}

/// A pixel of the input, a weight as (o, c, ky, kx), and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct OperandElement {
    pub operand: Role,
    pub at: Index,
}

impl InvocationTrace {
    /// A pass that writes only the result runs just the workgroups that write `output`, so a large
    /// layer takes little longer than a small one.
    pub fn record(
        simulation: Simulation,
        input: &Tensor,
        output: Index,
    ) -> Result<Self, TraceError> {
        let (op, result) = (simulation.op, simulation.program.result().clone());
        if !op.output().contains(output) {
            return Err(TraceError::Outside { at: output, shape: op.output() });
        }
        let mut simulation = simulation.with_input(input);
        let buffer = simulation.result_buffer();
        let offset = result.memory.address(output) * result.precision.bytes();
        let mut steps = Steps::new(MAX_RECORDED);
        let mut terms = Flow::new(Terms::default(), simulation.buffers.len());
        let mut races = Races::default();
        let mut barriers = Barriers::default();
        let (mut writers, mut sources) = (BTreeMap::new(), BTreeMap::new());
        for pass in simulation.passes() {
            let code = simulation.code(pass)?;
            let Writers { buffer, found, .. } = Writers::of(&mut simulation, &code, output)?;
            steps.invocation = found.last().copied();
            if let Some((workgroup, lane)) = steps.invocation {
                writers.insert(pass, code.grid.invocation(workgroup, lane));
                let shader = &simulation.program.passes[pass].shader;
                sources.extend(shader.sources().map_err(SimulationError::from)?);
            }
            if code.written_buffers().any(|other| other != buffer) {
                simulation.run(&code, &mut [&mut steps])?;
            } else {
                let mut workgroups: Vec<_> =
                    found.iter().map(|(workgroup, _)| *workgroup).collect();
                workgroups.dedup();
                simulation.run_workgroups(
                    &code,
                    workgroups,
                    &mut [&mut steps, &mut terms, &mut races, &mut barriers],
                )?;
            }
        }

        let value = result
            .precision
            .decode(&simulation.buffers[buffer][offset..][..result.precision.bytes()])[0];
        let reference = reference::node_at(op, output, |_, at| input[at]).value;
        let is_right = is_right(&mut simulation, input, output, value)?;
        let hazards = [barriers.hazards.all, races.hazards.all].concat();
        let mut trace = Self {
            output,
            invocation: writers.values().last().copied(),
            writers,
            value,
            reference,
            is_right,
            symptoms: check::symptoms(&simulation, &hazards, false),
            steps: by_line(&simulation, steps.steps),
            is_cut_short: steps.is_cut_short,
            sum: None,
            sources,
        };
        trace.sum = TracedSum::of(&simulation, &trace, input, &terms.products(buffer, offset));
        Ok(trace)
    }

    /// Whether its value is right, and not by luck.
    pub fn is_sound(&self) -> bool {
        self.is_right && self.symptoms.is_empty()
    }

    /// Each variable's latest value once `step` is done, in the order in which they first got one.
    pub fn variables(&self, step: usize) -> Vec<(&str, Vec<ShaderScalar>)> {
        let mut variables: Vec<(&str, Vec<ShaderScalar>)> = Vec::new();
        for change in self.steps[..=step].iter().flat_map(|step| &step.events) {
            let TraceEvent::Set { name, values } = change else { continue };
            let is_part = |other: &str| {
                other.strip_prefix(&**name).is_some_and(|it| it.starts_with(['.', '[']))
            };
            variables.retain(|(other, _)| !is_part(other));
            let component = name.rsplit_once('.').and_then(|(vector, letter)| {
                let index = ["x", "y", "z", "w"].iter().position(|other| *other == letter)?;
                let (_, whole) = variables
                    .iter_mut()
                    .find(|(other, whole)| *other == vector && whole.len() <= 4)?;
                whole.get_mut(index)
            });
            if let (Some(component), &[value]) = (component, &values[..]) {
                *component = value;
            } else if let Some((_, old)) = variables.iter_mut().find(|(other, _)| other == name) {
                old.clone_from(values);
            } else {
                variables.push((name, values.clone()));
            }
        }
        variables
    }

    /// What the source says on `line`.
    pub fn text_of(&self, line: &SourceLine) -> Option<&str> {
        self.sources.get(&*line.file)?.lines().nth(line.number?.checked_sub(1)?)
    }
}

/// Whether `value` is right for `output`, as the status bar would judge it. It spoils the results.
fn is_right(
    simulation: &mut Simulation,
    input: &Tensor,
    output: Index,
    value: f32,
) -> Result<bool, SimulationError> {
    let (op, precision) = (simulation.op, simulation.precision);
    let judged = |is_winograd| {
        let exact = standard((op, precision, is_winograd), output, None, |_, at| input[at]);
        SpotCheck::judge(precision, [(output, value, exact)])
    };
    let check = judged(false);
    if check.passed || check.worst <= f32_drift(op.reads()) {
        return Ok(true);
    }
    if !may_sum_in_f16(&simulation.kernel, precision) {
        return Ok(judged(true).passed && simulation.is_winograd());
    }
    // What no order of additions could excuse is not worth a run of the whole layer.
    if check.worst > (op.reads() + 4) as f64 * FloatFormat::F16.unit() {
        return Ok(false);
    }
    simulation.fill(input);
    simulation.run_unobserved(simulation.passes())?;
    Ok(is_right_in_f16(op, input, &simulation.result()))
}

/// A step ends with its line, or when a loop on that line comes round.
fn by_line(simulation: &Simulation, recorded: Vec<RecordedDeed>) -> Vec<TraceStep> {
    let (mut steps, mut branches): (Vec<TraceStep>, Vec<Site>) = Default::default();
    for RecordedDeed { pass, site, clock, deed } in recorded {
        let (line, is_branch) = (simulation.line(pass, site), matches!(deed, Deed::Branch(_)));
        let is_same_line = steps.last().is_some_and(|last| (last.pass, &last.line) == (pass, line));
        // Each `&&` is a branch too, and only the last of a run of them tells anything.
        let last = steps.last_mut().filter(|_| is_same_line && is_branch);
        let is_in_run = last
            .and_then(|last| last.events.pop_if(|it| matches!(it, TraceEvent::Branch { .. })))
            .is_some();
        if !is_same_line || (is_branch && !is_in_run && branches.contains(&site)) {
            steps.push(TraceStep { pass, line: line.clone(), events: Vec::new(), clock });
            branches.clear();
        }
        branches.extend(is_branch.then_some(site));
        steps.last_mut().expect("there is one").events.push(change(simulation, deed));
    }
    steps
}

fn change(simulation: &Simulation, deed: Deed) -> TraceEvent {
    match deed {
        Deed::Set { name, values } => TraceEvent::Set { name, values },
        Deed::Branch(is_taken) => TraceEvent::Branch { is_taken },
        Deed::Barrier => TraceEvent::Barrier,
        Deed::Print(text) => TraceEvent::Print { text },
        Deed::Access { access, location, offsets, values } => {
            let elements = offsets
                .iter()
                .filter_map(|&offset| OperandElement::at(simulation, location.memory?, offset));
            TraceEvent::Access {
                access,
                name: location.label,
                values,
                elements: elements.collect(),
                bytes: offsets,
            }
        }
    }
}

impl OperandElement {
    pub(super) fn at(simulation: &Simulation, memory: usize, offset: usize) -> Option<Self> {
        Some(Self { operand: simulation.role(memory)?, at: simulation.element(memory, offset)? })
    }
}
