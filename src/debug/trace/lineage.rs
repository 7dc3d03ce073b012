//! Follows one output back through the passes, to an invocation in each that has a hand in it.

use std::collections::BTreeMap;

use super::writers::Writers;
use crate::debug::simulator::{
    Access, Instruction, Lane, MachineState, Observer, Simulation, SimulationError, Space,
};
use crate::math::tensor::Index;

/// A workgroup and lane for each pass: one that writes `output`, or else what the invocation of a
/// later pass reads first.
pub(super) fn lineage(
    simulation: &mut Simulation,
    output: Index,
) -> Result<Vec<Option<(usize, Lane)>>, SimulationError> {
    let mut followed = vec![None; simulation.passes().len()];
    // A byte of each buffer.
    let mut needed: BTreeMap<usize, usize> = BTreeMap::new();
    for pass in simulation.passes().rev() {
        let code = simulation.code(pass)?;
        let mut writer = Writers::of(simulation, &code, output)?.found.pop();
        for buffer in code.written_buffers() {
            if let (None, Some(&offset)) = (writer, needed.get(&buffer)) {
                writer = Writers::of_bytes(simulation, &code, buffer, vec![offset])?.found.pop();
            }
        }
        followed[pass] = writer;
        if let Some((workgroup, lane)) = writer.filter(|_| pass > 0) {
            // The earlier passes have not run, so what this one writes is nonsense.
            let saved = simulation.buffers.clone();
            let mut reads = FirstReads { lane, own: BTreeMap::new(), of_any: BTreeMap::new() };
            simulation.run_workgroups(&code, [workgroup], &mut [&mut reads])?;
            simulation.buffers = saved;
            needed.extend(reads.of_any.into_iter().chain(reads.own));
        }
    }
    Ok(followed)
}

/// The first byte of each buffer that one lane reads, and that any does: others may fetch for it.
struct FirstReads {
    lane: Lane,
    own: BTreeMap<usize, usize>,
    of_any: BTreeMap<usize, usize>,
}

impl Observer for FirstReads {
    fn step(&mut self, state: &MachineState, instruction: &Instruction) {
        let Some((Access::Read, place)) = instruction.action.access() else { return };
        let variable = state.variable(place);
        if !matches!(variable.space, Space::Buffer | Space::Image) {
            return;
        }
        for &lane in &state.active {
            if let Some(offset) = state.offset(place, lane) {
                let firsts = if lane == self.lane { &mut self.own } else { &mut self.of_any };
                firsts.entry(variable.home).or_insert(offset);
            }
        }
    }
}
