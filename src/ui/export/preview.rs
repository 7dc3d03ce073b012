//! The figure as its file will be, drawn small on another thread.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use egui::{
    Color32, ColorImage, Pos2, Rect, Sense, TextureHandle, TextureOptions, Theme, Ui, Vec2, vec2,
};
use image::RgbaImage;

use super::choices::Choices;
use super::offers::Held;
use crate::draw::display::theme;
use crate::draw::export::{Canvas, Style};
use crate::ui::query::Query;
use crate::ui::{ViewContext, widgets};

pub(super) const SIZE: Vec2 = vec2(664.0, 420.0);
const PADDING: f32 = 12.0;

type Drawn = Result<(Style, TextureHandle), String>;

#[derive(Default)]
pub(super) struct Preview {
    /// Only the query's thread locks it.
    canvas: Arc<Mutex<Option<Canvas>>>,
    query: Query<(u64, Choices, Theme), Drawn>,
    shown: Option<Drawn>,
}

impl Preview {
    /// Gives the figure's style, once the preview is of this very figure and these choices.
    pub(super) fn follow(
        &mut self,
        cx: &ViewContext,
        held: Option<&Held>,
        choices: &Choices,
    ) -> Option<Style> {
        let (held, choices, ctx) = (held?, *choices, cx.ctx.clone());
        let (canvas, gpu, subject) =
            (self.canvas.clone(), cx.screen.gpu.clone(), held.subject.clone());
        let theme = choices.theme(&ctx);
        let draw = move || -> Result<_> {
            let style = choices.style(&*subject, theme);
            style.check(choices.format)?;
            let scale = (ctx.pixels_per_point() * fitted(style.size()).x / style.size().x).min(1.0);
            let mut canvas = canvas.lock().unwrap_or_else(PoisonError::into_inner);
            let canvas = canvas.get_or_insert_with(|| Canvas::new(gpu, theme));
            let picture = for_egui(&canvas.preview(&*subject, &style, scale)?);
            Ok((style, ctx.load_texture("preview", picture, TextureOptions::LINEAR)))
        };
        let draw = move || draw().map_err(|error| widgets::sentence(format_args!("{error:#}.")));
        let key = (held.taken, choices, theme);
        let (answered, drawn) = self.query.get(&cx.ctx, key, draw)?;
        self.shown = Some(drawn.clone());
        drawn.as_ref().ok().filter(|_| *answered == key).map(|(style, _)| *style)
    }

    pub(super) fn pixels(&self) -> Option<[usize; 2]> {
        Some(self.shown.as_ref()?.as_ref().ok()?.0.pixels)
    }

    pub(super) fn forget(&mut self) {
        self.query.forget();
        self.shown = None;
    }

    /// `lack` says why there is no figure.
    pub(super) fn show(&self, ui: &mut Ui, lack: Option<&str>, is_current: bool) {
        let (area, response) = ui.allocate_exact_size(SIZE, Sense::hover());
        let (mut painter, colours) = (ui.painter_at(area), theme::colours(ui.ctx()));
        painter.rect_filled(area, 6, colours.control);
        let (text, colour) = match (lack, &self.shown) {
            (Some(problem), _) => (problem, colours.bad),
            (None, Some(Err(problem))) => (problem.as_str(), colours.bad),
            (None, None) => ("Drawing the figure…", colours.weak),
            (None, Some(Ok((style, texture)))) => {
                let age = ui.ctx().animate_bool_with_time(response.id, !is_current, 0.5);
                painter.multiply_opacity(1.0 - 0.7 * age * age);
                let rect = Rect::from_center_size(area.center(), fitted(style.size()));
                if style.is_transparent {
                    paint_chequers(&painter.with_clip_rect(rect), style.theme);
                }
                let whole = Rect::from_min_size(Pos2::ZERO, Vec2::splat(1.0));
                painter.image(texture.id(), rect, whole, Color32::WHITE);
                let [width, height] = style.pixels;
                response.accessible_name(format!("Preview, {width}×{height}"));
                return;
            }
        };
        let label = egui::Label::new(egui::RichText::new(text).color(colour));
        ui.place(area.shrink(60.0), label);
    }
}

pub(super) fn for_egui(picture: &RgbaImage) -> ColorImage {
    ColorImage::from_rgba_unmultiplied(
        [picture.width() as usize, picture.height() as usize],
        picture,
    )
}

fn fitted(size: Vec2) -> Vec2 {
    (size * ((SIZE - Vec2::splat(2.0 * PADDING)) / size).min_elem()).round().max(Vec2::splat(1.0))
}

/// In shades on which the theme's ink reads.
fn paint_chequers(painter: &egui::Painter, theme: Theme) {
    const SIDE: f32 = 10.0;
    let shades = if theme == Theme::Dark { [30, 48] } else { [255, 228] };
    let rect = painter.clip_rect();
    let [columns, rows] =
        [rect.width(), rect.height()].map(|length| (length / SIDE).ceil() as usize);
    let mut mesh = egui::Mesh::default();
    for (y, x) in (0..rows).flat_map(|y| (0..columns).map(move |x| (y, x))) {
        let square =
            Rect::from_min_size(rect.min + SIDE * vec2(x as f32, y as f32), Vec2::splat(SIDE));
        mesh.add_colored_rect(square, Color32::from_gray(shades[(x + y) % 2]));
    }
    painter.add(mesh);
}
