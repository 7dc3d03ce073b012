//! A kernel written down as a TOML file beside its shaders, as the classic ones are.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::formula::{self, Formula, Variables};
use super::layer_uniform::LayerUniform;
use super::{Binding, KernelError, Operand, Pass, Program, Role, Target};
use crate::conv::Direction;
use crate::layout::Layout;
use crate::op::Op;
use crate::shader::Shader;
use crate::tensor::{Index, Precision};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub name: String,
    pub summary: String,
    takes: Takes,
    operands: BTreeMap<Role, OperandDescription>,
    pub passes: Vec<PassDescription>,
}

/// The convolutions that a kernel can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Takes {
    Dense,
    Depthwise,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
struct OperandDescription {
    layout: Layout,
    /// In texels. Without it the operand is a buffer.
    image_width: Option<Formula>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PassDescription {
    pub shader: String,
    bindings: Vec<BindingDescription>,
    pub workgroup: [usize; 3],
    /// How many invocations have work, along each axis.
    invocations: [Formula; 3],
    /// The invocation that writes element (n, c, y, x) of the pass's result, or tap (ky, kx) of it.
    writer: [Formula; 3],
    /// Whether the shader sums only `first_channel..end_channel`, on top of its last output.
    #[serde(default)]
    resumable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum BindingDescription {
    Layer,
    #[serde(untagged)]
    Operand(Role),
}

impl Description {
    /// Whether it stores the im2col matrix.
    pub fn has_patches(&self) -> bool {
        self.operands.contains_key(&Role::Patches)
    }

    pub(super) fn refusal(&self, op: &Op) -> Option<String> {
        let conv = match op {
            Op::Conv(conv) if conv.has_residual => return Some("adds no second input".into()),
            Op::Conv(conv) => conv,
            Op::Glue(_) => return Some("does only convolutions".into()),
            Op::Patches(_) if self.has_patches() => return None,
            Op::Patches(_) => return Some("never stores the patches".into()),
            Op::Pool(..) => return Some("does not pool".into()),
        };
        let (groups, weights) = (conv.groups(), conv.weights().shape());
        match self.takes {
            _ if conv.geometry().direction() == Direction::Transposed => {
                Some("does not do transposed convolutions".into())
            }
            Takes::Dense if groups > 1 => Some(format!(
                "needs every filter to read every channel, and this layer has {groups} groups"
            )),
            Takes::Depthwise if !conv.is_depthwise() => Some(format!(
                "needs one filter for each channel, and this layer has {} filters that each read {} of {} channels",
                weights.n,
                weights.c,
                conv.input().c
            )),
            _ => None,
        }
    }

    pub(super) fn program(
        &self,
        op: &Op,
        precision: Precision,
        target: &Target,
    ) -> Result<Program, KernelError> {
        let variables = formula::variables(op);
        let mut operands = Vec::new();
        for (&role, operand) in &self.operands {
            let shape = match (role, op.conv()) {
                (Role::Input | Role::FurtherInput(_), _) => op.input(),
                (Role::Patches, _) => op.geometry().patches(),
                (_, None) => continue,
                (Role::Weights, Some(conv)) => conv.weights().shape(),
                (Role::Bias, Some(conv)) => conv.bias().shape(),
                (Role::PartialSums | Role::Output, Some(conv)) => conv.output(),
            };
            let memory =
                operand.layout.bind_patches(shape, op.geometry().tap_count(), precision.bytes())?;
            let width =
                operand.image_width.as_ref().map(|width| width.evaluate(&variables)).transpose()?;
            let width = width.map(|width| width.clamp(1, target.max_image_side));
            let image = width.map(|width| [width, memory.size().div_ceil(4 * width)]);
            operands.push(Operand { role, memory, precision, image });
        }

        let mut passes = Vec::new();
        for pass in &self.passes {
            if op.conv().is_some() || pass.result() == Some(Role::Patches) {
                passes.extend(pass.dispatches(op, precision, target, &variables)?);
            }
        }
        Ok(Program { operands, passes })
    }
}

impl PassDescription {
    /// The operand that this pass writes.
    pub fn result(&self) -> Option<Role> {
        let roles = self.bindings.iter().filter_map(|binding| match binding {
            BindingDescription::Layer => None,
            BindingDescription::Operand(role) => Some(*role),
        });
        roles.max()
    }

    /// The global id of the invocation that writes element `at` of [`Self::result`].
    pub fn writer(&self, op: &Op, at: Index) -> Result<[usize; 3], KernelError> {
        let taps = if self.result() == Some(Role::Patches) { op.geometry().tap_count() } else { 1 };
        let (tap, width) = (at.c % taps, op.geometry().x().size);
        let mut variables = formula::variables(op);
        variables.extend([("n", at.n), ("c", at.c / taps), ("y", at.y), ("x", at.x)]);
        variables.extend([("ky", tap / width), ("kx", tap % width)]);
        evaluate(&self.writer, &variables)
    }

    fn dispatches(
        &self,
        op: &Op,
        precision: Precision,
        target: &Target,
        variables: &Variables,
    ) -> Result<Vec<Pass>, KernelError> {
        let shader = Shader::new(&self.shader, json!({ "precision": precision }));
        let invocations = evaluate(&self.invocations, variables)?;
        let workgroups =
            std::array::from_fn(|axis| invocations[axis].div_ceil(self.workgroup[axis]));

        let channels = op.input().c;
        // A term costs up to three turns of nested loops. Dispatches meet between quads.
        let quads = target.max_iterations / (4 * 3 * op.geometry().tap_count());
        let step = if self.resumable { 4 * quads.max(1) } else { channels };
        let dispatches = (0..channels).step_by(step).map(|first| {
            let layer = LayerUniform::over_channels(op, first..channels.min(first + step));
            let bindings = self.bindings.iter().map(|binding| match binding {
                BindingDescription::Layer => layer.binding(),
                BindingDescription::Operand(role) => Binding::Resource(*role),
            });
            Pass { shader: shader.clone(), bindings: bindings.collect(), workgroups }
        });
        Ok(dispatches.collect())
    }
}

fn evaluate([x, y, z]: &[Formula; 3], variables: &Variables) -> Result<[usize; 3], KernelError> {
    Ok([x.evaluate(variables)?, y.evaluate(variables)?, z.evaluate(variables)?])
}
