//! More pixels than the layers had: the picture under an overlay as its file has it, and a map
//! interpolated between its values.

use std::sync::Arc;

use anyhow::Result;
use egui::{Vec2, vec2};

use super::heat::visible;
use crate::compute::engine::Value;
use crate::compute::gpu::{Gpu, GpuError};
use crate::math::tensor::{Frame, Index, Precision, Rgb8, Shape, Tensor};
use crate::model::evaluation::{Maps, Request, Scale, ViewData};
use crate::model::scene::Scene;
use crate::source::{self, FeedOptions, FeedSize, Placement};

/// The longest side of a smoothed map. Past that, its steps are too small to see.
const SMOOTHEST: f32 = 2048.0;

/// The part of the source that the layers were given, at the source's own resolution.
pub(super) struct Original(pub Frame);

/// Where a frame came from, by which it can be read again.
#[derive(Clone)]
pub struct Origin {
    pub scene: Arc<Scene>,
    /// In its video or folder.
    pub position: usize,
}

impl From<&Request> for Origin {
    fn from(request: &Request) -> Self {
        Self { scene: request.scene.clone(), position: request.position }
    }
}

impl Original {
    /// `None` unless the source is a photo that has been shrunk to `given`, and can be read again.
    pub(super) fn of(origin: &Origin, given: Shape) -> Option<Self> {
        let Origin { scene, position } = origin;
        if scene.source.is_tensor() {
            return None;
        }
        let options = scene.feed_options();
        let whole = FeedOptions { size: FeedSize::Full, ..options };
        let mut picture = as_a_photo(&scene.source.frame(whole, *position).ok()?.frame)?;
        if let FeedSize::Framed(framing) = options.size {
            let placement = framing.place([picture.height, picture.width]);
            let is_as_given = placement.size == [given.h, given.w];
            picture = is_as_given.then(|| cut(&picture, placement, framing.fill))?;
        }
        (picture.width * picture.height > given.area()).then(|| Self(scene.painted(picture.into())))
    }

    pub(super) fn shape(&self) -> Shape {
        self.0.shape()
    }

    pub(super) fn put_under(&self, view_data: &mut ViewData, gpu: &Gpu) -> Result<()> {
        let source = &mut view_data.source;
        (source.value, source.image) = (upload(&self.0, gpu)?, 0);
        source.scales = vec![Scale::UNIT; 3];
        Ok(())
    }
}

/// `None` if it has other bands than a photo's, or values beyond black and white.
fn as_a_photo(frame: &Frame) -> Option<Rgb8> {
    let is_a_photo = match frame {
        Frame::Rgb8(_) => true,
        Frame::Values(tensor) => {
            matches!(tensor.shape().c, 1 | 3)
                && tensor.values().iter().all(|it| (0.0..=1.0).contains(it))
        }
    };
    is_a_photo.then(|| visible(frame, 0))
}

/// What `placement` takes of `picture`, with nothing scaled.
fn cut(picture: &Rgb8, Placement { scaled, offset, size }: Placement, fill: [u8; 3]) -> Rgb8 {
    let full = [picture.height, picture.width];
    let unscaled =
        |axis: usize, length: f64| (length * full[axis] as f64 / scaled[axis] as f64).round();
    let [top, left] = [0, 1].map(|axis| unscaled(axis, offset[axis] as f64) as isize);
    let [height, width] = [0, 1].map(|axis| unscaled(axis, size[axis] as f64).max(1.0) as usize);
    let pixels = picture.bytes.as_chunks::<3>().0;
    let pixel = |i: usize| {
        let y = (i / width).checked_add_signed(top).filter(|&y| y < picture.height)?;
        let x = (i % width).checked_add_signed(left).filter(|&x| x < picture.width)?;
        Some(pixels[y * picture.width + x])
    };
    Rgb8 {
        width,
        height,
        bytes: (0..height * width).flat_map(|i| pixel(i).unwrap_or(fill)).collect(),
    }
}

/// Leaves `map` alone in `view_data`, bilinearly enlarged to about `pixels`, and gives the factors.
/// A map that is large enough, or has values that are not finite, is left as it is, among the others.
pub(super) fn smooth(
    view_data: &mut ViewData,
    map: usize,
    pixels: Vec2,
    gpu: &Gpu,
) -> Result<Option<Vec2>> {
    let shape = view_data.maps.shape();
    let own = vec2(shape.w as f32, shape.h as f32);
    let size = pixels.min(Vec2::splat(SMOOTHEST)).round().max(own);
    let ViewData { maps, rival, difference, .. } = view_data;
    let sides = Vec::from_iter([maps].into_iter().chain(rival).chain(difference));
    let is_finite = |maps: &Maps| maps.summaries.get(map).is_some_and(|summary| summary.odd == 0);
    if size == own || !sides.iter().all(|maps| is_finite(maps)) {
        return Ok(None);
    }
    for maps in sides {
        let enlarged = source::resize(&plane(maps, map, gpu)?, size.y as usize, size.x as usize);
        (maps.value, maps.image) = (upload(&enlarged.into(), gpu)?, 0);
        maps.summaries.swap(0, map);
        maps.scales.swap(0, map);
    }
    Ok(Some(size / own))
}

fn plane(maps: &Maps, map: usize, gpu: &Gpu) -> Result<Tensor, GpuError> {
    let shape = maps.shape();
    let first = shape.offset(Index::new(maps.image, map, 0, 0));
    let mut plane = Tensor::filled(Shape::new(1, 1, shape.h, shape.w), 0.0);
    maps.value.read_runs(gpu, |start, run| {
        let (from, to) = (start.max(first), (start + run.len()).min(first + shape.area()));
        if from < to {
            plane.values_mut()[from - first..to - first]
                .copy_from_slice(&run[from - start..to - start]);
        }
        Ok::<_, GpuError>(())
    })?;
    Ok(plane)
}

fn upload(frame: &Frame, gpu: &Gpu) -> Result<Arc<Value>> {
    let mut batch = gpu.batch();
    let value = Value::upload(gpu, &mut batch, frame, Precision::F32, &gpu.target)?;
    batch.submit()?;
    Ok(value)
}
