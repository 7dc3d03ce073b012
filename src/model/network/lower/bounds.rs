//! The engine holds integers as floats. So that they are exact or refused, every node has bounds on
//! its values, worked out from those of its inputs.

use super::{Lowered, Lowering, Refusal, Value};
use crate::compute::graph::Edge;
use crate::math::conv::Activation;
use crate::math::op::{Access, Function, Gather, GlueKind, Op, Reduction, Route, Term};
use crate::math::tensor::{Number, Precision};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub(super) const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub(super) const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// All that a type can hold.
    pub fn of(number: Number) -> Self {
        let size = 256_f64.powi(number.bytes() as i32);
        match number {
            Number::Bool => Self::new(0.0, 1.0),
            Number::U8 | Number::U16 | Number::U32 | Number::U64 => Self::new(0.0, size - 1.0),
            _ if number.is_real() => Self::ALL,
            _ => Self::new(-size / 2.0, size / 2.0 - 1.0),
        }
    }

    pub fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let each = values.into_iter().map(|value| Self::new(value, value));
        each.reduce(Self::union).unwrap_or(Self::new(0.0, 0.0))
    }

    /// The largest magnitude.
    pub(super) fn reach(self) -> f64 {
        self.high.max(-self.low)
    }

    pub(super) fn lies_in(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub(super) fn clipped(self, to: Self) -> Self {
        let clip = |value: f64| value.max(to.low).min(to.high);
        Self::new(clip(self.low), clip(self.high))
    }

    /// For a function whose extremes lie at the corners.
    fn corners(self, other: Self, function: Function) -> Self {
        let corners =
            [self.low, self.high].map(|a| [other.low, other.high].map(|b| function.apply(a, b)));
        let corners = corners.as_flattened();
        match corners.iter().any(|corner| corner.is_nan()) {
            true => Self::ALL,
            false => Self::around(corners.iter().copied()),
        }
    }

    fn after(self, function: Function, other: Self) -> Self {
        use Function::*;
        match function {
            Copy | Floor | Round | Add | Sub | Mul | Max | Min => self.corners(other, function),
            Div if other.low > 0.0 || other.high < 0.0 => self.corners(other, function),
            Abs => Self::new(0.0, self.reach()),
            Less | Equal => Self::of(Number::Bool),
            Keep => self.union(Self::new(0.0, 0.0)),
            _ => Self::ALL,
        }
    }

    fn activated(self, activation: Activation) -> Self {
        match activation {
            Activation::None
            | Activation::Relu
            | Activation::Relu6
            | Activation::Clip { .. }
            | Activation::Sigmoid
            | Activation::Tanh => Self::around([self.low, self.high].map(|v| activation.apply(v))),
            _ => Self::ALL,
        }
    }

    /// Of a sum of `count` such values.
    fn summed(self, count: usize) -> Self {
        Self::new(self.low * count as f64, self.high * count as f64)
    }
}

/// Every integer up to this has a float of its own.
pub(super) fn largest_exact(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 16_777_216.0,
        Precision::F16 => 2048.0,
    }
}

impl Lowering {
    pub(super) fn bounds(&self, value: &Value) -> Bounds {
        match value {
            Value::Constant(array) => Bounds::around(array.values()),
            Value::Computed(Edge { node, ty }) => {
                self.bounds.get(node).unwrap_or(&Bounds::ALL).clipped(Bounds::of(ty.number))
            }
        }
    }

    /// Of a result of type `number`. If those are integers, refuses any that `precision` might round,
    /// or that might wrap around.
    pub(super) fn bounds_of(
        &self,
        op: &Op,
        inputs: &[Value],
        number: Number,
        precision: Precision,
    ) -> Result<Bounds, Refusal> {
        let terms = op.glue().map_or(&[][..], GlueKind::terms);
        let mut operands: Vec<_> = inputs.iter().map(|input| self.bounds(input)).collect();
        let mut known =
            Bounds::around(inputs.iter().filter_map(Value::constant).flat_map(|it| it.values()));
        for (i, term) in terms.iter().enumerate() {
            if let Term::Constant(tensor) = term {
                operands.insert(i, Bounds::around(tensor.values().iter().map(|&v| v.into())));
                known = known.union(operands[i]);
            }
        }
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        // A value that is only moved stays as exact as it was.
        let (bounds, is_moved) = match (op, op.glue()) {
            (_, Some(GlueKind::Elementwise(op))) => {
                (first.after(op.function, last).activated(op.activation), false)
            }
            (_, Some(GlueKind::MatMul(op))) => {
                (first.after(Function::Mul, last).summed(op.depth()), false)
            }
            (_, Some(GlueKind::Reduce(op))) if op.reduction == Reduction::Sum => {
                (first.summed(op.span().count()), false)
            }
            (_, Some(GlueKind::Indexed(op))) if op.access != Access::Lookup => (Bounds::ALL, false),
            (_, Some(GlueKind::Gather(gather))) => {
                known = known.union(Bounds::around([gather.fill.into()]));
                gathered(gather, &operands).map_or((Bounds::ALL, false), |bounds| (bounds, true))
            }
            (Op::Conv(_), _) if number.is_real() => (Bounds::ALL, false),
            (Op::Conv(conv), _) => {
                let weights = conv.weights();
                let filters = weights.values().chunks(weights.shape().count() / weights.shape().n);
                let sizes = filters.map(|filter| filter.iter().map(|&w| f64::from(w.abs())).sum());
                known = Bounds::around(weights.values().iter().map(|&weight| weight.into()));
                let bias = Bounds::around(conv.bias().values().iter().map(|&bias| bias.into()));
                let reach = Bounds::around(sizes).high * first.reach() + bias.reach();
                (Bounds::new(-reach, reach), false)
            }
            (Op::Pool(..) | Op::Patches(_), _) => (first.union(Bounds::new(0.0, 0.0)), true),
            _ => (first, true),
        };
        if !number.is_real() {
            check_exact(if is_moved { known } else { known.union(bounds) }, precision)?;
            if !is_moved && !bounds.lies_in(Bounds::of(number)) {
                return Err(Refusal::Unsupported("integer arithmetic that could overflow".into()));
            }
        }
        Ok(bounds)
    }

    /// Refuses if the graph's precision might round some integer up to `largest`.
    pub(super) fn check_counts_to(&self, largest: usize) -> Result<(), Refusal> {
        check_exact(Bounds::new(0.0, largest as f64), self.graph.precision)
    }

    /// For arithmetic whose steps need no check, because the caller knows the result's bounds.
    pub(super) fn real(&mut self, x: &Value) -> Value {
        if x.ty().number.is_real() { x.clone() } else { self.retyped(x, Number::F32) }
    }

    /// The same values as a `number`, where the caller knows that they lie in `bounds`.
    pub(super) fn bounded(&mut self, x: &Value, number: Number, bounds: Bounds) -> Lowered {
        if !number.is_real() {
            let precision =
                if x.constant().is_some() { Precision::F32 } else { self.graph.precision };
            check_exact(bounds, precision)?;
        }
        if let Value::Computed(edge) = x {
            self.bounds.insert(edge.node, bounds);
        }
        Ok(self.retyped(x, number))
    }

    /// Changes no value.
    pub(super) fn retyped(&mut self, x: &Value, number: Number) -> Value {
        match x.clone() {
            Value::Constant(array) => array.cast(number).into(),
            Value::Computed(mut edge) => {
                self.bounds.insert(edge.node, self.bounds(x));
                edge.ty.number = number;
                Value::Computed(edge)
            }
        }
    }
}

/// `None` if it does more than move values.
fn gathered(gather: &Gather, inputs: &[Bounds]) -> Option<Bounds> {
    let mut picks = gather.routes().iter().flat_map(|route| &route.tables).flatten().flatten();
    let is_read =
        |route: &Route| route.tables.iter().all(|table| table.iter().any(Option::is_some));
    let read = gather.routes().iter().zip(inputs).filter(|(route, _)| is_read(route));
    let fill = Bounds::around([gather.fill.into()]);
    picks.all(|pick| pick.weight == 1.0).then(|| read.fold(fill, |all, (_, &one)| all.union(one)))
}

fn check_exact(bounds: Bounds, precision: Precision) -> Result<(), Refusal> {
    let is_exact = bounds.reach() <= largest_exact(precision);
    if is_exact { Ok(()) } else { Err(Refusal::Inexact(precision)) }
}
