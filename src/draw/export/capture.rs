//! A part of the window as a figure: the very shapes that it painted, drawn again at any size.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use eframe::egui_wgpu::{RenderState, ScreenDescriptor};
use egui::epaint::{ClippedShape, RectShape, TextShape};
use egui::{
    Color32, ColorImage, Painter, Pos2, Rect, Shape, TextureId, TextureOptions, Ui, Vec2, vec2,
};

use super::heading::{HEADING, MARGIN, paint_heading};
use super::surface::Surface;
use super::{Style, Subject};
use crate::compute::gpu::Gpu;
use crate::draw::display::redraw::Redraw;
use crate::draw::display::{Screen, begin_group};

/// A shape of the window's and, if it is a picture of a tensor, the way to paint that again.
pub type WindowShape = (ClippedShape, Option<Redraw>);

pub struct Capture {
    heading: [String; 2],
    shapes: Vec<WindowShape>,
    /// Copies of the window's, at their own sizes.
    textures: HashMap<TextureId, Texture>,
    bounds: Rect,
}

type Texture = (Arc<ColorImage>, TextureOptions);

/// Takes captures of the window, one after another.
pub struct Capturer {
    window: RenderState,
    /// Of the last capture. The next is no smaller, so that a recording holds still.
    bounds: Rect,
    textures: HashMap<TextureId, Texture>,
}

impl Capturer {
    pub fn new(window: &RenderState) -> Self {
        Self { window: window.clone(), bounds: Rect::NOTHING, textures: HashMap::new() }
    }

    /// `painted` is of this frame of the window's `ctx`. `None` if it has a texture that the
    /// window has yet to upload.
    pub fn capture(
        &mut self,
        ctx: &egui::Context,
        gpu: &Arc<Gpu>,
        mut painted: Vec<WindowShape>,
        heading: [String; 2],
    ) -> Result<Option<Capture>> {
        let (mut shapes, mut textures) = (Vec::new(), HashMap::new());
        painted.reverse();
        while let Some((clipped, redraw)) = painted.pop() {
            let clip_rect = clipped.clip_rect;
            if let Shape::Vec(inner) = clipped.shape {
                let inner = inner.into_iter().rev();
                painted.extend(inner.map(|shape| (ClippedShape::new(clip_rect, shape), None)));
                continue;
            }
            let seen = clipped.shape.visual_bounding_rect().intersect(clip_rect);
            if !seen.is_positive() {
                continue;
            }
            self.bounds |= seen;
            let id = clipped.shape.texture_id();
            if id != TextureId::default() {
                let Some(texture) = self.copy(ctx, gpu, id)? else { return Ok(None) };
                textures.insert(id, texture);
            }
            let is_a_picture = matches!(clipped.shape, Shape::Callback(_));
            ensure!(
                !is_a_picture || redraw.is_some(),
                "this view has a picture that cannot be exported"
            );
            shapes.push((clipped, redraw.filter(|_| is_a_picture)));
        }
        ensure!(!shapes.is_empty(), "this view is empty");
        self.textures = textures.clone();
        Ok(Some(Capture { heading, shapes, textures, bounds: self.bounds }))
    }

    /// Only the window's own renderer can draw it.
    fn copy(
        &mut self,
        ctx: &egui::Context,
        gpu: &Arc<Gpu>,
        id: TextureId,
    ) -> Result<Option<Texture>> {
        if let Some(known) = self.textures.get(&id) {
            return Ok(Some(known.clone()));
        }
        let RenderState { renderer, target_format, .. } = &self.window;
        ensure!(
            target_format.block_copy_size(None) == Some(4),
            "this display's pictures cannot be read back"
        );
        let mut renderer = renderer.write();
        let meta = ctx.tex_manager().read().meta(id).cloned();
        let Some(meta) = meta.filter(|_| renderer.texture(&id).is_some()) else { return Ok(None) };
        let size_in_pixels = meta.resolution.map(|side| side as u32);
        let screen = ScreenDescriptor { size_in_pixels, pixels_per_point: 1.0 };
        let rect = Rect::from_min_size(Pos2::ZERO, meta.resolution.map(|side| side as f32).into());
        let whole = Rect::from_min_size(Pos2::ZERO, Vec2::splat(1.0));
        let shape = ClippedShape::new(rect, Shape::image(id, rect, whole, Color32::WHITE));
        let primitives = ctx.tessellate(vec![shape], ctx.pixels_per_point());
        let mut surface = Surface::new(gpu.clone(), *target_format);
        surface.draw(&mut renderer, &primitives, &screen, Color32::TRANSPARENT)?;
        let image = ColorImage::from_rgba_unmultiplied(meta.resolution, &surface.read(None)?);
        Ok(Some(self.textures.entry(id).or_insert((Arc::new(image), meta.options)).clone()))
    }
}

impl Capture {
    /// In points.
    fn size(&self, with_text: bool) -> Vec2 {
        let around = if with_text { vec2(0.0, HEADING) } else { Vec2::ZERO };
        self.bounds.size() + around + Vec2::splat(2.0 * MARGIN)
    }
}

impl Subject for Capture {
    fn density(&self, style: &Style) -> f32 {
        (style.size() / self.size(style.with_text)).min_elem()
    }

    fn own_size(&self, with_text: bool) -> [usize; 2] {
        <[f32; 2]>::from(self.size(with_text)).map(|side| (2.0 * side).ceil() as usize)
    }

    fn is_a_drawing(&self) -> bool {
        true
    }

    fn paint(&self, ui: &mut Ui, screen: &Screen, style: &Style) -> Result<()> {
        let (painter, page) = (ui.painter(), ui.max_rect());
        let area = Rect::from_center_size(page.center(), self.size(style.with_text)).shrink(MARGIN);
        if style.with_text {
            let line = Rect::from_x_y_ranges(page.shrink(MARGIN).x_range(), area.y_range());
            paint_heading(painter, line, &self.heading);
        }
        // egui keeps a dropped texture until the frame has been drawn.
        let textures = self.textures.iter().map(|(id, (image, options))| {
            (id, ui.ctx().load_texture("capture", image.clone(), *options).id())
        });
        let textures: HashMap<_, _> = textures.collect();
        begin_group(painter, "figure");
        let shift = area.max - self.bounds.max;
        for (ClippedShape { clip_rect, shape, .. }, redraw) in &self.shapes {
            let painter = painter.with_clip_rect(clip_rect.translate(shift));
            if let Some(redraw) = redraw {
                redraw(&painter, screen, shift);
                continue;
            }
            let mut shape = shape.clone();
            let own = textures.get(&shape.texture_id()).copied();
            match (&mut shape, own) {
                (Shape::Text(text), _) => *text = set_again(&painter, text),
                (Shape::Mesh(mesh), Some(id)) => Arc::make_mut(mesh).texture_id = id,
                (Shape::Rect(RectShape { brush: Some(brush), .. }), Some(id)) => {
                    Arc::make_mut(brush).fill_texture_id = id
                }
                _ => {}
            }
            shape.translate(shift);
            painter.add(shape);
        }
        Ok(())
    }
}

/// In this painter's own letters, which are sharp at its density.
fn set_again(painter: &Painter, text: &TextShape) -> TextShape {
    let mut galley = painter.layout_job((*text.galley.job).clone());
    // A painter's opacity is in the mesh alone.
    for (new, old) in Arc::make_mut(&mut galley).rows.iter_mut().zip(&text.galley.rows) {
        let (new, old) = (&mut Arc::make_mut(&mut new.row).visuals.mesh, &old.visuals.mesh);
        if new.vertices.len() == old.vertices.len() {
            new.vertices.iter_mut().zip(&old.vertices).for_each(|(new, old)| new.color = old.color);
        }
    }
    TextShape { galley, ..text.clone() }
}
