//! A layer's maps as figures: all of them, the selected one, or the photo that they make.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use egui::{Painter, Rect, Ui, vec2};

use super::enlarged::{self, Original};
use super::heading::{HEADING, MARGIN, paint_heading};
use super::mount::Mount;
use super::{GridRenderer, Style, Subject};
use crate::compute::engine::TileRequest;
use crate::draw::display::{
    Grid, Page, Palette, Picture, Screen, Sheet, begin_group, number, theme,
};
use crate::model::evaluation::{Portrait, Scale, ViewData, hull};
use crate::model::scene::{LayerId, Mode, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum MapsPart {
    #[strum(to_string = "All maps")]
    Grid,
    #[strum(to_string = "Selected map")]
    Selected,
    /// In the source's own colours and range.
    #[strum(to_string = "Filtered photo")]
    Photo,
}

pub struct MapsFigure {
    part: MapsPart,
    view_data: Arc<ViewData>,
    view: View,
    /// The picture under an overlay, if it has more pixels than the layers were given.
    original: OnceLock<Option<Original>>,
}

impl MapsPart {
    pub fn of(view_data: &ViewData, view: &View) -> Vec<Self> {
        let is_grid = Page::is_grid(view_data, view);
        let has_pixels = !matches!(
            view_data.portrait.as_deref(),
            Some(Portrait::Classes(..) | Portrait::Lines(_))
        );
        let is_filtered = view_data.request.scene.network.is_none() && !view.mode.compares();
        let parts = [
            (Self::Grid, is_grid || !has_pixels),
            (Self::Selected, has_pixels),
            (Self::Photo, has_pixels && is_filtered),
        ];
        parts.into_iter().filter_map(|(part, is_there)| is_there.then_some(part)).collect()
    }
}

impl MapsFigure {
    pub fn new(part: MapsPart, view_data: Arc<ViewData>, view: View) -> Self {
        Self { part, view_data, view, original: OnceLock::new() }
    }

    /// For a frame of a recording, which has no time to read its picture again.
    pub fn in_passing(self) -> Self {
        Self { original: OnceLock::from(None), ..self }
    }

    fn map(&self) -> usize {
        self.view.map.min(self.view_data.maps.shape().c - 1)
    }

    fn lies_on_the_source(&self) -> bool {
        let is_over_all_of_it = match self.view_data.portrait.as_deref() {
            Some(Portrait::Mask(mask)) => mask.margin == 0.0,
            _ => self.view.mode == Mode::Overlay,
        };
        self.part == MapsPart::Selected && is_over_all_of_it
    }

    fn original(&self) -> Option<&Original> {
        let request = &self.view_data.request;
        let read = || Original::of(&request.into(), request.frame.shape());
        self.lies_on_the_source().then(|| self.original.get_or_init(read).as_ref())?
    }

    fn mount(&self) -> Mount {
        let ViewData { maps, source, portrait, .. } = &*self.view_data;
        let is_mask = matches!(portrait.as_deref(), Some(Portrait::Mask(_)));
        let shape = match self.original() {
            Some(original) => original.shape(),
            None if self.lies_on_the_source() || is_mask => source.shape(),
            None => maps.shape(),
        };
        let is_photo = self.part == MapsPart::Photo || self.lies_on_the_source() || is_mask;
        Mount::new(shape, is_photo, Page::bar_height(&self.view_data))
    }

    /// The pixels and density at which a map's pixels are whole.
    fn natural(&self, with_text: bool) -> ([usize; 2], f32) {
        match self.part {
            MapsPart::Grid => GridRenderer::natural_size(&self.view_data, &self.view, 4096),
            MapsPart::Selected | MapsPart::Photo => self.mount().natural(with_text),
        }
    }

    /// The maps that are the photo's red, green and blue; `None` if it is grey.
    fn colours(&self) -> Option<[usize; 3]> {
        match self.view_data.maps.shape().c {
            count if self.view.mode == Mode::Rgb => Some(self.view.rgb.map(|it| it.min(count - 1))),
            3 if self.view_data.source.shape().c == 3 => Some([0, 1, 2]),
            _ => None,
        }
    }

    fn heading(&self) -> [String; 2] {
        let (view_data, map) = (&*self.view_data, self.map());
        let which = match self
            .colours()
            .filter(|_| self.part == MapsPart::Photo || self.view.mode == Mode::Rgb)
        {
            Some([red, green, blue]) => format!("maps {red}, {green} and {blue} as RGB"),
            None if view_data.portrait.is_some() && self.part == MapsPart::Selected => {
                String::new()
            }
            None => format!("map {map} {}", view_data.map_name(map).unwrap_or_default()),
        };
        layer_heading(view_data, &self.view, which.trim_end())
    }

    fn paint_one(&self, ui: &Ui, screen: &Screen, style: &Style) -> Result<()> {
        let density = ui.pixels_per_point();
        let [tile, bar] = self.mount().paint(ui, style, &self.heading());
        // This cuts off the captions that the heading replaces; and the bar, if there is no text.
        let painter = ui.painter_at(if style.with_text { tile | bar } else { tile });

        let (mut view_data, mut view) = ((*self.view_data).clone(), self.view.clone());
        view.per_page = Some(1);
        if let Some(original) = self.original() {
            original.put_under(&mut view_data, &screen.gpu)?;
        }
        let mut page = Page::new(ui.max_rect(), &view_data, &view, density);
        let is_one_map = view_data.portrait.is_none() && view.mode != Mode::Rgb;
        let zoom = view_data.maps.shape().w as f32 / page.region.width();
        if style.is_smooth
            && is_one_map
            && self.part == MapsPart::Selected
            && let Some(by) = enlarged::smooth(
                &mut view_data,
                self.map(),
                tile.size() * density * zoom,
                &screen.gpu,
            )?
        {
            let [min, max] =
                [page.region.min, page.region.max].map(|it| (it.to_vec2() * by).to_pos2());
            (page.maps, page.region) = (vec![0], Rect::from_min_max(min, max));
        }
        (page.grid, page.bar) = (Grid { tiles: vec![tile], columns: 1, caption: 0.0 }, bar);
        match self.part {
            MapsPart::Photo => self.paint_photo(&painter, screen, &page),
            _ => Sheet::new(screen).paint(&painter, &page, &view_data, &view, None),
        }
        Ok(())
    }

    fn paint_photo(&self, painter: &Painter, screen: &Screen, page: &Page) {
        let (maps, scale) = (&self.view_data.maps, self.view_data.source.scales[0]);
        let tile = match self.colours() {
            Some(colours) => TileRequest::Rgb(colours.map(|map| (map, scale.ends()))),
            None => Palette::grey_tile(self.map(), scale),
        };
        let (tiles, palette) =
            ([(page.grid.tiles[0], tile)], Palette::new(&self.view, painter.ctx()));
        begin_group(painter, "photo");
        Picture::new(screen).paint(
            painter,
            (&maps.value, maps.image),
            page.region,
            &tiles,
            &palette,
        );

        let shown = self.colours().unwrap_or([self.map(); 3]);
        let extent = hull(shown.into_iter().filter_map(|map| maps.extent(map)));
        let [black, white] = number::ends(scale.ends(), 3);
        let mut note = format!("black is {black}, and white is {white}");
        if let Some(extent) = extent.filter(|&extent| scale.clips(extent).contains(&true)) {
            note += &format!("; clipped, from {}", number::range(extent));
        }
        begin_group(painter, "range");
        let (font, ink) = (theme::regular(11.0), theme::colours(painter.ctx()).weak);
        painter.text(page.bar.center(), egui::Align2::CENTER_CENTER, note, font, ink);
    }
}

impl Subject for MapsFigure {
    fn density(&self, style: &Style) -> f32 {
        style.density_unless(self.natural(style.with_text))
    }

    fn own_size(&self, with_text: bool) -> [usize; 2] {
        self.natural(with_text).0
    }

    fn paint(&self, ui: &mut Ui, screen: &Screen, style: &Style) -> Result<()> {
        let (view_data, view) = (&*self.view_data, &self.view);
        match self.part {
            MapsPart::Grid if style.with_text => {
                paint_grid(ui, &mut Sheet::new(screen), view_data, view)
            }
            MapsPart::Grid => paint_bare_grid(ui, &mut Sheet::new(screen), view_data, view),
            MapsPart::Selected | MapsPart::Photo => self.paint_one(ui, screen, style)?,
        }
        Ok(())
    }
}

/// The layer's name; and `part` of it, or else its shape, with how it is looked at.
pub fn layer_heading(view_data: &ViewData, view: &View, part: &str) -> [String; 2] {
    let name = match view_data.graph.id(view_data.layer) {
        LayerId::HandBuilt(number) if number < view_data.request.scene.layers.len() => {
            format!("Layer {}: {}", number + 1, view_data.request.scene.layers[number].title())
        }
        _ => view_data.graph.network.layers[view_data.layer].title.to_string(),
    };
    let remarks = [
        Some(if part.is_empty() { number::shape(view_data.maps.shape()) } else { part.into() }),
        (view.before_activation && view_data.maps.id != view_data.selected)
            .then(|| "before the activation".into()),
        view_data.difference.is_some().then(|| "difference".into()),
        (view.zoom.factor > 1.0).then(|| "detail".into()),
    ];
    [name, Vec::from_iter(remarks.into_iter().flatten()).join(" · ")]
}

/// With the layer's name, and colour bars that give every map's numbers.
pub(super) fn paint_grid(ui: &Ui, sheet: &mut Sheet, view_data: &ViewData, view: &View) {
    let inside = ui.max_rect().shrink(MARGIN);
    let area = inside.with_min_y(inside.top() + HEADING);
    let mut page = Page::new(area, view_data, view, ui.pixels_per_point());
    let shares_colours = Page::has_several_scales(view_data, view)
        && !page.give_each_map_a_bar(area, view_data, ui.pixels_per_point());
    let (shown, count) = (page.maps.len(), view_data.maps.shape().c);
    let is_part = Page::is_grid(view_data, view) && shown < count;
    let part = if is_part { format!("{shown} of {count} maps") } else { String::new() };
    let top = page.grid.tiles[0].top().min(page.bar.top()) - Grid::CAPTION - HEADING;
    let line = inside.with_min_y(top.max(inside.top()));
    paint_heading(ui.painter(), line, &layer_heading(view_data, view, &part));

    if shares_colours {
        // Tiles too small for a bar each share their colours, so that one bar is true of all.
        // The scale of a map that is zero, or has no finite value, is only a placeholder.
        let drawn = view_data.drawn();
        let lit = page.maps.iter().filter(|&&map| {
            view_data.rival.is_some() || drawn.extent(map).is_some_and(|extent| extent != [0.0; 2])
        });
        let joined = lit.map(|&map| drawn.scales[map]).reduce(Scale::joined);
        let mut shared = view_data.clone();
        let sides = [&mut shared.maps].into_iter().chain(&mut shared.rival);
        for maps in sides.chain(&mut shared.difference) {
            maps.scales.iter_mut().for_each(|scale| *scale = joined.unwrap_or(*scale));
        }
        return sheet.paint(ui.painter(), &page, &shared, view, None);
    }
    sheet.paint(ui.painter(), &page, view_data, view, None);
}

/// The tiles alone. Classes and lines mean nothing without their words, and keep them.
fn paint_bare_grid(ui: &Ui, sheet: &mut Sheet, view_data: &ViewData, view: &View) {
    let (area, density) = (ui.max_rect(), ui.pixels_per_point());
    let mut page = Page::new(area.shrink(MARGIN), view_data, view, density);
    if view_data.portrait.is_none() {
        page.grid = Grid::bare(area, page.maps.len(), Page::aspect(view_data), density);
        page.bar = page.bar.translate(vec2(0.0, area.height()));
    }
    sheet.paint(ui.painter(), &page, view_data, view, None);
}
