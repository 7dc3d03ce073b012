//! How a buffer is folded onto the screen, and the part of it that is in sight.

use egui::{Rect, Response, Vec2, vec2};

use crate::debug::memory::Subject;
use crate::draw::display::Viewport;
use crate::math::layout::{Axis, Folding, Place};
use crate::ui::explore::wheel_zoom;

/// A buffer of up to this many scalars is laid out as a table, and a longer one as a picture.
const LARGEST_TABLE: usize = 4096;
/// Zooming stops at cells of this size, in points. A short buffer's cells are no larger either.
const LARGEST_CELL: Vec2 = vec2(52.0, 26.0);

/// A buffer folded to fit an area.
#[derive(Clone, Copy)]
pub(super) struct FoldedBuffer {
    pub folding: Folding,
    area: Rect,
    /// The size of a cell when all are in sight.
    cell: Vec2,
}

pub(super) struct Lens {
    factor: f32,
    /// As shares of the page.
    centre: Vec2,
}

/// The length of a row that shows the layout best: an image's own, a picture's, or a square's.
pub(super) fn natural_row(subject: &Subject) -> usize {
    let (size, places) = (subject.flat.size(), subject.memory.places());
    let of_picture = places.iter().find(|place| {
        (place.digit.symbol, place.digit.divisor) == ("y", 1)
            && place.extent > 1
            && place.stride >= 8
    });
    let squareness = |&row: &usize| (row as f32 / (size as f32 * 0.8).sqrt()).ln().abs();
    let strides = places.iter().map(|place| place.stride).chain([size]);
    let square = strides.min_by(|a, b| squareness(a).total_cmp(&squareness(b)));
    let square = square.filter(|row| squareness(row) < 2.0 || *row <= 16);
    let plain = (size.isqrt() + 1).next_power_of_two();
    let of_image = subject.image.map(|image| 4 * image.width);
    of_image.or(of_picture.map(|place| place.stride)).or(square).unwrap_or(plain)
}

impl FoldedBuffer {
    pub(super) fn new(subject: &Subject, row: usize, area: Rect) -> Self {
        let (len, places) = (subject.flat.size(), subject.memory.places());
        let (row, is_table) = (row.clamp(1, len), len <= LARGEST_TABLE);
        let is_column = |place: &&Place| place.digit.axis == Axis::X && place.stride < row;
        // A picture keeps its proportions when the scalars of one pixel make a square.
        let pixel = places.iter().rfind(is_column).map_or(1, |place| place.stride);
        let shape = vec2(if is_table { 2.0 } else { 1.0 / pixel as f32 }, 1.0);
        let strides = places.iter().map(|place| place.stride);
        let section = strides.filter(|&stride| stride > row && stride % row == 0).min();
        let room = area.size().max(Vec2::splat(1.0));
        let aspect = room.x / room.y / shape.x;
        let folding = Folding::filling(len, row, section.map_or(1, |stride| stride / row), aspect);
        let stretched = room / Vec2::from(folding.size().map(|cells| cells as f32));
        let cell = if is_table { stretched } else { shape * (stretched / shape).min_elem() };
        Self { folding, area, cell: cell.min(LARGEST_CELL) }
    }

    fn size(&self) -> Vec2 {
        self.folding.size().map(|cells| cells as f32).into()
    }

    fn most_zoom(&self) -> f32 {
        (LARGEST_CELL / self.cell).max_elem()
    }
}

impl Default for Lens {
    fn default() -> Self {
        Self { factor: 1.0, centre: Vec2::splat(0.5) }
    }
}

impl Lens {
    /// Its screen is the part of the page's area that has cells.
    pub(super) fn viewport(&self, page: &FoldedBuffer) -> Viewport {
        let cell = (page.cell * self.factor).min(LARGEST_CELL);
        let cells = (page.area.size() / cell).min(page.size());
        let centre = (self.centre * page.size()).min(page.size() - cells / 2.0).max(cells / 2.0);
        Viewport {
            screen: Rect::from_center_size(page.area.center(), cells * cell),
            region: Rect::from_center_size(centre.to_pos2(), cells),
        }
    }

    /// The wheel or a pinch zooms about the pointer, and a drag pans.
    pub(crate) fn navigate(&mut self, response: &Response, page: &FoldedBuffer) {
        if let Some(pointer) = response.hover_pos() {
            let by = wheel_zoom(&response.ctx);
            if by != 1.0 {
                let anchor = self.viewport(page).to_map(pointer);
                self.magnify(by, page);
                let moved = anchor - self.viewport(page).to_map(pointer);
                self.shift(moved, page);
            }
        }
        if response.dragged() {
            self.shift(-response.drag_delta() / self.viewport(page).pixel_size(), page);
        }
    }

    pub(super) fn magnify(&mut self, by: f32, page: &FoldedBuffer) {
        self.factor = (self.factor * by).min(page.most_zoom()).max(1.0);
    }

    pub(super) fn centre_on(&mut self, address: usize, page: &FoldedBuffer) {
        let cell = Vec2::from(page.folding.cell(address).map(|cell| cell as f32 + 0.5));
        self.centre = cell / page.size();
    }

    /// Goes as close to `addresses` as leaves them all in sight.
    pub(super) fn frame(&mut self, addresses: impl Iterator<Item = usize>, page: &FoldedBuffer) {
        let cell = |address| page.folding.cell(address).map(|cell| cell as f32 + 0.5).into();
        let cells: Vec<_> = addresses.map(cell).collect();
        let around = Rect::from_points(&cells).expand(2.5);
        self.factor = 1.0;
        self.magnify((page.area.size() / (around.size() * page.cell)).min_elem(), page);
        self.centre = around.center().to_vec2() / page.size();
    }

    /// Centres on `address` if it is out of sight.
    pub(super) fn reveal(&mut self, address: usize, page: &FoldedBuffer) {
        let viewport = self.viewport(page);
        if !viewport.screen.contains(viewport.scalar(page.folding, address).center()) {
            self.centre_on(address, page);
        }
    }

    fn shift(&mut self, cells: Vec2, page: &FoldedBuffer) {
        self.centre = (self.viewport(page).region.center().to_vec2() + cells) / page.size();
    }
}
