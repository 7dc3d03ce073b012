//! `auto`: the tuned kernels, which read and write nc4hw4 and take every layer.

mod block;
mod builder;
mod candidates;
mod conv;
mod glue;
mod halves;
mod method;
mod step;
mod strips;
mod sums;
mod tile;

use builder::Builder;
pub use candidates::Candidates;
pub use halves::FilterScales;
pub use method::{Form, Method};
use serde_json::json;

use super::{KernelError, Program, Role, Target};
use crate::compute::shader::Shader;
use crate::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use crate::math::op::{Op, Pool};
use crate::math::tensor::{Precision, Shape, Tensor};

pub(super) fn program(
    op: &Op,
    precision: Precision,
    target: &Target,
    form: Form,
    scales: &FilterScales,
) -> Result<Program, KernelError> {
    let program = Program { operands: Vec::new(), passes: Vec::new() };
    let mut builder = Builder { op, precision, target, form, program };
    for (number, shape) in op.inputs().into_iter().enumerate() {
        builder.packed_operand(Role::input(number), shape)?;
    }
    builder.packed_operand(Role::Output, op.output())?;
    let taps = op.geometry().tap_count();
    match op {
        Op::Conv(conv) => builder.conv(conv, scales)?,
        Op::Patches(_) => {
            let unrolled = (form == Form::Specialised && taps <= 49).then_some(taps);
            builder.pass_over_quads("tuned/patches.wgsl", json!({ "unrolled": unrolled }));
        }
        Op::Glue(glue) => builder.glue(&glue.kind)?,
        Op::Pool(Pool::Max, _) => builder.pass_over_quads("tuned/max_pool.wgsl", json!({})),
        Op::Pool(Pool::Average, _) => builder.pass_over_quads("tuned/average_pool.wgsl", json!({})),
        Op::MaxTaps(_) => builder.pass_over_quads("tuned/max_taps.wgsl", json!({})),
        Op::Unpool(_) => builder.pass_over_quads("tuned/unpool.wgsl", json!({})),
    }
    Ok(builder.program)
}

/// The general shaders that editing a layer can reach, to be compiled before they are needed.
pub fn general_shaders(precision: Precision, target: &Target) -> Vec<Shader> {
    let (input, window) = (Shape::new(1, 4, 1, 1), AxisWindow::plain(1));
    let forward = Geometry::new(input, window, window, PadMode::Zeros).expect("1×1 fits");
    let transposed = Geometry::transposed(input, window, window, [0, 0]).expect("1×1 fits");
    let convs =
        [(forward, 1), (forward, 4), (forward, 2), (transposed, 1)].map(|(geometry, groups)| {
            let weights = Tensor::filled(Shape::new(4, 4 / groups, 1, 1), 0.0);
            Op::Conv(Conv::new(geometry, weights, groups).expect("the weights fit"))
        });
    let ops = convs
        .into_iter()
        .chain([Pool::Max, Pool::Average].map(|pool| Op::Pool(pool, forward)))
        .chain([Op::Patches(forward)]);
    let scales = FilterScales::default();
    let programs =
        ops.filter_map(|op| program(&op, precision, target, Form::General, &scales).ok());
    programs.flat_map(|program| program.passes).map(|pass| pass.shader).collect()
}
