//! Runs every picture of a folder or a video through a scene's layers, in bounded memory.
//!
//! Three things happen at once: other threads decode pictures, the caller's thread keeps the GPU
//! supplied with batches, and one more unpacks the results and hands them over.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use anyhow::{Context, Result};

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Fetched, Queued, RunMode};
use crate::compute::gpu::Gpu;
use crate::compute::graph::{Graph, NodeId};
use crate::compute::kernel::Target;
use crate::math::budget::packed_bytes;
use crate::math::tensor::{Array, Frame, Index, Precision, Shape, Tensor};
use crate::model::network::{Network, Results};
use crate::model::scene::Scene;
use crate::source::{Label, Pictures};

const LARGEST_BATCH: usize = 64;
/// The most bytes of results that a batch of several pictures brings back.
const MOST_RESULTS: usize = 1 << 26;
/// Work of this many of the window's frames repays compiling every layer for its own shape.
const FRAMES_TO_SPECIALISE: usize = 40;

pub struct Stream<'a> {
    pub scene: &'a Scene,
    /// By their positions in the scene's network.
    pub layers: &'a [usize],
    /// With none, the reference computes every layer.
    pub gpu: Option<Arc<Gpu>>,
}

pub enum Streamed {
    /// Each layer in the model's own order of axes. Those of a folder or a video have one row for
    /// each of `pictures`, along a new first axis if their own does not count images. `frames`
    /// are what went in.
    Results { pictures: Vec<Label>, layers: Vec<Array>, frames: Vec<Frame> },
    /// Why a picture was left out.
    Skipped(String),
    /// A choice that was made in reading.
    Note(String),
}

/// The scene's graph for frames of one shape.
struct Lowered {
    shape: Shape,
    /// For one frame.
    network: Network,
    /// How many frames `graph` takes at once, and how many it would be best to.
    frames: usize,
    best: usize,
    graph: Arc<Graph>,
    nodes: Vec<NodeId>,
    /// Of each layer, for one frame.
    dims: Vec<Vec<usize>>,
}

/// The pictures of a batch, which may have been filled up with copies.
struct Rows {
    labels: Vec<Label>,
    frames: Vec<Frame>,
    /// In each frame.
    images: usize,
    dims: Vec<Vec<usize>>,
}

enum Message {
    Fetched(Rows, Vec<Fetched>),
    Ready(Streamed),
}

struct Runner<'a> {
    stream: &'a Stream<'a>,
    engine: Option<Engine>,
    length: usize,
    is_sequence: bool,
    lowered: Option<Lowered>,
    waiting: Vec<(Label, Frame)>,
    in_flight: Option<(Rows, Queued)>,
    sender: SyncSender<Message>,
    progress: &'a Progress<'a>,
}

impl Stream<'_> {
    /// Gives `take` the results in order, on another thread. An error of its own ends the stream.
    pub fn run(
        &self,
        progress: &Progress,
        mut take: impl FnMut(Streamed) -> Result<()> + Send,
    ) -> Result<()> {
        let pictures = Pictures::open(&self.scene.source, self.scene.feed_options())?;
        let is_sequence = self.scene.source.is_sequence() || pictures.length > 1;
        let (sender, messages) = mpsc::sync_channel(2);
        std::thread::scope(|scope| {
            let gpu = self.gpu.as_deref();
            let taker = scope.spawn(move || {
                messages.into_iter().try_for_each(|message| match message {
                    Message::Ready(item) => take(item),
                    Message::Fetched(rows, results) => {
                        let gpu = gpu.expect("it ran on one");
                        let tensors = results.into_iter().map(|result| result.into_tensor(gpu));
                        take(rows.results(tensors.collect::<Result<_, _>>()?, is_sequence))
                    }
                })
            });
            let runner = Runner {
                stream: self,
                engine: self.gpu.clone().map(|gpu| Engine::new(gpu, RunMode::Once)),
                length: pictures.length,
                is_sequence,
                lowered: None,
                waiting: Vec::new(),
                in_flight: None,
                sender,
                progress,
            };
            let ran = runner.run(pictures);
            // The taker's error is why the runner could not go on.
            taker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(ran)
        })
    }

    fn network(&self, shape: Shape) -> Result<Network> {
        Ok(self.scene.lower(shape)?.complete()?.network)
    }

    fn lower(&self, shape: Shape, target: Option<&Target>, length: usize) -> Result<Lowered> {
        let network = self.network(shape)?;
        let Results { graph, nodes, dims } = network.results(self.layers)?;
        // A user's kernel runs the very layer that it was checked on.
        let can_stack = shape.n == 1
            && dims.iter().all(|dims| dims.first() == Some(&1))
            && graph.nodes().all(|(_, node)| node.kernel.is_auto());
        let best = target.filter(|_| can_stack).map_or(1, |it| best_batch(&graph, &nodes, it));
        let (best, graph) = (best.min(length.max(1)), Arc::new(graph));
        Ok(Lowered { shape, network, frames: 1, best, graph, nodes, dims })
    }

    /// For a batch of `frames`, if the graph keeps them apart.
    fn widen(&self, lowered: &Lowered, frames: usize) -> Option<Results> {
        let network = self.network(Shape { n: frames, ..lowered.shape }).ok()?;
        network.is_another_batch_of(&lowered.network).then(|| network.results(self.layers).ok())?
    }
}

impl Runner<'_> {
    fn run(mut self, mut pictures: Pictures) -> Result<()> {
        let mut last_note = pictures.note.take();
        if let Some(note) = last_note.clone() {
            self.send(Streamed::Note(note))?;
        }
        let (mut count, painted) = (0, self.stream.scene.painter());
        for (label, reading) in &mut pictures {
            self.report(count, self.length.max(count + 1))?;
            count += 1;
            match reading {
                Err(error) => self.send(Streamed::Skipped(error.to_string()))?,
                Ok(reading) => {
                    if let Some(note) = reading.note.filter(|it| last_note.as_ref() != Some(it)) {
                        self.send(Streamed::Note(format!("{}: {note}", label.name)))?;
                        last_note = Some(note);
                    }
                    self.add(label, painted(reading.frame))?;
                }
            }
        }
        self.start_waiting()?;
        self.finish_in_flight()?;
        if let Some(note) = pictures.shortfall() {
            self.send(Streamed::Note(format!("{}: {note}", self.stream.scene.source.title())))?;
        }
        self.report(count, count)
    }

    fn report(&self, done: usize, all: usize) -> Result<()> {
        let share = done as f32 / all.max(1) as f32;
        Ok(self.progress.report_stage(format_args!("{done} of {all}"), share)?)
    }

    fn add(&mut self, label: Label, frame: Frame) -> Result<()> {
        let frame = self.in_colour_like_the_rest(frame);
        if self.lowered.as_ref().is_none_or(|lowered| lowered.shape != frame.shape()) {
            let target = self.engine.as_ref().map(|engine| &engine.target);
            let lowered = match self.stream.lower(frame.shape(), target, self.length) {
                Ok(lowered) => lowered,
                Err(why) => {
                    return self.send(Streamed::Skipped(format!("{}: {why:#}", label.name)));
                }
            };
            self.start_waiting()?;
            self.finish_in_flight()?;
            self.lowered = Some(lowered);
            if let Some(engine) = &mut self.engine {
                engine.run_mode = RunMode::Once;
            }
        }
        if let Some(Err(why)) = self.lowered.as_ref().map(|it| it.network.check_bytes(&frame)) {
            return self.send(Streamed::Skipped(format!("{}: {why}", label.name)));
        }
        self.waiting.push((label, frame));
        if self.lowered.as_ref().is_some_and(|lowered| self.waiting.len() >= lowered.best) {
            self.start_waiting()?;
        }
        Ok(())
    }

    /// A model takes grey as colour anyway, and so a grey photo need not end a batch.
    fn in_colour_like_the_rest(&self, frame: Frame) -> Frame {
        let colour = Shape { c: 3, ..frame.shape() };
        let suits = |it: &Lowered| it.network.normalises && it.shape == colour;
        if frame.shape().c != 1 || !self.lowered.as_ref().is_some_and(suits) {
            return frame;
        }
        let grey = frame.to_tensor();
        Tensor::from_fn(colour, |at| grey[Index { c: 0, ..at }]).into()
    }

    fn start_waiting(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let Some(lowered) = &mut self.lowered else { return Ok(()) };
        if waiting.len() > lowered.frames {
            match self.stream.widen(lowered, waiting.len()) {
                Some(Results { graph, nodes, .. }) => {
                    (lowered.graph, lowered.nodes) = (Arc::new(graph), nodes);
                    lowered.frames = waiting.len();
                }
                None => lowered.best = lowered.frames,
            }
        }
        let frames = lowered.frames;
        waiting.chunks(frames).try_for_each(|batch| self.start(batch))
    }

    fn start(&mut self, batch: &[(Label, Frame)]) -> Result<()> {
        let lowered = self.lowered.as_ref().expect("pictures wait for a graph");
        let (labels, mut frames): (Vec<_>, Vec<_>) = batch.iter().cloned().unzip();
        let (images, dims) = (lowered.shape.n, lowered.dims.clone());
        let rows = Rows { labels, frames: frames.clone(), images, dims };
        // The last batch is filled up, which is quicker than compiling for another size.
        frames.resize(lowered.frames, frames[0].clone());
        let within = Progress::watched(|_| self.progress.check().is_ok());
        let Some(engine) = &mut self.engine else {
            let compute = |&node: &NodeId| {
                lowered.graph.up_to(node).reference(frames[0].clone().into_tensor(), &within)
            };
            let tensors = lowered.nodes.iter().map(compute).collect::<Result<_, _>>()?;
            return self.send(rows.results(tensors, self.is_sequence));
        };
        let work = lowered.graph.operations().saturating_mul(self.length / lowered.frames);
        let repays = lowered.frames == lowered.best
            && work > FRAMES_TO_SPECIALISE * engine.target.operations_per_frame();
        // Only a graph that has run before is likely to run again, unless it is a full batch's.
        if repays
            && engine.run_mode == RunMode::Once
            && (lowered.frames > 1 || self.in_flight.is_some())
        {
            engine.run_mode = RunMode::Benchmark { repeats: 1 };
            engine.prepare(&lowered.graph)?;
        }
        let queued = engine.queue(&lowered.graph, &frames, &lowered.nodes, &within)?;
        drop(within);
        self.finish_in_flight()?;
        self.in_flight = Some((rows, queued));
        Ok(())
    }

    fn finish_in_flight(&mut self) -> Result<()> {
        let (Some((rows, queued)), Some(engine)) = (self.in_flight.take(), &mut self.engine) else {
            return Ok(());
        };
        let message = Message::Fetched(rows, engine.collect(queued)?);
        self.sender.send(message).ok().context("nothing takes the results")
    }

    fn send(&self, item: Streamed) -> Result<()> {
        self.sender.send(Message::Ready(item)).ok().context("nothing takes the results")
    }
}

impl Rows {
    fn results(self, tensors: Vec<Tensor>, is_sequence: bool) -> Streamed {
        let Self { labels, frames, images, dims } = self;
        let counts_images = dims.iter().all(|dims| dims.first() == Some(&images));
        let rows_each = if counts_images { images } else { 1 };
        let array = |(tensor, mut dims): (Tensor, Vec<usize>)| {
            if is_sequence {
                match dims.first() == Some(&rows_each) {
                    true => dims[0] *= labels.len(),
                    false => dims.insert(0, labels.len()),
                }
            }
            let mut values = tensor.into_values();
            values.truncate(dims.iter().product());
            Array::real(dims, values)
        };
        let layers = tensors.into_iter().zip(dims).map(array).collect();
        let pictures = labels.into_iter().flat_map(|label| std::iter::repeat_n(label, rows_each));
        Streamed::Results { pictures: pictures.collect(), layers, frames }
    }
}

/// Enough frames to keep the device busy, while two such batches take little of its memory.
fn best_batch(graph: &Graph, results: &[NodeId], target: &Target) -> usize {
    let bytes = |id: NodeId| packed_bytes(graph.shape(id), Precision::F32);
    let all = || (0..=graph.last().0).map(NodeId).map(bytes);
    let limits = [
        3 * target.operations_per_frame() / graph.operations().max(1),
        target.memory_budget / 8 / all().sum::<usize>(),
        target.max_binding / all().max().unwrap_or(1),
        MOST_RESULTS / results.iter().copied().map(bytes).sum::<usize>().max(1),
    ];
    1 << limits.into_iter().fold(LARGEST_BATCH, usize::min).max(1).ilog2()
}
