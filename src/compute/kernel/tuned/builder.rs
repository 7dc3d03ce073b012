//! Collects the operands and passes of one layer.

use serde_json::{Value, json};

use super::method::Form;
use crate::compute::kernel::layer_uniform::LayerUniform;
use crate::compute::kernel::{Binding, KernelError, Operand, Pass, Program, Role, Target, packed};
use crate::compute::shader::Shader;
use crate::math::conv::{Activation, Direction};
use crate::math::op::Op;
use crate::math::tensor::{Precision, Shape};

/// Invocations in a workgroup of the shaders that take one pixel each.
const PIXELS: usize = 128;

pub(super) struct Builder<'a> {
    pub op: &'a Op,
    pub precision: Precision,
    pub target: &'a Target,
    pub form: Form,
    pub program: Program,
}

impl Builder<'_> {
    pub(super) fn packed_operand(&mut self, role: Role, shape: Shape) -> Result<(), KernelError> {
        let (memory, precision) = (packed(shape, self.precision)?, self.precision);
        self.program.operands.push(Operand { role, memory, precision, image: None });
        Ok(())
    }

    /// `roles` are bindings 1 to 4, the second input is 5 and the last 6; a shader need not declare them all.
    pub(super) fn pass(
        &mut self,
        template: &str,
        mut values: Value,
        roles: [Role; 4],
        workgroups: [usize; 3],
    ) -> &mut Pass {
        let layer = LayerUniform::new(self.op);
        values["precision"] = json!(self.precision);
        values["transposed"] = json!(self.op.geometry().direction() == Direction::Transposed);
        values["baked"] = json!((self.form == Form::Specialised).then(|| layer.wgsl()));
        let has_residual = self.op.conv().is_some_and(|conv| conv.has_residual);
        values["residual"] = json!(has_residual);
        values["gate"] = json!(self.op.conv().and_then(|conv| conv.gate).map(Activation::name));
        let last = self.op.inputs().len() - 1;
        let roles = roles.into_iter().chain([last.min(1), last].map(Role::input));
        let bindings = [layer.binding()].into_iter().chain(roles.map(Binding::Resource)).collect();
        self.program.passes.push_mut(Pass {
            shader: Shader::new(template, values),
            bindings,
            workgroups,
        })
    }

    /// One invocation for each output pixel and input quad.
    pub(super) fn pass_over_quads(&mut self, template: &str, values: Value) {
        let output = self.op.output();
        let workgroups = [(output.n * output.area()).div_ceil(PIXELS), self.op.input().quads(), 1];
        self.pass(
            template,
            values,
            [Role::Input, Role::Input, Role::Input, Role::Output],
            workgroups,
        );
    }
}
