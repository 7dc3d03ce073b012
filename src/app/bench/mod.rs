//! Benchmarks. `docs/performance.md` has the method and the results.

mod frames;
mod layers;
mod network;

pub use frames::{FrameCase, FrameTimes};
pub use layers::{BenchError, Measurement, SeededWorkload, WORKLOADS, Workload};
pub use network::NetworkTimes;
