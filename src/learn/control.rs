//! The controls beside a figure, by the names that a lesson's file has for them.

use serde::Deserialize;
use strum::VariantArray;

use crate::model::scene::{Changes, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Control {
    /// Where the patch is cut, or the drawing that replaces it.
    Input,
    /// Its size.
    Patch,
    Channels,
    Size,
    Stride,
    Dilation,
    Padding,
    PaddingMode,
    Weights,
    Maps,
    Groups,
    Bias,
    Activation,
    Kernel,
}

impl Control {
    /// Takes what it sets out of `changes`, and gives whether there was any.
    pub(super) fn take_from(self, changes: &mut Changes) -> bool {
        match self {
            Self::Input => false,
            Self::Patch => changes.patch.take().is_some(),
            Self::Channels => changes.channels.take().is_some(),
            Self::Size => changes.size.take().is_some(),
            Self::Stride => changes.stride.take().is_some(),
            Self::Dilation => changes.dilation.take().is_some(),
            Self::Padding => changes.pad.take().is_some(),
            Self::PaddingMode => changes.pad_mode.take().is_some(),
            Self::Weights => changes.weights.take().is_some(),
            Self::Maps => changes.maps.take().is_some(),
            Self::Groups => changes.groups.take().is_some() | changes.kind.take().is_some(),
            Self::Bias => changes.bias.take().is_some(),
            Self::Activation => changes.activation.take().is_some(),
            Self::Kernel => changes.kernel.take().is_some(),
        }
    }

    pub fn is_set_in(self, changes: &Changes) -> bool {
        self.take_from(&mut changes.clone())
    }

    /// Those of `controls` in which two settings differ.
    pub(super) fn differing(controls: &[Self], before: &Setting, after: &Setting) -> Vec<Self> {
        let mut changes = Changes::default();
        changes.record(before, after);
        // No bias is no bias, for any number of maps.
        let is_zero = |bias: &[f32]| bias.iter().all(|&bias| bias == 0.0);
        changes.bias.take_if(|bias| is_zero(bias) && is_zero(&before.layer.bias));
        controls.iter().copied().filter(|control| control.take_from(&mut changes)).collect()
    }
}
