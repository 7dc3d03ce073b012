//! Which channels feed which maps in each kind of layer, and what that costs.

use egui::{Rect, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::plural;
use crate::draw::display::number;
use crate::learn::control::Control;
use crate::learn::example::Example;
use crate::learn::stage::Stage;

const MOST_CHANNELS: usize = 8;
const PITCH: f32 = 184.0;

/// A layer, as far as its cost goes.
#[derive(Clone, Copy)]
struct Part {
    inputs: usize,
    maps: usize,
    groups: usize,
    taps: usize,
}

impl Part {
    fn weights(self) -> usize {
        self.maps * self.inputs / self.groups * self.taps
    }
}

fn designs(example: &Example) -> Vec<(String, Vec<Part>)> {
    let (inputs, maps, size) =
        (example.input.shape().c, example.out().c, example.conv.weights().shape());
    let dense = Part { inputs, maps, groups: 1, taps: size.area() };
    let (depthwise, pointwise) =
        (Part { maps: inputs, groups: inputs, ..dense }, Part { taps: 1, ..dense });
    let divides = |&groups: &usize| {
        groups > 1 && inputs.is_multiple_of(groups) && maps.is_multiple_of(groups)
    };
    let groups = std::iter::once(example.conv.groups()).chain(2..inputs).find(divides);
    let mut designs = vec![(format!("dense {} × {}", size.h, size.w), vec![dense])];
    designs
        .extend(groups.map(|groups| (format!("{groups} groups"), vec![Part { groups, ..dense }])));
    let rest = [
        ("depthwise", vec![depthwise]),
        ("1 × 1", vec![pointwise]),
        ("depthwise, then 1 × 1", vec![depthwise, pointwise]),
    ];
    designs.extend(rest.map(|(name, parts)| (name.into(), parts)));
    designs
}

pub(super) const COST: DiagramKind = DiagramKind {
    hides: &[Control::Weights, Control::Bias, Control::Activation],
    usual: |setting| (setting.channels, setting.layer.maps) = (8, 8),
    ..DiagramKind::new("cost", "cost", |_| Ok(Box::new(Cost)))
};

struct Cost;

impl Diagram for Cost {
    /// A beat for each design.
    fn beats(&self, example: &Example) -> usize {
        designs(example).len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, designs) = (stage.colours, stage.moment, designs(example));
        let weights = |parts: &[Part]| parts.iter().map(|part| part.weights()).sum::<usize>();
        let most = designs.iter().fold(1, |most, (_, parts)| weights(parts).max(most));
        stage.claim(Rect::from_min_max(
            pos2(-PITCH / 2.0, -140.0),
            pos2(PITCH * (designs.len() as f32 - 0.5), 180.0),
        ));
        for (i, (name, parts)) in designs.iter().enumerate() {
            let middle = PITCH * i as f32;
            let card = Rect::from_min_max(
                pos2(middle - PITCH / 2.0 + 5.0, -140.0),
                pos2(middle + PITCH / 2.0 - 5.0, 180.0),
            );
            stage.fill(card, 8.0, colours.panel);
            stage.outline((i == moment.beat).then_some(card), 1.5, colours.accent);
            stage.label_within(pos2(middle, -120.0), 15.0, PITCH - 22.0, &format!("<b:{name}>"));
            let dot = |layer: usize, index: usize, count: usize| {
                let x = middle + 128.0 * (layer as f32 / parts.len() as f32 - 0.5);
                pos2(x, 25.0 * (index as f32 - (count.min(MOST_CHANNELS) - 1) as f32 / 2.0) - 4.0)
            };
            let drawn = if i == moment.beat { moment.moved() } else { f32::from(i < moment.beat) };
            for (layer, part) in parts.iter().enumerate().filter(|_| drawn > 0.0) {
                for map in 0..part.maps.min(MOST_CHANNELS) {
                    let each = part.inputs / part.groups;
                    let first = map / (part.maps / part.groups) * each;
                    for c in first..(first + each).min(MOST_CHANNELS) {
                        let (from, to) =
                            (dot(layer, c, part.inputs), dot(layer + 1, map, part.maps));
                        let width = if part.taps > 1 { 2.4 } else { 0.7 };
                        stage.line(
                            [from, from.lerp(to, drawn)],
                            width,
                            colours.filter.gamma_multiply(if each > 1 { 0.55 } else { 0.9 }),
                        );
                    }
                }
            }
            let counts = std::iter::once(parts[0].inputs).chain(parts.iter().map(|part| part.maps));
            for (layer, count) in counts.enumerate() {
                for index in 0..count.min(MOST_CHANNELS) {
                    let hue = if layer == 0 { colours.input } else { colours.output };
                    stage.fill(
                        Rect::from_center_size(dot(layer, index, count), Vec2::splat(15.0)),
                        3.0,
                        hue,
                    );
                }
            }
            let track = Rect::from_center_size(pos2(middle, 116.0), vec2(PITCH - 40.0, 12.0));
            let grown = if i == moment.beat { moment.flown(0, 1) } else { drawn };
            stage.fill(track, 3.0, colours.control);
            if grown > 0.0 {
                stage.fill(
                    track.with_max_x(
                        track.left() + track.width() * grown * weights(parts) as f32 / most as f32,
                    ),
                    3.0,
                    colours.filter,
                );
            }
            if moment.has_done(i) {
                stage.label_within(
                    pos2(middle, 140.0),
                    14.0,
                    PITCH - 22.0,
                    &format!(
                        "<b:{}> multiply-adds",
                        number::count(weights(parts) * example.rows())
                    ),
                );
                stage.label_within(
                    pos2(middle, 161.0),
                    13.0,
                    PITCH - 22.0,
                    &format!("<w:{} weights>", number::count(weights(parts))),
                );
            }
        }
        if example.input.shape().c.max(example.out().c) > MOST_CHANNELS {
            stage.label_within(
                pos2(stage.bounds.center().x, 194.0),
                12.0,
                400.0,
                &format!("<w:the first {MOST_CHANNELS} channels and maps are drawn>"),
            );
        }

        let (name, parts) = &designs[moment.beat];
        let words = |part: &Part| {
            format!(
                "<o:{} maps> × <i:{} read> × <f:{}>",
                part.maps,
                part.inputs / part.groups,
                plural(part.taps, "tap")
            )
        };
        let ratio =
            number::significant(100.0 * weights(parts) as f64 / weights(&designs[0].1) as f64, 2);
        let listed = parts.iter().map(|part| (part.inputs, part.maps, part.groups, part.taps));
        stage.fact("parts", format!("{:?}", Vec::from_iter(listed)));
        stage.result("design_macs", weights(parts) * example.rows());
        stage.facts.set_count("dense_weights", weights(&designs[0].1));
        stage.facts.set_count("pair_weights", weights(&designs[designs.len() - 1].1));
        stage.ask(
            format!(
                "How many <f:weights> does “{name}” take, with {} channels in and {} maps out?",
                parts[0].inputs,
                parts[parts.len() - 1].maps
            ),
            weights(parts) as f32,
        );
        stage.answer(format!(
            "{} = <b:{}> weights, {ratio}% of dense",
            parts.iter().map(words).collect::<Vec<_>>().join("  +  "),
            weights(parts)
        ));
    }
}
