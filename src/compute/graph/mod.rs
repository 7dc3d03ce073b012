//! Layers and their edges. A hand-built stack is a graph with no branches.

mod field;

pub use field::Field;

use crate::base::progress::{Cancelled, Progress};
use crate::compute::kernel::Kernel;
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Precision, Shape, Tensor, TensorType};

/// A tensor of the graph: its input, or the output of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

impl NodeId {
    pub const INPUT: Self = Self(0);
}

/// A node's maps, read as a tensor of some type. A reshape or a transpose that moves no value in
/// the maps is another edge from the same node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub node: NodeId,
    pub ty: TensorType,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub op: Op,
    pub kernel: Kernel,
    pub inputs: Vec<NodeId>,
}

/// Nodes in the order that they run, for one input shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    input: Shape,
    nodes: Vec<Node>,
    pub precision: Precision,
}

impl Graph {
    pub fn new(input: Shape, precision: Precision) -> Self {
        Self { input, nodes: Vec::new(), precision }
    }

    pub fn single(op: Op, kernel: Kernel, precision: Precision) -> Self {
        let mut graph = Self::new(op.input(), precision);
        graph.push(Node { name: "the layer".into(), op, kernel, inputs: vec![NodeId::INPUT] });
        graph
    }

    /// # Panics
    /// If the node's operation was built for other shapes than its inputs have.
    pub fn push(&mut self, node: Node) -> NodeId {
        let shapes: Vec<_> = node.inputs.iter().map(|&id| self.shape(id)).collect();
        assert_eq!(node.op.inputs(), shapes, "the inputs of {}", node.name);
        self.nodes.push(node);
        self.last()
    }

    /// For a change that keeps its shapes.
    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 - 1]
    }

    /// Without the nodes after `id`.
    pub fn up_to(&self, id: NodeId) -> Self {
        Self { nodes: self.nodes[..id.0].to_vec(), ..*self }
    }

    pub fn last(&self) -> NodeId {
        NodeId(self.nodes.len())
    }

    /// `None` for the input.
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        id.0.checked_sub(1).map(|i| &self.nodes[i])
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(i, node)| (NodeId(i + 1), node))
    }

    pub fn shape(&self, id: NodeId) -> Shape {
        self.node(id).map_or(self.input, |node| node.op.output())
    }

    /// Of all its nodes together.
    pub fn operations(&self) -> usize {
        self.nodes.iter().map(|node| node.op.operations()).sum()
    }

    /// The maps of `id` as they are: floats with the axes N, C, H and W.
    pub fn edge(&self, id: NodeId) -> Edge {
        Edge { node: id, ty: self.shape(id).into() }
    }

    /// What the engine gives if every node's kernel is `reference`, but with no GPU.
    pub fn reference(&self, input: Tensor, progress: &Progress) -> Result<Tensor, Cancelled> {
        let mut tensors = vec![input.map(|value| self.precision.round(value))];
        for (_, node) in self.nodes() {
            let inputs: Vec<_> = node.inputs.iter().map(|id| &tensors[id.0]).collect();
            tensors.push(reference::stored(&node.op, &inputs, self.precision, progress)?);
        }
        Ok(tensors.swap_remove(self.last().0))
    }
}
