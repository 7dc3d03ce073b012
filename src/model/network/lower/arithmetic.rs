//! Activations and broadcast arithmetic.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::call::only;
use super::known::combine;
use super::{Call, Lowered, Lowering, Refusal, Value, invalid};
use crate::math::conv::Activation;
use crate::math::op::{Elementwise, Function, GlueKind, Term};
use crate::math::tensor::{ChannelOrder, TensorType, count_of};

impl Lowering {
    pub(super) fn arithmetic(&mut self, call: &Call) -> Lowered {
        let function = match call.step.operator.as_str() {
            "Abs" => Function::Abs,
            "Sqrt" => Function::Sqrt,
            "Exp" => Function::Exp,
            "Log" => Function::Log,
            "Tanh" => Function::Tanh,
            "Erf" => Function::Erf,
            "Softplus" => Function::Softplus,
            "Floor" => Function::Floor,
            "Round" => Function::Round,
            "Add" | "Sum" => Function::Add,
            "Sub" => Function::Sub,
            "Mul" => Function::Mul,
            "Div" => Function::Div,
            "Pow" => Function::Pow,
            "Max" => Function::Max,
            "Min" => Function::Min,
            "PRelu" => Function::Prelu,
            _ => return self.activation(call),
        };
        if function.is_binary() {
            self.fold(function, &call.inputs()?)
        } else {
            self.unary(function, &call.input(0)?)
        }
    }

    fn activation(&mut self, call: &Call) -> Lowered {
        let activation = match call.step.operator.as_str() {
            "Relu" => Activation::Relu,
            "LeakyRelu" => Activation::LeakyRelu { slope: finite(call.real("alpha", 0.01)?)? },
            "Sigmoid" => Activation::Sigmoid,
            "Mish" => Activation::Mish,
            "HardSwish" => Activation::HardSwish { a: 1.0 / 6.0, b: 0.5 },
            "Swish" if call.real("alpha", 1.0)? == 1.0 => Activation::Silu,
            "Clip"
                if [1, 2]
                    .iter()
                    .any(|&i| call.optional(i).is_some_and(|it| it.node().is_some())) =>
            {
                let mut x = call.input(0)?;
                for (i, function) in [(1, Function::Max), (2, Function::Min)] {
                    x = call
                        .optional(i)
                        .iter()
                        .try_fold(x, |x, limit| self.binary(function, &x, limit))?;
                }
                return Ok(x);
            }
            "Clip" => {
                let low = only("min", call.setting("min", 1)?, f64::NEG_INFINITY)? as f32;
                let high = only("max", call.setting("max", 2)?, f64::INFINITY)? as f32;
                match (low.min(high), high) {
                    _ if low.is_nan() || high.is_nan() => return Err(invalid("a bound is NaN")),
                    (0.0, 6.0) => Activation::Relu6,
                    (low, high) => {
                        Activation::Clip { low: low.min(f32::MAX), high: high.max(f32::MIN) }
                    }
                }
            }
            _ => return self.composed(call),
        };
        self.activate(&call.input(0)?, activation)
    }

    /// Operators that take a few operations.
    fn composed(&mut self, call: &Call) -> Lowered {
        let x = || call.input(0);
        match call.step.operator.as_str() {
            "Neg" => self.scaled(&x()?, -1.0),
            // Not ONNX's, but tf2onnx leaves it in Keras's GELU.
            "Erfc" => {
                let erf = self.unary(Function::Erf, &x()?)?;
                self.binary(Function::Sub, &1.0.into(), &erf)
            }
            "Reciprocal" => self.binary(Function::Div, &1.0.into(), &x()?),
            "Ceil" => {
                let negated = self.scaled(&x()?, -1.0)?;
                let floor = self.unary(Function::Floor, &negated)?;
                self.scaled(&floor, -1.0)
            }
            "Mean" => {
                let inputs = call.inputs()?;
                let sum = self.fold(Function::Add, &inputs)?;
                self.scaled(&sum, 1.0 / inputs.len() as f32)
            }
            "HardSigmoid" => {
                let line = self.line(&x()?, call.real("alpha", 0.2)?, call.real("beta", 0.5)?)?;
                self.activate(&line, Activation::Clip { low: 0.0, high: 1.0 })
            }
            "Elu" => self.binary(Function::Elu, &x()?, &call.real("alpha", 1.0)?.into()),
            "Selu" => {
                let elu =
                    self.binary(Function::Elu, &x()?, &call.real("alpha", 1.673_263_2)?.into())?;
                self.scaled(&elu, call.real("gamma", 1.050_701)?)
            }
            "Swish" => {
                let steep = self.scaled(&x()?, call.real("alpha", 1.0)?)?;
                let gate = self.activate(&steep, Activation::Sigmoid)?;
                self.binary(Function::Mul, &x()?, &gate)
            }
            "Gelu" => self.gelu(&x()?, call.choice("approximate", &["none", "tanh"])? == "tanh"),
            _ => Err(Refusal::Operator),
        }
    }

    fn gelu(&mut self, x: &Value, approximately: bool) -> Lowered {
        let step = if approximately {
            let square = self.binary(Function::Mul, x, x)?;
            let factor = self.line(&square, 0.044715 * FRAC_2_PI.sqrt(), FRAC_2_PI.sqrt())?;
            let inner = self.binary(Function::Mul, x, &factor)?;
            self.unary(Function::Tanh, &inner)?
        } else {
            let inner = self.scaled(x, FRAC_1_SQRT_2)?;
            self.unary(Function::Erf, &inner)?
        };
        let gate = self.line(&step, 0.5, 0.5)?;
        self.binary(Function::Mul, x, &gate)
    }

    pub(super) fn fold(&mut self, function: Function, inputs: &[Value]) -> Lowered {
        match (function, inputs) {
            // This is how exporters write SiLU.
            (Function::Mul, [x, gate] | [gate, x]) if self.is_sigmoid_of(gate, x) => {
                self.activate(x, Activation::Silu)
            }
            (Function::Pow, [x, Value::Constant(power)])
                if power.dims.is_empty() && [2.0, 3.0].contains(&power.get(0)) =>
            {
                self.fold(Function::Mul, &vec![x.clone(); power.get(0) as usize])
            }
            (Function::Div, [a, b])
                if !a.ty().number.is_real() && a.node().or(b.node()).is_some() =>
            {
                self.quotient(a, b, true)
            }
            _ => {
                inputs[1..].iter().try_fold(inputs[0].clone(), |a, b| self.binary(function, &a, b))
            }
        }
    }

    fn is_sigmoid_of(&self, gate: &Value, x: &Value) -> bool {
        let (Value::Computed(gate), Value::Computed(x)) = (gate, x) else { return false };
        let terms = vec![Term::Input(x.ty.shape())];
        let sigmoid =
            Elementwise { function: Function::Copy, terms, activation: Activation::Sigmoid };
        let is_sigmoid =
            |op: &crate::math::op::Op| op.glue() == Some(&GlueKind::Elementwise(sigmoid));
        let node = self.graph.node(gate.node).filter(|node| node.inputs == [x.node]);
        gate.ty == x.ty && node.map(|node| &node.op).is_some_and(is_sigmoid)
    }

    pub(super) fn scaled(&mut self, x: &Value, factor: f32) -> Lowered {
        if factor == 1.0 { Ok(x.clone()) } else { self.binary(Function::Mul, x, &factor.into()) }
    }

    pub(super) fn line(&mut self, x: &Value, slope: f32, offset: f32) -> Lowered {
        let scaled = self.scaled(x, slope)?;
        if offset == 0.0 { Ok(scaled) } else { self.binary(Function::Add, &scaled, &offset.into()) }
    }

    pub(super) fn unary(&mut self, function: Function, x: &Value) -> Lowered {
        self.elementwise(function, &[x], Activation::None)
    }

    pub(crate) fn binary(&mut self, function: Function, a: &Value, b: &Value) -> Lowered {
        self.elementwise(function, &[a, b], Activation::None)
    }

    pub(crate) fn activate(&mut self, x: &Value, activation: Activation) -> Lowered {
        self.elementwise(Function::Copy, &[x], activation)
    }

    fn elementwise(
        &mut self,
        function: Function,
        values: &[&Value],
        activation: Activation,
    ) -> Lowered {
        if let Some(constants) = super::constants(values.iter().copied()) {
            let (a, b) = (constants[0], constants[constants.len() - 1]);
            return combine(a, b, a.number(), |a, b| activation.apply(function.apply(a, b)));
        }
        let dims = broadcast(values.iter().map(|value| value.dims()))?;
        super::check_computable(&dims)?;
        // The largest computed operand decides where the channels are, so that the least is moved.
        let computed =
            values.iter().filter(|value| value.constant().is_none()).map(|value| value.ty());
        let largest = computed.max_by_key(|ty| (count_of(ty.dims()), ty.order()));
        let largest = largest.expect("not all are constants");
        let order =
            if largest.dims().len() == dims.len() { largest.order() } else { ChannelOrder::First };
        // A power has its base's type.
        let number = if function == Function::Pow { values[0].ty().number } else { largest.number };
        let ty = TensorType::new(number, dims, order);
        let (terms, inputs) = self.terms(values, &ty)?;
        self.apply(GlueKind::Elementwise(Elementwise { function, terms, activation }), &inputs, ty)
    }

    /// `values` with their axes aligned to those of `result`, and the inputs of a node with these
    /// terms. Where all are constants they are all inputs, because a node needs one.
    pub(super) fn terms(
        &mut self,
        values: &[&Value],
        result: &TensorType,
    ) -> Result<(Vec<Term>, Vec<Value>), Refusal> {
        let has_input = values.iter().any(|value| value.constant().is_none());
        let rank = result.dims().len();
        let (mut terms, mut inputs) = (Vec::new(), Vec::new());
        for value in values {
            let mut dims = [&vec![1; rank - value.rank()], value.dims()].concat();
            let mut ty = result.with_dims(dims.clone());
            let mut value = self.convert(value, &ty)?;
            // The axes that share C are broadcast all together or not at all.
            if ![1, result.shape().c].contains(&ty.shape().c) {
                dims[1..rank - 2].copy_from_slice(&result.dims()[1..rank - 2]);
                ty = result.with_dims(dims.clone());
                value = self.repeat(&value, dims)?;
            }
            match value {
                Value::Constant(array) if has_input => terms.push(Term::Constant(array.maps(&ty))),
                _ => {
                    terms.push(Term::Input(ty.shape()));
                    inputs.push(value);
                }
            }
        }
        Ok((terms, inputs))
    }
}

/// As NumPy does it.
pub(super) fn broadcast<'a>(all: impl Iterator<Item = &'a [usize]>) -> Result<Vec<usize>, Refusal> {
    let mut joined: Vec<usize> = Vec::new();
    for dims in all {
        let before = joined.clone();
        joined.splice(..0, vec![1; dims.len().saturating_sub(before.len())]);
        for (joined, &len) in joined.iter_mut().rev().zip(dims.iter().rev()) {
            match len {
                _ if *joined == 1 => *joined = len,
                _ if len == 1 || len == *joined => {}
                _ => return Err(invalid(format!("{before:?} and {dims:?} do not fit together"))),
            }
        }
    }
    Ok(joined)
}

fn finite(number: f32) -> Result<f32, Refusal> {
    if number.is_finite() { Ok(number) } else { Err(invalid(format!("{number} is not a slope"))) }
}
