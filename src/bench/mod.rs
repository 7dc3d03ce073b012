//! Benchmarks. `docs/performance.md` has the method and the results.

mod frames;
mod layers;

pub use frames::{FrameCase, FrameTimes};
pub use layers::{BenchError, Measurement, Trial, WORKLOADS, Workload};
