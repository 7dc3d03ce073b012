//! How much work goes into one submission. Systems reset a GPU that is busy for two seconds.

use super::Settings;
use crate::compute::kernel::{Kernel, Target};
use crate::math::op::{GlueKind, Op};
use crate::math::tensor::Shape;

// Costs are counted in multiply-adds of the tuned dense convolution. The ratios are an H100's.
/// A value that is read or written once, at the speed of memory.
const MOVED_VALUE: usize = 32;
/// A tap of a pool, or of a depthwise or grouped filter: its load serves few sums.
const UNSHARED_TERM: usize = 8;
/// A term of a classic kernel or a user's.
const UNTUNED_TERM: usize = 16;
/// One turn of a loop that waits for memory, however few invocations there are to wait.
const SERIAL_TERM: usize = 60_000;

/// Work that cannot be cut may be this many times a submission's usual cost.
const MOST_OVERLOAD: usize = 5;

/// The share of one submission that `op` takes.
pub(super) fn share(kernel: &Kernel, op: &Op, settings: Settings) -> f64 {
    let of_operations = op.operations() as f64 / settings.max_operations as f64;
    of_operations.max(cost(kernel, op) as f64 / settings.target.max_cost as f64)
}

pub(super) fn needs_bands(kernel: &Kernel, op: &Op, settings: Settings) -> bool {
    match kernel.path() {
        // A user's kernel sees the layer as it is, for as long as that is safe.
        Some(_) => risks_a_reset(kernel, op, 1, settings.target),
        None => share(kernel, op, settings) > 1.0,
    }
}

/// Whether one of the `passes` that run `op` is too long even for a submission of its own.
pub(super) fn risks_a_reset(kernel: &Kernel, op: &Op, passes: usize, target: &Target) -> bool {
    // The first pass of a tuned kernel does nearly all its work.
    let sharing = if *kernel == Kernel::Auto { 1 } else { passes.max(1) };
    cost(kernel, op) / sharing > target.max_cost.saturating_mul(MOST_OVERLOAD)
}

/// Spare lanes cost as much as real ones, and so do the spare rows of a tuned convolution's tile.
fn cost(kernel: &Kernel, op: &Op) -> usize {
    let is_tuned = *kernel == Kernel::Auto;
    let output = op.output();
    let rows = if is_tuned && op.conv().is_some() { output.h.max(4) } else { output.h };
    let lanes = Shape { c: 4 * output.quads(), h: rows, ..output }.count();
    let (terms, term_cost) = match op {
        Op::Conv(conv) if conv.groups() == 1 => {
            (4 * conv.input().quads() * conv.geometry().tap_count(), 1)
        }
        Op::Conv(_) | Op::Pool(..) | Op::MaxTaps(_) | Op::Unpool(_) => (op.reads(), UNSHARED_TERM),
        Op::Patches(_) => (1, MOVED_VALUE),
        Op::Glue(glue) if matches!(glue.kind, GlueKind::MatMul(_) | GlueKind::Indexed(_)) => {
            (op.reads(), UNSHARED_TERM)
        }
        Op::Glue(_) => (op.reads(), MOVED_VALUE),
    };
    let all_lanes = match is_tuned {
        true => lanes.saturating_mul(term_cost),
        false => lanes.saturating_mul(term_cost.max(UNTUNED_TERM)).max(SERIAL_TERM),
    };
    all_lanes.saturating_mul(terms).saturating_add(lanes.saturating_mul(MOVED_VALUE))
}
