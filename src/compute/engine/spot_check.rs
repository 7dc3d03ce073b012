//! Judges a few of a layer's outputs against the reference, reading back only what they need.

use super::Snapshot;
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::graph::NodeId;
use crate::math::conv::{Conv, Direction};
use crate::math::op::Op;
use crate::math::reference::{self, Exact};
use crate::math::tensor::{Index, Precision, Shape};
use crate::math::tolerance::{Tolerance, f32_drift};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpotCheck {
    pub samples: usize,
    /// The largest |got − reference| / (Σ|x·w| + |bias|), and where.
    pub worst: f64,
    pub worst_at: Index,
    pub passed: bool,
}

/// The first and last elements, where padding and tails go wrong, and random ones between.
pub fn sample_indices(shape: Shape, count: usize, seed: u64) -> Vec<Index> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let random = std::iter::repeat_with(|| rng.usize(..shape.count()));
    [0, shape.count() - 1]
        .into_iter()
        .chain(random)
        .take(count)
        .map(|offset| shape.index(offset))
        .collect()
}

/// `op`, if Winograd's method could compute it and would need a wider bound. In f16 that could
/// hide a lost term.
pub fn for_winograd(op: &Op, precision: Precision) -> Option<&Conv> {
    op.conv().filter(|conv| {
        let geometry = conv.geometry();
        [geometry.y(), geometry.x()].iter().all(|it| it.stride * it.dilation == 1)
            && geometry.tap_count() > 1
            && geometry.direction() == Direction::Forward
            && precision == Precision::F32
    })
}

/// The right answer at `at`, with the magnitude that an error there is judged against. If the kernel
/// `is_winograd`, its error follows a whole tile. That takes many more reads, which are spared if
/// what it `got` is known and is right without them.
pub fn standard(
    (op, precision, is_winograd): (&Op, Precision, bool),
    at: Index,
    got: Option<f32>,
    mut input: impl FnMut(usize, Index) -> f32,
) -> Exact {
    let exact = reference::node_at(op, at, &mut input);
    let Some(conv) = for_winograd(op, precision).filter(|_| is_winograd) else { return exact };
    if got.is_some_and(|got| SpotCheck::judge(precision, [(at, got, exact)]).passed) {
        return exact;
    }
    let wider = reference::winograd_magnitude(conv, at, |at| input(0, at));
    Exact { magnitude: exact.magnitude.max(if wider.is_finite() { wider } else { 0.0 }), ..exact }
}

impl SpotCheck {
    pub fn judge(
        precision: Precision,
        samples: impl IntoIterator<Item = (Index, f32, Exact)>,
    ) -> Self {
        let tolerance = Tolerance::of(precision);
        let mut check = Self { samples: 0, worst: 0.0, worst_at: Index::default(), passed: true };
        for (at, got, exact) in samples {
            let magnitude = exact.magnitude.max(tolerance.smallest_accurate);
            let error = Exact { magnitude, ..exact }.error(got);
            if error > check.worst {
                (check.worst, check.worst_at) = (error, at);
            }
            check.samples += 1;
        }
        Self { passed: check.worst <= tolerance.of_sum, ..check }
    }
}

impl Snapshot {
    /// What the reference makes of these outputs of `id`, from the input that the kernel had.
    pub fn exact(&self, gpu: &Gpu, id: NodeId, outputs: &[Index]) -> Result<Vec<Exact>, GpuError> {
        let node = self.graph.node(id).expect("the input is not computed");
        let subject = (&node.op, self.graph.precision, node.kernel.is_winograd());
        // The reference says which inputs it reads by reading them; then it gets their values.
        let mut needed = vec![Vec::new(); node.inputs.len()];
        for &at in outputs {
            standard(subject, at, None, |number, input| {
                needed[number].push(input);
                0.0
            });
        }
        let mut values = Vec::new();
        for (&input, needed) in node.inputs.iter().zip(&needed) {
            values.push(self.value(input).pick(gpu, needed)?.into_iter());
        }
        let mut next =
            |number: usize, _| values[number].next().expect("the same reads in the same order");
        Ok(outputs.iter().map(|&at| standard(subject, at, None, &mut next)).collect())
    }

    pub fn spot_check(&self, gpu: &Gpu, id: NodeId, seed: u64) -> Result<SpotCheck, GpuError> {
        let op = &self.graph.node(id).expect("the input is not computed").op;
        let reads = op.reads();
        let indices = sample_indices(op.output(), (20_000 / reads).clamp(4, 64), seed);
        let got = self.value(id).pick(gpu, &indices)?;
        let exact = self.exact(gpu, id, &indices)?;
        let samples =
            indices.into_iter().zip(got).zip(exact).map(|((at, got), exact)| (at, got, exact));
        let check = SpotCheck::judge(self.graph.precision, samples);
        Ok(SpotCheck { passed: check.passed || check.worst <= f32_drift(reads), ..check })
    }
}
