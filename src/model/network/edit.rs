use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::tensor::{Index, Tensor};

/// What the user has changed in one layer of a network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Edit {
    /// As (y, x).
    pub stride: Option<[usize; 2]>,
    /// Unless `pad` is set too, the model's padding grows with it, so that the size is kept.
    pub dilation: Option<[usize; 2]>,
    pub pad: Option<Padding>,
    pub pad_mode: Option<PadMode>,
    /// It takes the place of a layer that is only an activation, and follows any other.
    pub activation: Option<Activation>,
    #[serde(skip_serializing_if = "Kernel::is_auto")]
    pub kernel: Kernel,
    /// Channels whose output is zero.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub silenced: BTreeSet<usize>,
    /// The silenced maps count along the second axis, even where the channels are last.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub channels_first: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    weights: Vec<Weight>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Weight {
    /// Filter, input channel, row and column.
    at: [usize; 4],
    value: f32,
}

impl Edit {
    pub fn set_weight(&mut self, Index { n, c, y, x }: Index, value: f32) {
        self.weights.retain(|weight| weight.at != [n, c, y, x]);
        self.weights.push(Weight { at: [n, c, y, x], value });
    }

    pub fn weight(&self, Index { n, c, y, x }: Index) -> Option<f32> {
        self.weights.iter().rfind(|weight| weight.at == [n, c, y, x]).map(|weight| weight.value)
    }

    pub(super) fn apply(&self, weights: &mut Arc<Tensor>) -> Result<(), Refusal> {
        for &Weight { at: [n, c, y, x], value } in &self.weights {
            let (at, shape) = (Index::new(n, c, y, x), weights.shape());
            if !shape.contains(at) {
                return Err(Refusal::Invalid(format!("the edited weight {at} is outside {shape}")));
            }
            Arc::make_mut(weights)[at] = value;
        }
        Ok(())
    }
}
