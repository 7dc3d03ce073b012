//! From a frame to the tensor that a model takes.

use super::NetworkError;
use super::lower::{Lowering, Value};
use crate::compute::graph::NodeId;
use crate::math::tensor::Array;
use crate::model::import::{Model, Statistics};
use crate::source::limits;

/// ITU-R 601's shares of red, green and blue in grey.
const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

/// A picture has `statistics`; a tensor goes in as it is.
pub(super) fn intake(
    lowering: &mut Lowering,
    model: &Model,
    statistics: Option<Statistics>,
) -> Result<Value, NetworkError> {
    let shape = lowering.graph.shape(NodeId::INPUT);
    let misfit = || NetworkError::Input { wanted: declared(model), given: shape };
    let mut x = Value::Computed(lowering.graph.edge(NodeId::INPUT));
    if shape.count() > limits::MAX_VALUES {
        return Err(misfit());
    }
    if let Some(statistics) = statistics {
        let channels = model.picture_dims().and_then(|dims| dims[1]).unwrap_or(3);
        x = normalised(lowering, &x, channels, statistics).ok_or_else(misfit)?;
    }
    let Some(wanted) = &model.input_dims else { return Ok(x) };
    if model.is_channels_last() && wanted[3] == Some(x.dims()[1]) {
        x = lowering.transpose(&x, &[0, 2, 3, 1]).map_err(|_| misfit())?;
    }
    let dims = [
        &vec![1; wanted.len().saturating_sub(4)],
        &x.dims()[4usize.saturating_sub(wanted.len())..],
    ]
    .concat();
    let fits =
        wanted.iter().zip(&dims).all(|(wanted, len)| wanted.is_none_or(|wanted| wanted == *len));
    lowering.reshape(&x, dims).ok().filter(|_| fits).ok_or_else(misfit)
}

/// Also turns grey into colour, or colour into grey.
fn normalised(
    lowering: &mut Lowering,
    picture: &Value,
    channels: usize,
    Statistics { mean, deviation }: Statistics,
) -> Option<Value> {
    let grey = |values: [f32; 3]| vec![values.iter().sum::<f32>() / 3.0];
    let (mean, deviation) = match channels {
        1 => (grey(mean), grey(deviation)),
        _ => (mean.into(), deviation.into()),
    };
    let (mix, groups) = match (picture.dims()[1], channels) {
        (3, 3) => (&[1.0][..], 3),
        (1, 1 | 3) => (&[1.0][..], 1),
        (3, 1) => (&LUMA[..], 1),
        _ => return None,
    };
    let weights =
        deviation.iter().flat_map(|deviation| mix.iter().map(move |share| share / deviation));
    let weights = Array::real(vec![channels, mix.len()], weights.collect());
    let bias = mean.iter().zip(&deviation).map(|(mean, deviation)| -mean / deviation).collect();
    lowering.pointwise(picture, &weights, Some(bias), groups, None).ok()
}

fn declared(model: &Model) -> String {
    let Some(dims) = &model.input_dims else { return "pictures".into() };
    let lengths = dims.iter().map(|len| len.map_or("any".into(), |len| len.to_string()));
    lengths.collect::<Vec<_>>().join("×")
}
