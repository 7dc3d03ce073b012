//! `auto`: the tuned kernels, which read and write nc4hw4 and take every layer.

mod block;
mod conv;
mod glue;
mod halves;
mod step;
mod strips;
mod tile;

pub use conv::Method;
use serde_json::{Value, json};

use super::layer_uniform::LayerUniform;
use super::{
    Binding, Invocation, KernelError, Operand, Pass, Program, Role, Target, Writers, packed,
};
use crate::conv::{Conv, Direction, Geometry, PadMode, Sweep};
use crate::op::{Op, Pool};
use crate::shader::Shader;
use crate::tensor::{Precision, Shape, Tensor};

/// Invocations in a workgroup of the shaders that take one pixel each.
const PIXELS: usize = 128;

/// Each tuned shader comes in two forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The layer is a uniform, so one pipeline answers at once for any geometry.
    General,
    /// The layer is baked into the text: faster, but it must be compiled first.
    Specialised,
}

/// Builds the program of one layer.
struct Builder<'a> {
    op: &'a Op,
    precision: Precision,
    form: Form,
    program: Program,
}

pub fn program(
    op: &Op,
    precision: Precision,
    target: &Target,
    form: Form,
) -> Result<Program, KernelError> {
    let program = Program { operands: Vec::new(), passes: Vec::new() };
    let mut builder = Builder { op, precision, form, program };
    for (number, shape) in op.inputs().into_iter().enumerate() {
        builder.packed_operand(Role::input(number), shape)?;
    }
    builder.packed_operand(Role::Output, op.output())?;
    let taps = op.geometry().tap_count();
    match op {
        Op::Conv(conv) => builder.conv(conv, target)?,
        Op::Patches(_) => {
            let unrolled = (form == Form::Specialised && taps <= 49).then_some(taps);
            builder.pass_over_quads("tuned/patches.wgsl", json!({ "unrolled": unrolled }));
        }
        Op::Glue(glue) => builder.glue(&glue.kind)?,
        Op::Pool(kind, _) => builder.pass_over_quads("tuned/pool.wgsl", json!({ "kind": kind })),
    }
    Ok(builder.program)
}

pub fn writers<'a>(
    op: &'a Op,
    precision: Precision,
    target: &Target,
    form: Form,
    role: Role,
) -> Writers<'a> {
    if let Op::Conv(conv) = op {
        return conv::writers(conv, precision, target, form, role);
    }
    Box::new(|at| {
        let pixel = (at.n * op.output().h + at.y) * op.output().w + at.x;
        Some(Invocation::new([pixel, op.channels_of(at.c).start / 4, 0], [PIXELS, 1, 1]))
    })
}

/// The general shaders that editing a layer can reach, to be compiled before they are needed.
pub fn general_shaders(precision: Precision, target: &Target) -> Vec<Shader> {
    let (input, sweep) = (Shape::new(1, 4, 1, 1), Sweep::plain(1));
    let forward = Geometry::new(input, sweep, sweep, PadMode::Zeros).expect("1×1 fits");
    let transposed = Geometry::transposed(input, sweep, sweep, [0, 0]).expect("1×1 fits");
    let convs =
        [(forward, 1), (forward, 4), (forward, 2), (transposed, 1)].map(|(geometry, groups)| {
            let weights = Tensor::filled(Shape::new(4, 4 / groups, 1, 1), 0.0);
            Op::Conv(Conv::new(geometry, weights, groups).expect("the weights fit"))
        });
    let ops = convs
        .into_iter()
        .chain([Pool::Max, Pool::Average].map(|pool| Op::Pool(pool, forward)))
        .chain([Op::Patches(forward)]);
    let programs = ops.filter_map(|op| program(&op, precision, target, Form::General).ok());
    programs.flat_map(|program| program.passes).map(|pass| pass.shader).collect()
}

impl Builder<'_> {
    fn packed_operand(&mut self, role: Role, shape: Shape) -> Result<(), KernelError> {
        let (memory, precision) = (packed(shape, self.precision)?, self.precision);
        self.program.operands.push(Operand { role, memory, precision, image: None });
        Ok(())
    }

    /// `roles` are bindings 1 to 4, and a residual is 5; a shader need not declare them all.
    fn pass(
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
        let roles = roles.into_iter().chain([Role::input(usize::from(has_residual))]);
        let bindings = [layer.binding()].into_iter().chain(roles.map(Binding::Resource)).collect();
        self.program.passes.push_mut(Pass {
            shader: Shader::new(template, values),
            bindings,
            workgroups,
        })
    }

    /// One invocation for each output pixel and input quad.
    fn pass_over_quads(&mut self, template: &str, values: Value) {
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
