//! Which invocations of a pass have a hand in one output.

use crate::compute::kernel::Role;
use crate::debug::simulator::{
    Access, FlatCode, Instruction, Lane, MachineState, Observer, Simulation, SimulationError, Space,
};
use crate::math::tensor::Index;

pub(super) struct Writers {
    /// Of the result. `auto` may split a sum, and then its parts stand for the output.
    pub buffer: usize,
    offsets: Vec<usize>,
    /// Each workgroup and lane, in order.
    pub found: Vec<(usize, Lane)>,
}

impl Writers {
    pub(super) fn of(
        simulation: &mut Simulation,
        code: &FlatCode,
        output: Index,
    ) -> Result<Self, SimulationError> {
        let parts = simulation.buffer_of(Role::PartialSums).filter(|&parts| {
            simulation.kernel.is_auto() && code.written_buffers().any(|it| it == parts)
        });
        let buffer = parts.unwrap_or(simulation.result_buffer());
        let operand = &simulation.program.operands[buffer];
        let images = (output.n..operand.memory.shape().n).step_by(simulation.op.output().n);
        let offset = |n| operand.memory.address(Index { n, ..output }) * operand.precision.bytes();
        let offsets = images.map(offset).collect();
        Self::of_bytes(simulation, code, buffer, offsets)
    }

    /// The same, of any `offsets` in any buffer.
    pub(super) fn of_bytes(
        simulation: &mut Simulation,
        code: &FlatCode,
        buffer: usize,
        offsets: Vec<usize>,
    ) -> Result<Self, SimulationError> {
        let mut writers = Self { buffer, offsets, found: Vec::new() };
        let mut addresses = simulation.code(code.pass)?;
        addresses.keep_only_addresses_of(buffer);
        if !addresses.body.is_empty() {
            // What is left of the code writes nonsense.
            let saved: Vec<_> =
                code.written_buffers().map(|it| (it, simulation.buffers[it].clone())).collect();
            let max_work = std::mem::replace(&mut simulation.max_work, u64::MAX);
            simulation.run(&addresses, &mut [&mut writers])?;
            simulation.max_work = max_work;
            for (buffer, bytes) in saved {
                simulation.buffers[buffer] = bytes;
            }
        }
        Ok(writers)
    }
}

impl Observer for Writers {
    fn step(&mut self, state: &MachineState, instruction: &Instruction) {
        let Some((Access::Write | Access::Update, place)) = instruction.action.access() else {
            return;
        };
        let variable = state.variable(place);
        if variable.space != Space::Private && variable.home == self.buffer {
            let covers = |start: usize| {
                self.offsets.iter().any(|offset| (start..start + place.bytes()).contains(offset))
            };
            let lanes =
                state.active.iter().filter(|&&lane| state.offset(place, lane).is_some_and(covers));
            self.found.extend(lanes.map(|&lane| (state.workgroup, lane)));
        }
    }
}
