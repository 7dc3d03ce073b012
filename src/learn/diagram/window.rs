//! One channel: the input, the patch under the window, the filter, their products, the output.

use egui::{Rect, Vec2, vec2};

use super::channels::Channels;
use super::kind::{Diagram, DiagramKind, Prepared, Setup};
use super::parts::{self, emphasis, products_in_words, total};
use crate::learn::board::{Board, BoardRow, CELL};
use crate::learn::example::{Example, Focus};
use crate::learn::facts::UNKNOWN;
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, short};
use crate::math::tensor::Index;

struct Boards {
    patch: Board,
    filter: Board,
    products: Board,
    sum: Rect,
    output: Board,
}

pub(super) const PRODUCTS: DiagramKind =
    DiagramKind::new("products", "one-output", |setup| on_one_channel(setup, Products));

struct Products;

impl Diagram for Products {
    /// A beat for each product of the first output, and one to write it.
    fn beats(&self, example: &Example) -> usize {
        example.taps() + 1
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (beat, taps, at) = (stage.moment.beat, example.taps(), Index::default());
        let own = Focus { column: (beat < taps).then_some(beat), ..Focus::on(at) };
        let focus = example.follow(own, stage.pointer);
        let made = if stage.pointer.is_some() {
            taps
        } else {
            taps.min(beat + usize::from(stage.moment.is_done()))
        };
        let boards = draw_boards(stage, example, [own, focus], at, made, |other| {
            if other == at { taps } else { usize::MAX }
        });
        if beat == taps || stage.pointer.is_some() {
            return deliver(stage, example, &boards, focus);
        }

        let (term, terms) = (example.term(at, beat), example.terms(at, 0..beat + 1));
        let to = boards.products.cell(term.ky, term.kx);
        stage.pending(to);
        stage.fly(
            boards.patch.cell(term.ky, term.kx),
            to,
            parts::patch(stage, example, 0, beat, focus),
        );
        stage.fly(
            boards.filter.cell(term.ky, term.kx),
            to,
            parts::weight(stage, example, 0, beat, focus),
        );
        parts::tell_focus(stage, example, focus);
        stage.fact("out", UNKNOWN);
        stage.ask(
            "What is the next product: this <i:pixel> times its <f:weight>?".into(),
            total(&terms[beat..]),
        );
        stage.answer(format!(
            "{} = <b:{}> <w:so far>",
            products_in_words(&terms),
            short(total(&terms))
        ));
    }
}

pub(super) const SLIDE: DiagramKind =
    DiagramKind::new("slide", "slide", |setup| on_one_channel(setup, Slide));

struct Slide;

impl Diagram for Slide {
    /// A beat for each output.
    fn beats(&self, example: &Example) -> usize {
        example.out().count()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (out, moment) = (example.out(), stage.moment);
        let own = Focus::on(out.index(moment.beat));
        let focus = example.follow(own, stage.pointer);
        let made = if moment.is_pending() { 0 } else { example.taps() };
        let boards =
            draw_boards(stage, example, [own, focus], out.index(moment.previous()), made, |at| {
                out.offset(at)
            });
        deliver(stage, example, &boards, focus);
    }
}

/// A window over one plane cannot show a sum over several.
fn on_one_channel(setup: &Setup, diagram: impl Diagram + 'static) -> Prepared {
    if setup.example.input.shape().c > 1 {
        return Ok(Box::new(Channels { listing: Some("channels") }));
    }
    Ok(Box::new(diagram))
}

fn deliver(stage: &mut Stage, example: &Example, boards: &Boards, focus: Focus) {
    let to = boards.output.cell(focus.at.y, focus.at.x);
    stage.pending(to);
    stage.fly(Some(boards.sum), to, parts::made(stage, example, focus.at, focus, true));
    parts::explain_output(stage, example, focus, example.sum_in_words(focus.at));
    parts::complete_the_question(stage, example, focus.at);
}

/// `own` decides what is in sight, so that nothing moves from under the pointer. The first
/// `made` products are shown.
fn draw_boards(
    stage: &mut Stage,
    example: &Example,
    [own, focus]: [Focus; 2],
    before: Index,
    made: usize,
    beat_of: impl Fn(Index) -> usize,
) -> Boards {
    stage.listing = (!parts::is_plain(&example.conv)).then_some("geometry");
    let (colours, at, mut board_row) = (stage.colours, focus.at, BoardRow::default());
    let taps = example.filter_board(own.column.unwrap_or(0), 5);
    let wide = (30.0 * taps.columns.shown.len() as f32).clamp(135.0, 180.0);
    let taps = taps.within(vec2(wide, 200.0), CELL);
    let input = board_row.place(example.input_board(own.at, 12).within(Vec2::splat(290.0), CELL));
    board_row.skip(36.0);
    let (patch, times) = (board_row.place(taps.clone()), board_row.skip(30.0));
    let (filter, equals) = (board_row.place(taps.clone()), board_row.skip(30.0));
    let products = board_row.place(taps);
    board_row.skip(56.0);
    let output = board_row.place(example.output_board(own.at, 8).within(Vec2::splat(216.0), CELL));
    let sum =
        Rect::from_center_size(products.rect().center_bottom() + vec2(0.0, 52.0), vec2(52.0, CELL));

    let window = parts::window(stage, example, &input, before, at);
    stage.beam(window, Some(patch.rect()), colours.input);
    parts::input(stage, example, &input, 0, focus, true);
    stage.outline(window, 2.6, colours.input);
    let is_padded = example.geometry().y().pad != [0; 2] || example.geometry().x().pad != [0; 2];
    // Whole rows and columns go unread, so the first of each tells.
    let mut edges = example.input.shape().indices().filter(|at| at.y == 0 || at.x == 0);
    let has_unread = edges.any(|at| example.copies(at) == 0);
    stage.title(
        input.rect(),
        if is_padded { "<i:input> <w:with its padding>" } else { "<i:input>" },
        &(input.size() + if has_unread { "; crossed: never read" } else { "" }),
    );
    stage.rulers(&input);

    let terms = example.terms(at, 0..example.taps());
    let peak =
        terms.iter().fold(0.0, |peak: f32, (value, weight)| peak.max((value * weight).abs()));
    for (ky, kx, rect) in patch.cells() {
        let column = example.column(0, ky, kx);
        let look =
            parts::patch(stage, example, example.row(at), column, Focus { pixel: None, ..focus });
        stage.cell(rect, look);
    }
    stage.grid(&products, |ky, kx| {
        let column = example.column(0, ky, kx);
        let look =
            Look::new(colours.weak, total(&terms[column..=column]), peak).when(column < made);
        look.with(emphasis(false, focus.column == Some(column), Emphasis::Plain))
    });
    parts::filter(stage, example, &filter, at.c, 0, focus);
    stage.title(patch.rect(), "<i:patch>", "");
    stage.title(filter.rect(), "<f:filter>", &filter.size());
    stage.title(products.rect(), "<b:products>", "");
    stage.sign(times, "×");
    stage.sign(equals, "=");

    stage.arrow(
        products.rect().center_bottom() + vec2(0.0, 6.0),
        sum.center_top() - vec2(0.0, 3.0),
        colours.weak,
    );
    let look = Look::new(colours.weak, total(&terms[..made]), example.peaks.sum).when(made > 0);
    let is_the_sum = made == terms.len() && example.conv.bias().values()[at.c] == 0.0;
    stage.cell(sum, if is_the_sum { look.of(Spot::Sum(at)) } else { look });
    stage.label_within(sum.center_bottom() + vec2(0.0, 14.0), 13.0, 90.0, "<w:sum>");
    if example.conv.bias().values()[at.c] != 0.0 {
        stage.sign(sum.left_center() - vec2(16.0, 0.0), "+");
        parts::bias(stage, example, sum.translate(vec2(-84.0, 0.0)), at.c);
    }

    parts::output(stage, example, &output, at.c, focus, beat_of);
    let name = if example.out().c > 1 {
        format!("<o:map {}> <w:of {}>", at.c, example.out().c)
    } else {
        "<o:output>".into()
    };
    stage.frame(&output, &name);
    Boards { patch, filter, products, sum, output }
}
