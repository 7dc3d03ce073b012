//! Where tiles go on screen, and which map pixel is where in them.

use std::ops::Range;

use egui::emath::{GuiRounding, RectTransform};
use egui::{Pos2, Rect, Vec2, pos2, vec2};

use crate::compute::graph::Field;
use crate::math::tensor::Shape;
use crate::model::scene::Zoom;

/// Tiles of one size, as large as fit.
#[derive(Clone, Debug)]
pub struct Grid {
    pub tiles: Vec<Rect>,
    pub columns: usize,
    /// The room above each tile: 0 where tiles are too small for a caption.
    pub caption: f32,
}

/// A region of a map, in its pixels, shown in a rectangle of the screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    pub screen: Rect,
    pub region: Rect,
}

impl Grid {
    pub const CAPTION: f32 = 19.0;
    pub const GAP: f32 = 8.0;

    /// The width of a tile for `shape` over its height. Slivers are stretched to stay visible.
    pub fn aspect(shape: Shape) -> f32 {
        (shape.w as f32 / shape.h as f32).clamp(1.0 / 8.0, 8.0)
    }

    /// `density` is pixels per point: tiles lie on whole pixels.
    pub fn fit(area: Rect, count: usize, aspect: f32, density: f32) -> Self {
        Self::with_text(area, count, aspect, density, Self::CAPTION)
    }

    /// With no room for captions.
    pub fn bare(area: Rect, count: usize, aspect: f32, density: f32) -> Self {
        Self::with_text(area, count, aspect, density, 0.0)
    }

    /// With `text` points of room above each tile, unless they are small.
    pub(super) fn with_text(
        area: Rect,
        count: usize,
        aspect: f32,
        density: f32,
        text: f32,
    ) -> Self {
        let best = |gap: f32, caption: f32| {
            let width_with = |columns: usize| {
                let (columns, rows) = (columns as f32, count.div_ceil(columns) as f32);
                let room = vec2(
                    (area.width() + gap) / columns - gap,
                    (area.height() + gap) / rows - gap - caption,
                );
                room.x.min(room.y * aspect)
            };
            // Full rows are worth slightly smaller tiles.
            let merit = |&columns: &usize| {
                width_with(columns) * if count.is_multiple_of(columns) { 1.05 } else { 1.0 }
            };
            let columns = (1..=count).max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or(1);
            (columns, width_with(columns), gap, caption)
        };
        let spacings = [(Self::GAP, text, 48.0), (3.0, 0.0, 24.0), (1.0, 0.0, 3.0)];
        let mut layouts =
            spacings.into_iter().map(|(gap, caption, least)| (best(gap, caption), least));
        let (columns, width, gap, caption) = layouts
            .find(|((_, width, ..), least)| width >= least)
            .map_or_else(|| best(0.0, 0.0), |(layout, _)| layout);

        let size =
            ((vec2(width, width / aspect) * density).floor().max(Vec2::splat(1.0))) / density;
        let step = size + (vec2(gap, gap + caption) * density).floor() / density;
        let whole = step * vec2(columns as f32, count.div_ceil(columns) as f32) - Vec2::splat(gap);
        let corner = (area.center() - whole / 2.0 + vec2(0.0, caption)).round_to_pixels(density);
        let tile = |i: usize| {
            Rect::from_min_size(
                corner + step * vec2((i % columns) as f32, (i / columns) as f32),
                size,
            )
        };
        Self { tiles: (0..count).map(tile).collect(), columns, caption }
    }

    /// The lines of a list, with room for one caption above them all.
    pub fn rows(area: Rect, count: usize) -> Self {
        let step = ((area.height() - Self::CAPTION) / count as f32).clamp(4.0, 34.0).floor();
        let top = (area.center().y - (step * count as f32 - Self::CAPTION) / 2.0).round();
        let row = |i: usize| {
            let corner = pos2(area.left().round(), top + step * i as f32);
            Rect::from_min_size(corner, vec2(area.width().floor() - 2.0, step - 3.0))
        };
        Self { tiles: (0..count).map(row).collect(), columns: 1, caption: 0.0 }
    }
}

impl Viewport {
    /// The region of a map of `shape` that `zoom` has in sight.
    pub fn region(zoom: Zoom, shape: Shape) -> Rect {
        let size = vec2(shape.w as f32, shape.h as f32);
        Rect::from_center_size((Vec2::from(zoom.centre) * size).to_pos2(), size / zoom.factor)
    }

    pub fn to_screen(&self, rect: Rect) -> Rect {
        RectTransform::from_to(self.region, self.screen).transform_rect(rect)
    }

    pub fn to_map(&self, point: Pos2) -> Pos2 {
        RectTransform::from_to(self.screen, self.region).transform_pos(point)
    }

    /// The size of one map pixel on screen.
    pub fn pixel_size(&self) -> Vec2 {
        self.screen.size() / self.region.size()
    }

    pub fn pixel(&self, y: isize, x: isize) -> Rect {
        self.field(&Field { rows: y..y + 1, columns: x..x + 1 })
    }

    pub fn field(&self, Field { rows, columns }: &Field) -> Rect {
        let corner = |y: isize, x: isize| pos2(x as f32, y as f32);
        self.to_screen(Rect::from_min_max(
            corner(rows.start, columns.start),
            corner(rows.end, columns.end),
        ))
    }

    /// The pixel (y, x) of a map of `shape` that is nearest to `point`.
    pub fn pixel_at(&self, point: Pos2, shape: Shape) -> [usize; 2] {
        let at = self.to_map(point);
        [(at.y as usize).min(shape.h - 1), (at.x as usize).min(shape.w - 1)]
    }

    /// The rows and columns of a map of `shape` that are at least partly in sight.
    pub fn in_sight(&self, shape: Shape) -> [Range<usize>; 2] {
        let Rect { min, max } = self.region;
        [
            min.y as usize..(max.y.ceil() as usize).min(shape.h),
            min.x as usize..(max.x.ceil() as usize).min(shape.w),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_stay_inside_their_area_and_apart() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let area = Rect::from_min_size(
                pos2(7.3, 11.1),
                vec2(300.0 + rng.f32() * 2000.0, 300.0 + rng.f32() * 1000.0),
            );
            let (count, density) = (rng.usize(1..=2048), rng.choice([1.0, 1.5, 2.0]).unwrap());
            let tiles = Grid::fit(area, count, 0.3 + 3.0 * rng.f32(), density).tiles;
            assert!(
                tiles.iter().all(|tile| area.expand(1.0).contains_rect(*tile)),
                "{count} in {area}"
            );
            assert!(tiles.windows(2).all(|pair| !pair[0].shrink(0.1).intersects(pair[1])));
        }
    }
}
