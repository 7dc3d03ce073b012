//! Expected, got and their difference, one map at a time, with where the errors lie.

use egui::{Align2, DragValue, Key, Rect, Response, Sense, Ui, vec2};

use super::tiles::{Tiles, exactly};
use super::{keys, profiles};
use crate::compute::gpu::GpuError;
use crate::debug::compared::{Compared, Measured, Numbered, Scales};
use crate::diagnose::Errors;
use crate::draw::display::{ColourBar, Grid, Palette, Screen, Viewport, paint_colour_bar, theme};
use crate::math::layout::Addressing;
use crate::math::tensor::{Index, Shape};
use crate::model::evaluation::ViewData;
use crate::model::scene::Zoom;
use crate::ui::explore::navigate;
use crate::ui::export::FigureStart;
use crate::ui::query::Query;
use crate::ui::shell::Action;
use crate::ui::{ViewContext, focus, widgets};

/// The pixels in sight after a jump: few enough for their numbers.
const CLOSE_UP: f32 = 7.0;

/// What is known of the tensors besides their values.
#[derive(Clone, Copy, Default)]
pub(super) struct Notes<'a> {
    pub titles: [&'a str; 2],
    pub errors: Option<&'a Errors>,
    /// Whether the first tensor is what a fault gives, which leaves none of the `errors`.
    pub is_explained: bool,
    /// Whether the `errors` are differences that rounding explains.
    pub is_rounding: bool,
    /// Where `got` lies in its dump, the byte at which it starts, and the bytes of an element.
    pub memory: Option<(&'a Addressing, [usize; 2])>,
}

pub(super) struct ComparisonView {
    tiles: [Tiles; 3],
    scales: Query<(u64, usize), Result<Vec<Measured>, GpuError>>,
    values: Query<(u64, Index), Result<Vec<f32>, GpuError>>,
    /// The colours of the map in sight, held steady on video, and the tensor and map they are of.
    steady: Option<(u64, usize, Scales)>,
    zoom: Zoom,
    /// These stand in for the one cursor when the tensors are not of the layer's shape.
    selected: Index,
    hovered: Option<Index>,
}

impl ComparisonView {
    /// Before it is shown other tensors than a next frame of the same ones.
    pub(super) fn forget_values(&mut self) {
        self.values.forget();
    }

    pub(super) fn new(screen: &Screen) -> Self {
        let (scales, values, steady, zoom, selected, hovered) = Default::default();
        let tiles = std::array::from_fn(|_| Tiles::new(screen));
        Self { tiles, scales, values, steady, zoom, selected, hovered }
    }

    /// Turns to where new errors show best: a map that has some, close up if they are few.
    pub(super) fn turn_to(&mut self, cx: &mut ViewContext, view_data: &ViewData, errors: &Errors) {
        self.zoom = Zoom::default();
        let (shape, at) = (errors.shape, self.spot(cx, view_data, errors.shape));
        let Some(largest) = errors.largest else { return };
        let (tally, most) = (errors.by_channel[at.c], errors.by_channel[largest.at.c]);
        let is_good_map = tally.wrong * 2 >= most.wrong && errors.by_image[at.n].wrong > 0;
        let is_sparse = most.wrong * 30 < shape.area() * shape.n && shape.h.max(shape.w) > 48;
        if is_sparse {
            self.jump(cx, view_data, (largest.at, shape), 24.0);
        } else if !is_good_map {
            let pin = cx.view.pin;
            self.select(cx, view_data, (largest.at, shape));
            cx.view.pin = pin;
        }
    }

    /// `extra` adds controls to the toolbar.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        (compared, notes): (&Compared, Notes),
        extra: impl FnOnce(&mut Ui),
    ) {
        let shape = compared.shape();
        let at = self.spot(cx, view_data, shape);
        let hovered = self.hovered.take();
        ui.horizontal(|ui| {
            self.toolbar(ui, cx, view_data, (at, shape), notes);
            widgets::flush_right(ui, |ui| {
                extra(ui);
                if let Some(by) = keys::zoom(ui, cx) {
                    self.zoom_to((at, shape), self.zoom.factor * by);
                }
            });
        });
        let below = 2.0 * widgets::ROW_HEIGHT + 10.0;
        let below = below + if compared.tensors().len() > 1 { profiles::HEIGHT + 5.0 } else { 0.0 };
        let size = (ui.available_size() - vec2(0.0, below)).max(vec2(60.0, 60.0));
        let (_, area) = ui.allocate_space(size);
        let response = ui
            .interact(area, focus::picture(), Sense::click_and_drag())
            .accessible_name("Comparison");
        self.steer(cx, view_data, &response, (at, shape));
        let grid =
            Grid::fit(area, compared.tensors().len(), Grid::aspect(shape), ui.pixels_per_point());
        let under = |point| grid.tiles.iter().copied().find(|tile| tile.contains(point));
        let pointed = response.hover_pos().and_then(|pointer| Some((pointer, under(pointer)?)));
        navigate(&response, pointed.map_or(grid.tiles[0], |(_, tile)| tile), &mut self.zoom, shape);
        let region = Viewport::region(self.zoom.clamped(shape.h.max(shape.w)), shape);
        let is_clicked = response.clicked_by(egui::PointerButton::Primary);
        if let Some((pointer, screen)) = pointed.filter(|_| is_clicked || !response.has_focus()) {
            let [y, x] = Viewport { screen, region }.pixel_at(pointer, shape);
            let at = *self.hovered.insert(Index { y, x, ..at });
            if shape == view_data.maps.shape() {
                cx.cursor.point_at(at);
            }
            if is_clicked {
                self.select(cx, view_data, (at, shape));
                response.surrender_focus();
            }
        }
        if hovered != self.hovered {
            ui.ctx().request_repaint();
        }

        let start = FigureStart::here(ui);
        let scales = self.scales(cx, compared, at);
        let titles = [notes.titles[0], notes.titles[1], "Difference"];
        let (painter, colours) = (ui.painter_at(area.expand(3.0)), theme::colours(ui.ctx()));
        for (i, (tensor, &screen)) in compared.tensors().iter().zip(&grid.tiles).enumerate() {
            let (tile, corner) = (Viewport { screen, region }, screen.left_top() - vec2(0.0, 3.0));
            let caption = painter.with_clip_rect(screen.expand2(vec2(0.0, Grid::CAPTION)));
            caption.text(corner, Align2::LEFT_BOTTOM, titles[i], theme::strong(12.0), colours.text);
            let Some((scales, _)) = scales else { continue };
            self.tiles[i].paint(&painter, cx, (tensor, at.n), &[(at.c, tile)], scales[i / 2]);
            painter.rect_stroke(screen, 0, (1.0, colours.line), egui::StrokeKind::Outside);
            let (inside, pixel) = (
                painter.with_clip_rect(screen.expand(2.0)),
                tile.pixel(at.y as isize, at.x as isize),
            );
            widgets::outline(&inside, pixel, theme::DARK.output, 7.0);
        }

        self.readout(ui, cx, (compared, notes), at);
        let (bar, _) =
            ui.allocate_exact_size(vec2(ui.available_width(), widgets::ROW_HEIGHT), Sense::hover());
        paint_bars(ui, cx, bar, scales, compared.tensors().len() > 1);
        let picked = notes.errors.filter(|errors| errors.shape == shape).and_then(|errors| {
            match errors.total.wrong == 0 || notes.is_explained {
                true => profiles::none(ui),
                false => profiles::show(ui, errors, at, notes.is_rounding),
            }
        });
        if let Some(at) = picked {
            self.select(cx, view_data, (at, shape));
        }
        cx.offer_figure("Comparison", start);
    }

    fn toolbar(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        (at, shape): (Index, Shape),
        notes: Notes,
    ) {
        let mut chosen = at;
        for (name, value, count) in
            [("Image", &mut chosen.n, shape.n), ("Map", &mut chosen.c, shape.c)]
        {
            if count > 1 {
                ui.weak(name);
                let field = DragValue::new(value).range(0..=count - 1).speed(0.05);
                ui.add(field).accessible_name(format!("{name} compared"));
            }
        }
        if chosen != at {
            self.select(cx, view_data, (chosen, shape));
        }
        let errors = notes.errors.filter(|errors| errors.shape == shape);
        let largest = if notes.is_rounding { "Largest difference" } else { "Largest error" };
        for (name, error) in [
            ("First error", errors.and_then(|e| e.first).filter(|_| !notes.is_rounding)),
            (largest, errors.and_then(|e| e.largest)),
        ] {
            if let Some(error) = error
                && ui.button(name).on_hover_text(error.to_string()).clicked()
            {
                self.jump(cx, view_data, (error.at, shape), CLOSE_UP);
            }
        }
    }

    /// Keys turn the maps, and on a `picture` that has the focus, arrows move the selected pixel.
    fn steer(
        &mut self,
        cx: &mut ViewContext,
        view_data: &ViewData,
        picture: &Response,
        (at, shape): (Index, Shape),
    ) {
        let turns = |key, action| {
            let is_paged = picture.has_focus() && picture.ctx.input(|input| input.key_pressed(key));
            usize::from(is_paged || keys::is_pressed(cx, action))
        };
        let (back, on) =
            (turns(Key::PageUp, Action::PreviousMap), turns(Key::PageDown, Action::NextMap));
        let [down, right] = focus::arrows(picture).unwrap_or_default();
        let [y, x] = [(at.y, down, shape.h), (at.x, right, shape.w)]
            .map(|(at, by, len)| at.saturating_add_signed(by).min(len - 1));
        let moved = Index { c: (at.c + shape.c + on - back) % shape.c, y, x, ..at };
        if moved != at {
            self.select(cx, view_data, (moved, shape));
            let middle = egui::pos2(x as f32 + 0.5, y as f32 + 0.5);
            if !Viewport::region(self.zoom, shape).contains(middle) {
                self.zoom_to((moved, shape), self.zoom.factor);
            }
            cx.ctx.request_repaint();
        }
    }

    fn readout(
        &mut self,
        ui: &mut Ui,
        cx: &ViewContext,
        (compared, notes): (&Compared, Notes),
        at: Index,
    ) {
        let (gpu, tensors) = (cx.screen.gpu.clone(), compared.tensors().to_vec());
        let read = move || {
            let pick = |tensor: &Numbered| Ok(tensor.value.pick(&gpu, &[at])?[0]);
            gpu.scoped(|| tensors.iter().map(pick).collect())
        };
        let mut text = at.to_string();
        if let Some((_, Ok(values))) = self
            .values
            .get(ui.ctx(), (compared.tensors()[0].serial, at), read)
            .filter(|(key, _)| key.1 == at)
        {
            let names =
                if values.len() == 1 { ["value"; 3] } else { ["expected", "got", "difference"] };
            names
                .iter()
                .zip(values)
                .for_each(|(name, &value)| text += &format!("    {name} {}", exactly(value)));
        }
        if let Some((memory, [start, bytes])) = notes.memory {
            text += &format!("    byte {:#x}", start + memory.address(at) * bytes);
        }
        ui.vertical_centered(|ui| ui.add(egui::Label::new(text).truncate()));
    }

    fn scales(&mut self, cx: &ViewContext, compared: &Compared, at: Index) -> Option<Measured> {
        let (gpu, owned) = (cx.screen.gpu.clone(), compared.clone());
        let measure = move || gpu.scoped(|| owned.scales(&gpu, at.n));
        let ((serial, _), scales) =
            self.scales.get(&cx.ctx, (compared.tensors()[0].serial, at.n), measure)?;
        let (target, extents) = *scales.as_ref().ok()?.get(at.c)?;
        let scales = match self
            .steady
            .filter(|&(_, map, _)| map == at.c && cx.session.input().is_moving())
        {
            Some((of, _, old)) if of == *serial => old,
            Some((.., old)) => [0, 1].map(|i| old[i].glided(target[i])),
            None => target,
        };
        Some((self.steady.insert((*serial, at.c, scales)).2, extents))
    }

    fn spot(&self, cx: &ViewContext, view_data: &ViewData, shape: Shape) -> Index {
        let Index { n, c, y, x } = match shape == view_data.maps.shape() {
            true => cx.explained(view_data),
            false => self.hovered.unwrap_or(self.selected),
        };
        Index::new(n.min(shape.n - 1), c.min(shape.c - 1), y.min(shape.h - 1), x.min(shape.w - 1))
    }

    fn select(&mut self, cx: &mut ViewContext, view_data: &ViewData, (at, shape): (Index, Shape)) {
        self.selected = at;
        if shape == view_data.maps.shape() {
            let view = &mut cx.view;
            (view.image, view.map, view.pin) = (at.n, at.c, Some([at.y, at.x]));
        }
    }

    fn jump(
        &mut self,
        cx: &mut ViewContext,
        view_data: &ViewData,
        (at, shape): (Index, Shape),
        pixels: f32,
    ) {
        self.select(cx, view_data, (at, shape));
        self.zoom_to((at, shape), shape.w as f32 / pixels);
    }

    fn zoom_to(&mut self, (at, shape): (Index, Shape), factor: f32) {
        let centre = [(at.x as f32 + 0.5) / shape.w as f32, (at.y as f32 + 0.5) / shape.h as f32];
        self.zoom = Zoom { factor, centre }.clamped(shape.h.max(shape.w));
    }
}

fn paint_bars(
    ui: &Ui,
    cx: &ViewContext,
    area: Rect,
    measured: Option<Measured>,
    has_difference: bool,
) {
    let Some((scales, extents)) = measured else { return };
    let titles = if area.width() < 860.0 { ["", "Diff."] } else { ["Values", "Difference"] };
    let bar = |i: usize| ColourBar::new(titles[i], scales[i], extents[i]);
    let bars: Vec<_> = (0..=usize::from(has_difference)).map(bar).collect();
    paint_colour_bar(ui.painter(), area, &Palette::new(&cx.view, ui.ctx()), &bars, true);
}
