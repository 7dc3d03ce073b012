use super::Term;
use crate::math::conv::{Activation, erf};
use crate::math::tensor::Shape;

/// A function of one or two terms, then an activation. An axis of length 1 is broadcast.
#[derive(Clone, Debug, PartialEq)]
pub struct Elementwise {
    pub function: Function,
    /// At least one is an input.
    pub terms: Vec<Term>,
    pub activation: Activation,
}

/// Of terms `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Function {
    Copy,
    Abs,
    Sqrt,
    Exp,
    Log,
    Tanh,
    Erf,
    Softplus,
    Floor,
    /// A tie goes to the even number.
    Round,
    /// The same, but that a gradient passes straight through, as in PyTorch's fake quantisation.
    Quantise,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Max,
    Min,
    /// `a`, or a·b where that is negative.
    Prelu,
    /// `a`, or b·(eᵃ − 1) where that is negative.
    Elu,
    /// 1 or 0.
    Less,
    Equal,
    /// `a`, or 0 where `b` is 0.
    Keep,
    /// `b`, whatever `a` holds: only its shape counts.
    Second,
}

impl Elementwise {
    pub fn new(function: Function, terms: Vec<Term>) -> Self {
        Self { function, terms, activation: Activation::None }
    }

    pub fn output(&self) -> Shape {
        Term::broadcast(&self.terms)
    }
}

impl Function {
    pub fn is_binary(self) -> bool {
        self as u8 >= Self::Add as u8
    }

    /// NaN stays NaN, but fails a comparison. A function of one term ignores `b`.
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Copy => a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Tanh => a.tanh(),
            Self::Erf => erf(a),
            Self::Softplus => a.max(0.0) + (-a.abs()).exp().ln_1p(),
            Self::Floor => a.floor(),
            Self::Round | Self::Quantise => a.round_ties_even(),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Max | Self::Min if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::Prelu if a < 0.0 => a * b,
            Self::Elu if a < 0.0 => b * a.exp_m1(),
            Self::Less => (a < b).into(),
            Self::Equal => (a == b).into(),
            Self::Keep if b == 0.0 => 0.0,
            Self::Prelu | Self::Elu | Self::Keep => a,
            Self::Second => b,
        }
    }
}
