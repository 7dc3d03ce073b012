//! Folds batch norms, additions and activations into the node before them, and brings back any
//! tensor that this has hidden.

use super::Network;
use crate::compute::graph::{Graph, Node, NodeId};
use crate::math::conv::{Activation, Conv};
use crate::math::op::{Elementwise, Function, GlueKind, Op, Term};
use crate::math::tensor::{Shape, Tensor};

/// For each tensor of a plain graph, the one in another graph that holds its values, if any.
#[derive(Clone, Debug)]
pub struct FusionMap {
    fusion: Vec<Option<NodeId>>,
    /// For each tensor, the one before it that was fused into the same node.
    absorbed: Vec<Option<NodeId>>,
}

/// A fused convolution as the model has it.
#[derive(Clone, Debug)]
pub struct Unfolded {
    pub conv: Conv,
    /// What was folded into its weights and bias, in the order that the model applies it.
    pub steps: Vec<Affine>,
}

#[derive(Clone, Debug)]
pub struct Affine {
    /// Otherwise it is a product or a sum with a constant, or a depthwise 1×1 layer.
    pub is_batch_norm: bool,
    /// The scale and shift of each map.
    pub maps: Vec<(f32, f32)>,
}

impl Network {
    /// Adds to `graph` the fewest nodes that compute the `wanted` tensors of the plain graph.
    pub fn fuse(&self, wanted: &[NodeId], graph: &mut Graph) -> FusionMap {
        let plain = &self.plain;
        let mut readers = vec![0; plain.last().0 + 1];
        wanted.iter().for_each(|id| readers[id.0] += 1);
        for (id, node) in plain.nodes().rev() {
            if readers[id.0] > 0 {
                node.inputs.iter().for_each(|input| readers[input.0] += 1);
            }
        }

        // A fused node takes the place of its last part, by when all its inputs are there.
        let mut nodes: Vec<Option<Node>> = vec![None; readers.len()];
        let mut absorbed = vec![None; readers.len()];
        for (id, node) in plain.nodes().filter(|(id, _)| readers[id.0] > 0) {
            let sole =
                node.inputs.iter().filter(|input| readers[input.0] == 1 && id <= self.last_fusible);
            let fused = sole
                .copied()
                .find_map(|input| Some((input, fused(nodes[input.0].as_ref()?, input, node)?)));
            if let Some((input, _)) = fused {
                nodes[input.0] = None;
                absorbed[id.0] = Some(input);
            }
            nodes[id.0] = Some(fused.map_or_else(|| node.clone(), |(_, fused)| fused));
        }

        let mut fusion = vec![Some(NodeId::INPUT)];
        for node in nodes.into_iter().skip(1) {
            let home = node.map(|node| {
                let inputs = node.inputs.iter().map(|id| fusion[id.0].expect("it has a reader"));
                graph.push(Node { inputs: inputs.collect(), ..node })
            });
            fusion.push(home);
        }
        FusionMap { fusion, absorbed }
    }
}

impl FusionMap {
    pub fn get(&self, plain: NodeId) -> Option<NodeId> {
        self.fusion[plain.0]
    }

    /// The first of the plain nodes that were fused into the home of `id`.
    pub fn first_part(&self, id: NodeId) -> NodeId {
        std::iter::successors(Some(id), |part| self.absorbed[part.0]).last().unwrap_or(id)
    }

    /// The parts of the home of `id`, if that is a convolution with other weights than the model's.
    pub(crate) fn unfolded(&self, network: &Network, id: NodeId) -> Option<Unfolded> {
        self.get(id)?;
        let parts = std::iter::successors(Some(id), |part| self.absorbed[part.0]);
        let mut parts: Vec<_> = parts.filter_map(|part| network.plain.node(part)).collect();
        let conv = parts.pop()?.op.conv()?.clone();
        let affine = |node: &Node| {
            let layer = network.layers.iter().find(|layer| layer.name == node.name);
            // Silencing a batch norm's map adds a product under the same name.
            let is_batch_norm = node.op.conv().is_some()
                && layer.is_some_and(|layer| layer.operator == "BatchNormalization");
            Some(Affine { is_batch_norm, maps: per_channel(&node.op)? })
        };
        let steps: Vec<_> = parts.into_iter().rev().filter_map(affine).collect();
        (!steps.is_empty()).then_some(Unfolded { conv, steps })
    }

    /// The home of `id`. If it has none, its plain nodes are added to `graph`, beside the fused ones.
    pub fn reveal(&mut self, plain: &Graph, id: NodeId, graph: &mut Graph) -> NodeId {
        let mut needed = vec![false; id.0 + 1];
        needed[id.0] = true;
        for (at, node) in plain.nodes().rev().filter(|(at, _)| *at <= id) {
            if needed[at.0] && self.get(at).is_none() {
                node.inputs.iter().for_each(|input| needed[input.0] = true);
            }
        }
        for (at, node) in plain.nodes().filter(|(at, _)| *at <= id && needed[at.0]) {
            if self.get(at).is_none() {
                let inputs = node.inputs.iter().filter_map(|&input| self.get(input)).collect();
                self.fusion[at.0] = Some(graph.push(Node { inputs, ..node.clone() }));
            }
        }
        self.get(id).expect("it was just added")
    }
}

/// `first`, whose output is `between`, and `second` as one node.
fn fused(first: &Node, between: NodeId, second: &Node) -> Option<Node> {
    if first.op.activation() != Activation::None || first.op.output() != second.op.output() {
        return None;
    }
    // A chosen kernel runs the very layer that it was chosen for, and checked on.
    if !first.kernel.is_auto() || !second.kernel.is_auto() {
        return None;
    }
    let (mut inputs, output) = (first.inputs.clone(), first.op.output());
    let open_conv = || first.op.conv().filter(|conv| !conv.has_residual);
    let op = match second.op.glue() {
        Some(GlueKind::Elementwise(Elementwise { function: Function::Copy, .. })) => {
            first.op.clone()
        }
        Some(GlueKind::Elementwise(Elementwise { function: Function::Add, terms, .. }))
            if terms[..] == [Term::Input(output), Term::Input(output)] =>
        {
            let mut conv = open_conv()?.clone();
            conv.has_residual = true;
            inputs.extend(second.inputs.iter().find(|&&input| input != between));
            Op::Conv(conv)
        }
        _ => Op::Conv(folded(open_conv()?, &per_channel(&second.op)?)),
    };
    let op = op.with_activation(second.op.activation())?;
    Some(Node { op, inputs, ..second.clone() })
}

/// The scale and shift of each channel, if that is all that `op` does before its activation.
fn per_channel(op: &Op) -> Option<Vec<(f32, f32)>> {
    if let Some(conv) = op.conv() {
        let point = crate::math::conv::AxisWindow::plain(1);
        let is_affine =
            conv.is_depthwise() && [conv.geometry().y(), conv.geometry().x()] == [point; 2];
        let pairs =
            conv.weights().values().iter().copied().zip(conv.bias().values().iter().copied());
        return (is_affine && !conv.has_residual).then(|| pairs.collect());
    }
    let GlueKind::Elementwise(Elementwise { function, terms, .. }) = op.glue()? else {
        return None;
    };
    let constant = terms.iter().find_map(Term::constant)?;
    let pair = |c: usize| match (function, constant.values()[c % constant.shape().c]) {
        (Function::Mul, scale) => Some((scale, 0.0)),
        (Function::Add, shift) => Some((1.0, shift)),
        _ => None,
    };
    let is_per_channel = constant.shape() == Shape::new(1, constant.shape().c, 1, 1);
    is_per_channel.then(|| (0..op.output().c).map(pair).collect()).flatten()
}

fn folded(conv: &Conv, affine: &[(f32, f32)]) -> Conv {
    let mut weights = Tensor::clone(conv.weights());
    let per_filter = weights.shape().count() / affine.len();
    for (filter, (scale, _)) in weights.values_mut().chunks_mut(per_filter).zip(affine) {
        filter.iter_mut().for_each(|weight| *weight *= scale);
    }
    let bias =
        conv.bias().values().iter().zip(affine).map(|(bias, (scale, shift))| bias * scale + shift);
    let folded = Conv::new(*conv.geometry(), weights, conv.groups());
    folded.and_then(|folded| folded.with_bias(bias.collect())).expect("the shapes are the same")
}
