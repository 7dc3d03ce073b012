//! The built-in functions.

use half::f16;
use naga::{BinaryOperator, MathFunction, Scalar, ScalarKind, TypeInner};

use super::{Compiler, Result, unsupported};
use crate::debug::simulator::code::Register;
use crate::debug::simulator::operation::{
    OR, Operation, OperationKind, ROUND_TO_F16, SELECT, Word, operation,
};

const NEGATE: Operation = operation!(|a: f32| -a);
const SQRT: Operation = operation!(|a: f32| a.sqrt());

/// The functions that take each scalar on its own.
fn scalar_function(function: MathFunction, scalar: Scalar) -> Option<Operation> {
    use MathFunction as M;
    use ScalarKind::{Float, Sint};
    Some(match (function, scalar.kind) {
        (M::Abs, Float) => operation!(|a: f32| a.abs()),
        (M::Abs, Sint) => operation!(|a: i32| a.wrapping_abs()),
        (M::Abs, _) => operation!(|a: u32| a),
        (M::Min, _) => Operation::min(scalar),
        (M::Max, _) => Operation::max(scalar),
        (M::Clamp, Float) => operation!(|a: f32, low: f32, high: f32| a.max(low).min(high)),
        (M::Clamp, Sint) => operation!(|a: i32, low: i32, high: i32| a.max(low).min(high)),
        (M::Clamp, _) => operation!(|a: u32, low: u32, high: u32| a.max(low).min(high)),
        (M::Saturate, _) => operation!(|a: f32| a.clamp(0.0, 1.0)),
        (M::Cos, _) => operation!(|a: f32| a.cos()),
        (M::Cosh, _) => operation!(|a: f32| a.cosh()),
        (M::Sin, _) => operation!(|a: f32| a.sin()),
        (M::Sinh, _) => operation!(|a: f32| a.sinh()),
        (M::Tan, _) => operation!(|a: f32| a.tan()),
        (M::Tanh, _) => operation!(|a: f32| a.tanh()),
        (M::Acos, _) => operation!(|a: f32| a.acos()),
        (M::Asin, _) => operation!(|a: f32| a.asin()),
        (M::Atan, _) => operation!(|a: f32| a.atan()),
        (M::Atan2, _) => operation!(|y: f32, x: f32| y.atan2(x)),
        (M::Asinh, _) => operation!(|a: f32| a.asinh()),
        (M::Acosh, _) => operation!(|a: f32| a.acosh()),
        (M::Atanh, _) => operation!(|a: f32| a.atanh()),
        (M::Radians, _) => operation!(|a: f32| a.to_radians()),
        (M::Degrees, _) => operation!(|a: f32| a.to_degrees()),
        (M::Ceil, _) => operation!(|a: f32| a.ceil()),
        (M::Floor, _) => operation!(|a: f32| a.floor()),
        (M::Round, _) => operation!(|a: f32| a.round_ties_even()),
        (M::Fract, _) => operation!(|a: f32| a - a.floor()),
        (M::Trunc, _) => operation!(|a: f32| a.trunc()),
        (M::Ldexp, _) => {
            operation!(|a: f32, power: i32| (f64::from(a) * f64::from(power).exp2()) as f32)
        }
        (M::Exp, _) => operation!(|a: f32| a.exp()),
        (M::Exp2, _) => operation!(|a: f32| a.exp2()),
        (M::Log, _) => operation!(|a: f32| a.ln()),
        (M::Log2, _) => operation!(|a: f32| a.log2()),
        (M::Pow, _) => operation!(|a: f32, b: f32| a.powf(b)),
        (M::Sign, Float) => operation!(|a: f32| f32::from(a > 0.0) - f32::from(a < 0.0)),
        (M::Sign, _) => operation!(|a: i32| a.signum()),
        (M::Mix, _) => operation!(|a: f32, b: f32, t: f32| a * (1.0 - t) + b * t),
        (M::Step, _) => operation!(|edge: f32, a: f32| f32::from(edge <= a)),
        (M::SmoothStep, _) => operation!(|low: f32, high: f32, a: f32| {
            let t = ((a - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }),
        (M::Sqrt, _) => SQRT,
        (M::InverseSqrt, _) => operation!(|a: f32| a.sqrt().recip()),
        (M::QuantizeToF16, _) => ROUND_TO_F16,
        (M::CountTrailingZeros, _) => operation!(|a: u32| a.trailing_zeros()),
        (M::CountLeadingZeros, _) => operation!(|a: u32| a.leading_zeros()),
        (M::CountOneBits, _) => operation!(|a: u32| a.count_ones()),
        (M::ReverseBits, _) => operation!(|a: u32| a.reverse_bits()),
        (M::FirstTrailingBit, _) => {
            operation!(|a: u32| if a == 0 { u32::MAX } else { a.trailing_zeros() })
        }
        (M::FirstLeadingBit, Sint) => {
            operation!(|a: i32| 31 - (a ^ (a >> 31)).leading_zeros() as i32)
        }
        (M::FirstLeadingBit, _) => operation!(|a: u32| 31 - a.leading_zeros() as i32),
        (M::ExtractBits, Sint) => operation!(|a: u32, offset: u32, count: u32| {
            let mask = bit_mask(offset, count);
            let at_top = (a & mask).unbounded_shl(mask.leading_zeros()).cast_signed();
            at_top.unbounded_shr(mask.count_zeros())
        }),
        (M::ExtractBits, _) => {
            operation!(|a: u32, offset: u32, count: u32| (a & bit_mask(offset, count))
                .unbounded_shr(offset))
        }
        _ => return None,
    })
}

fn bit_mask(offset: u32, count: u32) -> u32 {
    (!u32::MAX.unbounded_shl(count)).unbounded_shl(offset)
}

/// What `frexp` takes out of `value`.
fn exponent(value: f32) -> i32 {
    if value == 0.0 { 0 } else { (f64::from(value).to_bits() >> 52 & 0x7ff) as i32 - 1022 }
}

/// What turns one scalar into its field of a packed word.
fn packing(function: MathFunction) -> Option<Operation> {
    use MathFunction as M;
    fn scaled(value: f32, low: f32, top: f32) -> i32 {
        (value.clamp(low, 1.0) * top).round_ties_even() as i32
    }
    Some(match function {
        M::Pack4x8snorm => operation!(|a: f32| scaled(a, -1.0, 127.0) & 0xff),
        M::Pack4x8unorm => operation!(|a: f32| scaled(a, 0.0, 255.0)),
        M::Pack2x16snorm => operation!(|a: f32| scaled(a, -1.0, 32767.0) & 0xffff),
        M::Pack2x16unorm => operation!(|a: f32| scaled(a, 0.0, 65535.0)),
        M::Pack2x16float => operation!(|a: f32| u32::from(f16::from_f32(a).to_bits())),
        M::Pack4xI8 | M::Pack4xU8 => operation!(|a: u32| a & 0xff),
        M::Pack4xI8Clamp => operation!(|a: i32| a.clamp(-128, 127) & 0xff),
        M::Pack4xU8Clamp => operation!(|a: u32| a.min(255)),
        _ => return None,
    })
}

/// The number of fields in a packed word, and what turns the lowest into a scalar.
fn unpacking(function: MathFunction) -> Option<(usize, Operation)> {
    use MathFunction as M;
    Some(match function {
        M::Unpack4x8snorm => (4, operation!(|a: u32| (f32::from(a as i8) / 127.0).max(-1.0))),
        M::Unpack4x8unorm => (4, operation!(|a: u32| f32::from(a as u8) / 255.0)),
        M::Unpack2x16snorm => (2, operation!(|a: u32| (f32::from(a as i16) / 32767.0).max(-1.0))),
        M::Unpack2x16unorm => (2, operation!(|a: u32| f32::from(a as u16) / 65535.0)),
        M::Unpack2x16float => (2, operation!(|a: u32| f16::from_bits(a as u16).to_f32())),
        M::Unpack4xI8 => (4, operation!(|a: u32| i32::from(a as i8))),
        M::Unpack4xU8 => (4, operation!(|a: u32| a & 0xff)),
        _ => return None,
    })
}

impl Compiler<'_> {
    /// `scalar` and `ty` are those of the first argument.
    pub(super) fn math(
        &mut self,
        function: MathFunction,
        scalar: Scalar,
        ty: &TypeInner,
        arguments: &[Vec<Register>],
    ) -> Result<Vec<Register>> {
        use BinaryOperator::{Add, Divide, Multiply, ShiftLeft, ShiftRight, Subtract};
        use MathFunction as M;
        let arguments: Vec<&[Register]> = arguments.iter().map(Vec::as_slice).collect();
        let [a, b, c, d] = std::array::from_fn(|i| *arguments.get(i).unwrap_or(&arguments[0]));
        let [add, subtract, multiply, divide] =
            [Add, Subtract, Multiply, Divide].map(|operator| Operation::binary(operator, scalar));

        if let Some(operation) = scalar_function(function, scalar) {
            return Ok(self.each(operation, &arguments));
        }
        if let Some(pack) = packing(function) {
            let fields = self.each(pack, &[a]).into_iter().enumerate();
            let fields = fields
                .map(|(i, field)| self.with_count(field, ShiftLeft, i * 32 / a.len()))
                .collect();
            return Ok(vec![self.reduce(OR, fields)]);
        }
        if let Some((count, unpack)) = unpacking(function) {
            let fields: Vec<_> =
                (0..count).map(|i| self.with_count(a[0], ShiftRight, i * 32 / count)).collect();
            return Ok(self.each(unpack, &[&fields]));
        }
        Ok(match function {
            M::Fma => {
                let product = self.each(multiply, &[a, b]);
                self.each(add, &[&product, c])
            }
            M::Modf => {
                let whole = self.each(operation!(|a: f32| a.trunc()), &[a]);
                [self.each(subtract, &[a, &whole]), whole].concat()
            }
            M::Frexp => {
                let fraction =
                    operation!(|a: f32| (f64::from(a) / f64::from(exponent(a)).exp2()) as f32);
                [self.each(fraction, &[a]), self.each(operation!(|a: f32| exponent(a)), &[a])]
                    .concat()
            }
            M::InsertBits => {
                let mask = self
                    .each(operation!(|offset: u32, count: u32| bit_mask(offset, count)), &[c, d]);
                let new = self
                    .each(operation!(|new: u32, offset: u32| new.unbounded_shl(offset)), &[b, c]);
                self.each(
                    operation!(|old: u32, new: u32, mask: u32| old & !mask | new & mask),
                    &[a, &new, &mask],
                )
            }
            M::Dot => vec![self.dot(scalar, a, b)],
            M::Dot4I8Packed | M::Dot4U8Packed => {
                let unpack =
                    if function == M::Dot4I8Packed { M::Unpack4xI8 } else { M::Unpack4xU8 };
                let (a, b) = (
                    self.math(unpack, scalar, ty, &[a.into()])?,
                    self.math(unpack, scalar, ty, &[b.into()])?,
                );
                vec![self.dot(scalar, &a, &b)]
            }
            M::Outer => b.iter().flat_map(|&factor| self.each(multiply, &[a, &[factor]])).collect(),
            M::Cross => {
                let forward = self.each(multiply, &[&[a[1], a[2], a[0]], &[b[2], b[0], b[1]]]);
                let backward = self.each(multiply, &[&[a[2], a[0], a[1]], &[b[1], b[2], b[0]]]);
                self.each(subtract, &[&forward, &backward])
            }
            M::Length => vec![self.length(a)],
            M::Distance => {
                let difference = self.each(subtract, &[a, b]);
                vec![self.length(&difference)]
            }
            M::Normalize => {
                let length = self.length(a);
                self.each(divide, &[a, &[length]])
            }
            M::FaceForward => {
                let facing = self.dot(scalar, b, c);
                self.each(
                    operation!(|a: f32, facing: f32| if facing < 0.0 { a } else { -a }),
                    &[a, &[facing]],
                )
            }
            M::Reflect => {
                let cosine = self.dot(scalar, a, b);
                self.each(
                    operation!(|i: f32, n: f32, cosine: f32| i - 2.0 * cosine * n),
                    &[a, b, &[cosine]],
                )
            }
            M::Refract => self.refract(a, b, c[0]),
            M::Transpose => {
                let rows = self.scalars_before(ty, 1);
                (0..rows).flat_map(|row| a[row..].iter().step_by(rows).copied()).collect()
            }
            M::Determinant => vec![self.determinant(a)],
            M::Inverse => {
                let (side, determinant) = (a.len().isqrt(), self.determinant(a));
                let adjugate: Vec<_> =
                    (0..a.len()).map(|i| self.cofactor(a, i % side, i / side)).collect();
                self.each(divide, &[&adjugate, &[determinant]])
            }
            other => return unsupported(format!("the function {other:?}")),
        })
    }

    fn length(&mut self, vector: &[Register]) -> Register {
        let square = self.dot(Scalar::F32, vector, vector);
        self.compute(SQRT, &[square])
    }

    fn refract(
        &mut self,
        incident: &[Register],
        normal: &[Register],
        ratio: Register,
    ) -> Vec<Register> {
        let cosine = self.dot(Scalar::F32, incident, normal);
        let k = self.compute(
            operation!(|eta: f32, c: f32| 1.0 - eta * eta * (1.0 - c * c)),
            &[ratio, cosine],
        );
        let bend = self.compute(
            operation!(|eta: f32, c: f32, k: f32| eta * c + k.sqrt()),
            &[ratio, cosine, k],
        );
        let along = self.each(operation!(|i: f32, eta: f32| i * eta), &[incident, &[ratio]]);
        let ray = self
            .each(operation!(|i: f32, n: f32, bend: f32| i - bend * n), &[&along, normal, &[bend]]);
        let (is_reflected, zero) =
            (self.compute(operation!(|k: f32| k < 0.0), &[k]), self.float(0.0));
        self.each(SELECT, &[&[is_reflected], &[zero], &ray])
    }

    fn determinant(&mut self, matrix: &[Register]) -> Register {
        let side = matrix.len().isqrt();
        if side == 1 {
            return matrix[0];
        }
        let cofactors: Vec<_> = (0..side).map(|row| self.cofactor(matrix, 0, row)).collect();
        self.dot(Scalar::F32, &matrix[..side], &cofactors)
    }

    fn cofactor(&mut self, matrix: &[Register], column: usize, row: usize) -> Register {
        let side = matrix.len().isqrt();
        let kept = (0..matrix.len()).filter(|i| i / side != column && i % side != row);
        let minor = self.determinant(&kept.map(|i| matrix[i]).collect::<Vec<_>>());
        if (column + row).is_multiple_of(2) { minor } else { self.compute(NEGATE, &[minor]) }
    }
}
