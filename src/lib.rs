//! convscope shows what a convolution does. `docs/architecture.md` is the map of these modules.

pub mod bench;
pub mod cli;
pub mod conv;
pub mod diagnose;
pub mod engine;
pub mod gpu;
pub mod graph;
pub mod kernel;
pub mod layout;
pub mod op;
pub mod plan;
pub mod reference;
pub mod shader;
pub mod source;
pub mod tensor;
pub mod worker;
