//! Times a whole network.

use std::time::Duration;

use super::BenchError;
use crate::compute::engine::{Engine, EngineError, Job, RunMode, Snapshot, SpotCheck, Timing};
use crate::compute::gpu::Gpu;
use crate::compute::graph::{Graph, NodeId};
use crate::compute::tuning::tune_graph;
use crate::math::tensor::Tensor;

pub struct NetworkTimes {
    /// The median GPU time from the start of the first pass to the end of the last.
    pub whole: Duration,
    /// The worst of each node's check against the reference, in the last run that was timed.
    pub check: SpotCheck,
    /// With each node timed by itself.
    pub each: Snapshot,
}

impl NetworkTimes {
    /// On a random input that is already on the GPU.
    pub fn measure(engine: &mut Engine, graph: Graph) -> Result<Self, BenchError> {
        tune_graph(engine.gpu(), &engine.target, &graph)?;
        let input = Tensor::random(graph.shape(NodeId::INPUT), 0);
        let job = Job::new(graph, input);
        // This also compiles every shader, so that the allowance is spent on timing.
        engine.run_mode = RunMode::Benchmark { repeats: 1 };
        engine.run(&job)?;
        let (whole, snapshot) = engine.time(&Job { timing: Timing::Whole, ..job.clone() })?;
        let check = worst_check(engine.gpu(), &snapshot)?;
        drop(snapshot);
        Ok(Self { whole, check, each: engine.time(&job)?.1 })
    }
}

pub(super) fn worst_check(gpu: &Gpu, snapshot: &Snapshot) -> Result<SpotCheck, EngineError> {
    let mut worst = SpotCheck::judge(snapshot.graph.precision, []);
    for (id, _) in snapshot.graph.nodes() {
        let check = snapshot.spot_check(gpu, id, 3)?;
        if (!check.passed, check.worst) > (!worst.passed, worst.worst) {
            worst = check;
        }
    }
    Ok(worst)
}
