//! Times single layers.

use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::conv::{Activation, Conv, ConvError, Geometry, PadMode, Sweep};
use crate::engine::{Engine, EngineError, Job, Pace, SpotCheck, sample_indices};
use crate::graph::Graph;
use crate::kernel::Kernel;
use crate::op::Op;
use crate::reference;
use crate::tensor::{Frame, Precision, Shape, Tensor};

pub const WORKLOADS: &str = include_str!("../../assets/workloads.json");

/// Once a layer has taken this long, compiling included, no further samples are started.
const TIME_FOR_A_LAYER: Duration = Duration::from_millis(1500);
/// An idle GPU lowers its clocks, so samples are long and only their later half counts.
const TIME_TO_SAMPLE: Duration = Duration::from_millis(500);
const TIME_FOR_A_SAMPLE: Duration = Duration::from_millis(10);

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
pub struct Trial {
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
        let sweep =
            |size| Sweep { size, stride: self.stride, dilation: self.dilation, pad: [self.pad; 2] };
        let input = Shape::new(self.n, self.ic, self.h, self.w);
        let geometry = Geometry::new(input, sweep(self.kh), sweep(self.kw), PadMode::Zeros)?;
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

    pub fn trial(&self) -> Result<Trial, BenchError> {
        let op = self.op()?;
        Ok(Trial { input: random(op.input(), 0)?.into(), op })
    }
}

fn random(shape: Shape, seed: u64) -> Result<Tensor, BenchError> {
    const MAX_GIB: usize = 4;
    let fits = shape.count() <= MAX_GIB << 28;
    fits.then(|| Tensor::random(shape, seed)).ok_or(BenchError::TooLarge(MAX_GIB))
}

impl Trial {
    pub fn measure(
        &self,
        engine: &mut Engine,
        kernel: &Kernel,
        precision: Precision,
    ) -> Result<Measurement, BenchError> {
        let job =
            Job::new(Graph::single(self.op.clone(), kernel.clone(), precision), self.input.clone());
        let (median, snapshot) = time(engine, &job)?;
        let input = self.input.to_tensor();
        let indices = sample_indices(self.op.output(), 1024, 3);
        let got =
            snapshot.result().value.pick(engine.gpu(), &indices).map_err(EngineError::from)?;
        let exact = |at| reference::op_at(&self.op, at, |i| input[i]);
        let samples = indices.into_iter().zip(got).map(|(at, got)| (at, got, exact(at)));
        Ok(Measurement { median, check: SpotCheck::judge(precision, samples) })
    }
}

/// The median time of a job's kernels after a warm-up, and the results of the last run timed.
pub fn time(
    engine: &mut Engine,
    job: &Job,
) -> Result<(Duration, crate::engine::Snapshot), BenchError> {
    time_within(engine, job, TIME_TO_SAMPLE)
}

/// The same, starting no further samples once `allowance` is spent.
pub fn time_within(
    engine: &mut Engine,
    job: &Job,
    allowance: Duration,
) -> Result<(Duration, crate::engine::Snapshot), BenchError> {
    let start = Instant::now();
    let mut sample = |repeats| {
        engine.pace = Pace::Benchmark { repeats };
        let snapshot = engine.run(job)?;
        let time: Duration = snapshot.outputs.iter().filter_map(|output| output.time).sum();
        Ok::<_, BenchError>((time, snapshot))
    };
    let (first, mut snapshot) = sample(1)?;
    let (mut times, warming, mut length) = (vec![first], Instant::now(), TIME_FOR_A_SAMPLE);
    // A slow layer runs again only within the allowance, and one too slow for that counts its first run.
    let has_time = |last: Duration, count| {
        last < TIME_FOR_A_SAMPLE
            || start.elapsed() + last < TIME_FOR_A_LAYER
            || (count == 1 && last < TIME_FOR_A_LAYER)
    };
    while let Some(&last) =
        times.last().filter(|&&last| warming.elapsed() < allowance && has_time(last, times.len()))
    {
        let (began, repeats) =
            (Instant::now(), (length.div_duration_f64(last) as usize).clamp(1, 500));
        let time;
        (time, snapshot) = sample(repeats)?;
        // Keep the GPU busy for most of the time, however long the CPU takes between samples.
        let between = began.elapsed().saturating_sub(time * repeats as u32);
        length = (8 * between).clamp(TIME_FOR_A_SAMPLE, TIME_TO_SAMPLE / 6);
        times.push(time);
    }
    let settled = times.len() / 2;
    let times = &mut times[settled..];
    times.sort();
    Ok((times[times.len() / 2], snapshot))
}
