use std::ops::Range;
use std::sync::Arc;

use egui::{Color32, Painter, Rect, vec2};

use super::{Palette, Picture, Screen, Viewport, redraw};
use crate::compute::engine::{Flat, FlatId, TileRequest, Value};
use crate::compute::gpu::Gpu;
use crate::math::layout::{Folding, Sampling};

/// A flat GPU buffer on screen as a matrix, at any zoom. It never passes through the CPU.
pub struct FlatPicture {
    gpu: Arc<Gpu>,
    picture: Picture,
    reach: usize,
    sampled: Option<(FlatId, Sampling, Arc<Value>)>,
}

impl FlatPicture {
    pub fn new(screen: &Screen) -> Self {
        Self { gpu: screen.gpu.clone(), picture: Picture::new(screen), reach: 32, sampled: None }
    }

    /// Cheaper, since it looks at only a few of the cells under each pixel.
    pub fn thumbnail(screen: &Screen) -> Self {
        Self { reach: 4, ..Self::new(screen) }
    }

    /// The region of `viewport` is in cells of `folding`. `tile` colours channel 0, as
    /// [`Palette::tile`] gives it, and gutters are filled with `paper`.
    pub fn paint(
        &mut self,
        painter: &Painter,
        (flat, folding): (&Flat, Folding),
        viewport: Viewport,
        (tile, palette): (TileRequest, &Palette),
        paper: Color32,
    ) {
        let cells = viewport.cells(folding);
        if cells.iter().any(Range::is_empty) {
            return;
        }
        let pixels = viewport.block(&cells).size() * painter.pixels_per_point();
        let sampling = folding.sampling(&cells, [pixels.x as usize, pixels.y as usize]);
        let value = match self.sampled.take() {
            Some((id, old, value)) if id == flat.id() && old == sampling => value,
            _ => match flat.sampled(&self.gpu, &sampling, self.reach) {
                Ok(value) => value,
                Err(error) => {
                    painter.error(viewport.screen.min, error);
                    return;
                }
            },
        };
        let [first, block] =
            [sampling.first, sampling.block].map(|[x, y]| vec2(x as f32, y as f32));
        let Rect { min, max } = viewport.region;
        let [min, max] = [min, max].map(|corner| ((corner.to_vec2() - first) / block).to_pos2());
        let page = viewport.block(&folding.size().map(|cells| 0..cells));
        let painter = painter.with_clip_rect(page.intersect(viewport.screen));
        let tiles = [(viewport.screen, tile)];
        redraw::offer_flat(&painter, flat, folding, viewport, tile, palette, paper);
        self.picture.paint(&painter, (&value, 0), Rect { min, max }, &tiles, palette);
        self.sampled = Some((flat.id(), sampling, value));
        paint_paper(&painter, folding, viewport, paper);
    }
}

/// Covers the gutters, and the cells past the end.
pub fn paint_paper(painter: &Painter, folding: Folding, viewport: Viewport, paper: Color32) {
    let (pitch, [columns, _]) = (folding.pitch(), viewport.cells(folding));
    let [right, bottom] = folding.size();
    let gutters = (columns.start / pitch..columns.end.div_ceil(pitch))
        .map(|fold| [fold * pitch + folding.width..(fold + 1) * pitch, 0..bottom]);
    let [column, row] = folding.cell(folding.len - 1);
    let rest = [[column + 1..right, row..row + 1], [right - folding.width..right, row + 1..bottom]];
    for cells in gutters.chain(rest).filter(|cells| !cells.iter().any(Range::is_empty)) {
        painter.rect_filled(viewport.block(&cells), 0, paper);
    }
}

impl Viewport {
    /// The columns and rows of a page that are at least partly in sight.
    pub fn cells(&self, folding: Folding) -> [Range<usize>; 2] {
        let Rect { min, max } = self.region;
        [0, 1].map(|axis| min[axis] as usize..(max[axis].ceil() as usize).min(folding.size()[axis]))
    }

    /// Where some columns and rows lie on screen.
    pub fn block(&self, [columns, rows]: &[Range<usize>; 2]) -> Rect {
        let [x, y] = [columns, rows].map(|range| range.start as f32..=range.end as f32);
        self.to_screen(Rect::from_x_y_ranges(x, y))
    }

    pub fn scalar(&self, folding: Folding, address: usize) -> Rect {
        self.block(&folding.cell(address).map(|cell| cell..cell + 1))
    }

    /// Every scalar that is at least partly in sight.
    pub fn addresses(&self, folding: Folding) -> impl Iterator<Item = usize> + use<> {
        let [columns, rows] = self.cells(folding);
        rows.flat_map(move |row| {
            columns.clone().filter_map(move |column| folding.address([column, row]))
        })
    }

    pub fn address_at(&self, folding: Folding, point: egui::Pos2) -> Option<usize> {
        let at = self.to_map(point);
        folding.address([at.x as usize, at.y as usize]).filter(|_| at.x >= 0.0 && at.y >= 0.0)
    }
}
