//! Colour maps.

use std::sync::Arc;

use egui::Color32;

use super::ice_and_fire;
use crate::compute::engine::{Colouring, Marks, Ramp, TileRequest};
use crate::model::evaluation::Scale;
use crate::model::scene::{Diverging, Sequential, View};

/// The colours of one view in one theme.
#[derive(Clone, Debug, PartialEq)]
pub struct Palette {
    pub colouring: Colouring,
}

const SIGNED: usize = 0;
const UNSIGNED: usize = 1;
const GREY: usize = 2;

impl Palette {
    pub fn new(view: &View, ctx: &egui::Context) -> Self {
        let dark = ctx.theme() == egui::Theme::Dark;
        // Several views ask for the palette in every frame, and the ramps take a while to make.
        let key = egui::Id::unique(("ramps", view.signed as u8, view.unsigned as u8, dark));
        let make = || {
            [
                ramp(|t| diverging(view.signed, dark, t)),
                ramp(|t| sequential(view.unsigned, dark, t)),
                ramp(grey),
            ]
        };
        let ramps = ctx.data_mut(|data| data.get_temp_mut_or_insert_with(key, make).clone());
        let marks = Marks {
            nan: [0, 230, 70, 255],
            infinity: [255, 255, 255, 255],
            unwritten: [150, 156, 170, 255],
            size: (3.0 * ctx.pixels_per_point()).round().max(1.0) as usize,
        };
        Self { colouring: Colouring { ramps: ramps.into(), marks } }
    }

    /// For laying maps over a picture: the weaker a value, the more shows through.
    pub(super) fn faded(mut self) -> Self {
        for index in [SIGNED, UNSIGNED, GREY] {
            for (i, colour) in
                Arc::make_mut(&mut self.colouring.ramps[index]).iter_mut().enumerate()
            {
                let strength =
                    if index == SIGNED { (i as f32 / 127.5 - 1.0).abs() } else { i as f32 / 255.0 };
                *colour =
                    colour.map(|channel| (f32::from(channel) * (strength * 1.6).min(1.0)) as u8);
            }
        }
        self
    }

    pub fn tile(channel: usize, scale: Scale) -> TileRequest {
        TileRequest::Map { channel, range: scale.ends(), ramp: Self::ramp_for(scale) }
    }

    pub fn grey_tile(channel: usize, scale: Scale) -> TileRequest {
        Self::tile(channel, Scale { is_photo: true, ..scale })
    }

    /// The colour that a map with this scale gives `value`.
    pub fn colour(&self, value: f32, scale: Scale) -> Color32 {
        let [r, g, b, a] = match value {
            _ if value.is_nan() => self.colouring.marks.nan,
            _ if value.is_infinite() => self.colouring.marks.infinity,
            _ => {
                self.colouring.ramps[Self::ramp_for(scale)]
                    [(scale.share(value) * 255.0).round() as usize]
            }
        };
        Color32::from_rgba_premultiplied(r, g, b, a)
    }

    fn ramp_for(scale: Scale) -> usize {
        match scale {
            Scale { is_photo: true, .. } => GREY,
            _ if scale.is_signed() => SIGNED,
            _ => UNSIGNED,
        }
    }
}

fn ramp(colour_at: impl Fn(f64) -> [u8; 3]) -> Arc<Ramp> {
    Arc::new(std::array::from_fn(|i| {
        let [r, g, b] = colour_at(i as f64 / 255.0);
        [r, g, b, 255]
    }))
}

fn grey(t: f64) -> [u8; 3] {
    [(t * 255.0).round() as u8; 3]
}

fn sequential(which: Sequential, dark: bool, t: f64) -> [u8; 3] {
    match which {
        Sequential::Fire => ice_fire_map(dark, t as f32),
        Sequential::Magma => colorous::MAGMA.eval_continuous(t).into_array(),
        Sequential::Viridis => colorous::VIRIDIS.eval_continuous(t).into_array(),
        Sequential::Cividis => colorous::CIVIDIS.eval_continuous(t).into_array(),
        Sequential::Grey => grey(t),
    }
}

fn diverging(which: Diverging, dark: bool, t: f64) -> [u8; 3] {
    match which {
        Diverging::IceFire => ice_fire_map(dark, 2.0 * t as f32 - 1.0),
        Diverging::BlueRed => colorous::RED_BLUE.eval_continuous(1.0 - t).into_array(),
        Diverging::PurpleOrange => colorous::PURPLE_ORANGE.eval_continuous(t).into_array(),
        Diverging::Grey => grey(t),
    }
}

/// Most of a map is near zero, so its colours change faster there. Pale lines on white need that most.
fn ice_fire_map(dark: bool, share: f32) -> [u8; 3] {
    let boost = if dark { 0.5 } else { 1.1 };
    ice_and_fire(dark, share * (1.0 + boost) / (1.0 + boost * share.abs()))
}
