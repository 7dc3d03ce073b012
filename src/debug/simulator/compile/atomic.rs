//! Atomics on integers of 32 and 64 bits, and on f32.

use naga::{AtomicFunction, BinaryOperator, Expression, Handle, Scalar};

use super::{Compiler, InlinedCall, Result};
use crate::debug::simulator::code::{Opcode, Register, Update};
use crate::debug::simulator::operation::{AND, Operation};

/// A scalar of 32 bits has zeros above it, and a result's are cut off.
fn combination(function: AtomicFunction, scalar: Scalar) -> fn(u64, u64) -> u64 {
    use AtomicFunction as A;
    fn float(bits: u64) -> f32 {
        f32::from_bits(bits as u32)
    }
    match (function, scalar) {
        (A::Add, Scalar::F32) => |a, b| (float(a) + float(b)).to_bits().into(),
        (A::Subtract, Scalar::F32) => |a, b| (float(a) - float(b)).to_bits().into(),
        (A::Add, _) => u64::wrapping_add,
        (A::Subtract, _) => u64::wrapping_sub,
        (A::And, _) => |a, b| a & b,
        (A::ExclusiveOr, _) => |a, b| a ^ b,
        (A::InclusiveOr, _) => |a, b| a | b,
        (A::Min, Scalar::I32) => |a, b| (a as i32).min(b as i32) as u64,
        (A::Min, Scalar::I64) => |a, b| (a as i64).min(b as i64) as u64,
        (A::Min, _) => u64::min,
        (A::Max, Scalar::I32) => |a, b| (a as i32).max(b as i32) as u64,
        (A::Max, Scalar::I64) => |a, b| (a as i64).max(b as i64) as u64,
        (A::Max, _) => u64::max,
        (A::Exchange { .. }, _) => |_, new| new,
    }
}

impl<'a> Compiler<'a> {
    /// Gives the old value and, if it was compared, whether it was exchanged.
    pub(super) fn atomic(
        &mut self,
        frame: &mut InlinedCall<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
    ) -> Result<Vec<Register>> {
        let (pointer, ty) = self.pointer(frame, pointer)?;
        let scalar = self.type_of(frame, value).scalar().expect("an atomic is a scalar");
        let expected = match function {
            AtomicFunction::Exchange { compare: Some(compare) } => self.data(frame, compare)?,
            _ => Vec::new(),
        };
        let update = Update {
            combine: combination(function, scalar),
            replaces: function == AtomicFunction::Exchange { compare: None },
            operand: self.data(frame, value)?,
            expected: expected.clone(),
        };
        self.code.variables[pointer.variable].is_exchanged |=
            matches!(function, AtomicFunction::Exchange { .. });
        let place = self.place(&pointer, &ty)?;
        let to = self.registers(place.parts.len());
        let mut result: Vec<_> = (to..to + place.parts.len()).collect();
        self.push(Opcode::Atomic { place, update: Box::new(update), to });
        if !expected.is_empty() {
            let equal = Operation::binary(BinaryOperator::Equal, Scalar::U32);
            let words = self.each(equal, &[&result, &expected]);
            result.push(self.reduce(AND, words));
        }
        Ok(result)
    }
}
