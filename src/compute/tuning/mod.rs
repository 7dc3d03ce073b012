//! Finds each convolution's fastest method by timing a few on the device itself.

mod race;
mod tuner;

use std::cmp::Reverse;
use std::sync::Arc;

use race::MethodRace;
pub use tuner::Tuner;

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, EngineError, Job, RunMode};
use crate::compute::gpu::{Gpu, LayerKind};
use crate::compute::graph::Graph;
use crate::compute::kernel::{Candidates, Class, Kernel, Method, Target};
use crate::math::conv::Conv;
use crate::math::op::Op;
use crate::math::tensor::{Precision, Tensor};

/// After the first methods, the times that those near the best so far are tried.
const ROUNDS: usize = 2;

/// The convolutions of `graph` that have no winner yet, the longest first. A driver on the CPU has
/// none: it compiles far more slowly than a better tile could repay.
pub fn untuned(gpu: &Gpu, target: &Target, graph: &Graph) -> Vec<Conv> {
    let nodes = graph.nodes().filter(|(_, node)| node.kernel.is_auto());
    let mut convs: Vec<_> = nodes.filter_map(|(_, node)| node.op.conv()).collect();
    convs.retain(|conv| {
        target.class != Class::Software
            && gpu.winners.get(LayerKind::new(conv, graph.precision, target)).is_none()
    });
    convs.sort_by_key(|conv| Reverse(conv.macs()));
    convs.into_iter().cloned().collect()
}

/// Gives every convolution of `graph` a winner.
pub fn tune_graph(gpu: &Arc<Gpu>, target: &Target, graph: &Graph) -> Result<(), EngineError> {
    for conv in untuned(gpu, target, graph) {
        tune(gpu, target, &conv, graph.precision, &Progress::default())?;
    }
    Ok(())
}

/// The winner for layers of this kind, which is found and kept if there is none yet.
pub fn tune(
    gpu: &Arc<Gpu>,
    target: &Target,
    conv: &Conv,
    precision: Precision,
    progress: &Progress,
) -> Result<Method, EngineError> {
    let kind = LayerKind::new(conv, precision, target);
    if let Some(winner) = gpu.winners.get(kind) {
        return Ok(winner);
    }
    let matrices = target.matrices.filter(|_| kind.may_use_matrices);
    let target = &Target { matrices, ..target.clone() };
    let by_rule = Candidates { conv, precision, target }.by_rule();
    // A driver can fail on a method so badly that the device is lost. It must not in every launch.
    gpu.winners.set_for_next_launch(kind, Some(by_rule));
    let found = sample(conv, target).map_or(Ok(None), |conv| {
        search(gpu, Candidates { conv: &conv, precision, target }, progress)
    });
    if found.is_err() && !gpu.is_lost() {
        gpu.winners.set_for_next_launch(kind, None);
    }
    let winner = found?.unwrap_or(by_rule);
    log::debug!("{winner} won for {} filters on {}", conv.weights().shape(), conv.input());
    gpu.winners.keep(kind, winner);
    Ok(winner)
}

/// The fastest method that was tried and that gives right values on this device.
fn search(
    gpu: &Arc<Gpu>,
    layer: Candidates,
    progress: &Progress,
) -> Result<Option<Method>, EngineError> {
    let mut race = MethodRace::new(gpu, layer, progress);
    let (mut ranking, mut entrants) = (Vec::new(), layer.first());
    for _ in 0..=ROUNDS {
        ranking.splice(..0, race.run(&entrants)?);
        let Some(&best) = ranking.first() else { break };
        entrants = layer.near(best, &ranking);
        if entrants.is_empty() {
            break;
        }
        // The best so far runs again beside them, since a GPU's clocks change.
        entrants.insert(0, best);
    }
    for method in ranking {
        if is_right(gpu, layer, method, progress)? {
            race.finish(method);
            return Ok(Some(method));
        }
        log::warn!("this driver gives wrong values with the tile {method}, so it is not used");
    }
    Ok(None)
}

fn is_right(
    gpu: &Arc<Gpu>,
    Candidates { conv, precision, target }: Candidates,
    method: Method,
    progress: &Progress,
) -> Result<bool, EngineError> {
    let mut engine = Engine::new(gpu.clone(), RunMode::Benchmark { repeats: 1 });
    engine.target = Target { method: Some(method), ..target.clone() };
    let graph = Graph::single(Op::Conv(conv.clone()), Kernel::Auto, precision);
    let id = graph.last();
    // Inspecting poisons the output first, so that an element left unwritten shows.
    let job = Job { inspect: Some(id), ..Job::new(graph, Tensor::random(conv.input(), 0)) };
    let snapshot = engine.run_with(&job, progress)?;
    Ok(gpu.scoped(|| snapshot.spot_check(gpu, id, 0))?.passed)
}

/// The top of the layer, with random weights: as much as keeps the device busy for half a frame,
/// so that the window's own work never waits long behind it. `None` if even one row is more.
fn sample(conv: &Conv, target: &Target) -> Option<Conv> {
    let (most_operations, output) = (target.operations_per_frame() / 2, conv.output());
    let (mut images, mut rows) = (output.n, output.h);
    let mut sample = conv.with_random_weights();
    sample.has_residual = false;
    sample.gate = None;
    // Moving a value counts as 500 operations, which also bounds the memory that a sample takes.
    while sample.macs().max(500 * (sample.input().count() + sample.output().count()))
        > most_operations
    {
        match (images, rows) {
            (1, 1) => return None,
            (1, _) => rows = rows.div_ceil(2),
            _ => images = images.div_ceil(2),
        }
        sample = sample.with_geometry(conv.geometry().band(images, 0..rows).0);
    }
    Some(sample)
}
