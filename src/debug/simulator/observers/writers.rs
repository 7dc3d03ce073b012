//! Records which invocation last wrote each scalar of one buffer or image.

use crate::debug::simulator::code::{Access, Instruction, Lane, Space};
use crate::debug::simulator::machine::{MachineState, Observer};

const NOBODY: u32 = u32::MAX;

/// Of one dispatch.
#[derive(PartialEq, Eq)]
pub(crate) struct LastWriters {
    buffer: usize,
    scalar_bytes: usize,
    lanes: usize,
    /// Each invocation's number in the dispatch.
    numbers: Vec<u32>,
}

impl LastWriters {
    pub(crate) fn new(buffer: usize, scalar_bytes: usize) -> Self {
        Self { buffer, scalar_bytes, lanes: 1, numbers: Vec::new() }
    }

    /// The workgroup and lane that wrote scalar number `address`.
    pub(crate) fn of(&self, address: usize) -> Option<(usize, Lane)> {
        let number = *self.numbers.get(address).filter(|&&number| number != NOBODY)? as usize;
        Some((number / self.lanes, number % self.lanes))
    }
}

impl Observer for LastWriters {
    fn start_dispatch(&mut self, state: &MachineState) {
        self.lanes = state.code.grid.lanes();
        self.numbers = vec![NOBODY; state.memory(self.buffer).len() / self.scalar_bytes];
    }

    fn step(&mut self, state: &MachineState, instruction: &Instruction) {
        let Some((Access::Write | Access::Update, place)) = instruction.action.access() else {
            return;
        };
        let variable = state.variable(place);
        if variable.space == Space::Private || variable.home != self.buffer {
            return;
        }
        for &lane in &state.active {
            if let Some(offset) = state.offset(place, lane) {
                let scalars = offset / self.scalar_bytes
                    ..(offset + place.bytes()).div_ceil(self.scalar_bytes);
                let number = u32::try_from(state.workgroup * self.lanes + lane).unwrap_or(NOBODY);
                self.numbers[scalars].fill(number);
            }
        }
    }
}
