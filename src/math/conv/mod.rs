//! What a convolution is: its geometry, weights and activation, checked when built.

mod activation;
mod axis_window;
mod geometry;

use std::sync::Arc;

pub use activation::Activation;
pub(crate) use activation::erf;
pub use axis_window::{AxisWindow, PadMode, Padding};
pub use geometry::{Direction, Geometry, Tap};

use crate::math::tensor::{Index, Shape, Tensor};

/// The most taps in one filter. It keeps every kernel's loops within what drivers allow.
pub const MAX_TAPS: usize = 128 * 128;
/// The largest stride, dilation or padding. It keeps positions within a shader's `i32`.
pub const MAX_STEP: usize = 1 << 14;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConvError {
    #[error("the {0} must be between 1 and {MAX_STEP}")]
    OutOfRange(&'static str),
    #[error("the padding must be at most {MAX_STEP}")]
    TooMuchPadding,
    #[error("a {0}×{1} filter is past the limit of {MAX_TAPS} taps")]
    TooManyTaps(usize, usize),
    #[error("the input ({0}) has no elements")]
    EmptyInput(Shape),
    #[error(
        "the filter spans {span} {axis} but the padded input has only {padded}: \
         add padding, or use a smaller size or dilation"
    )]
    FilterTooLarge { axis: &'static str, span: usize, padded: usize },
    #[error("the padding removes all {0} of the transposed convolution's output")]
    CroppedAway(&'static str),
    #[error("{mode} padding of {pad} is too much for an input of {len} {axis}")]
    PadPastInput { mode: PadMode, axis: &'static str, pad: usize, len: usize },
    #[error("the weights are {weights}, but the filter size is {height}×{width}")]
    WeightsSize { weights: Shape, height: usize, width: usize },
    #[error(
        "the weights ({weights}) read {} channels in each of {groups} group(s), \
         but the input has {channels}", weights.c
    )]
    Channels { weights: Shape, groups: usize, channels: usize },
    #[error("{outputs} filters cannot be shared equally among {groups} groups")]
    Groups { outputs: usize, groups: usize },
    #[error("the bias has {bias} values for {outputs} filters")]
    BiasLength { bias: usize, outputs: usize },
}

impl ConvError {
    /// Whether `weights` in `groups` fit an input with this many `channels`.
    pub fn check_channels(weights: Shape, groups: usize, channels: usize) -> Result<(), Self> {
        if weights.c.checked_mul(groups) != Some(channels) {
            return Err(Self::Channels { weights, groups, channels });
        }
        if weights.n == 0 || !weights.n.is_multiple_of(groups) {
            return Err(Self::Groups { outputs: weights.n, groups });
        }
        Ok(())
    }
}

/// PyTorch's `conv2d` (or `conv_transpose2d`) and an activation, for one input shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    geometry: Geometry,
    weights: Arc<Tensor>,
    bias: Arc<Tensor>,
    groups: usize,
    /// A second input, shaped like the output, joins the sum before the activation.
    pub has_residual: bool,
    pub activation: Activation,
    /// A last input, shaped like the output: the result is multiplied by this activation's slope
    /// at it. That takes a gradient back through the activation.
    pub gate: Option<Activation>,
}

impl Conv {
    /// `weights` are (O, C/groups, KH, KW) in either direction. The bias starts at zero.
    pub fn new(
        geometry: Geometry,
        weights: impl Into<Arc<Tensor>>,
        groups: usize,
    ) -> Result<Self, ConvError> {
        let weights = weights.into();
        let shape = weights.shape();
        let (height, width) = (geometry.y().size, geometry.x().size);
        let channels = geometry.input().c;
        if (shape.h, shape.w) != (height, width) {
            return Err(ConvError::WeightsSize { weights: shape, height, width });
        }
        ConvError::check_channels(shape, groups, channels)?;
        let bias = Arc::new(Tensor::filled(Shape::new(shape.n, 1, 1, 1), 0.0));
        Ok(Self {
            geometry,
            weights,
            bias,
            groups,
            has_residual: false,
            activation: Activation::None,
            gate: None,
        })
    }

    /// A 1×1 convolution, which only mixes the channels of each group.
    pub fn pointwise(input: Shape, weights: Tensor, groups: usize) -> Result<Self, ConvError> {
        Self::new(Geometry::pointwise(input)?, weights, groups)
    }

    pub fn with_bias(self, bias: Vec<f32>) -> Result<Self, ConvError> {
        let shape = self.bias.shape();
        if bias.len() != shape.n {
            return Err(ConvError::BiasLength { bias: bias.len(), outputs: shape.n });
        }
        Ok(Self { bias: Arc::new(Tensor::new(shape, bias)), ..self })
    }

    pub fn with_activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// The same filters over another geometry with the same channels and filter size.
    pub fn with_geometry(&self, geometry: Geometry) -> Self {
        let fit = |g: &Geometry| (g.input().c, g.y().size, g.x().size);
        assert_eq!(fit(&geometry), fit(&self.geometry), "the weights must still fit");
        Self { geometry, ..self.clone() }
    }

    /// The same with other filters of the same shape.
    pub fn with_weights(&self, weights: Tensor) -> Self {
        assert_eq!(weights.shape(), self.weights.shape());
        Self { weights: Arc::new(weights), ..self.clone() }
    }

    /// A layer of the same kind.
    pub fn with_random_weights(&self) -> Self {
        let [weights, bias] =
            [&self.weights, &self.bias].map(|like| Arc::new(Tensor::random(like.shape(), 1)));
        Self { weights, bias, ..*self }
    }

    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    pub fn weights(&self) -> &Arc<Tensor> {
        &self.weights
    }

    /// Shaped (O, 1, 1, 1), so that layouts can place it like weights.
    pub fn bias(&self) -> &Arc<Tensor> {
        &self.bias
    }

    pub fn groups(&self) -> usize {
        self.groups
    }

    pub fn input(&self) -> Shape {
        self.geometry.input()
    }

    pub fn output(&self) -> Shape {
        self.geometry.output(self.weights.shape().n)
    }

    /// Whether each channel has one filter of its own.
    pub fn is_depthwise(&self) -> bool {
        self.groups == self.input().c && self.groups == self.output().c
    }

    /// The input channels that output channel `o` reads.
    pub fn channels_of(&self, o: usize) -> std::ops::Range<usize> {
        let shape = self.weights.shape();
        let first = o / (shape.n / self.groups) * shape.c;
        first..first + shape.c
    }

    /// The weight that output channel `o` puts on `tap` of input channel `c`.
    pub fn weight(&self, o: usize, c: usize, tap: &Tap) -> f32 {
        self.weights[Index::new(o, c % self.weights.shape().c, tap.ky, tap.kx)]
    }

    /// Multiply-adds for one input.
    pub fn macs(&self) -> usize {
        let pixels = match self.geometry.direction() {
            Direction::Forward => self.output().area(),
            Direction::Transposed => self.input().area(),
        };
        (self.input().n * pixels).saturating_mul(self.weights.shape().count())
    }
}
