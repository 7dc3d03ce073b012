//! Named layers over a graph, for one input shape: those of a trained model, and hand-built ones
//! after them. `docs/networks.md` lists the operators.

mod batches;
mod builder;
mod cards;
mod classes;
mod edit;
mod forms;
mod fuse;
mod grid;
mod intake;
mod logits;
mod lower;
mod names;
mod sizes;
mod stored;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use cards::Card;
pub use classes::{ClassScore, Scoring};
pub use edit::Edit;
pub use forms::Form;
pub use fuse::{FusionMap, Unfolded};
pub(super) use intake::LUMA;
pub use logits::ClassError;
use lower::Lowering;
pub use lower::{Bounds, Quantisation, Refusal, Value};
pub use names::words;
pub use sizes::Accepted;
pub use stored::Stored;

use crate::compute::graph::{Edge, Graph, Node, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::conv::Activation;
use crate::math::op::Op;
use crate::math::tensor::{ChannelOrder, Precision, Shape};
use crate::model::import::{ImportError, Model, Statistics};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetworkError {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error("the model takes {wanted}, and the input is {given}")]
    Input { wanted: String, given: Shape },
    #[error("{0}")]
    Intake(String),
    #[error("the model has no layer '{name}'; the nearest are {}", near.join(", "))]
    NoLayer { name: String, near: Vec<String> },
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// The step that keeps itself, and all that depends on it, from being computed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the network stops at the {operator} '{name}': {cause}")]
pub struct Stop {
    pub operator: String,
    pub name: String,
    pub cause: Refusal,
}

/// A named tensor that depends on the input.
#[derive(Clone, Debug)]
pub struct NamedLayer {
    /// Its tensor's, under which scenes keep its edits.
    pub name: String,
    /// What the user reads: the path of the module that it ends, or a path and its operator.
    pub title: String,
    /// As in [`Step`](crate::model::import::Step).
    pub modules: Vec<String>,
    pub folded: Option<String>,
    /// As ONNX calls it, or "Input".
    pub operator: String,
    /// The layers that it reads.
    pub inputs: Vec<usize>,
    pub tensor: Result<Edge, Stop>,
    /// The plain node that does its convolution, matrix product or pooling.
    pub window: Option<NodeId>,
    /// If it is only an activation, or the user has given it one.
    pub activation: Option<Activation>,
    /// Of its weights and of its result, where those are stored as integers.
    pub quantisations: Vec<Quantisation>,
}

#[derive(Clone)]
pub struct Network {
    pub model: Option<Arc<Model>>,
    /// With nothing fused. Its input is the frame.
    pub plain: Graph,
    /// In the order that they run: the input, the model's, and the hand-built ones. Edits never
    /// renumber them.
    pub layers: Vec<NamedLayer>,
    /// How many come before the hand-built ones.
    pub trained: usize,
    /// Whether the frame is a picture, and not a tensor that goes in as it is.
    pub normalises: bool,
    /// How many times the frame goes in, to fill a batch that the model insists on.
    copies: usize,
    /// The last node that the model made. Those after it run as the user built them, unfused.
    last_fusible: NodeId,
    /// Of the trained layers, once they are asked for.
    grids: OnceLock<Vec<Option<Op>>>,
}

/// A fused graph that computes some layers and nothing else, each in the order of its own axes.
pub struct Results {
    pub graph: Graph,
    /// Where each layer is, and its axes.
    pub nodes: Vec<NodeId>,
    pub dims: Vec<Vec<usize>>,
}

/// All that decides a [`Network`], besides its model.
pub struct Settings<'a> {
    pub input: Shape,
    pub precision: Precision,
    /// For a picture.
    pub statistics: Option<Statistics>,
    /// By the layers' names.
    pub edits: &'a BTreeMap<String, Edit>,
}

impl Network {
    /// Only an input, for hand-built layers to follow.
    pub fn empty(input: Shape, precision: Precision) -> Self {
        Self {
            model: None,
            plain: Graph::new(input, precision),
            layers: vec![NamedLayer::of_node("input", "Input", Vec::new(), NodeId::INPUT, input)],
            trained: 1,
            normalises: false,
            copies: 1,
            last_fusible: NodeId::INPUT,
            grids: OnceLock::new(),
        }
    }

    fn lowered(
        model: Arc<Model>,
        settings: &Settings,
        copies: usize,
    ) -> Result<Self, NetworkError> {
        let (plain, mut layers) = builder::build(&model, settings, copies)?;
        names::entitle(&mut layers, &model);
        Ok(Self {
            model: Some(model),
            trained: layers.len(),
            normalises: settings.statistics.is_some(),
            copies,
            last_fusible: plain.last(),
            grids: OnceLock::new(),
            plain,
            layers,
        })
    }

    /// Adds a hand-built layer that reads `input`. With no `node`, it passes its input on.
    pub fn push(&mut self, input: usize, name: &str, node: Option<(Op, Kernel)>) -> usize {
        let from = self.tensor(input).expect("its input is computed").node;
        let window = node.map(|(op, kernel)| {
            self.plain.push(Node { name: name.into(), op, kernel, inputs: vec![from] })
        });
        let id = window.unwrap_or(from);
        let layer = NamedLayer::of_node(name, "Hand-built", vec![input], id, self.plain.shape(id));
        self.layers.push(NamedLayer { window, ..layer });
        self.layers.len() - 1
    }

    /// For an input that it is likely to take. Its layers have the same numbers for any other.
    pub fn outline(model: Arc<Model>) -> Result<Self, NetworkError> {
        let input = model.usual_input();
        Self::outline_for(model, input)
    }

    /// Unedited, for a tensor that goes in as it is.
    pub fn outline_for(model: Arc<Model>, input: Shape) -> Result<Self, NetworkError> {
        Self::new(
            model,
            Settings {
                input,
                precision: Precision::F32,
                statistics: None,
                edits: &BTreeMap::new(),
            },
        )
    }

    /// The first convolution's maps, after the normalisation and activation that follow it.
    pub fn first_maps(&self) -> usize {
        let first = self.layers.iter().position(|layer| layer.operator == "Conv").unwrap_or(0);
        let finishes = |layer: &&NamedLayer| {
            ["BatchNormalization", "Relu", "LeakyRelu", "Clip", "Sigmoid", "Mul", "HardSwish"]
                .contains(&layer.operator.as_str())
        };
        first + self.layers[first + 1..].iter().take_while(finishes).count()
    }

    /// The input and the model's layers.
    pub fn trained_layers(&self) -> &[NamedLayer] {
        &self.layers[..self.trained]
    }

    /// The model's first output or, with no model, the input.
    pub fn trained_output(&self) -> Result<usize, NetworkError> {
        self.model.as_ref().map_or(Ok(0), |model| self.find(&model.outputs[0]))
    }

    /// The last hand-built layer, if there is one.
    pub fn output(&self) -> Result<usize, NetworkError> {
        if self.layers.len() > self.trained {
            Ok(self.layers.len() - 1)
        } else {
            self.trained_output()
        }
    }

    pub fn tensor(&self, layer: usize) -> Result<&Edge, Stop> {
        self.layers[layer].tensor.as_ref().map_err(Stop::clone)
    }

    pub fn shape(&self, layer: usize) -> Result<Shape, Stop> {
        Ok(self.plain.shape(self.tensor(layer)?.node))
    }

    /// The plain node in which `layer` convolves or pools.
    pub fn window(&self, layer: usize) -> Option<&Node> {
        self.plain.node(self.layers.get(layer)?.window?)
    }

    /// The fused graph whose last tensor has `layer`'s values in the order of its own axes, with
    /// nothing that it does not need.
    pub fn graph_of(&self, layer: usize) -> Result<Graph, Stop> {
        Ok(self.results(&[layer])?.graph)
    }

    pub fn results(&self, layers: &[usize]) -> Result<Results, Stop> {
        let edges =
            layers.iter().map(|&layer| self.tensor(layer)).collect::<Result<Vec<_>, _>>()?;
        let mut graph = self.plain.up_to(NodeId::INPUT);
        let fusion = self.fuse(&Vec::from_iter(edges.iter().map(|edge| edge.node)), &mut graph);
        let mut lowering = Lowering::new(graph, String::new());
        let (mut nodes, mut dims) = (Vec::new(), Vec::new());
        for (&layer, edge) in layers.iter().zip(edges) {
            let NamedLayer { name, operator, .. } = &self.layers[layer];
            lowering.name.clone_from(name);
            let node = fusion.get(edge.node).expect("it is wanted");
            let maps = Value::Computed(Edge { node, ty: edge.ty.clone() });
            let result = intake::first_copy(&mut lowering, maps, self.copies)
                .and_then(|own| lowering.in_order(&own, ChannelOrder::First))
                .and_then(|own| lowering.edge(&own))
                .map_err(|cause| Stop { operator: operator.clone(), name: name.clone(), cause })?;
            nodes.push(result.node);
            dims.push(result.ty.dims().into());
        }
        Ok(Results { graph: lowering.graph, nodes, dims })
    }

    /// The fused graph of all that can be computed.
    pub fn whole(&self) -> (Graph, FusionMap) {
        let outputs = self.model.iter().flat_map(|model| &model.outputs);
        let stopped = self.layers.iter().filter(|layer| layer.tensor.is_err());
        let ends = outputs
            .filter_map(|name| self.find(name).ok())
            .chain(stopped.flat_map(|layer| layer.inputs.iter().copied()))
            .chain(self.trained..self.layers.len());
        let wanted: Vec<_> = ends.filter_map(|layer| Some(self.tensor(layer).ok()?.node)).collect();
        let mut graph = self.plain.up_to(NodeId::INPUT);
        let fusion = self.fuse(&wanted, &mut graph);
        (graph, fusion)
    }

    /// The first reason why a layer cannot be computed, if there is one.
    pub fn stop(&self) -> Option<&Stop> {
        self.layers.iter().find_map(|layer| layer.tensor.as_ref().err())
    }
}

impl NamedLayer {
    /// In no module, with no window or activation.
    fn new(name: &str, operator: &str, inputs: Vec<usize>, tensor: Result<Edge, Stop>) -> Self {
        Self {
            name: name.into(),
            title: name.into(),
            modules: Vec::new(),
            folded: None,
            operator: operator.into(),
            inputs,
            tensor,
            window: None,
            activation: None,
            quantisations: Vec::new(),
        }
    }

    fn of_node(name: &str, operator: &str, inputs: Vec<usize>, node: NodeId, shape: Shape) -> Self {
        Self::new(name, operator, inputs, Ok(Edge { node, ty: shape.into() }))
    }
}
