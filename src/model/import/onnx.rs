//! ONNX files, with their external data.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use rten_onnx::onnx::{
    AttributeProto, AttributeType, DataLocation, DataType, GraphProto, ModelProto, NodeProto,
    TensorProto, ValueInfoProto,
};
use rten_onnx::protobuf::{DecodeMessage, ValueReader};

use super::modules::{self, NodeInfo};
use super::{
    Attribute, Branch, Cause, FurtherInput, MAX_BYTES, Model, Step, preprocessing, read_file, wire,
};
use crate::math::tensor::{Array, Number, count_of};

struct Reader {
    /// The model's folder, and that of the file that it links to: Hugging Face's cache is all links.
    folders: [PathBuf; 2],
    /// The bytes of external data that may still be read.
    allowance: u64,
    external_files: BTreeSet<PathBuf>,
}

pub(super) fn read(path: &Path) -> Result<Model, Cause> {
    let file = read_file(path)?;
    let scopes = wire::node_metadata(&file, modules::SCOPES_KEY);
    let sparse = wire::sparse_tensors(&file);
    let (proto, size) = parse(file)?;
    let folder = |file: PathBuf| file.parent().unwrap_or(&file).canonicalize();
    let folders = [folder(std::path::absolute(path)?)?, folder(path.canonicalize()?)?];
    let mut reader = Reader {
        folders,
        allowance: MAX_BYTES.saturating_sub(size),
        external_files: BTreeSet::new(),
    };
    let lacks = |what: &str| Cause::NotOnnx(format!("it has no {what}"));
    let graph = proto.graph.ok_or_else(|| lacks("graph"))?;
    let opset = proto.opset_import.iter().find(|set| is_standard(set.domain.as_deref()));
    let opset = opset.and_then(|set| set.version).ok_or_else(|| lacks("standard opset"))?;
    if opset < 7 {
        return Err(Cause::Opset(opset));
    }

    let mut model = Model { opset, ..Model::default() };
    for tensor in graph.initializer {
        let name = tensor.name.clone().unwrap_or_default();
        match reader.constant(tensor) {
            Ok(constant) => drop(model.constants.insert(name, constant)),
            Err(Cause::TensorType { kind, .. }) => {
                drop(model.lacking.insert(name, format!("is of {kind}, which is not read")));
            }
            Err(cause) => return Err(cause),
        }
    }
    for tensor in sparse.ok_or(Cause::NotOnnx("a sparse tensor is cut short".into()))? {
        let (name, constant) = reader.dense(tensor)?;
        model.constants.insert(name, constant);
    }

    // Older files list their weights as inputs too.
    let mut inputs = graph.input;
    inputs.retain(|input| {
        let name = input.name.as_deref().unwrap_or_default();
        !model.constants.contains_key(name) && !model.lacking.contains_key(name)
    });
    if inputs.is_empty() {
        return Err(lacks("input"));
    }
    // A picture goes to the first input that can be one, even if a number comes before it.
    let has_axes =
        |input: &ValueInfoProto, axes| dims_of(input).is_none_or(|dims| dims.len() >= axes);
    let picture = inputs.iter().position(|input| has_axes(input, 4));
    let main = inputs.remove(picture.filter(|_| !has_axes(&inputs[0], 3)).unwrap_or(0));
    let kind = type_of(&main).ok_or_else(|| lacks("tensor as input"))?;
    model.integer_input = match Number::from_onnx(kind) {
        Some(number) if number.is_real() => None,
        Some(bytes @ (Number::U8 | Number::I8)) => Some(bytes),
        _ => return Err(Cause::InputType(kind.to_string().to_lowercase())),
    };
    model.input_dims = dims_of(&main);
    model.input = main.name.unwrap_or_default();
    for input in inputs {
        let (name, dims) = (input.name.clone().unwrap_or_default(), dims_of(&input));
        let why = match type_of(&input).and_then(Number::from_onnx) {
            Some(number) => {
                model.further_inputs.push(FurtherInput { name: name.clone(), number, dims });
                format!("is a further input: give it a value, as with --feed {name}=VALUE")
            }
            None => "is a further input, of a type that is not read".into(),
        };
        model.lacking.insert(name, why);
    }
    let metadata = proto.metadata_props.into_iter().filter_map(|it| it.key.zip(it.value)).collect();
    preprocessing::read(&mut model, path, &metadata)?;

    let names = graph.node.iter().map(|node| node.name.clone().unwrap_or_default());
    let infos: Vec<_> = names.zip(scopes).map(|(name, scopes)| NodeInfo { name, scopes }).collect();
    model.steps = graph.node.into_iter().map(|node| reader.step(node)).collect::<Result<_, _>>()?;
    modules::assign(&mut model.steps, &infos);
    model.outputs = graph.output.into_iter().filter_map(|output| output.name).collect();
    model.external_files = reader.external_files;
    if model.outputs.is_empty() { Err(lacks("output")) } else { Ok(model) }
}

fn type_of(input: &ValueInfoProto) -> Option<DataType> {
    Some(input.r#type.as_ref()?.tensor_type.as_ref()?.elem_type.unwrap_or(DataType::FLOAT))
}

/// With the length of each axis that is fixed.
fn dims_of(input: &ValueInfoProto) -> Option<Vec<Option<usize>>> {
    let fixed = |value: Option<i64>| usize::try_from(value?).ok().filter(|&len| len > 0);
    let shape = input.r#type.as_ref()?.tensor_type.as_ref()?.shape.as_ref()?;
    Some(shape.dim.iter().map(|dim| fixed(dim.dim_value)).collect())
}

/// Also gives the file's size. No more than two copies of the weights exist at once.
fn parse(file: Vec<u8>) -> Result<(ModelProto, u64), Cause> {
    let (bytes, size) = (wire::normalised(&file), file.len() as u64);
    drop(file);
    let bytes = bytes.ok_or(Cause::NotOnnx("its fields do not fit in the file".into()))?;
    Ok((ModelProto::parse_buf(&bytes).map_err(|error| Cause::NotOnnx(error.to_string()))?, size))
}

/// The tensors that a step's branches read, and do not make themselves.
fn read_from_outside(attributes: &BTreeMap<String, Attribute>) -> Vec<String> {
    let mut outside = BTreeSet::new();
    for attribute in attributes.values() {
        let Attribute::Branch(branch) = attribute else { continue };
        let made = branch.steps.iter().flat_map(|step| &step.outputs);
        let own: BTreeSet<_> = made.chain(branch.constants.keys()).collect();
        let read = branch.steps.iter().flat_map(|step| &step.inputs).chain(&branch.outputs);
        outside.extend(read.filter(|name| !name.is_empty() && !own.contains(name)).cloned());
    }
    outside.into_iter().collect()
}

fn is_standard(domain: Option<&str>) -> bool {
    matches!(domain, None | Some("" | "ai.onnx"))
}

const TYPES: [(DataType, Number); 11] = [
    (DataType::FLOAT16, Number::F16),
    (DataType::BFLOAT16, Number::Bf16),
    (DataType::FLOAT, Number::F32),
    (DataType::DOUBLE, Number::F64),
    (DataType::BOOL, Number::Bool),
    (DataType::UINT8, Number::U8),
    (DataType::INT8, Number::I8),
    (DataType::UINT16, Number::U16),
    (DataType::INT16, Number::I16),
    (DataType::INT32, Number::I32),
    (DataType::INT64, Number::I64),
];

impl Number {
    pub(crate) fn from_onnx(kind: DataType) -> Option<Self> {
        TYPES.into_iter().find_map(|(onnx, number)| (onnx == kind).then_some(number))
    }

    pub(crate) fn to_onnx(self) -> DataType {
        let kind = TYPES.into_iter().find_map(|(onnx, number)| (number == self).then_some(onnx));
        kind.expect("every number is listed")
    }
}

impl Reader {
    fn step(&mut self, node: NodeProto) -> Result<Step, Cause> {
        let mut operator = node.op_type.unwrap_or_default();
        if !is_standard(node.domain.as_deref()) {
            operator = format!("{}.{operator}", node.domain.unwrap_or_default());
        }
        let named = |proto: AttributeProto| {
            Ok((proto.name.clone().unwrap_or_default(), self.attribute(proto)?))
        };
        let attributes = node.attribute.into_iter().map(named).collect::<Result<_, Cause>>()?;
        let inputs = [node.input, read_from_outside(&attributes)].concat();
        Ok(Step { operator, inputs, outputs: node.output, attributes, ..Step::default() })
    }

    fn branch(&mut self, graph: GraphProto) -> Result<Branch, Cause> {
        let named = |tensor: TensorProto| {
            Ok((tensor.name.clone().unwrap_or_default(), self.constant(tensor)?))
        };
        let constants = graph.initializer.into_iter().map(named);
        let mut constants = constants.collect::<Result<HashMap<_, _>, Cause>>()?;
        // Only loops' bodies have inputs, and those do not run. These keep them from being sought outside.
        for name in graph.input.into_iter().filter_map(|input| input.name) {
            constants.entry(name).or_insert(Array::scalar(f32::NAN));
        }
        let steps = graph.node.into_iter().map(|node| self.step(node)).collect::<Result<_, _>>()?;
        let outputs = graph.output.into_iter().filter_map(|output| output.name).collect();
        Ok(Branch { steps, constants, outputs })
    }

    /// With its name. Its indices are either places in C order, or rows of one for each axis.
    fn dense(&mut self, sparse: wire::Sparse) -> Result<(String, Array), Cause> {
        let [values, indices] = [&sparse.values, &sparse.indices].map(|bytes| {
            let proto = TensorProto::decode(ValueReader::from_buf(bytes));
            proto.map_err(|error| Cause::NotOnnx(error.to_string()))
        });
        let (values, dims) = (values?, sparse.dims);
        let name = values.name.clone().unwrap_or_default();
        let bytes = (count_of(&dims) as u64).saturating_mul(8);
        self.allowance = self.allowance.checked_sub(bytes).ok_or(Cause::TooLarge)?;
        let values = self.constant(values)?;
        let mut dense = vec![0.0; count_of(&dims)];
        if values.count() > 0 {
            let indices = self.constant(indices?)?;
            let lengths = if indices.dims.len() == 2 { dims.clone() } else { vec![dense.len()] };
            if indices.count() != values.count() * lengths.len() {
                return Err(Cause::Damaged(name));
            }
            for (i, value) in values.values().enumerate() {
                let place = lengths.iter().enumerate().try_fold(0, |place, (axis, &len)| {
                    let at = indices.get(i * lengths.len() + axis);
                    (0.0..len as f64).contains(&at).then_some(place * len + at as usize)
                });
                dense[place.ok_or_else(|| Cause::Damaged(name.clone()))?] = value;
            }
        }
        Ok((name, Array::from_fn(dims, values.number(), |place| dense[place])))
    }

    fn attribute(&mut self, proto: AttributeProto) -> Result<Attribute, Cause> {
        let AttributeProto { f, i, s, t, g, floats, ints, .. } = proto;
        match g.map(|graph| self.branch(graph)) {
            Some(Err(Cause::TensorType { .. })) => return Ok(Attribute::Other),
            Some(branch) => return Ok(Attribute::Branch(branch?.into())),
            None => {}
        }
        Ok(Attribute::Numbers(match (proto.r#type, t) {
            (Some(AttributeType::FLOAT), _) => Array::scalar(f.unwrap_or(0.0)),
            (Some(AttributeType::INT), _) => Array::integers(Vec::new(), vec![i.unwrap_or(0)]),
            (Some(AttributeType::FLOATS), _) => Array::real(vec![floats.len()], floats),
            (Some(AttributeType::INTS), _) => Array::integers(vec![ints.len()], ints),
            (Some(AttributeType::STRING), _) => return Ok(Attribute::Text(s.unwrap_or_default())),
            (_, Some(tensor)) => match self.constant(tensor) {
                Err(Cause::TensorType { .. }) => return Ok(Attribute::Other),
                constant => constant?,
            },
            (_, None) => return Ok(Attribute::Other),
        }))
    }

    fn constant(&mut self, mut tensor: TensorProto) -> Result<Array, Cause> {
        let name = tensor.name.clone().unwrap_or_default();
        let kind = tensor.data_type.unwrap_or(DataType(0));
        let Some(number) = Number::from_onnx(kind) else {
            return Err(Cause::TensorType { name, kind: kind.to_string().to_lowercase() });
        };
        let dims: Option<Vec<usize>> = tensor.dims.iter().map(|&len| len.try_into().ok()).collect();
        let Some(dims) = dims else { return Err(Cause::Damaged(name)) };
        let bytes = match tensor.raw_data.take() {
            _ if tensor.data_location == Some(DataLocation::EXTERNAL) => {
                self.external(&tensor, count_of(&dims).saturating_mul(number.bytes()) as u64)?
            }
            Some(raw) => raw.into_inner(),
            None => match number {
                Number::F32 => tensor.float_data.iter().flat_map(|v| v.to_le_bytes()).collect(),
                Number::F64 => tensor.double_data.iter().flat_map(|v| v.to_le_bytes()).collect(),
                Number::I64 => tensor.int64_data.iter().flat_map(|v| v.to_le_bytes()).collect(),
                // Narrower types, f16's bits among them, lie in the low bytes of 32-bit numbers.
                _ => {
                    let low = |v: &i32| v.to_le_bytes().into_iter().take(number.bytes());
                    tensor.int32_data.iter().flat_map(low).collect()
                }
            },
        };
        Array::decode(number, dims, &bytes).ok_or(Cause::Damaged(name))
    }

    /// `len` bytes, from a file that lies in the model's folder even once links are followed.
    fn external(&mut self, tensor: &TensorProto, len: u64) -> Result<Vec<u8>, Cause> {
        let entry = |key: &str| {
            let entry = tensor.external_data.iter().find(|e| e.key.as_deref() == Some(key))?;
            entry.value.as_deref()
        };
        let location = entry("location").unwrap_or_default();
        let outside = || Cause::Outside(location.into());
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(descends) {
            return Err(outside());
        }
        let unreadable = |error| Cause::Io(format!("its weights are in '{location}': {error}"));
        let path = self.folders[0].join(location).canonicalize().map_err(unreadable)?;
        if !self.folders.iter().any(|folder| path.starts_with(folder)) || !path.is_file() {
            return Err(outside());
        }
        self.external_files.insert(self.folders[0].join(location));
        self.allowance = self.allowance.checked_sub(len).ok_or(Cause::TooLarge)?;
        let count = |key, usual| {
            let parsed = entry(key).map_or(Ok(usual), str::parse::<u64>);
            parsed.map_err(|_| Cause::NotOnnx(format!("the {key} in '{location}' is not a number")))
        };
        let (mut file, offset) = (File::open(path).map_err(unreadable)?, count("offset", 0)?);
        if count("length", len)? != len || file.metadata()?.len().saturating_sub(offset) < len {
            return Err(Cause::Damaged(tensor.name.clone().unwrap_or_default()));
        }
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
