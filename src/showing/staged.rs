//! The graph that a request needs: the scene's own, and the nodes that the view adds to it.

use super::{NetworkShowing, Request, ShowError, Showing};
use crate::conv::{Activation, Conv};
use crate::graph::{Graph, Node, NodeId};
use crate::kernel::Kernel;
use crate::op::Op;
use crate::scene::Stack;
use crate::tensor::{Shape, Tensor};

/// Which nodes of that graph are what.
pub struct Staged {
    pub stack: Stack,
    pub network: Option<NetworkShowing>,
    pub selected: NodeId,
    /// The selected node, or its sums if the view is before the activation.
    pub shown: NodeId,
    /// The node and channel that hold the selected map's sums.
    pub sums: (NodeId, usize),
    pub rival: Option<NodeId>,
    pub map: usize,
}

impl Staged {
    /// `same_layers` is an earlier showing of the same scene, whose graph is reused.
    pub fn new(
        request: &Request,
        same_layers: Option<&Showing>,
    ) -> Result<(Graph, Self), ShowError> {
        let Request { scene, frame, focus, .. } = request;
        let earlier = same_layers.and_then(|last| last.network.as_ref());
        let network = scene
            .network
            .as_ref()
            .map(|choice| NetworkShowing::stage(request, choice, earlier))
            .transpose()?;
        let (mut graph, stack) = match (&network, same_layers) {
            (Some(network), _) => (Graph::clone(&network.graph), Stack::default()),
            (None, Some(last)) => {
                (last.snapshot.graph.up_to(last.stack.last()), last.stack.clone())
            }
            (None, None) => scene.graph(frame.shape()),
        };
        let selected = match (stack.outputs.get(focus.layer), &stack.problem) {
            (Some(&id), _) => id,
            (None, Some(problem)) => return Err(problem.clone().into()),
            (None, None) => network.as_ref().map_or(stack.last(), |network| network.selected),
        };
        let map = focus.map.min(graph.shape(selected).c - 1);

        let in_sight = |graph: &mut Graph, id| {
            if focus.before_activation { add_sums(graph, id, None).0 } else { id }
        };
        let shown = in_sight(&mut graph, selected);
        let (sums, channel) = if shown == selected {
            add_sums(&mut graph, selected, Some(map))
        } else {
            (shown, None)
        };
        let rival = focus.rival.as_ref().map(|layers| {
            let stack = Stack::build(&mut graph, layers);
            let own = stack.outputs.get(focus.layer).copied().unwrap_or(stack.last());
            in_sight(&mut graph, network.as_ref().and_then(|network| network.rival).unwrap_or(own))
        });
        Ok((
            graph,
            Self {
                stack,
                network,
                selected,
                shown,
                sums: (sums, channel.unwrap_or(map)),
                rival,
                map,
            },
        ))
    }
}

/// The node that holds the sums of `id` before its activation, added if it is not `id` itself.
/// Where only `map` is wanted and can be computed alone, also the channel that it is then.
fn add_sums(graph: &mut Graph, id: NodeId, map: Option<usize>) -> (NodeId, Option<usize>) {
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
