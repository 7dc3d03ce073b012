//! Runs the rest of a network on many variants of one layer, several at a time. What comes before
//! the layer is computed once.

use super::builder::GraphBuilder;
use super::copies::{between, rerun};
use super::explainer::Objective;
use super::target::with_constant;
use super::{ExplainError, Explainer, MAX_RUNS};
use crate::base::progress::Progress;
use crate::compute::graph::{Graph, NodeId};
use crate::math::budget::packed_bytes;
use crate::math::op::Function;
use crate::math::tensor::{Index, Shape, Tensor};

/// Each variant is `base + mask · change`.
#[derive(Clone, Copy)]
pub(super) struct Variation {
    pub layer: NodeId,
    /// `None` for zeros.
    pub base: Option<NodeId>,
    pub change: NodeId,
    /// Of one mask, which is broadcast over the layer.
    pub mask: Shape,
    pub count: usize,
}

pub(super) struct Variants {
    pub graph: Graph,
    /// The layer and the target's, for one batch of variants.
    pub layer: NodeId,
    pub target: NodeId,
    variation: Variation,
    at_once: usize,
    masked: NodeId,
    holder: NodeId,
}

/// What one variant gave.
pub(super) struct VariantResult<'a> {
    pub number: usize,
    /// For each image.
    pub scores: &'a [f32],
    /// Its share of each tensor that was wanted.
    pub values: Vec<&'a [f32]>,
}

impl Variation {
    fn masks(self, count: usize) -> Shape {
        Shape { n: count * self.mask.n, ..self.mask }
    }
}

impl Variants {
    /// `None` if `at_once` of them cannot run together.
    fn new(
        objective: &Objective,
        mut graph: Graph,
        variation: Variation,
        at_once: usize,
    ) -> Option<Self> {
        let mut nodes = GraphBuilder::new(&mut graph, "variants");
        let masks = Tensor::filled(variation.masks(at_once), 1.0);
        let masked = nodes.times(variation.change, masks);
        let layer =
            variation.base.map_or(masked, |base| nodes.combine(Function::Add, masked, base));
        let target = rerun(&mut graph, variation.layer, layer, objective.forward.target)?;
        let holder = objective.spot.holder(&mut graph, target);
        Some(Self { graph, layer, target, variation, at_once, masked, holder })
    }
}

impl Explainer {
    /// `graph` is the objective's, with any nodes that `variation` needs.
    pub(super) fn variants(
        &self,
        objective: &Objective,
        graph: Graph,
        variation: Variation,
    ) -> Result<Variants, ExplainError> {
        let Variation { layer, count, .. } = variation;
        if !(1..=MAX_RUNS).contains(&count) {
            return Err(ExplainError::Runs(count));
        }
        let path = between(&graph, layer, objective.forward.target);
        let ops = path.iter().filter_map(|&id| graph.node(id)).map(|node| node.op.operations());
        let sizes =
            path.iter().chain([&layer]).map(|&id| packed_bytes(graph.shape(id), graph.precision));
        // A gradient takes as much again or more, and the last batch is held while the next runs.
        let device = &self.engine.target;
        let by_memory = device.memory_budget / 12 / sizes.sum::<usize>();
        let by_time = 8 * device.operations_per_frame() / ops.sum::<usize>().max(1);
        let most = if graph.shape(layer).n == 1 { by_memory.min(by_time).clamp(1, 64) } else { 1 };
        let at_once = count.div_ceil(count.div_ceil(most));
        let variants = Variants::new(objective, graph.clone(), variation, at_once)
            .or_else(|| Variants::new(objective, graph, variation, 1));
        Ok(variants.expect("one at a time always runs"))
    }

    /// `mask` gives an element of the mask of a variant, by its number. `take` gets each outcome in turn.
    pub(super) fn run_variants(
        &mut self,
        objective: &Objective,
        variants: Variants,
        wanted: &[NodeId],
        mask: impl Fn(usize, Index) -> f32,
        mut take: impl FnMut(VariantResult),
        progress: &Progress,
    ) -> Result<(), ExplainError> {
        let Variants { mut graph, variation, at_once, masked, holder, .. } = variants;
        let (count, change) = (variation.count, graph.shape(variation.change));
        for first in (0..count).step_by(at_once) {
            let stage = format!("run {} of {count}", first + 1);
            let batch = at_once.min(count - first) as f32;
            let report = |done: f32| {
                progress.report_stage(&stage, (first as f32 + done * batch) / count as f32)
            };
            report(0.0)?;
            // The last batch is filled up with its last variant.
            let masks = Tensor::from_fn(variation.masks(at_once), |at| {
                let images = variation.mask.n;
                mask((first + at.n / images).min(count - 1), Index { n: at.n % images, ..at })
            });
            graph.node_mut(masked).op = with_constant(Function::Mul, change, masks);
            let inner = Progress::watched(|status| report(status.done.unwrap_or(0.0)).is_ok());
            let (tensors, scores) = self.run(objective, graph.clone(), wanted, holder, &inner)?;
            for (i, number) in (first..count).take(at_once).enumerate() {
                let values =
                    tensors.iter().map(|tensor| share(tensor.values(), i, at_once)).collect();
                take(VariantResult { number, scores: share(&scores, i, at_once), values });
            }
        }
        Ok(())
    }

    /// The target's value for each image, under each of `count` masks that multiply `layer`.
    pub(super) fn masked_scores(
        &mut self,
        objective: &Objective,
        layer: NodeId,
        shape: Shape,
        count: usize,
        mask: impl Fn(usize, Index) -> f32,
        progress: &Progress,
    ) -> Result<Vec<Vec<f32>>, ExplainError> {
        let variation = Variation { layer, base: None, change: layer, mask: shape, count };
        let variants = self.variants(objective, objective.forward.graph.clone(), variation)?;
        let mut scores = Vec::new();
        let take = |outcome: VariantResult| scores.push(outcome.scores.to_vec());
        self.run_variants(objective, variants, &[], mask, take, progress)?;
        Ok(scores)
    }
}

fn share(values: &[f32], i: usize, count: usize) -> &[f32] {
    let len = values.len() / count;
    &values[i * len..][..len]
}
