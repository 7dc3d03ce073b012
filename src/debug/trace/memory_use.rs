//! How well each line of a kernel uses memory.

use super::lineage::lineage;
use crate::compute::kernel::Role;
use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Access, Simulation, SimulationError, Traffic, Usage};
use crate::math::tensor::Index;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct MemoryUse {
    /// In the order of the passes, and then of their lines.
    pub lines: Vec<LineUse>,
    /// Whether every workgroup was counted. If not, the output's, the first ones and the last were.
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

/// Tells a line's use of an operand from the others, in any measurement of one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessId {
    pub operand: Role,
    pass: usize,
    line: Option<usize>,
    access: Access,
}

impl LineUse {
    /// `None` for workgroup memory.
    pub fn id(&self) -> Option<AccessId> {
        let (pass, line, access) = (self.pass, self.line.number, self.usage.access);
        Some(AccessId { operand: self.operand?, pass, line, access })
    }
}

impl MemoryUse {
    /// About a fifth of a second for each pass. Its workgroups are much alike.
    pub const USUAL_WORK: u64 = 200_000_000;

    /// Each pass may take the simulation's `max_work`. Where it can be, each line's example is of
    /// the subgroup that writes `output`, or what `output` is made from.
    pub fn measure(mut simulation: Simulation, output: Index) -> Result<Self, SimulationError> {
        let mut measured = Self { lines: Vec::new(), is_complete: true };
        for (pass, writer) in lineage(&mut simulation, output)?.into_iter().enumerate() {
            let code = simulation.code(pass)?;
            let mut traffic = Traffic::new(simulation.lines(pass).clone(), writer);
            let first = writer.map(|(workgroup, _)| workgroup);
            let others = (0..code.grid.workgroup_count()).filter(|&other| Some(other) != first);
            simulation.work = 0;
            measured.is_complete &= simulation.run_workgroups(
                &code,
                first.into_iter().chain(others),
                &mut [&mut traffic],
            )?;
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
