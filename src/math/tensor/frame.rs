use std::sync::Arc;

use rayon::prelude::*;

use super::{Shape, Tensor};

/// What a source hands to the engine. Clones are cheap.
#[derive(Clone, Debug)]
pub enum Frame {
    Values(Arc<Tensor>),
    /// Colour photos and live frames stay bytes until they are on the GPU: a quarter of the size.
    Rgb8(Arc<Rgb8>),
}

/// Interleaved 8-bit RGB with no row padding, standing for values of byte / 255.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rgb8 {
    pub width: usize,
    pub height: usize,
    pub bytes: Vec<u8>,
}

impl Rgb8 {
    /// Image `n` of a tensor of values in 0..1. Grey is repeated for the channels that it lacks.
    pub fn of(tensor: &Tensor, n: usize) -> Self {
        let shape = tensor.shape();
        let planes = [0, 1, 2].map(|c| tensor.plane(n, c % shape.c));
        let pixels =
            (0..shape.area()).flat_map(|i| planes.map(|plane| (plane[i] * 255.0).round() as u8));
        Self { width: shape.w, height: shape.h, bytes: pixels.collect() }
    }
}

impl Frame {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Values(tensor) => tensor.shape(),
            Self::Rgb8(picture) => Shape::new(1, 3, picture.height, picture.width),
        }
    }

    pub fn to_tensor(&self) -> Arc<Tensor> {
        match self {
            Self::Values(tensor) => tensor.clone(),
            Self::Rgb8(picture) => {
                let mut tensor = Tensor::filled(self.shape(), 0.0);
                let planes = tensor.values_mut().par_chunks_mut(self.shape().area());
                planes.enumerate().for_each(|(c, plane)| {
                    let pixels = plane.iter_mut().zip(picture.bytes.as_chunks::<3>().0);
                    pixels.for_each(|(value, pixel)| *value = f32::from(pixel[c]) / 255.0);
                });
                Arc::new(tensor)
            }
        }
    }

    /// With no copy, unless the frame has other clones.
    pub fn into_tensor(self) -> Tensor {
        let tensor = self.to_tensor();
        drop(self);
        Arc::unwrap_or_clone(tensor)
    }

    /// Whether both are clones of one frame. Never looks at the values.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Values(a), Self::Values(b)) => Arc::ptr_eq(a, b),
            (Self::Rgb8(a), Self::Rgb8(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl From<Tensor> for Frame {
    fn from(tensor: Tensor) -> Self {
        Self::Values(Arc::new(tensor))
    }
}

impl From<Rgb8> for Frame {
    fn from(picture: Rgb8) -> Self {
        Self::Rgb8(Arc::new(picture))
    }
}
