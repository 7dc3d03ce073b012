//! Chooses each node's plan, and keeps it, so that a network's next frame plans nothing.

use std::sync::Arc;

use super::RunMode;
use crate::compute::gpu::{Gpu, LayerKind};
use crate::compute::graph::{Node, NodeId};
use crate::compute::kernel::{Form, Kernel, Method, Target};
use crate::compute::plan::{self, Plan, PlanError, Settings};
use crate::compute::shader::Shader;
use crate::math::tensor::{Band, Precision};

/// A command specialises a layer once it has had this many frames' work of it, about as long as
/// compiling takes. A winner's shader was kept, and only has to be loaded.
const FRAMES_TO_COMPILE: usize = 10;
const FRAMES_TO_LOAD: usize = 1;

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
    kept: Vec<Option<Kept>>,
}

struct Kept {
    request: PlanRequest,
    choice: Choice,
    planned: Planned,
    /// How many times in a row it has been asked for.
    runs: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    General,
    /// With the device's winner, if the layer has been tuned.
    Specialised(Option<Method>),
}

impl Plans {
    pub(super) fn get(
        &mut self,
        gpu: &Gpu,
        id: NodeId,
        request: PlanRequest,
    ) -> Result<Planned, PlanError> {
        self.kept.resize_with(self.kept.len().max(id.0 + 1), || None);
        let kept = self.kept[id.0].take().filter(|kept| kept.request.is_same(&request));
        let runs = kept.as_ref().map_or(1, |kept| kept.runs + 1);
        let choice = request.choose(gpu, runs);
        let planned = match kept {
            Some(kept) if kept.choice == choice && !has_arrived(gpu, &kept.planned.awaited) => {
                kept.planned
            }
            _ => request.plan(gpu, choice)?,
        };
        self.kept[id.0] = Some(Kept { request, choice, planned: planned.clone(), runs });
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

    fn choose(&self, gpu: &Gpu, runs: usize) -> Choice {
        let Self { node, target, precision, run_mode, .. } = self;
        if node.kernel != Kernel::Auto || node.op.glue().is_some() {
            return Choice::General;
        }
        let winner = || gpu.winners.get(LayerKind::new(node.op.conv()?, *precision, target));
        let method = target.method.or_else(winner);
        let frames = if method.is_some() { FRAMES_TO_LOAD } else { FRAMES_TO_COMPILE };
        let repays =
            node.op.operations().saturating_mul(runs) > frames * target.operations_per_frame();
        match run_mode {
            RunMode::Once if !repays => Choice::General,
            _ => Choice::Specialised(method),
        }
    }

    fn plan(&self, gpu: &Gpu, choice: Choice) -> Result<Planned, PlanError> {
        let plan = self.plan_with(choice)?;
        let missing = |plan: &Plan| -> Vec<_> {
            plan.shaders().filter(|shader| !gpu.is_compiled(shader)).cloned().collect()
        };
        let may_wait = self.run_mode != RunMode::Interactive || choice == Choice::General;
        let mut awaited = if may_wait { Vec::new() } else { missing(&plan) };
        awaited.dedup();
        if awaited.is_empty() {
            return Ok(Planned { plan, awaited });
        }
        // Until a new winner is compiled, the rule's tile stands in if it has been.
        let by_rule = Choice::Specialised(None);
        let stand_in = (choice != by_rule).then(|| self.plan_with(by_rule)).transpose()?;
        let plan = match stand_in.filter(|plan| missing(plan).is_empty()) {
            Some(plan) => plan,
            None => self.plan_with(Choice::General)?,
        };
        Ok(Planned { plan, awaited })
    }

    fn plan_with(&self, choice: Choice) -> Result<Arc<Plan>, PlanError> {
        let Self { ref node, ref inputs, precision, poison, .. } = *self;
        let (form, method) = match choice {
            Choice::General => (Form::General, self.target.method),
            Choice::Specialised(method) => (Form::Specialised, method.or(self.target.method)),
        };
        let target = &Target { method, ..self.target.clone() };
        let max_operations = self.run_mode.max_operations(target);
        let settings = Settings { target, precision, form, max_operations, poison };
        plan::layer(node, inputs, settings).map(Arc::new)
    }
}
