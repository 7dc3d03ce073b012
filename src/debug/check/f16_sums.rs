//! A user's kernel that stores f16 may also sum in it. One output cannot tell that from a fault,
//! so whoever finds one past the usual bound asks here, where the whole output is diagnosed.

use crate::compute::engine::{Snapshot, SpotCheck};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::graph::NodeId;
use crate::compute::kernel::Kernel;
use crate::diagnose::{self, Clue, Dump, Verdict};
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::math::tensor::{Precision, Tensor};

/// The built-in kernels always sum in f32.
pub fn may_sum_in_f16(kernel: &Kernel, precision: Precision) -> bool {
    precision == Precision::F16 && kernel.path().is_some()
}

/// [`Snapshot::spot_check`], which also passes a kernel whose sums in f16 explain its errors.
pub fn spot_check(
    snapshot: &Snapshot,
    gpu: &Gpu,
    id: NodeId,
    seed: u64,
) -> Result<SpotCheck, GpuError> {
    let mut check = snapshot.spot_check(gpu, id, seed)?;
    let node = snapshot.graph.node(id).expect("it has been checked");
    if !check.passed && may_sum_in_f16(&node.kernel, snapshot.graph.precision) {
        let read = |id| snapshot.value(id).read(gpu);
        check.passed = is_right_in_f16(&node.op, &read(node.inputs[0])?, &read(id)?);
    }
    Ok(check)
}

/// Whether nothing but the rounding of f16 is amiss in what a kernel `got`.
pub fn is_right_in_f16(op: &Op, input: &Tensor, got: &Tensor) -> bool {
    verdict(op, input, got).is_some_and(|it| matches!(it, Verdict::Match) || is_rounding(&it))
}

pub(super) fn is_rounding(verdict: &Verdict) -> bool {
    match verdict {
        Verdict::Rounding(arithmetic) => arithmetic.is_within_f16(),
        _ => *verdict == Verdict::Unknown(Clue::TooPlain),
    }
}

pub(super) fn verdict(op: &Op, input: &Tensor, got: &Tensor) -> Option<Verdict> {
    let dump = Dump::Values(got.values().to_vec());
    Some(diagnose::diagnose(&dump, input, op, Some(&Layout::known("nchw"))).ok()?.verdict)
}
