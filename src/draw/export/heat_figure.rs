//! A heat map over its picture, as a figure.

use std::sync::OnceLock;

use anyhow::Result;
use egui::{
    Align2, Color32, ColorImage, Mesh, Painter, Pos2, Rect, TextureOptions, Ui, Vec2, vec2,
};
use image::{RgbaImage, imageops};

use super::enlarged::{Origin, Original};
use super::mount::Mount;
use super::{Style, Subject, heat_colour, heat_overlay};
use crate::draw::display::{Screen, begin_group, number, theme};
use crate::explain::HeatMap;
use crate::math::tensor::{Frame, Index, Tensor};

const BAR_HEIGHT: f32 = 30.0;

pub struct HeatFigure {
    heat: HeatMap,
    /// What the model was given, and which image of it.
    given: Frame,
    image: usize,
    heading: [String; 2],
    /// Without it, the picture has the size at which it was given.
    origin: Option<Origin>,
    original: OnceLock<Option<Original>>,
}

impl HeatFigure {
    pub fn new(
        heat: HeatMap,
        given: Frame,
        image: usize,
        heading: [String; 2],
        origin: Option<Origin>,
    ) -> Self {
        Self { heat, given, image, heading, origin, original: OnceLock::new() }
    }

    /// With a pixel for each of the picture's.
    pub fn overlay(&self, is_smooth: bool) -> RgbaImage {
        let blocks = (!is_smooth).then(|| self.in_blocks());
        heat_overlay(self.picture(), self.image, blocks.as_ref().unwrap_or(&self.heat))
    }

    fn picture(&self) -> &Frame {
        let read = || Original::of(self.origin.as_ref()?, self.given.shape());
        self.original.get_or_init(read).as_ref().map_or(&self.given, |original| &original.0)
    }

    fn mount(&self) -> Mount {
        Mount::new(self.picture().shape(), true, BAR_HEIGHT)
    }

    /// With each value repeated over the pixels that it covers.
    fn in_blocks(&self) -> HeatMap {
        let (own, picture) = (self.heat.values.shape(), self.picture().shape());
        let values = Tensor::from_fn([1, 1, picture.h, picture.w].into(), |at| {
            self.heat.values
                [Index { y: at.y * own.h / picture.h, x: at.x * own.w / picture.w, ..at }]
        });
        HeatMap { values, peak: self.heat.peak }
    }

    fn paint_bar(&self, painter: &Painter, area: Rect) {
        const STEPS: u32 = 64;
        let HeatMap { values, peak } = &self.heat;
        let least = if self.heat.is_signed() { -1.0 } else { 0.0 };
        let ramp =
            Rect::from_center_size(area.center(), vec2((0.4 * area.width()).min(220.0), 10.0));
        let mut mesh = Mesh::default();
        for share in (0..=STEPS).map(|step| step as f32 / STEPS as f32) {
            let [r, g, b, _] = heat_colour(egui::lerp(least..=1.0, share)).0;
            for down in [0.0, 1.0] {
                mesh.colored_vertex(ramp.lerp_inside([share, down]), Color32::from_rgb(r, g, b));
            }
        }
        (0..2 * STEPS).for_each(|corner| mesh.add_triangle(corner, corner + 1, corner + 2));
        painter.add(mesh);

        let [low, high] = number::ends([least * peak, *peak], 3);
        let beyond = |sign: f32, mark| {
            if values.values().iter().any(|it| sign * it > *peak) { mark } else { "" }
        };
        let (ink, gap) = (theme::colours(painter.ctx()).text, vec2(6.0, 0.0));
        for (at, align, text) in [
            (
                ramp.left_center() - gap,
                Align2::RIGHT_CENTER,
                format!("{}{low}", beyond(-1.0, "≤ ")),
            ),
            (
                ramp.right_center() + gap,
                Align2::LEFT_CENTER,
                format!("{}{high}", beyond(1.0, "≥ ")),
            ),
        ] {
            painter.text(at, align, text, theme::regular(11.0), ink);
        }
    }
}

impl Subject for HeatFigure {
    fn density(&self, style: &Style) -> f32 {
        style.density_unless(self.mount().natural(style.with_text))
    }

    fn own_size(&self, with_text: bool) -> [usize; 2] {
        self.mount().natural(with_text).0
    }

    fn paint(&self, ui: &mut Ui, _: &Screen, style: &Style) -> Result<()> {
        let [tile, bar] = self.mount().paint(ui, style, &self.heading);
        let mut overlay = self.overlay(style.is_smooth);
        let pixels = (tile.size() * ui.pixels_per_point()).round().max(Vec2::splat(1.0));
        if (pixels.x as u32) < overlay.width() || (pixels.y as u32) < overlay.height() {
            overlay = imageops::thumbnail(&overlay, pixels.x as u32, pixels.y as u32);
        }
        let size = [overlay.width() as usize, overlay.height() as usize];
        let options =
            if style.is_smooth { TextureOptions::LINEAR } else { TextureOptions::NEAREST };
        let texture = ui.ctx().load_texture(
            "heat",
            ColorImage::from_rgba_premultiplied(size, &overlay),
            options,
        );
        begin_group(ui.painter(), "heat map");
        let whole = Rect::from_min_size(Pos2::ZERO, Vec2::splat(1.0));
        ui.painter().image(texture.id(), tile, whole, Color32::WHITE);
        if style.with_text {
            begin_group(ui.painter(), "colour bars");
            self.paint_bar(ui.painter(), bar);
        }
        Ok(())
    }
}
