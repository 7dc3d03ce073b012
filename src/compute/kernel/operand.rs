//! One entry of a description's `[operands]`.

use serde::Deserialize;

use super::formula::{Formula, Variables};
use super::values::Values;
use super::{ImageSize, KernelError, Role};
use crate::math::layout::{Addressing, Layout};
use crate::math::op::Op;
use crate::math::tensor::{Precision, Shape};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperandDescription {
    layout: Option<Layout>,
    /// Of scratch: its number of values, or up to four axes that end with x.
    size: Option<Values>,
    /// In texels. Without it the operand is a buffer.
    image_width: Option<Formula>,
    /// With it the image is 3-D.
    image_height: Option<Formula>,
    /// Whether it is then an array of 2-D layers instead.
    #[serde(default)]
    image_array: bool,
    /// Even when the layer is in f16.
    #[serde(default)]
    pub always_f32: bool,
}

impl OperandDescription {
    /// What is wrong with it, whatever the layer.
    pub(super) fn flaw(&self, role: Role) -> Option<String> {
        Some(match (role, &self.size) {
            (Role::Scratch(name), None) => {
                format!("'{name}' is none of {}, so it needs a `size`", Role::known_names())
            }
            (Role::Scratch(name), Some(_)) if self.axes().is_none() => {
                format!("the `size` of {name} must be a formula, or a list of up to four")
            }
            _ if self.image_height.is_some() && self.image_width.is_none() => {
                format!("the {role} has an `image_height`, and so needs an `image_width`")
            }
            _ if self.image_array && self.image_height.is_none() => {
                format!("the {role} is an `image_array`, and so needs an `image_height`")
            }
            (Role::Scratch(_), _) => return None,
            (_, Some(_)) => format!("the layer gives the {role} its size: take `size` from it"),
            _ if self.layout.is_none() => format!("the {role} needs a `layout`"),
            _ => return None,
        })
    }

    /// `None` if `op` has no use for it.
    pub(super) fn memory(
        &self,
        role: Role,
        op: &Op,
        precision: Precision,
        variables: &Variables,
    ) -> Result<Option<Addressing>, KernelError> {
        let shape = match (role, op.conv()) {
            (Role::Input | Role::FurtherInput(_), _) => op.input(),
            (Role::Patches, _) => op.geometry().patches(),
            (Role::Scratch(_), _) => self.scratch_shape(variables)?,
            (_, None) => return Ok(None),
            (Role::Weights, Some(conv)) => conv.weights().shape(),
            (Role::Bias, Some(conv)) => conv.bias().shape(),
            (Role::PartialSums | Role::Output, Some(conv)) => conv.output(),
        };
        let layout = self.layout.clone().unwrap_or_else(|| Layout::known("nchw"));
        Ok(Some(layout.bind_patches(shape, op.geometry().tap_count(), precision.bytes())?))
    }

    /// The image that holds `values`, if it is one. It is at most `widest` texels wide.
    pub(super) fn image(
        &self,
        values: usize,
        widest: usize,
        variables: &Variables,
    ) -> Result<Option<ImageSize>, KernelError> {
        let Some(width) = &self.image_width else { return Ok(None) };
        let width = width.count(variables)?.clamp(1, widest);
        let rows = values.div_ceil(4 * width);
        let Some(height) = &self.image_height else {
            return Ok(Some([width, rows].into()));
        };
        let height = height.count(variables)?.max(1);
        Ok(Some(ImageSize {
            width,
            height,
            depth: Some(rows.div_ceil(height)),
            is_array: self.image_array,
        }))
    }

    fn axes(&self) -> Option<Vec<&Formula>> {
        let axes = match self.size.as_ref()? {
            Values::List(axes) => &axes[..],
            one => std::slice::from_ref(one),
        };
        let formulas = axes.iter().map(|it| if let Values::One(it) = it { Some(it) } else { None });
        formulas.collect::<Option<_>>().filter(|_| (1..=4).contains(&axes.len()))
    }

    fn scratch_shape(&self, variables: &Variables) -> Result<Shape, KernelError> {
        let mut sides = [1; 4];
        for (side, axis) in sides.iter_mut().rev().zip(self.axes().into_iter().flatten().rev()) {
            // A device has no empty buffers.
            *side = axis.count(variables)?.max(1);
        }
        let [n, c, h, w] = sides;
        Ok(Shape::new(n, c, h, w))
    }
}
