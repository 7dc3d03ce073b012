//! Times single layers.

use std::time::Duration;

use serde::Deserialize;

use super::choice::Stated;
use crate::compute::engine::{
    Engine, EngineError, Job, Snapshot, SpotCheck, sample_indices, standard,
};
use crate::compute::gpu::{Gpu, LayerKind};
use crate::compute::graph::Graph;
use crate::compute::kernel::{Kernel, Method};
use crate::compute::plan;
use crate::compute::tuning::tune_graph;
use crate::debug::check::{Case, CheckError};
use crate::math::conv::{Activation, AxisWindow, Conv, ConvError, Geometry, PadMode, Padding};
use crate::math::op::Op;
use crate::math::tensor::{Frame, Index, Precision, Shape, Tensor};
use crate::model::filter::Preset;
use crate::model::scene::{self, Layer, LayerError, Weights};
use crate::source::{self, Sample};

pub const WORKLOADS: &str = include_str!("../../../assets/workloads.json");

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Layer(#[from] ConvError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Settings(#[from] LayerError),
    #[error(transparent)]
    Check(#[from] CheckError),
    #[error("{0}")]
    NotRun(String),
    #[error("its input or weights would take more than {0} GiB")]
    TooLarge(usize),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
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
    activation: Option<Activation>,
    bias: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Conv,
    Depthwise,
    Im2col,
}

/// What a layer is timed on. Some methods do more work on some values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Imagery {
    #[default]
    Random,
    /// Its colours repeat over the channels.
    Photo,
    /// The photo with black bars over a quarter of it, and no bias.
    Letterboxed,
    /// With grey bars instead, under filters that sum to zero, so that every sum there cancels.
    Edges,
}

/// A workload with its input and weights.
pub struct SeededWorkload {
    pub op: Op,
    pub(super) input: Frame,
}

#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub median: Duration,
    pub check: SpotCheck,
    /// The one that was asked for, or that tuning found.
    pub method: Option<Method>,
}

impl Workload {
    /// With random weights and, unless it says otherwise, a bias and LeakyReLU.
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
        let conv = Conv::new(geometry, weights, groups)?.with_bias(self.bias()?)?;
        Ok(Op::Conv(conv.with_activation(self.activation())))
    }

    /// As a layer's settings, with those that its file states.
    pub(super) fn case(&self, precision: Precision) -> Result<(Case, Stated), BenchError> {
        let layer = Layer {
            kind: match self.kind {
                Kind::Conv => scene::Kind::Conv,
                Kind::Depthwise => scene::Kind::Depthwise,
                Kind::Im2col => scene::Kind::Patches,
            },
            size: [self.kh, self.kw],
            stride: [self.stride; 2],
            dilation: [self.dilation; 2],
            pad: Padding::Sides([self.pad; 4]),
            maps: self.oc,
            bias: self.bias()?,
            activation: self.activation(),
            weights: Weights::Preset(Preset::Random.into()),
            ..Layer::default()
        };
        let (activation, bias) = (self.activation.is_some(), self.bias.is_some());
        let case = Case::new(&layer, Shape::new(self.n, self.ic, self.h, self.w), precision);
        Ok((case, Stated { activation, bias, ..Stated::default() }))
    }

    pub fn trial(&self, content: Imagery) -> Result<SeededWorkload, BenchError> {
        let op = match self.op()? {
            Op::Conv(conv) => Op::Conv(content.filters(conv)?),
            other => other,
        };
        let mut input = random(op.input(), 0)?;
        content.paint(&mut input);
        Ok(SeededWorkload { input: input.into(), op })
    }

    fn activation(&self) -> Activation {
        self.activation.unwrap_or(Activation::LeakyRelu { slope: 0.1 })
    }

    fn bias(&self) -> Result<Vec<f32>, BenchError> {
        let bias = random(Shape::new(self.oc, 1, 1, 1), 2)?;
        Ok(if self.bias == Some(false) { vec![0.0; self.oc] } else { bias.into_values() })
    }
}

impl Imagery {
    fn filters(self, conv: Conv) -> Result<Conv, ConvError> {
        if matches!(self, Self::Random | Self::Photo) {
            return Ok(conv);
        }
        let mut weights = Tensor::clone(conv.weights());
        let terms = weights.shape().count() / weights.shape().n;
        for filter in weights.values_mut().chunks_mut(terms).filter(|_| self == Self::Edges) {
            let mean = filter.iter().sum::<f32>() / terms as f32;
            filter.iter_mut().for_each(|weight| *weight -= mean);
        }
        Ok(Conv::new(*conv.geometry(), weights, conv.groups())?.with_activation(conv.activation))
    }

    fn paint(self, input: &mut Tensor) {
        let Shape { h, w, .. } = input.shape();
        let (bar, shade) = match self {
            Self::Random => return,
            Self::Photo => (0, 0.0),
            Self::Letterboxed => (h / 8 * w, 0.0),
            Self::Edges => (h / 8 * w, 0.45),
        };
        let photo = source::resize(&Sample::Astronaut.tensor(), h, w);
        for (i, plane) in input.values_mut().chunks_mut(h * w).enumerate() {
            plane.copy_from_slice(photo.plane(0, i % 3));
            plane[..bar].fill(shade);
            plane[h * w - bar..].fill(shade);
        }
    }
}

fn random(shape: Shape, seed: u64) -> Result<Tensor, BenchError> {
    const MAX_GIB: usize = 4;
    let fits = shape.count() <= MAX_GIB << 28;
    fits.then(|| Tensor::random(shape, seed)).ok_or(BenchError::TooLarge(MAX_GIB))
}

impl SeededWorkload {
    pub fn new(op: Op) -> Result<Self, BenchError> {
        Ok(Self { input: random(op.input(), 0)?.into(), op })
    }

    pub fn measure(
        &self,
        engine: &mut Engine,
        kernel: &Kernel,
        precision: Precision,
    ) -> Result<Measurement, BenchError> {
        let (median, snapshot, method) = self.time(engine, kernel, precision)?;
        let check = self.judge(engine.gpu(), &snapshot, Vec::new())?;
        Ok(Measurement { median, check, method })
    }

    /// `auto` is tuned first, unless a method has been asked for.
    pub(super) fn time(
        &self,
        engine: &mut Engine,
        kernel: &Kernel,
        precision: Precision,
    ) -> Result<(Duration, Snapshot, Option<Method>), EngineError> {
        let (job, gpu, target) = (self.job(kernel, precision), engine.gpu(), &engine.target);
        let method = match (target.method, self.op.conv().filter(|_| kernel.is_auto())) {
            (None, Some(conv)) => {
                plan::check(&job.graph, target)?;
                tune_graph(gpu, target, &job.graph)?;
                gpu.winners.get(LayerKind::new(conv, precision, target))
            }
            (asked, _) => asked,
        };
        let (median, snapshot) = engine.time(&job)?;
        Ok((median, snapshot, method))
    }

    pub(super) fn job(&self, kernel: &Kernel, precision: Precision) -> Job {
        Job::new(Graph::single(self.op.clone(), kernel.clone(), precision), self.input.clone())
    }

    /// Compares a sample of the outputs with the reference, and the `suspects` too.
    pub(super) fn judge(
        &self,
        gpu: &Gpu,
        snapshot: &Snapshot,
        suspects: Vec<Index>,
    ) -> Result<SpotCheck, EngineError> {
        let input = self.input.to_tensor();
        let indices = [sample_indices(self.op.output(), 1024, 3), suspects].concat();
        let got = snapshot.result().value.pick(gpu, &indices)?;
        let node = snapshot.graph.node(snapshot.graph.last()).expect("it has a layer");
        let subject = (&self.op, snapshot.graph.precision, node.kernel.is_winograd());
        let exact = |at, got| standard(subject, at, Some(got), |_, i| input[i]);
        let samples = indices.into_iter().zip(got).map(|(at, got)| (at, got, exact(at, got)));
        Ok(SpotCheck::judge(snapshot.graph.precision, samples))
    }
}
