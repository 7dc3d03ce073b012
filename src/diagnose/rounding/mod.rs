//! What the arithmetic of a right kernel may do to its output.

pub(crate) mod arithmetic;
pub(crate) mod bounds;
pub(crate) mod inference;
pub(crate) mod int8;
pub(crate) mod partial_sums;
pub(crate) mod residuals;
pub(crate) mod steps;
pub(crate) mod winograd;
