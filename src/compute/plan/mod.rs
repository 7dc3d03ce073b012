//! Buffers and dispatches for a layer under one device's limits. Plans are plain data.

mod band;
mod load;
mod native;
mod steps;

pub use native::{NativeBand, NativePlan};
pub use steps::{BandPlan, ByteRun, Local, PlanStep, Slot, over_elements, repack};

use crate::compute::graph::{Graph, Node, NodeId};
use crate::compute::kernel::{FilterScales, Form, KernelError, Target, packed};
use crate::compute::shader::Shader;
use crate::math::budget::{self, MemoryError};
use crate::math::layout::LayoutError;
use crate::math::tensor::{Band, Precision, Shape};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(
        "the layer is too large for one dispatch, so it is cut into bands, each a layer of its own. \
         Of one band: {0}. Use a smaller input, or let the kernel take that"
    )]
    Band(KernelError),
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error("this GPU has no f16: use f32")]
    NoF16,
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(
        "even one row of this layer's output could keep the GPU busy until the system resets it: \
         use a narrower picture, fewer maps or a smaller filter"
    )]
    TooSlow,
    #[error("{what} would be {size}, even for one row of output, and this GPU's limit is {limit}")]
    Limit { what: String, size: usize, limit: usize },
}

/// How to plan, besides what.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    pub target: &'a Target,
    pub precision: Precision,
    pub form: Form,
    /// The most multiply-adds between two chances to cancel.
    pub max_operations: usize,
    /// Fill whatever the kernel writes with the "never written" NaN first, even for `auto`.
    pub poison: bool,
}

#[derive(Clone, Debug)]
pub enum Plan {
    Gpu(Vec<BandPlan>),
    Native(Box<NativePlan>),
    /// Read the input back, run the reference, and upload its result.
    Cpu,
}

/// Refuses a graph that the device cannot run, before anything is allocated.
pub fn check(graph: &Graph, target: &Target) -> Result<(), PlanError> {
    if graph.precision == Precision::F16 && !target.f16 {
        return Err(PlanError::NoF16);
    }
    graph.nodes().try_for_each(|(_, node)| node.kernel.check(&node.op))?;
    Ok(check_memory(graph, target.memory_budget)?)
}

pub fn check_memory(graph: &Graph, budget: usize) -> Result<(), MemoryError> {
    check_memory_of([graph], budget)
}

/// Of graphs of one precision, whose results are all kept at once.
pub fn check_memory_of<const N: usize>(
    graphs: [&Graph; N],
    budget: usize,
) -> Result<(), MemoryError> {
    let shapes =
        graphs.iter().flat_map(|graph| (0..=graph.last().0).map(|id| graph.shape(NodeId(id))));
    budget::check(shapes, graphs[0].precision, budget)
}

/// The bands in which a tensor from the CPU is stored.
pub fn storage(
    shape: Shape,
    precision: Precision,
    target: &Target,
) -> Result<Vec<Band>, PlanError> {
    band::split(shape, |band, _| {
        let bytes = packed(band.shape(shape), precision)?.size() * precision.bytes();
        within("a tensor's size in bytes", bytes, target.max_binding).map(|()| Some(band))
    })
}

/// `inputs` is how each of the node's inputs is stored.
pub fn layer(node: &Node, inputs: &[Vec<Band>], settings: Settings) -> Result<Plan, PlanError> {
    if node.kernel == crate::compute::kernel::Kernel::Reference {
        return Ok(Plan::Cpu);
    }
    if let Some(native) = NativePlan::new(node, inputs, settings)? {
        return Ok(Plan::Native(Box::new(native)));
    }
    node.kernel.check(&node.op)?;
    let scales = FilterScales::default();
    let bands = band::split(node.op.output(), |band, can_shrink| {
        let (op, reaches) = node.op.band(band.images.clone(), band.rows.clone());
        node.kernel.check(&op).map_err(PlanError::Band)?;
        if can_shrink && load::needs_bands(&node.kernel, &op, settings) {
            return Ok(None);
        }
        let plan = BandPlan::new(node, band, &op, &reaches, inputs, settings, &scales)?;
        if load::risks_a_reset(&node.kernel, &op, plan.kernel.len(), settings.target) {
            return Err(PlanError::TooSlow);
        }
        Ok(Some(plan))
    })?;
    Ok(Plan::Gpu(bands))
}

impl Plan {
    pub fn shaders(&self) -> impl Iterator<Item = &Shader> {
        let bands = match self {
            Self::Gpu(bands) => &bands[..],
            Self::Native(_) | Self::Cpu => &[],
        };
        bands.iter().flat_map(BandPlan::passes).map(|pass| &pass.shader)
    }
}

/// Refuses a `size` past one of the device's limits.
pub fn within(what: impl ToString, size: usize, limit: usize) -> Result<(), PlanError> {
    if size <= limit {
        Ok(())
    } else {
        Err(PlanError::Limit { what: what.to_string(), size, limit })
    }
}
