//! Running a kernel or an engine against the reference, to find what is wrong with it.

pub mod check;
pub mod compare;
pub mod compared;
pub mod gallery;
pub mod inquiry;
pub mod memory;
pub mod simulator;
pub mod trace;
pub mod verdict_card;
