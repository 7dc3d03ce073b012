//! Runs a graph on several copies of its batch at once. It works on the graph, so a model whose
//! batch size is fixed can be batched too.

use std::sync::Arc;

use super::builder::GraphBuilder;
use super::gradient::{counting, dependents, inputs_read};
use crate::compute::graph::{Graph, Node, NodeId};
use crate::math::conv::Geometry;
use crate::math::op::{
    Elementwise, Function, Gather, GlueKind, Indexed, MatMul, Op, Reduce, Route, Term,
};
use crate::math::tensor::{ChannelOrder, Shape, Tensor, TensorType};

/// `graph` for `copies` of its input, one after another, with the same [`NodeId`]s. `None` if an
/// operation mixes the images of its batch.
pub fn batched(graph: &Graph, copies: usize) -> Option<Graph> {
    let mut batched = Graph::new(repeated(graph.shape(NodeId::INPUT), copies), graph.precision);
    for (_, node) in graph.nodes() {
        batched.push(Node { op: for_copies(&node.op, copies)?, ..node.clone() });
    }
    Some(batched)
}

/// Adds the nodes that make `end` once more, with `stand_in` in the place of `start`, and gives the
/// new `end`. `stand_in` may hold several copies of the batch; `None` if those cannot run together.
pub(super) fn rerun(
    graph: &mut Graph,
    start: NodeId,
    stand_in: NodeId,
    end: NodeId,
) -> Option<NodeId> {
    let copies = graph.shape(stand_in).n / graph.shape(start).n;
    let mut twins = vec![None; start.0.max(end.0) + 1];
    twins[start.0] = Some(stand_in);
    for id in between(graph, start, end) {
        let node = graph.node(id).expect("it follows another").clone();
        let mut nodes = GraphBuilder::new(graph, &node.name);
        let mut inputs = Vec::new();
        for &input in &node.inputs {
            // What bypasses `start` is the same for every copy.
            inputs.push(match twins[input.0] {
                Some(twin) => twin,
                None if copies == 1 => input,
                None if nodes.graph.shape(input).n == 1 => {
                    let images = Tensor::filled(Shape::new(copies, 1, 1, 1), 0.0);
                    *twins[input.0].insert(nodes.binary(Function::Second, images, input).node()?)
                }
                None => return None,
            });
        }
        twins[id.0] = Some(nodes.push(for_copies(&node.op, copies)?, inputs));
    }
    Some(twins[end.0].unwrap_or(end))
}

/// The nodes after `start` through which it reaches `end`, in order.
pub(super) fn between(graph: &Graph, start: NodeId, end: NodeId) -> Vec<NodeId> {
    let varies = dependents(graph, &[start]);
    let mut is_needed = vec![false; varies.len()];
    is_needed[end.0] = true;
    let mut path = Vec::new();
    for (id, node) in graph.nodes().rev() {
        if id > start && is_needed[id.0] && varies[id.0] {
            inputs_read(node).for_each(|(_, input)| is_needed[input.0] = true);
            path.push(id);
        }
    }
    path.reverse();
    path
}

fn for_copies(op: &Op, copies: usize) -> Option<Op> {
    if copies == 1 {
        return Some(op.clone());
    }
    let more = |geometry: &Geometry| geometry.with_images(geometry.input().n * copies);
    Some(match op {
        Op::Conv(conv) => Op::Conv(conv.with_geometry(more(conv.geometry()))),
        Op::Patches(geometry) => Op::Patches(more(geometry)),
        Op::Pool(pool, geometry) => Op::Pool(*pool, more(geometry)),
        Op::MaxTaps(geometry) => Op::MaxTaps(more(geometry)),
        Op::Unpool(geometry) => Op::Unpool(more(geometry)),
        Op::Glue(glue) => glue_for_copies(&glue.kind, op.output().n, copies)?.into(),
    })
}

/// `images` is the batch size of its output.
fn glue_for_copies(glue: &GlueKind, images: usize, copies: usize) -> Option<GlueKind> {
    let term = |term: &Term| match term {
        Term::Input(shape) => (shape.n == images).then(|| Term::Input(repeated(*shape, copies))),
        Term::Constant(constant) if constant.shape().n == 1 => Some(term.clone()),
        Term::Constant(constant) => {
            let shape = repeated(constant.shape(), copies);
            Some(Term::Constant(Arc::new(Tensor::new(shape, constant.values().repeat(copies)))))
        }
    };
    let all = |terms: &[Term]| terms.iter().map(term).collect::<Option<Vec<_>>>();
    Some(match glue {
        GlueKind::Elementwise(op) => {
            GlueKind::Elementwise(Elementwise { terms: all(&op.terms)?, ..*op })
        }
        GlueKind::MatMul(op) => {
            GlueKind::MatMul(MatMul { terms: all(&op.terms)?.try_into().ok()? })
        }
        GlueKind::Indexed(op) => GlueKind::Indexed(Indexed { terms: all(&op.terms)?, ..*op }),
        GlueKind::Reduce(reduce) if reduce.span().n > 1 => return None,
        GlueKind::Reduce(reduce @ Reduce { axes: [_, c, h, w], .. }) => {
            let input = repeated(reduce.input, copies);
            GlueKind::Reduce(Reduce { input, axes: [false, *c, *h, *w], ..*reduce })
        }
        GlueKind::Gather(gather) => {
            let route = |route: &Route| {
                let mut tables = route.tables.clone();
                tables.insert(0, counting(copies, route.input.shape().count()));
                Route { input: repeated_type(&route.input, copies), tables }
            };
            let output = repeated_type(gather.placing().0, copies);
            GlueKind::Gather(Gather::new(
                gather.routes().iter().map(route).collect(),
                gather.fill,
                output,
            ))
        }
    })
}

fn repeated(shape: Shape, copies: usize) -> Shape {
    Shape { n: shape.n * copies, ..shape }
}

fn repeated_type(ty: &TensorType, copies: usize) -> TensorType {
    let Shape { n, c, h, w } = repeated(ty.shape(), copies);
    match ty.order() {
        ChannelOrder::First => ty.with_dims(vec![n, c, h, w]),
        ChannelOrder::Last => ty.with_dims(vec![n, h, w, c]),
    }
}
