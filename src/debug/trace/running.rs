//! A layer that has run on the GPU, to be run again in the simulator on the same input.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::{InvocationTrace, MemoryUse, WorkgroupTrace};
use crate::base::progress::Progress;
use crate::compute::engine::{Memory, MemoryBand, Snapshot};
use crate::compute::gpu::Gpu;
use crate::compute::graph::NodeId;
use crate::compute::kernel::{Kernel, Program, Role};
use crate::debug::simulator::Simulation;
use crate::math::op::Op;
use crate::math::tensor::{Index, Precision, Tensor};

/// The band of a layer that holds one output, with the very shaders that computed it.
#[derive(Clone)]
pub struct RunningLayer {
    pub memory: Arc<Memory>,
    pub band: usize,
    /// In the band.
    pub output: Index,
    gpu: Arc<Gpu>,
    kernel: Kernel,
    precision: Precision,
}

/// A trace, with what is needed to draw the places that it reads.
pub struct TracedOutput {
    pub trace: InvocationTrace,
    pub op: Op,
    pub input: Tensor,
    pub operand_bytes: BTreeMap<Role, usize>,
}

impl RunningLayer {
    /// `None` unless the node was inspected, and slides a window over one input.
    pub fn new(gpu: &Arc<Gpu>, snapshot: &Snapshot, id: NodeId, output: Index) -> Option<Self> {
        let node = snapshot.graph.node(id);
        let node = node.filter(|node| node.inputs.len() == 1 && node.op.glue().is_none())?;
        let memory = snapshot.outputs[id.0].memory.clone()?;
        let (band, output) = (memory.bands.iter().enumerate())
            .find_map(|(number, part)| Some((number, part.band.local(output)?)))?;
        let (kernel, precision) = (node.kernel.clone(), snapshot.graph.precision);
        Some(Self { memory, band, output, gpu: gpu.clone(), kernel, precision })
    }

    pub fn part(&self) -> &MemoryBand {
        &self.memory.bands[self.band]
    }

    /// The text of each file of its shaders.
    pub fn sources(&self) -> Result<BTreeMap<String, String>> {
        let mut sources = BTreeMap::new();
        for pass in &self.part().program.passes {
            sources.extend(pass.shader.sources()?);
        }
        Ok(sources)
    }

    pub fn trace(&self, progress: &Progress) -> Result<TracedOutput> {
        let simulation = self.simulation(progress)?;
        let operands = simulation.program.operands.iter().zip(&simulation.buffers);
        let operand_bytes = operands.map(|(operand, bytes)| (operand.role, bytes.len())).collect();
        let input = self.input()?;
        let trace = InvocationTrace::record(simulation, &input, self.output)?;
        Ok(TracedOutput { trace, op: self.part().op.clone(), input, operand_bytes })
    }

    /// The first workgroup that writes the output, if any does.
    pub fn watch_workgroup(&self, progress: &Progress) -> Result<Option<WorkgroupTrace>> {
        let TracedOutput { trace, input, .. } = self.trace(progress)?;
        let Some((&pass, writer)) = trace.writers.first_key_value() else { return Ok(None) };
        let simulation = self.simulation(progress)?.with_input(&input);
        Ok(WorkgroupTrace::record(simulation, pass, writer.workgroup)?)
    }

    pub fn measure_memory(&self, progress: &Progress) -> Result<MemoryUse> {
        self.measure_within(MemoryUse::USUAL_WORK, progress)
    }

    /// The same with as few workgroups as give the examples.
    pub fn follow_lanes(&self, progress: &Progress) -> Result<MemoryUse> {
        self.measure_within(1, progress)
    }

    fn measure_within(&self, max_work: u64, progress: &Progress) -> Result<MemoryUse> {
        let mut simulation = self.simulation(progress)?.with_input(&self.input()?);
        simulation.max_work = max_work;
        Ok(MemoryUse::measure(simulation, self.output)?)
    }

    /// It is the first operand.
    fn input(&self) -> Result<Tensor> {
        let values = self.gpu.scoped(|| self.part().read(&self.gpu, 0))?;
        Ok(self.part().operands[0].0.memory.unpack(&values))
    }

    fn simulation<'a>(&'a self, progress: &'a Progress<'a>) -> Result<Simulation<'a>> {
        let (MemoryBand { op, program, .. }, target) = (self.part(), &self.gpu.target);
        let program = Program::clone(program);
        let mut simulation =
            Simulation::of_program(&self.kernel, program, op, self.precision, target)?;
        simulation.progress = Some(progress);
        Ok(simulation)
    }
}
