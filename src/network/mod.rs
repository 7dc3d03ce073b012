//! A trained model as a graph for one input shape. `docs/networks.md` lists the operators.

mod cards;
mod classes;
mod edit;
mod fuse;
mod intake;
mod lower;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use cards::Card;
pub use classes::{Class, Scoring};
pub use edit::Edit;
pub use fuse::{Homes, Unfolded};
use lower::{Call, Lowering, Value};
pub use lower::{Flow, Refusal};

use crate::graph::{Graph, NodeId};
use crate::import::{Constant, ImportError, Model, Statistics, Step};
use crate::names::nearest_names;
use crate::op::Function;
use crate::tensor::{Number, Precision, Shape};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetworkError {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error("the model takes {wanted}, and the input is {given}")]
    Input { wanted: String, given: Shape },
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

/// A tensor of the model that depends on its input.
#[derive(Clone, Debug)]
pub struct Layer {
    pub name: String,
    /// As ONNX calls it, or "Input".
    pub operator: String,
    /// The layers that it reads.
    pub inputs: Vec<usize>,
    pub tensor: Result<Flow, Stop>,
    /// The plain node that does its convolution, matrix product or pooling.
    pub window: Option<NodeId>,
}

pub struct Network {
    pub model: Arc<Model>,
    /// With nothing fused. Its input is the frame.
    pub plain: Graph,
    /// In the order that they run, starting with the model's input. Edits never renumber them.
    pub layers: Vec<Layer>,
    /// Whether the frame is a picture, and not a tensor that goes in as it is.
    pub normalises: bool,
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

struct Builder<'a> {
    model: &'a Model,
    edits: &'a BTreeMap<String, Edit>,
    lowering: Lowering,
    values: HashMap<&'a str, Result<Value, Stop>>,
    layers: Vec<Layer>,
    numbers: HashMap<&'a str, usize>,
}

impl Network {
    pub fn new(model: Arc<Model>, settings: Settings) -> Result<Self, NetworkError> {
        let Settings { input, precision, statistics, edits } = settings;
        let mut lowering =
            Lowering { graph: Graph::new(input, precision), name: model.input.clone() };
        let input = intake::intake(&mut lowering, &model, statistics)?;
        let (values, layers, numbers) = Default::default();
        let mut builder = Builder { model: &model, edits, lowering, values, layers, numbers };
        builder.add_layer(&model.input, "Input", Vec::new(), Ok(input), None);
        model.steps.iter().for_each(|step| builder.step(step));
        let (plain, layers) = (builder.lowering.graph, builder.layers);
        Ok(Self { model, plain, layers, normalises: statistics.is_some() })
    }

    /// For an input that it is likely to take. Its layers have the same numbers for any other.
    pub fn outline(model: Arc<Model>) -> Result<Self, NetworkError> {
        let input = model.usual_input();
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
        let finishes = |layer: &&Layer| {
            ["BatchNormalization", "Relu", "LeakyRelu", "Clip", "Sigmoid", "Mul", "HardSwish"]
                .contains(&layer.operator.as_str())
        };
        first + self.layers[first + 1..].iter().take_while(finishes).count()
    }

    /// By a tensor's name or a module's path.
    pub fn find(&self, name: &str) -> Result<usize, NetworkError> {
        let own = self.model.aliases.get(name).map_or(name, String::as_str);
        self.layers.iter().position(|layer| layer.name == own).ok_or_else(|| {
            let names = self.layers.iter().map(|layer| layer.name.clone()).collect();
            NetworkError::NoLayer { name: name.into(), near: nearest_names(name, names) }
        })
    }

    pub fn tensor(&self, layer: usize) -> Result<&Flow, Stop> {
        self.layers[layer].tensor.as_ref().map_err(Stop::clone)
    }

    /// The fused graph whose last tensor is `layer`'s, with nothing that it does not need.
    pub fn graph_of(&self, layer: usize) -> Result<Graph, Stop> {
        let mut graph = self.plain.up_to(NodeId::INPUT);
        Homes::fuse(&self.plain, &[self.tensor(layer)?.node], &mut graph);
        Ok(graph)
    }

    /// The fused graph of all that can be computed.
    pub fn whole(&self) -> (Graph, Homes) {
        let outputs = self.model.outputs.iter().filter_map(|name| self.find(name).ok());
        let stopped = self.layers.iter().filter(|layer| layer.tensor.is_err());
        let ends = outputs.chain(stopped.flat_map(|layer| layer.inputs.iter().copied()));
        let wanted: Vec<_> = ends.filter_map(|layer| Some(self.tensor(layer).ok()?.node)).collect();
        let mut graph = self.plain.up_to(NodeId::INPUT);
        let homes = Homes::fuse(&self.plain, &wanted, &mut graph);
        (graph, homes)
    }

    /// The first reason why a layer cannot be computed, if there is one.
    pub fn stop(&self) -> Option<&Stop> {
        self.layers.iter().find_map(|layer| layer.tensor.as_ref().err())
    }
}

impl<'a> Builder<'a> {
    fn step(&mut self, step: &'a Step) {
        let Some(name) = step.outputs.first() else { return };
        let stop = |cause| Stop { operator: step.operator.clone(), name: name.clone(), cause };
        let (unedited, before) = (Edit::default(), self.lowering.graph.last());
        self.lowering.name.clone_from(name);
        let inputs = step.inputs.iter().map(|input| {
            let lacking = || {
                let why =
                    self.model.lacking.get(input).map_or("is not computed before it", |why| why);
                Err(stop(Refusal::Invalid(format!("'{input}' {why}"))))
            };
            (!input.is_empty()).then(|| self.value(input).unwrap_or_else(lacking)).transpose()
        });
        let outputs = inputs.collect::<Result<_, _>>().and_then(|inputs| {
            let edit = self.edits.get(name).unwrap_or(&unedited);
            self.lowering.step(&Call::new(step, self.model.opset, edit, inputs)).map_err(stop)
        });

        let has_window = ["Conv", "ConvTranspose", "Gemm", "MatMul", "MaxPool", "AveragePool"];
        let added = self.lowering.graph.nodes().skip(before.0);
        let windows: Vec<_> = added.filter(|(_, node)| node.op.glue().is_none()).collect();
        let is_plain =
            has_window.contains(&step.operator.as_str()) && outputs.is_ok() && windows.len() == 1;
        let window = is_plain.then(|| windows[0].0);
        // A tensor's size is known before it is computed.
        let read = step.inputs.iter().take(match step.operator.as_str() {
            "Shape" | "Size" => 0,
            "CastLike" => 1,
            _ => usize::MAX,
        });
        let read: Vec<_> =
            read.filter_map(|input| self.numbers.get(input.as_str()).copied()).collect();
        for (i, output) in step.outputs.iter().enumerate().filter(|(_, output)| !output.is_empty())
        {
            let missing = || stop(Refusal::Unsupported(format!("its output '{output}'")));
            let value =
                outputs.clone().and_then(|values| values.get(i).cloned().ok_or_else(missing));
            let is_wanted =
                i == 0 || step.operator == "Split" || self.model.outputs.contains(output);
            if (read.is_empty() && !self.model.outputs.contains(output)) || !is_wanted {
                self.values.insert(output, value);
            } else {
                self.add_layer(output, &step.operator, read.clone(), value, window);
            }
        }
    }

    fn value(&self, name: &str) -> Option<Result<Value, Stop>> {
        let constant = || Some(Ok(self.model.constants.get(name)?.clone().into()));
        self.values.get(name).cloned().or_else(constant)
    }

    fn add_layer(
        &mut self,
        name: &'a str,
        operator: &str,
        inputs: Vec<usize>,
        value: Result<Value, Stop>,
        window: Option<NodeId>,
    ) {
        let stop = |cause| Stop { operator: operator.into(), name: name.into(), cause };
        let tensor = value.and_then(|value| self.silenced(name, &value).map_err(stop));
        self.values.insert(name, tensor.clone().map(Value::Flow));
        self.numbers.insert(name, self.layers.len());
        self.layers.push(Layer {
            name: name.into(),
            operator: operator.into(),
            inputs,
            tensor,
            window,
        });
    }

    fn silenced(&mut self, name: &str, value: &Value) -> Result<Flow, Refusal> {
        let flow = self.lowering.flow(value)?;
        let Some(silenced) =
            self.edits.get(name).map(|edit| &edit.silenced).filter(|s| !s.is_empty())
        else {
            return Ok(flow);
        };
        let shape = self.lowering.graph.shape(flow.node);
        let maps = Value::Flow(Flow { dims: <[usize; 4]>::from(shape).into(), ..flow });
        let mask = Constant::from_fn(vec![shape.c, 1, 1], Number::F32, |c| {
            (!silenced.contains(&c)).into()
        });
        let masked = self.lowering.binary(Function::Mul, &maps, &mask.into())?;
        Ok(Flow { dims: flow.dims, ..self.lowering.flow(&masked)? })
    }
}
