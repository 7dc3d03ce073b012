//! Running a kernel or an engine against the reference, to find what is wrong with it.

pub mod check;
pub mod compare;
pub mod gallery;
