//! A texture that egui draws on, and its way back to the CPU.

use std::sync::Arc;

use eframe::egui_wgpu::{Renderer, ScreenDescriptor};
use egui::epaint::ClippedShape;
use egui::{ClippedPrimitive, Color32, Pos2, Rect, pos2};
use image::RgbaImage;
use wgpu::TextureFormat::{Bgra8Unorm, Bgra8UnormSrgb};

use crate::compute::gpu::{Gpu, GpuError};

pub(super) struct Surface {
    gpu: Arc<Gpu>,
    format: wgpu::TextureFormat,
    texture: Option<wgpu::Texture>,
    is_opaque: bool,
}

impl Surface {
    /// `format` has four bytes a pixel.
    pub(super) fn new(gpu: Arc<Gpu>, format: wgpu::TextureFormat) -> Self {
        Self { gpu, format, texture: None, is_opaque: true }
    }

    /// Nothing waits for it until [`Self::read`].
    pub(super) fn draw(
        &mut self,
        renderer: &mut Renderer,
        shapes: &[ClippedPrimitive],
        screen: &ScreenDescriptor,
        background: Color32,
    ) -> Result<(), GpuError> {
        self.is_opaque = background.is_opaque();
        let (gpu, [width, height]) = (&self.gpu, screen.size_in_pixels);
        self.texture.take_if(|texture| (texture.width(), texture.height()) != (width, height));
        gpu.scoped(|| {
            let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
            let texture = self.texture.get_or_insert_with(|| {
                gpu.texture("canvas", [width, height].map(|side| side as usize), self.format, usage)
            });
            let mut batch = gpu.batch();
            renderer.update_buffers(&gpu.device, &gpu.queue, batch.encoder(), shapes, screen);
            let [r, g, b, a] = background.to_normalized_gamma_f32().map(f64::from);
            let label = Some("canvas");
            let target = wgpu::RenderPassColorAttachment {
                view: &texture
                    .create_view(&wgpu::TextureViewDescriptor { label, ..Default::default() }),
                resolve_target: None,
                ops: wgpu::Operations {
                    load: wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a }),
                    store: wgpu::StoreOp::Store,
                },
                depth_slice: None,
            };
            let descriptor = wgpu::RenderPassDescriptor {
                label,
                color_attachments: &[Some(target)],
                ..Default::default()
            };
            let mut pass = batch.encoder().begin_render_pass(&descriptor).forget_lifetime();
            renderer.render(&mut pass, shapes, screen);
            drop(pass);
            batch.submit()
        })
    }

    /// One shape alone on nothing, and where that picture lies. `None` if it is out of sight.
    pub(super) fn picture_of(
        &mut self,
        ctx: &egui::Context,
        renderer: &mut Renderer,
        shape: &ClippedShape,
        screen: &ScreenDescriptor,
    ) -> Result<Option<(Rect, RgbaImage)>, GpuError> {
        let (density, [width, height]) = (screen.pixels_per_point, screen.size_in_pixels);
        let whole = Rect::from_min_max(Pos2::ZERO, pos2(width as f32, height as f32));
        let Rect { min, max } = shape.shape.visual_bounding_rect().intersect(shape.clip_rect);
        let part = Rect::from_min_max((min * density).round(), (max * density).round());
        let part = part.intersect(whole);
        if !part.is_positive() {
            return Ok(None);
        }
        let primitives = ctx.tessellate(vec![shape.clone()], density);
        self.draw(renderer, &primitives, screen, Color32::TRANSPARENT)?;
        Ok(Some((part / density, self.read(Some(part))?)))
    }

    /// These pixels, or all. Colours are not multiplied by their alpha, as in a PNG.
    ///
    /// # Panics
    /// If nothing has been drawn.
    pub(super) fn read(&self, part: Option<Rect>) -> Result<RgbaImage, GpuError> {
        let (gpu, texture) = (&self.gpu, self.texture.as_ref().expect("a picture was drawn"));
        let (mut from, mut size) = (texture.as_image_copy(), texture.size());
        if let Some(part) = part {
            (from.origin.x, from.origin.y) = (part.left() as u32, part.top() as u32);
            (size.width, size.height) = (part.width() as u32, part.height() as u32);
        }
        let row = 4 * size.width;
        let pitch = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let rows = gpu.scoped(|| {
            let (mut batch, buffer) =
                (gpu.batch(), gpu.buffer(pitch as usize * size.height as usize));
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
            let target = wgpu::TexelCopyBufferInfo { buffer: buffer.raw(), layout };
            batch.encoder().copy_texture_to_buffer(from, target, size);
            batch.download(&buffer);
            batch.run()
        })?;
        let lines = rows.downloads[0].chunks(pitch as usize).take(size.height as usize);
        let mut bytes = Vec::from_iter(lines.map(|line| &line[..row as usize])).concat();
        if matches!(self.format, Bgra8Unorm | Bgra8UnormSrgb) {
            bytes.chunks_exact_mut(4).for_each(|pixel| pixel.swap(0, 2));
        }
        // An opaque picture, as every frame of a video is, is spared the pass.
        if !self.is_opaque {
            unmultiply(&mut bytes);
        }
        Ok(RgbaImage::from_raw(size.width, size.height, bytes).expect("the rows are whole"))
    }
}

fn unmultiply(bytes: &mut [u8]) {
    for pixel in bytes.as_chunks_mut::<4>().0.iter_mut().filter(|pixel| pixel[3] != 255) {
        let [r, g, b, a] = *pixel;
        *pixel = Color32::from_rgba_premultiplied(r, g, b, a).to_srgba_unmultiplied();
    }
}
