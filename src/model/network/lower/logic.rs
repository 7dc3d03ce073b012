//! Comparisons, logic, casts and the division of integers. False is 0 and true is 1.

use rten_onnx::onnx::DataType;

use super::bounds::{Bounds, largest_exact};
use super::call::only;
use super::{Call, Lowered, Lowering, Refusal, Value, constants, invalid};
use crate::math::op::Function;
use crate::math::tensor::{Array, Number, Precision};

impl Lowering {
    pub(super) fn logic(&mut self, call: &Call) -> Lowered {
        let (a, b) = (|| call.input(0), || call.input(1));
        match call.step.operator.as_str() {
            "Equal" => self.test(Function::Equal, &a()?, &b()?),
            "Less" => self.test(Function::Less, &a()?, &b()?),
            "Greater" => self.test(Function::Less, &b()?, &a()?),
            "LessOrEqual" => self.at_most(&a()?, &b()?),
            "GreaterOrEqual" => self.at_most(&b()?, &a()?),
            "Not" => self.not(&a()?),
            "And" => self.test(Function::Min, &a()?, &b()?),
            "Or" => self.test(Function::Max, &a()?, &b()?),
            "Xor" => self.differs(&a()?, &b()?),
            "IsNaN" => self.differs(&a()?, &a()?),
            "IsInf" => {
                let [up, down] =
                    [("detect_positive", f32::INFINITY), ("detect_negative", f32::NEG_INFINITY)]
                        .map(|(name, infinity)| {
                            let sought =
                                if call.integer(name, 1)? == 0 { f32::NAN } else { infinity };
                            self.test(Function::Equal, &a()?, &sought.into())
                        });
                self.test(Function::Max, &up?, &down?)
            }
            "Sign" => {
                let (x, number) = (a()?, a()?.ty().number);
                let sign = self.sign(&x)?;
                if !number.is_real() {
                    return self.bounded(&sign, number, Bounds::new(-1.0, 1.0));
                }
                let is_number = self.test(Function::Equal, &x, &x)?;
                self.select(&is_number, &sign, &x)
            }
            "Where" => self.select(&a()?, &b()?, &call.input(2)?),
            "Trilu" => self.triangle(call),
            "Mod" => self.remainder(&a()?, &b()?, call.flag("fmod")?),
            "Cast" => self.cast(call, DataType(call.integer("to", 0)? as i32)),
            "CastLike" => self.cast(call, b()?.ty().number.to_onnx()),
            _ => Err(Refusal::Operator),
        }
    }

    pub(super) fn test(&mut self, function: Function, a: &Value, b: &Value) -> Lowered {
        let result = self.binary(function, a, b)?;
        Ok(self.retyped(&result, Number::Bool))
    }

    fn not(&mut self, x: &Value) -> Lowered {
        self.test(Function::Equal, x, &0.0.into())
    }

    fn differs(&mut self, a: &Value, b: &Value) -> Lowered {
        let is_equal = self.test(Function::Equal, a, b)?;
        self.not(&is_equal)
    }

    fn at_most(&mut self, a: &Value, b: &Value) -> Lowered {
        let [is_less, is_equal] = [Function::Less, Function::Equal].map(|f| self.test(f, a, b));
        self.test(Function::Max, &is_less?, &is_equal?)
    }

    fn sign(&mut self, x: &Value) -> Lowered {
        let (x, zero) = (self.real(x), 0.0.into());
        let above = self.binary(Function::Less, &zero, &x)?;
        let below = self.binary(Function::Less, &x, &zero)?;
        self.binary(Function::Sub, &above, &below)
    }

    /// Nothing of the side that is not chosen gets through, not even a NaN.
    pub(super) fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Lowered {
        let (number, bounds) = (yes.ty().number, self.bounds(yes).union(self.bounds(no)));
        // Constant integers are sizes, which a float could round.
        let is_known = constants([condition, yes, no]).is_some();
        let opposite = self.not(condition)?;
        let [yes, no] = [(yes, condition), (no, &opposite)].map(|(side, is_chosen)| {
            let side = if is_known { side.clone() } else { self.real(side) };
            let is_chosen = self.real(is_chosen);
            self.binary(Function::Keep, &side, &is_chosen)
        });
        let sum = self.binary(Function::Add, &yes?, &no?)?;
        if is_known { Ok(sum) } else { self.bounded(&sum, number, bounds) }
    }

    fn triangle(&mut self, call: &Call) -> Lowered {
        let (x, shift) = (call.input(0)?, only("k", call.optional_constant(1)?, 0.0)?);
        let &[.., rows, columns] = x.dims() else { return Err(invalid("it needs matrices")) };
        let is_upper = call.integer("upper", 1)? != 0;
        let mask = super::filled(vec![rows, columns], Number::Bool, |i| {
            let above = (i % columns) as f64 - (i / columns) as f64;
            (if is_upper { above >= shift } else { above <= shift }).into()
        })?;
        self.binary(Function::Keep, &x, &mask)
    }

    /// Of integers, rounded down or towards zero.
    pub(super) fn quotient(&mut self, a: &Value, b: &Value, towards_zero: bool) -> Lowered {
        let (number, above, below) = (a.ty().number, self.bounds(a), self.bounds(b));
        // A GPU's division is a few roundings out, which must stay under a half.
        if 4.0 * above.reach().max(below.reach()) > largest_exact(self.graph.precision) {
            return Err(Refusal::Inexact(self.graph.precision));
        }
        let (a, b) = (self.real(a), self.real(b));
        let ratio = self.binary(Function::Div, &a, &b)?;
        let nearest = self.unary(Function::Round, &ratio)?;
        let product = self.binary(Function::Mul, &nearest, &b)?;
        let excess = self.binary(Function::Sub, &product, &a)?;
        // The nearest is one step too far if its product has gone past `a`.
        let direction = self.sign(if towards_zero { &a } else { &b })?;
        let signed = self.binary(Function::Mul, &excess, &direction)?;
        let mut step = self.binary(Function::Less, &0.0.into(), &signed)?;
        if towards_zero {
            let away = self.sign(&nearest)?;
            step = self.binary(Function::Mul, &step, &away)?;
        }
        let quotient = self.binary(Function::Sub, &nearest, &step)?;
        let bounds = match above.low >= 0.0 && below.low > 0.0 {
            true => Bounds::new(0.0, (above.high / below.low).floor()),
            false => Bounds::new(-above.reach(), above.reach()),
        };
        self.bounded(&quotient, number, bounds)
    }

    /// With the sign of the dividend, as in C, or else of the divisor.
    fn remainder(&mut self, a: &Value, b: &Value, as_in_c: bool) -> Lowered {
        let number = a.ty().number;
        if let (Some(a), Some(b)) = (a.constant(), b.constant()) {
            let remainder = |a: f64, b: f64| if as_in_c { a % b } else { (a % b + b) % b };
            return super::known::combine(a, b, number, remainder);
        }
        if number.is_real() {
            return Err(Refusal::Unsupported("a remainder of computed floats".into()));
        }
        let (quotient, reach) = (self.quotient(a, b, as_in_c)?, self.bounds(b).reach());
        let [a, b, quotient] = [a, b, &quotient].map(|value| self.real(value));
        let product = self.binary(Function::Mul, &quotient, &b)?;
        let remainder = self.binary(Function::Sub, &a, &product)?;
        let has_sign = self.bounds(if as_in_c { &a } else { &b }).low < 0.0;
        self.bounded(&remainder, number, Bounds::new(if has_sign { -reach } else { 0.0 }, reach))
    }

    /// All floats are computed in the engine's precision, so a cast between them changes no value.
    fn cast(&mut self, call: &Call, to: DataType) -> Lowered {
        call.allow(&["saturate", "round_mode"]);
        let x = call.input(0)?;
        let number = match Number::from_onnx(to) {
            Some(number) if number == x.ty().number => return Ok(x),
            Some(number) if number != Number::Bf16 => number,
            _ if to == DataType(0) => return Err(invalid("it names no type")),
            _ => {
                let name = to.to_string().to_lowercase();
                return Err(Refusal::Unsupported(format!("a cast to {name}")));
            }
        };
        match (&x, number) {
            _ if number.is_real() => Ok(self.retyped(&x, number)),
            (_, Number::Bool) => self.differs(&x, &0.0.into()),
            (Value::Constant(array), Number::I64) => Ok(array.cast(number).into()),
            (Value::Constant(array), _) => {
                let value = |i| wrapped(array.get(i).trunc(), number);
                Ok(Array::from_fn(array.dims.clone(), number, value).into())
            }
            (Value::Computed(_), _) => self.integers(&x, number),
        }
    }

    /// Cut towards zero.
    pub(super) fn integers(&mut self, x: &Value, number: Number) -> Lowered {
        let (Bounds { low, high }, range) = (self.bounds(x), Bounds::of(number));
        let (bounds, precision) = (Bounds::new(low.trunc(), high.trunc()), self.graph.precision);
        // A float in f32 is the model's own, so its whole part is exact however large it is.
        if precision == Precision::F16 && bounds.reach() > largest_exact(precision) {
            return Err(Refusal::Inexact(precision));
        }
        let mut whole = self.real(x);
        if x.ty().number.is_real() {
            let (size, sign) = (self.unary(Function::Abs, x)?, self.sign(x)?);
            let size = self.unary(Function::Floor, &size)?;
            whole = self.binary(Function::Mul, &size, &sign)?;
        }
        if bounds.lies_in(range) || (number.bytes() > 2 && x.ty().number.is_real()) {
            let whole = self.bounded(&whole, Number::F32, bounds)?;
            return Ok(self.retyped(&whole, number));
        }
        let size = (range.high - range.low + 1.0) as f32;
        let turns = self.line(&whole, size.recip(), -range.low as f32 / size)?;
        let turns = self.unary(Function::Floor, &turns)?;
        let excess = self.scaled(&turns, size)?;
        let rest = self.binary(Function::Sub, &whole, &excess)?;
        self.bounded(&rest, number, range)
    }
}

/// As a narrow integer overflows.
pub(super) fn wrapped(value: f64, number: Number) -> f64 {
    if number.is_real() || number.bytes() == 8 || number == Number::Bool {
        return value;
    }
    let Bounds { low, high } = Bounds::of(number);
    (value.trunc() - low).rem_euclid(high - low + 1.0) + low
}
