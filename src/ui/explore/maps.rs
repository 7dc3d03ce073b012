//! The sheet of maps, with zoom, pan, the cursor and, close up, the values.

use egui::{Rect, Response, Sense, Ui};

use super::{PrintedValues, navigate};
use crate::app::session::Command;
use crate::draw::display::{Page, Palette, Screen, Sheet, legend, theme};
use crate::math::tensor::{Index, Shape};
use crate::model::evaluation::{Mask, Portrait, ViewData};
use crate::model::scene::{Mode, View};
use crate::ui::shell::Action;
use crate::ui::{ViewContext, focus, widgets};

/// With more maps in sight than this, only the one under the pointer has the cursor drawn on it.
const MOST_CURSORS: usize = 64;

pub(crate) struct MapsView {
    sheet: Sheet,
    values: PrintedValues,
}

impl MapsView {
    pub(crate) fn new(screen: &Screen) -> Self {
        Self { sheet: Sheet::new(screen), values: PrintedValues::default() }
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let (_, area) = ui.allocate_space(ui.available_size());
        let response = ui
            .interact(area, focus::picture(), Sense::click_and_drag())
            .accessible_name("Maps grid");
        cx.steer(&response, view_data);
        let (shape, density) = (view_data.maps.shape(), ui.pixels_per_point());
        let page = Page::new(area, view_data, &cx.view, density);
        cx.chrome.columns = page.grid.columns;
        let under = |point| page.viewports().find(|(_, viewport)| viewport.screen.contains(point));

        let hovered = response.hover_pos().and_then(|pointer| Some((pointer, under(pointer)?)));
        let is_clicked = response.clicked_by(egui::PointerButton::Primary);
        // A pointer that happens to lie on the maps gives way to the keys.
        if let Some((pointer, (map, viewport))) =
            hovered.filter(|_| !response.has_focus() || is_clicked)
        {
            let [y, x] = viewport.pixel_at(pointer, shape);
            // On a mask of scores, the map in question is the one that is highest there.
            let map = match view_data.portrait.as_deref() {
                Some(Portrait::Mask(mask)) if shape.c > 1 => {
                    mask.classes[y * shape.w + x].map_or(map, |class| class as usize)
                }
                _ => map,
            };
            cx.cursor.point_at(Index::new(view_data.maps.image, map, y, x));
            if is_clicked {
                (cx.view.map, cx.view.pin) = (map, Some([y, x]));
                if let Some(Portrait::Classes(..)) = view_data.portrait.as_deref() {
                    // With a class already asked about, the layer stays.
                    cx.view.why.class = Some(map);
                    cx.send(Command::AskWhy(Some(map)));
                }
                response.surrender_focus();
            }
        } else if is_clicked {
            cx.view.pin = None;
        }
        let is_entered =
            response.has_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
        if is_entered || (response.double_clicked() && hovered.is_some()) {
            Action::Solo.perform(cx);
        }
        let grabbed = ui
            .input(|input| input.pointer.press_origin())
            .and_then(under)
            .filter(|_| response.dragged());
        match grabbed.zip(response.interact_pointer_pos()) {
            Some(((_, tile), pointer))
                if cx.view.mode == Mode::Wipe && cx.view.zoom.factor == 1.0 =>
            {
                cx.view.wipe = egui::remap_clamp(pointer.x, tile.screen.x_range(), 0.0..=1.0);
            }
            _ => navigate(
                &response,
                hovered.map_or(page.grid.tiles[0], |(_, (_, tile))| tile.screen),
                &mut cx.view.zoom,
                shape,
            ),
        }

        let page = Page::new(area, view_data, &cx.view, density);
        let (mut painter, view) = (ui.painter_at(area.expand(4.0)), &cx.view);
        if cx.session.is_stale() {
            painter.multiply_opacity(0.35);
        }
        self.sheet.paint(&painter, &page, view_data, view, Some(cx.explained(view_data).c));
        match view_data.portrait.as_deref() {
            Some(Portrait::Mask(mask)) => {
                let pointed = hovered.map(|(pointer, (_, tile))| tile.pixel_at(pointer, shape));
                explain_mask(ui, &response, page.bar, mask, pointed.map(|[y, x]| y * shape.w + x));
            }
            // A row has no pixels to mark.
            Some(Portrait::Classes(..)) => {
                return paint_selection(&painter, &page, view.map.min(shape.c - 1));
            }
            _ => {}
        }
        if matches!(view.mode, Mode::Maps | Mode::Difference) && view_data.portrait.is_none() {
            let (maps, palette) = (view_data.drawn(), Palette::new(view, ui.ctx()));
            let colour = |value, scale| palette.colour(value, scale);
            self.values.paint(
                &painter,
                cx,
                (view_data.serial, &maps.value, maps.image),
                &page.viewports().collect::<Vec<_>>(),
                |map| maps.scales[map],
                colour,
            );
        }
        paint_marks(&painter, &page, view, cx.marked(view_data), shape);
    }
}

/// Gives its legend to screen readers, and names the class of the `pointed` pixel.
fn explain_mask(ui: &Ui, picture: &Response, bar: Rect, mask: &Mask, pointed: Option<usize>) {
    let entries: Vec<_> = legend(mask).into_iter().map(|entry| entry.text).collect();
    ui.interact(bar, picture.id.with("legend"), Sense::hover())
        .accessible_name(format!("Legend: {}", entries.join(", ")));
    let class = pointed.and_then(|pixel| mask.classes[pixel]);
    if let Some(region) = mask.regions.iter().find(|region| Some(region.class) == class) {
        picture.clone().on_hover_text_at_pointer(&region.name);
    }
}

fn paint_selection(painter: &egui::Painter, page: &Page, selected: usize) {
    let tile = page.viewports().find(|&(map, _)| map == selected && page.maps.len() > 1);
    if let Some((_, tile)) = tile {
        let edge = (2.0, theme::colours(painter.ctx()).accent);
        painter.rect_stroke(tile.screen.expand(1.0), 2, edge, egui::StrokeKind::Outside);
    }
}

fn paint_marks(
    painter: &egui::Painter,
    page: &Page,
    view: &View,
    cursor: Option<Index>,
    shape: Shape,
) {
    paint_selection(painter, page, view.map.min(shape.c - 1));
    for (map, viewport) in page.viewports() {
        let is_selected = map == view.map.min(shape.c - 1);
        let cursor = cursor.filter(|at| at.c == map || page.maps.len() <= MOST_CURSORS);
        if !is_selected && cursor.is_none() {
            continue;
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
        if let Some(at) = cursor {
            widgets::outline(
                &inside,
                viewport.pixel(at.y as isize, at.x as isize),
                theme::DARK.output,
                7.0,
            );
        }
    }
}
