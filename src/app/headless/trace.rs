//! The layer that `convscope trace` follows an output of.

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
use crate::debug::trace::InvocationTrace;
use crate::math::budget;
use crate::math::tensor::{Index, Tensor};
use crate::model::scene::Scene;

/// Of `kernel` on a case's noise.
pub fn trace_case(kernel: Kernel, case: &Case, at: Index) -> Result<InvocationTrace> {
    let graph = Graph::single(case.layer.bare_op(case.input)?, kernel, case.precision);
    trace(&graph, || Ok(case.values()), at)
}

/// Of the last layer that has a kernel of its own, or else of the last layer.
pub fn trace_scene(scene: &Scene, input: Input, at: Index, tell: Tell) -> Result<InvocationTrace> {
    let lowered = scene.lower(input.shape(scene)?)?.complete()?;
    trace(lowered.graph(), || Ok(input.into_frame(scene, tell)?.into_tensor()), at)
}

/// The reference computes the layers before the one that is traced.
fn trace(
    graph: &Graph,
    source: impl FnOnce() -> Result<Tensor>,
    at: Index,
) -> Result<InvocationTrace> {
    plan::check_memory(graph, budget::in_system_memory())?;
    let own = graph.nodes().rfind(|(_, node)| matches!(node.kernel, Kernel::Described(_)));
    let (_, node) = own.or(graph.nodes().next_back()).context("the scene has no layer")?;
    ensure!(
        node.inputs.len() == 1,
        "the layer has several inputs: give a convolution a kernel of its own"
    );
    let simulation =
        Simulation::new(&node.kernel, &node.op, graph.precision, &Gpu::open()?.target)?;
    let input = graph.up_to(node.inputs[0]).reference(source()?, &Progress::default())?;
    Ok(InvocationTrace::record(simulation, &input, at)?)
}
