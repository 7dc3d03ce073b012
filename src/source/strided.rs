//! One copy serves every stored order: interleaved, planar, rotated, mirrored and Fortran.

use image::metadata::Orientation;
use rayon::prelude::*;

use super::FileError;
use super::limits::{allocate, count_values};
use crate::math::tensor::{Shape, Tensor};

/// Copying in tiles keeps a transposed read within the cache.
const TILE_ROWS: usize = 32;
const TILE_COLUMNS: usize = 256;

/// Where each element of an array lies in a flat slice.
pub(super) struct Strided {
    start: isize,
    /// The length and stride of each axis, outermost first.
    axes: Vec<(usize, isize)>,
}

impl Strided {
    /// C order.
    pub(super) fn dense(dims: &[usize]) -> Self {
        let stride = |axis: usize| dims[axis + 1..].iter().product::<usize>() as isize;
        Self { start: 0, axes: (0..dims.len()).map(|axis| (dims[axis], stride(axis))).collect() }
    }

    /// A picture stored pixel by pixel, seen as (C, H, W).
    pub(super) fn interleaved(channels: usize, height: usize, width: usize) -> Self {
        Self::dense(&[height, width, channels]).permuted([2, 0, 1])
    }

    pub(super) fn permuted(self, order: impl IntoIterator<Item = usize>) -> Self {
        Self { axes: order.into_iter().map(|axis| self.axes[axis]).collect(), ..self }
    }

    /// Keeps the first `length` positions of an axis.
    pub(super) fn narrowed(mut self, axis: usize, length: usize) -> Self {
        self.axes[axis].0 = length;
        self
    }

    fn flipped(mut self, axis: usize) -> Self {
        let (length, stride) = self.axes[axis];
        self.start += (length as isize - 1) * stride;
        self.axes[axis].1 = -stride;
        self
    }

    /// Turns a (C, H, W) picture the right way up.
    pub(super) fn upright(self, orientation: Orientation) -> Self {
        let transposed = [0, 2, 1];
        match orientation {
            Orientation::NoTransforms => self,
            Orientation::FlipHorizontal => self.flipped(2),
            Orientation::FlipVertical => self.flipped(1),
            Orientation::Rotate180 => self.flipped(1).flipped(2),
            Orientation::Rotate90FlipH => self.permuted(transposed),
            Orientation::Rotate90 => self.permuted(transposed).flipped(2),
            Orientation::Rotate270 => self.permuted(transposed).flipped(1),
            Orientation::Rotate270FlipH => self.permuted(transposed).flipped(1).flipped(2),
        }
    }

    pub(super) fn dims(&self) -> Vec<usize> {
        self.axes.iter().map(|&(length, _)| length).collect()
    }

    /// The elements in C order.
    pub(super) fn gather<T: Copy + Sync, U: bytemuck::Zeroable + Send>(
        &self,
        stored: &[T],
        convert: impl Fn(T) -> U + Sync,
    ) -> Result<Vec<U>, FileError> {
        let mut values = allocate(count_values(&self.dims())?)?;
        let (&(width, step), outer) = self.axes.split_last().unwrap_or((&(1, 0), &[]));
        let row_start = |mut row: usize| {
            outer.iter().rev().fold(self.start, |start, &(length, stride)| {
                let position = row % length;
                row /= length;
                start + position as isize * stride
            })
        };
        values.par_chunks_mut(width * TILE_ROWS).enumerate().for_each(|(band, rows)| {
            for left in (0..width).step_by(TILE_COLUMNS) {
                for (y, row) in rows.chunks_mut(width).enumerate() {
                    let mut at = row_start(band * TILE_ROWS + y) + left as isize * step;
                    for value in &mut row[left..width.min(left + TILE_COLUMNS)] {
                        *value = convert(stored[at as usize]);
                        at += step;
                    }
                }
            }
        });
        Ok(values)
    }

    /// [`Self::gather`], for at most four axes.
    pub(super) fn tensor<T: Copy + Sync>(
        &self,
        stored: &[T],
        convert: impl Fn(T) -> f32 + Sync,
    ) -> Result<Tensor, FileError> {
        Ok(Tensor::new(shape_of(&self.dims())?, self.gather(stored, convert)?))
    }
}

/// Adds or drops leading axes of length one to make four.
pub(super) fn shape_of(dims: &[usize]) -> Result<Shape, FileError> {
    let (extra, last) = dims.split_at(dims.len().saturating_sub(4));
    if extra.iter().any(|&length| length != 1) {
        return Err(FileError::TooManyAxes(dims.len()));
    }
    let mut shape = [1; 4];
    shape[4 - last.len()..].copy_from_slice(last);
    Ok(shape.into())
}
