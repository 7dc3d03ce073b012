//! Constants, and the operators that exporters use to work out sizes.

use rten_onnx::onnx::DataType;

use super::call::{only, sizes, wholes};
use super::{Call, Lowered, Lowering, MAX_CONSTANT_VALUES, Refusal, Value, check_size, invalid};
use crate::math::tensor::{Array, Number, count_of};

impl Lowering {
    pub(super) fn known(&mut self, call: &Call) -> Lowered {
        let constants = |count| (0..count).map(|i| call.constant(i)).collect::<Result<Vec<_>, _>>();
        let (arity, function): (_, fn(&[f64]) -> f64) = match call.step.operator.as_str() {
            "Equal" => (2, |v| (v[0] == v[1]).into()),
            "Less" => (2, |v| (v[0] < v[1]).into()),
            "Greater" => (2, |v| (v[0] > v[1]).into()),
            "Not" => (1, |v| (v[0] == 0.0).into()),
            "Where" => (3, |v| if v[0] == 0.0 { v[2] } else { v[1] }),
            "Mod" if call.flag("fmod")? => (2, |v| v[0] % v[1]),
            "Mod" => (2, |v| (v[0] % v[1] + v[1]) % v[1]),
            _ => return self.literal(call),
        };
        let constants = constants(arity).map_err(|_| Refusal::Operator)?;
        let is_test = !["Where", "Mod"].contains(&call.step.operator.as_str());
        let number = if is_test { Number::Bool } else { constants[arity - 1].number() };
        self.combine(&constants.iter().collect::<Vec<_>>(), number, function)
    }

    fn literal(&mut self, call: &Call) -> Lowered {
        let filled = |dims: Vec<usize>, number, value: &dyn Fn(usize) -> f64| {
            check_size(&dims, MAX_CONSTANT_VALUES)?;
            Ok(Array::from_fn(dims, number, value).into())
        };
        match call.step.operator.as_str() {
            "Constant" => {
                let names = ["value", "value_float", "value_floats", "value_int", "value_ints"];
                let value = names.into_iter().find_map(|name| call.numbers(name).transpose());
                Ok(value
                    .unwrap_or(Err(Refusal::Unsupported("this kind of constant".into())))?
                    .into())
            }
            "ConstantOfShape" => {
                let value = call.numbers("value")?;
                let number = value.as_ref().map_or(Number::F32, Array::number);
                let value = only("value", value, 0.0)?;
                filled(sizes(&wholes(&call.constant(0)?))?, number, &|_| value)
            }
            "Range" => {
                let [start, end, step] =
                    [0, 1, 2].map(|i| only("input", Some(call.constant(i)?), 0.0));
                let (start, end, step) = (start?, end?, step?);
                let len = ((end - start) / step).ceil() as usize;
                filled(vec![len], call.constant(0)?.number(), &|i| start + i as f64 * step)
            }
            "Shape" => {
                let input = call.input(0)?;
                let rank = input.rank() as i64;
                let within =
                    |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
                let (start, end) =
                    (within(call.whole("start", 0)?), within(call.whole("end", rank)?));
                filled(vec![end.saturating_sub(start)], Number::I64, &|i| {
                    input.dims()[start + i] as f64
                })
            }
            "Size" => {
                let count = count_of(call.input(0)?.dims());
                filled(Vec::new(), Number::I64, &|_| count as f64)
            }
            "Identity" => call.input(0),
            "Dropout" => {
                call.allow(&["seed"]);
                call.setting("ratio", 1)?;
                match only("training_mode", call.optional_constant(2)?, 0.0)? {
                    0.0 => call.input(0),
                    _ => Err(Refusal::Unsupported("training".into())),
                }
            }
            "Cast" => cast(call, DataType(call.whole("to", 0)? as i32)),
            "CastLike" => cast(call, call.input(1)?.ty().number.to_onnx()),
            _ => Err(Refusal::Operator),
        }
    }
}

/// All floats are computed in the engine's precision, so a cast between them changes no value.
fn cast(call: &Call, to: DataType) -> Lowered {
    use Number::{Bool, F16, F32, F64, I32, I64};
    call.allow(&["saturate", "round_mode"]);
    match (call.input(0)?, Number::from_onnx(to)) {
        (Value::Constant(from), Some(number)) if from.number() == number => Ok(from.into()),
        (Value::Constant(from), Some(number @ (F16 | F32 | F64 | Bool | I32 | I64))) => {
            Ok(from.cast(number).into())
        }
        (Value::Computed(mut edge), Some(number @ (F16 | F32 | F64))) => {
            edge.ty.number = number;
            Ok(Value::Computed(edge))
        }
        _ if to == DataType(0) => Err(invalid("it names no type")),
        _ => Err(Refusal::Unsupported(format!("a cast to {}", to.to_string().to_lowercase()))),
    }
}
