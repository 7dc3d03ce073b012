//! Colour maps.

use std::sync::Arc;

use egui::Color32;

use crate::compute::engine::{Colouring, Marks, Ramp, TileRequest};
use crate::model::evaluation::Scale;
use crate::model::scene::{Diverging, Sequential, View};

/// The colours of one view in one theme.
#[derive(Clone, Debug, PartialEq)]
pub struct Palette {
    pub colouring: Colouring,
    idle: Color32,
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
                ramp(|t| sequential(view.unsigned, t)),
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
        Self {
            colouring: Colouring { ramps: ramps.into(), marks },
            idle: super::theme::colours(ctx).control,
        }
    }

    /// For laying maps over a picture: the weaker a value, the more shows through.
    pub(super) fn faded(mut self) -> Self {
        for index in [SIGNED, UNSIGNED] {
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
        TileRequest::Map { channel, range: scale.ends(), ramp: GREY }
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

    /// For a cell of a filter whose largest magnitude is `peak`. It is muted, so that numbers
    /// read on it, and zero looks like an idle control.
    pub fn weight(&self, weight: f32, peak: f32) -> Color32 {
        let reach = peak.max(1e-30) * 1.6;
        self.idle.lerp_to_gamma(
            self.colour(weight, Scale::holding(-reach, reach)),
            (weight.abs() / reach * 4.0).min(1.0),
        )
    }

    fn ramp_for(scale: Scale) -> usize {
        if scale.is_signed() { SIGNED } else { UNSIGNED }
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

fn sequential(which: Sequential, t: f64) -> [u8; 3] {
    match which {
        Sequential::Magma => colorous::MAGMA.eval_continuous(t).into_array(),
        Sequential::Viridis => colorous::VIRIDIS.eval_continuous(t).into_array(),
        Sequential::Cividis => colorous::CIVIDIS.eval_continuous(t).into_array(),
        Sequential::Grey => grey(t),
    }
}

fn diverging(which: Diverging, dark: bool, t: f64) -> [u8; 3] {
    match which {
        Diverging::IceFire => ice_and_fire(dark, 2.0 * t as f32 - 1.0),
        Diverging::BlueRed => colorous::RED_BLUE.eval_continuous(1.0 - t).into_array(),
        Diverging::PurpleOrange => colorous::PURPLE_ORANGE.eval_continuous(t).into_array(),
        Diverging::Grey => grey(t),
    }
}

/// Blue below zero and orange above, which colour blindness keeps apart. Lightness changes
/// evenly with magnitude, and equally on both sides.
pub(crate) fn ice_and_fire(dark: bool, value: f32) -> [u8; 3] {
    let strength = value.abs();
    let lightness = if dark { 0.2 + 0.7 * strength } else { 0.985 - 0.56 * strength };
    let chroma = 0.155 * (strength * 2.4).sin();
    let hue = match (value < 0.0, if dark { strength } else { 1.0 - strength }) {
        (true, light) => 268.0 - 52.0 * light,
        (false, light) => 24.0 + 62.0 * light,
    };
    let (b, a) = f32::to_radians(hue).sin_cos();
    oklab_to_srgb(lightness, chroma * a, chroma * b)
}

/// With the matrices of Björn Ottosson's definition of Oklab.
fn oklab_to_srgb(lightness: f32, a: f32, b: f32) -> [u8; 3] {
    let to_cones = [
        [0.396_337_8, 0.215_803_76],
        [-0.105_561_35, -0.063_854_17],
        [-0.089_484_18, -1.291_485_5],
    ];
    let to_rgb = [
        [4.076_741_7, -3.307_711_6, 0.230_969_94],
        [-1.268_438, 2.609_757_4, -0.341_319_38],
        [-0.004_196_086, -0.703_418_6, 1.707_614_7],
    ];
    let cones = to_cones.map(|[from_a, from_b]| f32::powi(lightness + from_a * a + from_b * b, 3));
    to_rgb
        .map(|row| egui::ecolor::gamma_u8_from_linear_f32((0..3).map(|i| row[i] * cones[i]).sum()))
}
