use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

/// How values are stored on the GPU. The built-in kernels sum in f32 either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    F16,
}

impl Precision {
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 => 2,
        }
    }

    /// The largest error, as a share of Σ|x·w| + |bias|, that rounding explains.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::F32 => 1e-5,
            Self::F16 => 2e-3,
        }
    }

    /// Below this magnitude, values or their factors underflow and errors are absolute.
    pub fn smallest_accurate(self) -> f64 {
        match self {
            Self::F32 => 1e-30,
            Self::F16 => 1e-3,
        }
    }

    /// The nearest value that this precision can store.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 => value,
            Self::F16 => f16::from_f32(value).to_f32(),
        }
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
