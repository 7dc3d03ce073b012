//! Two tensors on the GPU with their difference, and the scales on which to colour them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::compute::engine::{Summary, Value};
use crate::compute::gpu::{Gpu, GpuError};
use crate::math::tensor::Shape;
use crate::model::evaluation::{Scale, hull, percentile_scales};

/// The difference is never magnified more than this, or f32's rounding would look like a fault.
const FINEST: f32 = 1e-3;

/// Of a map's values, and of its difference.
pub type Scales = [Scale; 2];
/// The same, with the lowest and highest value that each of them colours.
pub type Measured = (Scales, [Option<[f32; 2]>; 2]);

/// Expected, got and the difference; or one tensor alone.
#[derive(Clone)]
pub struct Compared(Vec<Numbered>);

/// A tensor on the GPU, with a number that tells it from all others.
#[derive(Clone)]
pub struct Numbered {
    pub serial: u64,
    pub value: Arc<Value>,
}

impl From<Arc<Value>> for Numbered {
    fn from(value: Arc<Value>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self { serial: COUNT.fetch_add(1, Ordering::Relaxed), value }
    }
}

impl Compared {
    pub fn new(gpu: &Gpu, expected: Arc<Value>, got: Arc<Value>) -> Result<Self, GpuError> {
        let difference = got.minus(gpu, &expected)?;
        Ok(Self([expected, got, difference].map(Numbered::from).into()))
    }

    pub fn alone(value: Arc<Value>) -> Self {
        Self(vec![value.into()])
    }

    pub fn tensors(&self) -> &[Numbered] {
        &self.0
    }

    pub fn shape(&self) -> Shape {
        self.0[0].value.shape()
    }

    /// For each map of an image.
    pub fn scales(&self, gpu: &Gpu, image: usize) -> Result<Vec<Measured>, GpuError> {
        let summaries = self.0.iter().map(|tensor| tensor.value.summaries(gpu, image));
        let summaries = summaries.collect::<Result<Vec<_>, _>>()?;
        let usual = percentile_scales(gpu, &self.0[0].value, image)?;
        let measure = |c: usize| {
            let [expected, got, difference] = [0, 1, 2].map(|i| summaries[i % summaries.len()][c]);
            let extents = [hull([expected.ends(), got.ends()]), Some(difference.ends())];
            (scales_of(usual[c], got, difference), extents)
        };
        Ok((0..self.shape().c).map(measure).collect())
    }
}

/// The `usual` scale of the expected values sets the size, which garbage would otherwise swamp.
fn scales_of(usual: Scale, got: Summary, difference: Summary) -> Scales {
    // On a ramp that starts at zero, a missing ReLU would look just like a ReLU.
    let low = if got.low < -FINEST * usual.high { -usual.high } else { usual.low };
    let peak = difference.high.max(-difference.low).min(3.5 * difference.rms);
    let reach = peak.max(FINEST * usual.high);
    [Scale::holding(low, usual.high), Scale::holding(-reach, reach)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negative_values_show_where_none_are_expected() {
        let down_to = |low| Summary { low, high: 2.0, mean: 0.0, rms: 1.0, odd: 0 };
        let ends = |low| scales_of(Scale::holding(0.0, 2.0), down_to(low), down_to(low))[0].ends();
        assert_eq!([0.0, -1e-6].map(ends), [[0.0, 2.0]; 2]);
        assert_eq!([-0.5, -1e30].map(ends), [[-2.0, 2.0]; 2]);
    }
}
