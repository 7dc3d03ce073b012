//! Which inputs a resize reads, and with what weights. The names are ONNX's.

use strum::{Display, EnumString, VariantArray, VariantNames};

/// Where an output pixel lies in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Coordinates {
    #[default]
    HalfPixel,
    AlignCorners,
    Asymmetric,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixelForNn,
}

/// Which of two neighbours is the nearest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Nearest {
    #[default]
    RoundPreferFloor,
    RoundPreferCeil,
    Floor,
    Ceil,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interpolation {
    Nearest(Nearest),
    Linear,
    Cubic { a: f64, excludes_outside: bool },
}

/// How one axis is resized.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub from: usize,
    pub to: usize,
    pub scale: f64,
    pub coordinates: Coordinates,
}

impl Interpolation {
    /// How many inputs along one axis make an output.
    pub fn width(self) -> usize {
        match self {
            Self::Nearest(_) => 1,
            Self::Linear => 2,
            Self::Cubic { .. } => 4,
        }
    }

    /// Of the input `at`, for an output at `centre` of an axis of `len`.
    fn weight(self, at: f64, centre: f64, len: usize) -> f64 {
        let d = (at - centre).abs();
        match self {
            Self::Nearest(_) => 1.0,
            Self::Linear => 1.0 - d,
            Self::Cubic { excludes_outside: true, .. } if !(0.0..len as f64).contains(&at) => 0.0,
            Self::Cubic { a, .. } if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            Self::Cubic { a, .. } => ((a * d - 5.0 * a) * d + 8.0 * a) * d - 4.0 * a,
        }
    }
}

impl Stretch {
    /// The inputs of output `i`, with their weights. Only the first [`Interpolation::width`] count.
    pub fn taps(self, interpolation: Interpolation, i: usize) -> [(usize, f64); 4] {
        let (centre, width) = (self.source(i), interpolation.width());
        let first = match interpolation {
            Interpolation::Nearest(Nearest::Floor) => centre.floor(),
            Interpolation::Nearest(Nearest::Ceil) => centre.ceil(),
            Interpolation::Nearest(Nearest::RoundPreferCeil) => (centre + 0.5).floor(),
            Interpolation::Nearest(Nearest::RoundPreferFloor) => (centre - 0.5).ceil(),
            _ => centre.floor() + 1.0 - (width / 2) as f64,
        };
        let taps: [(usize, f64); 4] = std::array::from_fn(|k| {
            let at = first + k as f64;
            let weight = if k < width { interpolation.weight(at, centre, self.from) } else { 0.0 };
            ((at as usize).min(self.from - 1), weight)
        });
        let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
        taps.map(|(at, weight)| (at, weight / total))
    }

    /// Where output `i` lies in the input.
    fn source(self, i: usize) -> f64 {
        use Coordinates::*;
        let [i, from, to] = [i, self.from, self.to].map(|value| value as f64);
        // Rounded to f32, like the scale itself, so that 1.5 / 0.6 is a tie.
        let unscaled = |at: f64| f64::from((at / self.scale) as f32);
        let centred = unscaled(i + 0.5) - 0.5;
        match self.coordinates {
            _ if self.scale == 1.0 => i,
            Asymmetric => unscaled(i),
            TfHalfPixelForNn => unscaled(i + 0.5),
            AlignCorners | PytorchHalfPixel if self.to == 1 => 0.0,
            AlignCorners => i * (from - 1.0) / (to - 1.0),
            HalfPixelSymmetric => centred + (from - unscaled(to)) / 2.0,
            HalfPixel | PytorchHalfPixel => centred,
        }
    }
}
