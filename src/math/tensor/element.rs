//! The types that kernels compute in, and how values are rounded to them.

use half::{bf16, f16};

use super::number::Number;

/// What fills an output before a kernel runs: a NaN that no arithmetic makes.
pub const UNWRITTEN: f32 = f32::from_bits(u32::MAX);

/// Whether `value` is [`UNWRITTEN`], in f32 or widened from f16.
pub fn is_unwritten(value: f32) -> bool {
    value.to_bits() >= 0xffff_e000
}

/// |a − b|. +∞, −∞, NaN and an unwritten element are each infinitely far from all but their like.
pub fn distance(a: f32, b: f32) -> f32 {
    let are_alike = a == b || (a.is_nan() && b.is_nan() && is_unwritten(a) == is_unwritten(b));
    match (a - b).abs() {
        _ if are_alike => 0.0,
        distance if distance.is_nan() => f32::INFINITY,
        distance => distance,
    }
}

/// The [`Number`] types that a kernel's output is stored in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Element {
    F32,
    F16,
    Bf16,
}

impl From<Element> for Number {
    fn from(element: Element) -> Self {
        match element {
            Element::F32 => Self::F32,
            Element::F16 => Self::F16,
            Element::Bf16 => Self::Bf16,
        }
    }
}

impl Element {
    #[inline]
    pub fn format(self) -> FloatFormat {
        match self {
            Self::F32 => FloatFormat::F32,
            Self::F16 => FloatFormat::F16,
            Self::Bf16 => FloatFormat::Bf16,
        }
    }

    pub fn bytes(self) -> usize {
        Number::from(self).bytes()
    }

    /// The nearest value that this type can store.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 => value,
            _ => self.format().round(value.into(), RoundingMode::Nearest) as f32,
        }
    }

    /// One little-endian number.
    pub fn decode(self, bytes: &[u8]) -> f32 {
        match self {
            Self::F32 => bytemuck::pod_read_unaligned(bytes),
            Self::F16 => bytemuck::pod_read_unaligned::<f16>(bytes).to_f32(),
            Self::Bf16 => bytemuck::pod_read_unaligned::<bf16>(bytes).to_f32(),
        }
    }
}

/// A binary floating-point format. TF32 is one that matrix units compute in, but nothing stores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FloatFormat {
    #[default]
    F32,
    #[strum(to_string = "TF32")]
    Tf32,
    F16,
    Bf16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RoundingMode {
    /// Ties go to the even neighbour.
    #[default]
    Nearest,
    /// As CUDA converts to TF32.
    TiesAway,
    /// To nearest, but with subnormal results flushed to zero.
    Flush,
    Truncate,
}

impl FloatFormat {
    /// The bits of the significand, with its leading one, and the largest exponent.
    #[inline]
    const fn bits_and_exponent(self) -> (i32, i32) {
        match self {
            Self::F32 => (24, 127),
            Self::Tf32 => (11, 127),
            Self::F16 => (11, 15),
            Self::Bf16 => (8, 127),
        }
    }

    /// The unit roundoff: the largest relative error of one rounding to nearest.
    #[inline]
    pub const fn unit(self) -> f64 {
        power_of_two(-self.bits_and_exponent().0)
    }

    #[inline]
    pub const fn min_normal(self) -> f64 {
        power_of_two(1 - self.bits_and_exponent().1)
    }

    #[inline]
    pub const fn max(self) -> f64 {
        2.0 * (1.0 - self.unit()) * power_of_two(self.bits_and_exponent().1)
    }

    /// The gap between neighbouring numbers around a finite `value`.
    #[inline]
    pub fn ulp(self, value: f64) -> f64 {
        let leading_bit = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        2.0 * self.unit() * leading_bit.max(self.min_normal())
    }

    /// In every mode, what rounds past [`Self::max`] is infinite.
    #[inline]
    pub fn round(self, value: f64, mode: RoundingMode) -> f64 {
        // Adding this leaves no fraction, and is quicker than the library's call.
        const NO_FRACTION: f64 = power_of_two(52);
        if !value.is_finite() {
            return value;
        }
        let ulp = self.ulp(value);
        let steps = value.abs() / ulp;
        let size = ulp
            * match mode {
                RoundingMode::Nearest | RoundingMode::Flush => (steps + NO_FRACTION) - NO_FRACTION,
                RoundingMode::TiesAway => f64::from((steps + 0.5) as i32),
                RoundingMode::Truncate => f64::from(steps as i32),
            };
        if size > self.max() {
            f64::INFINITY.copysign(value)
        } else if mode == RoundingMode::Flush && size < self.min_normal() {
            0.0_f64.copysign(value)
        } else {
            size.copysign(value)
        }
    }
}

#[inline]
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
