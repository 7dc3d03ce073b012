//! What a kernel computes, rightly or wrongly.

pub(crate) mod hypothesis;
pub(crate) mod integers;
pub(crate) mod line;
pub(crate) mod moves;
pub(crate) mod remap;
pub(crate) mod subject;
pub(crate) mod summation;
pub(crate) mod sums;
pub(crate) mod terms;
