use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use eframe::egui_wgpu::{Renderer, RendererOptions, ScreenDescriptor};
use egui::epaint::ClippedShape;
use egui::{Color32, TextureId};
use image::RgbaImage;

use super::drawing::Drawing;
use super::letters::Fonts;
use super::surface::Surface;
use super::{Format, Style, Subject, cannot_write, pdf, svg};
use crate::base::files::write_atomically;
use crate::compute::gpu::{Gpu, GpuError};
use crate::draw::display::{Screen, group_begun_by, keep_groups, theme};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

/// egui with no window, so that files are drawn by the code that draws the screen.
pub struct Canvas {
    pub screen: Screen,
    /// The theme's canvas colour, unless changed.
    pub background: Color32,
    ctx: egui::Context,
    renderer: Renderer,
    surface: Surface,
    /// Textures that only the last picture needed.
    spent: Vec<TextureId>,
}

/// What was painted, and on what.
type Painted = (Vec<ClippedShape>, ScreenDescriptor);

impl Canvas {
    pub fn new(gpu: Arc<Gpu>, theme: egui::Theme) -> Self {
        let ctx = egui::Context::default();
        theme::install(&ctx);
        keep_groups(&ctx);
        ctx.set_theme(theme);
        let options = RendererOptions { dithering: false, ..Default::default() };
        Self {
            renderer: Renderer::new(&gpu.device, FORMAT, options),
            surface: Surface::new(gpu.clone(), FORMAT),
            screen: Screen::new(gpu, FORMAT),
            background: theme::colours(&ctx).canvas,
            ctx,
            spent: Vec::new(),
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
        let painted = self.paint(pixels, density, paint)?;
        self.rasterise(painted)
    }

    /// # Panics
    /// If nothing has been drawn.
    pub fn read(&self) -> Result<RgbaImage, GpuError> {
        self.surface.read(None)
    }

    pub fn picture(&mut self, subject: &dyn Subject, style: &Style) -> Result<RgbaImage> {
        self.preview(subject, style, 1.0)
    }

    /// The same layout, with each side `scale` times as long.
    pub fn preview(
        &mut self,
        subject: &dyn Subject,
        style: &Style,
        scale: f32,
    ) -> Result<RgbaImage> {
        let painted = self.paint_subject(subject, style, scale)?;
        self.rasterise(painted)?;
        Ok(self.read()?)
    }

    /// A PNG or an SVG of one subject, or a PDF with a page for each, by the path's extension.
    pub fn write(&mut self, path: &Path, style: &Style, pages: &[&dyn Subject]) -> Result<()> {
        let format = Format::of(path);
        format.map_or(Ok(()), |format| style.check(format))?;
        let bytes = match (format, pages) {
            (Some(Format::Png), &[page]) => return super::png(path, &self.picture(page, style)?),
            (Some(Format::Svg), &[page]) => svg::document(&self.drawing(page, style)?)?.into(),
            (Some(Format::Pdf), _) => {
                let pages = pages.iter().map(|&page| self.drawing(page, style));
                let pages = pages.collect::<Result<Vec<_>>>()?;
                pdf::document(&pages, &mut Fonts::of(&self.ctx))?
            }
            _ => bail!("{}: a figure must be a .png, an .svg or a .pdf", path.display()),
        };
        write_atomically(path, |out| out.write_all(&bytes)).with_context(|| cannot_write(path))
    }

    /// Shapes and text stay what they are. Anything else is drawn alone, and becomes a picture.
    fn drawing(&mut self, subject: &dyn Subject, style: &Style) -> Result<Drawing> {
        let (shapes, screen) = self.paint_subject(subject, style, 1.0)?;
        let mut drawing = Drawing::new(style, screen.pixels_per_point);
        let mut picture_of = |shape: &ClippedShape| {
            self.surface.picture_of(&self.ctx, &mut self.renderer, shape, &screen)
        };
        let mut fonts = Fonts::of(&self.ctx);
        for shape in shapes {
            drawing.add(shape, &mut fonts, &mut picture_of)?;
        }
        Ok(drawing)
    }

    fn paint_subject(
        &mut self,
        subject: &dyn Subject,
        style: &Style,
        scale: f32,
    ) -> Result<Painted> {
        self.ctx.set_theme(style.theme);
        self.background = style.background();
        let pixels = style.pixels.map(|side| (side as f32 * scale).round().max(1.0) as usize);
        let (screen, mut result) = (self.screen.clone(), Ok(()));
        let paint = |ui: &mut egui::Ui| result = subject.paint(ui, &screen, style);
        let painted = self.paint(pixels, subject.density(style) * scale, paint)?;
        result.map(|()| painted)
    }

    fn paint(
        &mut self,
        pixels: [usize; 2],
        density: f32,
        paint: impl FnMut(&mut egui::Ui),
    ) -> Result<Painted, GpuError> {
        let (gpu, renderer) = (&self.screen.gpu, &mut self.renderer);
        let size = egui::vec2(pixels[0] as f32, pixels[1] as f32) / density;
        let mut input = egui::RawInput {
            screen_rect: Some(egui::Rect::from_min_size(egui::Pos2::ZERO, size)),
            // For large pictures, and for the atlas of large letters.
            max_texture_side: Some(Style::LONGEST),
            ..Default::default()
        };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
            Some(density);
        self.spent.drain(..).for_each(|id| renderer.free_texture(&id));
        let shapes = gpu.scoped(|| {
            let mut output = self.ctx.run_ui(input, paint);
            for (id, changes) in output.textures_delta.set.drain() {
                for change in &changes {
                    renderer.update_texture(&gpu.device, &gpu.queue, id, change);
                }
            }
            self.spent.extend(output.textures_delta.free.drain());
            Ok::<_, GpuError>(std::mem::take(&mut output.shapes))
        })?;
        let size_in_pixels = pixels.map(|side| side as u32);
        Ok((shapes, ScreenDescriptor { size_in_pixels, pixels_per_point: density }))
    }

    fn rasterise(&mut self, (mut shapes, screen): Painted) -> Result<(), GpuError> {
        shapes.retain(|clipped| group_begun_by(&clipped.shape).is_none());
        let primitives = self.ctx.tessellate(shapes, screen.pixels_per_point);
        self.surface.draw(&mut self.renderer, &primitives, &screen, self.background)
    }
}
