//! Benchmarks. `docs/performance.md` has the method and the results.

mod choice;
mod contest;
mod explain;
mod frames;
mod layers;
mod network;

pub use choice::LayerChoice;
pub use contest::{Contest, Entry};
pub use explain::ExplainCase;
pub use frames::{FrameCase, FrameTimes};
pub use layers::{BenchError, Imagery, Measurement, SeededWorkload, WORKLOADS, Workload};
pub use network::NetworkTimes;
