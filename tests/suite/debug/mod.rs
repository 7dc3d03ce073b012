//! What lies behind the Debug workspace.

mod convert;
mod file_roles;
mod gallery;
mod inquiry;
mod memory;

pub use memory::unwritten_by_half_the_workgroups;
