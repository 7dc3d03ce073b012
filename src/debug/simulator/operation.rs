//! Arithmetic on one scalar of many lanes at once.

use half::f16;
use naga::{BinaryOperator, Scalar, ScalarKind};

#[derive(Clone, Copy)]
pub struct Operation {
    /// Each operand is at least as long as the results. Spare operands are ignored.
    pub run: fn(&mut [u32], [&[u32]; 4]),
    pub kind: OperationKind,
}

/// What observers that follow values need to know of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    /// The second operand if the first is true, and else the third.
    Select,
    And,
    Or,
    FloatProduct,
    /// The second operand, which the language leaves undefined if the first is true.
    UndefinedIf,
    Other,
}

/// A scalar as a register holds it.
pub(super) trait Word: Copy {
    fn from_word(word: u32) -> Self;
    fn word(self) -> u32;
}

macro_rules! words {
    ($($ty:ty: |$word:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn from_word($word: u32) -> Self {
                $from
            }

            #[inline(always)]
            fn word(self) -> u32 {
                let $value = self;
                $to
            }
        }
    )*};
}

words! {
    u32: |word| word, |value| value;
    i32: |word| word as i32, |value| value as u32;
    f32: |word| f32::from_bits(word), |value| value.to_bits();
    bool: |word| word != 0, |value| if value { u32::MAX } else { 0 };
}

/// Makes an [`Operation`] of a closure of up to four typed scalars, with a loop of its own that
/// the compiler can vectorise.
macro_rules! operation {
    (|$($name:ident: $ty:ty),+| $body:expr) => { operation!(Other, |$($name: $ty),+| $body) };
    ($kind:ident, |$($name:ident: $ty:ty),+| $body:expr) => {
        Operation {
            kind: OperationKind::$kind,
            run: |results, [$($name),+, ..]| {
                let (mut lane, lanes) = (0, results.len());
                $(let $name = &$name[..lanes];)+
                while lane < lanes {
                    $(let $name = <$ty as Word>::from_word($name[lane]);)+
                    results[lane] = Word::word($body);
                    lane += 1;
                }
            },
        }
    };
}
pub(super) use operation;

/// The same closure for whichever type `$scalar` is.
macro_rules! for_any_number {
    ($scalar:expr, |$($name:ident),+| $body:expr) => {
        match $scalar.kind {
            ScalarKind::Float => operation!(|$($name: f32),+| $body),
            ScalarKind::Sint => operation!(|$($name: i32),+| $body),
            _ => operation!(|$($name: u32),+| $body),
        }
    };
}

pub(super) const SELECT: Operation =
    operation!(Select, |test: bool, a: u32, b: u32| if test { a } else { b });
pub(super) const UNDEFINED_IF: Operation = operation!(UndefinedIf, |_test: bool, a: u32| a);
pub(super) const AND: Operation = operation!(And, |a: u32, b: u32| a & b);
pub(super) const OR: Operation = operation!(Or, |a: u32, b: u32| a | b);
pub(super) const NOT: Operation = operation!(|a: u32| !a);
pub(super) const ROUND_TO_F16: Operation = operation!(|a: f32| f16::from_f32(a).to_f32());

impl Operation {
    pub fn of_one(self, operands: &[u32]) -> u32 {
        let mut result = [0];
        (self.run)(&mut result, std::array::from_fn(|i| &operands[i % operands.len()..]));
        result[0]
    }

    /// On operands of type `scalar`. What WGSL defines, such as division by zero, is as it says.
    pub fn binary(operator: BinaryOperator, scalar: Scalar) -> Self {
        use BinaryOperator as B;
        use ScalarKind::{Float, Sint};
        match (operator, scalar.kind) {
            (B::Add, Float) => operation!(|a: f32, b: f32| a + b),
            (B::Add, _) => operation!(|a: u32, b: u32| a.wrapping_add(b)),
            (B::Subtract, Float) => operation!(|a: f32, b: f32| a - b),
            (B::Subtract, _) => operation!(|a: u32, b: u32| a.wrapping_sub(b)),
            (B::Multiply, Float) => operation!(FloatProduct, |a: f32, b: f32| a * b),
            (B::Multiply, _) => operation!(|a: u32, b: u32| a.wrapping_mul(b)),
            (B::Divide, Float) => operation!(|a: f32, b: f32| a / b),
            (B::Divide, Sint) => operation!(|a: i32, b: i32| a.checked_div(b).unwrap_or(a)),
            (B::Divide, _) => operation!(|a: u32, b: u32| a.checked_div(b).unwrap_or(a)),
            (B::Modulo, Float) => operation!(|a: f32, b: f32| a % b),
            (B::Modulo, Sint) => operation!(|a: i32, b: i32| a.checked_rem(b).unwrap_or(0)),
            (B::Modulo, _) => operation!(|a: u32, b: u32| a.checked_rem(b).unwrap_or(0)),
            (B::Equal, _) => for_any_number!(scalar, |a, b| a == b),
            (B::NotEqual, _) => for_any_number!(scalar, |a, b| a != b),
            (B::Less, _) => for_any_number!(scalar, |a, b| a < b),
            (B::LessEqual, _) => for_any_number!(scalar, |a, b| a <= b),
            (B::Greater, _) => for_any_number!(scalar, |a, b| a > b),
            (B::GreaterEqual, _) => for_any_number!(scalar, |a, b| a >= b),
            (B::And | B::LogicalAnd, _) => AND,
            (B::InclusiveOr | B::LogicalOr, _) => OR,
            (B::ExclusiveOr, _) => operation!(|a: u32, b: u32| a ^ b),
            (B::ShiftLeft, _) => operation!(|a: u32, b: u32| a.wrapping_shl(b)),
            (B::ShiftRight, Sint) => operation!(|a: i32, b: u32| a.wrapping_shr(b)),
            (B::ShiftRight, _) => operation!(|a: u32, b: u32| a.wrapping_shr(b)),
        }
    }

    /// Tells the operands for which Vulkan, unlike WGSL, does not define [`Self::binary`].
    pub fn outside_domain(operator: BinaryOperator, scalar: Scalar) -> Option<Self> {
        use BinaryOperator as B;
        Some(match (operator, scalar.kind) {
            (_, ScalarKind::Float) => return None,
            (B::Modulo, ScalarKind::Sint) => operation!(|a: i32, b: i32| a < 0 || b <= 0),
            (B::Divide | B::Modulo, _) => operation!(|_a: u32, b: u32| b == 0),
            (B::ShiftLeft | B::ShiftRight, _) => operation!(|_a: u32, b: u32| b >= 32),
            _ => return None,
        })
    }

    pub fn min(scalar: Scalar) -> Self {
        for_any_number!(scalar, |a, b| a.min(b))
    }

    pub fn max(scalar: Scalar) -> Self {
        for_any_number!(scalar, |a, b| a.max(b))
    }

    /// `None` where the bits stay as they are.
    pub fn conversion(from: ScalarKind, to: ScalarKind) -> Option<Self> {
        use ScalarKind::{Bool, Float, Sint, Uint};
        Some(match (from, to) {
            (Float, Sint) => operation!(|a: f32| a as i32),
            (Float, Uint) => operation!(|a: f32| a as u32),
            (Float, Bool) => operation!(|a: f32| a != 0.0),
            (Sint, Float) => operation!(|a: i32| a as f32),
            (Uint, Float) => operation!(|a: u32| a as f32),
            (Sint | Uint, Bool) => operation!(|a: u32| a != 0),
            (Bool, Float) => operation!(|a: bool| f32::from(a)),
            (Bool, Sint | Uint) => operation!(|a: bool| u32::from(a)),
            _ => return None,
        })
    }
}

/// The scalar of `width` bytes at the start of `bytes`, as a register holds it.
#[inline(always)]
pub(super) fn decode(bytes: &[u8], width: u8) -> u32 {
    match width {
        4 => u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        2 => f16::from_le_bytes([bytes[0], bytes[1]]).to_f32().to_bits(),
        _ => (bytes[0] != 0).word(),
    }
}

#[inline(always)]
pub(super) fn encode(word: u32, bytes: &mut [u8], width: u8) {
    match width {
        4 => bytes[..4].copy_from_slice(&word.to_le_bytes()),
        2 => bytes[..2].copy_from_slice(&f16::from_f32(f32::from_bits(word)).to_le_bytes()),
        _ => bytes[0] = word as u8,
    }
}
