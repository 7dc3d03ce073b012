//! The graph that a request needs: the scene's own, and the nodes that the view adds to it.

use std::sync::Arc;

use super::{Request, ShowError, ViewData};
use crate::compute::graph::{Graph, Node, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, Conv};
use crate::math::op::Op;
use crate::math::tensor::{Shape, Tensor};
use crate::model::scene::{LayerId, SceneGraph};

/// Which nodes of that graph are what.
pub(super) struct Staged {
    pub graph: Arc<SceneGraph>,
    /// The position of the layer in sight, and its output.
    pub layer: usize,
    pub selected: NodeId,
    /// The selected node, or its sums if the view is before the activation. Tokens are on their grid.
    pub shown: NodeId,
    /// The node and channel that hold the selected map's sums.
    pub sums: (NodeId, usize),
    pub map: usize,
}

impl Staged {
    /// `same_scene` is an earlier result, whose graph is reused.
    pub(super) fn new(
        request: &Request,
        same_scene: Option<&ViewData>,
    ) -> Result<(Graph, Self), ShowError> {
        let Request { scene, frame, focus, .. } = request;
        let graph = match same_scene {
            Some(last) => last.graph.clone(),
            None if focus.alone => Arc::new(scene.lower(frame.shape())?.only(focus.layer)),
            None => Arc::new(scene.lower(frame.shape())?),
        };
        if let (LayerId::HandBuilt(_), None, Some(problem)) =
            (focus.layer, graph.position(focus.layer), &graph.problem)
        {
            return Err(problem.clone().into());
        }
        let layer = graph.nearest_computed(focus.layer);
        let mut nodes = graph.graph().clone();
        // Debug looks at what the kernel itself writes, before any silencing.
        let window = graph.network.layers[layer].window.filter(|_| focus.inspect);
        let plain = window.unwrap_or(graph.network.tensor(layer).expect("it is computed").node);
        let selected = graph.fusion().clone().reveal(&graph.network.plain, plain, &mut nodes);

        let drawn = |nodes: &mut Graph, before_activation: bool| {
            let id = if before_activation { add_sums(nodes, selected, None).0 } else { selected };
            if focus.inspect { id } else { graph.network.onto_grid(layer, nodes, id) }
        };
        let shown = drawn(&mut nodes, focus.before_activation);
        let map = focus.map.min(nodes.shape(shown).c - 1);
        let has_activation =
            nodes.node(selected).is_some_and(|it| it.op.activation() != Activation::None);
        let (sums, channel) = if shown == selected {
            add_sums(&mut nodes, selected, Some(map))
        } else if has_activation && !focus.before_activation {
            (drawn(&mut nodes, true), None)
        } else {
            (shown, None)
        };
        let sums = (sums, channel.unwrap_or(map));
        Ok((nodes, Self { graph, layer, selected, shown, sums, map }))
    }
}

/// The node that holds the sums of `id` before its activation, added if it is not `id` itself.
/// Where only `map` is wanted and can be computed alone, also the channel that it is then.
pub(super) fn add_sums(
    graph: &mut Graph,
    id: NodeId,
    map: Option<usize>,
) -> (NodeId, Option<usize>) {
    let Some(node) = graph.node(id) else { return (id, None) };
    let sums = node.op.with_activation(Activation::None).filter(|sums| *sums != node.op);
    let Some(sums) = sums else { return (id, None) };
    let alone = sums.conv().filter(|conv| conv.groups() == 1 && !conv.has_residual).zip(map);
    let alone = alone.map(|(conv, map)| Op::Conv(one_filter(conv, map)));
    let channel = alone.is_some().then_some(0);
    let kernel = if map.is_some() { Kernel::Auto } else { node.kernel.clone() };
    let node = Node { op: alone.unwrap_or(sums), kernel, ..node.clone() };
    (graph.push(node), channel)
}

fn one_filter(conv: &Conv, map: usize) -> Conv {
    let shape = Shape { n: 1, ..conv.weights().shape() };
    let weights = Tensor::new(
        shape,
        conv.weights().values()[map * shape.count()..][..shape.count()].to_vec(),
    );
    let alone = Conv::new(*conv.geometry(), weights, 1)
        .and_then(|alone| alone.with_bias(vec![conv.bias().values()[map]]));
    alone.expect("one filter of a valid layer is a valid layer")
}
