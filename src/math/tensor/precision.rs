use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use super::element::Element;

/// The [`Element`] types that values are stored in on the GPU. The built-in kernels sum in f32 either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    F16,
}

impl From<Precision> for Element {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::F16 => Self::F16,
        }
    }
}

impl Precision {
    pub fn bytes(self) -> usize {
        Element::from(self).bytes()
    }

    /// The nearest value that this precision can store.
    pub fn round(self, value: f32) -> f32 {
        Element::from(self).round(value)
    }

    pub fn encode(self, values: &[f32]) -> std::borrow::Cow<'_, [u8]> {
        match self {
            Self::F32 => bytemuck::cast_slice(values).into(),
            Self::F16 => {
                let mut halves = vec![f16::ZERO; values.len()];
                halves.convert_from_f32_slice(values);
                bytemuck::pod_collect_to_vec(&halves).into()
            }
        }
    }

    pub fn decode(self, bytes: &[u8]) -> std::borrow::Cow<'_, [f32]> {
        match self {
            Self::F32 => bytemuck::try_cast_slice(bytes)
                .map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Into::into),
            Self::F16 => bytemuck::pod_collect_to_vec::<u8, f16>(bytes).to_f32_vec().into(),
        }
    }
}
