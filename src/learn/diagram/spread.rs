//! A transposed convolution: each input pixel adds a scaled copy of the filter to the output.

use egui::{Vec2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, emphasis, products_in_words, total};
use crate::learn::board::{Board, BoardRow, CELL, VisibleRange};
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, short, signed};
use crate::math::conv::{AxisWindow, Tap};
use crate::math::tensor::Index;

pub(super) const SPREAD: DiagramKind = DiagramKind {
    is_transposed: true,
    usual: |setting| (setting.patch, setting.layer.stride) = ([3, 3], [2, 2]),
    ..DiagramKind::new("spread", "transposed", |_| Ok(Box::new(Spread)))
};

struct Spread;

impl Diagram for Spread {
    /// A beat for each input pixel that the first map reads.
    fn beats(&self, example: &Example) -> usize {
        example.conv.channels_of(0).len() * example.input.shape().area()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, geometry) = (stage.colours, stage.moment, *example.geometry());
        let (shape, out, mut board_row) =
            (example.input.shape(), example.out(), BoardRow::default());
        let own = shape.index(moment.beat);
        let pixel = match stage.pointer {
            Some(Spot::Input { c, y, x }) => {
                example.source(c, y, x).filter(|&at| shape.contains(at)).unwrap_or(own)
            }
            _ => own,
        };
        let pointed = if let Some(Spot::Output(at)) = stage.pointer {
            Some(at).filter(|&at| out.contains(at))
        } else {
            None
        };
        // Where a tap of a pixel lands, unless the padding crops it away.
        let landing = |pixel: Index, ky: usize, kx: usize| {
            let (y, x) = (geometry.y().position(pixel.y, ky), geometry.x().position(pixel.x, kx));
            Some(Index::new(0, 0, y.try_into().ok()?, x.try_into().ok()?))
                .filter(|&at| out.contains(at))
        };
        let contributions = |at: Index| -> Vec<(Index, Tap)> {
            let taps = move |c| {
                geometry.taps(at.y, at.x).filter_map(move |tap| {
                    Some((Index::new(0, c, tap.source?.0, tap.source?.1), tap))
                })
            };
            example.conv.channels_of(0).flat_map(taps).collect()
        };
        let term = |&(from, tap): &(Index, Tap)| {
            (example.input[from], example.conv.weight(0, from.c, &tap))
        };

        let taps = example.filter_board(0, 5).within(vec2(150.0, 200.0), CELL);
        let input = Board::new(
            VisibleRange::page(shape.h, 6, own.y),
            VisibleRange::page(shape.w, 6, own.x),
        );
        let (input, times) = (board_row.place(input), board_row.skip(36.0));
        let (filter, equals) = (board_row.place(taps.clone()), board_row.skip(36.0));
        let (stamp, onto) = (board_row.place(taps), board_row.skip(88.0));
        let near = |window: AxisWindow, at: usize, len: usize| {
            let ends = [0, window.size - 1]
                .map(|k| window.position(at, k).clamp(0, len as isize - 1) as usize);
            VisibleRange::around(len, 11, &[ends[0], ends[1].min(ends[0] + 10)])
        };
        let output = Board::new(near(geometry.y(), own.y, out.h), near(geometry.x(), own.x, out.w));
        let output = board_row.place(output.within(Vec2::splat(290.0), CELL));

        let feeding = pointed.map(contributions).unwrap_or_default();
        stage.grid(&input, |y, x| {
            let at = Index { y, x, ..own };
            let is_lit = feeding.iter().any(|&(from, _)| from == at);
            let look = Look::new(colours.input, example.input[at], example.peaks.input);
            look.of(Spot::Input { c: at.c, y: y as isize, x: x as isize }).with(emphasis(
                is_lit,
                pointed.is_none() && at == pixel,
                Emphasis::Dim,
            ))
        });
        parts::filter(stage, example, &filter, 0, own.c, Focus::on(Index::default()));
        let peak = example.peaks.output;
        let scaled = |ky, kx| {
            let weight = example.weight(0, example.column(own.c, ky, kx)).unwrap_or(0.0);
            Look::new(colours.weak, example.input[pixel] * weight, peak)
        };
        stage.grid(&stamp, |ky, kx| Look {
            struck: landing(pixel, ky, kx).is_none(),
            ..scaled(ky, kx).when(!moment.is_pending())
        });

        let size = example.conv.weights().shape();
        let reached: Vec<_> =
            (0..size.area()).filter_map(|k| landing(pixel, k / size.w, k % size.w)).collect();
        let is_complete = moment.has_done(example.conv.channels_of(0).len() * shape.area() - 1);
        stage.grid(&output, |y, x| {
            let at = Index::new(0, 0, y, x);
            let all = contributions(at);
            let arrived: Vec<_> = all
                .iter()
                .filter(|(from, _)| moment.has_done(shape.offset(*from)))
                .map(term)
                .collect();
            let look = match arrived.len() {
                count
                    if is_complete || pointed == Some(at) || (count > 0 && count == all.len()) =>
                {
                    Look::new(colours.output, example.output[at], peak)
                }
                0 => Look::new(colours.output, None, peak),
                _ => Look::new(colours.weak, total(&arrived), peak),
            };
            let look = if look.hue == colours.output { look.of(Spot::Output(at)) } else { look };
            look.with(emphasis(
                pointed.is_none() && reached.contains(&at),
                pointed == Some(at),
                Emphasis::Plain,
            ))
        });
        for (ky, kx, rect) in stamp.cells() {
            let to = landing(pixel, ky, kx).and_then(|at| output.cell(at.y, at.x));
            stage.fly(Some(rect), to, scaled(ky, kx));
        }

        stage.frame(
            &input,
            &if shape.c > 1 { format!("<i:channel {}>", own.c) } else { "<i:input>".into() },
        );
        stage.title(filter.rect(), "<f:filter>", &filter.size());
        stage.title(stamp.rect(), "<b:stamp>", "");
        stage.frame(&output, if out.c > 1 { "<o:map 0>" } else { "<o:output>" });
        stage.sign(times, "×");
        stage.sign(equals, "=");
        stage.leads_to(onto - vec2(10.0, 0.0), "add");

        let value = short(example.input[pixel]);
        stage.fact("c", pixel.c);
        stage.fact("y", pixel.y);
        stage.fact("x", pixel.x);
        stage.fact("value", &value);
        let first = example.weight(0, example.column(own.c, 0, 0)).unwrap_or(0.0);
        stage.ask(
            "What is the top left number of this <i:pixel>’s stamp?".into(),
            example.input[pixel] * first,
        );
        stage.answer(match pointed {
            Some(at) if feeding.is_empty() => {
                format!("No stamp reaches here: 0 {}", example.result_in_words(at))
            }
            Some(at) => format!(
                "{} {}",
                products_in_words(&feeding.iter().map(term).collect::<Vec<_>>()),
                example.result_in_words(at)
            ),
            None => {
                let [y, x] = [(geometry.y(), pixel.y), (geometry.x(), pixel.x)]
                    .map(|(window, at)| signed(window.position(at, 0)));
                let corner = [(example.input[pixel], first)];
                format!(
                    "The stamp starts with {} = <b:{}>, and is added from <o:row {y}, column {x}>.",
                    products_in_words(&corner),
                    short(total(&corner))
                )
            }
        });
    }
}
