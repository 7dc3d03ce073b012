//! Chooses each node's plan, and keeps it, so that a network's next frame plans nothing.

use std::sync::Arc;

use super::RunMode;
use crate::compute::gpu::Gpu;
use crate::compute::graph::{Node, NodeId};
use crate::compute::kernel::{Class, Form, Kernel, Target};
use crate::compute::plan::{self, Band, Plan, PlanError, Settings};
use crate::compute::shader::Shader;
use crate::math::tensor::Precision;

/// All that a plan depends on.
#[derive(PartialEq)]
pub(super) struct PlanRequest {
    pub node: Node,
    /// How each input is stored.
    pub inputs: Vec<Vec<Band>>,
    pub target: Target,
    pub precision: Precision,
    pub run_mode: RunMode,
    pub poison: bool,
}

#[derive(Clone)]
pub(super) struct Planned {
    pub plan: Arc<Plan>,
    /// The specialised shaders that the plan had to do without.
    pub awaited: Vec<Shader>,
}

#[derive(Default)]
pub(super) struct Plans {
    /// Indexed by [`NodeId`].
    kept: Vec<Option<(PlanRequest, Planned)>>,
}

impl Plans {
    pub(super) fn get(
        &mut self,
        gpu: &Gpu,
        id: NodeId,
        request: PlanRequest,
    ) -> Result<Planned, PlanError> {
        self.kept.resize_with(self.kept.len().max(id.0 + 1), || None);
        if let Some((kept, planned)) = &self.kept[id.0]
            && kept.is_same(&request)
            && !has_arrived(gpu, &planned.awaited)
        {
            return Ok(planned.clone());
        }
        let planned = request.plan(gpu)?;
        self.kept[id.0] = Some((request, planned.clone()));
        Ok(planned)
    }

    pub(super) fn forget_after(&mut self, last: NodeId) {
        self.kept.truncate(last.0 + 1);
    }
}

/// Whether shaders were awaited, and have all been compiled since.
pub(super) fn has_arrived(gpu: &Gpu, awaited: &[Shader]) -> bool {
    !awaited.is_empty() && awaited.iter().all(|shader| gpu.is_compiled(shader))
}

impl PlanRequest {
    /// Equal weights are not enough: a kept plan would have them compared anew in every frame.
    fn is_same(&self, other: &Self) -> bool {
        let addresses = |request: &Self| {
            request.node.op.constants().into_iter().map(Arc::as_ptr).collect::<Vec<_>>()
        };
        addresses(self) == addresses(other) && self == other
    }

    fn plan(&self, gpu: &Gpu) -> Result<Planned, PlanError> {
        let Self { node, inputs, target, precision, run_mode, poison } = self;
        let (precision, poison, max_operations) =
            (*precision, *poison, run_mode.max_operations(target));
        let planned = |form, awaited| {
            let settings = Settings { target, precision, form, max_operations, poison };
            Ok(Planned { plan: Arc::new(plan::layer(node, inputs, settings)?), awaited })
        };
        let repays = target.class == Class::Software
            && node.op.operations() > 10 * target.operations_per_frame();
        let has_one_form = node.kernel != Kernel::Auto || node.op.glue().is_some();
        if has_one_form || (*run_mode == RunMode::Once && !repays) {
            return planned(Form::General, Vec::new());
        }
        let specialised = planned(Form::Specialised, Vec::new())?;
        let mut awaited: Vec<_> =
            specialised.plan.shaders().filter(|s| !gpu.is_compiled(s)).cloned().collect();
        awaited.dedup();
        if *run_mode == RunMode::Interactive && !awaited.is_empty() {
            return planned(Form::General, awaited);
        }
        Ok(specialised)
    }
}
