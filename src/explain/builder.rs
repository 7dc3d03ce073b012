//! Appends nodes to a graph, working out their shapes.

use std::sync::Arc;

use crate::compute::graph::{Graph, Node, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, Conv};
use crate::math::op::{Elementwise, Function, GlueKind, Op, Reduce, Reduction, Term};
use crate::math::reference;
use crate::math::tensor::{Shape, Tensor};

/// The axes of a map, for [`GraphBuilder::reduce`].
pub(super) const PIXELS: [bool; 4] = [false, false, true, true];

#[derive(Clone, Debug)]
pub enum Operand {
    Node(NodeId),
    Constant(Arc<Tensor>),
}

pub struct GraphBuilder<'a> {
    pub graph: &'a mut Graph,
    /// For the nodes that are being added.
    pub name: String,
}

impl From<NodeId> for Operand {
    fn from(id: NodeId) -> Self {
        Self::Node(id)
    }
}

impl From<Tensor> for Operand {
    fn from(tensor: Tensor) -> Self {
        Self::Constant(Arc::new(tensor))
    }
}

impl From<f32> for Operand {
    fn from(number: f32) -> Self {
        Tensor::filled(Shape::new(1, 1, 1, 1), number).into()
    }
}

impl From<&Operand> for Operand {
    fn from(operand: &Operand) -> Self {
        operand.clone()
    }
}

impl Operand {
    /// Those of a node with these `terms` and `inputs`.
    pub(super) fn all(terms: &[Term], inputs: &[NodeId]) -> Vec<Self> {
        let mut inputs = inputs.iter();
        let operand = |term: &Term| match term {
            Term::Input(_) => Self::Node(*inputs.next().expect("each has an input")),
            Term::Constant(constant) => Self::Constant(constant.clone()),
        };
        terms.iter().map(operand).collect()
    }

    pub(super) fn node(&self) -> Option<NodeId> {
        match self {
            Self::Node(id) => Some(*id),
            Self::Constant(_) => None,
        }
    }
}

impl<'a> GraphBuilder<'a> {
    pub fn new(graph: &'a mut Graph, name: &str) -> Self {
        Self { graph, name: name.into() }
    }

    pub fn push(&mut self, op: impl Into<Op>, inputs: Vec<NodeId>) -> NodeId {
        let name = self.name.clone();
        self.graph.push(Node { name, op: op.into(), kernel: Kernel::Auto, inputs })
    }

    /// An operation that `make` builds from the terms for these operands. On constants alone it is
    /// worked out now.
    pub fn apply(&mut self, operands: &[Operand], make: impl Fn(Vec<Term>) -> GlueKind) -> Operand {
        let term = |operand: &Operand| match operand {
            Operand::Node(id) => Term::Input(self.graph.shape(*id)),
            Operand::Constant(constant) => Term::Constant(constant.clone()),
        };
        let terms: Vec<_> = operands.iter().map(term).collect();
        let inputs: Vec<_> = operands.iter().filter_map(Operand::node).collect();
        if !inputs.is_empty() {
            return self.push(make(terms), inputs).into();
        }
        let op = make(terms.iter().map(|term| Term::Input(term.shape())).collect()).into();
        let constants: Vec<_> = terms.iter().filter_map(Term::constant).map(Arc::as_ref).collect();
        reference::node(&op, &constants).into()
    }

    pub fn unary(&mut self, function: Function, a: impl Into<Operand>) -> Operand {
        self.apply(&[a.into()], |terms| GlueKind::Elementwise(Elementwise::new(function, terms)))
    }

    pub fn binary(
        &mut self,
        function: Function,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Operand {
        let operands = [a.into(), b.into()];
        self.apply(&operands, |terms| GlueKind::Elementwise(Elementwise::new(function, terms)))
    }

    pub fn activate(&mut self, activation: Activation, a: impl Into<Operand>) -> Operand {
        self.apply(&[a.into()], |terms| {
            GlueKind::Elementwise(Elementwise { function: Function::Copy, terms, activation })
        })
    }

    /// [`Self::binary`] where the first operand is computed, and so the result is too.
    pub fn combine(&mut self, function: Function, a: NodeId, b: impl Into<Operand>) -> NodeId {
        self.binary(function, a, b).node().expect("it has an input")
    }

    pub fn times(&mut self, a: NodeId, factor: impl Into<Operand>) -> NodeId {
        self.combine(Function::Mul, a, factor)
    }

    /// `axes` says which of N, C, H and W.
    pub fn reduce(&mut self, reduction: Reduction, id: NodeId, axes: [bool; 4]) -> NodeId {
        let reduce = Reduce { reduction, input: self.graph.shape(id), axes };
        match reduce.span().count() {
            1 => id,
            _ => self.push(GlueKind::Reduce(reduce), vec![id]),
        }
    }
}

/// A 1×1 convolution whose weights are all 1: it adds up the channels of each group.
pub(super) fn channel_sums(input: Shape, groups: usize) -> Conv {
    let ones = Tensor::filled(Shape::new(groups, input.c / groups, 1, 1), 1.0);
    Conv::pointwise(input, ones, groups).expect("the weights fit")
}
