//! One picture under a heading and over its colour bar, or alone.

use egui::emath::GuiRounding;
use egui::{Rect, Ui, Vec2, vec2};

use super::Style;
use super::heading::{HEADING, MARGIN, paint_heading};
use crate::math::tensor::Shape;

/// A small picture is enlarged by a whole factor, until its longer side has this many pixels.
const LEAST_SIDE: usize = 1024;
/// A photo keeps its size from this many pixels up.
const LEAST_PHOTO: usize = 200;

pub(super) struct Mount {
    /// In pixels.
    picture: Vec2,
    bar_height: f32,
}

impl Mount {
    pub(super) fn new(shape: Shape, is_photo: bool, bar_height: f32) -> Self {
        let longer = shape.w.max(shape.h);
        let factor =
            if is_photo && longer >= LEAST_PHOTO { 1 } else { LEAST_SIDE.div_ceil(longer) };
        Self { picture: factor as f32 * vec2(shape.w as f32, shape.h as f32), bar_height }
    }

    /// The pixels and density at which the picture's own pixels are whole.
    pub(super) fn natural(&self, with_text: bool) -> ([usize; 2], f32) {
        let density = (self.picture.max_elem() / 512.0).floor().max(1.0);
        let around = vec2(0.0, HEADING + self.bar_height) + Vec2::splat(2.0 * MARGIN);
        let size = match with_text {
            true => (self.picture + density * around).max(vec2(540.0 * density, 0.0)),
            false => self.picture,
        };
        ([size.x as usize, size.y as usize], density)
    }

    /// Paints the heading, if the style has text. Gives the places of the picture and the bar.
    pub(super) fn paint(&self, ui: &Ui, style: &Style, heading: &[String; 2]) -> [Rect; 2] {
        let (density, mut area) = (ui.pixels_per_point(), ui.max_rect());
        if style.with_text {
            area = area.shrink(MARGIN);
            area.min.y += HEADING;
            area.max.y -= self.bar_height;
        }
        let size = self.picture * (area.size() / self.picture).min_elem().max(0.0);
        let corner = (area.center() - size / 2.0).round_to_pixels(density);
        let tile = Rect::from_min_size(corner, size.round_to_pixels(density));
        let line =
            |top: f32, height: f32| Rect::from_x_y_ranges(area.x_range(), top..=top + height);
        if style.with_text {
            paint_heading(ui.painter(), line(tile.top() - HEADING, HEADING), heading);
        }
        [tile, line(tile.bottom(), self.bar_height)]
    }
}
