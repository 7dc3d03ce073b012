//! Tensors, operations, memory layouts, and the f64 reference.

pub mod budget;
pub mod conv;
pub mod layout;
pub mod op;
pub mod reference;
pub(crate) mod statistics;
pub mod tensor;
pub mod tolerance;
