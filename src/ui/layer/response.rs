//! The frequency response of the selected filter: over all waves, and along the two axes.

use egui::{Align2, Color32, ColorImage, Rect, Sense, TextureHandle, Ui, pos2, vec2};

use crate::draw::display::{number, theme};
use crate::model::filter::Matrix;
use crate::model::scene::{Layer, View};
use crate::ui::query::Query;
use crate::ui::widgets;

/// Frequencies along each axis. The middle one is flat ground.
const SIDE: usize = 97;
const HEIGHT: f32 = 54.0;
/// The figures start where the panel's other controls do.
const LABEL_WIDTH: f32 = 80.0;
const ABOUT: &str = "How many times as strong each wave comes out, before the bias, the activation \
    and any stride. In the square, flat ground is in the middle and the finest waves are at the rim. \
    The curves go from flat to waves of 2 pixels.";

/// A layer, the channels of its input, and the selected map and input channel.
type Question = (Layer, usize, usize, Option<usize>);

#[derive(Default)]
pub(super) struct ResponseView {
    gains: Query<Question, Option<(TextureHandle, Matrix)>>,
}

impl ResponseView {
    pub(super) fn show(&mut self, ui: &mut Ui, view: &View, layer: &Layer, channels: usize) {
        let question = (layer.clone(), channels, view.map, view.channel);
        let (ctx, asked) = (ui.ctx().clone(), question.clone());
        let work = move || gains(&asked).map(|gains| (texture(&ctx, &gains), gains));
        let answer = self.gains.get(ui.ctx(), question, work);
        let answer = answer.and_then(|(_, answer)| answer.as_ref());

        let (area, _) = ui.allocate_exact_size(vec2(ui.available_width(), HEIGHT), Sense::hover());
        let (words, figures) = area.split_left_right_at_x(area.left() + LABEL_WIDTH);
        let column = &mut ui.new_child(egui::UiBuilder::new().max_rect(words));
        column.spacing_mut().item_spacing.y = 3.0;
        column.weak("Frequency\nresponse").on_hover_text(ABOUT);
        let Some((texture, gains)) = answer else { return };
        widgets::note(column, format!("up to ×{}", number::significant(gains.peak(), 2)));

        let (square, rest) = figures.split_left_right_at_x(figures.left() + HEIGHT);
        egui::Image::new(texture).corner_radius(3).paint_at(ui, square);
        curves(ui, rest.with_min_x(rest.left() + 8.0), gains);
        let response = ui.interact(square, ui.scope_id().with("waves"), Sense::hover());
        if let Some(pointer) = response.hover_pos() {
            let share = (pointer - square.min) / square.size();
            let at = |share: f32| ((share * SIDE as f32) as usize).min(SIDE - 1);
            response.on_hover_text_at_pointer(wave_in_words(gains, at(share.y), at(share.x)));
        }
    }
}

fn gains((layer, channels, map, channel): &Question) -> Option<Matrix> {
    let weights = layer.fitted_weights(*channels).ok()?;
    let shape = weights.shape();
    let channel = channel.map(|channel| channel.min(shape.c - 1));
    let filter = Matrix::of_filter(&weights, (*map).min(shape.n - 1), channel);
    Some(filter.responses(SIDE, layer.dilation))
}

/// From dark for a wave that is stopped, to the filter's colour for the strongest.
fn texture(ctx: &egui::Context, gains: &Matrix) -> TextureHandle {
    let peak = gains.peak().max(f32::MIN_POSITIVE);
    let colour = |gain: &f32| theme::DARK.canvas.lerp_to_gamma(theme::DARK.filter, gain / peak);
    let image = ColorImage::new([SIDE; 2], gains.values.iter().map(colour).collect());
    ctx.load_texture("frequency response", image, Default::default())
}

fn wave_in_words(gains: &Matrix, y: usize, x: usize) -> String {
    let gain = number::significant(gains.at(y, x), 2);
    if [y, x] == [SIDE / 2; 2] {
        return format!("Flat ground comes out ×{gain}");
    }
    let [down, across] = [y, x].map(|at| at as f32 / (SIDE - 1) as f32 - 0.5);
    format!(
        "A wave of {} pixels comes out ×{gain}",
        number::significant(down.hypot(across).recip(), 2)
    )
}

/// The gain of waves that run across and of those that run down, from flat to the finest.
fn curves(ui: &Ui, area: Rect, gains: &Matrix) {
    let (painter, colours, middle) = (ui.painter(), theme::colours(ui.ctx()), SIDE / 2);
    let plot = Rect::from_min_max(area.min + vec2(0.0, 2.0), area.max - vec2(2.0, 15.0));
    let peak = gains.peak().max(f32::MIN_POSITIVE);
    let curve = |gain_at: &dyn Fn(usize) -> f32| {
        let point =
            |i| plot.lerp_inside([i as f32 / middle as f32, 1.0 - gain_at(middle + i) / peak]);
        Vec::from_iter((0..=middle).map(point))
    };
    let axes = vec![plot.left_top(), plot.left_bottom(), plot.right_bottom()];
    painter.line(axes, (1.0, colours.hovered));
    painter.line(curve(&|x| gains.at(middle, x)), (2.0, colours.filter));
    let down = curve(&|y| gains.at(y, middle));
    painter.extend(egui::Shape::dashed_line(&down, (1.2, colours.text), 3.0, 3.0));

    let write = |x: f32, align, text: &str, colour: Color32| {
        painter.text(pos2(x, area.bottom()), align, text, theme::regular(10.5), colour);
    };
    write(plot.left(), Align2::LEFT_BOTTOM, "— across", colours.filter);
    write(plot.right(), Align2::RIGHT_BOTTOM, "- - down", colours.text);
}
