//! Runs a graph on a frame. The window, the command line and the tests all come this way.

mod atlas;
mod constants;
mod flat;
mod gather;
mod memory;
mod native;
mod on_host;
mod pieces;
mod plans;
mod queue;
mod recorder;
mod snapshot;
mod spot_check;
mod statistics;
mod timing;
mod value;

use std::sync::Arc;
use std::time::Instant;

pub use atlas::{Atlas, AtlasRequest, Colouring, Marks, Ramp, TileRequest};
use constants::Constants;
pub use flat::{Flat, FlatId};
pub use gather::{GatherTable, Gathered, Origin};
pub use memory::{Memory, MemoryBand};
use plans::{PlanRequest, Planned, Plans, has_arrived};
pub use queue::{Fetched, Queued};
use recorder::{Recorded, Recorder};
pub use snapshot::{Output, Snapshot};
pub use spot_check::{SpotCheck, for_winograd, sample_indices, standard};
pub use statistics::{BINS, Histogram, Ranges, Summary};
pub use value::Value;

use crate::base::progress::{Cancelled, Progress};
use crate::compute::gpu::{Batch, Finished, Gpu, GpuError};
use crate::compute::graph::{Graph, Node, NodeId};
use crate::compute::kernel::{Kernel, Target};
use crate::compute::plan::{self, Plan, PlanError};
use crate::math::budget;
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Frame, Tensor};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Gpu(#[from] GpuError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

#[derive(Clone, Debug)]
pub struct Job {
    pub graph: Arc<Graph>,
    pub frame: Frame,
    /// The node whose operands are kept, as they lie in memory.
    pub inspect: Option<NodeId>,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Each node has its own time.
    Layers,
    /// Kernels that follow one another are timed as one, from the first to the last, and the time
    /// is given to the last.
    Whole,
}

/// What the engine puts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// The time to one result. A layer is specialised only once its work repays the compiler.
    Once,
    /// The window: never wait for a specialised shader, and submit work in short slices.
    Interactive,
    /// The kernels' own time: always specialise, reuse nothing, and time this many runs of each.
    Benchmark { repeats: usize },
}

pub struct Engine {
    gpu: Arc<Gpu>,
    pub target: Target,
    pub run_mode: RunMode,
    /// Constants that stay on the device even while a graph does not use them.
    pub spared: Vec<Arc<Tensor>>,
    constants: Constants,
    plans: Plans,
    /// Whatever in it is still right is not computed again.
    last: Option<Snapshot>,
}

/// A job whose last submission is in the queue. It has no result before [`Engine::finish`].
pub struct Started {
    snapshot: Snapshot,
    recorded: Recorded,
    /// Whether a like job may be queued behind it: that is quick, and there is memory for both.
    pub can_overlap: bool,
    began: Instant,
}

impl Job {
    pub fn new(graph: Graph, frame: impl Into<Frame>) -> Self {
        Self::shared(Arc::new(graph), frame.into())
    }

    pub fn shared(graph: Arc<Graph>, frame: Frame) -> Self {
        Self { graph, frame, inspect: None, timing: Timing::Layers }
    }
}

impl RunMode {
    /// The same as far as a plan can tell.
    fn without_repeats(self) -> Self {
        if let Self::Benchmark { .. } = self { Self::Benchmark { repeats: 1 } } else { self }
    }

    /// Between two reports of progress. [`Target::max_cost`] bounds a submission at any pace.
    fn max_operations(self, target: &Target) -> usize {
        let frames = if self == Self::Interactive { 1 } else { 100 };
        target.operations_per_frame() * frames
    }
}

impl Engine {
    pub fn new(gpu: Arc<Gpu>, run_mode: RunMode) -> Self {
        let (constants, plans) = Default::default();
        let mut target = gpu.target.clone();
        if run_mode == RunMode::Interactive {
            // The last results stay on screen while the next are made.
            target = target.sharing_memory(budget::machine_memory() / 3);
        }
        Self { target, gpu, run_mode, spared: Vec::new(), constants, plans, last: None }
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    /// What the next job may reuse.
    pub fn last(&self) -> Option<&Snapshot> {
        self.last.as_ref()
    }

    /// Lets the next job reuse the results of another engine on the same device.
    pub fn adopt(&mut self, snapshot: &Snapshot) {
        self.last = Some(snapshot.clone());
    }

    pub fn run(&mut self, job: &Job) -> Result<Snapshot, EngineError> {
        self.run_with(job, &Progress::default())
    }

    pub fn run_with(&mut self, job: &Job, progress: &Progress) -> Result<Snapshot, EngineError> {
        let (started, ()) = self.start(job, progress, |_, _| Ok(()))?;
        Ok(self.finish(started)?.0)
    }

    /// Does not wait for the job's last submission, to which `ask` can add work on the results.
    ///
    /// # Panics
    /// If the graph was built for another shape than the frame has.
    pub fn start<T>(
        &mut self,
        job: &Job,
        progress: &Progress,
        ask: impl FnOnce(&Snapshot, &mut Batch) -> Result<T, GpuError>,
    ) -> Result<(Started, T), EngineError> {
        assert_eq!(job.graph.shape(NodeId::INPUT), job.frame.shape());
        plan::check(&job.graph, &self.target)?;
        let repeats = if let RunMode::Benchmark { repeats } = self.run_mode { repeats } else { 1 };
        let total = job.graph.nodes().map(|(_, node)| node.op.operations()).sum();
        let began = Instant::now();
        self.scoped(|engine, gpu| {
            let mut recorder = Recorder::new(gpu, job.timing, repeats, total, progress);
            let snapshot = engine.compute(gpu, job, &mut recorder)?;
            recorder.time_queued()?;
            let asked = ask(&snapshot, recorder.batch())?;
            let recorded = recorder.submit()?;
            let bytes: usize = snapshot.outputs.iter().map(|output| output.value.bytes()).sum();
            let is_small = bytes <= engine.target.memory_budget / 12;
            let can_overlap = recorded.is_one_submission && is_small;
            Ok((Started { snapshot, recorded, can_overlap, began }, asked))
        })
    }

    /// Waits for a job, and also gives what was read back with it. Only a job that is known to have
    /// run is kept for later ones to reuse.
    pub fn finish(&mut self, started: Started) -> Result<(Snapshot, Finished), EngineError> {
        let Started { mut snapshot, recorded, began, .. } = started;
        let (finished, times) = self.scoped(|_, gpu| Ok(recorded.wait(gpu)?))?;
        for (id, time) in times {
            *snapshot.outputs[id.0].time.get_or_insert_default() += time;
        }
        log::debug!("ran a graph on a {} frame in {:.1?}", snapshot.frame.shape(), began.elapsed());
        self.last = Some(snapshot.clone());
        self.constants.forget_unused(&snapshot.graph, &self.spared);
        self.plans.forget_after(snapshot.graph.last());
        self.gpu.trim();
        Ok((snapshot, finished))
    }

    fn scoped<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &Gpu) -> Result<T, EngineError>,
    ) -> Result<T, EngineError> {
        let gpu = self.gpu.clone();
        let result = gpu.scoped(|| work(self, &gpu));
        if let Err(EngineError::Gpu(_)) = result {
            // Some of them may never have been allocated.
            self.constants = Constants::default();
        }
        result
    }

    fn compute(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        recorder: &mut Recorder,
    ) -> Result<Snapshot, EngineError> {
        let Job { graph, frame, inspect, .. } = job;
        let last = self.last.clone().filter(|last| last.graph.precision == graph.precision);
        let last = last.as_ref();
        let input = match last.filter(|last| last.frame.is(frame)) {
            Some(last) => last.value(NodeId::INPUT).clone(),
            None => Value::upload(gpu, recorder.batch(), frame, graph.precision, &self.target)?,
        };
        let outputs = self.run_nodes(recorder, graph, input, *inspect, last)?;
        Ok(Snapshot { graph: graph.clone(), frame: frame.clone(), outputs })
    }

    /// The result of a graph whose input is on the GPU already. Nothing is reused or kept.
    pub fn run_on(&mut self, graph: &Graph, input: &Arc<Value>) -> Result<Arc<Value>, EngineError> {
        assert_eq!(graph.shape(NodeId::INPUT), input.shape());
        plan::check(graph, &self.target)?;
        let gpu = self.gpu.clone();
        let unwatched = Progress::default();
        let mut recorder = Recorder::new(&gpu, Timing::Whole, 1, 1, &unwatched);
        let mut outputs = self.run_nodes(&mut recorder, graph, input.clone(), None, None)?;
        recorder.submit()?.wait(&gpu)?;
        Ok(outputs.swap_remove(graph.last().0).value)
    }

    /// One operation on values that are on the GPU already, such as the results of two jobs.
    pub fn combine(&mut self, op: Op, inputs: &[&Arc<Value>]) -> Result<Arc<Value>, EngineError> {
        // No node has the input's number, so the plan that is kept under it displaces none.
        let id = NodeId::INPUT;
        let node = Node {
            name: "combined".into(),
            op,
            kernel: Kernel::Auto,
            inputs: vec![id; inputs.len()],
        };
        self.scoped(|engine, gpu| {
            let unwatched = Progress::default();
            let mut recorder = Recorder::new(gpu, Timing::Whole, 1, 1, &unwatched);
            let output = engine.record(&mut recorder, (id, &node), inputs, false)?;
            recorder.submit()?.wait(gpu)?;
            Ok(output.value)
        })
    }

    fn run_nodes(
        &mut self,
        recorder: &mut Recorder,
        graph: &Graph,
        input: Arc<Value>,
        inspect: Option<NodeId>,
        last: Option<&Snapshot>,
    ) -> Result<Vec<Output>, EngineError> {
        let mut outputs = vec![Output::new(input)];

        for (id, node) in graph.nodes() {
            let inspected = inspect == Some(id);
            let inputs: Vec<_> = node.inputs.iter().map(|id| &outputs[id.0].value).collect();
            let earlier = last.and_then(|last| last.find(node, &inputs));
            if let Some(earlier) = earlier.filter(|earlier| self.can_reuse(earlier, inspected)) {
                outputs.push(earlier.clone());
                continue;
            }
            let mut output = self.record(recorder, (id, node), &inputs, inspected)?;
            // `auto` was run again only to be inspected. It gave the same values, so what follows stands.
            if let Some(same) = earlier
                .filter(|earlier| node.kernel == Kernel::Auto && self.can_reuse(earlier, false))
            {
                output.value = same.value.clone();
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    fn record(
        &mut self,
        recorder: &mut Recorder,
        (id, node): (NodeId, &Node),
        inputs: &[&Arc<Value>],
        inspected: bool,
    ) -> Result<Output, EngineError> {
        let request = PlanRequest {
            node: node.clone(),
            inputs: inputs.iter().map(|input| input.bands()).collect(),
            target: self.target.clone(),
            precision: inputs[0].precision(),
            run_mode: self.run_mode.without_repeats(),
            poison: inspected,
        };
        let Planned { plan, awaited } = self.plans.get(&self.gpu, id, request)?;
        let output = match &*plan {
            Plan::Gpu(bands) => {
                recorder.layer(id, node, inputs, bands, inspected, &mut self.constants)?
            }
            Plan::Native(plan) => self.run_native(recorder, (id, node), inputs, plan)?,
            Plan::Cpu => self.run_reference(node, inputs, recorder)?,
        };
        Ok(Output { awaited, ..output })
    }

    fn can_reuse(&self, output: &Output, inspected: bool) -> bool {
        let can_improve = has_arrived(&self.gpu, &output.awaited);
        let is_timed = matches!(self.run_mode, RunMode::Benchmark { .. });
        !can_improve && !is_timed && (!inspected || output.memory.is_some())
    }

    fn run_reference(
        &self,
        node: &Node,
        inputs: &[&Arc<Value>],
        recorder: &mut Recorder,
    ) -> Result<Output, EngineError> {
        recorder.flush()?;
        let tensors = inputs.iter().map(|input| input.read(&self.gpu));
        let (tensors, start) = (tensors.collect::<Result<Vec<_>, _>>()?, Instant::now());
        let tensors: Vec<_> = tensors.iter().collect();
        let result =
            reference::stored(&node.op, &tensors, inputs[0].precision(), recorder.progress)?;
        let time = Some(start.elapsed());
        let value = Value::upload(
            &self.gpu,
            recorder.batch(),
            &result.into(),
            inputs[0].precision(),
            &self.target,
        )?;
        Ok(Output { time, ..Output::new(value) })
    }
}
