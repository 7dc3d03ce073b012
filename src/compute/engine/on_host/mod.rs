//! Measures and colours maps that the native kernel left in the CPU's memory. A software driver
//! would take a copy of them, and several times as long. Tests hold both ways to the same answers.

mod atlas;
mod statistics;

use std::ops::Range;

use super::Value;
use crate::compute::gpu::{Gpu, GpuError, Scalars};
use crate::compute::native::Quad;
use crate::math::tensor::{Precision, Shape};

/// One image of a tensor.
pub(super) struct HostImage {
    shape: Shape,
    /// Each band's rows and scalars, and the number of the image's first plane in them.
    bands: Vec<(Range<usize>, Scalars, usize)>,
}

impl Value {
    /// Image `n`, if the CPU holds it in f32. Widening f16 would take memory that no budget counts.
    pub(super) fn host_image(&self, gpu: &Gpu, n: usize) -> Result<Option<HostImage>, GpuError> {
        if !self.is_on_host() || self.precision() != Precision::F32 {
            return Ok(None);
        }
        let bands = self.image_parts(n).map(|(band, buffer, first_plane)| {
            Ok((band.rows.clone(), gpu.scalars(buffer, self.precision())?, first_plane))
        });
        Ok(Some(HostImage { shape: self.shape(), bands: bands.collect::<Result<_, GpuError>>()? }))
    }
}

impl HostImage {
    /// The pixels of one quad of maps in each band, with the band's rows.
    fn planes(&self, quad: usize) -> impl Iterator<Item = (&Range<usize>, &[Quad])> {
        self.bands.iter().map(move |(rows, scalars, first_plane)| {
            let area = rows.len() * self.shape.w;
            (rows, &scalars.as_chunks().0[(first_plane + quad) * area..][..area])
        })
    }

    fn row(&self, quad: usize, y: usize) -> &[Quad] {
        let band = self.planes(quad).find(|(rows, _)| rows.contains(&y));
        let (rows, plane) = band.expect("the bands hold every row");
        &plane[(y - rows.start) * self.shape.w..][..self.shape.w]
    }
}
