//! Layers and their edges. A hand-built stack is a graph with no branches.

use std::ops::Range;

use crate::kernel::Kernel;
use crate::op::Op;
use crate::tensor::{Precision, Shape};

/// A tensor of the graph: its input, or the output of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

impl NodeId {
    pub const INPUT: Self = Self(0);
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

/// A rectangle of pixels. It may reach past the tensor, into the padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub rows: Range<isize>,
    pub columns: Range<isize>,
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
    /// If the node's operation was built for another shape than its input has.
    pub fn push(&mut self, node: Node) -> NodeId {
        assert_eq!(node.op.input(), self.shape(node.inputs[0]), "the input of {}", node.name);
        self.nodes.push(node);
        self.last()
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

    /// What pixel (y, x) of `id` depends on, in each tensor up to it, indexed by [`NodeId`].
    pub fn receptive_fields(&self, id: NodeId, y: usize, x: usize) -> Vec<Option<Field>> {
        let one = |at: usize| at as isize..at as isize + 1;
        let mut fields = vec![None; id.0 + 1];
        fields[id.0] = Some(Field { rows: one(y), columns: one(x) });
        for (at, node) in self.nodes().rev().filter(|(at, _)| *at <= id) {
            let Some(field) = fields[at.0].clone() else { continue };
            let geometry = node.op.geometry();
            let under = Field {
                rows: geometry.rows_under(field.rows),
                columns: geometry.columns_under(field.columns),
            };
            for input in &node.inputs {
                let joined =
                    fields[input.0].as_ref().map_or(under.clone(), |other| under.union(other));
                fields[input.0] = Some(joined);
            }
        }
        fields
    }

    /// The pixel (y, x) of `id` whose receptive field is centred nearest to this pixel of the input.
    pub fn centred_on(&self, id: NodeId, y: usize, x: usize) -> [usize; 2] {
        let shape = self.shape(id);
        let centre = |y, x| {
            let field = self
                .receptive_fields(id, y, x)
                .swap_remove(0)
                .expect("every tensor comes from the input");
            [field.rows, field.columns].map(|range| (range.start + range.end - 1) as f64 / 2.0)
        };
        let (first, last) = (centre(0, 0), centre(shape.h - 1, shape.w - 1));
        [(0, y, shape.h), (1, x, shape.w)].map(|(axis, at, len)| {
            let share = (at as f64 - first[axis]) / (last[axis] - first[axis]).max(1.0);
            ((share * (len - 1) as f64).round() as usize).min(len - 1)
        })
    }
}

impl Field {
    fn union(&self, other: &Self) -> Self {
        let join = |a: &Range<isize>, b: &Range<isize>| a.start.min(b.start)..a.end.max(b.end);
        Self { rows: join(&self.rows, &other.rows), columns: join(&self.columns, &other.columns) }
    }
}
