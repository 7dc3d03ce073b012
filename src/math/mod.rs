//! Tensors, operations, memory layouts, and the f64 reference. Nothing here knows of a GPU or a file.

pub mod conv;
pub mod layout;
pub mod op;
pub mod reference;
pub mod tensor;
pub mod tolerance;
