//! A patch and a filter slice for each channel, and one sum of them all.

use egui::{Align, Rect, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, plural, total};
use crate::learn::board::VisibleRange;
use crate::learn::example::{Example, Focus, Term};
use crate::learn::stage::{Look, Stage, factor, short};
use crate::math::tensor::Index;

const MOST: usize = 4;

pub(super) const CHANNELS: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.channels) = ([5, 5], 3),
    ..DiagramKind::new("channels", "channels", |_| Ok(Box::new(Channels { listing: None })))
};

pub(super) struct Channels {
    /// In place of the step's own, where that is about one channel.
    pub listing: Option<&'static str>,
}

impl Diagram for Channels {
    /// A beat for each output, with all the maps of a pixel in turn.
    fn beats(&self, example: &Example) -> usize {
        example.out().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        stage.listing = if example.conv.groups() > 1 { Some("groups") } else { self.listing };
        let (colours, out, moment) = (stage.colours, example.out(), stage.moment);
        let at_beat = |beat: usize| example.at(beat % out.c, beat / out.c);
        let own = at_beat(moment.beat);
        let focus = example.follow(Focus::on(own), stage.pointer);
        let (at, read) = (focus.at, example.conv.channels_of(focus.at.c));
        let first = example.conv.channels_of(own.c).start;
        let channels = VisibleRange::page(example.input.shape().c, MOST, first);

        // A large filter is better seen whole, in colours alone, than as a corner of tiny digits.
        let is_large = example.is_filter_over(5);
        let [inputs, taps, outputs] = if is_large { [20, 14, 3] } else { [7, 5, 5] };
        let side = if is_large { Stage::LEGIBLE - 0.5 } else { 27.5 };
        let input = example.input_board(own, inputs).within(vec2(156.0, 150.0), side);
        let slice = example.filter_board(0, taps).within(vec2(140.0, 108.0), side);
        let (pitch, tall) = (
            input.rect().width().max(slice.rect().width()).max(90.0) + 26.0,
            input.rect().height(),
        );
        let filter_y = tall + 28.0 + slice.rect().height() / 2.0;
        let sum_y = filter_y + slice.rect().height() / 2.0 + 44.0;
        let partial =
            |c: usize| total(&example.terms(at, c * example.taps()..(c + 1) * example.taps()));

        let mut sums = Vec::new();
        for (i, &c) in channels.shown.iter().enumerate() {
            let (x, is_read) = (pitch * i as f32, read.contains(&c));
            let board = input.centred(pos2(x, tall / 2.0));
            parts::input(stage, example, &board, c, focus, is_read);
            stage.label_within(pos2(x, -14.0), 14.0, pitch - 8.0, &format!("<i:channel {c}>"));
            if !is_read {
                stage.label_within(pos2(x, filter_y), 13.0, pitch - 8.0, "<w:not read>");
                continue;
            }
            stage.outline(
                parts::window(stage, example, &board, at_beat(moment.previous()), at),
                2.4,
                colours.input,
            );
            parts::filter(stage, example, &slice.centred(pos2(x, filter_y)), at.c, c, focus);
            stage.sign(pos2(x, tall + 14.0), "×");
            stage.sign(pos2(x, sum_y - 31.0), "=");
            if !sums.is_empty() {
                stage.sign(pos2(x - pitch / 2.0, sum_y), "+");
            }
            let look = Look::new(colours.weak, partial(c), example.peaks.sum);
            sums.push((Rect::from_center_size(pos2(x, sum_y), vec2(52.0, 32.0)), look));
        }
        sums.iter().for_each(|&(rect, look)| stage.cell(rect, look.when(!moment.is_pending())));
        let left = -pitch / 2.0;
        let extent = |shown: usize, len: usize| {
            if shown < len { format!("{shown} of {len}") } else { String::new() }
        };
        let rows = [
            (
                tall / 2.0,
                "<i:input>".into(),
                [input.size(), extent(channels.shown.len(), channels.len)],
            ),
            (filter_y, format!("<f:filter {}>", at.c), [slice.size(), String::new()]),
            (sum_y, "<b:sums>".into(), Default::default()),
        ];
        for (y, name, notes) in rows {
            stage.label(pos2(left, y), Align::Max, 15.0, &name);
            for (i, note) in notes.iter().enumerate() {
                stage.label(
                    pos2(left, y + 18.0 + 15.0 * i as f32),
                    Align::Max,
                    12.0,
                    &format!("<w:{note}>"),
                );
            }
        }
        stage.claim(Rect::from_min_max(pos2(left - 92.0, 0.0), pos2(0.0, sum_y + 20.0)));

        let maps = VisibleRange::page(out.c, MOST, own.c);
        let across = maps.shown.len().div_ceil(2);
        let map = example
            .output_board(own, outputs)
            .within(Vec2::splat(if maps.len > 1 { 112.0 } else { 170.0 }), 36.0);
        let step = vec2(map.rect().width().max(84.0) + 22.0, map.rect().height() + 36.0);
        let size = step * vec2(across as f32, maps.shown.len().min(2) as f32);
        let mut right = left + pitch * channels.shown.len() as f32;
        if example.conv.bias().values().iter().any(|&bias| bias != 0.0) {
            stage.sign(pos2(right - 8.0, sum_y), "+");
            let rect = Rect::from_center_size(pos2(right + 40.0, sum_y), vec2(52.0, 32.0));
            parts::bias(stage, example, rect, at.c);
            right += 16.0;
        }
        let corner = pos2(right + 62.0, (sum_y - size.y) / 2.0);
        stage.leads_to(pos2(corner.x - 30.0, sum_y / 2.0), "");
        let mut target = None;
        for (i, &o) in maps.shown.iter().enumerate() {
            let board = map.centred(
                corner + step * vec2((i % across) as f32 + 0.5, (i / across) as f32 + 0.5),
            );
            parts::output(stage, example, &board, o, focus, |at: Index| {
                example.row(at) * out.c + at.c
            });
            stage.label_within(
                board.rect().center_top() - vec2(0.0, 14.0),
                14.0,
                step.x - 8.0,
                &format!("<o:map {o}>"),
            );
            target = target.or(board.cell(at.y, at.x).filter(|_| o == at.c));
        }
        let note = format!("<w:{}, {}>", plural(out.c, "map"), map.size());
        stage.label_within(
            pos2(corner.x + size.x / 2.0, corner.y + size.y - 2.0),
            12.0,
            size.x,
            &note,
        );
        stage.pending(target);
        for (i, &(rect, look)) in sums.iter().enumerate() {
            stage.fly_in_turn(Some(rect), target, look, [i, sums.len()]);
        }

        let mut words: Vec<_> =
            read.clone().take(6).map(|c| format!("<b:{}>", factor(partial(c)))).collect();
        words.extend((read.len() > 6).then(|| format!("<w:{} more>", read.len() - 6)));
        let pointed = focus.column.map(|column| example.term(at, column)).filter(|_| is_large);
        let working = match example.columns_of(at.c).len() {
            terms if let Some(term @ Term { weight: Some(weight), .. }) = pointed => format!(
                "<w:One of {terms} products, at tap ({}, {}) of channel {}:>  {} = <b:{}>",
                term.ky,
                term.kx,
                term.c,
                parts::products_in_words(&[(term.value, weight)]),
                short(term.value * weight)
            ),
            terms if terms <= 9 || read.len() == 1 => example.sum_in_words(at),
            terms => {
                format!(
                    "<w:{terms} products:>  {} {}",
                    words.join(" + "),
                    example.result_in_words(at)
                )
            }
        };
        parts::explain_output(stage, example, focus, working);
        parts::complete_the_question(stage, example, at);
    }
}
