//! Records what happens to workgroup memory between one barrier and the next.

use naga::Barrier;

use super::printing::ShaderScalar;
use crate::debug::simulator::code::{Access, Instruction, Lane, Opcode, Site, Space};
use crate::debug::simulator::machine::{MachineState, Observer};
use crate::debug::simulator::operation::decode;

pub struct Phases {
    pub phases: Vec<Phase>,
    /// Whether there were more touches than the limit.
    pub is_cut_short: bool,
    touches_left: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phase {
    pub touches: Vec<Touch>,
    /// The barrier that ends it. The last has none.
    pub barrier: Option<Site>,
}

/// One invocation's access to one scalar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Touch {
    pub site: Site,
    pub lane: Lane,
    pub access: Access,
    pub memory: usize,
    pub offset: usize,
    /// What was read, or else what is there afterwards.
    pub value: ShaderScalar,
}

impl Phases {
    pub fn new(max_touches: usize) -> Self {
        Self { phases: vec![Phase::default()], is_cut_short: false, touches_left: max_touches }
    }
}

impl Observer for Phases {
    fn step(&mut self, state: &MachineState, &Instruction { site, ref action }: &Instruction) {
        let phase = self.phases.last_mut().expect("there is always one");
        if self.is_cut_short {
            return;
        }
        if let Opcode::Barrier { orders, waits: true } = action
            && orders.contains(Barrier::WORK_GROUP)
            && !orders.contains(Barrier::SUB_GROUP)
        {
            phase.barrier = Some(site);
            return self.phases.push(Phase::default());
        }
        let Some((access, place)) = action.access() else { return };
        let variable = state.variable(place);
        if variable.space != Space::Workgroup {
            return;
        }
        let Some(left) = self.touches_left.checked_sub(state.active.len() * place.parts.len())
        else {
            self.is_cut_short = true;
            return;
        };
        self.touches_left = left;
        for &lane in &state.active {
            let Some(start) = state.offset(place, lane) else { continue };
            for (number, part) in place.parts.iter().enumerate() {
                let (memory, offset) = (variable.home, start + part.offset as usize);
                let word = match access {
                    Access::Update => decode(&state.memory(memory)[offset..], part.scalar.width),
                    _ => state.row(action.register_of(number))[lane],
                };
                let value = ShaderScalar::new(word, part.scalar);
                phase.touches.push(Touch { site, lane, access, memory, offset, value });
            }
        }
    }
}
