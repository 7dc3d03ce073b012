//! What the checks find, as plain data.

use super::code::{Access, Event, Lane, Place, Site, Space};
use super::machine::MachineState;

/// What an access is to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub space: Space,
    /// Of a buffer, image or workgroup variable.
    pub memory: Option<usize>,
    /// As the source has it, such as `tile[12]`.
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hazard {
    DivergentBarrier {
        barrier: Event,
        /// An invocation that does not reach it, at the branch that took it elsewhere.
        absent: Event,
        arrived: usize,
        of: usize,
    },
    /// Nothing orders two accesses to one byte, and one of them writes.
    Race {
        location: Location,
        offset: usize,
        accesses: [(Access, Event); 2],
        /// There was a barrier between them, but not one that orders these two.
        has_weak_barrier: bool,
    },
    Stray {
        location: Location,
        access: Access,
        event: Event,
        /// The first subscript that is out of range, and its range.
        index: i32,
        length: u32,
    },
    /// A value that nobody wrote has an effect.
    Undefined {
        location: Location,
        cause: UndefinedCause,
        read: Event,
        effect: Consequence,
        used: Event,
    },
}

/// Why a value is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UndefinedCause {
    NeverWritten,
    StrayRead,
    /// A shuffle named a lane that takes no part.
    IdleLane,
    /// A division by zero, a remainder of a negative number, or a shift by 32 or more.
    Arithmetic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consequence {
    Output,
    Address,
    Branch,
}

impl Location {
    pub fn of(state: &MachineState, place: &Place, lane: Lane) -> Self {
        let variable = state.variable(place);
        let memory = (variable.space != Space::Private).then_some(variable.home);
        Self { space: variable.space, memory, label: state.label(place, lane) }
    }
}

impl Hazard {
    /// The places in the source that it is about.
    pub fn events(&self) -> Vec<Event> {
        match *self {
            Self::Stray { event, .. } => vec![event],
            Self::DivergentBarrier { barrier, absent, .. } => vec![barrier, absent],
            Self::Race { accesses, .. } => accesses.map(|(_, event)| event).into(),
            Self::Undefined { read, used, .. } => vec![read, used],
        }
    }
}

/// The first hazard for each site or pair of sites, in the order in which they were found.
#[derive(Default)]
pub struct Hazards {
    seen: Vec<(usize, [Site; 2])>,
    pub all: Vec<Hazard>,
}

impl Hazards {
    pub fn add(&mut self, state: &MachineState, sites: [Site; 2], hazard: impl FnOnce() -> Hazard) {
        const MAX_HAZARDS: usize = 64;
        let key = (state.code.pass, sites);
        if self.seen.len() < MAX_HAZARDS && !self.seen.contains(&key) {
            self.seen.push(key);
            self.all.push(hazard());
        }
    }
}
