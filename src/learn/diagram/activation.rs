//! Each sum goes through the activation's curve to become an output.

use egui::{Align, Rect, Vec2, pos2, remap_clamp, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, emphasis};
use crate::learn::board::{BoardRow, CELL};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, short};
use crate::math::conv::Activation;
use crate::math::tensor::Index;

pub(super) const ACTIVATION: DiagramKind =
    DiagramKind::new("activation", "activation", |_| Ok(Box::new(Curve)));

struct Curve;

impl Diagram for Curve {
    /// A beat for each output.
    fn beats(&self, example: &Example) -> usize {
        example.out().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, out, activation) =
            (stage.colours, stage.moment, example.out(), example.conv.activation);
        let own = out.index(moment.beat);
        let focus = example.follow(Focus::on(own), stage.pointer);
        let (at, mut board_row) = (focus.at, BoardRow::default());
        let board = example.output_board(own, 7).within(Vec2::splat(220.0), 1.15 * CELL);
        let (sums, into) = (board_row.place(board.clone()), board_row.skip(64.0));
        let plot = Rect::from_center_size(board_row.skip(320.0), vec2(320.0, 250.0));
        let (out_of, output) = (board_row.skip(84.0), board_row.place(board));

        stage.grid(&sums, |y, x| {
            let here = Index { y, x, ..at };
            let look =
                Look::new(colours.weak, example.sums[here], example.peaks.sum).of(Spot::Sum(here));
            look.with(emphasis(false, here == at, Emphasis::Plain))
        });
        parts::output(stage, example, &output, at.c, focus, |at| out.offset(at));
        stage.frame(&sums, "<b:sums>");
        stage.frame(
            &output,
            &if out.c > 1 { format!("<o:map {}>", at.c) } else { "<o:output>".into() },
        );
        stage.leads_to(into, "");
        stage.leads_to(out_of - vec2(10.0, 0.0), "");

        let reach = example.peaks.sum.ceil().max(8.0);
        let curve: Vec<_> = (-120..=120)
            .map(|i| reach * i as f32 / 120.0)
            .map(|v| (v, activation.apply(v.into()) as f32))
            .collect();
        let (low, high) =
            curve.iter().fold((0.0_f32, 1.0_f32), |(low, high), &(_, v)| (low.min(v), high.max(v)));
        // A curve that is of the sums' size keeps its true slope.
        let high = if high >= 6.0 { high.max(0.6 * reach) } else { high };
        let (low, inner) = (low.min(-0.25 * high), plot.shrink2(vec2(22.0, 18.0)));
        let place = |v: f32, y: f32| {
            pos2(
                remap_clamp(v, -reach..=reach, inner.x_range()),
                remap_clamp(y, low..=high, inner.bottom()..=inner.top()),
            )
        };
        stage.claim(plot);
        stage.fill(plot, 8.0, colours.panel);
        stage.title(
            plot.with_min_y(plot.top() + 14.0),
            &match activation {
                Activation::None => "<b:No activation>".into(),
                _ => format!("<b:{}>", parts::activation_in_words(activation)),
            },
            "",
        );
        let axis = stage.tint(colours.weak, 0.55);
        stage.line([place(-reach, 0.0), place(reach, 0.0)], 1.0, axis);
        stage.line([place(0.0, low), place(0.0, high)], 1.0, axis);
        let top = curve.iter().fold(0.0_f32, |top, &(_, v)| top.max(v));
        stage.label(
            place(reach, 0.0) + vec2(4.0, 13.0),
            Align::Max,
            12.0,
            &format!("<w:{}>", short(reach)),
        );
        stage.label(
            place(-reach, 0.0) - vec2(4.0, 13.0),
            Align::Min,
            12.0,
            &format!("<w:{}>", short(-reach)),
        );
        stage.label(
            place(0.0, top) - vec2(7.0, 0.0),
            Align::Max,
            12.0,
            &format!("<w:{}>", short(top)),
        );
        stage.line(curve.iter().map(|&(v, y)| place(v, y)).collect::<Vec<_>>(), 2.6, colours.text);

        let finite = |at: Index| {
            (example.sums[at].is_finite() && example.output[at].is_finite())
                .then(|| place(example.sums[at], example.output[at]))
        };
        let earlier = sums
            .cells()
            .map(|(y, x, _)| Index { y, x, ..at })
            .filter(|&other| moment.has_done(out.offset(other)));
        for point in earlier.filter_map(finite) {
            stage.fill(Rect::from_center_size(point, Vec2::splat(8.0)), 4.0, colours.output);
        }
        if let Some(point) = finite(at) {
            let foot = place(example.sums[at], 0.0);
            let start = sums.cell(at.y, at.x).map_or(foot, |cell| cell.center());
            let dot = if moment.is_pending() { start.lerp(foot, moment.moved()) } else { point };
            if !moment.is_pending() {
                stage.line([foot, point, place(0.0, example.output[at])], 1.4, colours.output);
            }
            let dot = Rect::from_center_size(dot, Vec2::splat(14.0));
            stage.fill(dot, 7.0, if moment.is_pending() { colours.weak } else { colours.output });
            stage.fly(
                Some(dot),
                output.cell(at.y, at.x),
                parts::made(stage, example, at, focus, true),
            );
        }
        stage.pending(output.cell(at.y, at.x));

        let pairs = || example.sums.values().iter().zip(example.output.values());
        stage.fact("changed", pairs().filter(|(sum, output)| sum != output).count());
        let name = if activation == Activation::None { "unchanged" } else { activation.title() };
        parts::explain_output(
            stage,
            example,
            focus,
            format!("{name}(<b:{}>) = <o:{}>", short(example.sums[at]), short(example.output[at])),
        );
        stage.prompt.take_if(|_| activation == Activation::None);
        // The sums are given here, even while a question hides the output.
        stage.fact("sum", short(example.sums[at]));
    }
}
