//! Painting on the input, to hide a part of it.

use egui::{Color32, PointerButton, Response, Ui, Vec2};

use crate::app::session::Command;
use crate::draw::display::Viewport;
use crate::math::tensor::Shape;
use crate::model::scene::Stroke;
use crate::ui::{ViewContext, icon, widgets};

pub(super) struct Brush {
    pub is_on: bool,
    /// As a share of the picture's shorter side on screen, so that zooming in makes it finer.
    radius: f32,
    is_down: bool,
}

impl Default for Brush {
    fn default() -> Self {
        Self { is_on: false, radius: 0.08, is_down: false }
    }
}

impl Brush {
    /// Its size and the way to clear the paint, while it is in hand.
    pub(super) fn controls(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        ui.spacing_mut().slider_width = 84.0;
        widgets::rail(ui, "Brush size", egui::Slider::new(&mut self.radius, 0.01..=0.25))
            .on_hover_text("Brush size");
        let has_paint = !cx.session.scene().hidden.is_empty();
        let clear = |ui: &mut Ui| widgets::icon_button(ui, icon::ERASE, "Clear the paint");
        if ui.add_enabled_ui(has_paint, clear).inner.clicked() {
            cx.send(Command::SetHidden(Vec::new()));
        }
    }

    pub(super) fn switch(&mut self, ui: &mut Ui) {
        self.is_on ^= widgets::icon_toggle(ui, icon::BRUSH, "Paint to hide", self.is_on).clicked();
    }

    /// A drag over `picture` is one stroke, and so one step of undo.
    pub(super) fn paint(
        &mut self,
        cx: &mut ViewContext,
        picture: &Response,
        viewport: Viewport,
        shape: Shape,
    ) {
        let is_held = picture.is_pointer_button_down_on()
            && picture.ctx.input(|input| input.pointer.primary_down());
        let goes_on = std::mem::replace(&mut self.is_down, is_held);
        let is_drawing = is_held || (!goes_on && picture.clicked_by(PointerButton::Primary));
        let Some(pointer) = picture.interact_pointer_pos().filter(|_| is_drawing) else { return };

        let size = Vec2::new(shape.w as f32, shape.h as f32);
        let length = |share: f32| (share * Stroke::WHOLE).round() as u16;
        let at = viewport.to_map(viewport.screen.clamp(pointer)).to_vec2() / size;
        let point = [at.y, at.x].map(length);
        // It covers at least the pixel that it is on.
        let pixels = (self.radius * viewport.region.size().min_elem()).max(0.75);
        let radius = length(pixels / size.min_elem()).max(1);

        let mut hidden = cx.session.scene().hidden.clone();
        match hidden.last_mut().filter(|_| goes_on) {
            Some(Stroke { points, radius }) => {
                let is_near = |last: &[u16; 2]| {
                    let [y, x] = [0, 1].map(|axis| f32::from(last[axis].abs_diff(point[axis])));
                    (Vec2::new(x, y) * size).length() <= f32::from(*radius) * size.min_elem() / 4.0
                };
                if points.last().is_some_and(is_near) {
                    return;
                }
                points.push(point);
            }
            None => hidden.push(Stroke { radius, points: vec![point] }),
        }
        if Stroke::count_points(&hidden) > Stroke::MAX_POINTS {
            return cx.complain("a scene holds no more paint than this: clear it, or undo some");
        }
        cx.send(Command::SetHidden(hidden));
    }

    pub(super) fn outline(&self, painter: &egui::Painter, picture: &Response) {
        let Some(pointer) = picture.hover_pos().filter(|_| self.is_on) else { return };
        let radius = self.radius * picture.rect.size().min_elem();
        painter.circle_stroke(pointer, radius, (3.0, Color32::from_black_alpha(170)));
        painter.circle_stroke(pointer, radius, (1.2, Color32::WHITE));
    }
}
