//! Files, child processes and threads.

pub mod files;
pub mod names;
pub mod process;
pub mod worker;
