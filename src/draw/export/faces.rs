//! A labelled sheet of maps' faces.

use anyhow::Result;
use egui::{Ui, Vec2, vec2};

use super::heading::MARGIN;
use super::pictures::columns_for;
use super::{Style, Subject};
use crate::draw::display::{FacePainter, Grid, MapFace, Screen, paint_footnote};

const FOOTNOTE: f32 = 24.0;
const LEAST_TILE: f32 = 160.0;
const LONGEST_SIDE: f32 = 4096.0;

#[derive(Clone)]
pub struct FaceSheet {
    /// There is at least one.
    pub faces: Vec<MapFace>,
    /// Says what they are.
    pub footnote: String,
}

impl Subject for FaceSheet {
    fn density(&self, style: &Style) -> f32 {
        style.density_unless((self.own_size(style.with_text), 1.0))
    }

    fn paint(&self, ui: &mut Ui, _: &Screen, style: &Style) -> Result<()> {
        let (area, aspect) = (ui.max_rect().shrink(MARGIN), MapFace::aspect(&self.faces));
        let (tiles, below) = area.split_top_bottom_at_y(area.bottom() - FOOTNOTE);
        let mut grid = Grid::fit(tiles, self.faces.len(), aspect, ui.pixels_per_point());
        match style.with_text {
            true => paint_footnote(ui.painter(), below.translate(vec2(0.0, 6.0)), &self.footnote),
            false => grid.caption = 0.0,
        }
        FacePainter::default().paint_grid(ui.painter(), &grid, &self.faces);
        Ok(())
    }

    /// Pictures are enlarged by a whole factor, or shrunk if there are too many to fit.
    fn own_size(&self, _: bool) -> [usize; 2] {
        let (faces, aspect) = (&self.faces, MapFace::aspect(&self.faces));
        let columns = columns_for(faces.len(), aspect);
        let counts = vec2(columns as f32, faces.len().div_ceil(columns) as f32);
        let widths = faces.iter().flat_map(|face| {
            face.pictures.iter().flatten().map(|picture| (picture.width + 1) * face.across - 1)
        });
        let own = widths.max().unwrap_or(1) as f32;
        let least = if faces.len() == 1 { 3.0 * LEAST_TILE } else { LEAST_TILE };
        let most = LONGEST_SIDE / (counts / vec2(1.0, aspect)).max_elem();
        let width = (own * (least / own).ceil()).min(most);
        let tile = vec2(width, width / aspect).ceil() + vec2(Grid::GAP, Grid::GAP + Grid::CAPTION);
        let size = tile * counts + vec2(0.0, FOOTNOTE) + Vec2::splat(2.0 * MARGIN - Grid::GAP);
        [size.x.max(480.0) as usize, size.y as usize]
    }
}
