//! Times single layers.

use std::time::Duration;

use serde::Deserialize;

use crate::compute::engine::{Engine, EngineError, Job, SpotCheck, sample_indices};
use crate::compute::graph::Graph;
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, AxisWindow, Conv, ConvError, Geometry, PadMode};
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Frame, Precision, Shape, Tensor};

pub const WORKLOADS: &str = include_str!("../../../assets/workloads.json");

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Layer(#[from] ConvError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("its input or weights would take more than {0} GiB")]
    TooLarge(usize),
}

#[derive(Clone, Debug, Deserialize)]
pub struct Workload {
    pub name: String,
    kind: Kind,
    n: usize,
    ic: usize,
    oc: usize,
    h: usize,
    w: usize,
    kh: usize,
    kw: usize,
    stride: usize,
    pad: usize,
    dilation: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Conv,
    Depthwise,
    Im2col,
}

/// A workload with its random input and weights.
pub struct SeededWorkload {
    pub op: Op,
    input: Frame,
}

#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub median: Duration,
    pub check: SpotCheck,
}

impl Workload {
    /// With random weights and bias, and LeakyReLU.
    pub fn op(&self) -> Result<Op, BenchError> {
        let window = |size| AxisWindow {
            size,
            stride: self.stride,
            dilation: self.dilation,
            pad: [self.pad; 2],
        };
        let input = Shape::new(self.n, self.ic, self.h, self.w);
        let geometry = Geometry::new(input, window(self.kh), window(self.kw), PadMode::Zeros)?;
        let groups = match self.kind {
            Kind::Conv => 1,
            Kind::Depthwise => self.ic,
            Kind::Im2col => return Ok(Op::Patches(geometry)),
        };
        let weights = random(Shape::new(self.oc, self.ic / groups, self.kh, self.kw), 1)?;
        let bias = random(Shape::new(self.oc, 1, 1, 1), 2)?.into_values();
        let conv = Conv::new(geometry, weights, groups)?.with_bias(bias)?;
        Ok(Op::Conv(conv.with_activation(Activation::LeakyRelu { slope: 0.1 })))
    }

    pub fn trial(&self) -> Result<SeededWorkload, BenchError> {
        let op = self.op()?;
        Ok(SeededWorkload { input: random(op.input(), 0)?.into(), op })
    }
}

fn random(shape: Shape, seed: u64) -> Result<Tensor, BenchError> {
    const MAX_GIB: usize = 4;
    let fits = shape.count() <= MAX_GIB << 28;
    fits.then(|| Tensor::random(shape, seed)).ok_or(BenchError::TooLarge(MAX_GIB))
}

impl SeededWorkload {
    pub fn measure(
        &self,
        engine: &mut Engine,
        kernel: &Kernel,
        precision: Precision,
    ) -> Result<Measurement, BenchError> {
        let job =
            Job::new(Graph::single(self.op.clone(), kernel.clone(), precision), self.input.clone());
        let (median, snapshot) = engine.time(&job)?;
        let input = self.input.to_tensor();
        let indices = sample_indices(self.op.output(), 1024, 3);
        let got =
            snapshot.result().value.pick(engine.gpu(), &indices).map_err(EngineError::from)?;
        let exact = |at| reference::op_at(&self.op, at, |i| input[i]);
        let samples = indices.into_iter().zip(got).map(|(at, got)| (at, got, exact(at)));
        Ok(Measurement { median, check: SpotCheck::judge(precision, samples) })
    }
}
