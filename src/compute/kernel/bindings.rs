//! What a description gives each binding of a shader.

use std::collections::BTreeMap;

use naga::ImageDimension::{D2, D3};
use naga::{ImageClass, Module, ScalarKind, StorageFormat, TypeInner};
use serde::Deserialize;

use super::values::Values;
use super::{Operand, Role};
use crate::math::tensor::Precision;

/// By group and number. It is written as a list, or as a table whose keys are `NUMBER` or `"GROUP:NUMBER"`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Bindings(pub BTreeMap<[u32; 2], Given>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Given {
    /// The `Layer` struct of the built-in kernels.
    Layer,
    Operand(Role),
    Values(Values),
}

impl Bindings {
    pub(super) fn roles(&self) -> impl Iterator<Item = Role> {
        self.0.values().filter_map(|given| match given {
            Given::Operand(role) => Some(*role),
            Given::Layer | Given::Values(_) => None,
        })
    }

    pub(super) fn has_layer(&self) -> bool {
        self.0.values().any(|given| *given == Given::Layer)
    }
}

/// Why a shader's variable of type `ty` cannot be `operand`, with the change to make.
pub(super) fn misfit(
    operand: &Operand,
    ty: &TypeInner,
    module: &Module,
    is_written: bool,
) -> Option<String> {
    let (role, precision) = (operand.role, operand.precision);
    let format = match precision {
        Precision::F32 => StorageFormat::Rgba32Float,
        Precision::F16 => StorageFormat::Rgba16Float,
    };
    let is_3d = operand.image.is_some_and(|image| image.depth.is_some());
    let is_array = operand.image.is_some_and(|image| image.is_array);
    Some(match (ty, operand.image) {
        _ if is_written && !role.is_written() => {
            format!("is written to, so it cannot be the {role}")
        }
        (TypeInner::BindingArray { .. }, _) => {
            "is an array of bindings, which does not run: use the shader's variant without it"
                .into()
        }
        (TypeInner::Image { .. }, None) => format!("is an image: give the {role} an `image_width`"),
        (TypeInner::Image { dim: D2, arrayed: true, .. }, _) if !is_array => {
            format!(
                "is an array of 2-D images: give the {role} an `image_height` and `image_array = true`"
            )
        }
        (TypeInner::Image { arrayed: false, .. }, _) if is_array => {
            format!("is no array of images: take `image_array` from the {role}")
        }
        (TypeInner::Image { dim: D2, arrayed: false, .. }, _) if is_3d => {
            format!("is a 2-D image: take `image_height` from the {role}")
        }
        (TypeInner::Image { dim: D3, .. }, _) if !is_3d => {
            format!("is a 3-D image: give the {role} an `image_height`")
        }
        (TypeInner::Image { dim: D2 | D3, class, .. }, _) => match *class {
            ImageClass::Sampled { kind: ScalarKind::Float, multi: false } => return None,
            ImageClass::Storage { format: own, .. } if own == format => return None,
            _ => format!(
                "is not an image of {format:?}, as the {role} is in {precision}: declare it so"
            ),
        },
        (TypeInner::Image { .. }, _) => {
            "is neither a 2-D nor a 3-D image: use the shader's variant for those, or for buffers"
                .into()
        }
        (_, Some(_)) => format!("is a buffer: take `image_width` from the {role}"),
        (_, None) => match ty.size(module.to_ctx()) as usize {
            least if least <= operand.bytes() => return None,
            least => format!(
                "needs {least} bytes or more, and the {role} has {}: give it a layout that fills whole vectors, such as with c/4 and c%4",
                operand.bytes()
            ),
        },
    })
}

impl TryFrom<toml::Value> for Bindings {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let entries: Vec<_> = match value {
            toml::Value::Array(list) => (0_u32..).map(|i| i.to_string()).zip(list).collect(),
            toml::Value::Table(table) => table.into_iter().collect(),
            _ => {
                return Err(
                    "expected a list, or a table with a key for each binding's number".into()
                );
            }
        };
        let entry = |(key, value): (String, toml::Value)| {
            let (group, number) = key.split_once(':').unwrap_or(("0", &key));
            let at = group.parse().ok().zip(number.parse().ok());
            let at =
                at.ok_or(format!("'{key}' is neither a binding's number nor \"GROUP:NUMBER\""))?;
            let given = match value.as_str() {
                Some("layer") => Given::Layer,
                Some(name) => Given::Operand(name.to_owned().try_into()?),
                None => Given::Values(Values::try_from(value).map_err(|error| error.to_string())?),
            };
            Ok((at.into(), given))
        };
        entries.into_iter().map(entry).collect::<Result<_, _>>().map(Self)
    }
}
