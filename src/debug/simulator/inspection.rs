//! Runs a whole layer under every check.

use super::hazard::Hazard;
use super::observers::{Barriers, Flow, Printed, Printing, Races, Strays, Undefined};
use super::simulation::{Simulation, SimulationError};
use crate::compute::kernel::Role;

pub struct Inspection {
    pub hazards: Vec<Hazard>,
    /// The first thousand lines from `debugPrintfEXT`.
    pub printed: Vec<Printed>,
    /// Whether every workgroup of every pass ran.
    pub is_complete: bool,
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
        for pass in self.passes() {
            let code = self.code(pass)?;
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
        Ok(Inspection { hazards, printed: printing.lines, is_complete })
    }
}
