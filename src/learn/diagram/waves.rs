//! What a filter does to waves of each frequency, and what a stride does to them.

use std::f32::consts::TAU;

use egui::{Align, Color32, ColorImage, Pos2, Rect, Vec2, pos2, remap, vec2};

use super::kind::{Diagram, DiagramKind, PLAIN, WITH_STRIDE};
use super::parts;
use crate::learn::control::Control;
use crate::learn::example::{Example, Focus};
use crate::learn::stage::{Stage, short};
use crate::math::tensor::Index;
use crate::model::filter::{Matrix, Preset};
use crate::model::scene::Weights;

/// The pixels that a wave is drawn over. Frequencies are so many whole waves among them.
const PIXELS: usize = 16;
const NO_PATCH: &[Control] = &[Control::Input, Control::Patch];

/// A chart of values up to `reach` either way, over the pixels.
struct Chart {
    rect: Rect,
    reach: f32,
}

impl Chart {
    fn new(stage: &mut Stage, rect: Rect, reach: f32, name: &str) -> Self {
        stage.claim(rect);
        stage.fill(rect, 8.0, stage.colours.panel);
        stage.name(rect, name);
        let chart = Self { rect: rect.shrink2(vec2(16.0, 12.0)), reach: reach.max(1e-20) };
        let axis = [0.0, PIXELS as f32].map(|x| chart.place(x, 0.0));
        stage.line(axis, 1.0, stage.tint(stage.colours.weak, 0.5));
        chart
    }

    fn place(&self, x: f32, value: f32) -> Pos2 {
        let share = (value / self.reach).clamp(-1.0, 1.0);
        pos2(
            remap(x, 0.0..=PIXELS as f32, self.rect.x_range()),
            self.rect.center().y - share * self.rect.height() / 2.0,
        )
    }

    fn curve(&self, stage: &mut Stage, wave: impl Fn(f32) -> f32, width: f32, colour: Color32) {
        let points = (0..=16 * PIXELS).map(|i| i as f32 / 16.0).map(|x| self.place(x, wave(x)));
        stage.line(Vec::from_iter(points), width, colour);
    }

    /// At every `stride`th pixel.
    fn dots(&self, stage: &mut Stage, wave: impl Fn(f32) -> f32, stride: usize, hue: Color32) {
        for x in (0..=PIXELS).step_by(stride).map(|x| x as f32) {
            let point = self.place(x, wave(x));
            stage.line([self.place(x, 0.0), point], 1.4, stage.tint(hue, 0.6));
            stage.fill(Rect::from_center_size(point, Vec2::splat(9.0)), 4.5, hue);
        }
    }
}

pub(super) const RESPONSE: DiagramKind = DiagramKind {
    usual: |setting| setting.layer.weights = Weights::Preset(Preset::Gaussian.into()),
    fixes: PLAIN,
    hides: NO_PATCH,
    ..DiagramKind::new("response", "response", |setup| {
        let filter = Matrix::slice_of(setup.example.conv.weights(), 0, 0);
        let gains = filter.responses(33, [1, 1]);
        let across = (0..=64).map(|i| filter.response([0.0, i as f32 / 128.0])).collect();
        setup.origin.clear();
        Ok(Box::new(Response { filter, gains, across }))
    })
};

struct Response {
    filter: Matrix,
    /// From half a turn a pixel backwards to half a turn forwards, along both axes.
    gains: Matrix,
    /// From none to half a turn.
    across: Vec<f32>,
}

impl Diagram for Response {
    /// A beat for each frequency, from flat to one wave in two pixels.
    fn beats(&self, _: &Example) -> usize {
        PIXELS / 2 + 1
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, filter) = (stage.colours, stage.moment, &self.filter);
        let frequency = moment.beat as f32 / PIXELS as f32;
        let before = moment.previous() as f32 / PIXELS as f32;
        let moving = egui::lerp(before..=frequency, moment.moved());
        let most = self.across.iter().fold(self.gains.peak(), |most, &gain| most.max(gain));
        let (wave, middle) = (|x: f32| (TAU * moving * x).cos(), (filter.width - 1) as f32 / 2.0);
        let filtered = |x: f32| {
            let taps = filter.values.iter().enumerate();
            taps.map(|(tap, weight)| weight * wave(x + (tap % filter.width) as f32 - middle)).sum()
        };
        let top = Rect::from_min_size(pos2(0.0, 0.0), vec2(350.0, 112.0));
        let names = [
            "<i:wave in>  <w:from −1 to 1>".into(),
            format!("<o:wave out>  <w:from −{0} to {0}>", short(most)),
        ];
        let input = Chart::new(stage, top, 1.0, &names[0]);
        input.curve(stage, wave, 1.6, stage.tint(colours.input, 0.6));
        input.dots(stage, wave, 1, colours.input);
        let output = Chart::new(stage, top.translate(vec2(0.0, 150.0)), most, &names[1]);
        output.curve(stage, filtered, 1.6, stage.tint(colours.output, 0.6));
        output.dots(stage, filtered, 1, colours.output);

        let card = Rect::from_min_size(pos2(376.0, 0.0), vec2(330.0, 262.0));
        stage.fill(card, 8.0, colours.panel);
        stage.name(card, "<b:gain> <w:of waves that run across>");
        let plot = Rect::from_min_max(card.min + vec2(46.0, 18.0), card.max - vec2(20.0, 44.0));
        let place = |turns: f32, gain: f32| {
            pos2(
                plot.left() + 2.0 * turns * plot.width(),
                plot.bottom() - gain / most.max(1e-20) * plot.height(),
            )
        };
        stage.line(
            [plot.left_top(), plot.left_bottom(), plot.right_bottom()],
            1.0,
            stage.tint(colours.weak, 0.6),
        );
        let curve = self.across.iter().enumerate().map(|(i, &gain)| place(i as f32 / 128.0, gain));
        stage.line(Vec::from_iter(curve), 2.8, colours.filter);
        let point = place(moving, filter.response([0.0, moving]));
        stage.line([place(moving, 0.0), point], 1.4, colours.output);
        stage.fill(Rect::from_center_size(point, Vec2::splat(14.0)), 7.0, colours.output);
        stage.label(
            plot.left_top() - vec2(10.0, 0.0),
            Align::Max,
            12.0,
            &format!("<w:{}>", short(most)),
        );
        for turns in [0.0, 0.25, 0.5] {
            stage.label(
                place(turns, 0.0) + vec2(0.0, 15.0),
                Align::Center,
                12.0,
                &format!("<w:{turns}>"),
            );
        }
        stage.label_within(
            plot.center_bottom() + vec2(0.0, 32.0),
            12.0,
            200.0,
            "<w:waves per pixel>",
        );

        // Small fractions are better seen in colours alone.
        let side = if example.is_filter_over(4) { Stage::LEGIBLE - 0.5 } else { 32.0 };
        let taps = example.filter_board(0, 7).within(vec2(150.0, 96.0), side);
        let taps = taps.centred(pos2(812.0, 48.0));
        parts::filter(stage, example, &taps, 0, 0, Focus::on(Index::default()));
        stage.name(taps.rect(), "<f:filter>");
        let map = Rect::from_center_size(pos2(812.0, 200.0), Vec2::splat(124.0));
        let pixels = self
            .gains
            .values
            .iter()
            .map(|gain| stage.colour_of(colours.filter, gain / most.max(1e-20)));
        stage.raster(map, ColorImage::new([33, 33], pixels.collect()), None);
        stage.name(map, "<b:every direction>");
        let spot = map.center() + vec2(moving * map.width() * 32.0 / 33.0, 0.0);
        stage.outline(Rect::from_center_size(spot, Vec2::splat(9.0)), 2.0, colours.text);

        let gain = filter.response([0.0, frequency]);
        stage.fact("frequency", frequency);
        stage.result("gain", short(gain));
        stage.fact("flat_gain", short(self.across[0]));
        stage.fact("finest_gain", short(self.across[64]));
        stage.answer(match moment.beat {
            0 => format!(
                "Flat ground comes out <b:{}> times as strong: the size of the <f:weights>’ sum.",
                short(gain)
            ),
            beat => format!(
                "A wave of <i:{} pixels> comes out <b:{}> times as strong.",
                short(PIXELS as f32 / beat as f32),
                short(gain)
            ),
        });
    }
}

pub(super) const ALIAS: DiagramKind = DiagramKind {
    usual: |setting| setting.layer.stride = [2, 2],
    fixes: WITH_STRIDE,
    hides: &[Control::Input, Control::Patch, Control::Size, Control::Weights, Control::Kernel],
    ..DiagramKind::new("alias", "alias", |setup| {
        setup.origin.clear();
        Ok(Box::new(Alias))
    })
};

struct Alias;

impl Diagram for Alias {
    /// A beat for each frequency, up to one wave in two pixels.
    fn beats(&self, _: &Example) -> usize {
        PIXELS / 2
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, stride) =
            (stage.colours, stage.moment, example.geometry().x().stride);
        let [before, frequency] =
            [moment.previous(), moment.beat].map(|beat| (beat + 1) as f32 / PIXELS as f32);
        // Whole turns between two of the pixels that are kept cannot be seen.
        let seen = |frequency: f32| {
            let turns = frequency * stride as f32;
            (turns - turns.round()).abs() / stride as f32
        };
        let moving = egui::lerp(before..=frequency, moment.moved());
        let wave = |frequency: f32| move |x: f32| (TAU * frequency * x).cos();
        let top = Rect::from_min_size(pos2(0.0, 0.0), vec2(820.0, 120.0));
        let input = Chart::new(stage, top, 1.0, "<i:every pixel>");
        input.curve(stage, wave(moving), 2.0, stage.tint(colours.input, 0.7));
        input.dots(stage, wave(moving), 1, colours.input);
        let name = format!("<o:one pixel in {stride}>  <w:and the slowest wave through them>");
        let output = Chart::new(stage, top.translate(vec2(0.0, 158.0)), 1.0, &name);
        output.curve(stage, wave(moving), 1.2, stage.tint(colours.input, 0.35));
        if !stage.is_asking {
            output.curve(stage, wave(seen(moving)), 2.6, colours.output);
        }
        output.dots(stage, wave(moving), stride, colours.output);

        let (length, seen) = (short(frequency.recip()), seen(frequency));
        stage.fact("frequency", frequency);
        stage.result("seen", short(seen));
        if seen > 0.0 && seen < frequency - 1e-4 {
            let question = format!(
                "A wave of <i:{length} pixels>, at one pixel in {stride}: how many pixels long does it seem?"
            );
            stage.ask(question, seen.recip());
        }
        stage.answer(match seen {
            _ if seen > frequency - 1e-4 => {
                format!("A wave of <i:{length} pixels> is still <o:itself>.")
            }
            0.0 => format!("A wave of <i:{length} pixels> passes for <o:flat ground>."),
            _ => format!(
                "A wave of <i:{length} pixels> passes for one of <o:{} pixels>.",
                short(seen.recip())
            ),
        });
    }
}
