//! The sheet of maps, with zoom, pan, the cursor and, close up, the values.

use std::ops::Range;
use std::sync::Arc;

use egui::{Rect, Response, Sense, Ui};

use crate::display::{Cells, Page, Palette, Screen, Sheet, Viewport, number, theme};
use crate::engine::Value;
use crate::gpu::GpuError;
use crate::scene::{Mode, View, Zoom};
use crate::showing::{Scale, Showing};
use crate::tensor::{Index, Shape};
use crate::ui::query::Query;
use crate::ui::shell::Action;
use crate::ui::{Session, widgets};

/// With more maps in sight than this, only the one under the pointer has the cursor drawn on it.
const MOST_CURSORS: usize = 64;

pub struct MapsView {
    sheet: Sheet,
    values: PrintedValues,
}

/// Writes each pixel's number on it, where pixels are large enough.
#[derive(Default)]
pub struct PrintedValues(Query<(u64, Vec<Index>), Result<Vec<f32>, GpuError>>);

impl MapsView {
    pub fn new(screen: &Screen) -> Self {
        Self { sheet: Sheet::new(screen), values: PrintedValues::default() }
    }

    pub fn show(&mut self, ui: &mut Ui, session: &mut Session, showing: &Showing) {
        let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        let response = response.accessible_name("Maps grid");
        let (shape, density) = (showing.maps.shape(), ui.pixels_per_point());
        let page = Page::new(area, showing, &session.view, density);
        let under = |point| page.viewports().find(|(_, viewport)| viewport.screen.contains(point));

        let hovered = response.hover_pos().and_then(|pointer| Some((pointer, under(pointer)?)));
        if let Some((pointer, (map, viewport))) = hovered {
            let [y, x] = viewport.pixel_at(pointer, shape);
            session.cursor.point_at(Index::new(showing.maps.image, map, y, x));
            if response.clicked() {
                (session.view.map, session.view.pin) = (map, Some([y, x]));
            }
            if response.double_clicked() {
                Action::Solo.perform(session);
            }
        } else if response.clicked() {
            session.view.pin = None;
        }
        let grabbed = ui
            .input(|input| input.pointer.press_origin())
            .and_then(under)
            .filter(|_| response.dragged());
        match grabbed.zip(response.interact_pointer_pos()) {
            Some(((_, tile), pointer))
                if session.view.mode == Mode::Wipe && session.view.zoom.factor == 1.0 =>
            {
                session.view.wipe = egui::remap_clamp(pointer.x, tile.screen.x_range(), 0.0..=1.0);
            }
            _ => navigate(
                &response,
                hovered.map_or(page.grid.tiles[0], |(_, (_, tile))| tile.screen),
                &mut session.view.zoom,
                shape,
            ),
        }

        let page = Page::new(area, showing, &session.view, density);
        let (mut painter, view) = (ui.painter_at(area.expand(4.0)), &session.view);
        if session.is_stale() {
            painter.multiply_opacity(0.35);
        }
        self.sheet.paint(&painter, &page, showing, view, Some(session.explained(showing).c));
        if view.mode == Mode::Maps {
            let (maps, palette) = (&showing.maps, Palette::new(view, ui.ctx()));
            let colour = |value, scale| palette.colour(value, scale);
            self.values.paint(
                &painter,
                session,
                (showing.serial, &maps.value, maps.image),
                &page.viewports().collect::<Vec<_>>(),
                |map| maps.scales[map],
                colour,
            );
        }
        paint_marks(&painter, &page, view, session.marked(showing), shape);
    }
}

/// The wheel or a pinch zooms about the pointer, and a drag pans. `tile` shows the region in sight.
pub fn navigate(response: &Response, tile: Rect, zoom: &mut Zoom, shape: Shape) {
    let side = shape.h.max(shape.w);
    if let Some(pointer) = response.hover_pos() {
        let by = wheel_zoom(&response.ctx);
        let anchor =
            ((pointer - tile.min) / tile.size()).clamp(egui::Vec2::ZERO, egui::Vec2::splat(1.0));
        if by != 1.0 {
            *zoom = zoom.clamped(side).magnified(by, anchor.into(), side);
        }
    }
    if response.dragged() {
        let (old, moved) = (zoom.clamped(side), response.drag_delta() / tile.size());
        *zoom =
            Zoom { centre: [0, 1].map(|axis| old.centre[axis] - moved[axis] / old.factor), ..old }
                .clamped(side);
    }
}

/// How much the wheel or a pinch magnifies in this frame. Nothing else then scrolls.
pub fn wheel_zoom(ctx: &egui::Context) -> f32 {
    ctx.input_mut(|input| {
        input.zoom_delta() * (std::mem::take(&mut input.smooth_scroll_delta).y / 130.0).exp()
    })
}

fn paint_marks(
    painter: &egui::Painter,
    page: &Page,
    view: &View,
    cursor: Option<Index>,
    shape: Shape,
) {
    let colours = theme::colours(painter.ctx());
    for (map, viewport) in page.viewports() {
        let is_selected = map == view.map.min(shape.c - 1);
        if is_selected && page.maps.len() > 1 {
            painter.rect_stroke(
                viewport.screen.expand(1.0),
                2,
                (2.0, colours.accent),
                egui::StrokeKind::Outside,
            );
        }
        let inside = painter.with_clip_rect(viewport.screen.expand(2.0));
        if let Some([y, x]) = view.pin.filter(|_| is_selected) {
            widgets::outline(
                &inside,
                viewport.pixel(y as isize, x as isize),
                egui::Color32::WHITE,
                7.0,
            );
        }
        if let Some(at) = cursor.filter(|at| at.c == map || page.maps.len() <= MOST_CURSORS) {
            widgets::outline(
                &inside,
                viewport.pixel(at.y as isize, at.x as isize),
                theme::DARK.output,
                7.0,
            );
        }
    }
}

impl PrintedValues {
    /// `tiles` are channels of `value` with their viewports, all of one region. `scale` is a channel's.
    pub fn paint(
        &mut self,
        painter: &egui::Painter,
        session: &Session,
        (serial, value, image): (u64, &Arc<Value>, usize),
        tiles: &[(usize, Viewport)],
        scale: impl Fn(usize) -> Scale,
        colour: impl Fn(f32, Scale) -> egui::Color32,
    ) {
        let Some((_, first)) =
            tiles.first().filter(|(_, tile)| Cells::is_legible(tile.pixel_size()))
        else {
            return;
        };
        let [rows, columns]: [Range<usize>; 2] = first.in_sight(value.shape());
        let pixels = || rows.clone().flat_map(|y| columns.clone().map(move |x| (y, x)));
        let wanted: Vec<_> = tiles
            .iter()
            .flat_map(|&(c, _)| pixels().map(move |(y, x)| Index::new(image, c, y, x)))
            .collect();
        let (gpu, value, indices) = (session.screen.gpu.clone(), value.clone(), wanted.clone());
        let read = move || gpu.scoped(|| value.pick(&gpu, &indices));
        let Some(((_, indices), Ok(values))) = self.0.get(painter.ctx(), (serial, wanted), read)
        else {
            return;
        };
        for (run, values) in indices.chunk_by(|a, b| a.c == b.c).scan(0, |start, run| {
            *start += run.len();
            Some((run, &values[*start - run.len()..]))
        }) {
            let Some((c, tile)) = tiles.iter().find(|(c, _)| *c == run[0].c) else { continue };
            let inside = painter.with_clip_rect(tile.screen);
            for (at, &value) in run.iter().zip(values) {
                // What rounding leaves of a sum that cancels would fill a flat area with noise.
                let is_residue = value != 0.0 && value.abs() < 5e-7 * scale(*c).high;
                let text =
                    |width| if is_residue { "≈0".into() } else { number::fitted(value, width) };
                Cells::write_with(
                    &inside,
                    tile.pixel(at.y as isize, at.x as isize),
                    colour(value, scale(*c)),
                    text,
                );
            }
        }
    }
}
