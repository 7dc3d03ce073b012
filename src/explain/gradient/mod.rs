//! A gradient is more nodes on the same graph, which read the forward results and run on the same
//! kernels. Weights have none, since nothing is trained.

mod gather;
mod glue;
mod phases;
mod transposed;
mod windows;

pub(super) use gather::counting;
pub use transposed::Transposed;

use super::builder::{GraphBuilder, channel_sums};
use crate::compute::graph::{Graph, Node, NodeId};
use crate::math::conv::{Activation, Conv, ConvError};
use crate::math::op::{Elementwise, Function, GlueKind, Op, Route};

/// How a gradient passes a rectifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Plain,
    /// Guided backpropagation: only its positive part passes a ReLU or ReLU6.
    Guided,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GradientError {
    #[error("the gradient of a gradient is not supported")]
    SecondOrder,
    #[error("the gradient cannot be computed: {0}")]
    Conv(#[from] ConvError),
}

/// What one reader adds to a tensor's gradient. A convolution waits here until all the readers are
/// known, so that it can take their sum as its residual and the tensor's activation as its gate.
struct Part {
    conv: Option<Conv>,
    input: NodeId,
}

/// The slope of `activation` at the tensor `at`.
#[derive(Clone, Copy)]
struct Gate {
    activation: Activation,
    at: NodeId,
}

struct Backward<'a> {
    nodes: GraphBuilder<'a>,
    rule: Rule,
    transposed: &'a mut Transposed,
}

/// Adds to `graph` the derivative of Σ `seed` · `of` by each tensor in `by`, and gives their nodes.
///
/// # Panics
/// If `seed` is not shaped like `of`.
pub fn differentiate(
    graph: &mut Graph,
    of: NodeId,
    seed: NodeId,
    by: &[NodeId],
    rule: Rule,
    transposed: &mut Transposed,
) -> Result<Vec<NodeId>, GradientError> {
    assert_eq!(graph.shape(seed), graph.shape(of), "the seed's shape");
    let varies = dependents(graph, by);
    let mut parts: Vec<Vec<Part>> = (0..=of.0).map(|_| Vec::new()).collect();
    parts[of.0].push(seed.into());
    let mut gradients = vec![None; varies.len()];
    let mut backward = Backward { nodes: GraphBuilder::new(graph, ""), rule, transposed };

    for id in (0..=of.0).rev().map(NodeId) {
        let mut own = std::mem::take(&mut parts[id.0]);
        if own.is_empty() {
            continue;
        }
        let node = backward.nodes.graph.node(id).cloned();
        backward.nodes.name = format!("∂ {}", node.as_ref().map_or("input", |node| &node.name));
        if by.contains(&id) {
            let gradient = backward.sum(own, None);
            gradients[id.0] = Some(gradient);
            own = vec![gradient.into()];
        }
        let Some(node) = node else { break };
        let inputs: Vec<_> = inputs_read(&node).filter(|(_, input)| varies[input.0]).collect();
        if inputs.is_empty() {
            continue;
        }
        let gate = backward.gate_of(id, &node);
        let gradient = backward.sum(own, gate);
        for (number, input) in inputs {
            parts[input.0].extend(backward.through(id, &node, number, gradient)?);
        }
    }
    let or_zeros = |&id: &NodeId| {
        gradients[id.0].unwrap_or_else(|| backward.nodes.combine(Function::Second, id, 0.0))
    };
    Ok(by.iter().map(or_zeros).collect())
}

/// For each tensor, whether it is one of `sources` or is made from one.
pub(super) fn dependents(graph: &Graph, sources: &[NodeId]) -> Vec<bool> {
    let mut depends = vec![sources.contains(&NodeId::INPUT)];
    for (id, node) in graph.nodes() {
        depends.push(sources.contains(&id) || inputs_read(node).any(|(_, input)| depends[input.0]));
    }
    depends
}

/// With their numbers. A gather that picks nothing is how a constant gets into a graph.
pub(super) fn inputs_read(node: &Node) -> impl Iterator<Item = (usize, NodeId)> {
    let picks = |route: &Route| route.tables.iter().all(|table| table.iter().any(Option::is_some));
    node.inputs.iter().copied().enumerate().filter(move |&(number, _)| match node.op.glue() {
        Some(GlueKind::Gather(gather)) => picks(&gather.routes()[number]),
        _ => true,
    })
}

impl From<NodeId> for Part {
    fn from(input: NodeId) -> Self {
        Self { conv: None, input }
    }
}

impl Backward<'_> {
    /// What input `number` of the node `id` gets of `gradient`, which is by the node's result before
    /// its activation. `None` if that is zero everywhere.
    fn through(
        &mut self,
        id: NodeId,
        node: &Node,
        number: usize,
        gradient: NodeId,
    ) -> Result<Option<Part>, GradientError> {
        let part = match &node.op {
            Op::Conv(Conv { gate: Some(_), .. }) | Op::MaxTaps(_) | Op::Unpool(_) => {
                return Err(GradientError::SecondOrder);
            }
            Op::Conv(_) if number > 0 => gradient.into(),
            Op::Conv(conv) => self.through_conv(conv, gradient)?,
            Op::Patches(geometry) => self.through_patches(*geometry, gradient)?,
            Op::Pool(pool, geometry) => {
                self.through_pool(*pool, *geometry, node.inputs[0], gradient)?
            }
            Op::Glue(glue) => {
                return Ok(self
                    .through_glue(&glue.kind, id, node, number, gradient)
                    .map(Part::from));
            }
        };
        Ok(Some(part))
    }

    /// Adds up `parts` and takes the sum back through `gate`, with no pass that a convolution can spare.
    fn sum(&mut self, mut parts: Vec<Part>, gate: Option<Gate>) -> NodeId {
        parts.sort_by_key(|part| part.conv.is_some());
        let (last, mut total) = (parts.len() - 1, None);
        for (i, Part { conv, input }) in parts.into_iter().enumerate() {
            let gate = gate.filter(|_| i == last);
            if conv.is_none() && total.is_none() && gate.is_none() {
                total = Some(input);
                continue;
            }
            let shape = self.nodes.graph.shape(input);
            let mut conv = conv.unwrap_or_else(|| channel_sums(shape, shape.c));
            conv.has_residual = total.is_some();
            conv.gate = gate.map(|gate| gate.activation);
            if self.rule == Rule::Guided
                && matches!(conv.gate, Some(Activation::Relu | Activation::Relu6))
            {
                conv.activation = Activation::Relu;
            }
            let inputs = [Some(input), total, gate.map(|gate| gate.at)].into_iter().flatten();
            total = Some(self.nodes.push(Op::Conv(conv), inputs.collect()));
        }
        total.expect("there is a part")
    }

    fn gate_of(&mut self, id: NodeId, node: &Node) -> Option<Gate> {
        let activation = node.op.activation();
        let at = match activation {
            Activation::None => return None,
            // These have the same slope at their result as at their input.
            Activation::Relu | Activation::Relu6 | Activation::Clip { .. } => id,
            Activation::LeakyRelu { slope } if slope >= 0.0 => id,
            _ => self.before_activation(id, node),
        };
        Some(Gate { activation, at })
    }

    /// The result of the node `id` with no activation, computed again if fusion has hidden it.
    fn before_activation(&mut self, id: NodeId, node: &Node) -> NodeId {
        match (node.op.glue(), node.op.with_activation(Activation::None)) {
            (Some(GlueKind::Elementwise(Elementwise { function: Function::Copy, .. })), _) => {
                node.inputs[0]
            }
            (_, Some(plain)) if plain != node.op => self.nodes.push(plain, node.inputs.clone()),
            _ => id,
        }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
