//! Tunes the window's layers on a thread of its own, while nothing is being changed.

use std::sync::Arc;

use super::{tune, untuned};
use crate::base::progress::Progress;
use crate::base::worker::{Mailbox, Worker};
use crate::compute::gpu::{Gpu, LayerKind};
use crate::compute::graph::Graph;
use crate::compute::kernel::Target;

/// On a still picture, a layer that takes under this share of a frame keeps nobody waiting.
const SLIGHT_SHARE: usize = 20;

pub struct Tuner {
    worker: Worker<Option<TuningRequest>, ()>,
    requested: Option<TuningRequest>,
    target: Target,
}

#[derive(Clone)]
struct TuningRequest {
    graphs: Vec<Arc<Graph>>,
    is_moving: bool,
}

impl Tuner {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        let target = gpu.target.clone();
        let work = move |request: Option<TuningRequest>,
                         mailbox: &Mailbox<Option<TuningRequest>, ()>| {
            let (TuningRequest { graphs, is_moving }, target) = (request?, &gpu.target);
            let least = if is_moving { 0 } else { target.operations_per_frame() / SLIGHT_SHARE };
            let progress = Progress::watched(|_| !mailbox.should_stop(|_| true));
            for graph in &graphs {
                for conv in untuned(&gpu, target, graph).iter().filter(|conv| conv.macs() >= least)
                {
                    progress.check().ok()?;
                    // In the shared pool, compiling would hold up the packing of a slider's weights.
                    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().ok()?;
                    // After a failure, the layer just keeps the rule's tile.
                    drop(pool.install(|| tune(&gpu, target, conv, graph.precision, &progress)));
                }
            }
            None
        };
        Self { worker: Worker::spawn("tuner", || (), work), requested: None, target }
    }

    /// Starts on some graphs in turn, unless it has. `is_moving` is whether frames follow one another.
    pub fn follow(&mut self, graphs: &[Arc<Graph>], is_moving: bool) {
        // Each frame has a graph of its own, but with the same layers.
        let kinds = |graph: &Graph| {
            let nodes = graph.nodes().filter(|(_, node)| node.kernel.is_auto());
            let convs = nodes.filter_map(|(_, node)| node.op.conv());
            convs
                .map(|conv| LayerKind::new(conv, graph.precision, &self.target))
                .collect::<Vec<_>>()
        };
        let is_alike =
            |(a, b): (&Arc<Graph>, &Arc<Graph>)| Arc::ptr_eq(a, b) || kinds(a) == kinds(b);
        let is_same = |request: &TuningRequest| {
            (request.is_moving, request.graphs.len()) == (is_moving, graphs.len())
                && request.graphs.iter().zip(graphs).all(is_alike)
        };
        if !self.requested.as_ref().is_some_and(is_same) {
            self.requested = Some(TuningRequest { graphs: graphs.into(), is_moving });
            self.worker.send(self.requested.clone());
        }
    }

    /// Leaves the device to others, once the one short run or the one shader in hand is done.
    pub fn pause(&mut self) {
        if self.requested.take().is_some() {
            self.worker.send(None);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.worker.is_busy()
    }
}
