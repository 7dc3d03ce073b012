//! Compares another engine's per-layer dumps with our own values.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::base::files;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, EngineError, Job};
use crate::compute::graph::NodeId;
use crate::diagnose::Dump;
use crate::math::tensor::{Element, Frame, Index, Precision, Tensor, distance};
use crate::math::tolerance::Tolerance;
use crate::model::network::{Network, words};
use crate::model::scene::{LayerId, View};
use crate::source::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("{}: {cause}", folder.display())]
    Folder { folder: PathBuf, cause: std::io::Error },
    #[error("{}: no .npy or .bin there is named after a layer, such as {example}.npy", folder.display())]
    NoDumps { folder: PathBuf, example: String },
    #[error(transparent)]
    Dump(#[from] SourceError),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

#[derive(Clone, Debug)]
pub struct Comparison {
    /// In the order that the layers run.
    pub findings: Vec<LayerFinding>,
    /// Dumps that are named after no layer that can be computed.
    pub strays: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct LayerFinding {
    pub layer: usize,
    pub gap: Gap,
    pub differs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    /// The numbers of values.
    Size { ours: usize, theirs: usize },
    /// The largest difference, where it is, and its share of our largest magnitude.
    Values { at: Index, ours: f32, theirs: f32, share: f32, channels_last: bool },
}

type LayerDump = (usize, PathBuf);

impl Network {
    /// A dump is a `.npy` or `.bin` named after its layer, in NCHW or NHWC order. In the name, any
    /// run of characters but letters and digits stands for any other. Dumps of layers after
    /// `last` are left out, and no layer after the last dump is run.
    pub fn compare(
        &self,
        engine: &mut Engine,
        frame: Frame,
        (folder, last): (&Path, Option<usize>),
        progress: &Progress,
    ) -> Result<Comparison, CompareError> {
        let (mut dumps, strays) = self.dumps_in(folder)?;
        dumps.retain(|&(layer, _)| last.is_none_or(|last| layer <= last));
        let node = |&(layer, _): &LayerDump| self.tensor(layer).expect("it was chosen so").node;
        let wanted: Vec<_> = dumps.iter().map(node).collect();
        let mut graph = self.plain.up_to(NodeId::INPUT);
        let fusion = self.fuse(&wanted, &mut graph);
        let nodes = wanted.iter().map(|&node| fusion.get(node).expect("it is wanted"));
        let snapshot = engine.run_with(&Job::new(graph, frame), progress)?;
        let mut findings = Vec::new();
        for ((layer, path), node) in dumps.into_iter().zip(nodes) {
            progress.check().map_err(EngineError::from)?;
            let gpu = engine.gpu();
            let ours = gpu.scoped(|| snapshot.value(node).read(gpu)).map_err(EngineError::from)?;
            let dump = Dump::read(&path)?;
            let element = match &dump {
                Dump::Bytes(bytes) if bytes.len() == 2 * ours.shape().count() => Element::F16,
                _ => Element::F32,
            };
            let theirs = dump.values(element);
            let gap = Gap::between(&ours, &theirs);
            // Values that f16 holds exactly were most likely computed in it.
            let is_half = self.plain.precision == Precision::F16
                || theirs.iter().all(|&value| Element::F16.round(value) == value);
            let stored = if is_half { Element::F16 } else { Element::F32 };
            findings.push(LayerFinding { layer, differs: !gap.is_tolerated_in(stored), gap });
        }
        Ok(Comparison { findings, strays })
    }

    fn dumps_in(&self, folder: &Path) -> Result<(Vec<LayerDump>, Vec<String>), CompareError> {
        let unreadable = |cause| CompareError::Folder { folder: folder.into(), cause };
        let (mut dumps, mut strays) = (Vec::new(), Vec::new());
        for entry in folder.read_dir().map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if stem.starts_with('.') || !["npy", "bin"].contains(&&*files::extension(&path)) {
                continue;
            }
            match self.find_loosely(&stem).filter(|&layer| self.tensor(layer).is_ok()) {
                Some(layer) => dumps.push((layer, path)),
                None => strays.push(stem),
            }
        }
        if dumps.is_empty() {
            let example = words(&self.layers[self.first_maps()].name);
            return Err(CompareError::NoDumps { folder: folder.into(), example });
        }
        dumps.sort();
        strays.sort();
        Ok((dumps, strays))
    }
}

impl Comparison {
    pub fn first_difference(&self) -> Option<&LayerFinding> {
        self.findings.iter().find(|finding| finding.differs)
    }
}

impl Gap {
    /// In whichever order fits better.
    fn between(ours: &Tensor, theirs: &[f32]) -> Self {
        let shape = ours.shape();
        if theirs.len() != shape.count() {
            return Self::Size { ours: shape.count(), theirs: theirs.len() };
        }
        let finite = ours.values().iter().filter(|value| value.is_finite());
        let peak = finite.fold(f32::MIN_POSITIVE, |peak, value| value.abs().max(peak));
        // The largest share and where it first is, and the sum of all.
        let in_order = |channels_last: bool| {
            let rows = ours.values().par_chunks(shape.w).enumerate().map(|(row, ours)| {
                let start = shape.index(row * shape.w);
                let (first, step) = match channels_last {
                    true => ((start.n * shape.h + start.y) * shape.w * shape.c + start.c, shape.c),
                    false => (row * shape.w, 1),
                };
                let theirs = theirs[first..].iter().step_by(step);
                let gaps = ours.iter().zip(theirs).enumerate().map(|(x, (&ours, &theirs))| {
                    let (at, share) = (Index { x, ..start }, distance(ours, theirs) / peak);
                    (Self::Values { at, ours, theirs, share, channels_last }, share.min(1.0).into())
                });
                gaps.reduce(Self::merge).expect("rows are not empty")
            });
            rows.reduce_with(Self::merge).expect("tensors are not empty")
        };
        let planar = in_order(false);
        if planar.0.is_tolerated_in(Element::F32) {
            return planar.0;
        }
        let interleaved = in_order(true);
        if interleaved.1 < planar.1 / 2.0 { interleaved.0 } else { planar.0 }
    }

    fn merge((a, a_total): (Self, f64), (b, b_total): (Self, f64)) -> (Self, f64) {
        (if b.share() > a.share() { b } else { a }, a_total + b_total)
    }

    fn is_tolerated_in(self, stored: Element) -> bool {
        f64::from(self.share()) <= Tolerance::of(stored).between_engines
    }

    pub fn share(self) -> f32 {
        if let Self::Values { share, .. } = self { share } else { f32::INFINITY }
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Size { ours, theirs } => {
                write!(f, "the dump has {theirs} values, and the layer {ours}")
            }
            Self::Values { at, ours, theirs, share, channels_last } => {
                let order = if channels_last { ", read as NHWC" } else { "" };
                write!(f, "error {share:.1e}: the dump has {theirs} for {ours} at {at}{order}")
            }
        }
    }
}

impl LayerFinding {
    /// Selects its layer, and pins its worst pixel.
    pub fn bring_into(&self, view: &mut View) {
        view.layer = LayerId::Trained(self.layer);
        view.channel = None;
        view.pin = None;
        if let Gap::Values { at, .. } = self.gap {
            view.image = at.n;
            view.map = at.c;
            view.pin = Some([at.y, at.x]);
        }
    }
}
