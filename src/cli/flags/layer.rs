use std::ffi::OsString;

use strum::VariantNames;

use super::numbers::{padding, pair, positive};
use crate::app::headless::LayerOptions;
use crate::cli::choices;
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::tensor::Precision;
use crate::model::filter::Preset;
use crate::model::scene::{Kind, Layer, LayerId, SceneFile};
use crate::source::WeightsAxes;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Layer")]
pub(crate) struct LayerFlags {
    #[arg(long, help = format!(
        "A preset ({}), a text matrix, a .npy of (O, C/groups, KH, KW) or (O, C/groups, K), or \
         FILE:NAME for one of a .npz, .safetensors, .pt or .pth. \
         One matrix filters each channel by itself [default: classics]",
        Preset::VARIANTS.join(", ")
    ))]
    weights: Option<OsString>,
    /// What the axes of the weights mean [default: oihw, unless they are clearly hwio or do not fit]
    #[arg(long, value_name = "AXES", value_parser = choices::<WeightsAxes>())]
    weights_axes: Option<WeightsAxes>,
    /// A number, or a .npy or FILE:NAME with one for each filter [default: 0]
    #[arg(long, allow_hyphen_values = true)]
    bias: Option<OsString>,
    /// The size of a preset, or of im2col's patches [default: 3]
    #[arg(long, value_name = "K|KH,KW", value_parser = pair, allow_negative_numbers = true)]
    size: Option<[usize; 2]>,
    /// The step from one window to the next [default: 1]
    #[arg(long, value_name = "S|H,W", value_parser = pair, allow_negative_numbers = true)]
    stride: Option<[usize; 2]>,
    /// The step from one tap to the next [default: 1]
    #[arg(long, value_name = "D|H,W", value_parser = pair, allow_negative_numbers = true)]
    dilation: Option<[usize; 2]>,
    /// With `same` the output is ceil(H / stride) high [default: 0]
    #[arg(long, alias = "padding", value_name = "P|H,W|TOP,LEFT,BOTTOM,RIGHT|same", value_parser = padding, allow_negative_numbers = true)]
    pad: Option<Padding>,
    /// What the padding holds [default: zeros]
    #[arg(long, value_parser = choices::<PadMode>())]
    pad_mode: Option<PadMode>,
    /// The sets of channels that are filtered apart [default: the input's channels
    /// divided by the weights' second axis]
    #[arg(long, value_parser = positive, allow_negative_numbers = true)]
    groups: Option<usize>,
    /// none, relu, relu6, leaky_relu[:SLOPE], clip:LO,HI, sigmoid, mish, hard_swish[:A,B], silu,
    /// tanh or gelu [default: none]
    #[arg(long)]
    activation: Option<Activation>,
    #[arg(long, help = format!(
        "{}, or the path of your own kernel's description [default: auto]",
        Kernel::names()
    ))]
    kernel: Option<Kernel>,
    /// How values are stored; sums are in f32 [default: f32]
    #[arg(long, value_parser = choices::<Precision>())]
    precision: Option<Precision>,
    /// Give im2col's patches, (N, C·KH·KW, OH, OW), and not the convolution
    #[arg(long)]
    patches: bool,
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Layer")]
pub(crate) struct MagnitudeFlag {
    /// Add a last layer that joins all maps into one: the square root of the sum of their squares
    #[arg(long, conflicts_with = "layer")]
    magnitude: bool,
}

impl MagnitudeFlag {
    pub(crate) fn apply(self, file: &mut SceneFile) {
        if self.magnitude {
            file.view.layer = LayerId::HandBuilt(file.scene.layers.len());
            file.scene.layers.push(Layer { kind: Kind::Magnitude, ..Layer::default() });
        }
    }
}

impl LayerFlags {
    pub(crate) fn options(&self) -> LayerOptions {
        let flags = self.clone();
        LayerOptions {
            weights: flags.weights,
            weights_axes: flags.weights_axes,
            bias: flags.bias,
            size: flags.size,
            stride: flags.stride,
            dilation: flags.dilation,
            pad: flags.pad,
            pad_mode: flags.pad_mode,
            groups: flags.groups,
            activation: flags.activation,
            kernel: flags.kernel,
            precision: flags.precision,
            patches: flags.patches,
            ..LayerOptions::default()
        }
    }
}
