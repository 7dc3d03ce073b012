use std::sync::Arc;

use eframe::egui_wgpu::{Renderer, RendererOptions, ScreenDescriptor};
use image::RgbaImage;

use crate::compute::gpu::{Gpu, GpuError};
use crate::draw::display::{Screen, theme};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

/// egui with no window, so that files are drawn by the code that draws the screen.
pub struct Canvas {
    pub screen: Screen,
    /// The theme's canvas colour, unless changed.
    pub background: egui::Color32,
    ctx: egui::Context,
    renderer: Renderer,
    texture: Option<wgpu::Texture>,
}

impl Canvas {
    pub fn new(gpu: Arc<Gpu>, theme: egui::Theme) -> Self {
        let ctx = egui::Context::default();
        theme::install(&ctx);
        ctx.set_theme(theme);
        let renderer = Renderer::new(
            &gpu.device,
            FORMAT,
            RendererOptions { dithering: false, ..Default::default() },
        );
        Self {
            screen: Screen::new(gpu, FORMAT),
            background: theme::colours(&ctx).canvas,
            ctx,
            renderer,
            texture: None,
        }
    }

    /// Draws a picture of `[width, height]` pixels, `density` of them to a point, on the
    /// background. Nothing waits for it until [`Self::read`].
    pub fn draw(
        &mut self,
        pixels: [usize; 2],
        density: f32,
        paint: impl FnMut(&mut egui::Ui),
    ) -> Result<(), GpuError> {
        let gpu = self.screen.gpu.clone();
        gpu.scoped(|| self.draw_unscoped(pixels.map(|side| side as u32), density, paint))
    }

    fn draw_unscoped(
        &mut self,
        [width, height]: [u32; 2],
        density: f32,
        paint: impl FnMut(&mut egui::Ui),
    ) -> Result<(), GpuError> {
        let (gpu, renderer) = (&self.screen.gpu, &mut self.renderer);
        let area = egui::Rect::from_min_size(
            egui::Pos2::ZERO,
            egui::vec2(width as f32, height as f32) / density,
        );
        let mut input = egui::RawInput { screen_rect: Some(area), ..Default::default() };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
            Some(density);
        let mut output = self.ctx.run_ui(input, paint);
        let shapes = self.ctx.tessellate(std::mem::take(&mut output.shapes), density);

        let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        self.texture.take_if(|texture| texture.size() != size);
        let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
        let texture = self.texture.get_or_insert_with(|| {
            gpu.texture("canvas", [width, height].map(|side| side as usize), FORMAT, usage)
        });

        for (id, changes) in output.textures_delta.set.drain() {
            changes
                .iter()
                .for_each(|change| renderer.update_texture(&gpu.device, &gpu.queue, id, change));
        }
        let (mut batch, screen) = (
            gpu.batch(),
            ScreenDescriptor { size_in_pixels: [width, height], pixels_per_point: density },
        );
        renderer.update_buffers(&gpu.device, &gpu.queue, batch.encoder(), &shapes, &screen);
        let [r, g, b, a] = self.background.to_normalized_gamma_f32().map(f64::from);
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
        renderer.render(
            &mut batch.encoder().begin_render_pass(&descriptor).forget_lifetime(),
            &shapes,
            &screen,
        );
        let drawn = batch.submit();
        // Only now: a texture that lasts one picture is needed until its drawing is queued.
        output.textures_delta.free.drain().for_each(|id| renderer.free_texture(&id));
        drawn
    }

    /// # Panics
    /// If nothing has been drawn.
    pub fn read(&self) -> Result<RgbaImage, GpuError> {
        let (gpu, texture) =
            (&self.screen.gpu, self.texture.as_ref().expect("a picture was drawn"));
        let row = 4 * texture.width();
        let pitch = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let rows = gpu.scoped(|| {
            let (mut batch, buffer) =
                (gpu.batch(), gpu.buffer(pitch as usize * texture.height() as usize));
            let layout =
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
            let target = wgpu::TexelCopyBufferInfo { buffer: buffer.raw(), layout };
            batch.encoder().copy_texture_to_buffer(texture.as_image_copy(), target, texture.size());
            batch.download(&buffer);
            batch.run()
        })?;
        let bytes = rows.downloads[0]
            .chunks(pitch as usize)
            .map(|line| &line[..row as usize])
            .collect::<Vec<_>>()
            .concat();
        Ok(RgbaImage::from_raw(texture.width(), texture.height(), bytes)
            .expect("the rows are whole"))
    }
}
