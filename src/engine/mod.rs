//! Runs a graph on a frame. The window, the command line and the tests all come this way.

mod atlas;
mod constants;
mod memory;
mod recorder;
mod snapshot;
mod spot_check;
mod statistics;
mod value;

use std::sync::Arc;
use std::time::Instant;

pub use atlas::{Atlas, AtlasRequest, Colouring, Marks, Ramp, TileRequest};
use constants::Constants;
pub use memory::{Memory, MemoryBand};
use recorder::Recorder;
pub use snapshot::{Output, Snapshot};
pub use spot_check::{SpotCheck, sample_indices};
pub use statistics::{BINS, Histogram, HistogramRequest, Summary};
pub use value::Value;

use crate::gpu::{Gpu, GpuError};
use crate::graph::{Graph, Node, NodeId};
use crate::kernel::{Class, Form, Kernel, Target};
use crate::plan::{self, Plan, PlanError, Settings};
use crate::reference::{self, Exact};
use crate::shader::Shader;
use crate::tensor::Frame;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Gpu(#[from] GpuError),
    #[error("cancelled")]
    Cancelled,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub graph: Arc<Graph>,
    pub frame: Frame,
    /// The node whose operands are kept, as they lie in memory.
    pub inspect: Option<NodeId>,
}

/// What the engine puts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The time to one result: specialise only a layer large enough to repay the compiler.
    Once,
    /// The window: never wait for a specialised shader, and submit work in short slices.
    Interactive,
    /// The kernels' own time: always specialise, reuse nothing, and time this many runs of each.
    Benchmark { repeats: usize },
}

/// Told the share of a job that is done; answers whether to go on.
pub type Progress<'a> = &'a (dyn Fn(f32) -> bool + Sync);

pub struct Engine {
    gpu: Arc<Gpu>,
    pub target: Target,
    pub pace: Pace,
    constants: Constants,
    /// Whatever in it is still right is not computed again.
    last: Option<Snapshot>,
}

impl Job {
    pub fn new(graph: Graph, frame: impl Into<Frame>) -> Self {
        Self { graph: Arc::new(graph), frame: frame.into(), inspect: None }
    }
}

impl Engine {
    pub fn new(gpu: Arc<Gpu>, pace: Pace) -> Self {
        Self { target: gpu.target.clone(), gpu, pace, constants: Constants::default(), last: None }
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    pub fn run(&mut self, job: &Job) -> Result<Snapshot, EngineError> {
        self.run_with(job, &|_| true)
    }

    /// # Panics
    /// If the graph was built for another shape than the frame has.
    pub fn run_with(&mut self, job: &Job, progress: Progress) -> Result<Snapshot, EngineError> {
        assert_eq!(job.graph.shape(NodeId::INPUT), job.frame.shape());
        plan::check(&job.graph, &self.target)?;
        let gpu = self.gpu.clone();
        let snapshot = gpu.scoped(|| self.compute(&gpu, job, progress))?;
        self.last = Some(snapshot.clone());
        self.constants.forget_unused(&job.graph);
        gpu.trim();
        Ok(snapshot)
    }

    fn compute(
        &mut self,
        gpu: &Gpu,
        job: &Job,
        progress: Progress,
    ) -> Result<Snapshot, EngineError> {
        let Job { graph, frame, inspect } = job;
        let repeats = if let Pace::Benchmark { repeats } = self.pace { repeats } else { 1 };
        let total = graph.nodes().map(|(_, node)| node.op.operations()).sum();
        let mut recorder = Recorder::new(gpu, self.max_operations(), repeats, total, progress);

        let last = self.last.as_ref().filter(|last| last.graph.precision == graph.precision);
        let input = match last.filter(|last| last.frame.is(frame)) {
            Some(last) => last.value(NodeId::INPUT).clone(),
            None => Value::upload(gpu, recorder.batch(), frame, graph.precision, &self.target)?,
        };
        let mut outputs = vec![Output::new(input)];

        for (id, node) in graph.nodes() {
            let inspected = *inspect == Some(id);
            let inputs: Vec<_> = node.inputs.iter().map(|id| &outputs[id.0].value).collect();
            let earlier = last.and_then(|last| last.find(node, &inputs));
            if let Some(earlier) = earlier.filter(|earlier| self.can_reuse(earlier, inspected)) {
                outputs.push(earlier.clone());
                continue;
            }
            let (plan, awaited) = self.plan(node, inputs[0], inspected)?;
            let output = match plan {
                Plan::Gpu(bands) => {
                    recorder.layer(id, node, inputs[0], &bands, inspected, &mut self.constants)?
                }
                Plan::Cpu => self.run_reference(node, inputs[0], &mut recorder)?,
            };
            outputs.push(Output { awaited, ..output });
        }

        for (id, time) in recorder.finish()? {
            *outputs[id.0].time.get_or_insert_default() += time;
        }
        Ok(Snapshot { graph: graph.clone(), frame: frame.clone(), outputs })
    }

    fn can_reuse(&self, output: &Output, inspected: bool) -> bool {
        let awaited = &output.awaited;
        let can_improve =
            !awaited.is_empty() && awaited.iter().all(|shader| self.gpu.is_compiled(shader));
        let is_timed = matches!(self.pace, Pace::Benchmark { .. });
        !can_improve && !is_timed && (!inspected || output.memory.is_some())
    }

    fn max_operations(&self) -> usize {
        // Even with nobody watching, systems reset a GPU that is busy for two seconds.
        let frames = if self.pace == Pace::Interactive { 1 } else { 100 };
        self.target.operations_per_frame() * frames
    }

    /// Also gives the specialised shaders that the plan had to do without.
    fn plan(
        &self,
        node: &Node,
        input: &Value,
        poison: bool,
    ) -> Result<(Plan, Vec<Shader>), PlanError> {
        let (target, max_operations) = (&self.target, self.max_operations());
        let plan = |form| {
            let settings =
                Settings { target, precision: input.precision(), form, max_operations, poison };
            plan::layer(node, &input.bands(), settings)
        };
        let repays = target.class == Class::Software
            && node.op.operations() > 10 * target.operations_per_frame();
        if node.kernel != Kernel::Auto || (self.pace == Pace::Once && !repays) {
            return Ok((plan(Form::General)?, Vec::new()));
        }
        let specialised = plan(Form::Specialised)?;
        let mut awaited: Vec<_> =
            specialised.shaders().filter(|s| !self.gpu.is_compiled(s)).cloned().collect();
        awaited.dedup();
        if self.pace == Pace::Interactive && !awaited.is_empty() {
            return Ok((plan(Form::General)?, awaited));
        }
        Ok((specialised, Vec::new()))
    }

    fn run_reference(
        &self,
        node: &Node,
        input: &Value,
        recorder: &mut Recorder,
    ) -> Result<Output, EngineError> {
        recorder.flush()?;
        let (tensor, start) = (input.read(&self.gpu)?, Instant::now());
        let stop = recorder.stop_signal();
        let result = reference::whole(node.op.output(), |at| {
            if stop(at.x == 0) {
                Exact::copied(0.0)
            } else {
                reference::op_at(&node.op, at, |i| tensor[i])
            }
        });
        if stop(true) {
            return Err(EngineError::Cancelled);
        }
        let time = Some(start.elapsed());
        let value = Value::upload(
            &self.gpu,
            recorder.batch(),
            &result.into(),
            input.precision(),
            &self.target,
        )?;
        Ok(Output { time, ..Output::new(value) })
    }
}
