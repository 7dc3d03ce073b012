//! The same filter at work on the whole source.

use egui::{Color32, ColorImage, Rect, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind, Setup, WITH_STRIDE};
use super::parts::{self, plural};
use crate::learn::board::{BoardRow, CELL};
use crate::learn::control::Control;
use crate::learn::error::LessonError;
use crate::learn::example::{Example, Focus};
use crate::learn::exercise::is_small;
use crate::learn::origin::{self, Resizing, Scaling};
use crate::learn::patch;
use crate::learn::stage::{Stage, short};
use crate::math::conv::Activation;
use crate::math::tensor::{Index, Tensor};
use crate::model::evaluation::photo_gain;
use crate::model::filter::Preset;
use crate::model::scene::Weights;

const BEATS: usize = 4;
/// The source is shrunk until its longest side is no more than this.
const LONGEST_SIDE: usize = 192;

pub(super) const PICTURE: DiagramKind = DiagramKind {
    hides: &[Control::Input, Control::Patch],
    plays_through: true,
    ..DiagramKind::new("picture", "slide", |setup| {
        Ok(Box::new(Picture(on_the_whole_source(setup)?)))
    })
};

/// The whole source, shrunk, through the example's layer.
struct Picture(Example);

fn on_the_whole_source(setup: &mut Setup) -> Result<Example, LessonError> {
    let Setup { exercise, example: small, frame, .. } = *setup;
    let (layer, least) = (&exercise.setting.layer, small.input.shape());
    let affordable = ((1 << 22) / small.columns().max(small.out().c)).isqrt();
    let mut input = patch::shrunk(frame, least.c, LONGEST_SIDE.min(affordable.max(1)));
    let shrunk = input.shape();
    let told = |scaling| origin::of_source(frame.shape(), shrunk, Resizing::Shrunk, scaling);
    if shrunk.h < least.h || shrunk.w < least.w {
        input = small.input.clone();
    } else if exercise.cut.exact || is_small(frame.shape()) {
        setup.origin = told(Scaling::None);
    } else {
        setup.origin = told(Scaling::ToPeakOfNine);
        // The same range as the digits of the other steps.
        let peak = patch::peak(&input).max(f32::MIN_POSITIVE);
        input = input.map(|value| 9.0 * value / peak);
    }
    let conv = small.conv.with_geometry(layer.geometry(input.shape())?);
    Example::run(&mut setup.bench, conv, &layer.kernel, input)
}

impl Diagram for Picture {
    /// Each beat sweeps over a share of the rows.
    fn beats(&self, _: &Example) -> usize {
        BEATS
    }

    fn own_example(&self) -> Option<&Example> {
        Some(&self.0)
    }

    fn draw(&self, stage: &mut Stage, whole: &Example) {
        stage.listing = Some(match whole.conv.activation {
            _ if parts::is_plain(&whole.conv) && whole.conv.input().c == 1 => "slide",
            Activation::None => "groups",
            _ => "activation",
        });
        let (colours, input, out, mut board_row) =
            (stage.colours, whole.input.shape(), whole.out(), BoardRow::default());
        let share = (stage.moment.beat as f32 + stage.moment.phase) / BEATS as f32;
        let rows = (share * out.h as f32).round() as usize;
        let aspect = (input.w as f32 / input.h as f32).clamp(0.4, 2.5);
        let size = vec2(aspect.min(1.0), aspect.recip().min(1.0)) * 280.0;
        let frame = |board_row: &mut BoardRow| Rect::from_center_size(board_row.skip(size.x), size);
        let named = |stage: &mut Stage, rect: Rect, name: &str, note: &str| {
            stage.title(rect.with_min_y(rect.top() + 14.0), name, note)
        };
        let window = |stage: &mut Stage, rect: Rect, hue| {
            let y = rect.top() + share * rect.height();
            if share < 1.0 {
                stage.line([pos2(rect.left(), y), pos2(rect.right(), y)], 2.5, hue);
            }
        };

        let source = frame(&mut board_row);
        stage.raster(source, patch::picture(&whole.input), None);
        window(stage, source, colours.input);
        named(stage, source, "<i:input>", &format!("{} × {}", input.h, input.w));
        let focus = Focus::on(Index::new(0, 0, rows.clamp(1, out.h) - 1, out.w - 1));
        let has_activation = whole.conv.activation != Activation::None;
        if !has_activation {
            board_row.skip(24.0);
            let filter = board_row.place(whole.filter_board(0, 5).within(Vec2::splat(130.0), CELL));
            parts::filter(stage, whole, &filter, 0, 0, focus);
            stage.title(filter.rect(), "<f:filter>", &filter.size());
        }

        // Both maps share a scale, on which the few strongest values do not hide the rest.
        let sums = whole.sums.plane(0, 0).iter().filter(|value| value.is_finite());
        let reach = 2.5 * (sums.map(|value| value * value).sum::<f32>() / out.area() as f32).sqrt();
        let reach = reach.min(whole.peaks.sum).max(f32::MIN_POSITIVE);
        let maps: &[(&Tensor, &str, &str)] = match has_activation {
            true => &[
                (&whole.sums, "<b:sums>", "filter"),
                (&whole.output, "<o:output>", whole.conv.activation.title()),
            ],
            false => &[(&whole.output, "<o:output>", "")],
        };
        // A filtered photo is drawn as one, unless the step is about what becomes of its signs.
        let white = photo_gain(&whole.conv, 0, &vec![1.0; input.c]) * patch::peak(&whole.input);
        let is_photo = white > 0.0 && !has_activation && !stage.is_input_signed;
        let key = if is_photo { "a photo again" } else { "orange above zero, blue below" };
        for &(map, name, word) in maps {
            stage.leads_to(board_row.skip(66.0), word);
            let colour = |(i, &value): (usize, &f32)| match value {
                _ if i >= rows * out.w || value.is_nan() => colours.panel,
                _ if is_photo => Color32::from_gray((255.0 * value / white) as u8),
                _ => stage.colour_of(colours.output, value / reach),
            };
            let pixels = map.plane(0, 0).iter().enumerate().map(colour).collect();
            let rect = frame(&mut board_row);
            stage.raster(rect, ColorImage::new([out.w, out.h], pixels), None);
            window(stage, rect, colours.output);
            named(stage, rect, name, key);
        }
        parts::tell_focus(stage, whole, focus);
        let terms = whole.columns_of(0).len();
        stage.fact("sum", short(whole.sums[focus.at]));
        stage.fact("out", short(whole.output[focus.at]));
        stage.working = format!(
            "<o:{}> so far, of {} each: <b:{}>",
            plural(rows * out.w, "output"),
            plural(terms, "product"),
            plural(rows * out.w * terms, "multiply-add")
        );
    }
}

pub(super) const THINNED: DiagramKind = DiagramKind {
    name: "thinned",
    listing: "geometry",
    usual: |setting| {
        let layer = &mut setting.layer;
        (layer.size, layer.stride) = ([7, 7], [4, 4]);
        layer.weights = Weights::Preset(Preset::Gaussian.into());
    },
    fixes: WITH_STRIDE,
    prepare: |setup| Ok(Box::new(Thinned(on_the_whole_source(setup)?))),
    ..PICTURE
};

/// The same, beside the pixels that lie under the middle of its windows.
struct Thinned(Example);

impl Diagram for Thinned {
    /// Without the filter, and then with it.
    fn beats(&self, _: &Example) -> usize {
        2
    }

    fn own_example(&self) -> Option<&Example> {
        Some(&self.0)
    }

    fn draw(&self, stage: &mut Stage, whole: &Example) {
        let (y, x, input, out) =
            (whole.geometry().y(), whole.geometry().x(), whole.input.shape(), whole.out());
        let middle = |at: Index| {
            Index::new(0, 0, at.y * y.stride + y.size / 2, at.x * x.stride + x.size / 2)
        };
        let kept = Tensor::from_fn(out, |at| whole.input[middle(at)]);
        let aspect = (input.w as f32 / input.h as f32).clamp(0.4, 2.5);
        let (size, mut board_row) =
            (vec2(aspect.min(1.0), aspect.recip().min(1.0)) * 280.0, BoardRow::default());
        let pictures = [
            (&whole.input, "<i:input>"),
            (&kept, "<b:pixels dropped>"),
            (&whole.output, "<o:filtered first>"),
        ];
        for (i, (tensor, name)) in pictures.into_iter().enumerate() {
            let rect = Rect::from_center_size(board_row.skip(size.x.max(130.0) + 24.0), size);
            match i.checked_sub(1) {
                Some(beat) if !stage.moment.has_done(beat) => {
                    stage.fill(rect, 4.0, stage.colours.panel)
                }
                _ => stage.raster(rect, patch::picture(tensor), None),
            }
            let note = format!("{} × {}", tensor.shape().h, tensor.shape().w);
            stage.claim(rect);
            stage.title(rect.with_min_y(rect.top() + 14.0), name, &note);
        }
        parts::tell_focus(stage, whole, Focus::on(out.index(out.count() / 2)));
        stage.answer(match stage.moment.beat {
            0 => format!(
                "One <i:pixel> in {} × {} is kept, and the rest have no say.",
                y.stride, x.stride
            ),
            _ => {
                format!("Each <o:output> is a weighted sum of {} × {} <i:pixels>.", y.size, x.size)
            }
        });
    }
}
