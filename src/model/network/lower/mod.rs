//! Turns ONNX's operators into the engine's few operations, one step at a time. Steps whose
//! inputs are all constants are worked out here and now.

mod arithmetic;
mod call;
mod known;
mod linear;
mod moves;
mod reductions;
mod resize;
mod windows;

pub use call::Call;

use crate::compute::graph::{Graph, Node, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::conv::ConvError;
use crate::math::op::{Function, Gather, GlueKind, Op, Pick, Route};
use crate::math::tensor::{Array, Shape, count_of, shape_of};

const MAX_RANK: usize = 8;
const MAX_VALUES: usize = 1 << 31;
const MAX_CONSTANT_VALUES: usize = 1 << 28;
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
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Conv(#[from] ConvError),
}

#[derive(Clone, Debug)]
pub enum Value {
    Constant(Array),
    GraphTensor(GraphTensor),
}

/// A tensor that is computed on the GPU. Its node's shape is [`shape_of`] its `dims`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GraphTensor {
    pub node: NodeId,
    pub dims: Vec<usize>,
}

pub struct Lowering {
    pub graph: Graph,
    /// For the nodes that are being added.
    pub name: String,
}

type Table = Vec<Option<Pick>>;
type Lowered = Result<Value, Refusal>;

fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::Invalid(reason.into())
}

impl Value {
    pub fn dims(&self) -> &[usize] {
        match self {
            Self::Constant(Array { dims, .. }) | Self::GraphTensor(GraphTensor { dims, .. }) => {
                dims
            }
        }
    }

    fn rank(&self) -> usize {
        self.dims().len()
    }

    fn constant(&self) -> Option<&Array> {
        match self {
            Self::Constant(constant) => Some(constant),
            Self::GraphTensor(_) => None,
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
    /// The step's first outputs: those that it lacks are not supported.
    pub fn step(&mut self, call: &Call) -> Result<Vec<Value>, Refusal> {
        let families = [
            Self::window,
            Self::linear,
            Self::arithmetic,
            Self::reduction,
            Self::movement,
            Self::known,
        ];
        let outputs = match call.step.operator.as_str() {
            "Split" => self.split(call)?,
            _ => {
                let mut tries = families.iter().map(|family| family(self, call));
                let known = tries.find(|lowered| !matches!(lowered, Err(Refusal::Operator)));
                vec![known.unwrap_or(Err(Refusal::Operator))?]
            }
        };
        call.check_all_read().map(|()| outputs)
    }

    fn push(&mut self, op: impl Into<Op>, inputs: Vec<NodeId>, dims: Vec<usize>) -> Lowered {
        check_size(&dims, MAX_VALUES)?;
        let node = Node { name: self.name.clone(), op: op.into(), kernel: Kernel::Auto, inputs };
        assert_eq!(node.op.output(), shape_of(&dims), "the output of {}", self.name);
        Ok(Value::GraphTensor(GraphTensor { node: self.graph.push(node), dims }))
    }

    /// A constant gets onto the GPU by being added to a zero.
    pub fn flow(&mut self, value: &Value) -> Result<GraphTensor, Refusal> {
        if let Value::GraphTensor(flow) = value {
            return Ok(flow.clone());
        }
        let nothing = Route { input: self.graph.shape(NodeId::INPUT), tables: vec![vec![None]] };
        let zero = Gather::new(vec![nothing], 0.0, shape_of(&[]));
        let zero = self.push(GlueKind::Gather(zero), vec![NodeId::INPUT], Vec::new())?;
        let sum = self.binary(Function::Add, &zero, value)?;
        self.flow(&sum)
    }

    /// The same values in the same order, under other axes.
    pub fn reshape(&mut self, value: &Value, dims: Vec<usize>) -> Lowered {
        if count_of(&dims) != count_of(value.dims()) {
            return Err(invalid(format!("{:?} cannot be reshaped to {dims:?}", value.dims())));
        }
        check_size(&dims, MAX_VALUES)?;
        match value {
            Value::Constant(constant) => Ok(constant.reshaped(dims).into()),
            Value::GraphTensor(flow) if shape_of(&flow.dims) == shape_of(&dims) => {
                Ok(Value::GraphTensor(GraphTensor { node: flow.node, dims }))
            }
            Value::GraphTensor(flow) => {
                // Either side's axes can count the places. Shorter ones make smaller tables.
                let digits =
                    [&flow.dims, &dims].into_iter().min_by_key(|d| d.iter().sum::<usize>());
                let tables = identity(digits.expect("there are two"))?;
                self.gather(vec![(value.clone(), tables)], 0.0, dims)
            }
        }
    }

    /// See [`Gather`]. Unless all are constants, there may be only [`Gather::MAX_ROUTES`] sources.
    fn gather(
        &mut self,
        sources: Vec<(Value, Vec<Table>)>,
        fill: f32,
        dims: Vec<usize>,
    ) -> Lowered {
        let (values, tables): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
        let route = |(value, tables): (&Value, _)| Route { input: shape_of(value.dims()), tables };
        let routes: Vec<_> = values.iter().zip(tables).map(route).collect();
        if let Some(constants) = values.iter().map(Value::constant).collect::<Option<Vec<_>>>() {
            check_size(&dims, MAX_CONSTANT_VALUES)?;
            let element = |place| {
                let shares = constants.iter().zip(&routes).filter_map(|(constant, route)| {
                    route.follow(place).map(|(offset, weight)| weight * constant.get(offset))
                });
                shares.reduce(|a, b| a + b).unwrap_or(fill.into())
            };
            return Ok(Array::from_fn(dims, constants[0].number(), element).into());
        }
        check_computable(&dims)?;
        let inputs = values.iter().map(|value| Ok(self.flow(value)?.node));
        let inputs = inputs.collect::<Result<_, Refusal>>()?;
        self.push(GlueKind::Gather(Gather::new(routes, fill, shape_of(&dims))), inputs, dims)
    }

    fn shape(&self, flow: &GraphTensor) -> Shape {
        self.graph.shape(flow.node)
    }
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
