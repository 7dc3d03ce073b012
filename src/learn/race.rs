//! One layer through every GPU kernel.

use std::time::Duration;

use super::bench::Bench;
use super::error::LessonError;
use super::exercise::Exercise;
use super::patch;
use crate::compute::engine::{Engine, Job, RunMode};
use crate::compute::graph::Graph;
use crate::compute::kernel::{Form, Kernel, KernelError, Role};
use crate::math::conv::Conv;
use crate::math::op::Op;
use crate::math::tensor::{Frame, Shape};

const TIME_FOR_A_KERNEL: Duration = Duration::from_millis(120);

pub(super) struct Race {
    pub device: String,
    pub conv: Conv,
    /// Each kernel's result, or why it does not run.
    pub lanes: Vec<(Kernel, Result<Finish, String>)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Finish {
    pub time: Duration,
    /// Of all operands, and of the im2col matrix among them.
    pub bytes: usize,
    pub matrix_bytes: usize,
    /// Values copied into that matrix.
    pub copies: usize,
}

impl Race {
    /// On an input as large as the device takes in its stride, and no smaller than `small`'s.
    pub(super) fn run(
        bench: &Bench,
        exercise: &Exercise,
        small: &Conv,
        frame: &Frame,
    ) -> Result<Self, LessonError> {
        let gpu = bench.engine.gpu();
        // As if dense and at least 5 × 5, so that the layers of a lesson race on one input.
        let taps = small.geometry().tap_count().max(25);
        let cost = small.input().c * taps * small.output().c.max(16);
        let pixels =
            (gpu.target.operations_per_frame() / 12 / cost).min((1 << 22) / small.input().c);
        let side = (pixels.isqrt() / 16 * 16).min(512);
        let shape =
            Shape { h: side.max(small.input().h), w: side.max(small.input().w), ..small.input() };
        let conv = small.with_geometry(exercise.setting.layer.geometry(shape)?);
        let (op, input) =
            (Op::Conv(conv.clone()), Frame::from(patch::crop(frame, exercise.cut.centre, shape)));

        let mut engine = Engine::new(gpu.clone(), RunMode::Once);
        let mut lanes = Vec::new();
        for kernel in Kernel::built_in() {
            let program =
                match kernel.program(&op, exercise.precision, &gpu.target, Form::Specialised) {
                    Ok(Some(program)) => program,
                    Ok(None) => continue,
                    Err(KernelError::Unsupported { reason, .. }) => {
                        lanes.push((kernel, Err(reason)));
                        continue;
                    }
                    Err(error) => return Err(error.into()),
                };
            let job = Job::new(
                Graph::single(op.clone(), kernel.clone(), exercise.precision),
                input.clone(),
            );
            let matrix = program.operands.iter().find(|operand| operand.role == Role::Patches);
            let finish = Finish {
                time: engine.time_within(&job, TIME_FOR_A_KERNEL)?.0,
                bytes: program.operands.iter().map(|operand| operand.bytes()).sum(),
                matrix_bytes: matrix.map_or(0, |matrix| matrix.bytes()),
                copies: matrix.map_or(0, |matrix| matrix.memory.shape().count()),
            };
            lanes.push((kernel, Ok(finish)));
        }
        Ok(Self { device: gpu.title(), conv, lanes })
    }
}
