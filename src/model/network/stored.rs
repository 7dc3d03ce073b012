//! What a quantised layer stores.

use super::{Bounds, Quantisation, Value};
use crate::compute::graph::NodeId;
use crate::math::tensor::{Number, Tensor, count_of};

/// Of one filter's weights, or of all that a layer gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub number: Number,
    /// `None` where the step leaves the scale to a later one.
    pub scale: Option<Bounds>,
    pub zero_point: Bounds,
    /// The least and greatest of the integers.
    pub used: Bounds,
    /// A filter's integers. Empty for maps.
    pub filter: Vec<f64>,
    /// The shares that lay below and above what the type holds, if they were clipped here.
    pub clipped: Option<[f32; 2]>,
}

impl Quantisation {
    /// For weights, of the filter that makes `map`. `read` fetches a node of the plain graph.
    pub fn stored(&self, map: usize, read: impl Fn(NodeId) -> Option<Tensor>) -> Option<Stored> {
        let values = |value: &Value| -> Option<Vec<f64>> {
            let Some(array) = value.constant() else {
                return Some(read(value.node()?)?.values().iter().map(|&v| v.into()).collect());
            };
            // Axes are aligned at the end.
            let after = self.filter_axis.map(|axis| self.integers.dims().len() - 1 - axis);
            let axis = after.and_then(|after| array.dims.len().checked_sub(after + 1));
            let (len, stride) =
                axis.map_or((1, 1), |axis| (array.dims[axis], count_of(&array.dims[axis + 1..])));
            let places = (0..array.count()).filter(|place| place / stride % len == map % len);
            Some(places.map(|place| array.get(place)).collect())
        };
        let (number, scale) = (self.integers.ty().number, values(&self.scale)?);
        let (integers, range) = (values(&self.integers)?, Bounds::of(number));
        let clipped = self.unclipped.and_then(&read).map(|unclipped| {
            let share = |is_outside: &dyn Fn(f64) -> bool| {
                let outside = unclipped.values().iter().filter(|&&value| is_outside(value.into()));
                outside.count() as f32 / unclipped.values().len() as f32
            };
            [share(&|value| value < range.low), share(&|value| value > range.high)]
        });
        Some(Stored {
            number,
            scale: (!scale.is_empty()).then(|| Bounds::around(scale)),
            zero_point: Bounds::around(values(&self.zero_point)?),
            used: Bounds::around(integers.iter().copied()),
            filter: if self.filter_axis.is_some() { integers } else { Vec::new() },
            clipped,
        })
    }
}
