//! A part of the window as a figure: the very shapes that it painted, drawn again at any size.

use std::sync::Arc;

use anyhow::{Result, ensure};
use eframe::egui_wgpu::{RenderState, ScreenDescriptor};
use egui::epaint::{ClippedShape, TextShape};
use egui::{
    Color32, ColorImage, Painter, Pos2, Rect, Shape, TextureId, TextureOptions, Ui, Vec2, vec2,
};

use super::heading::{HEADING, MARGIN, paint_heading};
use super::surface::Surface;
use super::{Style, Subject};
use crate::compute::gpu::Gpu;
use crate::draw::display::{Screen, begin_group};

pub struct Capture {
    heading: [String; 2],
    parts: Vec<Part>,
    bounds: Rect,
}

enum Part {
    Shape(ClippedShape),
    /// What only the window's own renderer can draw.
    Picture(Rect, Arc<ColorImage>),
}

impl Capture {
    /// `shapes` were painted in this frame of the window's `ctx`.
    pub fn new(
        (ctx, window): (&egui::Context, &RenderState),
        gpu: Arc<Gpu>,
        mut shapes: Vec<ClippedShape>,
        heading: [String; 2],
    ) -> Result<Self> {
        ensure!(
            window.target_format.block_copy_size(None) == Some(4),
            "this display's pictures cannot be read back"
        );
        // Twice, so that the edges of a map's pixels stay sharp when the picture is scaled.
        let size = ctx.viewport_rect().size();
        let most = Style::LONGEST as f32 / size.max_elem();
        let density = (2.0 * ctx.pixels_per_point()).min(most);
        let size_in_pixels = [size.x, size.y].map(|side| (side * density) as u32);
        let screen = ScreenDescriptor { size_in_pixels, pixels_per_point: density };
        let mut surface = Surface::new(gpu, window.target_format);

        let (mut parts, mut bounds) = (Vec::new(), Rect::NOTHING);
        shapes.reverse();
        while let Some(clipped) = shapes.pop() {
            let clip_rect = clipped.clip_rect;
            if let Shape::Vec(inner) = clipped.shape {
                shapes.extend(
                    inner.into_iter().rev().map(|shape| ClippedShape::new(clip_rect, shape)),
                );
                continue;
            }
            let seen = clipped.shape.visual_bounding_rect().intersect(clip_rect);
            if !seen.is_positive() {
                continue;
            }
            bounds |= seen;
            if !is_the_windows(&clipped.shape) {
                parts.push(Part::Shape(clipped));
            } else if let Some((rect, picture)) =
                surface.picture_of((ctx, &mut window.renderer.write()), &clipped, &screen)?
            {
                let size = [picture.width() as usize, picture.height() as usize];
                let picture = ColorImage::from_rgba_unmultiplied(size, &picture);
                parts.push(Part::Picture(rect, Arc::new(picture)));
            }
        }
        ensure!(bounds.is_positive(), "this view is empty");
        Ok(Self { heading, parts, bounds })
    }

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

    fn paint(&self, ui: &mut Ui, _: &Screen, style: &Style) -> Result<()> {
        let (painter, page) = (ui.painter(), ui.max_rect());
        let area = Rect::from_center_size(page.center(), self.size(style.with_text)).shrink(MARGIN);
        if style.with_text {
            let line = Rect::from_x_y_ranges(page.shrink(MARGIN).x_range(), area.y_range());
            paint_heading(painter, line, &self.heading);
        }
        begin_group(painter, "figure");
        let shift = area.max - self.bounds.max;
        for part in &self.parts {
            match part {
                Part::Shape(ClippedShape { clip_rect, shape, .. }) => {
                    let mut shape = match shape {
                        Shape::Text(text) => set_again(painter, text).into(),
                        shape => shape.clone(),
                    };
                    shape.translate(shift);
                    painter.with_clip_rect(clip_rect.translate(shift)).add(shape);
                }
                Part::Picture(rect, picture) => {
                    // egui keeps a dropped texture until the frame has been drawn.
                    let texture =
                        ui.ctx().load_texture("capture", picture.clone(), TextureOptions::LINEAR);
                    let whole = Rect::from_min_size(Pos2::ZERO, Vec2::splat(1.0));
                    painter.image(texture.id(), rect.translate(shift), whole, Color32::WHITE);
                }
            }
        }
        Ok(())
    }
}

fn is_the_windows(shape: &Shape) -> bool {
    matches!(shape, Shape::Callback(_)) || shape.texture_id() != TextureId::default()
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
