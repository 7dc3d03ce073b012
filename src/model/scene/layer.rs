use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Misfit, Weights};
use crate::compute::kernel::{Kernel, KernelError};
use crate::math::conv::{Activation, AxisWindow, Conv, ConvError, Geometry, PadMode, Padding};
use crate::math::op::{GlueKind, Op, Pool, Reduce, Reduction};
use crate::math::tensor::{Shape, Tensor};
use crate::model::filter::{Preset, Recipe};

pub const MAX_MAPS: usize = 1 << 14;
/// Of one layer, and of all together.
pub(super) const MAX_WEIGHTS: usize = 1 << 27;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LayerError {
    #[error(transparent)]
    Conv(#[from] ConvError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error("{groups} groups do not divide the input's {channels} channels")]
    Groups { groups: usize, channels: usize },
    #[error("the number of maps must be between 1 and {MAX_MAPS}")]
    Maps,
    #[error("{0} weights are past the limit of {MAX_WEIGHTS}")]
    TooManyWeights(usize),
    #[error("with it the layers have {0} weights in all, past the limit of {MAX_WEIGHTS}")]
    TooManyInAll(usize),
    #[error("some pooling windows would lie wholly in the padding: use less padding")]
    EmptyPool,
    #[error("{0}: correct the layer, or add `adapt = true` to it")]
    Misfit(Misfit),
    #[error("it has no input: {0}")]
    NoInput(crate::model::network::NetworkError),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Conv,
    /// One filter for each channel, however many there are.
    Depthwise,
    Transposed,
    MaxPool,
    AveragePool,
    Patches,
    /// One map: at each pixel, the square root of the sum of the channels' squares.
    Magnitude,
}

/// A layer as the user sets it, for any input. Pairs are (y, x). Settings that its kind has no
/// use for are kept, so that switching kinds loses nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layer {
    pub kind: Kind,
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub pad: Padding,
    pub pad_mode: PadMode,
    pub maps: usize,
    pub groups: usize,
    /// One value for each map, or a single one for all.
    pub bias: Vec<f32>,
    pub activation: Activation,
    pub kernel: Kernel,
    pub bypassed: bool,
    /// Weights and biases of another shape than the layer's are cropped, padded or repeated, and
    /// not refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adapt: bool,
    /// What to call the maps of custom weights.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    pub weights: Weights,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Conv => "Convolution",
            Self::Depthwise => "Depthwise",
            Self::Transposed => "Transposed",
            Self::MaxPool => "Max pooling",
            Self::AveragePool => "Average pooling",
            Self::Patches => "Patches (im2col)",
            Self::Magnitude => "Magnitude",
        }
    }

    pub fn pools(self) -> bool {
        matches!(self, Self::MaxPool | Self::AveragePool)
    }

    pub fn has_window(self) -> bool {
        self != Self::Magnitude
    }

    pub fn has_weights(self) -> bool {
        matches!(self, Self::Conv | Self::Depthwise | Self::Transposed)
    }

    /// Whether the user chooses the numbers of maps and groups.
    pub fn has_maps(self) -> bool {
        matches!(self, Self::Conv | Self::Transposed)
    }

    pub fn has_pad_mode(self) -> bool {
        matches!(self, Self::Conv | Self::Depthwise | Self::Patches)
    }

    pub fn has_dilation(self) -> bool {
        self != Self::AveragePool
    }
}

impl Default for Layer {
    fn default() -> Self {
        Self {
            kind: Kind::Conv,
            size: [3, 3],
            stride: [1, 1],
            dilation: [1, 1],
            pad: Padding::Same,
            pad_mode: PadMode::Zeros,
            maps: 8,
            groups: 1,
            bias: vec![0.0],
            activation: Activation::None,
            kernel: Kernel::Auto,
            bypassed: false,
            adapt: false,
            names: Vec::new(),
            weights: Weights::Preset(Recipe::default()),
        }
    }
}

impl Layer {
    /// Such as "Conv 3×3 s2 · ReLU".
    pub fn title(&self) -> String {
        let pair = |mark: &str, [y, x]: [usize; 2]| match (y, x) {
            (1, 1) => String::new(),
            _ if y == x => format!(" {mark}{y}"),
            _ => format!(" {mark}{y},{x}"),
        };
        let kind = match self.kind {
            Kind::Conv if self.groups > 1 => "Grouped",
            Kind::Conv => "Conv",
            Kind::Patches => "Patches",
            Kind::Magnitude => return self.kind.title().into(),
            kind => kind.title(),
        };
        let dilation =
            if self.kind.has_dilation() { pair("d", self.dilation) } else { String::new() };
        let mut title =
            format!("{kind} {}×{}{}{dilation}", self.size[0], self.size[1], pair("s", self.stride));
        if self.kind.has_weights() && self.activation != Activation::None {
            title += &format!(" · {}", self.activation.title());
        }
        title
    }

    /// A typical layer of `kind` to follow one with `channels` maps.
    pub fn typical(kind: Kind, channels: usize) -> Self {
        let with = |preset: Preset| Self {
            kind,
            weights: Weights::Preset(preset.into()),
            ..Self::default()
        };
        match kind {
            Kind::Conv => Self { activation: Activation::Relu, ..with(Preset::Random) },
            Kind::Depthwise => Self { size: [5, 5], ..with(Preset::Gaussian) },
            Kind::Transposed => {
                Self { size: [4, 4], stride: [2, 2], maps: channels, ..with(Preset::Box) }
            }
            Kind::MaxPool | Kind::AveragePool => {
                Self { kind, size: [2, 2], stride: [2, 2], ..Self::default() }
            }
            Kind::Patches | Kind::Magnitude => Self { kind, ..Self::default() },
        }
    }

    pub fn geometry(&self, input: Shape) -> Result<Geometry, ConvError> {
        let transposed = self.kind == Kind::Transposed;
        let [y, x] = [(0, input.h), (1, input.w)].map(|(axis, len)| {
            let dilation = if self.kind.has_dilation() { self.dilation[axis] } else { 1 };
            let window = AxisWindow {
                size: self.size[axis],
                stride: self.stride[axis],
                dilation,
                pad: [0, 0],
            };
            match self.pad {
                _ if !self.kind.has_window() => AxisWindow::plain(1),
                Padding::Sides(sides) => {
                    AxisWindow { pad: [sides[axis], sides[axis + 2]], ..window }
                }
                Padding::Same if transposed => {
                    window.padded_by(window.span().saturating_sub(window.stride))
                }
                Padding::Same => window.padded_same(len),
            }
        });
        if transposed {
            let extra = |s: AxisWindow| {
                if self.pad == Padding::Same { s.stride.saturating_sub(s.span()) } else { 0 }
            };
            return Geometry::transposed(input, y, x, [y, x].map(extra));
        }
        Geometry::new(
            input,
            y,
            x,
            if self.kind.has_pad_mode() { self.pad_mode } else { PadMode::Zeros },
        )
    }

    /// (O, C/groups, KH, KW) for an input of `channels`.
    pub fn weights_shape(&self, channels: usize) -> Result<Shape, LayerError> {
        let (maps, groups) =
            if self.kind.has_maps() { (self.maps, self.groups) } else { (channels, channels) };
        if groups == 0 || !channels.is_multiple_of(groups) {
            return Err(LayerError::Groups { groups, channels });
        }
        if self.kind.has_maps() && !(1..=MAX_MAPS).contains(&maps) {
            return Err(LayerError::Maps);
        }
        let [y, x] = self.size.map(AxisWindow::plain);
        Geometry::new(Shape::new(1, 1, y.size.max(1), x.size.max(1)), y, x, PadMode::Zeros)?;
        let shape = Shape::new(maps, channels / groups, self.size[0], self.size[1]);
        if shape.count() > MAX_WEIGHTS {
            return Err(LayerError::TooManyWeights(shape.count()));
        }
        Ok(shape)
    }

    pub fn bias_of(&self, map: usize) -> f32 {
        if let [all] = self.bias[..] { all } else { self.bias.get(map).copied().unwrap_or(0.0) }
    }

    pub fn output(&self, input: Shape) -> Result<Shape, LayerError> {
        Ok(match self.kind {
            _ if self.bypassed => input,
            Kind::Patches => self.geometry(input)?.patches(),
            Kind::Magnitude => Shape { c: 1, ..input },
            _ => self.geometry(input)?.output(self.weights_shape(input.c)?.n),
        })
    }

    /// The operation, even if the layer's kernel cannot do it.
    pub fn bare_op(&self, input: Shape) -> Result<Op, LayerError> {
        self.op_with_weights(input, |shape| {
            self.weights.fitted(shape, self.kind == Kind::Depthwise)
        })
    }

    /// The same with other weights, of the shape that `weights` is given.
    pub fn op_with_weights(
        &self,
        input: Shape,
        weights: impl FnOnce(Shape) -> Arc<Tensor>,
    ) -> Result<Op, LayerError> {
        let geometry = self.geometry(input)?;
        let pool = |pool| {
            let overpadded = [geometry.y(), geometry.x()]
                .iter()
                .any(|s| s.pad.iter().any(|&pad| pad >= s.span()));
            if overpadded { Err(LayerError::EmptyPool) } else { Ok(Op::Pool(pool, geometry)) }
        };
        match self.kind {
            Kind::Patches => Ok(Op::Patches(geometry)),
            Kind::Magnitude => {
                let (reduction, axes) = (Reduction::Magnitude, [false, true, false, false]);
                Ok(GlueKind::Reduce(Reduce { reduction, input, axes }).into())
            }
            Kind::MaxPool => pool(Pool::Max),
            Kind::AveragePool => pool(Pool::Average),
            Kind::Conv | Kind::Depthwise | Kind::Transposed => {
                let shape = self.weights_shape(input.c)?;
                let bias = (0..shape.n).map(|map| self.bias_of(map)).collect();
                let conv =
                    Conv::new(geometry, weights(shape), input.c / shape.c)?.with_bias(bias)?;
                Ok(Op::Conv(conv.with_activation(self.activation)))
            }
        }
    }

    pub fn op(&self, input: Shape) -> Result<Op, LayerError> {
        let op = self.bare_op(input)?;
        self.kernel.check(&op)?;
        Ok(op)
    }

    /// Whether each map is still the map that came in, at most pooled.
    pub(crate) fn keeps_maps(&self) -> bool {
        self.bypassed || self.kind.pools()
    }

    /// What to call map `map` of `maps`, if there is more to say than its number.
    pub fn map_name(&self, map: usize, maps: usize) -> Option<String> {
        let [height, width] = self.size;
        match (&self.weights, self.kind) {
            (_, Kind::Patches) => Some(format!(
                "c {} · tap {}, {}",
                map / width / height,
                map / width % height,
                map % width
            )),
            (_, Kind::Magnitude) => Some(self.kind.title().into()),
            (Weights::Preset(recipe), kind) if kind.has_weights() => {
                recipe.map_name(map, maps, height.max(width), kind == Kind::Depthwise)
            }
            (Weights::Custom(_), kind) if kind.has_weights() => {
                // A part of a Laplacian is no Laplacian.
                let name = self.names.get(map).filter(|name| !name.is_empty());
                name.filter(|_| !self.weights.crops(map, self.size)).cloned()
            }
            _ => None,
        }
    }
}
