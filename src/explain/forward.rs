//! The part of a scene's graph that an explanation goes back through.

use std::sync::Arc;

use super::copies::between;
use super::gradient::{dependents, inputs_read};
use super::{ExplainError, Target};
use crate::compute::graph::{Graph, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::conv::Activation;
use crate::math::op::Op;
use crate::math::tensor::Precision;
use crate::model::network::{FusionMap, Network};
use crate::model::scene::SceneGraph;

pub struct Forward {
    /// Fused, on the built-in kernels, and in f32, since f16 is too narrow for a gradient.
    pub graph: Graph,
    /// The target's layer, as it is drawn: tokens are on their grid.
    pub target: NodeId,
    scene: Arc<SceneGraph>,
    fusion: FusionMap,
    /// The number of the target's layer and whether its activation is left out. `None` for a class.
    layer: Option<(usize, bool)>,
}

impl Forward {
    /// Neither the model's input nor any of `layers` is fused away. Where `held` has the same
    /// operation, its weights are shared, so that the engine knows its results by their address.
    pub fn new(
        scene: &Arc<SceneGraph>,
        target: Target,
        layers: &[usize],
        held: Option<&Graph>,
    ) -> Result<Self, ExplainError> {
        let raw = matches!(target, Target::Class(_)).then(|| scene.network.with_raw_scores());
        let network = raw.as_ref().unwrap_or(&scene.network);
        let last = plain_node(network, target.layer(network)?)?;
        let mut wanted = vec![last];
        for &layer in [0].iter().chain(layers) {
            let node = plain_node(network, layer)?;
            if !dependents(&network.plain, &[node])[last.0] {
                return Err(ExplainError::Unrelated(network.layers[layer].title.clone()));
            }
            wanted.push(node);
        }
        let mut graph = Graph::new(network.plain.shape(NodeId::INPUT), Precision::F32);
        let fusion = network.fuse(&wanted, &mut graph);
        for id in (1..=graph.last().0).map(NodeId) {
            let node = graph.node_mut(id);
            node.kernel = Kernel::Auto;
            let mut others = held.into_iter().flat_map(Graph::nodes).map(|(_, other)| other);
            if let Some(same) = others.find(|other| other.name == node.name && other.op == node.op)
            {
                node.op = same.op.clone();
            }
        }
        let layer = Self::layer_of(target);
        let own = fusion.get(last).expect("it is wanted");
        if let (Some((_, true)), Some(node)) = (layer, graph.node(own))
            && let Some(sums) = node.op.with_activation(Activation::None)
        {
            graph.node_mut(own).op = sums;
        }
        let target =
            layer.map_or(own, |(layer, _)| scene.network.onto_grid(layer, &mut graph, own));
        Ok(Self { graph, target, scene: scene.clone(), fusion, layer })
    }

    /// The node that holds `layer`, if there is one. Layer 0 is the model's input.
    pub fn node_of(&self, layer: usize) -> Option<NodeId> {
        self.fusion.get(plain_node(&self.scene.network, layer).ok()?)
    }

    /// The same for a layer that it was made for.
    pub(super) fn node(&self, layer: usize) -> NodeId {
        self.node_of(layer).expect("it was wanted")
    }

    /// What lays `layer` out as it is drawn, if that is not how it is stored.
    pub(super) fn grid(&self, layer: usize) -> Option<&Op> {
        self.scene.network.grid(layer)
    }

    /// Whether it can stand for one made with these arguments.
    pub(super) fn serves(&self, scene: &Arc<SceneGraph>, target: Target, layers: &[usize]) -> bool {
        Arc::ptr_eq(&self.scene, scene)
            && self.layer == Self::layer_of(target)
            && layers.iter().all(|&layer| self.node_of(layer).is_some())
    }

    fn layer_of(target: Target) -> Option<(usize, bool)> {
        match target {
            Target::Class(_) => None,
            Target::Map { layer, before_activation, .. } => Some((layer, before_activation)),
        }
    }
}

fn plain_node(network: &Network, layer: usize) -> Result<NodeId, ExplainError> {
    network.layers.get(layer).ok_or(ExplainError::NoLayer(layer))?;
    Ok(network.tensor(layer)?.node)
}

impl Target {
    /// The last layer before its own that has rows and columns, and that no path to it bypasses:
    /// all the evidence is there, and still has a place. Otherwise it is the input.
    pub fn usual_layer(self, network: &Network) -> Result<usize, ExplainError> {
        let (graph, own) = (&network.plain, self.layer(network)?);
        let varies = dependents(graph, &[NodeId::INPUT]);
        let (mut earliest_read, mut passed) = (plain_node(network, own)?, Vec::new());
        for id in between(graph, NodeId::INPUT, earliest_read).into_iter().rev() {
            passed.extend((earliest_read == id).then_some(id));
            let inputs = graph.node(id).into_iter().flat_map(inputs_read).map(|(_, input)| input);
            earliest_read = inputs.filter(|input| varies[input.0]).fold(earliest_read, NodeId::min);
        }
        let suits = |&layer: &usize| {
            network.tensor(layer).is_ok_and(|edge| {
                let shape = edge.ty.shape();
                shape.h > 1 && shape.w > 1 && passed.contains(&edge.node)
            })
        };
        Ok((0..own).rfind(suits).unwrap_or(0))
    }
}
