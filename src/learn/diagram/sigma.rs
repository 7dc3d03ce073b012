//! The whole layer as one formula, with its indices running.

use egui::{Align, Rect, Vec2, pos2, vec2};

use super::kind::{Diagram, DiagramKind};
use super::parts::{self, products_in_words, total};
use crate::learn::board::{BoardRow, CELL};
use crate::learn::control::Control;
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Text};
use crate::learn::stage::{Look, Stage, short, signed};
use crate::math::conv::AxisWindow;
use crate::math::tensor::Index;

const TYPE: f32 = 22.0;
/// The outputs whose terms are gone through.
const OUTPUTS: usize = 2;

pub(super) const SIGMA: DiagramKind = DiagramKind {
    usual: |setting| (setting.patch, setting.layer.size) = ([4, 5], [2, 2]),
    fixes: &[Control::Groups, Control::Activation],
    ..DiagramKind::new("sigma", "sigma", |_| Ok(Box::new(Sigma)))
};

struct Sigma;

/// "2·i + u − 1", without what is 1 or 0.
fn position(window: AxisWindow, output: &str, tap: &str) -> String {
    let times = |by: usize, name: &str| if by > 1 { format!("{by}·{name}") } else { name.into() };
    let pad = if window.pad[0] > 0 { format!(" − {}", window.pad[0]) } else { String::new() };
    format!("{} + {}{pad}", times(window.stride, output), times(window.dilation, tap))
}

impl Diagram for Sigma {
    /// A beat for each term.
    fn beats(&self, example: &Example) -> usize {
        example.rows().min(OUTPUTS) * example.columns()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, columns) = (stage.colours, stage.moment, example.columns());
        let own = example.at(0, moment.beat / columns);
        let own = Focus { column: Some(moment.beat % columns), ..Focus::on(own) };
        let focus = example.follow(own, stage.pointer);
        let (at, column) = (focus.at, focus.column.unwrap_or(columns - 1));
        let (term, geometry) = (example.term(at, column), example.geometry());
        let (channels, maps) = (example.input.shape().c, example.out().c);
        let is_biased = example.conv.bias().values().iter().any(|&bias| bias != 0.0);

        let mut board_row = BoardRow::default();
        let input =
            board_row.place(example.input_board(own.at, 7).within(vec2(230.0, 150.0), CELL));
        let times = board_row.skip(50.0);
        let filter =
            board_row.place(example.filter_board(column, 5).within(Vec2::splat(140.0), CELL));
        let (adds, sum, onto) = (board_row.skip(80.0), board_row.skip(90.0), board_row.skip(80.0));
        let output =
            board_row.place(example.output_board(own.at, 6).within(vec2(200.0, 150.0), CELL));
        let lit = if stage.is_asking { Focus::on(at) } else { focus };
        parts::input(stage, example, &input, term.c, lit, true);
        let before = example.at(0, moment.previous() / columns);
        stage.outline(parts::window(stage, example, &input, before, at), 2.4, colours.input);
        parts::filter(stage, example, &filter, at.c, term.c, lit);
        let row = |made: Index| {
            if made.c == 0 { (example.row(made) + 1) * columns - 1 } else { usize::MAX }
        };
        parts::output(stage, example, &output, at.c, focus, row);
        let terms = example.terms(at, 0..column + 1);
        let so_far = total(&terms[..terms.len() - usize::from(!moment.is_done())]);
        let sum = Rect::from_center_size(sum, vec2(58.0, 40.0));
        stage.cell(sum, Look::new(colours.weak, so_far, example.peaks.sum).with(Emphasis::Lit));
        stage.name(sum, "<b:Σ so far>");
        stage.sign(times - vec2(12.0, 0.0), "×");
        stage.leads_to(adds, "add");
        stage.leads_to(onto - vec2(12.0, 0.0), "");

        // An index that has only one value is left out.
        let index =
            |count: usize, text: String| if count > 1 { text + ", " } else { String::new() };
        let [o, c] = [(maps, "o"), (channels, "c")].map(|(count, name)| index(count, name.into()));
        let [map, channel] =
            [(maps, at.c), (channels, term.c)].map(|(count, it)| index(count, it.to_string()));
        stage.frame(&input, &format!("<i:x[{channel}:, :]>"));
        stage.frame(&filter, &format!("<f:w[{map}{channel}:, :]>"));
        stage.frame(&output, &format!("<o:y[{map}:, :]>"));

        let (y, x) = (position(geometry.y(), "i", "u"), position(geometry.x(), "j", "v"));
        let bias = if is_biased {
            format!(" <f:b{}> +", if maps > 1 { "[o]" } else { "" })
        } else {
            String::new()
        };
        let (left, right) =
            (format!("<o:y[{o}i, j]> ={bias}"), format!("<i:x[{c}{y}, {x}]> · <f:w[{o}{c}u, v]>"));
        let sums = [
            ("c", term.c, channels),
            ("u", term.ky, geometry.y().size),
            ("v", term.kx, geometry.x().size),
        ];
        let sums = &sums[usize::from(channels == 1)..];
        let [before, after] = [&left, &right].map(|it| Text::parse(it, &colours).width(TYPE));
        let start = (board_row.0 - before - after - 56.0 * sums.len() as f32) / 2.0 + before;
        let line = stage.bounds.top() - 66.0;
        stage.label(pos2(start, line), Align::Max, TYPE, &left);
        for (i, (name, _, count)) in sums.iter().enumerate() {
            let middle = pos2(start + 56.0 * (i as f32 + 0.5) + 4.0, line);
            stage.label(middle, Align::Center, 44.0, "Σ");
            stage.label_within(middle - vec2(0.0, 28.0), 13.0, 52.0, &format!("<w:{}>", count - 1));
            stage.label_within(middle + vec2(0.0, 28.0), 13.0, 52.0, &format!("<w:{name} = 0>"));
        }
        let end = start + 56.0 * sums.len() as f32 + 8.0;
        stage.label(pos2(end, line), Align::Min, TYPE, &right);
        stage.claim(Rect::from_min_max(pos2(start - before, line), pos2(end + after, line)));
        let outer = [("o", at.c, maps), ("i", at.y, 0), ("j", at.x, 0)];
        let running = outer[usize::from(maps == 1)..].iter().chain(sums);
        let running = Vec::from_iter(running.map(|(name, value, _)| format!("{name} = {value}")));
        let middle = pos2(board_row.0 / 2.0, line + 54.0);
        stage.label(middle, Align::Center, 15.0, &format!("<a:{}>", running.join("     ")));

        parts::tell_focus(stage, example, focus);
        stage.ask("What is the next term of the sum?".into(), total(&terms[column..]));
        let whole = match column + 1 == columns {
            true => format!(
                "   <w:Σ is {}, and y> {}",
                short(total(&terms)),
                example.result_in_words(at)
            ),
            false => String::new(),
        };
        stage.answer(format!(
            "<i:x[{channel}{}, {}]> · <f:w[{map}{channel}{}, {}]> = {} = <b:{}>{whole}",
            signed(term.y),
            signed(term.x),
            term.ky,
            term.kx,
            products_in_words(&terms[column..]),
            short(total(&terms[column..]))
        ));
    }
}
