//! Pictures of maps, made on the GPU at the size that they have on screen.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::Value;
use crate::compute::gpu::{Gpu, GpuError, Resource};
use crate::compute::kernel::{Binding, Pass};
use crate::compute::shader::Shader;

const UNUSED: u32 = u32::MAX;

/// 256 premultiplied RGBA colours, from the low end of a range to the high end.
pub type Ramp = [[u8; 4]; 256];

/// The colours of values that have no place on a ramp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marks {
    pub nan: [u8; 4],
    pub infinity: [u8; 4],
    pub unwritten: [u8; 4],
    /// The side of a cell of their patterns, in screen pixels.
    pub size: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Colouring {
    pub ramps: Vec<Arc<Ramp>>,
    pub marks: Marks,
}

/// Ranges are `[low, high]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TileRequest {
    Map { channel: usize, range: [f32; 2], ramp: usize },
    Rgb([(usize, [f32; 2]); 3]),
}

/// The same region of some maps of one image. Pairs are (x, y).
#[derive(Clone, Debug, PartialEq)]
pub struct AtlasRequest {
    pub image: usize,
    /// The region's corner and size, in map pixels.
    pub origin: [f32; 2],
    pub extent: [f32; 2],
    /// In screen pixels.
    pub tile_size: [usize; 2],
    pub tiles: Vec<TileRequest>,
    pub colouring: Colouring,
}

/// An RGBA texture with the requested tiles in rows.
#[derive(Clone)]
pub struct Atlas {
    pub texture: wgpu::TextureView,
    pub size: [usize; 2],
    pub columns: usize,
}

impl TileRequest {
    fn channels(&self) -> [(usize, [f32; 2]); 3] {
        match *self {
            Self::Map { channel, range, .. } => [(channel, range); 3],
            Self::Rgb(channels) => channels,
        }
    }
}

impl Value {
    /// Queues the work and does not wait for it. The texture of `old` is reused if it fits.
    pub fn atlas(
        &self,
        gpu: &Gpu,
        request: &AtlasRequest,
        old: Option<&Atlas>,
    ) -> Result<Atlas, GpuError> {
        let AtlasRequest { tile_size: [width, height], ref tiles, ref colouring, .. } = *request;
        let columns = tiles.len().min(gpu.target.max_image_side / width).max(1);
        let size = [columns * width, tiles.len().div_ceil(columns) * height];
        let reused = old.filter(|old| old.size == size).map(|old| old.texture.clone());
        let texture =
            reused.unwrap_or_else(|| gpu.image("atlas", size, wgpu::TextureFormat::Rgba8Unorm));

        // Each channel in sight gets one plane of averages, however many tiles show it.
        let mut planes_of_quad = BTreeMap::<usize, [u32; 4]>::new();
        let mut plane_count = 0;
        let mut plane_of = |channel: usize| {
            let plane = &mut planes_of_quad.entry(channel / 4).or_insert([UNUSED; 4])[channel % 4];
            if *plane == UNUSED {
                (*plane, plane_count) = (plane_count, plane_count + 1);
            }
            *plane
        };
        let describe = |tile: &TileRequest| {
            let ramp = if let TileRequest::Map { ramp, .. } = tile { *ramp as u32 } else { UNUSED };
            let channels = tile.channels();
            let [r, g, b] = channels.map(|(channel, _)| plane_of(channel));
            let ends = |end: usize| [0, 1, 2, 2].map(|i| channels[i].1[end].to_bits());
            [[r, g, b, ramp], ends(0), ends(1)]
        };
        let tiles: Vec<_> = tiles.iter().map(describe).collect();
        let wanted: Vec<_> = planes_of_quad
            .into_iter()
            .map(|(quad, planes)| [planes, [quad as u32, 0, 0, 0]])
            .collect();

        let averages = gpu.buffer(plane_count as usize * width * height * 8);
        let workgroups =
            |rows: usize, layers| [width.div_ceil(16), height.div_ceil(4 * rows), layers];
        let (mut batch, wanted_buffer) = (gpu.batch(), gpu.buffer_with(&wanted));
        for (band, values, first_plane) in self.image_parts(request.image) {
            let scale = [0, 1].map(|axis| request.extent[axis] / request.tile_size[axis] as f32);
            let floats = [request.origin, scale].map(|pair| pair.map(f32::to_bits));
            let map = [self.shape().w, self.shape().h];
            let counts =
                [request.tile_size, map, [band.rows.start, band.rows.end], [first_plane, 0]];
            let shrink = [&floats[..], &counts.map(|pair| pair.map(|count| count as u32))].concat();
            batch.dispatch(&Pass {
                shader: self.shader("view/shrink.wgsl"),
                bindings: vec![
                    Binding::uniform(&shrink),
                    values.into(),
                    (&wanted_buffer).into(),
                    (&averages).into(),
                ],
                workgroups: workgroups(1, wanted.len()),
            })?;
        }

        let marks = colouring.marks;
        let layout = [width, height, columns, marks.size].map(|count| count as u32);
        let mark_colours =
            [marks.nan, marks.infinity, marks.unwritten, [0; 4]].map(u32::from_le_bytes);
        let ramps: Vec<[u8; 4]> = colouring.ramps.iter().flat_map(|ramp| **ramp).collect();
        batch.dispatch(&Pass {
            shader: Shader::new("view/colour.wgsl", json!({})),
            bindings: vec![
                Binding::uniform(&[layout, mark_colours]),
                (&averages).into(),
                (&gpu.buffer_with(&tiles)).into(),
                (&gpu.buffer_with(&ramps)).into(),
                Binding::Resource(Resource::Image(texture.clone())),
            ],
            workgroups: workgroups(8, tiles.len()),
        })?;
        batch.submit()?;
        Ok(Atlas { texture, size, columns })
    }
}
