//! Records all that one invocation does.

use super::printing::{ShaderScalar, formatted};
use crate::debug::simulator::code::{Access, Instruction, Lane, Opcode, Site, Space};
use crate::debug::simulator::hazard::Location;
use crate::debug::simulator::machine::{MachineState, Observer};

pub struct Steps {
    /// Its workgroup and lane. While there is none, nothing is recorded.
    pub invocation: Option<(usize, Lane)>,
    pub steps: Vec<RecordedDeed>,
    /// Whether there were more than the limit.
    pub is_cut_short: bool,
    limit: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedDeed {
    pub pass: usize,
    pub site: Site,
    /// The machine's.
    pub clock: u64,
    pub deed: Deed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    /// A variable, or part of one, got a value.
    Set {
        name: String,
        values: Vec<ShaderScalar>,
    },
    /// Of any memory but the invocation's own, or else a stray one.
    Access {
        access: Access,
        location: Location,
        /// In bytes, of each scalar. A stray access has none.
        offsets: Vec<usize>,
        values: Vec<ShaderScalar>,
    },
    Branch(bool),
    Barrier,
    Print(String),
}

impl Steps {
    pub fn new(limit: usize) -> Self {
        Self { invocation: None, steps: Vec::new(), is_cut_short: false, limit }
    }
}

impl Observer for Steps {
    fn step(&mut self, state: &MachineState, Instruction { site, action }: &Instruction) {
        let own = self
            .invocation
            .filter(|&(workgroup, lane)| workgroup == state.workgroup && state.is_active(lane));
        let Some(deed) = own.and_then(|(_, lane)| deed(state, action, lane)) else { return };
        if self.steps.len() < self.limit {
            self.steps.push(RecordedDeed {
                pass: state.code.pass,
                site: *site,
                clock: state.clock,
                deed,
            });
        } else {
            self.is_cut_short = true;
        }
    }
}

fn deed(state: &MachineState, action: &Opcode, lane: Lane) -> Option<Deed> {
    match action {
        Opcode::Name { name, values } => {
            return Some(Deed::Set {
                name: name.clone(),
                values: ShaderScalar::all(state, values, lane),
            });
        }
        Opcode::Print { format, values } => {
            return Some(Deed::Print(formatted(format, &ShaderScalar::all(state, values, lane))));
        }
        Opcode::If { condition, .. } => {
            return Some(Deed::Branch(state.row(*condition)[lane] != 0));
        }
        Opcode::Barrier { waits: true, .. } => return Some(Deed::Barrier),
        _ => {}
    }
    let (access, place) = action.access()?;
    let (variable, offset) = (state.variable(place), state.offset(place, lane));
    let is_own = variable.space == Space::Private && offset.is_some();
    if is_own && (access == Access::Read || variable.name.is_empty() || place.label.is_empty()) {
        return None;
    }
    let registers =
        place.parts.iter().enumerate().map(|(i, part)| (action.register_of(i), part.scalar));
    let values = ShaderScalar::all(state, &registers.collect::<Vec<_>>(), lane);
    if is_own {
        return Some(Deed::Set { name: state.label(place, lane), values });
    }
    let offsets =
        place.parts.iter().filter_map(|part| Some(offset? + part.offset as usize)).collect();
    Some(Deed::Access { access, location: Location::of(state, place, lane), offsets, values })
}
