//! The faults that have a name, and the exact ways to have each.

pub(crate) mod catalogue;
pub(crate) mod fault;
pub(crate) mod mistake;
pub(crate) mod wording;
