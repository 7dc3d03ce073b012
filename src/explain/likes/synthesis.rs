//! Makes the picture that raises a map most, by gradient ascent from faint noise.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Footprint;
use super::ascent::{Ascent, drawing};
use super::spectrum::{Sampling, frequency_weights};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, RunMode, Value};
use crate::compute::graph::{Graph, NodeId};
use crate::compute::tuning::tune_graph;
use crate::explain::{ExplainError, Forward, Target, batched};
use crate::math::budget::packed_bytes;
use crate::math::op::{Elementwise, Function, GlueKind};
use crate::math::tensor::{Frame, Index, Rgb8, Shape, Tensor};
use crate::model::scene::{Scene, SceneGraph};

pub const USUAL_STEPS: usize = 128;
/// The root mean squares of the first and the last step, and of the noise that they start from.
const STRIDES: [f32; 2] = [0.2, 0.04];
const NOISE: f32 = 0.05;
/// With no priors a pattern comes out at once, and smaller steps keep it off the sigmoid's ends.
const PLAIN_SHARE: f32 = 0.1;
/// The most that a step scales the picture by, and one side against the other.
const SCALING: [f64; 2] = [0.1, 0.03];
/// A batch is at most this many frames' work: a whole layer on a GPU, and a few maps on a CPU.
const FRAMES_IN_A_BATCH: usize = 20;
/// Work of this many frames repays compiling every layer for its own shape.
const FRAMES_TO_SPECIALISE: usize = 40;
const LARGEST_SIDE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub steps: usize,
    pub seed: u64,
    /// `None` for as much as one pixel of the layer takes in.
    pub size: Option<[usize; 2]>,
}

pub struct Synthesis {
    engine: Engine,
    /// Has plans of its own, for the graph that draws the pictures.
    painter: Engine,
    recipe: Recipe,
    /// For one picture. It ends with the layer.
    network: Graph,
    footprint: Footprint,
    /// The last batch's graph.
    ascent: Option<Ascent>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { steps: USUAL_STEPS, seed: 0, size: None }
    }
}

impl Synthesis {
    /// For `layer` of a scene whose frames have the shape `frame`.
    pub fn new(
        engine: Engine,
        scene: &Scene,
        frame: Shape,
        layer: usize,
        recipe: Recipe,
    ) -> Result<Self> {
        let frame = Shape { n: 1, ..frame };
        let own = up_to_the_sums(scene.lower(frame)?.complete()?, layer)?;
        let channels = own.shape(own.last()).c;
        let at_size = |[h, w]: [usize; 2]| {
            let graph = up_to_the_sums(scene.lower_at_any_size(Shape { h, w, ..frame })?, layer)?;
            ensure!(graph.shape(graph.last()).c == channels, "the layer has other maps then");
            Ok(graph)
        };
        let mut network = match recipe.size {
            Some([h, w]) => {
                ensure!(h.max(w) <= LARGEST_SIDE, "a side may be at most {LARGEST_SIDE}");
                at_size([h, w]).map_err(|why| why.context(format!("it cannot run at {h}×{w}")))?
            }
            None => {
                let Footprint { size, step, is_deep, .. } = Footprint::new(&own, own.last());
                // With a margin, some pixel's field lies wholly inside.
                let margin = |axis: usize| if is_deep { 0 } else { 2 * step[axis].ceil() as usize };
                let sides = [frame.h, frame.w];
                let sizes = [1, 32].map(|multiple| {
                    [0, 1].map(|i| (size[i] + margin(i)).next_multiple_of(multiple).min(sides[i]))
                });
                sizes.into_iter().find_map(|size| at_size(size).ok()).unwrap_or(own)
            }
        };
        let Shape { h, w, .. } = network.shape(NodeId::INPUT);
        ensure!(h.max(w) <= 4 * LARGEST_SIDE, "its picture would be {h}×{w}, which is too large");
        network.precision = scene.precision;
        let footprint = Footprint::new(&network, network.last());
        ensure!(
            recipe.size.is_none() || footprint.is_deep,
            "this layer's picture is its receptive field, and can have no other size"
        );
        let painter = Engine::new(engine.gpu().clone(), RunMode::Once);
        Ok(Self { engine, painter, recipe, network, footprint, ascent: None })
    }

    pub fn maps(&self) -> usize {
        self.network.shape(self.network.last()).c
    }

    /// The most maps that [`Self::run`] takes at once.
    pub fn batch(&self) -> usize {
        let (graph, target) = (&self.network, &self.engine.target);
        if graph.shape(graph.last()).n != 1 || batched(graph, 2).is_none() {
            return 1;
        }
        let work = 2 * graph.operations();
        let bytes = |id| packed_bytes(graph.shape(NodeId(id)), graph.precision);
        // Two steps are queued at once, and each has the gradients too.
        let memory = (0..=graph.last().0).map(bytes).sum::<usize>() + 5 * bytes(0);
        let by_work = FRAMES_IN_A_BATCH * target.operations_per_frame() / work.max(1);
        1 << by_work.min(target.memory_budget / 8 / memory).clamp(1, 512).ilog2()
    }

    /// Finds the fastest method for each layer of a batch of `images`, which the device then keeps.
    pub fn tune(&mut self, images: usize) -> Result<()> {
        let ascent = self.ascent_for(images)?;
        Ok(tune_graph(self.engine.gpu(), &self.engine.target, &ascent.graph)?)
    }

    /// A picture for each of `maps`, which depends on no other of the batch. After each step,
    /// `wants_glimpse` may ask for the pictures so far to be given to `glimpse`.
    pub fn run(
        &mut self,
        maps: &[usize],
        progress: &Progress,
        mut wants_glimpse: impl FnMut() -> bool,
        mut glimpse: impl FnMut(Vec<Rgb8>),
    ) -> Result<Vec<Rgb8>> {
        let shape = self.network.shape(self.network.last());
        if let Some(&map) = maps.iter().find(|&&map| map >= shape.c) {
            return Err(ExplainError::NoMap { map, shape }.into());
        }
        // A few idle images cost less than compiling for another size.
        let suits = |it: &mut Ascent| {
            (maps.len()..2 * maps.len()).contains(&it.graph.shape(NodeId::INPUT).n)
        };
        let mut ascent = match self.ascent.take_if(suits) {
            Some(ascent) => ascent,
            None => self.prepared(maps.len())?,
        };
        ascent.aim(maps);
        let shape = ascent.graph.shape(NodeId::INPUT);
        let start = Job::new(ascent.graph.up_to(NodeId::INPUT), self.noise(shape, maps));
        let mut spectra = self.painter.run(&start)?.value(NodeId::INPUT).clone();

        let (mut rng, mut in_flight) = (fastrand::Rng::with_seed(self.recipe.seed), None);
        let within = Progress::watched(|_| progress.check().is_ok());
        for step in 0..self.recipe.steps {
            let done = step as f32 / self.recipe.steps as f32;
            progress.report(done)?;
            let size = STRIDES[0] + done * (STRIDES[1] - STRIDES[0]);
            let graph = match self.footprint.is_deep {
                true => ascent.step(size, self.jitter(&mut rng)),
                false => ascent.step(PLAIN_SHARE * size, [Sampling::PLAIN; 2]),
            };
            let (next, queued) = self.engine.queue_on(&graph, &spectra, &within)?;
            if let Some(earlier) = in_flight.replace(queued) {
                self.engine.collect(earlier)?;
            }
            spectra = next;
            if wants_glimpse() {
                glimpse(self.pictures(&spectra, maps.len())?);
            }
        }
        if let Some(last) = in_flight {
            self.engine.collect(last)?;
        }
        self.ascent = Some(ascent);
        self.pictures(&spectra, maps.len())
    }

    /// With its shaders compiled, if its work repays that.
    fn prepared(&mut self, images: usize) -> Result<Ascent> {
        let ascent = self.ascent_for(images)?;
        let work = ascent.graph.operations().saturating_mul(self.recipe.steps);
        if work > FRAMES_TO_SPECIALISE * self.engine.target.operations_per_frame() {
            let specialised = RunMode::Benchmark { repeats: 1 };
            let usual = std::mem::replace(&mut self.engine.run_mode, specialised);
            let prepared = self.engine.prepare(&ascent.graph);
            // The window's submissions must stay short, and it uses whatever has been compiled.
            if usual == RunMode::Interactive {
                self.engine.run_mode = usual;
            }
            prepared?;
        }
        Ok(ascent)
    }

    fn ascent_for(&self, images: usize) -> Result<Ascent> {
        ensure!((1..=self.batch()).contains(&images), "{images} maps do not make one batch");
        let network = batched(&self.network, images).expect("a batch keeps its images apart");
        let shape = Shape { n: 1, c: 1, ..network.shape(network.last()) };
        // A deep map's border answers to the padding more than to the picture.
        let is_inside = |at: usize, len: usize| len < 4 || (1..len - 1).contains(&at);
        let middle = self.middle();
        let pixels = Tensor::from_fn(shape, |Index { y, x, .. }| match self.footprint.is_deep {
            true => f32::from(is_inside(y, shape.h) && is_inside(x, shape.w)),
            false => f32::from([y, x] == middle),
        });
        Ok(Ascent::new(&network, pixels, self.footprint.is_deep)?)
    }

    /// The layer's pixel over the middle of the picture.
    fn middle(&self) -> [usize; 2] {
        let Shape { h, w, .. } = self.network.shape(NodeId::INPUT);
        self.network.centred_on(self.network.last(), h / 2, w / 2)
    }

    /// Each map has noise of its own.
    fn noise(&self, shape: Shape, maps: &[usize]) -> Tensor {
        let weights = frequency_weights(shape);
        let squares = weights.values().iter().map(|weight| weight * weight).sum::<f32>();
        let share = if self.footprint.is_deep { 1.0 } else { PLAIN_SHARE };
        let scale = share * NOISE * (3.0 * shape.area() as f32 / squares).sqrt();
        let mut values = Vec::with_capacity(shape.count());
        for &map in maps {
            let seed = self.recipe.seed.wrapping_add((map as u64 + 1) << 32);
            let noise = Tensor::random(Shape { n: 1, ..shape }, seed).into_values();
            let weighted = noise.iter().zip(weights.values().iter().cycle());
            values.extend(weighted.map(|(noise, weight)| scale * weight * noise));
        }
        values.resize(shape.count(), 0.0);
        Tensor::new(shape, values)
    }

    /// A shift of up to half the layer's step either way, so that its grid leaves no trace.
    fn jitter(&self, rng: &mut fastrand::Rng) -> [Sampling; 2] {
        let Shape { h, w, .. } = self.network.shape(NodeId::INPUT);
        let mut within = |most: f64| most * (2.0 * rng.f64() - 1.0);
        let both = 1.0 + within(SCALING[0]);
        [(0, h), (1, w)].map(|(axis, len)| {
            let most = (f64::from(self.footprint.step[axis]) / 2.0).max(2.0).min(len as f64 / 12.0);
            Sampling { shift: within(most), scale: both * (1.0 + within(SCALING[1])) }
        })
    }

    fn pictures(&mut self, spectra: &Arc<Value>, count: usize) -> Result<Vec<Rgb8>> {
        let (gpu, graph) = (self.painter.gpu().clone(), drawing(spectra.shape(), &self.network));
        let drawn = gpu.scoped(|| anyhow::Ok(self.painter.run_on(&graph, spectra)?.read(&gpu)?))?;
        ensure!(
            drawn.values().iter().all(|value| value.is_finite()),
            "the layer's gradient is NaN or infinite in {}",
            graph.precision
        );
        if self.footprint.is_deep {
            return Ok((0..count).map(|image| Rgb8::of(&drawn, image)).collect());
        }
        let (frame, middle) = (Frame::from(drawn), self.middle());
        Ok((0..count)
            .map(|image| self.footprint.patch(&frame, image, middle, usize::MAX))
            .collect())
    }
}

/// The graph of `layer` alone. Its activation is left out, since a map that is zero at first would
/// have no gradient; so is the rounding of a picture to bytes. Every activation rises with a large sum.
fn up_to_the_sums(scene: SceneGraph, layer: usize) -> Result<Graph> {
    let target = Target::Map { layer, map: 0, at: None, before_activation: true };
    let forward = Forward::new(&Arc::new(scene), target, &[], None)?;
    let mut graph = forward.graph.up_to(forward.target);
    for id in (1..=forward.node_of(0).map_or(0, |input| input.0)).map(NodeId) {
        let op = &mut graph.node_mut(id).op;
        if let Some(GlueKind::Elementwise(own)) = op.glue()
            && matches!(own.function, Function::Floor | Function::Round)
        {
            *op = GlueKind::Elementwise(Elementwise { function: Function::Copy, ..own.clone() })
                .into();
        }
    }
    Ok(graph)
}
