//! The arithmetic that a kernel computes in: what it rounds, and to which format.

use std::fmt;
use std::ops::Range;

use crate::base::wording::{all_of, counted};
use crate::diagnose::numbers::number;
use crate::math::tensor::{Element, FloatFormat, RoundingMode};

/// One conversion to a narrower format. The default changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cast {
    pub format: FloatFormat,
    pub mode: RoundingMode,
}

impl Cast {
    pub(crate) const NONE: Self = Self { format: FloatFormat::F32, mode: RoundingMode::Nearest };

    /// A value that would overflow is left as it is, because overflow is a fault and not rounding.
    #[inline(always)]
    pub(crate) fn apply(self, value: f32) -> f32 {
        let dropped = match self.format {
            FloatFormat::F32 => return value,
            FloatFormat::Tf32 | FloatFormat::F16 => 13,
            FloatFormat::Bf16 => 16,
        };
        // Within the normal range of f16, every format only drops the last bits of an f32.
        const EVERYDAY: Range<f32> = FloatFormat::F16.min_normal() as f32..32768.0;
        if EVERYDAY.contains(&value.abs()) || value == 0.0 {
            let (bits, half) = (value.to_bits(), 1 << (dropped - 1));
            let carry = match self.mode {
                RoundingMode::Nearest | RoundingMode::Flush => half - 1 + (bits >> dropped & 1),
                RoundingMode::TiesAway => half,
                RoundingMode::Truncate => 0,
            };
            return f32::from_bits((bits + carry) >> dropped << dropped);
        }
        self.apply_near_the_ends(value)
    }

    #[cold]
    fn apply_near_the_ends(self, value: f32) -> f32 {
        let rounded = self.format.round(value.into(), self.mode) as f32;
        if rounded.is_finite() { rounded } else { value }
    }
}

/// The roundings that do not depend on the order of the sum, and so can be recomputed exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Casts {
    pub input: Cast,
    pub weights: Cast,
    pub products: Cast,
    pub bias: Cast,
    /// How the result is rounded to the dump's type.
    pub output: RoundingMode,
}

impl Casts {
    /// The usual ways to round inputs, weights and products, the likeliest first.
    pub(crate) fn of_operands() -> Vec<Self> {
        use RoundingMode::{Flush, Nearest, TiesAway, Truncate};
        let mut all = vec![Self::default()];
        for format in [FloatFormat::F16, FloatFormat::Bf16, FloatFormat::Tf32] {
            let rare = if format == FloatFormat::F16 { Flush } else { TiesAway };
            let [nearest, truncated, rare] =
                [Nearest, Truncate, rare].map(|mode| Cast { format, mode });
            let pair = |input, weights| Self { input, weights, ..Self::default() };
            for cast in [nearest, truncated, rare] {
                all.extend([pair(cast, cast), pair(Cast::NONE, cast), pair(cast, Cast::NONE)]);
            }
            all.extend([pair(truncated, nearest), pair(nearest, truncated)]);
            if format != FloatFormat::Tf32 {
                all.push(Self { products: nearest, ..pair(nearest, nearest) });
            }
        }
        all
    }

    /// Those that shrink every output a little, as a scaling does.
    pub(crate) fn shrinking() -> [Self; 3] {
        use {FloatFormat::*, RoundingMode::*};
        [(Tf32, Truncate), (Bf16, Truncate), (F16, Flush)].map(|(format, mode)| {
            let cast = Cast { format, mode };
            Self { input: cast, weights: cast, ..Self::default() }
        })
    }

    /// How the weights are rounded, or else the input.
    pub(crate) fn of_factors(self) -> Cast {
        if self.weights == Cast::NONE { self.input } else { self.weights }
    }

    #[inline(always)]
    pub(crate) fn product(self, input: f32, weight: f32) -> f32 {
        self.products.apply(self.input.apply(input) * self.weights.apply(weight))
    }

    /// `value` as a dump of type `stored` holds it.
    #[inline]
    pub(crate) fn store(self, stored: Element, value: f64) -> f32 {
        match stored {
            Element::F32 => value as f32,
            _ => stored.format().round(f64::from(value as f32), self.output) as f32,
        }
    }
}

/// A way of computing that explains a dump. It displays as a noun: "TF32 operands".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arithmetic {
    pub method: Method,
    pub(crate) casts: Casts,
    /// The type that sums are rounded to, at each addition or only at the last few steps.
    pub sums: Element,
    pub stored: Element,
}

/// How a kernel comes by its sums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Direct,
    /// Parts of each sum have the narrow type, and are added up in f32.
    PartialSums,
    /// F(tile×tile, 3×3).
    Winograd {
        tile: usize,
        format: FloatFormat,
    },
    Int8(Int8),
}

/// What is rounded to whole steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Int8 {
    /// Whether each filter has a step of its own, if the weights are rounded.
    pub by_filter: Option<bool>,
    pub input_step: Option<f32>,
    pub output_step: Option<f32>,
    /// How many outputs lie at an end of the 256 steps, and belong beyond it.
    pub saturated: usize,
}

impl Arithmetic {
    /// The format that the input or the weights are rounded to.
    pub fn operands(self) -> FloatFormat {
        self.casts.of_factors().format
    }

    /// Whether nothing is rounded more coarsely than to f16.
    pub fn is_within_f16(self) -> bool {
        let Casts { input, weights, products, bias, .. } = self.casts;
        let of_the_method = match self.method {
            Method::Int8(_) => return false,
            Method::Winograd { format, .. } => format,
            Method::Direct | Method::PartialSums => self.sums.format(),
        };
        let of_casts = [input, weights, products, bias].map(|cast| cast.format);
        !of_casts.contains(&FloatFormat::Bf16)
            && ![of_the_method, self.stored.format()].contains(&FloatFormat::Bf16)
    }

    /// Whether more than the output is rounded.
    pub fn is_narrow(self) -> bool {
        self.operands() != FloatFormat::F32
            || self.sums != Element::F32
            || self.method != Method::Direct
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sums = self.sums;
        match self.method {
            Method::Winograd { tile, format } => {
                return write!(f, "Winograd F({tile}×{tile}) in {format}");
            }
            Method::Int8(int8) => return int8.fmt(f),
            Method::PartialSums => return write!(f, "adding up {sums} partial sums in f32"),
            Method::Direct if sums != Element::F32 => return write!(f, "summing in {sums}"),
            Method::Direct => {}
        }
        let Casts { input, weights, products, output, .. } = self.casts;
        let verb = |mode| if mode == RoundingMode::Truncate { "truncating" } else { "rounding" };
        let operands = match (input == Cast::NONE, weights == Cast::NONE) {
            (true, true) => None,
            (true, false) => Some("weights"),
            (false, true) => Some("input"),
            (false, false) if products == Cast::NONE => Some("operands"),
            (false, false) => Some("operands and products"),
        };
        let Cast { format, mode } = self.casts.of_factors();
        // TF32 has the digits of f16, so within the range of f16 no dump tells them apart.
        let may_be_tf32 = (format, self.stored) == (FloatFormat::F16, Element::F32)
            && operands == Some("operands");
        let or = if may_be_tf32 { " or TF32" } else { "" };
        let operands = operands.map(|what| format!("{} the {what} to {format}{or}", verb(mode)));
        let output = (self.stored != Element::F32)
            .then(|| format!("{} the output to {}", verb(output), self.stored));
        f.write_str(&operands.into_iter().chain(output).collect::<Vec<_>>().join(" and "))
    }
}

impl fmt::Display for Int8 {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scale = |by_filter| if by_filter { "a scale for each filter" } else { "one scale" };
        let steps =
            |what, step: Option<f32>| Some(format!("the {what} in steps of {}", number(step?)));
        let parts = [
            self.by_filter.map(|it| format!("the weights with {}", scale(it))),
            steps("input", self.input_step),
            steps("output", self.output_step),
            (self.saturated > 0).then(|| counted(self.saturated, "saturated output")),
        ];
        write!(f, "int8 ({})", all_of(parts.into_iter().flatten()))
    }
}
