//! From a scene and a frame to all that the views need: the snapshot, with the statistics and
//! colour scales of the layer in sight.

mod live;
mod maps;
mod network;
mod scale;
mod working;

use std::sync::Arc;

pub use live::Live;
pub use maps::{Distribution, Maps};
pub use network::{Condition, NetworkShowing, Wiring};
pub use scale::Scale;
pub use working::Working;

use crate::conv::{Activation, Conv};
use crate::engine::{Engine, EngineError, Job, Progress, Snapshot};
use crate::gpu::GpuError;
use crate::graph::{Graph, Node, NodeId};
use crate::kernel::Kernel;
use crate::network::NetworkError;
use crate::op::Op;
use crate::scene::{Layer, Mode, RangeMode, Scene, Stack, StackError, View, Workspace};
use crate::tensor::{Frame, Shape, Tensor};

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
    pub layer: usize,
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
    pub focus: Focus,
    /// The frame follows the last one in a moving picture, so colour scales should glide.
    pub is_moving: bool,
}

pub struct Showing {
    /// Counts up, so that views can tell a new showing without keeping the old one.
    pub serial: u64,
    pub request: Request,
    pub snapshot: Snapshot,
    /// Empty if the scene has a network.
    pub stack: Stack,
    pub network: Option<NetworkShowing>,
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
}

/// Makes each showing, reusing what it can of the one before.
pub struct Projector {
    pub engine: Engine,
    last: Option<Arc<Showing>>,
}

impl From<&View> for Focus {
    fn from(view: &View) -> Self {
        let View { layer, map, image, range, before_activation, pin, .. } = *view;
        let rival = (view.mode == Mode::Wipe).then(|| view.rival.clone());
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
        Self { scene: Arc::new(scene), frame, focus: view.into(), is_moving: false }
    }
}

impl Projector {
    pub fn new(engine: Engine) -> Self {
        Self { engine, last: None }
    }

    pub fn show(
        &mut self,
        request: Request,
        progress: Progress,
    ) -> Result<Arc<Showing>, ShowError> {
        let Request { scene, frame, focus, .. } = &request;
        let same_layers = self.last.as_ref().filter(|last| last.has_layers_of(&request));
        let earlier = same_layers.and_then(|last| last.network.as_ref());
        let stage = |choice| NetworkShowing::stage(&request, choice, earlier);
        let mut network = scene.network.as_ref().map(stage).transpose()?;
        let (mut graph, stack) = match (&network, same_layers) {
            (Some(network), _) => (Graph::clone(&network.graph), Stack::default()),
            (None, Some(last)) => {
                (last.snapshot.graph.up_to(last.stack.last()), last.stack.clone())
            }
            (None, None) => scene.graph(frame.shape()),
        };
        let selected = match (stack.outputs.get(focus.layer), &stack.problem) {
            (Some(&id), _) => id,
            (None, Some(problem)) => return Err(problem.clone().into()),
            (None, None) => network.as_ref().map_or(stack.last(), |network| network.selected),
        };
        let shape = graph.shape(selected);
        let (image, map) = (focus.image.min(shape.n - 1), focus.map.min(shape.c - 1));

        let in_sight = |graph: &mut Graph, id| {
            if focus.before_activation { add_sums(graph, id, None).0 } else { id }
        };
        let shown = in_sight(&mut graph, selected);
        let sums = if shown == selected {
            add_sums(&mut graph, selected, Some(map))
        } else {
            (shown, None)
        };
        let rival = focus.rival.as_ref().map(|layers| {
            let stack = Stack::build(&mut graph, layers);
            let own = stack.outputs.get(focus.layer).copied().unwrap_or(stack.last());
            in_sight(&mut graph, network.as_ref().and_then(|network| network.rival).unwrap_or(own))
        });
        let activation = graph.node(selected).map(|node| node.op.activation());

        let inspect = (focus.inspect && selected != NodeId::INPUT).then_some(selected);
        let snapshot =
            self.engine.run_with(&Job { inspect, ..Job::new(graph, frame.clone()) }, progress)?;

        let gpu = self.engine.gpu();
        let showing = gpu.scoped(|| {
            let last = self.last.as_deref();
            let glide = same_layers
                .filter(|last| request.is_moving && last.request.focus.range == focus.range);
            let measure = |id, earlier: Option<&Maps>| {
                Maps::measure(gpu, &snapshot, id, image, focus.range, earlier, glide.is_some())
            };
            network
                .iter_mut()
                .try_for_each(|network| network.read_classes(gpu, &snapshot, image))?;
            let source = Maps::of_source(
                gpu,
                &snapshot,
                image.min(frame.shape().n - 1),
                last.map(|last| &last.source),
            )?;
            let mut maps = measure(shown, last.map(|last| &last.maps))?;
            let earlier_rival = last.and_then(|last| last.rival.as_ref());
            let mut rival = rival.map(|id| measure(id, earlier_rival)).transpose()?;
            rival.iter_mut().for_each(|rival| maps.share_scales(rival));

            let summary = (sums.0 == shown).then(|| maps.summaries[map]);
            let (value, channel) = (snapshot.value(sums.0), sums.1.unwrap_or(map));
            let distribution = Distribution::measure(
                gpu,
                value,
                image,
                channel,
                summary,
                activation.unwrap_or_default(),
            )?;
            let pin = focus.pin.filter(|&[y, x]| y < shape.h && x < shape.w);
            let responses = pin.map_or(Ok(Vec::new()), |pin| maps.responses(gpu, pin))?;
            Ok::<_, GpuError>((
                last.map_or(0, |last| last.serial + 1),
                source,
                maps,
                rival,
                distribution,
                responses,
            ))
        });
        let (serial, source, maps, rival, distribution, responses) = showing?;
        let pinned = responses.get(map).copied();
        let showing = Showing {
            serial,
            request,
            snapshot,
            stack,
            network,
            source,
            maps,
            rival,
            distribution,
            pinned,
            responses,
        };
        Ok(self.last.insert(Arc::new(showing)).clone())
    }
}

impl Showing {
    /// The selected layer's output, after its activation.
    pub fn selected(&self) -> NodeId {
        let of_stack = self.stack.outputs.get(self.request.focus.layer).copied();
        self.network
            .as_ref()
            .map(|network| network.selected)
            .or(of_stack)
            .unwrap_or(self.stack.last())
    }

    /// The node that made the maps in sight. `None` where they are the source's own channels.
    pub fn node(&self) -> Option<&Node> {
        self.snapshot.graph.node(self.maps.id)
    }

    pub fn map_name(&self, map: usize) -> Option<String> {
        if self.network.is_some() {
            return self.condition(map).map(|condition| condition.to_string());
        }
        let layer = self.request.scene.layers.get(self.request.focus.layer);
        layer?.map_name(map, self.maps.shape().c)
    }

    fn has_layers_of(&self, request: &Request) -> bool {
        self.request.frame.shape() == request.frame.shape() && self.request.scene == request.scene
    }
}

/// The node that holds the sums of `id` before its activation, added if it is not `id` itself.
/// Where only `map` is wanted and can be computed alone, also the channel that it is then.
fn add_sums(graph: &mut Graph, id: NodeId, map: Option<usize>) -> (NodeId, Option<usize>) {
    let Some(node) = graph.node(id) else { return (id, None) };
    let sums = node.op.with_activation(Activation::None).filter(|sums| *sums != node.op);
    let Some(sums) = sums else { return (id, None) };
    let alone = sums.conv().filter(|conv| conv.groups() == 1 && !conv.has_residual).zip(map);
    let alone = alone.map(|(conv, map)| Op::Conv(one_filter(conv, map)));
    let channel = alone.is_some().then_some(0);
    let kernel = if map.is_some() { Kernel::Auto } else { node.kernel.clone() };
    let node = Node { op: alone.unwrap_or(sums), kernel, ..node.clone() };
    (graph.push(node), channel)
}

fn one_filter(conv: &Conv, map: usize) -> Conv {
    let shape = Shape { n: 1, ..conv.weights().shape() };
    let weights = Tensor::new(
        shape,
        conv.weights().values()[map * shape.count()..][..shape.count()].to_vec(),
    );
    let alone = Conv::new(*conv.geometry(), weights, 1)
        .and_then(|alone| alone.with_bias(vec![conv.bias().values()[map]]));
    alone.expect("one filter of a valid layer is a valid layer")
}
