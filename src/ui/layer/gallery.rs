//! Ready-made filters, shown by what they do to a photo, and their parameters.

use egui::{Align2, ColorImage, Rect, TextureHandle, Ui, vec2};
use strum::VariantArray;

use crate::draw::display::{Cells, Palette, theme};
use crate::math::tensor::{Index, Shape, Tensor};
use crate::model::evaluation::{Scale, photo_gain};
use crate::model::filter::{Knob, Matrix, Preset, Recipe};
use crate::model::scene::{Layer, View, Weights};
use crate::source::{self, Sample};
use crate::ui::query::Query;
use crate::ui::{icon, widgets};

const SIDE: usize = 76;
const COLUMNS: usize = 4;

#[derive(Default)]
pub(crate) struct Gallery {
    thumbnails: Query<Palette, Vec<(TextureHandle, Matrix)>>,
}

impl Gallery {
    pub(crate) fn controls(
        &mut self,
        ui: &mut Ui,
        layer: &mut Layer,
        channels: usize,
        view: &View,
    ) {
        let current =
            if let Weights::Preset(recipe) = &layer.weights { Some(recipe.name) } else { None };
        widgets::row(ui, "Filters", "The layer's weights", |ui| {
            let button = egui::Button::new(current.map_or("Your own".into(), Preset::title))
                .right_text(icon::DOWN);
            let button = ui
                .add(button.min_size(vec2(ui.available_width(), 0.0)))
                .accessible_name("Filter gallery");
            let width = COLUMNS as f32 * (SIDE as f32 + 14.0) - 6.0;
            if let Some(Some(preset)) =
                widgets::popover(&button, width, |ui| self.pick(ui, current, view))
            {
                layer.set_preset(preset, channels);
            }
        });
        if let Weights::Preset(recipe) = &mut layer.weights {
            knobs(ui, recipe, layer.size[0].max(layer.size[1]));
        }
    }

    fn pick(&mut self, ui: &mut Ui, current: Option<Preset>, view: &View) -> Option<Preset> {
        let palette = Palette::new(view, ui.ctx());
        let (ctx, key) = (ui.ctx().clone(), palette.clone());
        let made = self.thumbnails.get(ui.ctx(), key.clone(), move || thumbnails(&ctx, &key));
        let (colours, mut picked) = (theme::colours(ui.ctx()), None);
        ui.horizontal_wrapped(|ui| {
            for (i, &preset) in Preset::VARIANTS.iter().enumerate() {
                let size = vec2(SIDE as f32 + 8.0, SIDE as f32 + 26.0);
                let button = egui::Button::selectable(current == Some(preset), "").min_size(size);
                let button = ui
                    .add(button)
                    .accessible_name(preset.title())
                    .on_hover_text(preset.description());
                let picture = Rect::from_min_size(
                    button.rect.min + vec2(4.0, 4.0),
                    vec2(SIDE as f32, SIDE as f32),
                );
                match made {
                    Some((_, made)) => paint_thumbnail(ui, picture, &made[i], &palette),
                    None => drop(ui.painter().rect_filled(picture, 3, colours.control)),
                }
                ui.painter().text(
                    button.rect.center_bottom() - vec2(0.0, 4.0),
                    Align2::CENTER_BOTTOM,
                    preset.title(),
                    theme::regular(11.5),
                    colours.text,
                );
                if button.clicked() {
                    picked = Some(preset);
                    ui.close();
                }
            }
        });
        picked
    }
}

/// The filter is in its corner.
fn paint_thumbnail(
    ui: &Ui,
    rect: Rect,
    (texture, filter): &(TextureHandle, Matrix),
    palette: &Palette,
) {
    egui::Image::new(texture).corner_radius(3).paint_at(ui, rect);
    let inset = Align2::RIGHT_BOTTOM.align_size_within_rect(vec2(21.0, 21.0), rect.shrink(3.0));
    ui.painter().rect_filled(inset.expand(1.0), 1, theme::colours(ui.ctx()).text);
    let scale = Scale::holding(-filter.peak(), 0.0);
    Cells { rect: inset, rows: filter.height, columns: filter.width }
        .paint(ui.painter(), |y, x| {
            Some((filter.at(y, x), palette.colour(filter.at(y, x), scale)))
        });
}

fn knobs(ui: &mut Ui, recipe: &mut Recipe, size: usize) {
    // A length follows the filter's size until it is set.
    let length = |ui: &mut Ui, label, tooltip, mut value: f32, ranges| {
        widgets::slider_row(ui, label, tooltip, &mut value, ranges).then_some(value)
    };
    for knob in recipe.name.knobs() {
        match knob {
            Knob::Sigma => {
                let (tooltip, ranges) =
                    ("σ: the width of the bell, in taps", [0.3..=6.0, 0.05..=100.0]);
                recipe.sigma =
                    length(ui, "Sigma", tooltip, recipe.sigma(size), ranges).or(recipe.sigma);
            }
            Knob::Wavelength => {
                let (tooltip, ranges) = ("From crest to crest, in taps", [2.0..=16.0, 2.0..=256.0]);
                let set = length(ui, "Wavelength", tooltip, recipe.wavelength(size), ranges);
                recipe.wavelength = set.or(recipe.wavelength);
            }
            Knob::Angle => {
                let tooltip = "In degrees clockwise, of the first map";
                widgets::slider_row(
                    ui,
                    "Angle",
                    tooltip,
                    &mut recipe.angle,
                    [0.0..=180.0, -360.0..=360.0],
                );
            }
            Knob::Seed => widgets::row(ui, "Seed", "The same seed gives the same weights", |ui| {
                ui.add(egui::DragValue::new(&mut recipe.seed));
                if widgets::icon_button(ui, icon::SHUFFLE, "Draw new weights").clicked() {
                    recipe.seed = recipe.seed.wrapping_add(1);
                }
            }),
        }
    }
}

/// Small enough for the reference to make.
fn thumbnails(ctx: &egui::Context, palette: &Palette) -> Vec<(TextureHandle, Matrix)> {
    let side = (SIDE as f32 * ctx.pixels_per_point()) as usize;
    let photo = Sample::Astronaut.tensor();
    let face = Tensor::from_fn(Shape::new(1, 1, 200, 200), |at| {
        photo[Index::new(0, 1, at.y + 15, at.x + 125)]
    });
    let face = source::resize(&face, side, side);
    let thumbnail = |&preset: &Preset| {
        let size =
            if matches!(preset, Preset::Gabor | Preset::Gaussian | Preset::Box) { 7 } else { 3 };
        let weights = Weights::Preset(preset.into());
        let layer = Layer {
            size: [size; 2],
            pad_mode: crate::math::conv::PadMode::Replicate,
            weights,
            ..Layer::default()
        };
        let op = layer.op(face.shape()).expect("the presets fit the photo");
        let conv = op.conv().expect("it is a convolution");
        let maps = crate::math::reference::op(&op, &face);
        // A bank shows a different map in each quarter.
        let map_at = |at: Index| {
            if preset.is_bank() { [0, 1, 3, 4][2 * (2 * at.y / side) + 2 * at.x / side] } else { 0 }
        };
        let scales: Vec<_> = (0..maps.shape().c)
            .map(|map| {
                let (low, high) =
                    maps.plane(0, map).iter().fold((0.0, 0.0), |(l, h), &v| (v.min(l), v.max(h)));
                if photo_gain(conv, map, &[1.0]) > 0.0 {
                    Scale::photo(0.0, 1.0)
                } else if low < 0.0 {
                    Scale::holding(0.7 * low, 0.7 * high)
                } else {
                    Scale::holding(low, high)
                }
            })
            .collect();
        let pixels = face
            .shape()
            .indices()
            .map(|at| palette.colour(maps[Index { c: map_at(at), ..at }], scales[map_at(at)]));
        let texture = ctx.load_texture(
            preset.title(),
            ColorImage::new([side; 2], pixels.collect()),
            Default::default(),
        );
        (texture, Matrix::slice_of(conv.weights(), 0, 0))
    };
    Preset::VARIANTS.iter().map(thumbnail).collect()
}
