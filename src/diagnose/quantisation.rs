//! From the zero points and multipliers that a user states, to what a right kernel computes.

use super::dump::file::Dump;
use super::kernel::hypothesis::Hypothesis;
use super::kernel::integers::{Integers, Requantisation};
use crate::math::conv::Conv;
use crate::math::tensor::{Element, Number, Tensor};

/// Lists have one number for each filter, or one for all.
pub struct Quantisation {
    pub input_zero: Option<i16>,
    pub weight_zeros: Option<Vec<f32>>,
    pub multipliers: Option<Vec<f32>>,
    pub output_zero: Option<i16>,
}

#[derive(Debug, thiserror::Error)]
pub enum QuantisationError {
    #[error("zero points and a multiplier are for integers, and {0} is in the {1}")]
    Fraction(f32, &'static str),
    #[error("the multiplier must be above 0")]
    Multiplier,
    #[error("the output's zero point needs a multiplier")]
    NoMultiplier,
    #[error("a multiplier needs a dump of 8 bits: a .npy of them, or bytes of the type i8 or u8")]
    NotBytes,
}

impl Quantisation {
    pub fn right(
        self,
        conv: &Conv,
        input: &Tensor,
        dump: &Dump,
    ) -> Result<Hypothesis, QuantisationError> {
        for (name, tensor) in [("input", input), ("weights", &**conv.weights())] {
            if let Some(&odd) = tensor.values().iter().find(|value| value.fract() != 0.0) {
                return Err(QuantisationError::Fraction(odd, name));
            }
        }
        let output = match self.multipliers {
            None if self.output_zero.is_some() => return Err(QuantisationError::NoMultiplier),
            None => None,
            Some(scales) if scales.iter().all(|&scale| scale > 0.0) => Some(Requantisation {
                scales,
                zero: self.output_zero.unwrap_or(0).into(),
                is_signed: is_signed(dump).ok_or(QuantisationError::NotBytes)?,
            }),
            Some(_) => return Err(QuantisationError::Multiplier),
        };
        let input_zero = self.input_zero.unwrap_or(0).into();
        let weight_zeros = self.weight_zeros.unwrap_or_default();
        Ok(Hypothesis::of_integers(conv, Integers { input_zero, weight_zeros, output }))
    }
}

/// Of a dump of 8 bits. Where its file does not say, its values may.
fn is_signed(dump: &Dump) -> Option<bool> {
    match (dump, dump.integer_type()) {
        (_, Some(number @ (Number::I8 | Number::U8))) => Some(number == Number::I8),
        (Dump::Bytes(_), _) => None,
        _ => {
            let values = dump.values(Element::F32);
            values.iter().find(|it| !(0.0..128.0).contains(*it)).map(|&odd| odd < 0.0)
        }
    }
}
