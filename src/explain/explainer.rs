//! Answers questions about a scene, and keeps what the next one can reuse.

use std::sync::Arc;

use super::one_pass::{Attribution, OnePass};
use super::{ExplainError, Explanation, Forward, Method, Question, Spot, Target, Transposed};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, Snapshot, Timing};
use crate::compute::graph::{Graph, NodeId};
use crate::math::tensor::{Frame, Precision, Tensor};
use crate::model::evaluation::ViewData;
use crate::model::scene::SceneGraph;

/// A scene on one frame.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub graph: &'a Arc<SceneGraph>,
    pub frame: &'a Frame,
    /// Its forward pass, if an engine on the same device has made that already.
    pub held: Option<&'a Snapshot>,
}

pub struct Explainer {
    pub engine: Engine,
    pub(super) transposed: Transposed,
    forward: Option<Arc<Forward>>,
    pub(super) one_pass: Option<OnePass>,
}

/// A target, with the graph that computes it from a frame.
pub(super) struct Objective<'a> {
    pub forward: Arc<Forward>,
    pub spot: Spot,
    pub frame: &'a Frame,
}

impl<'a> Subject<'a> {
    pub fn of(view_data: &'a ViewData) -> Self {
        let snapshot = &view_data.snapshot;
        Self { graph: &view_data.graph, frame: &snapshot.frame, held: Some(snapshot) }
    }
}

impl Explainer {
    pub fn new(engine: Engine) -> Self {
        Self { engine, transposed: Transposed::default(), forward: None, one_pass: None }
    }

    pub fn explain(
        &mut self,
        subject: Subject,
        target: Target,
        question: impl Into<Question>,
        progress: &Progress,
    ) -> Result<Explanation, ExplainError> {
        Ok(self.explain_all(subject, target, &[question.into()], progress)?.swap_remove(0))
    }

    /// Those whose method takes one pass back share that pass, and one submission.
    pub fn explain_all(
        &mut self,
        subject: Subject,
        target: Target,
        questions: &[Question],
        progress: &Progress,
    ) -> Result<Vec<Explanation>, ExplainError> {
        let layer_of = |question: &Question| question.layer_for(target, &subject.graph.network);
        let layers = questions.iter().map(layer_of).collect::<Result<Vec<_>, _>>()?;
        let objective = self.prepare(subject, target, &layers)?;
        let asked = || questions.iter().zip(layers.iter().copied());
        let attributions = asked()
            .filter_map(|(question, layer)| Some((Attribution::of(question.method)?, layer)));
        let (quick, scores) = self.attribute(&objective, attributions.collect(), progress)?;

        let (mut quick, mut explanations) = (quick.into_iter(), Vec::new());
        for (&Question { method, steps, patch, .. }, layer) in asked() {
            let node = objective.forward.node(layer);
            let (values, block) = match method {
                Method::Integrated => (self.integrate(&objective, node, steps, progress)?, [1, 1]),
                Method::Occlusion => self.occlude(&objective, layer, patch, &scores, progress)?,
                _ => (quick.next().expect("it was read"), [1, 1]),
            };
            let grid = objective.forward.grid(layer).filter(|_| !method.gives_one_map()).cloned();
            let scores = scores.clone();
            explanations.push(Explanation { method, layer, values, scores, block, grid });
        }
        Ok(explanations)
    }

    /// For each map of `layer`, Σ derivative · value: to first order, how far silencing it would
    /// lower the target. It is exact where all that follows is linear.
    pub fn contributions(
        &mut self,
        subject: Subject,
        target: Target,
        layer: usize,
        image: usize,
        progress: &Progress,
    ) -> Result<Vec<f32>, ExplainError> {
        let objective = self.prepare(subject, target, &[layer])?;
        Ok(self.estimates(&objective, layer, image, progress)?.0)
    }

    /// The same, with the target's value for each image.
    pub(super) fn estimates(
        &mut self,
        objective: &Objective,
        layer: usize,
        image: usize,
        progress: &Progress,
    ) -> Result<(Vec<f32>, Vec<f32>), ExplainError> {
        let (sums, scores) =
            self.attribute(objective, vec![(Attribution::Contributions, layer)], progress)?;
        // Windows of tokens make several entries of the batch for each image.
        let shape = sums[0].shape();
        let entries = (shape.n / scores.len()).max(1);
        let first = (image * entries).min(shape.n - entries);
        let total = |c| (first..first + entries).map(|n| sums[0].plane(n, c)[0]).sum();
        Ok(((0..shape.c).map(total).collect(), scores))
    }

    /// Every one of `layers` has a node in the objective's graph.
    pub(super) fn prepare<'a>(
        &mut self,
        Subject { graph, frame, held }: Subject<'a>,
        target: Target,
        layers: &[usize],
    ) -> Result<Objective<'a>, ExplainError> {
        let forward = match &self.forward {
            Some(forward) if forward.serves(graph, target, layers) => forward.clone(),
            _ => {
                let forward = Forward::new(graph, target, layers, held.map(|held| &*held.graph))?;
                self.transposed.forget_unused(&forward.graph);
                self.one_pass = None;
                self.forward.insert(Arc::new(forward)).clone()
            }
        };
        if let Some(held) = held.filter(|held| held.graph.precision == Precision::F32) {
            self.engine.adopt(held);
        }
        let spot = target.spot(forward.graph.shape(forward.target))?;
        Ok(Objective { forward, spot, frame })
    }

    /// Runs `graph`, and reads back with it the tensors `wanted`, and the target's value for each
    /// image of `holder`.
    pub(super) fn run(
        &mut self,
        objective: &Objective,
        graph: Graph,
        wanted: &[NodeId],
        holder: NodeId,
        progress: &Progress,
    ) -> Result<(Vec<Tensor>, Vec<f32>), ExplainError> {
        self.engine.spared = self.transposed.weights().cloned().collect();
        let spots: Vec<_> = (0..graph.shape(holder).n).map(|n| objective.spot.index(n)).collect();
        let job = Job { timing: Timing::Whole, ..Job::new(graph, objective.frame.clone()) };
        let (started, (early, scores)) = self.engine.start(&job, progress, |snapshot, batch| {
            let early: Vec<_> =
                wanted.iter().map(|&id| snapshot.value(id).read_later(batch)).collect();
            Ok((early, snapshot.value(holder).pick_later(batch, &spots)?))
        })?;
        let (snapshot, finished) = self.engine.finish(started)?;
        let gpu = self.engine.gpu();
        let tensors = early.into_iter().zip(wanted).map(|(early, &id)| match early {
            Some(tensor) => Ok(tensor.get(&finished)),
            None => gpu.scoped(|| snapshot.value(id).read(gpu)),
        });
        Ok((tensors.collect::<Result<_, _>>()?, scores.get(&finished)))
    }
}
