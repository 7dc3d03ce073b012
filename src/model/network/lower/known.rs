//! Constants, and what exporters work out from them alone: sizes, masks and positions.

use std::collections::HashMap;

use super::arithmetic::broadcast;
use super::call::{axis, integers_of, only, sizes};
use super::logic::wrapped;
use super::{Call, Lowered, Lowering, Refusal, Value, filled, invalid};
use crate::math::tensor::{Array, Number, count_of};
use crate::model::import::Attribute;
use crate::model::network::Edit;

impl Lowering {
    pub(super) fn known(&mut self, call: &Call) -> Lowered {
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
                filled(sizes(&integers_of(&call.constant(0)?))?, number, |_| value)
            }
            "Range" => {
                let [start, end, step] =
                    [0, 1, 2].map(|i| only("input", Some(call.constant(i)?), 0.0));
                let (start, end, step) = (start?, end?, step?);
                let len = ((end - start) / step).ceil() as usize;
                filled(vec![len], call.constant(0)?.number(), |i| start + i as f64 * step)
            }
            "Shape" => {
                let input = call.input(0)?;
                let rank = input.rank() as i64;
                let within =
                    |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
                let (start, end) =
                    (within(call.integer("start", 0)?), within(call.integer("end", rank)?));
                filled(vec![end.saturating_sub(start)], Number::I64, |i| {
                    input.dims()[start + i] as f64
                })
            }
            "Size" => {
                let count = count_of(call.input(0)?.dims());
                filled(Vec::new(), Number::I64, |_| count as f64)
            }
            operator @ ("Sin" | "Cos") => {
                let (x, wave) = (
                    call.constant(0)?,
                    if operator == "Sin" { f64::sin } else { f64::cos as fn(_) -> _ },
                );
                filled(x.dims.clone(), x.number(), |i| wave(x.get(i)))
            }
            "CumSum" => running_sums(call),
            "Identity" => call.input(0),
            "Dropout" => {
                call.allow(&["seed"]);
                call.setting("ratio", 1)?;
                match only("training_mode", call.optional_constant(2)?, 0.0)? {
                    0.0 => call.input(0),
                    _ => Err(Refusal::Unsupported("training".into())),
                }
            }
            _ => Err(Refusal::Operator),
        }
    }

    /// `If`, on a condition that sizes decide. Its further inputs are all that its branches read.
    pub(super) fn branch(&mut self, call: &Call) -> Result<Vec<Value>, Refusal> {
        call.allow(&["then_branch", "else_branch"]);
        let holds = only("condition", Some(call.constant(0)?), 0.0)? != 0.0;
        let name = if holds { "then_branch" } else { "else_branch" };
        let Some(Attribute::Branch(branch)) = call.step.attributes.get(name) else {
            return Err(Refusal::Unsupported(format!("this kind of '{name}'")));
        };
        let mut values: HashMap<_, _> = call.step.inputs.iter().zip(call.inputs()?).collect();
        values.extend(branch.constants.iter().map(|(name, array)| (name, array.clone().into())));
        let value = |values: &HashMap<_, Value>, name: &String| {
            values.get(name).cloned().ok_or_else(|| invalid(format!("its {name} cannot be had")))
        };
        for step in &branch.steps {
            let input =
                |name: &String| (!name.is_empty()).then(|| value(&values, name)).transpose();
            let inputs = step.inputs.iter().map(input).collect::<Result<_, _>>()?;
            let outputs = self.step(&Call::new(step, call.opset, &Edit::default(), inputs));
            let within =
                |cause| invalid(format!("at the {} in its {name}, {cause}", step.operator));
            values.extend(step.outputs.iter().zip(outputs.map_err(within)?));
        }
        branch.outputs.iter().map(|name| value(&values, name)).collect()
    }
}

fn running_sums(call: &Call) -> Lowered {
    let x = call.constant(0)?;
    let along = axis(only("axis", Some(call.constant(1)?), 0.0)? as i64, x.dims.len())?;
    let (len, stride) = (x.dims[along], count_of(&x.dims[along + 1..]));
    let (is_exclusive, is_reversed) = (call.flag("exclusive")?, call.flag("reverse")?);
    let mut sums = vec![0.0; x.count()];
    for i in 0..x.count() {
        let place = if is_reversed { x.count() - 1 - i } else { i };
        if i / stride % len > 0 {
            let before = if is_reversed { place + stride } else { place - stride };
            sums[place] = sums[before] + x.get(before);
        }
    }
    filled(x.dims.clone(), x.number(), |i| sums[i] + if is_exclusive { 0.0 } else { x.get(i) })
}

/// A function of two broadcast constants.
pub(super) fn combine(
    a: &Array,
    b: &Array,
    number: Number,
    function: impl Fn(f64, f64) -> f64,
) -> Lowered {
    let dims = broadcast([&a.dims[..], &b.dims].into_iter())?;
    let (a, b) = (spread(a, &dims), spread(b, &dims));
    filled(dims.clone(), number, |place| wrapped(function(a(place), b(place)), number))
}

/// Reads `array` by a place in the `dims` that it is broadcast to.
fn spread(array: &Array, dims: &[usize]) -> impl Fn(usize) -> f64 {
    let is_whole = array.count() == count_of(dims);
    let after = |dims: &[usize], count: usize| count_of(&dims[dims.len() - count..]);
    let axes = array.dims.iter().rev().enumerate().filter(|&(_, &len)| len > 1);
    let axes: Vec<_> = axes.map(|(i, &len)| (after(dims, i), len, after(&array.dims, i))).collect();
    move |place| match is_whole {
        true => array.get(place),
        false => array.get(axes.iter().map(|(from, len, to)| place / from % len * to).sum()),
    }
}
