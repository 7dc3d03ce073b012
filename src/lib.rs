//! convscope shows what a convolution does. `docs/architecture.md` is the map of these modules.

pub mod conv;
pub mod layout;
pub mod reference;
pub mod tensor;
