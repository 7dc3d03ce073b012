//! Some maps of a tensor, each in its own tile, with their numbers when close up.

use egui::Painter;

use crate::debug::compared::Numbered;
use crate::draw::display::{Palette, Picture, Screen, Viewport, number};
use crate::math::tensor::is_unwritten;
use crate::model::evaluation::Scale;
use crate::ui::ViewContext;
use crate::ui::explore::PrintedValues;

pub(super) struct Tiles {
    picture: Picture,
    values: PrintedValues,
}

impl Tiles {
    pub(super) fn new(screen: &Screen) -> Self {
        Self { picture: Picture::new(screen), values: PrintedValues::default() }
    }

    /// `tiles` are channels with their viewports, all of one region and size.
    pub(super) fn paint(
        &mut self,
        painter: &Painter,
        cx: &ViewContext,
        (Numbered { serial, value }, image): (&Numbered, usize),
        tiles: &[(usize, Viewport)],
        scale: Scale,
    ) {
        let palette = Palette::new(&cx.view, painter.ctx());
        let requests: Vec<_> =
            tiles.iter().map(|&(c, tile)| (tile.screen, Palette::tile(c, scale))).collect();
        self.picture.paint(painter, (value, image), tiles[0].1.region, &requests, &palette);
        let colour = |value, scale| palette.colour(value, scale);
        self.values.paint(painter, cx, (*serial, value, image), tiles, |_| scale, colour);
    }
}

/// With nearly all the digits that an f32 has.
pub(super) fn exactly(value: f32) -> String {
    match value.abs() {
        _ if is_unwritten(value) => "never written".into(),
        size if size.is_finite() && size > 0.0 && !(1e-3..1e6).contains(&size) => {
            format!("{value:e}").replace('-', "−")
        }
        _ => number::significant(value, 7),
    }
}
