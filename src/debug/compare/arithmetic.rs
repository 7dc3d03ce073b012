//! The ways in which a right engine computes a stretch.

use std::fmt;

use rayon::prelude::*;

use crate::diagnose::{Cast, Steps};
use crate::math::tensor::{Element, FloatFormat, RoundingMode};

/// The numbers that values are rounded to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Grid {
    Float(FloatFormat, RoundingMode),
    /// The largest magnitude, of a filter or of the tensor, is `top` steps.
    Int8 {
        top: f32,
        by_filter: bool,
    },
}

/// How a twin's rounding departs from the replay's.
#[derive(Clone, Copy)]
pub(super) enum Jitter {
    None,
    /// Values are first multiplied by this, so that those next to a tie go the other way.
    Nudge(f32),
    /// The grid is finer by this factor. The errors are as large but others, and equal values still
    /// round alike.
    Shift(f32),
}

/// Which weights are rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weights {
    None,
    All,
    /// Only those of linear layers, as ncnn does by default.
    Linear,
}

/// How far rounding reaches. Each has the errors of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(super) enum Depth {
    Weights,
    /// 3×3 convolutions may use Winograd's method, in f32.
    Winograd,
    /// Other constants, such as those of batch norms.
    Parameters,
    /// The inputs of convolutions and matrix products.
    Operands,
    /// Every step's result, and the dumps that the stretch starts from.
    Results,
    /// Any layer's weights may or may not be rounded.
    SomeLayers,
    Sums,
    HalfWinograd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Arithmetic {
    pub grid: Grid,
    pub weights: Weights,
    /// Whether batch norms are folded before the weights are rounded.
    pub is_folded: bool,
    /// Whether weights below the normal range of f16 become zero, as in pnnx.
    pub flushes: bool,
    /// Whether the biases are rounded with the weights.
    pub has_biases: bool,
    pub depth: Depth,
}

impl Grid {
    pub(super) const HALF: Self = Self::of(FloatFormat::F16);
    pub(super) const INT8: Self = Self::Int8 { top: 127.0, by_filter: true };

    pub(super) const fn of(format: FloatFormat) -> Self {
        Self::Float(format, RoundingMode::Nearest)
    }

    /// Whether both have the same number of digits.
    pub(super) fn is_like(self, other: Self) -> bool {
        self.unit() == other.unit()
    }

    /// The largest relative error of one rounding; for int8, as a share of the largest value.
    pub(super) fn unit(self) -> f64 {
        match self {
            Self::Float(format, _) => format.unit(),
            Self::Int8 { .. } => 0.5 / 127.0,
        }
    }

    /// Converters truncate weights to f16, but no processor does so to its results.
    pub(super) fn of_values(self) -> Self {
        match self {
            Self::Float(FloatFormat::F16, _) => Self::HALF,
            grid => grid,
        }
    }

    /// `filter` is the number of values in one filter, or of all if they are no weights.
    pub(super) fn round(self, values: &mut [f32], filter: usize, jitter: Jitter) {
        let (nudge, shift) = match jitter {
            Jitter::None => (1.0, 1.0),
            Jitter::Nudge(nudge) => (nudge, 1.0),
            Jitter::Shift(shift) => (1.0, shift),
        };
        match self {
            Self::Float(format, mode) => {
                let cast = Cast { format, mode };
                let round = |value: &mut f32| {
                    // A value on the grid is beside no tie.
                    if nudge == 1.0 || cast.apply(*value) != *value {
                        *value = cast.apply(*value * shift * nudge) / shift;
                    }
                };
                values.par_chunks_mut(1 << 14).for_each(|some| some.iter_mut().for_each(round));
            }
            Self::Int8 { top, by_filter } => {
                let together = if by_filter { filter } else { values.len() };
                values.par_chunks_mut(together).for_each(|values| {
                    let steps = Steps::symmetric(values, top * shift);
                    values.iter_mut().for_each(|value| *value = steps.round(*value * nudge));
                });
            }
        }
    }
}

impl Arithmetic {
    pub(super) const EXACT: Self = Self {
        grid: Grid::of(FloatFormat::F32),
        weights: Weights::None,
        is_folded: true,
        flushes: false,
        has_biases: false,
        depth: Depth::Weights,
    };

    /// The usual ways to round weights, the likeliest first.
    pub(super) fn of_weights() -> impl Iterator<Item = Self> {
        use FloatFormat::{Bf16, F16, Tf32};
        let floats = [F16, Bf16, Tf32]
            .into_iter()
            .flat_map(|format| [Grid::of(format), Grid::Float(format, RoundingMode::Truncate)]);
        let integers = [127.0, 127.5]
            .into_iter()
            .flat_map(|top| [true, false].map(|by_filter| Grid::Int8 { top, by_filter }));
        let all = floats.clone().chain(integers).map(|grid| (grid, Weights::All, false));
        let of_f16 = floats
            .take(2)
            .flat_map(|grid| [(grid, Weights::All, true), (grid, Weights::Linear, false)]);
        all.chain(of_f16).flat_map(|(grid, weights, flushes)| {
            [true, false].map(|is_folded| Self { grid, weights, is_folded, flushes, ..Self::EXACT })
        })
    }

    pub(super) fn to(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    pub(super) fn truncates_values(self) -> bool {
        self.depth >= Depth::Operands
            && matches!(self.grid.of_values(), Grid::Float(_, RoundingMode::Truncate))
    }

    /// As "rounding the weights to f16". `None` for plain f32. A dump was `stored` in some type.
    pub(super) fn name(self, stored: Element) -> Option<String> {
        let (grid, is_stored) = (self.grid, self.grid.is_like(Grid::of(stored.format())));
        let verb = match grid {
            Grid::Float(_, RoundingMode::Truncate) => "truncating",
            _ => "rounding",
        };
        let weights = match self.weights {
            Weights::Linear => "the weights of linear layers",
            _ if self.has_biases => "the parameters",
            _ => "the weights",
        };
        // TF32 has the digits of f16, so within the range of f16 no dump tells them apart.
        let may_be_either = grid.is_like(Grid::HALF) && !is_stored;
        let either = if may_be_either { "f16 or TF32".into() } else { grid.to_string() };
        let is_tf32 = matches!(grid, Grid::Float(FloatFormat::Tf32, _));
        let grid = if is_tf32 { either.clone() } else { grid.to_string() };
        let has_weights = self.weights != Weights::None;
        let cast = match self.depth {
            Depth::Sums => return Some("summing in f16".into()),
            Depth::HalfWinograd => return Some("Winograd's method in f16".into()),
            Depth::SomeLayers => return Some(format!("computing some layers in {either}")),
            Depth::Results if !has_weights => return Some(format!("{verb} the results to {grid}")),
            Depth::Parameters if is_stored && !has_weights => {
                return Some(format!("{verb} the constants and results to {grid}"));
            }
            _ if self.depth == Depth::Results || (is_stored && has_weights) => {
                return Some(format!("{verb} the weights and results to {grid}"));
            }
            Depth::Operands => Some(format!("{verb} the operands to {either}")),
            Depth::Parameters => Some(format!("{verb} the parameters to {grid}")),
            _ => has_weights.then(|| format!("{verb} {weights} to {grid}")),
        };
        let winograd = (self.depth == Depth::Winograd).then(|| "Winograd's method in f32".into());
        let output = (stored != Element::F32).then(|| format!("rounding the results to {stored}"));
        let parts: Vec<String> = [cast, winograd, output].into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Float(format, _) => format.fmt(f),
            Self::Int8 { .. } => f.write_str("int8"),
        }
    }
}
