//! Runs single operations on the GPU, and waits for them.

use super::error::LessonError;
use crate::compute::engine::{Engine, Job, Output};
use crate::compute::graph::Graph;
use crate::compute::kernel::Kernel;
use crate::math::op::Op;
use crate::math::tensor::{Frame, Precision, Tensor};

pub(super) struct Bench<'a> {
    pub engine: &'a mut Engine,
    pub precision: Precision,
}

impl Bench<'_> {
    pub(super) fn run(
        &mut self,
        op: Op,
        kernel: &Kernel,
        input: Frame,
        inspect: bool,
    ) -> Result<Output, LessonError> {
        let graph = Graph::single(op, kernel.clone(), self.precision);
        let job = Job { inspect: inspect.then(|| graph.last()), ..Job::new(graph, input) };
        Ok(self.engine.run(&job)?.result().clone())
    }

    pub(super) fn read(
        &mut self,
        op: Op,
        kernel: &Kernel,
        input: &Tensor,
    ) -> Result<Tensor, LessonError> {
        let value = self.run(op, kernel, input.clone().into(), false)?.value;
        let gpu = self.engine.gpu();
        Ok(gpu.scoped(|| value.read(gpu))?)
    }
}
