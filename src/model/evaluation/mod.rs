//! From a scene and a frame to all that the views need: the snapshot, with the statistics and
//! colour scales of the layer in sight.

mod condition;
mod lead;
mod live;
mod maps;
mod photo;
mod portrait;
mod readings;
mod rival;
mod scale;
mod staged;
mod stream;
mod working;

use std::sync::Arc;

pub use condition::Condition;
pub use lead::Lead;
pub use live::{Live, Workload};
pub use maps::{Distribution, Maps, percentile_scales};
pub use photo::photo_gain;
pub use portrait::{Mask, Portrait, Region};
use readings::Readings;
pub use rival::{Rival, RivalError};
use rival::{RivalEvaluator, Side};
pub use scale::{Scale, hull};
use staged::Staged;
pub use stream::{Stream, Streamed};
pub use working::{Folded, Working};

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, EngineError, Job, Snapshot, Started};
use crate::compute::gpu::GpuError;
use crate::compute::graph::{Node, NodeId};
use crate::math::conv::Activation;
use crate::math::tensor::{Frame, Index};
use crate::model::network::{ClassScore, Form, NetworkError};
use crate::model::scene::{
    Layer, LayerId, Mode, RangeMode, Scene, SceneGraph, StackError, View, Workspace,
};
use crate::source::Surround;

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
    pub rival: Option<Rival>,
    /// The rival's maps are taken from the scene's, and not shown beside them.
    pub subtracts: bool,
    /// `None` for the layer's likeliest.
    pub form: Option<Form>,
    /// Keep the selected layer's operands as they lie in memory.
    pub inspect: bool,
    /// Compute only what the selected layer needs.
    pub alone: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub scene: Arc<Scene>,
    pub frame: Frame,
    /// What a crop has cut the frame from. It is only drawn.
    pub surround: Option<Arc<Surround>>,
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

#[derive(Clone)]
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
    /// The other side of a wipe.
    pub rival: Option<Maps>,
    /// `maps` less those of the other side.
    pub difference: Option<Maps>,
    /// Why it has neither, though the view asks for one.
    pub rival_problem: Option<RivalError>,
    /// What is drawn in place of the plain maps.
    pub portrait: Option<Arc<Portrait>>,
    /// Of the selected map, before its activation.
    pub distribution: Distribution,
    pub pinned: Option<f32>,
    /// Every map's value at the pinned pixel, if there is one.
    pub responses: Vec<f32>,
    /// Of the request's `explained`.
    pub working: Option<Working>,
}

/// Makes each result, reusing what it can of the one before.
pub struct Evaluator {
    pub engine: Engine,
    rival: Option<RivalEvaluator>,
    last: Option<Arc<ViewData>>,
}

/// A request that the GPU is still working on.
pub struct Pending {
    request: Request,
    staged: Staged,
    job: Started,
    readings: Readings,
    side: Option<Result<Side, RivalError>>,
}

impl From<&View> for Focus {
    fn from(view: &View) -> Self {
        let View { layer, map, image, range, before_activation, pin, .. } = *view;
        // The source may have other channels by now than when the wipe began.
        let adapting = |layer: &Layer| Layer { adapt: true, ..layer.clone() };
        let kept = || Rival::Kept(view.rival.iter().map(adapting).collect());
        let rival =
            view.mode.compares().then(|| view.other.clone().map_or_else(kept, Rival::Other));
        let subtracts = view.mode == Mode::Difference;
        let inspect = view.workspace == Workspace::Debug;
        // Debug is about the numbers, of which a photo would hide the signs.
        let range = if inspect && range == RangeMode::Auto { RangeMode::Percentile } else { range };
        let form = if view.mode == Mode::Maps && !inspect { view.form } else { Some(Form::Maps) };
        Self {
            layer,
            map,
            image,
            range,
            before_activation,
            pin,
            rival,
            subtracts,
            form,
            inspect,
            alone: false,
        }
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
            surround: None,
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
        Self { engine, rival: None, last: None }
    }

    pub fn show(
        &mut self,
        request: Request,
        progress: &Progress,
    ) -> Result<Arc<ViewData>, ShowError> {
        let pending = self.start(request, progress)?;
        self.finish(pending)
    }

    /// Queues the layers and all that is measured of them. Another request may start meanwhile.
    pub fn start(&mut self, request: Request, progress: &Progress) -> Result<Pending, ShowError> {
        let same_layers = self.last.as_deref().filter(|last| last.has_layers_of(&request));
        let (graph, staged) = Staged::new(&request, same_layers)?;
        let inspect =
            Some(staged.selected).filter(|&id| request.focus.inspect && id != NodeId::INPUT);
        self.rival.take_if(|_| request.focus.rival.is_none());
        let side = request.focus.rival.as_ref().map(|rival| {
            let evaluator = self.rival.get_or_insert_with(|| RivalEvaluator::beside(&self.engine));
            evaluator.run(rival, &request, (&graph, &staged), progress)
        });
        let side = side.transpose()?;
        let wiped = side.iter().flatten().next().filter(|_| !request.focus.subtracts);
        let job = Job { inspect, ..Job::new(graph, request.frame.clone()) };
        let (job, readings) = self.engine.start(&job, progress, |snapshot, batch| {
            Readings::ask(batch, &request, snapshot, (&staged, wiped), self.last.as_deref())
        })?;
        Ok(Pending { request, staged, job, readings, side })
    }

    /// Waits for a request. They finish in the order that they started.
    pub fn finish(&mut self, pending: Pending) -> Result<Arc<ViewData>, ShowError> {
        let Pending { request, staged, job, readings, side } = pending;
        let (snapshot, finished) = self.engine.finish(job)?;
        let mut view_data =
            readings.into_view_data((request, staged), (snapshot, &finished), self.last.as_deref());
        match (side, &mut self.rival) {
            (Some(Err(problem)), _) => view_data.rival_problem = Some(problem),
            (Some(Ok(side)), Some(rival)) if view_data.request.focus.subtracts => {
                let ViewData { maps, request, .. } = &view_data;
                let mut difference = rival.difference(maps, &side, request.focus.range)?;
                let last = self.last.as_ref().filter(|last| last.is_followed_by(request));
                if let Some(earlier) = last.and_then(|last| last.difference.as_ref()) {
                    difference.glide_from(earlier);
                }
                view_data.difference = Some(difference);
            }
            _ => {}
        }
        view_data.portrait = self.portrait(&view_data)?;
        Ok(self.last.insert(Arc::new(view_data)).clone())
    }

    /// The last one is reused if it is of the same values.
    fn portrait(&self, new: &ViewData) -> Result<Option<Arc<Portrait>>, GpuError> {
        // The sums before an activation are not what the layer's values are, and Debug shows them as stored.
        let focus = &new.request.focus;
        let are_sums = focus.before_activation && new.distribution.activation != Activation::None;
        let are_as_stored = focus.inspect && new.graph.network.grid(new.layer).is_some();
        let wanted = if are_sums || are_as_stored { Some(Form::Maps) } else { focus.form };
        let form = new.graph.network.form(new.layer, wanted);
        let last = self.last.as_deref().filter(|last| {
            Arc::ptr_eq(&last.graph, &new.graph)
                && Arc::ptr_eq(&last.maps.value, &new.maps.value)
                && (last.layer, last.maps.image) == (new.layer, new.maps.image)
        });
        match last.and_then(|last| last.portrait.clone()).filter(|same| same.form() == form) {
            Some(same) => Ok(Some(same)),
            None => Ok(Portrait::new(new, form, self.engine.gpu())?.map(Arc::new)),
        }
    }
}

impl Pending {
    /// Whether `next` is only another frame, and starting it first would not hold this one up.
    fn can_overlap(&self, next: &Request) -> bool {
        self.job.can_overlap
            && next.revision == self.request.revision
            && next.frame.shape() == self.request.frame.shape()
    }
}

impl ViewData {
    /// The maps in the grid.
    pub fn drawn(&self) -> &Maps {
        self.difference.as_ref().unwrap_or(&self.maps)
    }

    /// The node that made the maps in sight. `None` where they are the source's own channels.
    pub fn node(&self) -> Option<&Node> {
        self.snapshot.graph.node(self.maps.id)
    }

    pub fn map_name(&self, map: usize) -> Option<String> {
        let LayerId::HandBuilt(number) = self.graph.id(self.layer) else {
            let condition = self.condition(map).filter(|_| self.difference.is_none());
            let class = || self.graph.network.class_of_map(self.layer, map).map(String::from);
            return condition.map(|condition| condition.to_string()).or_else(class);
        };
        let layers = &self.request.scene.layers[..=number];
        layers.iter().rfind(|layer| !layer.keeps_maps())?.map_name(map, self.maps.shape().c)
    }

    /// Whether `request` is a later frame of the same moving picture, under the same layers.
    fn is_followed_by(&self, request: &Request) -> bool {
        request.is_moving && self.has_layers_of(request)
    }

    fn has_layers_of(&self, request: &Request) -> bool {
        self.request.frame.shape() == request.frame.shape()
            && self.request.reading == request.reading
            && self.request.scene.has_layers_of(&request.scene)
            && (!self.request.focus.alone || self.request.focus == request.focus)
    }
}
