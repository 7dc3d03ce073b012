//! What lies behind the Debug workspace.

mod casting;
mod convert;
mod gallery;
mod memory;

pub use memory::unwritten_by_half_the_workgroups;
