//! A layer that has run on the GPU, to be run again in the simulator on the same input.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::{InvocationTrace, MemoryUse, WorkgroupTrace};
use crate::base::progress::Progress;
use crate::compute::engine::Snapshot;
use crate::compute::gpu::Gpu;
use crate::compute::graph::{Node, NodeId};
use crate::compute::kernel::Role;
use crate::debug::simulator::Simulation;
use crate::math::op::Op;
use crate::math::tensor::{Index, Tensor};

/// About a fifth of a second for each pass. Its workgroups are much alike.
const WORK_TO_MEASURE: u64 = 200_000_000;

#[derive(Clone)]
pub struct RunningLayer {
    gpu: Arc<Gpu>,
    snapshot: Snapshot,
    id: NodeId,
}

/// A trace, with what is needed to draw the places that it reads.
pub struct TracedOutput {
    pub trace: InvocationTrace,
    pub op: Op,
    pub input: Arc<Tensor>,
    pub operand_bytes: BTreeMap<Role, usize>,
}

impl RunningLayer {
    /// `None` for the graph's input.
    pub fn new(gpu: &Arc<Gpu>, snapshot: &Snapshot, id: NodeId) -> Option<Self> {
        snapshot.graph.node(id)?;
        Some(Self { gpu: gpu.clone(), snapshot: snapshot.clone(), id })
    }

    pub fn node(&self) -> &Node {
        self.snapshot.graph.node(self.id).expect("it was there at the start")
    }

    /// The text of each file of its shaders.
    pub fn sources(&self) -> Result<BTreeMap<String, String>> {
        let mut sources = BTreeMap::new();
        for pass in self.simulation(None)?.program.passes {
            sources.extend(pass.shader.sources()?);
        }
        Ok(sources)
    }

    pub fn trace(&self, at: Index, progress: &Progress) -> Result<TracedOutput> {
        let simulation = self.simulation(Some(progress))?;
        let operands = simulation.program.operands.iter().zip(&simulation.buffers);
        let operand_bytes = operands.map(|(operand, bytes)| (operand.role, bytes.len())).collect();
        let input = self.input()?;
        let trace = InvocationTrace::record(simulation, &input, at)?;
        Ok(TracedOutput { trace, op: self.node().op.clone(), input, operand_bytes })
    }

    /// The workgroup that writes `at`, if any does.
    pub fn watch_workgroup(
        &self,
        at: Index,
        progress: &Progress,
    ) -> Result<Option<WorkgroupTrace>> {
        let TracedOutput { trace, input, .. } = self.trace(at, progress)?;
        let Some((writer, last)) = trace.invocation.zip(trace.steps.last()) else {
            return Ok(None);
        };
        let simulation = self.simulation(Some(progress))?.with_input(&input);
        Ok(WorkgroupTrace::record(simulation, last.pass, writer.workgroup)?)
    }

    pub fn measure_memory(&self, progress: &Progress) -> Result<MemoryUse> {
        let mut simulation = self.simulation(Some(progress))?.with_input(&*self.input()?);
        simulation.max_work = WORK_TO_MEASURE;
        Ok(MemoryUse::measure(simulation)?)
    }

    fn input(&self) -> Result<Arc<Tensor>> {
        Ok(self.gpu.scoped(|| self.snapshot.read(&self.gpu, self.node().inputs[0]))?)
    }

    fn simulation<'a>(&'a self, progress: Option<&'a Progress<'a>>) -> Result<Simulation<'a>> {
        let Node { kernel, op, .. } = self.node();
        let mut simulation =
            Simulation::new(kernel, op, self.snapshot.graph.precision, &self.gpu.target)?;
        simulation.progress = progress;
        Ok(simulation)
    }
}
