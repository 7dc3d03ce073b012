//! What a kernel really applied, read from its dump.

pub(crate) mod activation;
pub(crate) mod filters;
pub(crate) mod input;
pub(crate) mod least_squares;
pub(crate) mod moves;
pub(crate) mod scaling;
