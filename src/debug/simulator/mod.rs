//! Runs a kernel's compute shaders on the CPU, from naga's IR.
//!
//! `compile` turns a dispatch into flat [`FlatCode`], and `machine` runs that a workgroup at a time.
//! The machine checks nothing. Each check and each recording is one of the `observers`.
//! [`Simulation`] ties all this to a layer's operands and passes.

mod code;
mod compile;
mod hazard;
mod inspection;
mod machine;
mod observers;
mod operation;
mod simulation;
mod slice;
mod writers;

pub use code::{Access, DispatchGrid, Event, FlatCode, Instruction, Lane, Site, Space};
pub use compile::{BoundResource, Dispatch, Image, Unsupported};
pub use hazard::{Consequence, Hazard, Location, UndefinedCause};
pub use inspection::Inspection;
pub use machine::{Machine, MachineState, Observer};
pub use observers::{
    BANK_BYTES, BANKS, Barriers, Deed, Factor, Flow, Multiplication, Phase, Phases, Printed, Races,
    RecordedDeed, SECTOR_BYTES, SUBGROUP_LANES, ShaderScalar, Steps, Terms, Touch, Traffic, Usage,
};
pub use simulation::{Simulation, SimulationError};
pub use writers::WriterMap;
