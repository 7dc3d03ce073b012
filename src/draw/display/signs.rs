//! The colour code of numbers: blue below zero and orange above. Maps, weights, lessons and heat maps
//! all take it from here.

use egui::Color32;

use super::theme::{self, Colours};

/// `share` is from −1 to 1, and zero is near the theme's background. Colour blindness keeps the two
/// hues apart. Lightness changes evenly with magnitude, and equally on both sides.
pub(crate) fn ice_and_fire(dark: bool, share: f32) -> [u8; 3] {
    let strength = share.abs();
    let (lightness, chroma, [blue, orange]) = match dark {
        true => (0.19 + 0.72 * strength, 0.16, [266.0 - 46.0 * strength, 32.0 + 52.0 * strength]),
        false => (0.99 - 0.6 * strength, 0.175, [240.0 + 26.0 * strength, 72.0 - 38.0 * strength]),
    };
    let chroma = chroma * (strength * 2.4).sin();
    let (b, a) = f32::to_radians(if share < 0.0 { blue } else { orange }).sin_cos();
    oklab_to_srgb(lightness, chroma * a, chroma * b)
}

impl Colours {
    /// For a line or a bar that stands for what is below zero, or speaks against.
    pub fn negative(&self) -> Color32 {
        self.signed_cell(-1.0)
    }

    pub fn positive(&self) -> Color32 {
        self.signed_cell(1.0)
    }

    /// Behind a number that is `share` of its grid's peak. It is muted, so that digits read on it,
    /// and zero looks like an idle control.
    pub fn signed_cell(&self, share: f32) -> Color32 {
        let share = if share.is_nan() { 0.0 } else { share.clamp(-1.0, 1.0) };
        let [r, g, b] = ice_and_fire(self.text == theme::DARK.text, 0.625 * share);
        self.control.lerp_to_gamma(Color32::from_rgb(r, g, b), (2.5 * share.abs()).min(1.0))
    }

    /// Behind a number whose sign says nothing, such as a picture's pixel: `hue`, at `share` of its strength.
    pub fn shaded_cell(&self, hue: Color32, share: f32) -> Color32 {
        let share = if share.is_nan() { 0.0 } else { share.abs().min(1.0) };
        let (hue, strengths) = theme::vivid(hue).map_or((hue, 0.1..=0.76), |it| (it, 0.2..=1.0));
        self.panel.lerp_to_gamma(hue, egui::lerp(strengths, share))
    }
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
