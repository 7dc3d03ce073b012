//! Walks a model's steps, with the user's edits, and names the tensors that they make.

use std::collections::{BTreeMap, HashMap};

use super::lower::{Call, Lowering, Quantisation, Refusal, Value};
use super::{Edit, NamedLayer, NetworkError, Settings, Stop, intake};
use crate::compute::graph::{Edge, Graph, NodeId};
use crate::math::conv::Activation;
use crate::math::op::{Elementwise, Function, GlueKind, Op};
use crate::math::tensor::{Array, ChannelOrder, Number};
use crate::model::import::{Attribute, Model, Step};

/// The operators whose one convolution or pooling is shown, and can be edited.
const WITH_A_WINDOW: [&str; 11] = [
    "Conv",
    "ConvTranspose",
    "Gemm",
    "MatMul",
    "MaxPool",
    "AveragePool",
    "ConvInteger",
    "MatMulInteger",
    "QLinearConv",
    "QLinearMatMul",
    "com.microsoft.QGemm",
];
/// The operators that make a layer of each output.
const WITH_MANY_LAYERS: [&str; 3] = ["Split", "TopK", "If"];

struct Builder<'a> {
    model: &'a Model,
    edits: &'a BTreeMap<String, Edit>,
    lowering: Lowering,
    values: HashMap<&'a str, Result<Value, Stop>>,
    layers: Vec<NamedLayer>,
    numbers: HashMap<&'a str, usize>,
    /// By the name of the weights that they give.
    quantised: HashMap<&'a str, Vec<Quantisation>>,
}

pub(super) fn build(
    model: &Model,
    settings: &Settings,
    copies: usize,
) -> Result<(Graph, Vec<NamedLayer>), NetworkError> {
    let graph = Graph::new(settings.input, settings.precision);
    let mut lowering = Lowering::new(graph, model.input.clone());
    let input = intake::intake(&mut lowering, model, settings.statistics, copies)?;
    let mut builder = Builder {
        model,
        edits: settings.edits,
        lowering,
        values: HashMap::new(),
        layers: Vec::new(),
        numbers: HashMap::new(),
        quantised: HashMap::new(),
    };
    builder.add_layer(&model.input, "Input", Vec::new(), Ok(input), None);
    for step in &model.steps {
        builder.step(step);
    }
    Ok((builder.lowering.graph, builder.layers))
}

impl<'a> Builder<'a> {
    fn step(&mut self, step: &'a Step) {
        let Some(name) = step.outputs.first() else { return };
        let stop = |cause| Stop { operator: step.operator.clone(), name: name.clone(), cause };
        let (unedited, before) = (Edit::default(), self.lowering.graph.last());
        let noted = self.lowering.quantisations.len();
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

        let added = self.lowering.graph.nodes().skip(before.0);
        let windows: Vec<_> =
            added.filter(|(_, node)| matches!(node.op, Op::Conv(_) | Op::Pool(..))).collect();
        let has_maps = |values: &Vec<Value>| values[0].dims().len() <= 4;
        let is_plain = WITH_A_WINDOW.contains(&step.operator.as_str())
            && outputs.as_ref().is_ok_and(has_maps)
            && windows.len() == 1;
        let window = is_plain.then(|| windows[0].0);
        if let Some((window, edit)) = window.zip(self.edits.get(name)) {
            self.lowering.graph.node_mut(window).kernel = edit.kernel.clone();
        }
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
            let is_wanted = i == 0
                || WITH_MANY_LAYERS.contains(&step.operator.as_str())
                || self.model.outputs.contains(output);
            if (read.is_empty() && !self.model.outputs.contains(output)) || !is_wanted {
                self.values.insert(output, value);
                self.quantised.insert(output, self.lowering.quantisations[noted..].into());
            } else {
                self.add_layer(output, &step.operator, read.clone(), value, window);
                let last = self.layers.len() - 1;
                self.layers[last].quantisations = self.quantisations(step, noted, window);
            }
        }
    }

    /// Those of the step's weights, and those that it has added since `noted`.
    fn quantisations(
        &self,
        step: &Step,
        noted: usize,
        window: Option<NodeId>,
    ) -> Vec<Quantisation> {
        let weights = step.inputs.get(1).and_then(|weights| self.quantised.get(weights.as_str()));
        let all = weights.into_iter().flatten().chain(&self.lowering.quantisations[noted..]);
        let is_turned = matches!(step.attributes.get("transB"), Some(Attribute::Numbers(it)) if it.values().any(|v| v != 0.0));
        let is_first =
            is_turned || (step.operator.contains("Conv") && step.operator != "ConvTranspose");
        let (axis, maps) =
            (usize::from(!is_first), window.map(|id| self.lowering.graph.shape(id).c));
        let with_filters = |it: &Quantisation| {
            let has_filters = it
                .integers
                .constant()
                .zip(maps)
                .is_some_and(|(it, maps)| it.dims.get(axis) == Some(&maps));
            Quantisation { filter_axis: has_filters.then_some(axis), ..it.clone() }
        };
        all.map(with_filters).collect()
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
        let trained = value.as_ref().ok().and_then(|value| self.activation_of(value, &inputs));
        let edited = self.edits.get(name).and_then(|edit| edit.activation);
        let tensor = value.and_then(|value| {
            let activated = match (edited, &trained) {
                (None, _) => Ok(value),
                (Some(activation), Some((_, sums))) => self.lowering.activate(sums, activation),
                (Some(activation), None) => self.activated(value, window, activation),
            };
            activated.and_then(|value| self.silenced(name, &value)).map_err(stop)
        });
        self.values.insert(name, tensor.clone().map(Value::Computed));
        self.numbers.insert(name, self.layers.len());
        self.layers.push(NamedLayer {
            window,
            activation: edited.or(trained.map(|(activation, _)| activation)),
            ..NamedLayer::new(name, operator, inputs, tensor)
        });
    }

    /// A convolution applies it itself, so that a kernel of the user's is given it.
    fn activated(
        &mut self,
        value: Value,
        window: Option<NodeId>,
        activation: Activation,
    ) -> Result<Value, Refusal> {
        let is_the_window =
            |&id: &NodeId| matches!(&value, Value::Computed(edge) if edge.node == id);
        if let Some(node) = window.filter(is_the_window).map(|id| self.lowering.graph.node_mut(id))
            && let Some(op) = node.op.with_activation(activation)
        {
            node.op = op;
            return Ok(value);
        }
        self.lowering.activate(&value, activation)
    }

    /// If `value` is only an activation of one of the layers `read`: which, and of what.
    fn activation_of(&self, value: &Value, read: &[usize]) -> Option<(Activation, Value)> {
        let Value::Computed(edge) = value else { return None };
        let node = self.lowering.graph.node(edge.node)?;
        let GlueKind::Elementwise(Elementwise { function: Function::Copy, activation, .. }) =
            node.op.glue()?
        else {
            return None;
        };
        let mut inputs = read.iter().filter_map(|&layer| self.layers[layer].tensor.as_ref().ok());
        let sums = inputs.find(|input| node.inputs == [input.node])?;
        Some((*activation, Value::Computed(sums.clone())))
    }

    fn silenced(&mut self, name: &str, value: &Value) -> Result<Edge, Refusal> {
        let Some(edit) = self.edits.get(name).filter(|edit| !edit.silenced.is_empty()) else {
            return self.lowering.edge(value);
        };
        let order = if edit.channels_first { ChannelOrder::First } else { value.ty().order() };
        let value = self.lowering.in_order(value, order)?;
        let Edge { node, ty } = self.lowering.edge(&value)?;
        let maps = Value::Computed(self.lowering.graph.edge(node));
        let is_kept = |c| (!edit.silenced.contains(&c)).into();
        let mask = Array::from_fn(vec![ty.shape().c, 1, 1], Number::F32, is_kept);
        let masked = self.lowering.binary(Function::Mul, &maps, &mask.into())?;
        Ok(Edge { node: self.lowering.edge(&masked)?.node, ty })
    }
}
