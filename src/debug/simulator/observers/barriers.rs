//! Finds barriers that not every invocation reaches.

use naga::Barrier;

use crate::debug::simulator::code::{Instruction, Opcode, Site};
use crate::debug::simulator::hazard::{Hazard, Hazards};
use crate::debug::simulator::machine::{MachineState, Observer};

#[derive(Default)]
pub struct Barriers {
    pub hazards: Hazards,
    /// For each lane, the last branch at which it parted from others.
    partings: Vec<Site>,
}

impl Observer for Barriers {
    fn start_dispatch(&mut self, state: &MachineState) {
        self.partings = vec![Site::default(); state.code.grid.lanes()];
    }

    fn step(&mut self, state: &MachineState, &Instruction { site, ref action }: &Instruction) {
        match *action {
            Opcode::If { condition, .. } if state.unanimous(condition).is_none() => {
                for &lane in &state.active {
                    self.partings[lane] = site;
                }
            }
            // A subgroup's barrier waits only for the lanes that are active.
            Opcode::Barrier { orders, waits: true } if !orders.contains(Barrier::SUB_GROUP) => {
                let (arrived, of) = (state.active.len(), self.partings.len());
                if arrived < of {
                    self.hazards.add(state, [site; 2], || {
                        let absent =
                            (0..of).find(|&lane| !state.is_active(lane)).expect("one is idle");
                        let barrier = state.event(site, state.active[0]);
                        let absent = state.event(self.partings[absent], absent);
                        Hazard::DivergentBarrier { barrier, absent, arrived, of }
                    });
                }
            }
            _ => {}
        }
    }
}
