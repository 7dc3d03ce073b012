//! Every place that the window can take along each axis, and the formula that counts them.

use egui::{Align, Rect, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{emphasis, padded_axis, tapped};
use crate::learn::board::{Board, VisibleRange};
use crate::learn::control::Control;
use crate::learn::example::Example;
use crate::learn::facts::UNKNOWN;
use crate::learn::figure::Emphasis;
use crate::learn::stage::{Look, Stage};

const WIDTH: f32 = 380.0;

pub(super) const SIZE: DiagramKind = DiagramKind {
    hides: &[Control::Maps, Control::Groups, Control::Weights, Control::Bias, Control::Activation],
    ..DiagramKind::new("size", "size", |_| Ok(Box::new(Size)))
};

struct Size;

impl Diagram for Size {
    /// A beat for each place, and one for the formula.
    fn beats(&self, example: &Example) -> usize {
        example.out().h.max(example.out().w) + 1
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, geometry) = (stage.colours, stage.moment, example.geometry());
        let (input, out) = (example.input.shape(), example.out());
        let is_asking = stage.is_asking;
        let is_counted = moment.beat >= out.h.max(out.w);
        let known = |count: usize| {
            if is_counted && !moment.is_pending() { count.to_string() } else { UNKNOWN.into() }
        };
        let axes =
            [("height", geometry.y(), input.h, out.h), ("width", geometry.x(), input.w, out.w)];
        let deepest = out.h.max(out.w).min(7);
        for (i, (name, window, len, outputs)) in axes.into_iter().enumerate() {
            let (middle, latest) = ((WIDTH + 90.0) * i as f32, moment.beat.min(outputs - 1));
            let along = padded_axis(window, len, 18, latest);
            let side = (WIDTH / (along.shown.len() + 1) as f32).min(32.0);
            let strip = Board::new(VisibleRange::whole(1), along.clone())
                .with_cell(side, 32.0)
                .centred(pos2(middle - 18.0, 0.0));
            let places = Board::new(VisibleRange::page(outputs, deepest, latest), along.clone())
                .with_cell(side, 28.0);
            let places = places.at(strip.rect().left_bottom() + vec2(0.0, 12.0));

            stage.grid(&strip, |_, k| {
                let position = k as isize + along.first;
                let [y, x] = if i == 0 { [position, 0] } else { [0, position] };
                let value = example.source(0, y, x).map_or(0.0, |at| example.input[at]);
                let is_lit =
                    !is_counted && moment.beat == latest && tapped(window, latest).contains(&k);
                let look = Look::new(colours.input, value, example.peaks.input).with(emphasis(
                    is_lit,
                    false,
                    Emphasis::Plain,
                ));
                Look { hollow: !(0..len as isize).contains(&position), ..look }
            });
            stage.column_ruler(&strip);
            let pads = window.pad[0] + window.pad[1];
            let part = if along.shown.len() < along.len { ", part" } else { "" };
            stage.label_within(
                pos2(middle, -50.0),
                15.0,
                WIDTH,
                &format!("<i:{name} {len}> <w:+ {pads} of padding{part}>"),
            );

            for &place in places.rows.shown.iter().filter(|&&place| place <= latest && !is_asking) {
                let back =
                    if place == moment.beat && place > 0 { 1.0 - moment.moved() } else { 0.0 };
                let shift = -back * vec2(window.stride.min(4) as f32 * side, places.cell.y);
                let taps = tapped(window, place);
                if let Some(span) = places.span(place..place + 1, taps[0]..taps[taps.len() - 1] + 1)
                {
                    stage.fill(
                        span.translate(shift).shrink2(vec2(3.0, 12.5)),
                        1.0,
                        stage.tint(colours.filter, 0.5),
                    );
                }
                for tap in taps.iter().filter_map(|&k| places.cell(place, k)) {
                    stage.fill(
                        tap.translate(shift).shrink2(vec2(1.5, 4.0)),
                        4.0,
                        stage.shade(colours.filter, 0.85),
                    );
                }
                let row = places.row(place).expect("it is in sight");
                let tally = Rect::from_center_size(
                    pos2(row.right() + 28.0, row.center().y),
                    vec2(32.0, 26.0),
                );
                if moment.has_done(place) {
                    stage.label(tally.center(), Align::Center, 17.0, &format!("<o:{}>", place + 1));
                }
            }

            let y = places.corner.y + 28.0 * deepest as f32 + 26.0;
            let result = known(outputs);
            let formula = format!(
                "⌊(<i:{len}> + {pads} − <f:{}>) / {}⌋ + 1 = <o:{result}>",
                window.span(),
                window.stride
            );
            stage.label(pos2(middle, y), Align::Center, 20.0, &formula);
            stage.claim(Rect::from_center_size(pos2(middle, y), vec2(WIDTH + 30.0, 30.0)));
        }
        stage.fact("counted_rows", known(out.h));
        stage.fact("counted_columns", known(out.w));
        stage.working =
            "⌊(<i:input> + padding − <f:span of the filter>) / stride⌋ + 1 = <o:output>".into();
        stage.ask("How many columns does the <o:output> have?".into(), out.w as f32);
        stage.prompt.iter_mut().for_each(|prompt| prompt.is_of_the_step = true);
    }
}
