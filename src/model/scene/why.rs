//! What the user has asked the reason for. `docs/why.md` describes the answers.

use serde::{Deserialize, Serialize};

/// A pinned pixel is explained while there is one, and otherwise the class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Why {
    pub class: Option<usize>,
    /// `None` for the usual one.
    pub class_method: Option<Method>,
    pub pixel_method: Option<Method>,
    /// A class's heat map is of the selected layer, and not of its method's usual one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub at_selected_layer: bool,
    /// The selected layer's maps, from the most for the class to the most against it. It is worked
    /// out from the scene, and empty until then.
    #[serde(skip)]
    pub order: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    Gradient,
    GradCam,
    HiresCam,
    Guided,
    Integrated,
    Occlusion,
}

impl Why {
    /// Whether a scene's file need not mention it.
    pub(super) fn is_unasked(&self) -> bool {
        *self == Self::default()
    }
}
