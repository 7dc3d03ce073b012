//! One step of synthesis as one graph: from a batch of spectra, through the network and back, to
//! the next spectra. Nothing of it leaves the device.

use std::sync::Arc;

use super::spectrum::{Sampling, colour_weights, frequency_weights};
use crate::compute::graph::{Graph, Node, NodeId};
use crate::explain::target::with_constant;
use crate::explain::{GradientError, GraphBuilder, Rule, Transposed, differentiate};
use crate::math::conv::Activation;
use crate::math::op::{Function, GlueKind, MatMul, Op, Reduction, Term};
use crate::math::tensor::{Index, Shape, Tensor};

/// Each step first takes this share off, so that the picture settles and does not burn out.
const DECAY: f32 = 0.015;

pub(super) struct Ascent {
    pub graph: Graph,
    /// The products that draw the picture and those that take its gradient back: for each, one over
    /// the rows and one over the columns.
    products: [[NodeId; 2]; 2],
    seed: NodeId,
    stride: NodeId,
}

impl Ascent {
    /// `network` ends with the layer. `pixels` weighs those of its maps that are to be raised.
    pub(super) fn new(
        network: &Graph,
        pixels: Tensor,
        has_priors: bool,
    ) -> Result<Self, GradientError> {
        let shape = network.shape(NodeId::INPUT);
        let mut graph = drawing(shape, network);
        let picture = graph.last();
        for (_, node) in network.nodes() {
            let inputs = node.inputs.iter().map(|id| NodeId(id.0 + picture.0)).collect();
            graph.push(Node { inputs, ..node.clone() });
        }
        let layer = graph.last();
        let mut nodes = GraphBuilder::new(&mut graph, "seed");
        let seed = nodes.combine(Function::Second, layer, 0.0);
        let spots = nodes.times(seed, pixels);
        let transposed = &mut Transposed::default();
        let gradient =
            differentiate(&mut graph, layer, spots, &[picture], Rule::Plain, transposed)?;

        // The sigmoid's slope is left out: the decay keeps values off its flat ends.
        let mut nodes = GraphBuilder::new(&mut graph, "step");
        let back = products(&mut nodes, gradient[0]);
        let mut step = back[1];
        if has_priors {
            step = nodes.times(step, frequency_weights(shape));
        }
        if has_priors && shape.c == 3 {
            step = nodes.push(Op::Conv(colour_weights(shape)), vec![step]);
        }
        // Dividing by the largest first keeps the squares within range, whatever the layer's scale.
        let sizes = nodes.unary(Function::Abs, step).node().expect("it has an input");
        let largest = over_each_image(&mut nodes, Reduction::Max, sizes);
        let largest = nodes.combine(Function::Max, largest, least(network));
        let step = nodes.combine(Function::Div, step, largest);
        let squares = nodes.times(step, step);
        let sum = over_each_image(&mut nodes, Reduction::Sum, squares);
        let sum = nodes.combine(Function::Max, sum, 1.0);
        let factor = nodes.combine(Function::Pow, sum, -0.5);
        let stride = nodes.times(factor, 0.0);
        let step = nodes.times(step, stride);
        let rest = nodes.times(NodeId::INPUT, 1.0 - DECAY);
        nodes.combine(Function::Add, rest, step);
        Ok(Self { graph, products: [[NodeId(1), NodeId(2)], back], seed, stride })
    }

    /// Image n raises `maps[n]`. Any further image stands still.
    pub(super) fn aim(&mut self, maps: &[usize]) {
        let shape = self.graph.shape(self.seed);
        let chosen = Tensor::from_fn(Shape { h: 1, w: 1, ..shape }, |Index { n, c, .. }| {
            f32::from(maps.get(n % self.graph.shape(NodeId::INPUT).n) == Some(&c))
        });
        self.graph.node_mut(self.seed).op = with_constant(Function::Second, shape, chosen);
    }

    /// The graph for a step whose root mean square is `size`, on a picture that is sampled so.
    pub(super) fn step(&mut self, size: f32, sampling: [Sampling; 2]) -> Arc<Graph> {
        let shape = self.graph.shape(NodeId::INPUT);
        let [rows, rows_back] = sampling[0].matrices(shape.h);
        let [columns_back, columns] = sampling[1].matrices(shape.w);
        let matrices = [[rows, columns], [rows_back, columns_back]];
        for (ids, matrices) in self.products.into_iter().zip(matrices) {
            for (id, op) in ids.into_iter().zip(product_ops(shape, matrices)) {
                self.graph.node_mut(id).op = op;
            }
        }
        let length = size * ((shape.c * shape.area()) as f32).sqrt();
        let (each, length) = (Shape::new(shape.n, 1, 1, 1), Tensor::filled([1; 4].into(), length));
        self.graph.node_mut(self.stride).op = with_constant(Function::Mul, each, length);
        Arc::new(self.graph.clone())
    }
}

/// From spectra of `shape` to their pictures, between 0 and 1, in the precision of `network`.
pub(super) fn drawing(shape: Shape, network: &Graph) -> Graph {
    let mut graph = Graph::new(shape, network.precision);
    let mut nodes = GraphBuilder::new(&mut graph, "picture");
    let [_, sums] = products(&mut nodes, NodeId::INPUT);
    nodes.activate(Activation::Sigmoid, sums);
    graph
}

/// A number above zero that the graph's precision holds.
fn least(graph: &Graph) -> f32 {
    if graph.precision.round(1e-30) > 0.0 { 1e-30 } else { 1e-4 }
}

/// Both sides of `input` times the cosines, unmoved.
fn products(nodes: &mut GraphBuilder, input: NodeId) -> [NodeId; 2] {
    let shape = nodes.graph.shape(input);
    let ([rows, _], [_, columns]) =
        (Sampling::PLAIN.matrices(shape.h), Sampling::PLAIN.matrices(shape.w));
    let [left, right] = product_ops(shape, [rows, columns]);
    let first = nodes.push(left, vec![input]);
    [first, nodes.push(right, vec![first])]
}

fn product_ops(shape: Shape, matrices: [Tensor; 2]) -> [Op; 2] {
    let [rows, columns] = matrices.map(|matrix| Term::Constant(Arc::new(matrix)));
    let pairs = [[rows, Term::Input(shape)], [Term::Input(shape), columns]];
    pairs.map(|terms| GlueKind::MatMul(MatMul { terms }).into())
}

/// In two passes, so that a GPU has a workgroup for each row and not just for each image.
fn over_each_image(nodes: &mut GraphBuilder, reduction: Reduction, id: NodeId) -> NodeId {
    let rows = nodes.reduce(reduction, id, [false, false, false, true]);
    nodes.reduce(reduction, rows, [false, true, true, false])
}
