//! A scene is everything that decides the numbers on screen. It is also the step of undo.

mod axes;
mod bookmark;
mod comments;
pub mod debugging;
mod edit;
mod file;
mod fit;
mod format;
mod layer;
mod limits;
mod migration;
mod network;
mod paths;
mod view;
mod weights;
mod work;

pub use axes::{AxesError, InputDims, Known, Settled};
pub use bookmark::{Bookmark, Changes, Cut, Setting};
pub use edit::{Given, WeightsError};
pub use file::{Draft, EXTENSION, Origin, SceneError, SceneFile};
pub use fit::Misfit;
pub use layer::{Kind, Layer, LayerError, MAX_MAPS, Padding};
pub use limits::LimitError;
pub use network::NetworkChoice;
use serde::{Deserialize, Serialize};
pub use view::{Diverging, Mode, Order, RangeMode, Sequential, View, Workspace, Zoom};
pub use weights::Weights;
pub use work::Work;

use crate::graph::{Graph, Node, NodeId};
use crate::source::{Axes, FeedOptions, FeedSize, Sample, Source};
use crate::tensor::{Precision, Shape};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    pub axes: Option<Axes>,
    /// Height and width to scale the source to.
    pub resize: Option<[usize; 2]>,
    #[serde(default)]
    pub precision: Precision,
    pub source: Source,
    #[serde(default)]
    pub layers: Vec<Layer>,
    /// With one, the scene has no layers of its own.
    pub network: Option<NetworkChoice>,
}

/// Layers as nodes of a graph, as far as they could be built.
#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// For each layer that was built, the tensor after it. A bypassed layer repeats its input's.
    pub outputs: Vec<NodeId>,
    /// Why the next layer was not.
    pub problem: Option<StackError>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("layer {}: {cause}", layer + 1)]
pub struct StackError {
    pub layer: usize,
    pub cause: LayerError,
}

impl Default for Scene {
    fn default() -> Self {
        Self::of(Source::Sample(Sample::Astronaut))
    }
}

impl Scene {
    /// The first launch's layer, on `source`.
    pub fn of(source: Source) -> Self {
        Self {
            axes: None,
            resize: None,
            precision: Precision::F32,
            source,
            layers: vec![Layer::default()],
            network: None,
        }
    }

    /// For a source at full size, unless the scene or its network resizes it.
    pub fn feed_options(&self) -> FeedOptions {
        let fixed = self.network.as_ref().and_then(|network| network.fixed_size);
        let fixed = fixed.filter(|_| !self.source.is_named_as_array());
        FeedOptions {
            axes: self.axes,
            size: self.resize.or(fixed).map_or(FeedSize::Full, FeedSize::Exactly),
        }
    }

    pub fn graph(&self, input: Shape) -> (Graph, Stack) {
        let mut graph = Graph::new(input, self.precision);
        let stack = Stack::build(&mut graph, &self.layers);
        (graph, stack)
    }

    /// Refuses layers with too many weights in all, without making any.
    pub fn check_weights(&self, source: Shape) -> Result<(), StackError> {
        count_weights(&self.layers, source)
    }

    /// The input of each layer, as far as the layers before it can be built. It needs no weights.
    pub fn inputs(&self, source: Shape) -> Vec<Shape> {
        inputs(&self.layers, source).collect()
    }
}

fn inputs(layers: &[Layer], source: Shape) -> impl Iterator<Item = Shape> {
    let mut layers = layers.iter();
    std::iter::successors(Some(source), move |&input| layers.next()?.output(input).ok())
}

fn count_weights(layers: &[Layer], source: Shape) -> Result<(), StackError> {
    let mut total = 0;
    for (i, (layer, input)) in layers.iter().zip(inputs(layers, source)).enumerate() {
        if layer.kind.has_weights() && !layer.bypassed {
            total += layer.weights_shape(input.c).map_or(0, Shape::count);
        }
        if total > layer::MAX_WEIGHTS {
            return Err(StackError { layer: i, cause: LayerError::TooManyInAll(total) });
        }
    }
    Ok(())
}

impl Stack {
    /// Adds `layers` to `graph`, starting from its input.
    pub fn build(graph: &mut Graph, layers: &[Layer]) -> Self {
        let problem = count_weights(layers, graph.shape(NodeId::INPUT)).err();
        let within = problem.as_ref().map_or(layers.len(), |problem| problem.layer);
        let mut stack = Self { problem, outputs: Vec::new() };
        for (i, layer) in layers[..within].iter().enumerate() {
            let input = stack.last();
            if layer.bypassed {
                stack.outputs.push(input);
                continue;
            }
            let shape = graph.shape(input);
            match layer.check_fit(shape.c).and_then(|()| layer.op(shape)) {
                Ok(op) => {
                    let (name, kernel) = (format!("layer {}", i + 1), layer.kernel.clone());
                    stack.outputs.push(graph.push(Node { name, op, kernel, inputs: vec![input] }));
                }
                Err(cause) => {
                    return Self { problem: Some(StackError { layer: i, cause }), ..stack };
                }
            }
        }
        stack
    }

    pub fn last(&self) -> NodeId {
        self.outputs.last().copied().unwrap_or(NodeId::INPUT)
    }
}
