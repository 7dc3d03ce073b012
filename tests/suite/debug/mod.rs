//! What lies behind the Debug workspace.

mod casting;
mod convert;
mod gallery;
mod memory;
