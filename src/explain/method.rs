//! The ways to attribute a target to a layer, and what they give.

use super::{ExplainError, Target};
use crate::math::op::Op;
use crate::math::tensor::Tensor;
use crate::model::network::Network;
pub use crate::model::scene::Method;

/// The most runs of the network that one question may take.
pub const MAX_RUNS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    pub method: Method,
    /// The layer to attribute to. By default, [`Target::usual_layer`] for a class activation map, and
    /// otherwise the model's input.
    pub layer: Option<usize>,
    /// The points on the path of integrated gradients.
    pub steps: usize,
    /// The rows and columns that occlusion hides at once. By default, a seventh of the maps'.
    pub patch: Option<[usize; 2]>,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    pub method: Method,
    pub layer: usize,
    /// Shaped like the layer's maps, or one map as the layer is drawn: see [`Method::gives_one_map`].
    pub values: Tensor,
    /// The target's value, for each image.
    pub scores: Vec<f32>,
    /// The rows and columns of the blocks that share a value, as occlusion's do.
    pub(super) block: [usize; 2],
    /// What lays the values out, if they are tokens.
    pub(super) grid: Option<Op>,
}

impl Method {
    /// HiResCAM is Grad-CAM wherever a global average and a linear layer follow. Elsewhere it still
    /// shows the evidence where it lies, which Grad-CAM's averaging does not.
    pub fn usual_for(target: Target) -> Self {
        match target {
            Target::Class(_) => Self::HiresCam,
            Target::Map { .. } => Self::Gradient,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Gradient => "Gradient",
            Self::GradCam => "Grad-CAM",
            Self::HiresCam => "HiResCAM",
            Self::Guided => "Guided gradient",
            Self::Integrated => "Integrated gradients",
            Self::Occlusion => "Occlusion",
        }
    }

    /// Whether it gives one value for each pixel, and not one for each element of the layer.
    pub fn gives_one_map(self) -> bool {
        self.is_cam() || self == Self::Occlusion
    }

    pub(super) fn is_cam(self) -> bool {
        matches!(self, Self::GradCam | Self::HiresCam)
    }
}

impl Question {
    /// Its own layer, or else its method's usual one.
    pub fn layer_for(self, target: Target, network: &Network) -> Result<usize, ExplainError> {
        match self.layer {
            Some(layer) => Ok(layer),
            None if self.method.is_cam() => target.usual_layer(network),
            None => Ok(0),
        }
    }
}

impl From<Method> for Question {
    fn from(method: Method) -> Self {
        Self { method, layer: None, steps: 50, patch: None }
    }
}
