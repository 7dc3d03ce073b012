//! The methods that need one pass back through the network. All of each is done on the device.

use super::builder::{GraphBuilder, PIXELS, channel_sums};
use super::explainer::Objective;
use super::{
    ExplainError, Explainer, GradientError, Method, Rule, Seed, Spot, Transposed, differentiate,
};
use crate::base::progress::Progress;
use crate::compute::graph::{Graph, NodeId};
use crate::math::conv::Activation;
use crate::math::op::{Op, Reduction};
use crate::math::tensor::Tensor;

/// What is made of the gradient by a layer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attribution {
    Gradient(Rule),
    GradCam,
    HiresCam,
    /// Σ derivative · value, for each map.
    Contributions,
}

/// The graph for some attributions. Another class, map or pixel changes only its seed.
pub(super) struct OnePass {
    attributions: Vec<(Attribution, usize)>,
    spot: Spot,
    graph: Graph,
    seed: Seed,
    results: Vec<NodeId>,
    holder: NodeId,
}

impl Attribution {
    /// `None` for a method that takes many runs.
    pub(super) fn of(method: Method) -> Option<Self> {
        match method {
            Method::Gradient => Some(Self::Gradient(Rule::Plain)),
            Method::Guided => Some(Self::Gradient(Rule::Guided)),
            Method::GradCam => Some(Self::GradCam),
            Method::HiresCam => Some(Self::HiresCam),
            Method::Integrated | Method::Occlusion => None,
        }
    }

    fn rule(self) -> Rule {
        if let Self::Gradient(rule) = self { rule } else { Rule::Plain }
    }

    fn add(self, nodes: &mut GraphBuilder, maps: NodeId, gradient: NodeId) -> NodeId {
        let weights = match self {
            Self::Gradient(_) => return gradient,
            Self::GradCam => nodes.reduce(Reduction::Mean, gradient, PIXELS),
            Self::HiresCam | Self::Contributions => gradient,
        };
        let weighted = nodes.times(maps, weights);
        if self == Self::Contributions {
            return nodes.reduce(Reduction::Sum, weighted, PIXELS);
        }
        let sum = channel_sums(nodes.graph.shape(maps), 1).with_activation(Activation::Relu);
        nodes.push(Op::Conv(sum), vec![weighted])
    }
}

impl OnePass {
    fn new(
        Objective { forward, spot, .. }: &Objective,
        attributions: Vec<(Attribution, usize)>,
        transposed: &mut Transposed,
    ) -> Result<Self, GradientError> {
        let mut graph = forward.graph.clone();
        let holder = spot.holder(&mut graph, forward.target);
        let seed = Seed::new(&mut graph, forward.target, &[*spot]);
        let mut results = vec![NodeId::INPUT; attributions.len()];
        for rule in [Rule::Plain, Rule::Guided] {
            let own = || {
                attributions
                    .iter()
                    .enumerate()
                    .filter(|(_, (attribution, _))| attribution.rule() == rule)
            };
            let by: Vec<_> = own().map(|(_, &(_, layer))| forward.node(layer)).collect();
            let gradients =
                differentiate(&mut graph, forward.target, seed.node(), &by, rule, transposed)?;
            for ((i, &(attribution, layer)), gradient) in own().zip(gradients) {
                let mut nodes = GraphBuilder::new(&mut graph, "attribution");
                let grid = forward.grid(layer).filter(|_| {
                    matches!(attribution, Attribution::GradCam | Attribution::HiresCam)
                });
                let [maps, gradient] = [forward.node(layer), gradient]
                    .map(|id| grid.map_or(id, |grid| nodes.push(grid.clone(), vec![id])));
                results[i] = attribution.add(&mut nodes, maps, gradient);
            }
        }
        Ok(Self { attributions, spot: *spot, graph, seed, results, holder })
    }
}

impl Explainer {
    /// Each attribution of its layer, and the target's value for each image.
    pub(super) fn attribute(
        &mut self,
        objective: &Objective,
        attributions: Vec<(Attribution, usize)>,
        progress: &Progress,
    ) -> Result<(Vec<Tensor>, Vec<f32>), ExplainError> {
        let spot = objective.spot;
        let fits = |pass: &OnePass| {
            pass.attributions == attributions && pass.spot.at.is_some() == spot.at.is_some()
        };
        let mut pass = match self.one_pass.take().filter(fits) {
            Some(pass) => pass,
            None => OnePass::new(objective, attributions, &mut self.transposed)?,
        };
        if std::mem::replace(&mut pass.spot, spot) != spot {
            pass.seed.aim(&mut pass.graph, &[spot]);
        }
        // It reports no share, since many runs may follow and start again from nothing.
        let quiet = Progress::watched(|_| progress.check().is_ok());
        let read = self.run(objective, pass.graph.clone(), &pass.results, pass.holder, &quiet);
        self.one_pass = Some(pass);
        read
    }
}
