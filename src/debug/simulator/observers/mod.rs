//! Each check, and each recording, watches the machine on its own.

mod barriers;
mod flow;
mod phases;
mod printing;
mod races;
mod sparse;
mod steps;
mod strays;
mod terms;
mod traffic;
mod transforms;
mod undefined;
mod writers;

pub use barriers::Barriers;
pub use flow::Flow;
pub use phases::{Phase, Phases, Touch};
pub(super) use printing::Printing;
pub use printing::{Printed, ShaderScalar};
pub use races::Races;
pub use steps::{Deed, RecordedDeed, Steps};
pub(super) use strays::Strays;
pub use terms::{Factor, Multiplication, Terms};
pub use traffic::{BANK_BYTES, BANKS, SECTOR_BYTES, SUBGROUP_LANES, Traffic, Usage};
pub(super) use transforms::Transforms;
pub(super) use undefined::Undefined;
pub(super) use writers::LastWriters;
