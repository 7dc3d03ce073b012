//! Dumps as files hold them, and the ways to read one as a tensor.

pub(crate) mod file;
pub(crate) mod printed;
pub(crate) mod reading;
pub(crate) mod refusal;
pub(crate) mod roles;
