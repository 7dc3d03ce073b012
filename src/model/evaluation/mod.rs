//! From a scene and a frame to all that the views need: the snapshot, with the statistics and
//! colour scales of the layer in sight.

mod condition;
mod live;
mod maps;
mod scale;
mod staged;
mod working;

use std::sync::Arc;

pub use condition::Condition;
pub use live::Live;
pub use maps::{Distribution, Maps, percentile_scales};
pub use scale::{Scale, hull};
use staged::{Rival, Staged};
pub use working::{Folded, Working};

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, EngineError, Job, Snapshot};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::graph::{Node, NodeId};
use crate::math::tensor::{Frame, Index};
use crate::model::network::{ClassScore, NetworkError, Unfolded};
use crate::model::scene::{
    Layer, LayerId, Mode, RangeMode, Scene, SceneGraph, StackError, View, Workspace,
};

const TOP_CLASSES: usize = 5;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ShowError {
    #[error(transparent)]
    Layer(#[from] StackError),
    #[error(transparent)]
    Network(#[from] NetworkError),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

/// The part of a [`View`] that decides what is computed.
#[derive(Clone, Debug, PartialEq)]
pub struct Focus {
    pub layer: LayerId,
    pub map: usize,
    pub image: usize,
    pub range: RangeMode,
    pub before_activation: bool,
    pub pin: Option<[usize; 2]>,
    pub rival: Option<Vec<Layer>>,
    /// Keep the selected layer's operands as they lie in memory.
    pub inspect: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub scene: Arc<Scene>,
    pub frame: Frame,
    /// The frame's place in its video, animation or folder.
    pub position: usize,
    pub focus: Focus,
    /// The frame follows the last one in a moving picture, so colour scales should glide.
    pub is_moving: bool,
    /// Differs once the scene's files have been read anew, since they may have changed.
    pub reading: u64,
    /// Differs whenever anything else does, but for the next frame of a source that plays.
    pub revision: u64,
    /// An output to work out along with the frame. A change of it alone is no new request.
    pub explained: Option<Index>,
}

pub struct ViewData {
    /// Counts up, so that views can tell a new result without keeping the old one.
    pub serial: u64,
    pub request: Request,
    pub snapshot: Snapshot,
    pub graph: Arc<SceneGraph>,
    /// The position of the layer in sight: the selected one or, if a model stops before that, the
    /// last that is computed.
    pub layer: usize,
    /// Its output in the snapshot, after its activation.
    pub selected: NodeId,
    /// The likeliest, if the scene has a classifier.
    pub classes: Vec<ClassScore>,
    /// The source, as its picture is drawn.
    pub source: Maps,
    /// The selected layer's output, or its sums if the view is before the activation.
    pub maps: Maps,
    pub rival: Option<Maps>,
    /// Of the selected map, before its activation.
    pub distribution: Distribution,
    pub pinned: Option<f32>,
    /// Every map's value at the pinned pixel, if there is one.
    pub responses: Vec<f32>,
    /// Of the request's `explained`.
    pub working: Option<Working>,
    staged_rival: Option<Rival>,
}

/// Makes each result, reusing what it can of the one before.
pub struct Evaluator {
    pub engine: Engine,
    last: Option<Arc<ViewData>>,
}

impl From<&View> for Focus {
    fn from(view: &View) -> Self {
        let View { layer, map, image, range, before_activation, pin, .. } = *view;
        // The source may have other channels by now than when the wipe began.
        let adapting = |layer: &Layer| Layer { adapt: true, ..layer.clone() };
        let rival = (view.mode == Mode::Wipe).then(|| view.rival.iter().map(adapting).collect());
        let inspect = view.workspace == Workspace::Debug;
        Self { layer, map, image, range, before_activation, pin, rival, inspect }
    }
}

impl From<GpuError> for ShowError {
    fn from(error: GpuError) -> Self {
        Self::Engine(error.into())
    }
}

impl Request {
    pub fn still(scene: Scene, frame: Frame, view: &View) -> Self {
        let (position, focus) = (view.frame, view.into());
        Self {
            scene: Arc::new(scene),
            frame,
            position,
            focus,
            is_moving: false,
            reading: 0,
            revision: 0,
            explained: None,
        }
    }
}

impl Evaluator {
    pub fn new(engine: Engine) -> Self {
        Self { engine, last: None }
    }

    pub fn show(
        &mut self,
        request: Request,
        progress: &Progress,
    ) -> Result<Arc<ViewData>, ShowError> {
        let same_layers = self.last.as_deref().filter(|last| last.has_layers_of(&request));
        let (graph, staged) = Staged::new(&request, same_layers)?;
        let inspect =
            Some(staged.selected).filter(|&id| request.focus.inspect && id != NodeId::INPUT);
        let snapshot = self
            .engine
            .run_with(&Job { inspect, ..Job::new(graph, request.frame.clone()) }, progress)?;

        let glide = request.is_moving && same_layers.is_some();
        let gpu = self.engine.gpu();
        let view_data = gpu.scoped(|| {
            ViewData::measure(gpu, request, snapshot, staged, self.last.as_deref(), glide)
        })?;
        Ok(self.last.insert(Arc::new(view_data)).clone())
    }
}

impl ViewData {
    fn measure(
        gpu: &Gpu,
        request: Request,
        snapshot: Snapshot,
        staged: Staged,
        last: Option<&Self>,
        glide: bool,
    ) -> Result<Self, GpuError> {
        let Staged {
            graph,
            layer,
            selected,
            shown,
            sums: (sums, channel),
            rival: staged_rival,
            map,
        } = staged;
        let (focus, shape) = (&request.focus, snapshot.graph.shape(selected));
        let image = focus.image.min(shape.n - 1);
        let measure =
            |id, earlier| Maps::measure(gpu, &snapshot, id, image, focus.range, earlier, glide);
        let activation =
            snapshot.graph.node(selected).map(|node| node.op.activation()).unwrap_or_default();
        let distribute = |summary| {
            Distribution::measure(gpu, snapshot.value(sums), image, channel, summary, activation)
        };

        // Each waits for the GPU twice, so sums of their own are measured alongside the maps.
        let (mut maps, distribution) = std::thread::scope(|scope| {
            let alongside =
                (sums != shown).then(|| scope.spawn(|| gpu.scoped(|| distribute(None))));
            // A wipe widens the scales to hold both sides, so those are no start for a still.
            let earlier = last.filter(|last| glide || last.rival.is_none());
            let maps = measure(shown, earlier.map(|last| &last.maps))?;
            let distribution = match alongside {
                Some(thread) => thread.join().expect("measuring does not panic"),
                None => distribute(Some(maps.summaries[map])),
            };
            Ok::<_, GpuError>((maps, distribution?))
        })?;
        let earlier_rival = last.and_then(|last| last.rival.as_ref()).filter(|_| glide);
        let mut rival =
            staged_rival.as_ref().map(|rival| measure(rival.shown, earlier_rival)).transpose()?;
        if let Some(rival) = &mut rival {
            maps.share_scales(rival);
        }

        let classes = top_classes(gpu, &graph, &snapshot, image)?;
        let source_image = image.min(request.frame.shape().n - 1);
        let source = Maps::of_source(gpu, &snapshot, source_image, last.map(|last| &last.source))?;
        let pin = focus.pin.filter(|&[y, x]| y < shape.h && x < shape.w);
        let responses = pin.map_or(Ok(Vec::new()), |pin| maps.responses(gpu, pin))?;
        let (serial, pinned) =
            (last.map_or(0, |last| last.serial + 1), responses.get(map).copied());
        let mut view_data = Self {
            serial,
            request,
            snapshot,
            graph,
            layer,
            selected,
            classes,
            staged_rival,
            source,
            maps,
            rival,
            distribution,
            pinned,
            responses,
            working: None,
        };
        view_data.working =
            view_data.request.explained.map(|at| Working::of(gpu, &view_data, at)).transpose()?;
        Ok(view_data)
    }

    /// The node that made the maps in sight. `None` where they are the source's own channels.
    pub fn node(&self) -> Option<&Node> {
        self.snapshot.graph.node(self.maps.id)
    }

    pub fn map_name(&self, map: usize) -> Option<String> {
        let LayerId::HandBuilt(number) = self.graph.id(self.layer) else {
            return self.condition(map).map(|condition| condition.to_string());
        };
        let layers = &self.request.scene.layers[..=number];
        layers.iter().rfind(|layer| !layer.keeps_maps())?.map_name(map, self.maps.shape().c)
    }

    /// The model's own weights, if the layer in sight runs with a batch norm folded into them.
    fn unfolded(&self) -> Option<Unfolded> {
        let (network, fusion) = (&self.graph.network, self.graph.fusion());
        let plain = network.tensor(self.layer).ok()?.node;
        fusion.unfolded(network, plain).filter(|_| fusion.get(plain) == Some(self.selected))
    }

    fn has_layers_of(&self, request: &Request) -> bool {
        self.request.frame.shape() == request.frame.shape()
            && self.request.reading == request.reading
            && self.request.scene == request.scene
    }
}

fn top_classes(
    gpu: &Gpu,
    graph: &SceneGraph,
    snapshot: &Snapshot,
    image: usize,
) -> Result<Vec<ClassScore>, GpuError> {
    let Some(id) = graph.network.scores().and_then(|layer| graph.home(layer)) else {
        return Ok(Vec::new());
    };
    let shape = snapshot.graph.shape(id);
    let indices: Vec<_> =
        (0..shape.c).map(|c| Index::new(image.min(shape.n - 1), c, 0, 0)).collect();
    Ok(graph.network.top_classes(&snapshot.value(id).pick(gpu, &indices)?, TOP_CLASSES))
}
