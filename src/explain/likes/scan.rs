//! Runs a folder or a video through a layer, and collects each map's best patches.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Best, Footprint, Sighting, kept};
use crate::base::cache::Cache;
use crate::base::progress::Progress;
use crate::compute::gpu::Gpu;
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Array, Frame, Shape, TensorType};
use crate::model::evaluation::{Stream, Streamed};
use crate::model::scene::Scene;
use crate::source::Pictures;

/// Of the notes and of the files that were left out, only the first are kept.
const MOST_NOTES: usize = 100;

pub struct Scan<'a> {
    /// Its source is what is scanned.
    pub scene: &'a Scene,
    /// By its position in the scene's network.
    pub layer: usize,
    pub most_hits: usize,
    pub gpu: Arc<Gpu>,
    /// The folder in which finished scans are kept.
    pub cache: PathBuf,
}

/// How the layer's results for frames of one shape become maps.
struct MapReader {
    input: Shape,
    ty: TensorType,
    grid: Option<Op>,
    footprint: Footprint,
}

impl Scan<'_> {
    /// `glimpse` sees the result so far after each batch, on another thread.
    pub fn run(&self, progress: &Progress, mut glimpse: impl FnMut(&Best) + Send) -> Result<Best> {
        let shape = self.first_shape()?;
        let cache = Cache::new(self.cache.join("scans"), env!("CARGO_PKG_VERSION"));
        let key = self.key(shape);
        if let Some(best) = key.as_ref().and_then(|key| kept::decode(&cache.get(key)?)) {
            return Ok(best);
        }

        let mut reader = self.reader(shape)?;
        let maps = reader.grid.as_ref().map_or(reader.ty.shape(), Op::output).c;
        let mut best = Best::new(maps, self.most_hits);
        let stream =
            Stream { scene: self.scene, layers: &[self.layer], gpu: Some(self.gpu.clone()) };
        stream.run(progress, |item| {
            match item {
                Streamed::Note(note) => best.notes.push(note),
                Streamed::Skipped(why) => best.leave_out(why),
                Streamed::Results { pictures, layers, frames } => {
                    if reader.input != frames[0].shape() {
                        reader = self.reader(frames[0].shape())?;
                    }
                    let values = layers[0].floats();
                    let labels = pictures.iter().step_by(pictures.len() / frames.len());
                    let results = values.chunks(values.len() / frames.len());
                    for ((label, frame), values) in labels.zip(&frames).zip(results) {
                        reader.add(&mut best, (&label.name, label.position), frame, values);
                    }
                    glimpse(&best);
                }
            }
            best.notes.truncate(MOST_NOTES);
            Ok(())
        })?;
        if best.pictures == 0 {
            bail!("no picture could be run: {}", best.notes.join("; "));
        }
        // A file or the model may have changed meanwhile, and a file that failed may not next time.
        let key = key.filter(|key| best.skipped == 0 && self.key(shape).as_ref() == Some(key));
        if let Some((key, bytes)) = key.zip(kept::encode(&best)) {
            cache.put(key, &bytes);
        }
        Ok(best)
    }

    /// Of the first picture that can be read.
    fn first_shape(&self) -> Result<Shape> {
        let Scene { source, axes, .. } = self.scene;
        let position = Pictures::first_readable(source, *axes)?;
        Ok(source.frame(self.scene.feed_options(), position)?.frame.shape())
    }

    /// `None` for a source that is no file.
    fn key(&self, shape: Shape) -> Option<String> {
        let files = kept::files_key(&self.scene.source)?;
        let network = self.scene.lower(shape).ok()?.network;
        let graph = kept::graph_key(&network.graph_of(self.layer).ok()?);
        // Two settings may give one graph for the first picture, and not for one of another size.
        let layers: Vec<_> = self.scene.layers.iter().map(|layer| layer.pad).collect();
        let edits = self.scene.network.as_ref().map(|choice| &choice.edits);
        let reading = (self.scene.feed_options(), &self.scene.hidden);
        Some(format!("{:?}", (files, graph, layers, edits, reading, self.layer, self.most_hits)))
    }

    fn reader(&self, input: Shape) -> Result<MapReader> {
        let network = self.scene.lower(input)?.complete()?.network;
        network.layers.get(self.layer).context("the scene has no such layer")?;
        let edge = network.tensor(self.layer)?;
        let mut graph = network.plain.clone();
        let drawn = network.onto_grid(self.layer, &mut graph, edge.node);
        let grid = network.grid(self.layer).cloned();
        let ty = edge.ty.with_dims(network.results(&[self.layer])?.dims.swap_remove(0));
        Ok(MapReader { input, ty, grid, footprint: Footprint::new(&graph, drawn) })
    }
}

impl MapReader {
    fn add(&self, best: &mut Best, (name, position): (&str, usize), frame: &Frame, values: &[f32]) {
        let mut maps = Array::real(self.ty.dims().into(), values.into()).maps(&self.ty);
        if let Some(grid) = self.grid.as_ref().filter(|grid| grid.input() == maps.shape()) {
            maps = Arc::new(reference::op(grid, &maps));
        }
        let (images, Shape { n, c, .. }) = (frame.shape().n, maps.shape());
        if (n, c) != (images, best.hits.len()) {
            let wanted = best.hits.len();
            return best.leave_out(format!("{name}: it gives {n} times {c} maps, not {wanted}"));
        }
        for image in 0..images {
            let name = &if images > 1 { format!("{name}[{image}]") } else { name.into() };
            let footprint = &self.footprint;
            best.add(&Sighting { name, position, frame, maps: &maps, image, footprint });
        }
    }
}

impl Best {
    fn leave_out(&mut self, why: String) {
        self.skipped += 1;
        self.notes.push(format!("left out: {why}"));
    }
}
