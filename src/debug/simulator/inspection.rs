//! Runs a whole layer under every check.

use super::hazard::Hazard;
use super::observers::{Barriers, Flow, Printed, Printing, Races, Strays, Transforms, Undefined};
use super::simulation::{Simulation, SimulationError};
use crate::compute::engine::for_winograd;
use crate::compute::kernel::Role;

/// For each pass. One transformed filter that meets one tile is enough.
const WORK_TO_FIND_TRANSFORMS: u64 = 500_000;

pub struct Inspection {
    pub hazards: Vec<Hazard>,
    /// The first thousand lines from `debugPrintfEXT`.
    pub printed: Vec<Printed>,
    /// Whether every workgroup of every pass ran.
    pub is_complete: bool,
    /// The width of its subgroups, if it uses them.
    pub subgroup_size: Option<usize>,
}

impl Simulation<'_> {
    pub fn inspect(&mut self) -> Result<Inspection, SimulationError> {
        let mut barriers = Barriers::default();
        let mut races = Races::default();
        let mut strays = Strays::default();
        let mut printing = Printing::default();
        let mut undefined = Flow::new(Undefined::default(), self.buffers.len());
        for buffer in
            (0..self.buffers.len()).filter(|&it| self.role(it).is_some_and(Role::is_written))
        {
            undefined.set_unwritten(buffer);
        }

        let mut is_complete = true;
        let mut subgroup_size = None;
        for pass in self.passes() {
            let code = self.code(pass)?;
            if code.uses_subgroups {
                subgroup_size = Some(code.grid.subgroup_size);
            }
            is_complete = self.run(
                &code,
                &mut [&mut barriers, &mut races, &mut strays, &mut undefined, &mut printing],
            )?;
            // A later pass would find holes where workgroups were left out.
            if !is_complete {
                break;
            }
        }
        let result = self.result_buffer();
        let undefined = undefined.hazards(result, |offset| self.element(result, offset).is_some());
        let hazards =
            [barriers.hazards.all, races.hazards.all, undefined, strays.hazards.all].concat();
        Ok(Inspection { hazards, printed: printing.lines, is_complete, subgroup_size })
    }

    /// Whether a user's kernel computes this layer by Winograd's method. It spoils the results.
    pub fn is_winograd(&mut self) -> bool {
        let may_be = self.kernel.path().and(for_winograd(self.op, self.precision));
        let Some(weights) = may_be.and(self.buffer_of(Role::Weights)) else { return false };
        let rule = Transforms { weights, bias: self.buffer_of(Role::Bias), is_found: false };
        let mut transforms = Flow::new(rule, self.buffers.len());
        self.passes().any(|pass| {
            self.max_work = self.work + WORK_TO_FIND_TRANSFORMS;
            let ran = self.code(pass).and_then(|code| self.run(&code, &mut [&mut transforms]));
            ran.is_ok() && transforms.rule.is_found
        })
    }
}
