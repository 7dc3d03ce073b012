//! Models in int8. The integers are held as floats, and go through the same kernels.

use rten_onnx::onnx::DataType;

use super::bounds::Bounds;
use super::call::{axis, sizes};
use super::{Call, Lowered, Lowering, Refusal, Value, filled, invalid};
use crate::compute::graph::NodeId;
use crate::math::conv::Activation;
use crate::math::op::{Function, Reduction};
use crate::math::tensor::{Array, Number, Precision, count_of};

/// Integers that stand for (integer − zero point) · scale.
#[derive(Clone, Debug)]
pub struct Quantisation {
    pub integers: Value,
    /// Both broadcast against the integers. The scale is empty where a later step applies it.
    pub scale: Value,
    pub zero_point: Value,
    /// If the network makes them: the same before they are clipped to their type.
    pub unclipped: Option<NodeId>,
    /// If they are a layer's weights: the axis that counts its maps.
    pub filter_axis: Option<usize>,
}

impl Quantisation {
    fn new(integers: Value, scale: Value, zero_point: Value) -> Self {
        Self { integers, scale, zero_point, unclipped: None, filter_axis: None }
    }
}

impl Lowering {
    pub(super) fn quantised(&mut self, call: &Call) -> Lowered {
        // ONNX Runtime's quantiser writes some operators of its own.
        let operator = call.step.operator.as_str();
        match operator.strip_prefix("com.microsoft.").unwrap_or(operator) {
            "QuantizeLinear" => {
                call.allow(&["saturate"]);
                call.require("precision", 0)?;
                let x = call.input(0)?;
                let (scale, zero_point) = self.along_axis(call, &x)?;
                let number = match (call.integer("output_dtype", 0)?, call.optional(2)) {
                    (0, given) => Some(given.map_or(Number::U8, |given| given.ty().number)),
                    (stated, _) => Number::from_onnx(DataType(stated as i32)),
                };
                let number = number.ok_or(Refusal::Unsupported("that output_dtype".into()))?;
                let zero_point = self.retyped(&zero_point, number);
                self.quantise(&x, scale, zero_point)
            }
            "DequantizeLinear" => {
                call.allow(&["output_dtype"]);
                let integers = call.input(0)?;
                let (scale, zero_point) = self.along_axis(call, &integers)?;
                let stored = self.noted(Quantisation::new(integers, scale, zero_point));
                self.dequantise(&stored)
            }
            "ConvInteger" => self.integer_sums(call, "Conv"),
            "MatMulInteger" => self.integer_sums(call, "MatMul"),
            "QLinearConv" => self.requantised(call, "Conv", [6, 8]),
            "QLinearMatMul" => self.requantised(call, "MatMul", [6, 8]),
            "QGemm" => self.requantised(call, "Gemm", [7, 6]),
            "QLinearAdd" => self.in_floats(call, "Add", &[0, 3], 6),
            "QLinearMul" => self.in_floats(call, "Mul", &[0, 3], 6),
            "QLinearSigmoid" => self.in_floats(call, "Sigmoid", &[0], 3),
            "QLinearLeakyRelu" => self.in_floats(call, "LeakyRelu", &[0], 3),
            "QLinearSoftmax" => self.in_floats(call, "Softmax", &[0], 3),
            pool @ ("QLinearAveragePool" | "QLinearGlobalAveragePool") => {
                call.require("channels_last", 0)?;
                self.in_floats(call, &pool["QLinear".len()..], &[0], 3)
            }
            "QLinearConcat" => {
                let operands: Vec<_> = (2..call.step.inputs.len()).step_by(3).collect();
                self.in_floats(call, "Concat", &operands, 0)
            }
            _ => Err(Refusal::Operator),
        }
    }

    /// The integers, their scale and their zero point.
    pub(super) fn quantise_by_own_range(&mut self, call: &Call) -> Result<Vec<Value>, Refusal> {
        let x = call.input(0)?;
        let [above, below] = [1.0, -1.0].map(|sign| {
            let signed = self.scaled(&x, sign)?;
            let peak = self.reduce(&signed, Reduction::Max, &Vec::from_iter(0..x.rank()))?;
            let peak = self.reshape(&peak, Vec::new())?;
            self.activate(&peak, Activation::Relu)
        });
        let (above, below) = (above?, below?);
        let width = self.binary(Function::Add, &above, &below)?;
        let scale = self.binary(Function::Div, &width, &255.0.into())?;
        let is_blank = self.binary(Function::Equal, &width, &0.0.into())?;
        let scale = self.binary(Function::Add, &scale, &is_blank)?;
        let steps = self.binary(Function::Div, &below, &scale)?;
        let steps = self.unary(Function::Quantise, &steps)?;
        let zero_point = self.bounded(&steps, Number::U8, Bounds::of(Number::U8))?;
        Ok(vec![self.quantise(&x, scale.clone(), zero_point.clone())?, scale, zero_point])
    }

    /// Inputs 1 and 2, for the whole of `x`, for each place along an axis, or for each block of them.
    fn along_axis(&mut self, call: &Call, x: &Value) -> Result<(Value, Value), Refusal> {
        let (along, block) =
            (call.integer("axis", 1)?, sizes(&[call.integer("block_size", 0)?])?[0]);
        let [scale, zero_point] =
            [call.input(1)?, call.optional(2).unwrap_or(0.0.into())].map(|it| {
                if count_of(it.dims()) == 1 {
                    return self.reshape(&it, Vec::new());
                }
                let along = axis(along, x.rank())?;
                let len = x.dims()[along];
                match block {
                    0 => self.reshape(&it, [vec![len], vec![1; x.rank() - 1 - along]].concat()),
                    _ if it.rank() != x.rank() => Err(invalid("its blocks do not fit")),
                    _ => self.take(
                        &it,
                        along,
                        &filled(vec![len], Number::I64, |i| (i / block) as f64)?,
                    ),
                }
            });
        Ok((scale?, zero_point?))
    }

    fn quantise(&mut self, x: &Value, scale: Value, zero_point: Value) -> Lowered {
        let x = self.real(x);
        let steps = self.binary(Function::Div, &x, &scale)?;
        self.store(&steps, scale, zero_point)
    }

    /// From a number of steps of `scale`. The zero point has the integers' type.
    fn store(&mut self, steps: &Value, scale: Value, zero_point: Value) -> Lowered {
        let number = zero_point.ty().number;
        if !matches!(number, Number::U8 | Number::I8 | Number::U16 | Number::I16) {
            let name = number.to_onnx().to_string().to_lowercase();
            return Err(Refusal::Unsupported(format!("quantising to {name}")));
        }
        // In f16 a value has been rounded once already, and would often land on the wrong integer.
        if self.graph.precision == Precision::F16 && steps.constant().is_none() {
            return Err(Refusal::Inexact(Precision::F16));
        }
        let (rounded, range) = (self.unary(Function::Quantise, steps)?, Bounds::of(number));
        let unclipped = self.shifted(Function::Add, &rounded, &zero_point)?;
        // Not one Clip, which fusion would hide the unclipped integers in.
        let capped = self.binary(Function::Min, &unclipped, &(range.high as f32).into())?;
        let floor = Activation::Clip { low: range.low as f32, high: f32::INFINITY };
        let clipped = self.activate(&capped, floor)?;
        let integers = self.bounded(&clipped, number, range)?;
        Ok(self
            .noted(Quantisation {
                unclipped: unclipped.node(),
                ..Quantisation::new(integers, scale, zero_point)
            })
            .integers)
    }

    /// Keeps it for the window. Integers that were made here before keep what is known of them.
    fn noted(&mut self, mut stored: Quantisation) -> Quantisation {
        if let (Some(node), None) = (stored.integers.node(), stored.unclipped) {
            let earlier = self.quantisations.iter().rfind(|it| it.integers.node() == Some(node));
            stored.unclipped = earlier.and_then(|earlier| earlier.unclipped);
        }
        self.quantisations.push(stored.clone());
        stored
    }

    fn dequantise(&mut self, stored: &Quantisation) -> Lowered {
        let steps = self.shifted(Function::Sub, &stored.integers, &stored.zero_point)?;
        self.binary(Function::Mul, &steps, &stored.scale)
    }

    fn shifted(&mut self, function: Function, x: &Value, zero_point: &Value) -> Lowered {
        let (x, zero_point) = (self.real(x), self.real(zero_point));
        match self.bounds(&zero_point).reach() {
            0.0 => Ok(x),
            _ => self.binary(function, &x, &zero_point),
        }
    }

    /// The scale and zero point of the result, which has the type of `like` unless they say otherwise.
    fn target(&mut self, call: &Call, first: usize, like: &Value) -> Result<[Value; 2], Refusal> {
        let zero = self.retyped(&0.0.into(), like.ty().number);
        let given = [call.input(first)?, call.optional(first + 1).unwrap_or(zero)];
        let [scale, zero_point] = given.map(|it| self.reshape(&it, Vec::new()));
        Ok([scale?, zero_point?])
    }

    /// Dequantises the `operands`, runs a float operator, and quantises its result.
    fn in_floats(
        &mut self,
        call: &Call,
        operator: &str,
        operands: &[usize],
        target: usize,
    ) -> Lowered {
        let mut inputs = Vec::new();
        for &first in operands {
            inputs.push(self.dequantise(&operand(call, first)?)?);
        }
        let like = call.input(operands.first().copied().unwrap_or(0))?;
        let [scale, zero_point] = self.target(call, target, &like)?;
        let step = call.handed_on(operator, &["opset"]);
        let opset = call.integer("opset", call.opset)?;
        let result = self.delegate(&Call::of(&step, opset, call.edit, inputs))?;
        self.quantise(&result, scale, zero_point)
    }

    /// Sums products of integers, as ONNX Runtime does, and only then scales them.
    fn requantised(&mut self, call: &Call, operator: &str, [target, bias]: [usize; 2]) -> Lowered {
        let (x, mut weights) = (operand(call, 0)?, operand(call, 3)?);
        let (step, per_output) = (call.handed_on(operator, &["alpha"]), weights.scale.clone());
        let outputs_first = operator == "Conv" || call.flag("transB")?;
        let after = if outputs_first { weights.integers.rank().saturating_sub(1) } else { 0 };
        weights.scale = self.before_axes(&weights.scale, after)?;
        weights.zero_point = self.before_axes(&weights.zero_point, after)?;
        let input_scale = self.reshape(&x.scale, Vec::new())?;
        let mut inputs = Vec::new();
        for operand in [&x, &self.noted(weights)] {
            inputs.push(self.shifted(Function::Sub, &operand.integers, &operand.zero_point)?);
        }
        inputs.extend(call.optional(bias).map(|bias| self.real(&bias)));
        let sums = self.delegate(&Call::of(&step, call.opset, call.edit, inputs))?;
        // With an activation of their own, the sums keep the scale from being folded into the weights.
        let limit = i32::MAX as f32;
        let sums = self.activate(&sums, Activation::Clip { low: -limit, high: limit })?;

        let spatial = if operator == "Conv" { sums.rank() - 2 } else { 0 };
        let per_output = self.before_axes(&per_output, spatial)?;
        let input_scale = self.scaled(&input_scale, call.real("alpha", 1.0)?)?;
        let unit = self.binary(Function::Mul, &input_scale, &per_output)?;
        if operator == "Gemm" && call.optional(target).is_none() {
            return self.binary(Function::Mul, &sums, &unit);
        }
        let [scale, zero_point] = self.target(call, target, &x.integers)?;
        let factor = self.binary(Function::Div, &unit, &scale)?;
        let steps = self.binary(Function::Mul, &sums, &factor)?;
        self.store(&steps, scale, zero_point)
    }

    /// One value, or a list of them to broadcast along the axis that has `count` more after it.
    fn before_axes(&mut self, values: &Value, count: usize) -> Lowered {
        match *values.dims() {
            [1] => self.reshape(values, Vec::new()),
            [len] => self.reshape(values, [vec![len], vec![1; count]].concat()),
            _ => Ok(values.clone()),
        }
    }

    fn integer_sums(&mut self, call: &Call, operator: &str) -> Lowered {
        let zero_point = |i| call.optional(i).unwrap_or(0.0.into());
        let (x, weights) = (call.input(0)?, call.input(1)?);
        let after = if operator == "Conv" { weights.rank().saturating_sub(1) } else { 0 };
        let zero_points =
            [self.reshape(&zero_point(2), Vec::new())?, self.before_axes(&zero_point(3), after)?];
        let [x, centred] =
            [(&x, &zero_points[0]), (&weights, &zero_points[1])].map(|(it, zero)| {
                let centred = self.shifted(Function::Sub, it, zero)?;
                self.bounded(&centred, Number::I32, self.bounds(&centred))
            });
        let [_, zero_point] = zero_points;
        self.noted(Quantisation::new(
            weights,
            Array::integers(vec![0], Vec::new()).into(),
            zero_point,
        ));
        let (x, weights, step) = (x?, centred?, call.handed_on(operator, &[]));
        let sums = |this: &mut Self, x: Value| {
            this.delegate(&Call::of(&step, call.opset, call.edit, vec![x, weights.clone()]))
        };
        match sums(self, x.clone()) {
            Err(Refusal::Inexact(Precision::F32)) => {}
            sums => return sums,
        }
        // A long sum could pass what f32 holds on its way. Those of the two hexadecimal digits cannot,
        // and joining them rounds only a total past that, as the cast that follows would.
        let x = self.real(&x);
        let sixteenths = self.scaled(&x, 1.0 / 16.0)?;
        let high = self.unary(Function::Floor, &sixteenths)?;
        let sixteens = self.scaled(&high, 16.0)?;
        let low = self.binary(Function::Sub, &x, &sixteens)?;
        let [high, low] =
            [(&high, self.bounds(&high)), (&low, Bounds::new(0.0, 15.0))].map(|(it, bounds)| {
                let digits = self.bounded(it, Number::I32, bounds)?;
                let sums = sums(self, digits)?;
                Ok::<_, Refusal>(self.real(&sums))
            });
        let high = self.scaled(&high?, 16.0)?;
        let total = self.binary(Function::Add, &high, &low?)?;
        Ok(self.retyped(&total, Number::I32))
    }
}

/// Three inputs from `first` on.
fn operand(call: &Call, first: usize) -> Result<Quantisation, Refusal> {
    let (integers, scale) = (call.input(first)?, call.input(first + 1)?);
    let zero_point = call.optional(first + 2).unwrap_or(0.0.into());
    Ok(Quantisation::new(integers, scale, zero_point))
}
