use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, TAU};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The function applied to each sum. As text: `relu`, `leaky_relu:0.2`, `clip:0,1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(try_from = "String", into = "String")]
#[strum(serialize_all = "snake_case")]
pub enum Activation {
    #[default]
    None,
    Relu,
    Relu6,
    LeakyRelu {
        slope: f32,
    },
    Clip {
        low: f32,
        high: f32,
    },
    Sigmoid,
    Mish,
    HardSwish {
        a: f32,
        b: f32,
    },
    Silu,
    Tanh,
    /// The exact one, and not its approximation by tanh.
    Gelu,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ActivationError {
    #[error(
        "expected none, relu, relu6, leaky_relu[:SLOPE], clip:LO,HI, sigmoid, mish, \
         hard_swish[:A,B], silu, tanh or gelu, not '{0}'"
    )]
    Unknown(String),
    #[error("clip's LO must not be above its HI")]
    ClipOrder,
}

impl Activation {
    /// One of each kind, with its usual parameters.
    pub const ALL: [Self; 11] = [
        Self::None,
        Self::Relu,
        Self::Relu6,
        Self::LeakyRelu { slope: 0.1 },
        Self::Clip { low: 0.0, high: 1.0 },
        Self::Sigmoid,
        Self::Mish,
        Self::HardSwish { a: 1.0 / 6.0, b: 0.5 },
        Self::Silu,
        Self::Tanh,
        Self::Gelu,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Relu => "ReLU",
            Self::Relu6 => "ReLU6",
            Self::LeakyRelu { .. } => "Leaky ReLU",
            Self::Clip { .. } => "Clip",
            Self::Sigmoid => "Sigmoid",
            Self::Mish => "Mish",
            Self::HardSwish { .. } => "Hard swish",
            Self::Silu => "SiLU",
            Self::Tanh => "Tanh",
            Self::Gelu => "GELU",
        }
    }

    pub fn parameters(self) -> Vec<f32> {
        match self {
            Self::LeakyRelu { slope } => vec![slope],
            Self::Clip { low: a, high: b } | Self::HardSwish { a, b } => vec![a, b],
            _ => vec![],
        }
    }

    /// NaN stays NaN, as in PyTorch.
    pub fn apply(self, v: f64) -> f64 {
        let sigmoid = || 1.0 / (1.0 + (-v).exp());
        match self {
            Self::None => v,
            Self::Relu => v.clamp(0.0, f64::INFINITY),
            Self::Relu6 => v.clamp(0.0, 6.0),
            Self::LeakyRelu { slope } if v < 0.0 => f64::from(slope) * v,
            Self::LeakyRelu { .. } => v,
            Self::Clip { low, high } => v.clamp(low.min(high).into(), high.into()),
            Self::Sigmoid => sigmoid(),
            Self::Mish => v * v.exp().ln_1p().tanh(),
            Self::HardSwish { a, b } => v * (f64::from(a) * v + f64::from(b)).clamp(0.0, 1.0),
            Self::Silu => v * sigmoid(),
            Self::Tanh => v.tanh(),
            Self::Gelu => v * normal_share_below(v),
        }
    }

    /// The derivative. At a corner it is that of the flat or leaky side, as in PyTorch.
    pub fn slope(self, v: f64) -> f64 {
        let sigmoid = |v| Self::Sigmoid.apply(v);
        let within = |low: f32, high: f32| f64::from(f64::from(low) < v && v < f64::from(high));
        match self {
            Self::None => 1.0,
            Self::Relu => f64::from(v > 0.0),
            Self::Relu6 => within(0.0, 6.0),
            Self::Clip { low, high } => within(low, high),
            Self::LeakyRelu { .. } if v > 0.0 => 1.0,
            Self::LeakyRelu { slope } => slope.into(),
            Self::Sigmoid => sigmoid(v) * sigmoid(-v),
            Self::Mish => {
                let factor = v.exp().ln_1p().tanh();
                factor + v * sigmoid(v) * (1.0 - factor * factor)
            }
            Self::HardSwish { a, b } => match f64::from(a) * v + f64::from(b) {
                ..=0.0 => 0.0,
                1.0.. => 1.0,
                factor => factor + f64::from(a) * v,
            },
            Self::Silu => sigmoid(v) * (1.0 + v * sigmoid(-v)),
            Self::Tanh => v.cosh().powi(-2),
            Self::Gelu => normal_share_below(v) + v * (-v * v / 2.0).exp() / TAU.sqrt(),
        }
    }

    pub fn is_piecewise_linear(self) -> bool {
        matches!(
            self,
            Self::None | Self::Relu | Self::Relu6 | Self::LeakyRelu { .. } | Self::Clip { .. }
        )
    }

    /// The one sum that gives `value`, where the activation is steep enough to tell.
    pub fn inverse(self, value: f64) -> Option<f64> {
        let within = |low: f32, high: f32| {
            (f64::from(low) < value && value < f64::from(high)).then_some(value)
        };
        match self {
            Self::None => Some(value),
            Self::LeakyRelu { slope } if slope > 0.0 && value < 0.0 => {
                Some(value / f64::from(slope))
            }
            Self::Relu | Self::LeakyRelu { .. } => within(0.0, f32::INFINITY),
            Self::Relu6 => within(0.0, 6.0),
            Self::Clip { low, high } => within(low, high),
            Self::Sigmoid => within(0.01, 0.99).map(|value| (value / (1.0 - value)).ln()),
            Self::Tanh => within(-0.98, 0.98).map(f64::atanh),
            Self::Mish | Self::HardSwish { .. } | Self::Silu | Self::Gelu => {
                let (mut low, mut high) = (0.0, 16.0 * within(0.0, f32::INFINITY)?);
                for _ in 0..48 {
                    let middle = f64::midpoint(low, high);
                    *(if self.apply(middle) < value { &mut low } else { &mut high }) = middle;
                }
                Some(low)
            }
        }
    }
}

/// Φ: the share of a standard normal distribution that lies below `v`.
fn normal_share_below(v: f64) -> f64 {
    f64::midpoint(1.0, erf(v * FRAC_1_SQRT_2))
}

/// By the series 2/√π · e^(−x²) · Σ 2ⁿ x²ⁿ⁺¹ / (2n + 1)!!, whose terms never cancel.
pub(crate) fn erf(x: f64) -> f64 {
    if x.abs() >= 6.0 {
        return x.signum();
    }
    let (mut term, mut sum, mut odd) = (x, x, 1.0);
    while term.abs() > f64::EPSILON * sum.abs() {
        odd += 2.0;
        term *= 2.0 * x * x / odd;
        sum += term;
    }
    (FRAC_2_SQRT_PI * (-x * x).exp() * sum).clamp(-1.0, 1.0)
}

impl FromStr for Activation {
    type Err = ActivationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unknown = || ActivationError::Unknown(text.to_owned());
        let (name, list) = text.split_once(':').map_or((text, None), |(n, list)| (n, Some(list)));
        let number = |text: &str| text.trim().parse::<f32>().ok().filter(|v| !v.is_nan());
        let numbers: Option<Vec<f32>> =
            list.iter().flat_map(|l| l.split(',')).map(number).collect();
        let usual = Self::ALL.into_iter().find(|a| a.name() == name.trim()).ok_or_else(unknown)?;
        match (usual, &numbers.ok_or_else(unknown)?[..]) {
            (Self::Clip { .. }, &[low, high]) if low > high => Err(ActivationError::ClipOrder),
            (Self::Clip { .. }, &[low, high]) => Ok(Self::Clip { low, high }),
            (Self::Clip { .. }, _) => Err(unknown()),
            (_, numbers) if numbers.iter().any(|v| v.is_infinite()) => Err(unknown()),
            (Self::LeakyRelu { .. }, &[slope]) => Ok(Self::LeakyRelu { slope }),
            (Self::HardSwish { .. }, &[a, b]) => Ok(Self::HardSwish { a, b }),
            (usual, []) => Ok(usual),
            _ => Err(unknown()),
        }
    }
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        let mut parameters = [':', ','].into_iter().zip(self.parameters());
        parameters.try_for_each(|(separator, value)| write!(f, "{separator}{value}"))
    }
}

impl TryFrom<String> for Activation {
    type Error = ActivationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Activation> for String {
    fn from(activation: Activation) -> Self {
        activation.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_round_trips() {
        for activation in Activation::ALL {
            assert_eq!(activation.to_string().parse(), Ok(activation));
        }
        assert_eq!("leaky_relu".parse(), Ok(Activation::LeakyRelu { slope: 0.1 }));
    }

    #[test]
    fn bad_text_is_refused() {
        for text in ["", "selu", "clip", "clip:1", "clip:2,1", "relu:1", "leaky_relu:nan"] {
            assert!(text.parse::<Activation>().is_err(), "{text}");
        }
    }
}
