//! Turns ONNX's operators into the engine's few operations, one step at a time. Steps whose
//! inputs are all constants are worked out here and now.

mod arithmetic;
mod attention;
mod bounds;
mod call;
mod indexing;
mod known;
mod linear;
mod logic;
mod moves;
mod products;
mod quantised;
mod reductions;
mod resize;
mod sampling;
mod windows;

use std::collections::HashMap;

pub use bounds::Bounds;
pub(super) use call::Call;
pub use quantised::Quantisation;

use crate::compute::graph::{Edge, Graph, Node, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::conv::ConvError;
use crate::math::op::{Function, Gather, GlueKind, Op, Pick, Route};
use crate::math::reference;
use crate::math::tensor::{Array, ChannelOrder, Number, Precision, TensorType, count_of};

const MAX_RANK: usize = 8;
const MAX_VALUES: usize = 1 << 31;
const MAX_CONSTANT_VALUES: usize = 1 << 28;
/// More work than this on constants is left to the GPU.
const MAX_FOLDED_OPERATIONS: usize = 1 << 25;
/// The longest axis along which values are moved.
const MAX_TABLE: usize = 1 << 24;

/// Why a step cannot be computed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this operator is not supported")]
    Operator,
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("'{0}' is computed, and only a constant is supported there")]
    NotConstant(String),
    #[error("a tensor of {0:?} is past the limits on rank and size")]
    TooLarge(Vec<usize>),
    #[error("{}", inexact(*.0))]
    Inexact(Precision),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Conv(#[from] ConvError),
}

/// Any operand of a step, weights included.
#[derive(Clone, Debug)]
pub enum Value {
    Constant(Array),
    Computed(Edge),
}

pub(super) struct Lowering {
    pub graph: Graph,
    /// For the nodes that are being added.
    pub name: String,
    /// Of every step so far, in order.
    pub quantisations: Vec<Quantisation>,
    bounds: HashMap<NodeId, Bounds>,
}

type Table = Vec<Option<Pick>>;
type Lowered = Result<Value, Refusal>;

fn inexact(precision: Precision) -> &'static str {
    match precision {
        Precision::F16 => "its integers would not be exact in f16: use f32",
        Precision::F32 => "its integers could pass 16,777,216, and f32 would round them",
    }
}

fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::Invalid(reason.into())
}

impl Value {
    pub fn ty(&self) -> TensorType {
        match self {
            Self::Constant(array) => array.ty(),
            Self::Computed(edge) => edge.ty.clone(),
        }
    }

    pub fn dims(&self) -> &[usize] {
        match self {
            Self::Constant(array) => &array.dims,
            Self::Computed(edge) => edge.ty.dims(),
        }
    }

    fn rank(&self) -> usize {
        self.dims().len()
    }

    pub fn node(&self) -> Option<NodeId> {
        match self {
            Self::Constant(_) => None,
            Self::Computed(edge) => Some(edge.node),
        }
    }

    pub fn constant(&self) -> Option<&Array> {
        match self {
            Self::Constant(constant) => Some(constant),
            Self::Computed(_) => None,
        }
    }
}

impl From<Array> for Value {
    fn from(constant: Array) -> Self {
        Self::Constant(constant)
    }
}

impl From<f32> for Value {
    fn from(number: f32) -> Self {
        Array::scalar(number).into()
    }
}

impl Lowering {
    pub(super) fn new(graph: Graph, name: String) -> Self {
        Self { graph, name, quantisations: Vec::new(), bounds: HashMap::new() }
    }

    /// The step's first outputs: those that it lacks are not supported.
    pub(super) fn step(&mut self, call: &Call) -> Result<Vec<Value>, Refusal> {
        let families = [
            Self::window,
            Self::linear,
            Self::arithmetic,
            Self::reduction,
            Self::movement,
            Self::logic,
            Self::indexing,
            Self::sampling,
            Self::contraction,
            Self::quantised,
            Self::known,
        ];
        let outputs = match call.step.operator.as_str() {
            "Split" => self.split(call)?,
            "TopK" => self.top(call)?,
            "DynamicQuantizeLinear" => self.quantise_by_own_range(call)?,
            "If" => self.branch(call)?,
            _ => {
                let mut tries = families.iter().map(|family| family(self, call));
                let known = tries.find(|lowered| !matches!(lowered, Err(Refusal::Operator)));
                vec![known.unwrap_or(Err(Refusal::Operator))?]
            }
        };
        call.check_all_read().map(|()| outputs)
    }

    /// The first output of a step that stands in for part of another.
    fn delegate(&mut self, call: &Call) -> Lowered {
        Ok(self.step(call)?.swap_remove(0))
    }

    /// Adds a node, unless its inputs are all constants and the reference can work it out now.
    fn apply(&mut self, op: impl Into<Op>, inputs: &[Value], ty: TensorType) -> Lowered {
        check_size(ty.dims(), MAX_VALUES)?;
        let op = op.into();
        assert_eq!(op.output(), ty.shape(), "the output of {}", self.name);
        let is_quick = op.operations().max(ty.shape().count()) <= MAX_FOLDED_OPERATIONS;
        if let Some(constants) = constants(inputs).filter(|_| is_quick) {
            self.bounds_of(&op, inputs, ty.number, Precision::F32)?;
            let tensors =
                constants.iter().zip(op.inputs()).map(|(array, shape)| array.tensor(shape));
            let tensors: Vec<_> = tensors.collect();
            let result = reference::node(&op, &Vec::from_iter(tensors.iter().map(AsRef::as_ref)));
            return Ok(
                Array::from_fn(ty.dims().into(), ty.number, |i| result[ty.index(i)].into()).into()
            );
        }
        let bounds = self.bounds_of(&op, inputs, ty.number, self.graph.precision)?;
        let inputs = inputs.iter().map(|value| Ok(self.edge(value)?.node));
        let inputs = inputs.collect::<Result<_, Refusal>>()?;
        let node = Node { name: self.name.clone(), op, kernel: Kernel::Auto, inputs };
        let node = self.graph.push(node);
        self.bounds.insert(node, bounds);
        Ok(Value::Computed(Edge { node, ty }))
    }

    /// A constant gets onto the GPU by being added to a zero.
    pub(super) fn edge(&mut self, value: &Value) -> Result<Edge, Refusal> {
        if let Value::Computed(edge) = value {
            return Ok(edge.clone());
        }
        let input = Value::Computed(self.graph.edge(NodeId::INPUT));
        let scalar = value.ty().with_dims(Vec::new());
        let zero = self.gather(vec![(input, vec![vec![None]])], 0.0, scalar)?;
        let sum = self.binary(Function::Add, &zero, value)?;
        self.edge(&sum)
    }

    /// The same values in the same order, under other axes. Channels that are last stay so if that
    /// axis is kept, but an order that moves nothing is better still.
    pub(super) fn reshape(&mut self, value: &Value, dims: Vec<usize>) -> Lowered {
        let from = value.ty();
        let keeps_last_axis = from.dims().last() == dims.last();
        let kept = if keeps_last_axis { from.order() } else { ChannelOrder::First };
        let types = [kept, ChannelOrder::First, ChannelOrder::Last]
            .map(|order| TensorType::new(from.number, dims.clone(), order));
        self.convert(value, types.iter().find(|ty| from.is_stored_as(ty)).unwrap_or(&types[0]))
    }

    /// The same tensor, with another of its axes taken as the channels.
    pub(super) fn in_order(&mut self, value: &Value, order: ChannelOrder) -> Lowered {
        self.convert(value, &value.ty().with_order(order))
    }

    /// A reshape to the axes and channel order of `ty`. A constant has no order until it is read.
    fn convert(&mut self, value: &Value, ty: &TensorType) -> Lowered {
        let dims = ty.dims();
        if count_of(dims) != count_of(value.dims()) {
            return Err(invalid(format!("{:?} cannot be reshaped to {dims:?}", value.dims())));
        }
        check_size(dims, MAX_VALUES)?;
        match value {
            Value::Constant(constant) => Ok(constant.reshaped(dims.into()).into()),
            Value::Computed(edge) if edge.ty.is_stored_as(ty) => {
                Ok(Value::Computed(Edge { node: edge.node, ty: ty.clone() }))
            }
            Value::Computed(_) => {
                // Either side's axes can count the places. Shorter ones make smaller tables.
                let digits =
                    [value.dims(), dims].into_iter().min_by_key(|d| d.iter().sum::<usize>());
                let tables = identity(digits.expect("there are two"))?;
                self.gather(vec![(value.clone(), tables)], 0.0, ty.clone())
            }
        }
    }

    /// See [`Gather`]. Unless all are constants, there may be only [`Gather::MAX_ROUTES`] sources.
    fn gather(&mut self, sources: Vec<(Value, Vec<Table>)>, fill: f32, ty: TensorType) -> Lowered {
        let (values, tables): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        let route = |(value, tables): (&Value, _)| Route { input: value.ty(), tables };
        let routes: Vec<_> = values.iter().zip(tables).map(route).collect();
        // Not by the reference, whose f32 would round the sizes that are moved about.
        if let Some(constants) = constants(&values) {
            let element = |place| {
                let shares = constants.iter().zip(&routes).filter_map(|(constant, route)| {
                    route.follow(place).map(|(offset, weight)| weight * constant.get(offset))
                });
                shares.reduce(|a, b| a + b).unwrap_or(fill.into())
            };
            return filled(ty.dims().into(), ty.number, element);
        }
        check_computable(ty.dims())?;
        self.apply(GlueKind::Gather(Gather::new(routes, fill, ty.clone())), &values, ty)
    }
}

fn filled(dims: Vec<usize>, number: Number, value: impl Fn(usize) -> f64) -> Lowered {
    check_size(&dims, MAX_CONSTANT_VALUES)?;
    Ok(Array::from_fn(dims, number, value).into())
}

/// `None` if any is computed.
fn constants<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<Vec<&'a Array>> {
    values.into_iter().map(Value::constant).collect()
}

fn check_size(dims: &[usize], most: usize) -> Result<(), Refusal> {
    let fits =
        dims.len() <= MAX_RANK && count_of(dims) <= most && dims.iter().all(|&len| len <= most);
    if fits { Ok(()) } else { Err(Refusal::TooLarge(dims.into())) }
}

fn check_computable(dims: &[usize]) -> Result<(), Refusal> {
    match count_of(dims) {
        0 => Err(Refusal::Unsupported(format!("an empty tensor, {dims:?},"))),
        _ => check_size(dims, MAX_VALUES),
    }
}

/// For `axis` of an input of `dims`: `len` picks, each of the position that `source` gives.
fn table(
    dims: &[usize],
    axis: usize,
    len: usize,
    source: impl Fn(usize) -> Option<usize>,
) -> Result<Table, Refusal> {
    check_size(&[len], MAX_TABLE)?;
    let stride = count_of(&dims[axis + 1..]);
    Ok((0..len).map(|i| source(i).map(|at| Pick { offset: at * stride, weight: 1.0 })).collect())
}

/// The tables that leave every value where it is.
fn identity(dims: &[usize]) -> Result<Vec<Table>, Refusal> {
    (0..dims.len()).map(|axis| table(dims, axis, dims[axis], Some)).collect()
}

fn lengths(tables: &[Table]) -> Vec<usize> {
    tables.iter().map(Vec::len).collect()
}
