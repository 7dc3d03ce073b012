//! Values on the CPU, as (N, C, H, W) maps or as arrays of any rank, and their types.

mod array;
mod band;
mod element;
mod frame;
mod number;
mod precision;
mod shape;
mod tensor_type;

pub use array::Array;
pub use band::Band;
pub use element::{Element, FloatFormat, RoundingMode, UNWRITTEN, distance, is_unwritten};
pub use frame::{Frame, Rgb8};
pub use number::Number;
pub use precision::Precision;
pub use shape::{Index, Shape};
pub use tensor_type::{ChannelOrder, TensorType, count_of};

/// Dense values in NCHW order.
#[derive(Clone, Debug)]
pub struct Tensor {
    shape: Shape,
    values: Vec<f32>,
}

impl Tensor {
    /// # Panics
    /// If `values` does not fill `shape` exactly.
    pub fn new(shape: Shape, values: Vec<f32>) -> Self {
        assert_eq!(values.len(), shape.count(), "values must fill {shape}");
        Self { shape, values }
    }

    pub fn filled(shape: Shape, value: f32) -> Self {
        Self::new(shape, vec![value; shape.count()])
    }

    pub fn from_fn(shape: Shape, value_at: impl FnMut(Index) -> f32) -> Self {
        Self::new(shape, shape.indices().map(value_at).collect())
    }

    /// Uniform values in −1..1, the same for the same seed.
    pub fn random(shape: Shape, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values = (0..shape.count()).map(|_| rng.f32() * 2.0 - 1.0);
        Self::new(shape, values.collect())
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    pub fn into_values(self) -> Vec<f32> {
        self.values
    }

    /// The rows of one channel of one image.
    pub fn plane(&self, n: usize, c: usize) -> &[f32] {
        &self.values[self.shape.offset(Index::new(n, c, 0, 0))..][..self.shape.area()]
    }

    pub fn plane_mut(&mut self, n: usize, c: usize) -> &mut [f32] {
        &mut self.values[self.shape.offset(Index::new(n, c, 0, 0))..][..self.shape.area()]
    }

    pub fn map(mut self, f: impl Fn(f32) -> f32) -> Self {
        self.values.iter_mut().for_each(|value| *value = f(*value));
        self
    }
}

/// Bit for bit, so that a tensor with a NaN equals itself and `Arc`s compare by address first.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let bits = bytemuck::cast_slice::<f32, u32>;
        self.shape == other.shape && bits(&self.values) == bits(&other.values)
    }
}

impl Eq for Tensor {}

impl std::ops::Index<Index> for Tensor {
    type Output = f32;

    fn index(&self, at: Index) -> &f32 {
        &self.values[self.shape.offset(at)]
    }
}

impl std::ops::IndexMut<Index> for Tensor {
    fn index_mut(&mut self, at: Index) -> &mut f32 {
        &mut self.values[self.shape.offset(at)]
    }
}
