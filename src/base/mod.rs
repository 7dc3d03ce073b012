//! Files, child processes, threads, and progress with cancellation.

pub mod cache;
pub mod embedded;
pub mod files;
pub mod names;
pub mod process;
pub mod progress;
pub mod worker;
