//! The heat map over the input picture, and enlarged where it covers too little to make out.

use std::sync::Arc;

use egui::{
    Align, Align2, Color32, ColorImage, Painter, Rect, TextureHandle, TextureOptions, pos2,
};

use crate::draw::display::{Viewport, theme};
use crate::ui::{ViewContext, widgets};

/// A heat map under this share of the picture's shorter side gets a larger copy, of twice that.
const SMALL: f32 = 0.24;

#[derive(Default)]
pub(crate) struct HeatOverlay {
    texture: Option<(Arc<ColorImage>, TextureHandle)>,
}

impl HeatOverlay {
    pub(crate) fn paint(&mut self, painter: &Painter, cx: &ViewContext, viewport: Viewport) {
        let heat = cx.session.heat().and_then(|heat| heat.reply?.answer.as_ref().ok());
        let overlay = heat.and_then(|heat| heat.overlay.as_ref());
        self.texture.take_if(|(drawn, _)| overlay.is_none_or(|new| !Arc::ptr_eq(drawn, new)));
        let Some((heat, overlay)) = heat.zip(overlay) else { return };
        let (_, texture) = self.texture.get_or_insert_with(|| {
            // Few pixels are shown as pixels, like the picture under them.
            let is_coarse = overlay.width().max(overlay.height()) < 100;
            let options = if is_coarse { TextureOptions::NEAREST } else { TextureOptions::LINEAR };
            (overlay.clone(), painter.ctx().load_texture("heat", overlay.clone(), options))
        });
        let draw = |place: Rect| {
            let all = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
            painter.image(texture.id(), place, all, Color32::WHITE);
        };
        let [rows, columns] = heat.covers.clone().map(|it| it.start as f32..=it.end as f32);
        let (place, screen) =
            (viewport.to_screen(Rect::from_x_y_ranges(columns, rows)), viewport.screen);
        draw(place);

        let small = SMALL * screen.size().min_elem();
        if place.size().max_elem() < small && screen.intersects(place) {
            let far = |own: f32, middle: f32| if own < middle { Align::Max } else { Align::Min };
            let (own, middle) = (place.center(), screen.center());
            let size = place.size() * 2.0 * small / place.size().max_elem();
            let copy = Align2([far(own.x, middle.x), far(own.y, middle.y)])
                .align_size_within_rect(size, screen.shrink(4.0));
            draw(copy);
            widgets::outline(painter, copy, theme::DARK.input, 0.0);
        }
    }
}
