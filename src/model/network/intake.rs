//! From a frame to the tensor that a model takes.

use super::lower::{Call, Lowering, Refusal, Value};
use super::{Edit, Network, NetworkError};
use crate::compute::graph::NodeId;
use crate::math::tensor::{Array, Frame, Number, Shape};
use crate::model::import::{Model, Statistics, Step};
use crate::source::limits;

/// ITU-R 601's shares of red, green and blue in grey.
pub(crate) const LUMA: [f32; 3] = [0.299, 0.587, 0.114];
const REVERSED: [f32; 9] = [0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0];

/// A picture has `statistics`; a tensor goes in as it is. Either goes in `copies` times.
pub(super) fn intake(
    lowering: &mut Lowering,
    model: &Model,
    statistics: Option<Statistics>,
    copies: usize,
) -> Result<Value, NetworkError> {
    let shape = lowering.graph.shape(NodeId::INPUT);
    let misfit = || misfit(model, shape);
    let mut x = Value::Computed(lowering.graph.edge(NodeId::INPUT));
    if shape.count() > limits::MAX_VALUES {
        return Err(misfit());
    }
    if let Some(statistics) = statistics {
        let channels = model.picture_dims().and_then(|dims| dims[1]).unwrap_or(3);
        x = normalised(lowering, &x, channels, statistics).ok_or_else(misfit)?;
        if let Some(bytes) = model.integer_input {
            x = rounded(lowering, x, bytes).map_err(|_| misfit())?;
        }
    }
    if copies > 1 {
        let repeats = list(&[copies, 1, 1, 1]);
        x = operate(lowering, "Tile", [x, repeats]).map_err(|_| misfit())?;
    }
    let mut x = laid_out(lowering, model, x).ok_or_else(misfit)?;
    if let (Value::Computed(edge), Some(bytes)) = (&mut x, model.integer_input) {
        edge.ty.number = bytes;
    }
    Ok(x)
}

impl Network {
    /// Refuses a tensor that an input of bytes could not hold, such as a picture in 0..1.
    pub fn check_bytes(&self, frame: &Frame) -> Result<(), NetworkError> {
        let bytes = self.model.as_ref().and_then(|model| model.integer_input);
        let Some(bytes) = bytes.filter(|_| !self.normalises) else { return Ok(()) };
        let [least, most] = range_of(bytes);
        let is_byte = |value: &f32| value.fract() == 0.0 && (least..=most).contains(value);
        match frame.to_tensor().values().iter().find(|value| !is_byte(value)) {
            None => Ok(()),
            Some(value) => Err(NetworkError::Intake(format!(
                "the model takes whole numbers from {least} to {most}, and the input has {value}"
            ))),
        }
    }
}

fn range_of(bytes: Number) -> [f32; 2] {
    if bytes == Number::I8 { [-128.0, 127.0] } else { [0.0, 255.0] }
}

pub(super) fn misfit(model: &Model, given: Shape) -> NetworkError {
    NetworkError::Input { wanted: model.input_shape(), given }
}

/// The part of a result that is of the first of `copies`, if its first axis counts them.
pub(super) fn first_copy(
    lowering: &mut Lowering,
    result: Value,
    copies: usize,
) -> Result<Value, Refusal> {
    match result.dims().first().copied() {
        Some(rows) if copies > 1 && rows.is_multiple_of(copies) => {
            operate(lowering, "Slice", [result, list(&[0]), list(&[rows / copies]), list(&[0])])
        }
        _ => Ok(result),
    }
}

/// With the axes that the model declares.
fn laid_out(lowering: &mut Lowering, model: &Model, mut x: Value) -> Option<Value> {
    let Some(wanted) = &model.input_dims else { return Some(x) };
    if model.is_channels_last() && wanted[3] == Some(x.dims()[1]) {
        x = lowering.transpose(&x, &[0, 2, 3, 1]).ok()?;
    }
    let dims = [
        &vec![1; wanted.len().saturating_sub(4)],
        &x.dims()[4usize.saturating_sub(wanted.len())..],
    ]
    .concat();
    let fits =
        wanted.iter().zip(&dims).all(|(wanted, len)| wanted.is_none_or(|wanted| wanted == *len));
    lowering.reshape(&x, dims).ok().filter(|_| fits)
}

/// Also turns grey into colour, or colour into grey.
fn normalised(
    lowering: &mut Lowering,
    picture: &Value,
    channels: usize,
    Statistics { mean, deviation, bgr }: Statistics,
) -> Option<Value> {
    let grey = |values: [f32; 3]| vec![values.iter().sum::<f32>() / 3.0];
    let (mean, deviation) = match channels {
        1 => (grey(mean), grey(deviation)),
        _ => (mean.into(), deviation.into()),
    };
    // Each row has one result's shares of the channels that it reads.
    let (mix, groups) = match (picture.dims()[1], channels) {
        (3, 3) if bgr => (&REVERSED[..], 1),
        (3, 3) => (&[1.0; 3][..], 3),
        (1, 1 | 3) => (&[1.0; 3][..channels], 1),
        (3, 1) => (&LUMA[..], 1),
        _ => return None,
    };
    let read = mix.len() / channels;
    let weights = mix.iter().enumerate().map(|(i, share)| share / deviation[i / read]);
    let weights = Array::real(vec![channels, read], weights.collect());
    let bias = mean.iter().zip(&deviation).map(|(mean, deviation)| -mean / deviation).collect();
    lowering.pointwise(picture, &weights, Some(bias), groups, None).ok()
}

/// To the nearest value that `bytes` can hold.
fn rounded(lowering: &mut Lowering, x: Value, bytes: Number) -> Result<Value, Refusal> {
    let [least, most] = range_of(bytes);
    let x = operate(lowering, "Add", [x, 0.5.into()])?;
    let x = operate(lowering, "Clip", [x, least.into(), most.into()])?;
    operate(lowering, "Floor", [x])
}

/// One of ONNX's operators, with no attributes.
fn operate<const N: usize>(
    lowering: &mut Lowering,
    operator: &str,
    inputs: [Value; N],
) -> Result<Value, Refusal> {
    let step =
        Step { operator: operator.into(), inputs: vec![String::new(); N], ..Step::default() };
    let (unedited, inputs) = (Edit::default(), inputs.map(Some).into());
    Ok(lowering.step(&Call::new(&step, 13, &unedited, inputs))?.swap_remove(0))
}

fn list(numbers: &[usize]) -> Value {
    Array::integers(vec![numbers.len()], numbers.iter().map(|&number| number as i64).collect())
        .into()
}
