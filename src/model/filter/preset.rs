use std::f32::consts::TAU;

use serde::{Deserialize, Serialize};

use super::Matrix;
use crate::math::tensor::{Index, Shape, Tensor};

const SOBEL: [[i8; 3]; 3] = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]];
const SCHARR: [[i8; 3]; 3] = [[-3, 0, 3], [-10, 0, 10], [-3, 0, 3]];
const LAPLACIAN: [[i8; 3]; 3] = [[0, 1, 0], [1, -4, 1], [0, 1, 0]];
const DIAGONAL: [[i8; 3]; 3] = [[-2, -1, 0], [-1, 0, 1], [0, 1, 2]];
const RIDGE: [[i8; 3]; 3] = [[-1, 2, -1], [-1, 2, -1], [-1, 2, -1]];
const CLASSICS: [&str; 8] =
    ["Sobel x", "Sobel y", "Diagonal", "Laplacian", "Blur", "Sharpen", "Emboss", "Ridges"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Preset {
    /// The eight filters of the first launch.
    #[default]
    Classics,
    Sobel,
    Scharr,
    Laplacian,
    Gaussian,
    Box,
    Sharpen,
    Emboss,
    Gabor,
    Random,
    Identity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knob {
    Sigma,
    Angle,
    Wavelength,
    Seed,
}

/// A preset with its parameters. Lengths left out follow the filter's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub name: Preset,
    pub sigma: Option<f32>,
    pub wavelength: Option<f32>,
    /// In degrees, clockwise from the x axis.
    pub angle: f32,
    pub seed: u32,
}

impl Preset {
    pub fn title(self) -> String {
        format!("{self:?}")
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Classics => "Eight well-known filters: edges, blur, sharpening and ridges",
            Self::Sobel => "The slope of the brightness, in a different direction for each map",
            Self::Scharr => "Like Sobel, but equally strong for edges at any angle",
            Self::Laplacian => "The second derivative: spots and edges, in every direction",
            Self::Gaussian => "A smooth blur, wider for each map",
            Self::Box => "The plain average of the window",
            Self::Sharpen => "The picture minus its Laplacian",
            Self::Emboss => "The picture plus its slope, as if lit from one side",
            Self::Gabor => {
                "Waves under a Gaussian, turned for each map, like a network's first layer"
            }
            Self::Random => "What an untrained layer holds",
            Self::Identity => "Passes each channel through",
        }
    }

    pub fn knobs(self) -> &'static [Knob] {
        match self {
            Self::Sobel | Self::Scharr | Self::Emboss => &[Knob::Angle],
            Self::Gaussian => &[Knob::Sigma],
            Self::Gabor => &[Knob::Sigma, Knob::Angle, Knob::Wavelength],
            Self::Random => &[Knob::Seed],
            _ => &[],
        }
    }

    /// Whether it is several filters, and not one that may be varied.
    pub fn is_bank(self) -> bool {
        matches!(self, Self::Classics | Self::Gabor | Self::Random)
    }

    /// How many maps show it off. `None` where it has nothing to vary: one for each channel.
    pub(crate) fn natural_maps(self) -> Option<usize> {
        match self {
            _ if self.is_bank() => Some(8),
            Self::Sobel | Self::Scharr | Self::Emboss | Self::Gaussian => Some(4),
            _ => None,
        }
    }
}

impl From<Preset> for Recipe {
    fn from(name: Preset) -> Self {
        Self { name, ..Self::default() }
    }
}

impl Recipe {
    pub fn sigma(&self, size: usize) -> f32 {
        // For the Gaussian, OpenCV's rule.
        let usual =
            if self.name == Preset::Gabor { size as f32 / 4.0 } else { 0.15 * size as f32 + 0.35 };
        self.sigma.unwrap_or(usual).max(0.01)
    }

    pub fn wavelength(&self, size: usize) -> f32 {
        self.wavelength.unwrap_or(size as f32 * 0.6).max(2.0)
    }

    /// Weights of `shape`. A filter that reads several channels is shared equally among them,
    /// so it sees their mean. `per_channel` layers give every channel the same filter, unless
    /// the preset is a bank.
    pub fn weights(&self, shape: Shape, per_channel: bool) -> Tensor {
        if self.name == Preset::Random {
            let bound = (3.0 / (shape.c * shape.area()) as f32).sqrt();
            return Tensor::from_fn(shape, |at| bound * noise(self.seed, at));
        }
        let mut weights = Tensor::filled(shape, 0.0);
        for o in 0..shape.n {
            let filter = self.filter(self.variant(o, shape.n, per_channel), shape.h, shape.w);
            let channels = if self.name.natural_maps().is_some() {
                0..shape.c
            } else {
                o % shape.c..o % shape.c + 1
            };
            let share = filter.scaled(1.0 / channels.len() as f32);
            channels.for_each(|c| weights.plane_mut(o, c).copy_from_slice(&share.values));
        }
        weights
    }

    /// What to call map `o` of `maps`, if there is more to say than its number.
    pub fn map_name(
        &self,
        o: usize,
        maps: usize,
        size: usize,
        per_channel: bool,
    ) -> Option<String> {
        let variant = self.variant(o, maps, per_channel);
        match self.name {
            Preset::Classics => Some(CLASSICS[o % CLASSICS.len()].to_owned()),
            Preset::Gaussian => Some(format!("σ {:.2}", self.blur(variant, size))),
            name if name.knobs().contains(&Knob::Angle) => {
                Some(format!("{:.0}°", self.turn(variant)))
            }
            _ => None,
        }
    }

    /// Which of how many variations map `o` gets.
    fn variant(&self, o: usize, maps: usize, per_channel: bool) -> (usize, usize) {
        if per_channel && !self.name.is_bank() { (0, 1) } else { (o, maps) }
    }

    fn turn(&self, (i, count): (usize, usize)) -> f32 {
        let circle = if self.name == Preset::Emboss { 360.0 } else { 180.0 };
        self.angle + circle * i as f32 / count as f32
    }

    fn blur(&self, (i, count): (usize, usize), size: usize) -> f32 {
        self.sigma(size) * (1.0 + 2.0 * i as f32 / count as f32)
    }

    fn filter(&self, variant: (usize, usize), height: usize, width: usize) -> Matrix {
        let size = height.max(width);
        let sized = |base: [[i8; 3]; 3]| Matrix::from(base).rescaled(height, width);
        let identity = Matrix::from_fn(1, 1, |_, _| 1.0).centred(height, width);
        // Rounded, so that quarter turns give whole numbers.
        let (sin, cos) = f64::from(self.turn(variant)).to_radians().sin_cos();
        let [sin, cos] = [sin, cos].map(|v| ((v * 1e9).round() / 1e9) as f32);
        let steered = |base: [[i8; 3]; 3], across: Matrix| {
            sized(base).scaled(cos).plus(&across.rescaled(height, width).scaled(sin))
        };
        let offset = |y: usize, x: usize| {
            (y as f32 - (height - 1) as f32 / 2.0, x as f32 - (width - 1) as f32 / 2.0)
        };
        let bell = |sigma: f32| {
            let squared = Matrix::from_fn(height, width, |y, x| {
                offset(y, x).0.powi(2) + offset(y, x).1.powi(2)
            });
            // Measured from the nearest tap, so that a narrow bell between taps does not vanish.
            let nearest = squared.values.iter().copied().fold(f32::MAX, f32::min);
            Matrix::from_fn(height, width, |y, x| {
                ((nearest - squared.at(y, x)) / (2.0 * sigma * sigma)).exp()
            })
        };
        let normalised = |matrix: Matrix| matrix.scaled(1.0 / matrix.gain());
        match self.name {
            Preset::Classics => {
                let plain = |name, angle| {
                    Self { name, angle, ..Self::default() }.filter((0, 1), height, width)
                };
                match variant.0 % CLASSICS.len() {
                    0 => plain(Preset::Sobel, 0.0),
                    1 => plain(Preset::Sobel, 90.0),
                    2 => sized(DIAGONAL).flipped_x(),
                    3 => plain(Preset::Laplacian, 0.0),
                    4 => plain(Preset::Gaussian, 0.0),
                    5 => plain(Preset::Sharpen, 0.0),
                    6 => plain(Preset::Emboss, 0.0),
                    _ => sized(RIDGE),
                }
            }
            Preset::Sobel => steered(SOBEL, Matrix::from(SOBEL).rotated()),
            Preset::Scharr => steered(SCHARR, Matrix::from(SCHARR).rotated()),
            Preset::Emboss => steered(DIAGONAL, Matrix::from(DIAGONAL).rotated()).plus(&identity),
            Preset::Laplacian => sized(LAPLACIAN),
            Preset::Sharpen => sized(LAPLACIAN).scaled(-1.0).plus(&identity),
            Preset::Gaussian => normalised(bell(self.blur(variant, size))),
            Preset::Box => normalised(Matrix::from_fn(height, width, |_, _| 1.0)),
            Preset::Gabor => {
                let (bell, wavelength) =
                    (normalised(bell(self.sigma(size))), self.wavelength(size));
                let waves = Matrix::from_fn(height, width, |y, x| {
                    let (dy, dx) = offset(y, x);
                    bell.at(y, x) * (TAU * (dx * cos + dy * sin) / wavelength).cos()
                });
                // With its mean taken out, it does not answer to flat brightness.
                waves.plus(&bell.scaled(-waves.values.iter().sum::<f32>()))
            }
            Preset::Identity | Preset::Random => identity,
        }
    }
}

/// In −1..1. Scenes depend on these very values, so they come from no library, which might
/// change its generator. The mixing is SplitMix64's.
fn noise(seed: u32, at: Index) -> f32 {
    let mixed = [at.n, at.c, at.y, at.x].into_iter().fold(u64::from(seed), |state, word| {
        let z = (state ^ (word as u64) << 32).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    });
    (mixed >> 40) as f32 / (1 << 23) as f32 - 1.0
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    fn first(name: Preset, height: usize, width: usize) -> Vec<f32> {
        Recipe::from(name).weights(Shape::new(1, 1, height, width), true).into_values()
    }

    #[test]
    fn three_by_three_presets_are_the_textbook_ones() {
        assert_eq!(first(Preset::Sobel, 3, 3), [-1.0, 0.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0]);
        assert_eq!(first(Preset::Sharpen, 3, 3), [0.0, -1.0, 0.0, -1.0, 5.0, -1.0, 0.0, -1.0, 0.0]);
        assert_eq!(first(Preset::Emboss, 3, 3), [-2.0, -1.0, 0.0, -1.0, 1.0, 1.0, 0.0, 1.0, 2.0]);
        let classics = Recipe::default().weights(Shape::new(8, 1, 3, 3), false);
        assert_eq!(classics.plane(1, 0), [-1.0, -2.0, -1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0]);
    }

    #[test]
    fn at_any_size_blurs_keep_brightness_and_edge_filters_ignore_it() {
        for (height, width) in [(1, 1), (1, 4), (2, 2), (5, 3), (31, 31)] {
            for &name in Preset::VARIANTS.iter().filter(|&&name| name != Preset::Random) {
                use Preset::{Classics, Gabor, Laplacian, Scharr, Sobel};
                let expected =
                    f32::from(!matches!(name, Classics | Sobel | Scharr | Laplacian | Gabor));
                let sum: f32 = first(name, height, width).iter().sum();
                assert!((sum - expected).abs() < 1e-4, "{name} {height}×{width} sums to {sum}");
            }
        }
    }
}
