//! The grid of maps with its captions and colour bar, or what stands in its place, on screen and in
//! exported pictures.

use std::sync::Arc;

use egui::{Color32, Painter, Pos2, Rect, vec2};

use super::caption::{Caption, extent, paint_title};
use super::colour_bar::{ColourBar, paint_colour_bar};
use super::mask::{LEGEND_HEIGHT, MaskPicture, paint_legend};
use super::plot::{LINE_ASPECT, paint_class, paint_line};
use super::{
    Grid, Palette, Picture, Screen, Viewport, begin_group, number, paint_footnote, source_tile,
    theme,
};
use crate::compute::engine::TileRequest;
use crate::model::evaluation::{Maps, Portrait, Scale, ViewData, hull};
use crate::model::scene::{MapOrder, Mode, View};

pub struct Sheet {
    maps: Picture,
    /// The source under an overlay, or the other side of a wipe.
    second: Picture,
    /// The source in grey, which takes most of the colour out of it under an overlay.
    grey: Picture,
    mask: MaskPicture,
}

/// The maps on one page of the sheet, and where they are.
#[derive(Clone, Debug)]
pub struct Page {
    pub maps: Vec<usize>,
    pub grid: Grid,
    /// In map pixels.
    pub region: Rect,
    /// For the colour bar or the legend. Beside classes, the source is here.
    pub bar: Rect,
    /// Whether each map has a colour bar under it.
    has_own_bars: bool,
}

impl Page {
    pub const MOST_MAPS: usize = 4096;
    /// The height of a colour bar under one map.
    pub const OWN_BAR: f32 = 17.0;

    /// Every map, in the order that the view asks for.
    pub fn order(view_data: &ViewData, view: &View) -> Vec<usize> {
        let mut order: Vec<_> = (0..view_data.maps.shape().c).collect();
        let ranks = match view.order {
            MapOrder::Likeness if view.likes.order.len() == order.len() => {
                return view.likes.order.to_vec();
            }
            MapOrder::Evidence if view.why.order.len() == order.len() => {
                return view.why.order.clone();
            }
            MapOrder::Number | MapOrder::Evidence | MapOrder::Likeness => &[][..],
            MapOrder::Energy => &view_data.drawn().energies,
            MapOrder::Response => &view_data.responses,
        };
        if !ranks.is_empty() {
            order.sort_by(|&a, &b| ranks[b].total_cmp(&ranks[a]));
        }
        order
    }

    pub fn length(view: &View) -> usize {
        view.per_page.unwrap_or(usize::MAX).clamp(1, Self::MOST_MAPS)
    }

    /// The maps of the page that holds the selected one.
    pub fn maps(view_data: &ViewData, view: &View) -> Vec<usize> {
        if view.mode == Mode::Rgb {
            return vec![rgb_maps(&view_data.maps, view)[0]];
        }
        match view_data.portrait.as_deref() {
            Some(Portrait::Classes(_, classes)) => {
                return classes.iter().map(|class| class.number).collect();
            }
            Some(Portrait::Mask(_) | Portrait::Picture(_)) => {
                return vec![view.map.min(view_data.maps.shape().c - 1)];
            }
            Some(Portrait::Lines(_)) | None => {}
        }
        let order = Self::order(view_data, view);
        let mut pages = order.chunks(Self::length(view));
        pages
            .clone()
            .find(|page| page.contains(&view.map))
            .or(pages.next_back())
            .unwrap_or_default()
            .to_vec()
    }

    /// Whether each map has a tile, so that they may need several pages.
    pub fn is_grid(view_data: &ViewData, view: &View) -> bool {
        view.mode != Mode::Rgb
            && matches!(view_data.portrait.as_deref(), Some(Portrait::Lines(_)) | None)
    }

    /// The width of a tile over its height.
    pub fn aspect(view_data: &ViewData) -> f32 {
        match view_data.portrait.as_deref() {
            Some(Portrait::Lines(_)) => LINE_ASPECT,
            _ => Grid::aspect(view_data.maps.shape()),
        }
    }

    /// What lies under the tiles needs this height.
    pub fn bar_height(view_data: &ViewData) -> f32 {
        match view_data.portrait.as_deref() {
            Some(Portrait::Mask(_)) => LEGEND_HEIGHT,
            _ => 30.0,
        }
    }

    pub fn new(area: Rect, view_data: &ViewData, view: &View, density: f32) -> Self {
        let (shape, maps) = (view_data.maps.shape(), Self::maps(view_data, view));
        let region = Viewport::region(view.zoom.clamped(shape.h.max(shape.w)), shape);
        if let Some(Portrait::Classes(..)) = view_data.portrait.as_deref() {
            let (source, rows) = area.split_left_right_at_fraction(0.46);
            let source = source.with_max_x(source.right() - 18.0);
            let source = Grid::fit(source, 1, Grid::aspect(view_data.source.shape()), density);
            return Self {
                grid: Grid::rows(rows, maps.len()),
                maps,
                region,
                bar: source.tiles[0],
                has_own_bars: false,
            };
        }
        let (tiles, bar) = area.split_top_bottom_at_y(area.bottom() - Self::bar_height(view_data));
        let grid = Grid::fit(tiles, maps.len(), Self::aspect(view_data), density);
        // The bar stays with the maps, however much room they leave.
        let spare = bar.top() - grid.tiles[maps.len() - 1].bottom();
        let bar = bar.translate(vec2(0.0, -(spare - 6.0).max(0.0).floor()));
        Self { maps, grid, region, bar, has_own_bars: false }
    }

    /// Whether no one colour bar is true of all the maps in sight.
    pub fn has_several_scales(view_data: &ViewData, view: &View) -> bool {
        let (maps, scales) = (Self::maps(view_data, view), &view_data.drawn().scales);
        view_data.portrait.is_none() && maps.iter().any(|&map| scales[map] != scales[maps[0]])
    }

    /// Under maps that have a bar each, only the marks of odd values are left to explain.
    pub fn legend_height(view_data: &ViewData) -> f32 {
        let has_marks = view_data.drawn().summaries.iter().any(|summary| summary.odd > 0);
        if has_marks { Self::bar_height(view_data) } else { 0.0 }
    }

    /// For where no pointer picks the bar. Gives whether `area` has the room.
    pub fn give_each_map_a_bar(&mut self, area: Rect, view_data: &ViewData, density: f32) -> bool {
        let legend = Self::legend_height(view_data);
        let (tiles, bar) = area.split_top_bottom_at_y(area.bottom() - legend);
        let (tiles, text) =
            (tiles.translate(vec2(0.0, -Self::OWN_BAR)), Grid::CAPTION + Self::OWN_BAR);
        let grid = Grid::with_text(tiles, self.maps.len(), Self::aspect(view_data), density, text);
        self.has_own_bars = grid.caption > 0.0 && grid.tiles[0].width() >= 100.0;
        if self.has_own_bars {
            (self.grid, self.bar) = (grid, bar);
        }
        self.has_own_bars
    }

    pub fn viewports(&self) -> impl Iterator<Item = (usize, Viewport)> {
        self.maps
            .iter()
            .zip(&self.grid.tiles)
            .map(|(&map, &screen)| (map, Viewport { screen, region: self.region }))
    }

    /// One bar if the maps share their colours. Otherwise that of map `explained` or, with `None`,
    /// one with no numbers for each kind of ramp. A map with no finite value has no colours.
    pub fn colour_bars(&self, view_data: &ViewData, explained: Option<usize>) -> Vec<ColourBar> {
        let scale = |map: usize| view_data.drawn().scales[map];
        let bar = |map| ColourBar::new(format!("map {map}"), scale(map), extent(view_data, map));
        let coloured = || self.maps.iter().copied().filter(|&map| extent(view_data, map).is_some());
        let Some(first) = coloured().next() else { return Vec::new() };
        if coloured().all(|map| scale(map) == scale(first)) {
            let extent = hull(coloured().filter_map(|map| extent(view_data, map)));
            return vec![ColourBar::new("", scale(first), extent)];
        }
        if let Some(map) = coloured().find(|&map| Some(map) == explained) {
            return vec![bar(map)];
        }
        let kind = |map: usize| match scale(map) {
            scale if scale.is_photo => ["photos", "black", "white"],
            scale if scale.is_signed() => ["signed maps", "−limit", "+limit"],
            _ => ["other maps", "low", "high"],
        };
        let of_kind = |title: &str| {
            let alike = || coloured().filter(|&map| kind(map)[0] == title);
            let [_, ends @ ..] = kind(alike().next()?);
            let joined = alike().map(bar).reduce(|a, b| ColourBar {
                clipped: [0, 1].map(|side| a.clipped[side] || b.clipped[side]),
                ..a
            })?;
            Some(ColourBar { title: title.into(), ends: ends.map(String::from), ..joined })
        };
        ["signed maps", "photos", "other maps"].into_iter().filter_map(of_kind).collect()
    }

    fn tiles(&self, tile: impl Fn(usize) -> Option<TileRequest>) -> Vec<(Rect, TileRequest)> {
        self.viewports().filter_map(|(map, viewport)| Some((viewport.screen, tile(map)?))).collect()
    }

    /// The same part of a tensor of another size.
    fn region_of(&self, other: &Maps, own: &Maps) -> Rect {
        let size = |maps: &Maps| vec2(maps.shape().w as f32, maps.shape().h as f32);
        let scaled = |corner: egui::Pos2| (corner.to_vec2() * size(other) / size(own)).to_pos2();
        Rect::from_min_max(scaled(self.region.min), scaled(self.region.max))
    }
}

fn rgb_maps(maps: &Maps, view: &View) -> [usize; 3] {
    view.rgb.map(|map| map.min(maps.shape().c - 1))
}

impl Sheet {
    pub fn new(screen: &Screen) -> Self {
        Self {
            maps: Picture::new(screen),
            second: Picture::new(screen),
            grey: Picture::new(screen),
            mask: MaskPicture::default(),
        }
    }

    /// The colour bar is that of map `explained`; with `None` it explains every map.
    pub fn paint(
        &mut self,
        painter: &Painter,
        page: &Page,
        view_data: &ViewData,
        view: &View,
        explained: Option<usize>,
    ) {
        let palette = Palette::new(view, painter.ctx());
        begin_group(painter, "maps");
        if let Some(portrait) = &view_data.portrait {
            return self.paint_portrait(painter, page, view_data, portrait, &palette);
        }
        let maps = view_data.drawn();
        self.paint_tiles(painter, page, view_data, view, &palette);
        if page.grid.caption > 0.0 {
            begin_group(painter, "captions");
            // Zero has nearly the colour of the background, so a map needs an edge.
            let edge = (1.0, theme::colours(painter.ctx()).line);
            for (map, viewport) in page.viewports() {
                painter.rect_stroke(viewport.screen, 0, edge, egui::StrokeKind::Outside);
                if view.mode == Mode::Rgb {
                    let captions = rgb_maps(maps, view).map(|map| Caption::new(view_data, map));
                    Caption::paint_rgb(captions, painter, viewport.screen);
                } else {
                    Caption::new(view_data, map).paint(
                        painter,
                        viewport.screen,
                        explained.is_none() && !page.has_own_bars,
                    );
                }
            }
        }

        begin_group(painter, "colour bars");
        for (map, viewport) in page.viewports().filter(|_| page.has_own_bars) {
            if let extent @ Some(_) = extent(view_data, map) {
                let bar = ColourBar::new("", maps.scales[map], extent);
                bar.paint_under(painter, viewport.screen, &palette);
            }
        }
        let mut bars = if view.mode == Mode::Rgb || page.has_own_bars {
            Vec::new()
        } else {
            page.colour_bars(view_data, explained)
        };
        for bar in bars.iter_mut().filter(|_| view_data.difference.is_some()) {
            bar.title
                .insert_str(0, if bar.title.is_empty() { "difference" } else { "difference, " });
        }
        let has_marks = page.maps.iter().any(|&map| maps.summaries[map].odd > 0);
        paint_colour_bar(painter, page.bar, &palette, &bars, has_marks);
    }

    fn paint_portrait(
        &mut self,
        painter: &Painter,
        page: &Page,
        view_data: &ViewData,
        portrait: &Arc<Portrait>,
        palette: &Palette,
    ) {
        let ViewData { maps, source, .. } = view_data;
        let first = page.grid.tiles[0];
        let title = &view_data.graph.network.layers[view_data.layer].title;
        let mut paint_source = |place: Rect, region: Rect| {
            let tiles = [(place, source_tile(source, 0))];
            self.second.paint(painter, (&source.value, source.image), region, &tiles, palette);
        };
        let footnote = |text: String| paint_footnote(painter, page.bar, &text);
        match &**portrait {
            Portrait::Classes(scoring, classes) => {
                let size = vec2(source.shape().w as f32, source.shape().h as f32);
                paint_source(page.bar, Rect::from_min_size(Pos2::ZERO, size));
                paint_title(painter, first, title, &scoring.meaning(classes));
                for (class, &row) in classes.iter().zip(&page.grid.tiles) {
                    paint_class(painter, row, class);
                }
            }
            Portrait::Mask(mask) => {
                let under = match mask.margin {
                    0.0 => page.region_of(source, maps),
                    margin => page.region.translate(vec2(margin, margin)),
                };
                paint_source(first, under);
                let viewport = Viewport { screen: first, region: page.region };
                self.mask.paint(painter, portrait, maps.shape(), viewport, palette);
                paint_title(painter, first, title, &mask.rule);
                paint_legend(painter, page.bar, mask);
            }
            &Portrait::Picture([low, high]) => {
                let tile = match maps.shape().c {
                    3 => TileRequest::Rgb([0, 1, 2].map(|map| (map, [low, high]))),
                    _ => Palette::tile(0, Scale::photo(low, high)),
                };
                self.maps.paint(
                    painter,
                    (&maps.value, maps.image),
                    page.region,
                    &[(first, tile)],
                    palette,
                );
                let extent = hull((0..maps.shape().c).filter_map(|map| maps.extent(map)));
                paint_title(
                    painter,
                    first,
                    title,
                    &extent.map_or("no finite value".into(), |it| {
                        format!("values: {}", number::range(it))
                    }),
                );
                let [black, white] = number::ends([low, high], 3);
                footnote(format!("black is {black}, and white is {white}"));
            }
            Portrait::Lines(lines) => {
                for (map, viewport) in page.viewports() {
                    paint_line(painter, viewport, &lines[map]);
                    if page.grid.caption > 0.0 {
                        Caption::new(view_data, map).paint(painter, viewport.screen, false);
                    }
                }
                let [_, columns] =
                    Viewport { screen: first, region: page.region }.in_sight(maps.shape());
                footnote(format!(
                    "x from {} to {}; each line has its own range",
                    columns.start,
                    columns.end - 1
                ));
            }
        }
    }

    pub(super) fn paint_tiles(
        &mut self,
        painter: &Painter,
        page: &Page,
        view_data: &ViewData,
        view: &View,
        palette: &Palette,
    ) {
        let (maps, source) = (view_data.drawn(), &view_data.source);
        let tiles_of =
            |maps: &Maps| page.tiles(|map| Some(Palette::tile(map, *maps.scales.get(map)?)));
        let value = (&maps.value, maps.image);
        match (view.mode, &view_data.rival) {
            (Mode::Rgb, _) => {
                let tile = TileRequest::Rgb(
                    rgb_maps(maps, view).map(|map| (map, maps.scales[map].ends())),
                );
                self.maps.paint(painter, value, page.region, &page.tiles(|_| Some(tile)), palette);
            }
            (Mode::Overlay, _) => {
                let (under, region) =
                    (source_tile(source, view.channel.unwrap_or(0)), page.region_of(source, maps));
                self.second.paint(
                    painter,
                    (&source.value, source.image),
                    region,
                    &page.tiles(|_| Some(under)),
                    palette,
                );
                let mut over = painter.clone();
                over.multiply_opacity(view.opacity.clamp(0.0, 1.0));
                if source.shape().c == 3 {
                    // The picture's own orange or blue could pass for a value. Green is nearest to its brightness.
                    let tiles = page.tiles(|_| Some(Palette::grey_tile(1, source.scales[1])));
                    self.grey.paint(&over, (&source.value, source.image), region, &tiles, palette);
                }
                // A veil of the colour that the map gives zero, against which its strong values stand out.
                for (map, viewport) in page.viewports() {
                    let Some(&scale) = maps.scales.get(map) else { continue };
                    over.rect_filled(
                        viewport.screen,
                        0,
                        palette.colour(0.0, scale).gamma_multiply(0.55),
                    );
                }
                self.maps.paint(
                    &over,
                    value,
                    page.region,
                    &tiles_of(maps),
                    &palette.clone().faded(),
                );
            }
            (Mode::Wipe, Some(rival)) => {
                self.maps.paint(painter, value, page.region, &tiles_of(maps), palette);
                let share = view.wipe.clamp(0.0, 1.0);
                let left = |rect: Rect| rect.split_left_right_at_fraction(share).0;
                let tiles: Vec<_> =
                    tiles_of(rival).into_iter().map(|(rect, tile)| (left(rect), tile)).collect();
                self.second.paint(
                    painter,
                    (&rival.value, rival.image),
                    left(page.region_of(rival, maps)),
                    &tiles,
                    palette,
                );
                for &tile in &page.grid.tiles {
                    painter.vline(
                        left(tile).right(),
                        tile.y_range(),
                        (3.0, Color32::from_black_alpha(140)),
                    );
                    painter.vline(left(tile).right(), tile.y_range(), (1.0, Color32::WHITE));
                }
            }
            _ => self.maps.paint(painter, value, page.region, &tiles_of(maps), palette),
        }
    }
}
