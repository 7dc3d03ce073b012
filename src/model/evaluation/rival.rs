//! The other side of a wipe or a difference. It is a scene of its own, on an engine of its own, so
//! that it may have another frame or model, and is not computed again while only this side changes.

use std::sync::Arc;

use super::maps::Subject;
use super::staged::{Staged, add_sums};
use super::{Maps, Request, ShowError};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, EngineError, Job, Snapshot};
use crate::compute::graph::{Graph, NodeId};
use crate::compute::plan;
use crate::math::op::{Elementwise, Function, GlueKind, Term};
use crate::math::tensor::{Frame, Shape};
use crate::model::network::NamedLayer;
use crate::model::scene::{Layer, LayerId, Other, RangeMode, Scene};
use crate::source::FeedSize;

#[derive(Clone, Debug, PartialEq)]
pub enum Rival {
    /// The model as trained, and these hand-built layers.
    Kept(Vec<Layer>),
    Other(Other),
}

/// Why there is nothing to compare with. The scene's own maps are shown all the same.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RivalError {
    #[error("{0}")]
    Failed(String),
    #[error("the scene has no model for that one to take the place of")]
    NoModel,
    #[error("only one of the two models has a batch norm folded into {0}: compare a later layer")]
    Folded(String),
    #[error("maps of {own} and of {other} have no difference")]
    Shapes { own: Shape, other: Shape },
}

/// The rival's values of the layer in sight.
pub(super) struct Side {
    snapshot: Snapshot,
    id: NodeId,
}

pub(super) struct RivalEvaluator {
    engine: Engine,
    /// Reading a picture and fusing a graph are too slow to do for every frame.
    prepared: Option<(Wanted, Result<Prepared, RivalError>)>,
}

/// All that a [`Prepared`] depends on.
#[derive(PartialEq)]
struct Wanted {
    rival: Rival,
    scene: Arc<Scene>,
    frame: Shape,
    reading: u64,
    layer: LayerId,
    inspect: bool,
    before_activation: bool,
}

#[derive(Clone)]
struct Prepared {
    graph: Arc<Graph>,
    shown: NodeId,
    /// `None` where it is the scene's own.
    frame: Option<Frame>,
}

impl RivalEvaluator {
    pub(super) fn beside(own: &Engine) -> Self {
        Self { engine: Engine::new(own.gpu().clone(), own.run_mode), prepared: None }
    }

    /// `own` is the graph of the scene's side.
    pub(super) fn run(
        &mut self,
        rival: &Rival,
        request: &Request,
        (own, staged): (&Graph, &Staged),
        progress: &Progress,
    ) -> Result<Result<Side, RivalError>, ShowError> {
        let Prepared { graph, shown, frame } = match self.prepared(rival, request, staged) {
            Ok(prepared) => prepared,
            Err(error) => return Ok(Err(error)),
        };
        let shapes = [own.shape(staged.shown), graph.shape(shown)];
        if request.focus.subtracts && !can_subtract(shapes) {
            return Ok(Err(RivalError::Shapes { own: shapes[0], other: shapes[1] }));
        }
        if let Err(error) = plan::check_memory_of([own, &graph], self.engine.target.memory_budget) {
            return Ok(Err(failed(error)));
        }
        let frame = frame.unwrap_or_else(|| request.frame.clone());
        match self.engine.run_with(&Job::shared(graph, frame), progress) {
            Ok(snapshot) => Ok(Ok(Side { snapshot, id: shown })),
            Err(EngineError::Plan(error)) => Ok(Err(failed(error))),
            Err(error) => Err(error.into()),
        }
    }

    /// `own` less `side`, in colours that are centred on zero.
    pub(super) fn difference(
        &mut self,
        own: &Maps,
        side: &Side,
        range: RangeMode,
    ) -> Result<Maps, ShowError> {
        let inputs = [&own.value, side.snapshot.value(side.id)];
        let terms = inputs.map(|value| Term::Input(value.shape())).into();
        let op = GlueKind::Elementwise(Elementwise::new(Function::Sub, terms)).into();
        let value = self.engine.combine(op, &inputs)?;
        let gpu = self.engine.gpu();
        let values = (own.id, value, own.image);
        let maps = gpu.scoped(|| {
            gpu.answer(|batch| {
                Maps::measure_value(batch, values, range, None).map(|(maps, _)| maps)
            })
        })?;
        Ok(maps.signed())
    }

    fn prepared(
        &mut self,
        rival: &Rival,
        request: &Request,
        staged: &Staged,
    ) -> Result<Prepared, RivalError> {
        let wanted = Wanted {
            rival: rival.clone(),
            scene: request.scene.clone(),
            frame: request.frame.shape(),
            reading: request.reading,
            layer: staged.graph.id(staged.layer),
            inspect: request.focus.inspect,
            before_activation: request.focus.before_activation,
        };
        let prepared = match self.prepared.take() {
            Some((earlier, prepared)) if earlier == wanted => prepared,
            earlier => {
                let same_picture = earlier.filter(|(earlier, _)| earlier.has_picture_of(&wanted));
                let picture = same_picture.and_then(|(_, prepared)| prepared.ok()?.frame);
                wanted.prepare(staged, picture)
            }
        };
        self.prepared.insert((wanted, prepared)).1.clone()
    }
}

impl Wanted {
    fn has_picture_of(&self, other: &Self) -> bool {
        (&self.rival, self.frame, self.reading) == (&other.rival, other.frame, other.reading)
            && self.scene.feeding() == other.scene.feeding()
    }

    /// `picture` is the other one, if it has been read already.
    fn prepare(&self, own: &Staged, picture: Option<Frame>) -> Result<Prepared, RivalError> {
        let (scene, frame) = match &self.rival {
            Rival::Kept(layers) => (self.scene.rival(layers), None),
            Rival::Other(Other::Model(model)) => {
                let mut scene = self.scene.rival(&self.scene.layers);
                scene.network.as_mut().ok_or(RivalError::NoModel)?.model = model.clone();
                (scene, None)
            }
            Rival::Other(Other::Source(source)) => {
                let scene = Scene { source: source.clone(), ..Scene::clone(&self.scene) };
                let frame = picture.map_or_else(|| self.read(&scene), Ok)?;
                (scene, Some(frame))
            }
        };
        let graph = scene.lower(frame.as_ref().map_or(self.frame, Frame::shape)).map_err(failed)?;
        let layer = match (&self.rival, self.layer) {
            // It may have had fewer layers.
            (Rival::Kept(_), id) => graph.nearest_computed(id),
            (_, LayerId::Trained(number)) => {
                let own = &own.graph.network.layers[number];
                let found = graph.network.find(own.unfolded_title()).map_err(failed)?;
                let is_folded =
                    |it: &NamedLayer| it.folded.as_deref() == Some(own.unfolded_title());
                if is_folded(own) != is_folded(&graph.network.layers[found]) {
                    return Err(RivalError::Folded(own.unfolded_title().into()));
                }
                found
            }
            (_, id) => graph.position(id).ok_or_else(|| {
                failed(graph.problem.as_ref().expect("only a problem leaves a layer out"))
            })?,
        };
        let output = graph.network.tensor(layer).map_err(failed)?.node;
        let plain = graph.network.layers[layer].window.filter(|_| self.inspect).unwrap_or(output);
        let mut nodes = graph.network.plain.up_to(NodeId::INPUT);
        let mut shown = graph.network.fuse(&[plain], &mut nodes).get(plain).expect("it is wanted");
        if self.before_activation {
            shown = add_sums(&mut nodes, shown, None).0;
        }
        if !self.inspect {
            shown = graph.network.onto_grid(layer, &mut nodes, shown);
        }
        Ok(Prepared { graph: Arc::new(nodes), shown, frame })
    }

    /// It goes in as the scene's own picture does, and is then scaled to that one's size.
    fn read(&self, scene: &Scene) -> Result<Frame, RivalError> {
        let frame = scene.source.frame(scene.feed_options(), 0).map_err(failed)?.frame;
        Ok(FeedSize::Exactly([self.frame.h, self.frame.w]).apply(frame, false).map_err(failed)?.0)
    }
}

impl Side {
    /// A batch may be compared with one picture.
    pub(super) fn subject(&self, image: usize) -> Subject<'_> {
        let Self { snapshot, id } = self;
        Subject { snapshot, id: *id, image: image.min(snapshot.graph.shape(*id).n - 1) }
    }
}

fn can_subtract([own, other]: [Shape; 2]) -> bool {
    other == own || other == Shape { n: 1, ..own }
}

fn failed(error: impl ToString) -> RivalError {
    RivalError::Failed(error.to_string())
}
