//! Bilinear scaling whose filter widens when shrinking, as PyTorch's does with `antialias=True`.

use rayon::prelude::*;

use super::FileError;
use super::limits::allocate;
use super::strided::Strided;
use crate::math::tensor::{Frame, Rgb8, Shape, Tensor};

/// # Panics
/// If `height` or `width` is zero, or the result is too large to hold.
pub fn resize(tensor: &Tensor, height: usize, width: usize) -> Tensor {
    resize_values(tensor, [height, width]).expect("there is memory for the result")
}

/// Rounds nothing, even if the frame is of bytes.
pub(super) fn resize_exactly(frame: &Frame, size: [usize; 2]) -> Result<Tensor, FileError> {
    match frame {
        Frame::Values(tensor) => resize_values(tensor, size),
        Frame::Rgb8(picture) => {
            let pixels = resize_pixels(picture, size, |value| value / 255.0)?;
            Strided::interleaved(3, size[0], size[1]).tensor(pixels.as_flattened(), |value| value)
        }
    }
}

pub(super) fn resize_rgb8(picture: &Rgb8, [height, width]: [usize; 2]) -> Result<Rgb8, FileError> {
    let pixels = resize_pixels(picture, [height, width], |value| (value + 0.5) as u8)?;
    Ok(Rgb8 { width, height, bytes: pixels.into_flattened() })
}

fn resize_values(tensor: &Tensor, [h, w]: [usize; 2]) -> Result<Tensor, FileError> {
    let (from, shape) = (tensor.shape(), Shape { h, w, ..tensor.shape() });
    let (scaler, mut values) = (Scaler::new([from.h, from.w], [h, w]), allocate(shape.count())?);
    let planes = tensor.values().par_chunks(from.area());
    planes.zip(values.par_chunks_mut(h * w)).for_each(|(from, to)| {
        scaler.scale::<f32, f32, 1>(from.as_chunks().0, to.as_chunks_mut().0, |value| value);
    });
    Ok(Tensor::new(shape, values))
}

fn resize_pixels<T: bytemuck::Zeroable + Send>(
    picture: &Rgb8,
    size: [usize; 2],
    store: impl Fn(f32) -> T + Sync,
) -> Result<Vec<[T; 3]>, FileError> {
    let mut pixels = allocate(size[0] * size[1])?;
    let scaler = Scaler::new([picture.height, picture.width], size);
    scaler.scale(picture.bytes.as_chunks().0, &mut pixels, store);
    Ok(pixels)
}

/// The run of source positions that one new position averages.
struct Taps {
    first: usize,
    weights: Vec<f32>,
}

impl Taps {
    fn along(from: usize, to: usize) -> Vec<Self> {
        let scale = from as f64 / to as f64;
        let reach = scale.max(1.0);
        let taps = |position: usize| {
            let centre = (position as f64 + 0.5) * scale - 0.5;
            // Only taps with some weight, so that a NaN spreads no further than it must.
            let first = ((centre - reach).floor() + 1.0) as usize;
            let end = ((centre + reach).ceil() as usize).min(from);
            let tent = (first..end).map(|at| 1.0 - (at as f64 - centre).abs() / reach);
            let total: f64 = tent.clone().sum();
            Self { first, weights: tent.map(|weight| (weight / total) as f32).collect() }
        };
        (0..to).map(taps).collect()
    }
}

struct Scaler {
    from_width: usize,
    rows: Vec<Taps>,
    columns: Vec<Taps>,
}

impl Scaler {
    fn new(from: [usize; 2], to: [usize; 2]) -> Self {
        let (rows, columns) = (Taps::along(from[0], to[0]), Taps::along(from[1], to[1]));
        Self { from_width: from[1], rows, columns }
    }

    /// Blends whole rows first, which vectorises, and then along the one blended row.
    fn scale<T: Copy + Into<f32> + Sync, U: Send, const CHANNELS: usize>(
        &self,
        from: &[[T; CHANNELS]],
        to: &mut [[U; CHANNELS]],
        store: impl Fn(f32) -> U + Sync,
    ) {
        let rows = to.par_chunks_mut(self.columns.len()).zip(&self.rows);
        rows.for_each_with(vec![[0.0; CHANNELS]; self.from_width], |blend, (row, taps)| {
            blend.fill([0.0; CHANNELS]);
            let sources = from[taps.first * self.from_width..].chunks(self.from_width);
            for (source, weight) in sources.zip(&taps.weights) {
                for (sum, &value) in blend.as_flattened_mut().iter_mut().zip(source.as_flattened())
                {
                    *sum += value.into() * weight;
                }
            }
            for (pixel, taps) in row.iter_mut().zip(&self.columns) {
                let mut sums = [0.0; CHANNELS];
                for (source, weight) in blend[taps.first..].iter().zip(&taps.weights) {
                    sums.iter_mut().zip(source).for_each(|(sum, value)| *sum += value * weight);
                }
                *pixel = sums.map(&store);
            }
        });
    }
}
