//! 64-bit integers, which some engines index with. Each is two registers, the low word first.

use naga::{BinaryOperator, Expression, Handle, MathFunction, Scalar, ScalarKind, UnaryOperator};

use super::{Compiler, InlinedCall, Result, unsupported};
use crate::debug::simulator::code::Register;
use crate::debug::simulator::operation::{Operation, OperationKind, Word, operation};

/// The operations that give the low and the high word of a closure's result.
macro_rules! wide {
    ($is_signed:expr, |$a:ident, $b:ident| $body:expr) => {
        if $is_signed { wide!(i64: |$a, $b| $body) } else { wide!(u64: |$a, $b| $body) }
    };
    ($ty:ty: |$a:ident, $b:ident| $body:expr) => {{
        fn whole(words: [u32; 4]) -> u64 {
            let [$a, $b] = [0, 2].map(|i| (u64::from(words[i + 1]) << 32 | u64::from(words[i])) as $ty);
            $body as u64
        }
        [
            operation!(|a: u32, b: u32, c: u32, d: u32| whole([a, b, c, d]) as u32),
            operation!(|a: u32, b: u32, c: u32, d: u32| (whole([a, b, c, d]) >> 32) as u32),
        ]
    }};
}

fn binary(operator: BinaryOperator, is_signed: bool) -> [Operation; 2] {
    use BinaryOperator as B;
    match operator {
        B::Add => wide!(u64: |a, b| a.wrapping_add(b)),
        B::Subtract => wide!(u64: |a, b| a.wrapping_sub(b)),
        B::Multiply => wide!(u64: |a, b| a.wrapping_mul(b)),
        B::Divide => wide!(is_signed, |a, b| a.checked_div(b).unwrap_or(a)),
        B::Modulo => wide!(is_signed, |a, b| a.checked_rem(b).unwrap_or(0)),
        B::Equal => wide!(u64: |a, b| (a == b).word()),
        B::NotEqual => wide!(u64: |a, b| (a != b).word()),
        B::Less => wide!(is_signed, |a, b| (a < b).word()),
        B::LessEqual => wide!(is_signed, |a, b| (a <= b).word()),
        B::Greater => wide!(is_signed, |a, b| (a > b).word()),
        B::GreaterEqual => wide!(is_signed, |a, b| (a >= b).word()),
        B::And | B::LogicalAnd => wide!(u64: |a, b| a & b),
        B::InclusiveOr | B::LogicalOr => wide!(u64: |a, b| a | b),
        B::ExclusiveOr => wide!(u64: |a, b| a ^ b),
        B::ShiftLeft => wide!(u64: |a, b| a.wrapping_shl(b as u32)),
        B::ShiftRight => wide!(is_signed, |a, b| a.wrapping_shr(b as u32)),
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn wide_constant(&mut self, value: u64) -> Vec<Register> {
        vec![self.constant(value as u32), self.constant((value >> 32) as u32)]
    }

    /// `None` unless it is arithmetic that takes or gives a 64-bit integer.
    pub(super) fn wide_expression(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<Option<Vec<Register>>> {
        let expression = &frame.function.expressions[handle];
        let (first, second) = match *expression {
            Expression::Unary { expr, .. } | Expression::As { expr, .. } => (expr, expr),
            Expression::Binary { left, right, .. } => (left, right),
            Expression::Math { arg, arg1, .. } => (arg, arg1.unwrap_or(arg)),
            _ => return Ok(None),
        };
        let [Some(from), Some(to)] = [first, handle].map(|it| self.type_of(frame, it).scalar())
        else {
            return Ok(None);
        };
        if ![from, to].iter().any(|scalar| matches!(*scalar, Scalar::I64 | Scalar::U64)) {
            return Ok(None);
        }
        let is_signed = from.kind == ScalarKind::Sint;
        let operations = match *expression {
            Expression::Binary { op, .. } => binary(op, is_signed),
            Expression::Unary { op: UnaryOperator::Negate, .. } => {
                wide!(u64: |a, _b| a.wrapping_neg())
            }
            Expression::Unary { .. } => wide!(u64: |a, _b| !a),
            Expression::Math { fun: MathFunction::Min, .. } => wide!(is_signed, |a, b| a.min(b)),
            Expression::Math { fun: MathFunction::Max, .. } => wide!(is_signed, |a, b| a.max(b)),
            Expression::Math { fun: MathFunction::Abs, .. } => {
                wide!(is_signed, |a, _b| a.abs_diff(0))
            }
            Expression::Math { fun, .. } => {
                return unsupported(format!("{fun:?} of 64-bit integers"));
            }
            _ if to.width == 8 && to.kind == ScalarKind::Float => {
                return unsupported("floats of 64 bits");
            }
            _ if to.kind == ScalarKind::Float => wide!(is_signed, |a, _b| (a as f32).word()),
            _ if to.kind == ScalarKind::Bool => wide!(u64: |a, _b| (a != 0).word()),
            _ if from.kind == ScalarKind::Float => {
                wide!(u64: |a, _b| f32::from_word(a as u32) as i64)
            }
            _ if from.kind == ScalarKind::Bool => wide!(u64: |a, _b| a & 1),
            _ => wide!(u64: |a, _b| a),
        };
        let (a, b) = (self.widened(frame, first)?, self.widened(frame, second)?);
        let mut result = Vec::new();
        for i in 0..a.len().max(b.len()) {
            let operands = [a[i % a.len()], b[i % b.len()]].concat();
            let words = operations.into_iter().take(to.width.div_ceil(4).into());
            result.extend(words.map(|operation| self.compute(operation, &operands)));
        }
        Ok(Some(self.rounded(to, result)))
    }

    /// Each scalar of `handle` as two words.
    fn widened(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<Vec<[Register; 2]>> {
        let (scalar, words) = (self.type_of(frame, handle).scalar(), self.data(frame, handle)?);
        let extend = match scalar {
            Some(Scalar { width: 8, .. }) => return Ok(words.as_chunks().0.to_vec()),
            Some(Scalar::I32) => operation!(|low: i32| low >> 31),
            _ => operation!(|_low: u32| 0_u32),
        };
        Ok(words.into_iter().map(|low| [low, self.compute(extend, &[low])]).collect())
    }
}
