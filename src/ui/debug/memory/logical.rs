//! The tensor that a buffer holds, as maps.

use std::sync::Arc;

use egui::{Sense, Ui, vec2};

use super::cards::{MOST_OUTLINES, link_colour, paint_outlines};
use crate::compute::engine::{EngineError, FlatId, Value};
use crate::compute::gpu::Gpu;
use crate::debug::compared::Numbered;
use crate::debug::memory::Subject;
use crate::draw::display::{Grid, Screen, Viewport, number, theme};
use crate::math::layout::Addressing;
use crate::math::tensor::{Index, Shape, Tensor};
use crate::model::evaluation::Scale;
use crate::model::scene::Zoom;
use crate::ui::debug::tiles::Tiles;
use crate::ui::explore::navigate;
use crate::ui::query::Query;
use crate::ui::{ViewContext, focus, icon, widgets};

const PAGE: usize = 36;

pub(super) struct Logical {
    unpacked: Query<(FlatId, Addressing), Result<Numbered, EngineError>>,
    tiles: Tiles,
    pub zoom: Zoom,
    /// The image and the page of maps in sight, and the element that they were turned to.
    page: (usize, usize),
    followed: Option<Index>,
}

impl Logical {
    pub(super) fn new(screen: &Screen) -> Self {
        let (unpacked, zoom, page, followed) = Default::default();
        Self { unpacked, tiles: Tiles::new(screen), zoom, page, followed }
    }

    /// Gives the element under the pointer, and whether it was clicked.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &ViewContext,
        (subject, scale): (&Subject, Scale),
        (linked, focus): (&[Index], Option<Index>),
        height: f32,
    ) -> Option<(Index, bool)> {
        // Filters are shown all together, as the maps of one image.
        let (own, is_per_filter) = (subject.memory.shape(), subject.is_per_filter());
        let shape = if is_per_filter { Shape { n: 1, c: own.n * own.c, ..own } } else { own };
        let shown = |at: Index| shape.index(own.offset(at));
        if let Some(at) = focus.filter(|_| self.followed != focus).map(shown) {
            (self.page, self.followed) = ((at.n, at.c / PAGE), focus);
        }
        self.header(ui, own, shape);
        let (image, first) = (self.page.0, self.page.1 * PAGE);

        let (area, response) =
            ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::click_and_drag());
        let response = response.accessible_name("Logical view");
        let grid = Grid::fit(
            area.shrink(1.0),
            PAGE.min(shape.c - first),
            Grid::aspect(shape),
            ui.pixels_per_point(),
        );
        let under = |point| grid.tiles.iter().position(|tile| tile.contains(point));
        let hovered = response.hover_pos().and_then(|pointer| Some((pointer, under(pointer)?)));
        navigate(&response, grid.tiles[hovered.map_or(0, |(_, i)| i)], &mut self.zoom, shape);
        let region = Viewport::region(self.zoom.clamped(shape.h.max(shape.w)), shape);
        let tiles: Vec<_> =
            (first..).zip(grid.tiles.iter().map(|&screen| Viewport { screen, region })).collect();

        let (painter, colours) = (ui.painter_at(area.expand(3.0)), theme::colours(ui.ctx()));
        let (gpu, owned) = (cx.screen.gpu.clone(), subject.clone());
        let work = move || gpu.scoped(|| unpack(&gpu, &owned, shape)).map(Numbered::from);
        match self.unpacked.get(ui.ctx(), (subject.flat.id(), subject.memory.clone()), work) {
            Some((_, Ok(tensor))) if tensor.value.shape() == shape => {
                self.tiles.paint(&painter, cx, (tensor, image), &tiles, scale);
            }
            Some((_, Err(error))) => {
                let text = widgets::sentence(error);
                let galley = painter.layout(text, theme::regular(12.5), colours.bad, area.width());
                painter.galley(area.min, galley, colours.bad);
                return None;
            }
            _ => {}
        }
        for &(c, tile) in &tiles {
            painter.rect_stroke(
                tile.screen,
                0,
                (1.0, colours.weak.gamma_multiply(0.5)),
                egui::StrokeKind::Outside,
            );
            if grid.caption > 0.0 {
                let caption = match is_per_filter {
                    true if own.c > 1 => format!("o {} · c {}", c / own.c, c % own.c),
                    true => format!("o {c}"),
                    false => subject.channel_name(c),
                };
                let caption = painter.layout_no_wrap(caption, theme::regular(10.5), colours.weak);
                if caption.size().x <= tile.screen.width() + Grid::GAP {
                    let corner = tile.screen.left_top() - vec2(0.0, 2.0 + caption.size().y);
                    painter.galley(corner, caption, colours.weak);
                }
            }
            let cell = |at: &Index| {
                let at = Some(shown(*at)).filter(|at| (at.n, at.c) == (image, c))?;
                Some(tile.pixel(at.y as isize, at.x as isize))
            };
            let inside = painter.with_clip_rect(tile.screen.expand(2.0));
            let cells = linked.iter().filter_map(cell).take(MOST_OUTLINES);
            paint_outlines(&inside, cells, link_colour(subject));
            paint_outlines(&inside, focus.iter().filter_map(cell), egui::Color32::WHITE);
        }

        if let Some([down, right]) = focus::arrows(&response) {
            let at = focus.unwrap_or_default();
            let [y, x] = [(at.y, down, own.h), (at.x, right, own.w)]
                .map(|(at, by, len)| at.saturating_add_signed(by).min(len - 1));
            return Some((Index { y, x, ..at }, true));
        }
        let (pointer, (c, tile)) = hovered.map(|(pointer, i)| (pointer, tiles[i]))?;
        let [y, x] = tile.pixel_at(pointer, shape);
        Some((own.index(shape.offset(Index::new(image, c, y, x))), response.clicked()))
    }

    fn header(&mut self, ui: &mut Ui, own: Shape, shape: Shape) {
        let pages = shape.c.div_ceil(PAGE);
        let count = shape.n * pages;
        let mut at = (self.page.0 * pages + self.page.1).min(count - 1);
        ui.horizontal(|ui| {
            widgets::heading(ui, "As a tensor");
            widgets::note(ui, number::shape(own));
            if count > 1 {
                widgets::trailing(ui, |ui| {
                    ui.spacing_mut().item_spacing.x = 2.0;
                    at += usize::from(widgets::icon_button(ui, icon::RIGHT, "Next maps").clicked());
                    widgets::note(ui, format!("{} of {count}", at % count + 1));
                    let is_back = widgets::icon_button(ui, icon::LEFT, "Previous maps").clicked();
                    at = (at + count - usize::from(is_back)) % count;
                });
            }
        });
        self.page = (at / pages, at % pages);
    }
}

fn unpack(gpu: &Gpu, subject: &Subject, shape: Shape) -> Result<Arc<Value>, EngineError> {
    let value = subject.flat.unpack(gpu, &subject.memory)?;
    if value.shape() == shape {
        return Ok(value);
    }
    Value::of(gpu, Tensor::new(shape, value.read(gpu)?.into_values()))
}
