//! How well each line of a kernel uses memory.

use crate::compute::kernel::Role;
use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Simulation, SimulationError, Traffic, Usage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryUse {
    /// In the order of the passes, and then of their lines.
    pub lines: Vec<LineUse>,
    /// Whether every workgroup was counted. If not, the first ones and the last were.
    pub is_complete: bool,
}

/// One line's reads, or its writes, of one memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineUse {
    pub pass: usize,
    pub line: SourceLine,
    /// `None` for workgroup memory.
    pub operand: Option<Role>,
    pub usage: Usage,
}

impl MemoryUse {
    /// Each pass may take the simulation's `max_work`.
    pub fn measure(mut simulation: Simulation) -> Result<Self, SimulationError> {
        let mut measured = Self { lines: Vec::new(), is_complete: true };
        for pass in simulation.passes() {
            let (code, mut traffic) =
                (simulation.code(pass)?, Traffic::new(simulation.lines(pass).clone()));
            simulation.work = 0;
            measured.is_complete &= simulation.run(&code, &mut [&mut traffic])?;
            let lines = traffic.usages().map(|(line, usage)| LineUse {
                pass,
                line,
                operand: simulation.role(usage.memory),
                usage,
            });
            measured.lines.extend(lines);
        }
        Ok(measured)
    }
}
