use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use egui::{Theme, vec2};
use image::RgbaImage;

use super::heading::{HEADING, MARGIN};
use super::maps::paint_grid;
use super::{Canvas, Format, MapsFigure, MapsPart, Style, Subject};
use crate::compute::gpu::{Gpu, GpuError};
use crate::draw::display::{Grid, Page, Palette, Picture, Sheet};
use crate::model::evaluation::{Portrait, Scale, ViewData};
use crate::model::scene::{RangeMode, View};

/// Takes pictures of the sheet of maps.
pub struct GridRenderer {
    sheet: Sheet,
    pub canvas: Canvas,
}

impl GridRenderer {
    pub fn new(gpu: Arc<Gpu>, theme: egui::Theme) -> Self {
        let canvas = Canvas::new(gpu, theme);
        Self { sheet: Sheet::new(&canvas.screen), canvas }
    }

    /// Draws the labelled grid at a given size. It stays on the canvas.
    pub fn draw(
        &mut self,
        view_data: &ViewData,
        view: &View,
        pixels: [usize; 2],
        density: f32,
    ) -> Result<(), GpuError> {
        self.canvas.draw(pixels, density, |ui| paint_grid(ui, &mut self.sheet, view_data, view))
    }

    /// The pixels and density at which maps are at their own size, as far as `longest` allows.
    /// Tiny maps are enlarged by a whole factor.
    pub fn natural_size(view_data: &ViewData, view: &View, longest: usize) -> ([usize; 2], f32) {
        let (shape, count) = (view_data.maps.shape(), Page::maps(view_data, view).len());
        let aspect = Page::aspect(view_data);
        let columns = columns_for(count, aspect);
        let counts = vec2(columns as f32, count.div_ceil(columns) as f32);

        let own = (shape.w as f32).max(shape.h as f32 * aspect);
        // The least width of a tile, and the width at which the type is doubled.
        let (own, least, roomy) = match view_data.portrait.as_deref() {
            None => (own, 160.0, 512.0),
            Some(Portrait::Classes(..)) if longest < 1720 => return ([860, 400], 1.0),
            Some(Portrait::Classes(..)) => return ([1720, 800], 2.0),
            Some(Portrait::Lines(_)) => (1.0, 640.0, 1280.0),
            Some(Portrait::Mask(_)) => (own.max(view_data.source.shape().w as f32), 640.0, 1280.0),
            Some(Portrait::Picture(_)) => (own, 640.0, 1280.0),
        };
        let width = own * (least / own).ceil();
        let width = width.min(longest as f32 / (counts / vec2(1.0, aspect)).max_elem());
        let density = (2.0 * width / roomy).floor().clamp(1.0, 3.0);
        let (own_bar, below) = match Page::has_several_scales(view_data, view) {
            true => (Page::OWN_BAR, Page::legend_height(view_data)),
            false => (0.0, Page::bar_height(view_data)),
        };
        let tile = vec2(width, width / aspect).ceil()
            + density * vec2(Grid::GAP, Grid::GAP + Grid::CAPTION + own_bar);
        let around =
            density * vec2(2.0 * MARGIN - Grid::GAP, 2.0 * MARGIN - Grid::GAP + HEADING + below);
        let size = (tile * counts + around).max(vec2(640.0 * density, 0.0));
        ([size.x as usize, size.y as usize], density)
    }

    pub fn grid(&mut self, view_data: &ViewData, view: &View) -> Result<RgbaImage, GpuError> {
        let (pixels, density) = Self::natural_size(view_data, view, 4096);
        self.draw(view_data, view, pixels, density)?;
        self.canvas.read()
    }

    /// The grid at its own size: a dark PNG for the screen, or a light SVG or PDF for a page.
    pub fn write(path: &Path, gpu: Arc<Gpu>, view_data: Arc<ViewData>, view: &View) -> Result<()> {
        if Format::of(path) == Some(Format::Png) {
            return super::png(path, &Self::new(gpu, Theme::Dark).grid(&view_data, view)?);
        }
        let figure = MapsFigure::new(MapsPart::Grid, view_data, view.clone());
        let style = Style::new(Format::Pdf.nearest_size(figure.own_size(true)), Theme::Light);
        Canvas::new(gpu, style.theme).write(path, &style, &[&figure])
    }

    /// The whole of the selected map, with one pixel for each value and nothing around it. With no
    /// colour bar to say so, it is clipped only to a locked range, or as a photo is.
    pub fn map(&mut self, view_data: &ViewData, view: &View) -> Result<RgbaImage, GpuError> {
        const PIECE: usize = 4096;
        let (maps, shape) = (view_data.drawn(), view_data.maps.shape());
        let map = view.map.min(shape.c - 1);
        let scale = match (view.range, maps.extent(map)) {
            (RangeMode::Auto | RangeMode::Percentile, Some([low, high]))
                if shape.area() > 1 && !maps.scales[map].is_photo =>
            {
                let is_signed = view_data.difference.is_some();
                Scale::holding(if is_signed { low.min(-high) } else { low }, high)
            }
            _ => maps.scales[map],
        };
        let mut picture = Picture::new(&self.canvas.screen);
        let mut whole = RgbaImage::new(shape.w as u32, shape.h as u32);
        for (y, x) in (0..shape.h)
            .step_by(PIECE)
            .flat_map(|y| (0..shape.w).step_by(PIECE).map(move |x| (y, x)))
        {
            self.canvas.draw([PIECE.min(shape.w - x), PIECE.min(shape.h - y)], 1.0, |ui| {
                let (rect, palette) = (ui.max_rect(), Palette::new(view, ui.ctx()));
                let tiles = [(rect, Palette::tile(map, scale))];
                picture.paint(
                    ui.painter(),
                    (&maps.value, maps.image),
                    rect.translate(vec2(x as f32, y as f32)),
                    &tiles,
                    &palette,
                );
            })?;
            image::imageops::replace(&mut whole, &self.canvas.read()?, x as i64, y as i64);
        }
        Ok(whole)
    }
}

/// For a grid of `count` tiles that is a little wider than high, with full rows if possible.
pub(super) fn columns_for(count: usize, aspect: f32) -> usize {
    let wanted = (count as f32 * 1.8 / aspect).sqrt().round() as usize;
    let is_wide = |columns: &usize| *columns as f32 * aspect >= count.div_ceil(*columns) as f32;
    let near = (wanted.saturating_sub(1).max(1)..=wanted + 1).filter(is_wide);
    let best =
        near.min_by_key(|&columns| (!count.is_multiple_of(columns), columns.abs_diff(wanted)));
    best.unwrap_or(wanted).clamp(1, count)
}
