//! Looks inside a kernel as it runs in the simulator: one invocation line by line, one workgroup's
//! memory barrier by barrier, and how well each line uses memory.

mod invocation;
mod lineage;
mod memory_table;
mod memory_use;
mod running;
mod sum;
mod text;
mod workgroup;
mod writers;

pub use invocation::{InvocationTrace, OperandElement, TraceError, TraceEvent, TraceStep};
pub use memory_use::{AccessId, LineUse, MemoryUse};
pub use running::{RunningLayer, TracedOutput};
pub use sum::{TracedSum, TracedTerm};
pub use workgroup::{Collision, WorkgroupArray, WorkgroupTrace};
