//! The layer that `convscope trace` looks inside.

use anyhow::{Context, Result, ensure};

use super::Tell;
use super::input::Input;
use crate::base::progress::Progress;
use crate::compute::gpu::Gpu;
use crate::compute::graph::Graph;
use crate::compute::kernel::Kernel;
use crate::compute::plan;
use crate::debug::check::Case;
use crate::debug::simulator::Simulation;
use crate::debug::trace::{InvocationTrace, MemoryUse};
use crate::math::budget;
use crate::math::op::Op;
use crate::math::tensor::{Index, Precision, Tensor};
use crate::model::scene::Scene;

pub struct TracedLayer {
    kernel: Kernel,
    op: Op,
    precision: Precision,
    input: Tensor,
}

impl TracedLayer {
    /// `kernel` on a case's noise.
    pub fn of_case(kernel: Kernel, case: &Case) -> Result<Self> {
        let graph = Graph::single(case.layer.bare_op(case.input)?, kernel, case.precision);
        Self::of_graph(&graph, || Ok(case.values()))
    }

    /// The last layer that has a kernel of its own, or else the last layer.
    pub fn of_scene(scene: &Scene, input: Input, tell: Tell) -> Result<Self> {
        let lowered = scene.lower(input.shape(scene)?)?.complete()?;
        Self::of_graph(lowered.graph(), || Ok(input.into_frame(scene, tell)?.into_tensor()))
    }

    /// The reference computes the layers before the one that is traced.
    fn of_graph(graph: &Graph, source: impl FnOnce() -> Result<Tensor>) -> Result<Self> {
        plan::check_memory(graph, budget::in_system_memory())?;
        let own = graph.nodes().rfind(|(_, node)| matches!(node.kernel, Kernel::Described(_)));
        let (_, node) = own.or(graph.nodes().next_back()).context("the scene has no layer")?;
        ensure!(
            node.inputs.len() == 1,
            "the layer has several inputs: give a convolution a kernel of its own"
        );
        let input = graph.up_to(node.inputs[0]).reference(source()?, &Progress::default())?;
        Ok(Self {
            kernel: node.kernel.clone(),
            op: node.op.clone(),
            precision: graph.precision,
            input,
        })
    }

    /// Of the invocation that writes the output `at`.
    pub fn trace(&self, at: Index) -> Result<InvocationTrace> {
        Ok(InvocationTrace::record(self.simulation()?, &self.input, at)?)
    }

    pub fn memory_use(&self) -> Result<MemoryUse> {
        let mut simulation = self.simulation()?.with_input(&self.input);
        simulation.max_work = MemoryUse::USUAL_WORK;
        Ok(MemoryUse::measure(simulation, Index::default())?)
    }

    fn simulation(&self) -> Result<Simulation<'_>> {
        Ok(Simulation::new(&self.kernel, &self.op, self.precision, &Gpu::open()?.target)?)
    }
}
