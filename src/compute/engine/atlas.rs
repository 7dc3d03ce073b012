//! Pictures of maps, made on the GPU at the size that they have on screen.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use super::Value;
use crate::compute::gpu::{Batch, Gpu, GpuError, Resource};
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

/// An RGBA texture with the requested tiles.
#[derive(Clone)]
pub struct Atlas {
    pub texture: wgpu::TextureView,
    size: [usize; 2],
    /// The top left texel of each tile. Equal tiles that follow one another share theirs.
    pub corners: Vec<[usize; 2]>,
}

/// `Lanes` in `atlas.wgsl`: the maps that one invocation colours.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Lanes {
    pub maps: [u32; 4],
    corners: [u32; 4],
    pub ramps: [u32; 4],
    pub low: [f32; 4],
    pub high: [f32; 4],
}

/// The tiles to make, gathered so that each quad of maps is read once.
#[derive(Default)]
pub(super) struct Wanted {
    pub quads: Vec<Lanes>,
    pub rgb: Vec<Lanes>,
    /// The position in `quads` of the latest for each quad.
    latest: HashMap<usize, usize>,
}

impl Lanes {
    fn unused(map: usize) -> Self {
        Self { maps: [map as u32; 4], corners: [UNUSED; 4], ..bytemuck::Zeroable::zeroed() }
    }

    /// Of the tile of a lane, if it has one.
    pub(super) fn corner(&self, lane: usize) -> Option<[usize; 2]> {
        let corner = self.corners[lane];
        (corner != UNUSED).then_some([corner as usize & 0xffff, corner as usize >> 16])
    }

    fn set(&mut self, lane: usize, map: usize, range: [f32; 2], [x, y]: [usize; 2]) {
        self.maps[lane] = map as u32;
        self.corners[lane] = (y << 16 | x) as u32;
        [self.low[lane], self.high[lane]] = range;
    }
}

impl Wanted {
    fn add(&mut self, tile: TileRequest, corner: [usize; 2]) {
        match tile {
            TileRequest::Map { channel, range, ramp } => {
                let (quad, lane) = (channel / 4, channel % 4);
                let has_room = |&i: &usize| self.quads[i].corner(lane).is_none();
                if self.latest.get(&quad).copied().filter(has_room).is_none() {
                    self.latest.insert(quad, self.quads.len());
                    self.quads.push(Lanes::unused(channel));
                }
                let lanes = &mut self.quads[self.latest[&quad]];
                lanes.set(lane, channel, range, corner);
                lanes.ramps[lane] = ramp as u32;
            }
            TileRequest::Rgb(channels) => {
                let mut lanes = Lanes::unused(0);
                for (lane, (channel, range)) in channels.into_iter().enumerate() {
                    lanes.set(lane, channel, range, corner);
                }
                self.rgb.push(lanes);
            }
        }
    }
}

impl Value {
    /// Does not wait for the GPU. The texture of `old` is reused if it fits.
    pub fn atlas(
        &self,
        gpu: &Gpu,
        request: &AtlasRequest,
        old: Option<&Atlas>,
    ) -> Result<Atlas, GpuError> {
        let [width, height] = request.tile_size;
        let runs: Vec<_> = request.tiles.chunk_by(PartialEq::eq).collect();
        let columns = runs.len().min(gpu.target.max_image_side / width).max(1);
        let size = [columns * width, runs.len().div_ceil(columns) * height];
        let reused = old.filter(|old| old.size == size).map(|old| old.texture.clone());
        let texture =
            reused.unwrap_or_else(|| gpu.image("atlas", size, wgpu::TextureFormat::Rgba8Unorm));

        let (mut wanted, mut corners) = (Wanted::default(), Vec::new());
        for (i, run) in runs.iter().enumerate() {
            let corner = [i % columns * width, i / columns * height];
            wanted.add(run[0], corner);
            corners.extend(run.iter().map(|_| corner));
        }
        if let Some(image) = self.host_image(gpu, request.image)? {
            let (colours, to) = (image.atlas(request, &wanted, size), texture.texture());
            let bytes_per_row = Some(4 * size[0] as u32);
            let layout = wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() };
            gpu.queue.write_texture(to.as_image_copy(), colours.as_flattened(), layout, to.size());
            return Ok(Atlas { texture, size, corners });
        }
        let mut batch = gpu.batch();
        for (lanes, is_rgb) in [(&wanted.quads, false), (&wanted.rgb, true)] {
            if !lanes.is_empty() {
                self.colour(&mut batch, request, (lanes, is_rgb), &texture)?;
            }
        }
        batch.submit()?;
        Ok(Atlas { texture, size, corners })
    }

    fn colour(
        &self,
        batch: &mut Batch,
        request: &AtlasRequest,
        (lanes, is_rgb): (&[Lanes], bool),
        texture: &wgpu::TextureView,
    ) -> Result<(), GpuError> {
        let (gpu, [width, height]) = (batch.gpu(), request.tile_size);
        let has_bands = self.image_parts(request.image).count() > 1;
        let form =
            json!({ "precision": self.precision(), "is_rgb": is_rgb, "has_bands": has_bands });
        let shader = Shader::new("view/atlas.wgsl", form);

        let Colouring { ramps, marks } = &request.colouring;
        let ramps = gpu.constant(&ramps.iter().map(|ramp| **ramp).collect::<Vec<_>>().concat());
        let wanted = gpu.buffer_with(lanes);
        // Two rows for each of two bands, of two vectors each.
        let handed = gpu.buffer(lanes.len() * width * 4 * size_of::<[[f32; 4]; 2]>());
        let [nan, infinity, unwritten] =
            [marks.nan, marks.infinity, marks.unwritten].map(u32::from_le_bytes);
        let scale = [0, 1].map(|axis| request.extent[axis] / request.tile_size[axis] as f32);
        let floats = [request.origin, scale].map(|pair| pair.map(f32::to_bits));
        for (number, (band, values, first_plane)) in self.image_parts(request.image).enumerate() {
            let map = [self.shape().w, self.shape().h];
            let counts =
                [request.tile_size, map, [band.rows.start, band.rows.end], [first_plane, number]];
            let counts = counts.map(|pair| pair.map(|count| count as u32));
            let marks = [[nan, infinity], [unwritten, marks.size as u32]];
            batch.dispatch(&Pass {
                shader: shader.clone(),
                bindings: vec![
                    Binding::uniform(&[&floats[..], &counts, &marks].concat()),
                    values.into(),
                    (&wanted).into(),
                    (&ramps).into(),
                    Binding::Resource(Resource::Image(texture.clone())),
                    (&handed).into(),
                ],
                workgroups: [width.div_ceil(16), height.div_ceil(4), lanes.len()],
            })?;
        }
        Ok(())
    }
}
