//! Constants, and the operators that exporters use to work out sizes.

use rten_onnx::onnx::DataType;

use super::call::{only, sizes, wholes};
use super::{Call, Lowered, Lowering, MAX_CONSTANT_VALUES, Refusal, Value, check_size, invalid};
use crate::import::{Constant, count_of};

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
        let is_whole = is_test || constants[arity - 1].is_whole();
        self.combine(&constants.iter().collect::<Vec<_>>(), is_whole, function)
    }

    fn literal(&mut self, call: &Call) -> Lowered {
        let filled = |dims: Vec<usize>, is_whole, value: &dyn Fn(usize) -> f64| {
            check_size(&dims, MAX_CONSTANT_VALUES)?;
            Ok(Constant::from_fn(dims, is_whole, value).into())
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
                let is_whole = value.as_ref().is_some_and(Constant::is_whole);
                let value = only("value", value, 0.0)?;
                filled(sizes(&wholes(&call.constant(0)?))?, is_whole, &|_| value)
            }
            "Range" => {
                let [start, end, step] =
                    [0, 1, 2].map(|i| only("input", Some(call.constant(i)?), 0.0));
                let (start, end, step) = (start?, end?, step?);
                let len = ((end - start) / step).ceil() as usize;
                filled(vec![len], call.constant(0)?.is_whole(), &|i| start + i as f64 * step)
            }
            "Shape" => {
                let input = call.input(0)?;
                let rank = input.rank() as i64;
                let within =
                    |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
                let (start, end) =
                    (within(call.whole("start", 0)?), within(call.whole("end", rank)?));
                filled(vec![end.saturating_sub(start)], true, &|i| input.dims()[start + i] as f64)
            }
            "Size" => {
                let count = count_of(call.input(0)?.dims());
                filled(Vec::new(), true, &|_| count as f64)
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
            "CastLike" => match call.input(1)?.constant().is_some_and(Constant::is_whole) {
                true => cast(call, DataType::INT64),
                false => cast(call, DataType::FLOAT),
            },
            _ => Err(Refusal::Operator),
        }
    }
}

/// All floats are computed in the engine's precision, so a cast between them changes nothing.
fn cast(call: &Call, to: DataType) -> Lowered {
    call.allow(&["saturate", "round_mode"]);
    let is_real = [DataType::FLOAT, DataType::FLOAT16, DataType::DOUBLE].contains(&to);
    match (call.input(0)?, to) {
        (Value::Constant(from), DataType::BOOL) => {
            Ok(Constant::from_fn(from.dims.clone(), true, |i| (from.get(i) != 0.0).into()).into())
        }
        (Value::Constant(from), DataType::INT32 | DataType::INT64) => {
            Ok(Constant::from_fn(from.dims.clone(), true, |i| from.get(i)).into())
        }
        (Value::Constant(from), _) if is_real && from.is_whole() => {
            Ok(Constant::from_fn(from.dims.clone(), false, |i| from.get(i)).into())
        }
        (value, _) if is_real => Ok(value),
        (_, DataType(0)) => Err(invalid("it names no type")),
        _ => Err(Refusal::Unsupported(format!("a cast to {}", to.to_string().to_lowercase()))),
    }
}
