//! From a graph to its values on the GPU: shaders, kernels, plans, the device, the engine and tuning.

pub mod engine;
pub mod gpu;
pub mod graph;
pub mod kernel;
pub mod native;
pub mod plan;
pub mod shader;
pub mod tuning;
