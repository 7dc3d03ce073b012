//! Files, child processes, threads, progress with cancellation, and wording.

pub mod cache;
pub mod embedded;
pub mod files;
pub mod names;
pub mod process;
pub mod progress;
pub mod wording;
pub mod worker;
