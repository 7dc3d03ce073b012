//! Runs batch after batch through one graph. Each is uploaded, computed and read back in one
//! submission, which is not waited for until the next has been queued.

use std::sync::Arc;

use rayon::prelude::*;

use super::plans::PlanRequest;
use super::recorder::{Recorded, Recorder};
use super::{Engine, EngineError, Timing, Value};
use crate::base::progress::Progress;
use crate::compute::gpu::{Download, Gpu, GpuError};
use crate::compute::graph::{Graph, NodeId};
use crate::compute::plan;
use crate::math::tensor::{Frame, Tensor};

/// A batch in the GPU's queue.
pub struct Queued {
    graph: Arc<Graph>,
    values: Vec<Arc<Value>>,
    recorded: Recorded,
}

/// A result that has been computed. Unpacking it is left to whichever thread has the time.
pub struct Fetched {
    value: Arc<Value>,
    download: Option<Download>,
}

impl Engine {
    /// Compiles the shaders of `graph` on all cores, where running it would take them one by one.
    pub fn prepare(&mut self, graph: &Graph) -> Result<(), EngineError> {
        let mut shaders = Vec::new();
        for (id, node) in graph.nodes() {
            let stored = |&id| plan::storage(graph.shape(id), graph.precision, &self.target);
            let request = PlanRequest {
                node: node.clone(),
                inputs: node.inputs.iter().map(stored).collect::<Result<_, _>>()?,
                target: self.target.clone(),
                precision: graph.precision,
                run_mode: self.run_mode.without_repeats(),
                poison: false,
            };
            for shader in self.plans.get(&self.gpu, id, request)?.plan.shaders() {
                if !shaders.contains(shader) {
                    shaders.push(shader.clone());
                }
            }
        }
        // One that fails is reported when it is run.
        shaders.par_iter().for_each(|shader| drop(self.gpu.compile(shader)));
        Ok(())
    }

    /// `frames` are all of one shape, and together they are the graph's input.
    pub fn queue(
        &mut self,
        graph: &Arc<Graph>,
        frames: &[Frame],
        wanted: &[NodeId],
        progress: &Progress,
    ) -> Result<Queued, EngineError> {
        plan::check(graph, &self.target)?;
        self.scoped(|engine, gpu| {
            let mut recorder = Recorder::new(gpu, Timing::Whole, 1, 1, progress);
            let batch = recorder.batch();
            let input = Value::upload_all(gpu, batch, frames, graph.precision, &engine.target)?;
            assert_eq!(graph.shape(NodeId::INPUT), input.shape());
            let outputs = engine.run_nodes(&mut recorder, graph, input, None, None)?;
            let values: Vec<_> = wanted.iter().map(|id| outputs[id.0].value.clone()).collect();
            for buffer in values.iter().filter_map(|value| value.only_buffer()) {
                recorder.batch().download(buffer);
            }
            Ok(Queued { graph: graph.clone(), values, recorded: recorder.submit()? })
        })
    }

    /// For a graph whose input is on the device, such as its own last result. The result can be
    /// the input of the next before this one has been collected.
    pub fn queue_on(
        &mut self,
        graph: &Arc<Graph>,
        input: &Arc<Value>,
        progress: &Progress,
    ) -> Result<(Arc<Value>, Queued), EngineError> {
        assert_eq!(graph.shape(NodeId::INPUT), input.shape());
        plan::check(graph, &self.target)?;
        self.scoped(|engine, gpu| {
            let mut recorder = Recorder::new(gpu, Timing::Whole, 1, 1, progress);
            let mut outputs = engine.run_nodes(&mut recorder, graph, input.clone(), None, None)?;
            let result = outputs.swap_remove(graph.last().0).value;
            let (graph, recorded) = (graph.clone(), recorder.submit()?);
            Ok((result, Queued { graph, values: Vec::new(), recorded }))
        })
    }

    /// Waits for a batch, and gives the results that were wanted of it.
    pub fn collect(&mut self, queued: Queued) -> Result<Vec<Fetched>, EngineError> {
        let Queued { graph, values, recorded } = queued;
        let (finished, _) = self.scoped(|_, gpu| Ok(recorded.wait(gpu)?))?;
        self.constants.forget_unused(&graph, &self.spared);
        self.gpu.trim();
        let mut downloads = finished.downloads.into_iter();
        let fetched = |value: Arc<Value>| {
            let download = value.only_buffer().and_then(|_| downloads.next());
            Fetched { value, download }
        };
        Ok(values.into_iter().map(fetched).collect())
    }
}

impl Fetched {
    pub fn into_tensor(self, gpu: &Gpu) -> Result<Tensor, GpuError> {
        match self.download {
            Some(bytes) => Ok(self.value.unpack(&bytes)),
            None => gpu.scoped(|| self.value.read(gpu)),
        }
    }
}
