//! convscope shows what a convolution does. `docs/architecture.md` is the map of these modules.

pub mod bench;
pub mod check;
pub mod cli;
pub mod conv;
pub mod diagnose;
pub mod display;
pub mod engine;
pub mod export;
pub mod files;
pub mod filter;
pub mod gpu;
pub mod graph;
pub mod import;
pub mod kernel;
pub mod layout;
pub mod network;
pub mod op;
pub mod plan;
pub mod reference;
pub mod scene;
pub mod shader;
pub mod showing;
pub mod source;
pub mod tensor;
pub mod ui;
pub mod worker;
