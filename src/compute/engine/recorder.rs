//! Turns plans into batches, and submits one whenever it holds enough work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Constants, EngineError, Memory, MemoryBand, Output, Timing, Value};
use crate::base::progress::Progress;
use crate::compute::gpu::{Batch, Finished, Gpu, GpuError, InFlight, Resource};
use crate::compute::graph::{Node, NodeId};
use crate::compute::kernel::Pass;
use crate::compute::plan::{BandPlan, Local, PlanStep, Slot};
use crate::math::tensor::Precision;

pub(super) struct Recorder<'a> {
    gpu: &'a Gpu,
    batch: Batch<'a>,
    /// The node behind each timer of the batch.
    timed: Vec<NodeId>,
    times: Vec<(NodeId, Duration)>,
    /// Kernels that will share one timer, and the node of the last of them.
    queued: Vec<Pass<Resource>>,
    latest: NodeId,
    /// When the last native layer ended, if the driver has had no work since.
    native_end: Option<Instant>,
    timing: Timing,
    repeats: usize,
    /// The share of a submission that the batch holds.
    load: f64,
    has_waited: bool,
    /// Operations: recorded so far, and in the whole job.
    recorded: usize,
    total: usize,
    pub progress: &'a Progress<'a>,
}

/// A job's last batch, which is in the queue.
pub(super) struct Recorded {
    batch: InFlight,
    timed: Vec<NodeId>,
    times: Vec<(NodeId, Duration)>,
    repeats: usize,
    /// Whether the whole job is in it.
    pub is_one_submission: bool,
}

impl Recorded {
    /// Also gives the GPU time of each band that ran.
    pub(super) fn wait(
        mut self,
        gpu: &Gpu,
    ) -> Result<(Finished, Vec<(NodeId, Duration)>), GpuError> {
        let finished = self.batch.wait(gpu)?;
        let times = finished.times.iter().map(|&time| time / self.repeats as u32);
        self.times.extend(self.timed.into_iter().zip(times));
        Ok((finished, self.times))
    }
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        gpu: &'a Gpu,
        timing: Timing,
        repeats: usize,
        total: usize,
        progress: &'a Progress<'a>,
    ) -> Self {
        let (timed, times) = Default::default();
        Self {
            gpu,
            batch: gpu.batch(),
            timed,
            times,
            queued: Vec::new(),
            latest: NodeId::INPUT,
            native_end: None,
            timing,
            repeats,
            load: 0.0,
            has_waited: false,
            recorded: 0,
            total,
            progress,
        }
    }

    pub(super) fn batch(&mut self) -> &mut Batch<'a> {
        &mut self.batch
    }

    pub(super) fn layer(
        &mut self,
        id: NodeId,
        node: &Node,
        inputs: &[&Arc<Value>],
        bands: &[BandPlan],
        inspected: bool,
        constants: &mut Constants,
    ) -> Result<Output, EngineError> {
        let (mut results, mut memory) = (Vec::new(), Vec::new());
        for (i, plan) in bands.iter().enumerate() {
            // Each band's scratch buffers are free for the next once its batch is submitted.
            if i > 0 || self.is_too_full_for(plan.load) {
                self.flush()?;
            }
            let locals: Vec<_> =
                plan.locals.iter().map(|local| self.allocate(local, constants)).collect();
            let resource = |slot: &Slot| match *slot {
                Slot::Input { number, band } => inputs[number].buffer(band).into(),
                Slot::Local(local) => locals[local].clone(),
            };
            self.steps(&plan.before, resource)?;
            let load = plan.load / plan.kernel.len() as f64;
            for pass in &plan.kernel {
                // Repeats must start from the first pass: a later one may add to the output.
                if self.repeats == 1 && self.is_too_full_for(load) {
                    self.flush()?;
                }
                self.queued.push(pass.map(resource));
                (self.latest, self.native_end) = (id, None);
                self.load += load;
            }
            if self.timing == Timing::Layers {
                self.time_queued()?;
            }
            self.steps(&plan.after, resource)?;
            self.recorded += plan.op.operations();

            let buffer = |slot| resource(slot).buffer().clone();
            results.push((plan.band.clone(), buffer(&plan.result)));
            memory.extend(inspected.then(|| {
                MemoryBand {
                    band: plan.band.clone(),
                    op: plan.op.clone(),
                    program: plan.program.clone(),
                    operands: plan
                        .operands
                        .iter()
                        .map(|(operand, slot)| (operand.clone(), buffer(slot)))
                        .collect(),
                }
            }));
        }
        let value = Value::new(node.op.output(), inputs[0].precision(), results);
        let memory = inspected.then(|| Arc::new(Memory { shape: node.op.output(), bands: memory }));
        Ok(Output { memory, ..Output::new(value) })
    }

    /// Runs a layer on the CPU now, and only once: its clock needs no repeats.
    pub(super) fn natively<T>(
        &mut self,
        id: NodeId,
        operations: usize,
        work: impl FnOnce() -> Result<T, GpuError>,
    ) -> Result<T, EngineError> {
        let follows = self.native_end.filter(|_| self.timing == Timing::Whole);
        let start = follows.unwrap_or_else(Instant::now);
        let result = work()?;
        let end = *self.native_end.insert(Instant::now());
        let earlier = self.times.pop_if(|_| follows.is_some()).map(|(_, time)| time);
        self.times.push((id, earlier.unwrap_or_default() + (end - start)));
        self.recorded += operations;
        self.has_waited = true;
        self.report().map(|()| result)
    }

    /// Runs what has been recorded, then asks whether to go on.
    pub(super) fn flush(&mut self) -> Result<(), EngineError> {
        (_, self.times) = self.submit()?.wait(self.gpu)?;
        self.has_waited = true;
        self.report()
    }

    fn report(&self) -> Result<(), EngineError> {
        Ok(self.progress.report(self.recorded as f32 / self.total.max(1) as f32)?)
    }

    /// Queues what has been recorded, and starts a new batch.
    pub(super) fn submit(&mut self) -> Result<Recorded, GpuError> {
        self.time_queued()?;
        let batch = std::mem::replace(&mut self.batch, self.gpu.batch()).start()?;
        (self.load, self.native_end) = (0.0, None);
        Ok(Recorded {
            is_one_submission: !self.has_waited && batch.is_one_submission(self.gpu),
            batch,
            timed: std::mem::take(&mut self.timed),
            times: std::mem::take(&mut self.times),
            repeats: self.repeats,
        })
    }

    fn is_too_full_for(&self, load: f64) -> bool {
        self.load > 0.0 && self.load + load > 1.0
    }

    /// Puts the kernels that wait for their timer into the batch.
    pub(super) fn time_queued(&mut self) -> Result<(), GpuError> {
        if !self.queued.is_empty() {
            self.batch.timed(&std::mem::take(&mut self.queued), self.repeats)?;
            self.timed.push(self.latest);
        }
        Ok(())
    }

    fn allocate(&self, local: &Local, constants: &mut Constants) -> Resource {
        match local {
            Local::Buffer { bytes } => Resource::Buffer(self.gpu.buffer(*bytes)),
            Local::Constant(tensor, operand) => {
                Resource::Buffer(constants.get(self.gpu, tensor, operand))
            }
            Local::Image { size, precision } => {
                let format = match precision {
                    Precision::F32 => wgpu::TextureFormat::Rgba32Float,
                    Precision::F16 => wgpu::TextureFormat::Rgba16Float,
                };
                Resource::Image(self.gpu.image("operand", *size, format))
            }
        }
    }

    fn steps(
        &mut self,
        steps: &[PlanStep],
        resource: impl Fn(&Slot) -> Resource,
    ) -> Result<(), GpuError> {
        for step in steps {
            self.time_queued()?;
            match step {
                PlanStep::Clear(slot) => self.batch.clear(resource(slot).buffer()),
                PlanStep::Copy { from, to, runs } => {
                    self.batch.copy(resource(from).buffer(), resource(to).buffer(), runs)
                }
                PlanStep::CopyImage { from, to, pitch } => {
                    self.batch.copy_image(&resource(from), &resource(to), *pitch)
                }
                PlanStep::Dispatch(pass) => self.batch.dispatch(&pass.map(&resource))?,
            }
        }
        Ok(())
    }
}
