//! The gradients of functions, products and reductions. Corners and ties follow PyTorch.

use std::f32::consts::FRAC_2_SQRT_PI;

use super::Backward;
use super::gather::counting;
use crate::compute::graph::{Node, NodeId};
use crate::explain::builder::Operand;
use crate::math::conv::Activation;
use crate::math::op::Function::{Add, Div, Equal, Exp, Keep, Less, Log, Min, Mul, Pow, Sub};
use crate::math::op::{
    Access, Elementwise, Function, GlueKind, Indexed, MatMul, Reduce, Reduction, Route,
};
use crate::math::tensor::{Index, Shape, Tensor};

impl Backward<'_> {
    /// See [`Self::through`].
    pub(super) fn through_glue(
        &mut self,
        glue: &GlueKind,
        id: NodeId,
        node: &Node,
        number: usize,
        gradient: NodeId,
    ) -> Option<NodeId> {
        let input = node.inputs[number];
        let broadcast = match glue {
            GlueKind::Elementwise(op) => self.through_function(op, id, node, number, gradient)?,
            GlueKind::MatMul(product) => self.through_product(product, node, number, gradient),
            GlueKind::Indexed(indexed) => self.through_indexed(indexed, node, number, gradient)?,
            GlueKind::Reduce(reduce) => self.through_reduction(reduce, input, id, gradient),
            GlueKind::Gather(gather) => {
                self.through_route(&gather.routes()[number], gather.placing().0, gradient)
            }
        };
        let repeated = <[usize; 4]>::from(self.nodes.graph.shape(input)).map(|len| len == 1);
        Some(self.nodes.reduce(Reduction::Sum, broadcast, repeated))
    }

    fn through_function(
        &mut self,
        op: &Elementwise,
        id: NodeId,
        node: &Node,
        number: usize,
        gradient: NodeId,
    ) -> Option<NodeId> {
        let operands = Operand::all(&op.terms, &node.inputs);
        let (a, b) = (&operands[0], &operands[operands.len() - 1]);
        let by_first = number == 0 && a.node().is_some();
        let result = |this: &mut Self| this.before_activation(id, node);
        let factor = match (op.function, by_first) {
            (Function::Floor | Function::Round | Function::Less | Function::Equal, _)
            | (Function::Second, true)
            | (Function::Keep, false) => return None,
            (Function::Quantise, _) => return Some(gradient),
            (Function::Keep, true) => return Some(self.nodes.combine(Keep, gradient, b)),
            (Function::Copy | Function::Add, _)
            | (Function::Sub, true)
            | (Function::Second, false) => {
                return Some(gradient);
            }
            (Function::Sub, false) => Operand::from(-1.0),
            (Function::Mul, true) => b.clone(),
            (Function::Mul, false) => a.clone(),
            (Function::Log, _) | (Function::Div, true) => {
                return Some(self.nodes.combine(Div, gradient, b));
            }
            (Function::Div, false) => {
                let (quotient, negated) = (result(self), self.nodes.binary(Mul, b, -1.0));
                self.nodes.binary(Div, quotient, negated)
            }
            (Function::Abs, _) => {
                let (above, below) =
                    (self.nodes.binary(Less, 0.0, a), self.nodes.binary(Less, a, 0.0));
                self.nodes.binary(Sub, above, below)
            }
            (Function::Sqrt, _) => {
                let root = result(self);
                self.nodes.binary(Div, 0.5, root)
            }
            (Function::Exp, _) => result(self).into(),
            (Function::Tanh, _) => {
                let tanh = result(self);
                let square = self.nodes.times(tanh, tanh);
                self.nodes.binary(Sub, 1.0, square)
            }
            (Function::Erf, _) => {
                let square = self.nodes.binary(Mul, a, a);
                let exponent = self.nodes.binary(Sub, FRAC_2_SQRT_PI.ln(), square);
                self.nodes.unary(Exp, exponent)
            }
            (Function::Softplus, _) => self.nodes.activate(Activation::Sigmoid, a),
            (Function::Pow, true) => {
                // An exponent of zero stays zero, or a base of zero would give 0 · ∞.
                let is_zero = self.nodes.binary(Equal, b, 0.0);
                let less_one = self.nodes.binary(Sub, b, 1.0);
                let lower = self.nodes.binary(Add, less_one, is_zero);
                let power = self.nodes.binary(Pow, a, lower);
                self.nodes.binary(Mul, power, b)
            }
            (Function::Pow, false) => {
                let is_zero = self.nodes.binary(Equal, a, 0.0);
                let base = self.nodes.binary(Add, a, is_zero);
                let (power, log) = (result(self), self.nodes.unary(Log, base));
                self.nodes.binary(Mul, power, log)
            }
            (Function::Max, true) | (Function::Min, false) => self.share_of_larger(a, b),
            (Function::Max, false) | (Function::Min, true) => self.share_of_larger(b, a),
            (Function::Prelu, true) => self.one_where_positive(a, b),
            (Function::Prelu, false) => self.nodes.binary(Min, a, 0.0),
            (Function::Elu, by_first) => {
                let negative = self.nodes.binary(Min, a, 0.0);
                let power = self.nodes.unary(Exp, negative);
                if by_first {
                    let slope = self.nodes.binary(Mul, power, b);
                    self.one_where_positive(a, &slope)
                } else {
                    self.nodes.binary(Sub, power, 1.0)
                }
            }
        };
        Some(self.nodes.times(gradient, factor))
    }

    /// 1 where `a` is the larger, 0 where `b` is, and a half at a tie.
    fn share_of_larger(&mut self, a: &Operand, b: &Operand) -> Operand {
        let (larger, tie) = (self.nodes.binary(Less, b, a), self.nodes.binary(Equal, a, b));
        let half = self.nodes.binary(Mul, tie, 0.5);
        self.nodes.binary(Add, larger, half)
    }

    /// 1 where `a` is positive, and `otherwise` elsewhere.
    fn one_where_positive(&mut self, a: &Operand, otherwise: &Operand) -> Operand {
        let positive = self.nodes.binary(Less, 0.0, a);
        let rest = self.nodes.binary(Sub, 1.0, &positive);
        let elsewhere = self.nodes.binary(Mul, rest, otherwise);
        self.nodes.binary(Add, positive, elsewhere)
    }

    /// A lookup and a scatter are each other's gradient. Columns and ranks have none.
    fn through_indexed(
        &mut self,
        indexed: &Indexed,
        node: &Node,
        number: usize,
        gradient: NodeId,
    ) -> Option<NodeId> {
        let operands = Operand::all(&indexed.terms, &node.inputs);
        let values = operands[0].node().filter(|_| number == 0)?;
        let width = self.nodes.graph.shape(values).w;
        let mut at_columns = |access, values: Operand, width| {
            let make = |terms| GlueKind::Indexed(Indexed { access, terms, width });
            self.nodes.apply(&[values, operands[1].clone()], make)
        };
        match indexed.access {
            Access::Rank => None,
            Access::Lookup => at_columns(Access::Scatter, gradient.into(), width).node(),
            Access::Scatter => {
                // A column outside the row was added nowhere, and looks up NaN.
                let ones = Tensor::filled(Shape::new(1, 1, 1, indexed.width), 1.0);
                let [found, one] = [gradient.into(), ones.into()]
                    .map(|values| at_columns(Access::Lookup, values, indexed.depth()));
                let is_inside = self.nodes.binary(Equal, one, 1.0);
                self.nodes.binary(Keep, found, is_inside).node()
            }
        }
    }

    fn through_product(
        &mut self,
        product: &MatMul,
        node: &Node,
        number: usize,
        gradient: NodeId,
    ) -> NodeId {
        let (mut operands, own) =
            (Operand::all(&product.terms, &node.inputs), product.term_of_input(number));
        operands[1 - own] = self.turned(&operands[1 - own]);
        operands[own] = gradient.into();
        let product = |terms: Vec<_>| {
            GlueKind::MatMul(MatMul { terms: terms.try_into().expect("there are two") })
        };
        self.nodes.apply(&operands, product).node().expect("it has an input")
    }

    /// With each map transposed.
    fn turned(&mut self, matrices: &Operand) -> Operand {
        let turn = |shape: Shape| Shape { h: shape.w, w: shape.h, ..shape };
        match matrices {
            Operand::Constant(constant) => {
                let value = |at: Index| constant[Index { y: at.x, x: at.y, ..at }];
                Tensor::from_fn(turn(constant.shape()), value).into()
            }
            &Operand::Node(id) => {
                let shape @ Shape { n, c, h, w } = self.nodes.graph.shape(id);
                let tables = vec![counting(n * c, h * w), counting(w, 1), counting(h, w)];
                self.gather(Route { input: shape.into(), tables }, turn(shape).into(), id).into()
            }
        }
    }

    fn through_reduction(
        &mut self,
        reduce: &Reduce,
        input: NodeId,
        result: NodeId,
        gradient: NodeId,
    ) -> NodeId {
        let span = reduce.span();
        match reduce.reduction {
            Reduction::Sum => self.nodes.times(gradient, Tensor::filled(span, 1.0)),
            Reduction::Mean => {
                self.nodes.times(gradient, Tensor::filled(span, 1.0 / span.count() as f32))
            }
            Reduction::Magnitude => {
                // At zero it has a corner, and no gradient.
                let direction = self.nodes.combine(Div, input, result);
                let direction = self.nodes.combine(Keep, direction, result);
                self.nodes.times(direction, gradient)
            }
            Reduction::Max => {
                // Equal maxima share it.
                let winners = self.nodes.combine(Equal, input, result);
                let count = self.nodes.reduce(Reduction::Sum, winners, reduce.axes);
                let share = self.nodes.combine(Div, gradient, count);
                self.nodes.times(winners, share)
            }
        }
    }
}
