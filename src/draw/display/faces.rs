//! Pictures that stand for maps: a synthesised one or the best patches, on screen and in files.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Color32, ColorImage, Painter, Pos2, Rect, TextureHandle, TextureOptions, Vec2, vec2};

use super::caption::paint_title;
use super::{Grid, number, theme};
use crate::explain::likes::Best;
use crate::math::tensor::Rgb8;

/// A picture up to this wide is a pattern of pixels, and is not smoothed.
const PATTERN: usize = 24;

#[derive(Clone, Default)]
pub struct MapFace {
    pub title: String,
    pub remark: String,
    /// In rows, `across` to a row.
    pub pictures: Vec<Option<Arc<Rgb8>>>,
    pub across: usize,
}

/// Keeps each picture's texture for as long as it is drawn.
#[derive(Default)]
pub struct FacePainter {
    /// By the pictures' addresses, with whether each has been drawn since the last sweep.
    textures: HashMap<usize, (Arc<Rgb8>, TextureHandle, bool)>,
}

impl MapFace {
    pub fn single(title: impl ToString, picture: Option<Arc<Rgb8>>) -> Self {
        Self { title: title.to_string(), pictures: vec![picture], across: 1, ..Self::default() }
    }

    pub fn of_patches(best: &Best, map: usize) -> Self {
        let hits = best.hits.get(map).map_or(&[][..], Vec::as_slice);
        let remark = match hits.first() {
            _ if best.is_dead(map) => "dead".into(),
            Some(hit) => format!("up to {}", number::significant(hit.value, 3)),
            None => String::new(),
        };
        let pictures = hits.iter().map(|hit| hit.patch.clone()).collect();
        let across = best.most_hits.min(best.pictures).saturating_sub(1).isqrt() + 1;
        Self { title: map.to_string(), remark, pictures, across }
    }

    /// Where each picture goes within `tile`.
    pub fn cells(&self, tile: Rect) -> impl Iterator<Item = Rect> + use<> {
        let across = self.across.max(1);
        let gap = if tile.width() > 20.0 * across as f32 { 1.0 } else { 0.0 };
        let step = (tile.size() + Vec2::splat(gap)) / across as f32;
        (0..self.pictures.len()).map(move |i| {
            let corner = |by: f32| {
                (tile.min + step * vec2((i % across) as f32 + by, (i / across) as f32 + by)).round()
            };
            Rect::from_min_max(corner(0.0), corner(1.0) - Vec2::splat(gap))
        })
    }

    /// The width of the first picture among `faces` over its height.
    pub fn aspect(faces: &[Self]) -> f32 {
        let first = faces.iter().flat_map(|face| &face.pictures).flatten().next();
        first.map_or(1.0, |it| (it.width as f32 / it.height as f32).clamp(1.0 / 8.0, 8.0))
    }
}

impl FacePainter {
    /// With captions, if the grid has room for them.
    pub fn paint_grid(&mut self, painter: &Painter, grid: &Grid, faces: &[MapFace]) {
        for (face, &tile) in faces.iter().zip(&grid.tiles) {
            self.paint(painter, tile, face);
            if grid.caption > 0.0 {
                paint_title(painter, tile, &face.title, &face.remark);
            }
        }
    }

    pub fn paint(&mut self, painter: &Painter, tile: Rect, face: &MapFace) {
        if face.pictures.iter().flatten().count() < face.across.max(1).pow(2) {
            let colours = theme::colours(painter.ctx());
            painter.rect(tile, 0, colours.panel, (1.0, colours.line), egui::StrokeKind::Inside);
        }
        for (cell, picture) in face.cells(tile).zip(&face.pictures) {
            let Some(picture) = picture else { continue };
            let kept = self.textures.entry(Arc::as_ptr(picture) as usize);
            let (_, texture, is_drawn) =
                kept.or_insert_with(|| (picture.clone(), upload(painter.ctx(), picture), true));
            *is_drawn = true;
            let whole = Rect::from_min_size(Pos2::ZERO, Vec2::splat(1.0));
            painter.image(texture.id(), cell, whole, Color32::WHITE);
        }
    }

    /// Frees the textures that have not been drawn since the last call.
    pub fn sweep(&mut self) {
        self.textures.retain(|_, (.., is_drawn)| std::mem::take(is_drawn));
    }
}

fn upload(ctx: &egui::Context, Rgb8 { width, height, bytes }: &Rgb8) -> TextureHandle {
    let every = width.max(height).div_ceil(ctx.input(|input| input.max_texture_side));
    let size = [width, height].map(|len| len.div_ceil(every));
    let rows = bytes.as_chunks::<3>().0.chunks(*width).step_by(every);
    let pixels = rows.flat_map(|row| row.iter().step_by(every));
    let pixels = pixels.map(|&[r, g, b]| Color32::from_rgb(r, g, b)).collect();
    let is_pattern = *width.max(height) <= PATTERN;
    let options = if is_pattern { TextureOptions::NEAREST } else { TextureOptions::LINEAR };
    ctx.load_texture("face", ColorImage::new(size, pixels), options)
}

/// Says what the tiles above it are.
pub fn paint_footnote(painter: &Painter, area: Rect, text: &str) {
    let ink = theme::colours(painter.ctx()).weak;
    painter.text(area.center(), egui::Align2::CENTER_CENTER, text, theme::regular(11.0), ink);
}
