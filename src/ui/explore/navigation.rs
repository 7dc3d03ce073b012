//! Moving about the maps: zoom, pan, the selected map and the pinned pixel.

use egui::{Rect, Response, Vec2};

use crate::draw::display::{Page, Viewport};
use crate::math::tensor::Shape;
use crate::model::evaluation::ViewData;
use crate::model::scene::Zoom;
use crate::ui::{ViewContext, focus};

/// The wheel or a pinch zooms about the pointer, and a drag pans. `tile` shows the region in sight.
pub(crate) fn navigate(response: &Response, tile: Rect, zoom: &mut Zoom, shape: Shape) {
    let side = shape.h.max(shape.w);
    if let Some(pointer) = response.hover_pos() {
        let by = wheel_zoom(&response.ctx);
        let anchor = ((pointer - tile.min) / tile.size()).clamp(Vec2::ZERO, Vec2::splat(1.0));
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
pub(crate) fn wheel_zoom(ctx: &egui::Context) -> f32 {
    ctx.input_mut(|input| {
        input.zoom_delta() * (std::mem::take(&mut input.smooth_scroll_delta).y / 130.0).exp()
    })
}

/// The middle of a pixel (y, x), as [`Zoom::centre`] has it.
fn share_of([y, x]: [usize; 2], shape: Shape) -> [f32; 2] {
    [(x as f32 + 0.5) / shape.w as f32, (y as f32 + 0.5) / shape.h as f32]
}

impl ViewContext<'_> {
    /// Moves the selection along the maps as they are sorted, and round the ends.
    pub(crate) fn step_map(&mut self, by: isize) {
        let Some(view_data) = self.session.view_data() else { return };
        let order = Page::order(view_data, &self.view);
        let place = order.iter().position(|&map| map == self.view.map).unwrap_or(order.len() - 1);
        self.view.map = order[(place as isize + by).rem_euclid(order.len() as isize) as usize];
    }

    /// Towards the pinned pixel, if there is one.
    pub(crate) fn zoom_by(&mut self, factor: f32) {
        let Some(shape) = self.session.view_data().map(|view_data| view_data.maps.shape()) else {
            return;
        };
        let zoom = self.view.zoom;
        let centre = self.view.pin.map_or(zoom.centre, |pin| share_of(pin, shape));
        self.view.zoom =
            Zoom { factor: zoom.factor * factor, centre }.clamped(shape.h.max(shape.w));
    }

    pub(crate) fn toggle_pin(&mut self) {
        let Some(at) = self.session.view_data().map(|view_data| self.explained(view_data)) else {
            return;
        };
        self.view.pin = Some([at.y, at.x]).filter(|&pin| Some(pin) != self.view.pin);
        self.view.map = at.c;
    }

    /// The keys of a `picture` that has the focus. The zoom follows the pinned pixel.
    pub(in crate::ui) fn steer(&mut self, picture: &Response, view_data: &ViewData) {
        for (key, by) in [(egui::Key::PageUp, -1), (egui::Key::PageDown, 1)] {
            if picture.has_focus() && picture.ctx.input(|input| input.key_pressed(key)) {
                self.step_map(by);
            }
        }
        let Some([down, right]) = focus::arrows(picture) else { return };
        let (at, shape) = (self.explained(view_data), view_data.maps.shape());
        let [y, x] = self.view.pin.unwrap_or([at.y, at.x]);
        let pin = [(y, down, shape.h), (x, right, shape.w)]
            .map(|(at, by, len)| at.saturating_add_signed(by).min(len - 1));
        self.view.pin = Some(pin);
        let pixel = Rect::from_min_size([pin[1] as f32, pin[0] as f32].into(), Vec2::splat(1.0));
        if !Viewport::region(self.view.zoom, shape).contains_rect(pixel) {
            self.zoom_by(1.0);
        }
    }
}
