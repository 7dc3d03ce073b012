//! Which invocation writes which element.

use super::code::DispatchGrid;
use super::observers::LastWriters;
use super::simulation::{Simulation, SimulationError};
use crate::compute::kernel::{Invocation, Role};
use crate::math::layout::Addressing;
use crate::math::tensor::Index;

/// Of one operand.
#[derive(PartialEq, Eq)]
pub struct WriterMap {
    memory: Addressing,
    /// The passes that write it, the last first.
    passes: Vec<(DispatchGrid, LastWriters)>,
}

impl WriterMap {
    /// The last to write it. `None` if nobody does.
    pub fn of(&self, at: Index) -> Option<Invocation> {
        self.passes.iter().find_map(|(grid, writers)| {
            let (workgroup, lane) = writers.of(self.memory.address(at))?;
            Some(grid.invocation(workgroup, lane))
        })
    }
}

impl Simulation<'_> {
    /// It runs only the arithmetic that leads to an address, so it is quick even on a large layer.
    /// `None` if there is no such operand, or `max_work` was not enough.
    pub fn writers(mut self, role: Role) -> Result<Option<WriterMap>, SimulationError> {
        let Some(buffer) = self.buffer_of(role) else { return Ok(None) };
        let operand = self.program.operands[buffer].clone();
        let mut passes = Vec::new();
        for pass in self.passes().rev() {
            // The dispatches of a resumed sum all write alike.
            let shader =
                |pass: usize| self.program.passes.get(pass).map(|it| (&it.shader, it.workgroups));
            if shader(pass) == shader(pass + 1) && !passes.is_empty() {
                continue;
            }
            let mut code = self.code(pass)?;
            code.keep_only_addresses_of(buffer);
            if !code.body.is_empty() {
                let mut writers = LastWriters::new(buffer, operand.precision.bytes());
                if !self.run(&code, &mut [&mut writers])? {
                    return Ok(None);
                }
                passes.push((code.grid, writers));
            }
        }
        Ok(Some(WriterMap { memory: operand.memory, passes }))
    }
}
