//! The input, filter, output and matrix as every diagram draws them, and the sum in words.

use egui::{Align, Rect, pos2, vec2};

use crate::base::wording::noun_for;
use crate::draw::display::number;
use crate::learn::board::{Board, CELL, VisibleRange};
use crate::learn::example::{Example, Focus, cancels};
use crate::learn::figure::{Cell, Emphasis, Spot};
use crate::learn::patch;
use crate::learn::stage::{Look, Stage, factor, short, signed};
use crate::math::conv::{Activation, AxisWindow, Conv};
use crate::math::reference::Exact;
use crate::math::tensor::{Index, Tensor};

/// Longer sums are written with a gap.
const MOST_TERMS: usize = 12;
const WHOLE_FILTER: usize = 7;

/// Where the taps of output `at` fall along one axis of the padded input.
pub(super) fn tapped(axis_window: AxisWindow, at: usize) -> Vec<usize> {
    (0..axis_window.size).map(|k| at * axis_window.stride + k * axis_window.dilation).collect()
}

pub(super) fn padded_axis(
    axis_window: AxisWindow,
    len: usize,
    most: usize,
    at: usize,
) -> VisibleRange {
    let axis = VisibleRange::around(
        len + axis_window.pad[0] + axis_window.pad[1],
        most,
        &tapped(axis_window, at),
    );
    VisibleRange { first: -(axis_window.pad[0] as isize), ..axis }
}

pub(super) fn emphasis(is_lit: bool, is_marked: bool, otherwise: Emphasis) -> Emphasis {
    match () {
        () if is_marked => Emphasis::Marked,
        () if is_lit => Emphasis::Lit,
        () => otherwise,
    }
}

pub(super) fn plural(count: usize, thing: &str) -> String {
    format!("{} {}", number::count(count), noun_for(count, thing))
}

/// How many cells fit where `most` whole numbers do: fractions need wider ones.
fn room_for(tensor: &Tensor, most: usize) -> usize {
    let is_integer = tensor.values().iter().take(256).all(|value| value.fract() == 0.0);
    if is_integer { most } else { (3 * most).div_ceil(4) }
}

impl Example {
    /// With its padding, and at most `most` cells a side around the window of `at`.
    pub(super) fn input_board(&self, at: Index, most: usize) -> Board {
        let (geometry, input, most) =
            (self.geometry(), self.input.shape(), room_for(&self.input, most));
        Board::new(
            padded_axis(geometry.y(), input.h, most, at.y),
            padded_axis(geometry.x(), input.w, most, at.x),
        )
    }

    pub(super) fn filter_board(&self, column: usize, most: usize) -> Board {
        let (size, tap) = (self.conv.weights().shape(), column % self.taps());
        // A part of a filter is another filter, so it is whole for as long as it can be read.
        let most = if size.h.max(size.w) <= WHOLE_FILTER { WHOLE_FILTER } else { most };
        Board::new(
            VisibleRange::page(size.h, most, tap / size.w),
            VisibleRange::page(size.w, most, tap % size.w),
        )
    }

    /// Whether some of the filter would be out of sight, with `most` cells a side.
    pub(super) fn is_filter_over(&self, most: usize) -> bool {
        let size = self.conv.weights().shape();
        size.h.max(size.w) > room_for(self.conv.weights(), most)
    }

    pub(super) fn output_board(&self, at: Index, most: usize) -> Board {
        Board::new(
            VisibleRange::page(self.out().h, most, at.y),
            VisibleRange::page(self.out().w, most, at.x),
        )
    }

    pub(super) fn column_axis(&self, most: usize, column: usize) -> VisibleRange {
        VisibleRange::page(self.columns(), most, column).grouped(self.taps())
    }

    pub(super) fn matrix_board(&self, row: usize, column: usize, most_columns: usize) -> Board {
        let columns = self.column_axis(most_columns, column);
        let width = if columns.shown.len() > 18 { 26.0 } else { 32.0 };
        let height = if self.rows() > 8 { 25.0 } else { width };
        Board::new(VisibleRange::page(self.rows(), 12, row), columns).with_cell(width, height)
    }

    /// The cell of an input board under one tap of `at`.
    pub(super) fn tap_cell(&self, board: &Board, at: Index, column: usize) -> Option<Rect> {
        let term = self.term(at, column);
        board.cell((term.y - board.rows.first) as usize, (term.x - board.columns.first) as usize)
    }

    pub(super) fn window(&self, board: &Board, at: Index) -> Option<Rect> {
        let covered = |axis_window: AxisWindow, at: usize| {
            at * axis_window.stride..at * axis_window.stride + axis_window.span()
        };
        board.span(covered(self.geometry().y(), at.y), covered(self.geometry().x(), at.x))
    }

    /// The terms of the sum for `at`, as (value, weight).
    pub(super) fn terms(&self, at: Index, columns: std::ops::Range<usize>) -> Vec<(f32, f32)> {
        columns
            .map(|column| self.term(at, column))
            .filter_map(|term| Some((term.value, term.weight?)))
            .collect()
    }

    /// "3·1 + 4·(−2) + … = 7"
    pub(super) fn sum_in_words(&self, at: Index) -> String {
        format!(
            "{} {}",
            products_in_words(&self.terms(at, self.columns_of(at.c))),
            self.result_in_words(at)
        )
    }

    /// The bias, the sum, and what the activation makes of it.
    pub(super) fn result_in_words(&self, at: Index) -> String {
        let (bias, output) = (self.conv.bias().values()[at.c], short(self.output[at]));
        let bias =
            if bias == 0.0 { String::new() } else { format!("+ <f:{}> <w:bias> ", factor(bias)) };
        match self.conv.activation {
            Activation::None => format!("{bias}= <o:{output}>"),
            activation => format!(
                "{bias}= {}, and {} gives <o:{output}>",
                short(self.sums[at]),
                activation.title()
            ),
        }
    }
}

/// Whether the simplest listing is true of it: no stride, padding, dilation, bias or activation.
pub(super) fn is_plain(conv: &Conv) -> bool {
    let windows = [conv.geometry().y(), conv.geometry().x()];
    windows.iter().all(|&axis_window| axis_window == AxisWindow::plain(axis_window.size))
        && conv.activation == Activation::None
        && conv.bias().values().iter().all(|&bias| bias == 0.0)
}

pub(super) fn total(terms: &[(f32, f32)]) -> f32 {
    let products = || terms.iter().map(|&(value, weight)| f64::from(value) * f64::from(weight));
    let exact = Exact { value: products().sum(), magnitude: products().map(f64::abs).sum() };
    if cancels(exact) { 0.0 } else { exact.value as f32 }
}

pub(super) fn products_in_words(terms: &[(f32, f32)]) -> String {
    let product =
        |&(value, weight): &(f32, f32)| format!("<i:{}>×<f:{}>", factor(value), factor(weight));
    let mut words: Vec<_> = terms.iter().take(MOST_TERMS).map(product).collect();
    if let [.., last] = terms
        && terms.len() > MOST_TERMS
    {
        words.truncate(MOST_TERMS / 2);
        words.extend([format!("<w:{} more>", terms.len() - words.len() - 1), product(last)]);
    }
    words.join(" + ")
}

/// Channel `c` with its padding. The window is lit if `focus` reads this channel.
pub(super) fn input(
    stage: &mut Stage,
    example: &Example,
    board: &Board,
    c: usize,
    focus: Focus,
    is_read: bool,
) {
    let (geometry, hue) = (example.geometry(), stage.colours.input);
    let (rows, columns) = (tapped(geometry.y(), focus.at.y), tapped(geometry.x(), focus.at.x));
    let term = focus.column.map(|column| example.term(focus.at, column));
    stage.grid(board, |row, column| {
        let (y, x) = (row as isize + board.rows.first, column as isize + board.columns.first);
        let source = example.source(c, y, x);
        let is_inside = source.is_some_and(|at| (at.y as isize, at.x as isize) == (y, x));
        let is_lit = is_read && rows.contains(&row) && columns.contains(&column);
        let is_marked = term.is_some_and(|term| (term.c, term.y, term.x) == (c, y, x))
            || (source.is_some() && source == focus.pixel);
        let look = Look::new(hue, source.map_or(0.0, |at| example.input[at]), example.peaks.input);
        Look {
            hollow: !is_inside,
            struck: is_inside && source.is_some_and(|at| example.copies(at) == 0),
            ..look.of(Spot::Input { c, y, x }).with(emphasis(is_lit, is_marked, Emphasis::Dim))
        }
    });
}

/// The window on its way from the output `before`, unless the pointer has put it elsewhere.
pub(super) fn window(
    stage: &Stage,
    example: &Example,
    board: &Board,
    before: Index,
    at: Index,
) -> Option<Rect> {
    let to = example.window(board, at)?;
    Some(
        example
            .window(board, before)
            .unwrap_or(to)
            .lerp_towards(&to, stage.moment.moved())
            .expand(1.5),
    )
}

pub(super) fn weight(
    stage: &Stage,
    example: &Example,
    map: usize,
    column: usize,
    focus: Focus,
) -> Look {
    let is_marked = (map, Some(column)) == (focus.at.c, focus.column);
    let look = Look::new(stage.colours.filter, example.weight(map, column), example.peaks.weight);
    look.of(Spot::Weight { map, column }).with(emphasis(false, is_marked, Emphasis::Plain))
}

/// The slice of `map`'s filter for channel `c`.
pub(super) fn filter(
    stage: &mut Stage,
    example: &Example,
    board: &Board,
    map: usize,
    c: usize,
    focus: Focus,
) {
    stage.claim(board.rect());
    // Beside a trained layer's strongest filter, most would be pale.
    let own = example.columns_of(map).filter_map(|column| example.weight(map, column));
    let peak = own
        .filter(|weight| weight.is_finite())
        .fold(0.0, |peak: f32, weight| peak.max(weight.abs()));
    for (ky, kx, rect) in board.cells() {
        let look = weight(stage, example, map, example.column(c, ky, kx), focus);
        stage.cell(rect, Look { peak, ..look });
    }
}

/// An output shows its value once `is_made`, or when it is pointed at.
pub(super) fn made(
    stage: &Stage,
    example: &Example,
    at: Index,
    focus: Focus,
    is_made: bool,
) -> Look {
    let reads_pixel = focus
        .pixel
        .filter(|pixel| example.conv.channels_of(at.c).contains(&pixel.c))
        .is_some_and(|pixel| {
            let [rows, columns] = example.readers(pixel);
            rows.iter().any(|&(y, _)| y == at.y) && columns.iter().any(|&(x, _)| x == at.x)
        });
    let is_shown = is_made || reads_pixel || (at == focus.at && stage.pointer.is_some());
    let look =
        Look::new(stage.colours.output, example.output[at], example.peaks.output).when(is_shown);
    look.of(Spot::Output(at)).with(emphasis(reads_pixel, at == focus.at, Emphasis::Plain))
}

/// `beat_of` gives the beat that makes an output.
pub(super) fn output(
    stage: &mut Stage,
    example: &Example,
    board: &Board,
    map: usize,
    focus: Focus,
    beat_of: impl Fn(Index) -> usize,
) {
    stage.claim(board.rect());
    for (y, x, rect) in board.cells() {
        let at = Index::new(0, map, y, x);
        stage.cell(rect, made(stage, example, at, focus, stage.moment.has_done(beat_of(at))));
    }
}

/// A cell of the im2col matrix. The row of `focus` is lit, and the copies of its pixel marked.
pub(super) fn patch(
    stage: &Stage,
    example: &Example,
    row: usize,
    column: usize,
    focus: Focus,
) -> Look {
    let (term, is_lit) = (example.term(example.at(0, row), column), row == example.row(focus.at));
    let is_marked = (is_lit && focus.column == Some(column))
        || (term.source.is_some() && term.source == focus.pixel);
    let look = Look::new(stage.colours.input, term.value, example.peaks.input);
    look.of(Spot::Patch { row, column }).with(emphasis(is_lit, is_marked, Emphasis::Plain))
}

/// The name and indices of the im2col matrix, with its channels named below it.
pub(super) fn matrix_frame(stage: &mut Stage, example: &Example, board: &Board, name: &str) {
    stage.title(board.rect(), &format!("<i:{name}>  <w:{}>", board.size()), "");
    stage.rulers(board);
    let channels = example.input.shape().c;
    for c in (0..channels).filter(|_| channels > 1 && example.taps() > 2) {
        let columns = c * example.taps()..(c + 1) * example.taps();
        if let Some(span) =
            board.span(0..board.rows.len, columns).filter(|span| span.width() > 60.0)
        {
            stage.label_within(
                span.center_bottom() + vec2(0.0, 14.0),
                12.0,
                span.width(),
                &format!("<w:channel {c}>"),
            );
        }
    }
}

/// Up to three channels around `c`, one above the other, with their right edges at x = 0.
pub(super) fn stacked_inputs(
    stage: &mut Stage,
    example: &Example,
    at: Index,
    c: usize,
) -> Vec<(usize, Board)> {
    let channels = VisibleRange::page(example.input.shape().c, 3, c);
    let count = channels.shown.len();
    let board = example.input_board(at, [10, 7, 5][count - 1]);
    let board = board.within(vec2(250.0, [270.0, 140.0, 92.0][count - 1]), CELL);
    let size = board.rect().size();
    let place = |(i, &c): (usize, &usize)| {
        let board = board
            .centred(pos2(-size.x / 2.0, (size.y + 30.0) * (i as f32 - (count - 1) as f32 / 2.0)));
        if channels.len == 1 {
            stage.frame(&board, "<i:input>");
        } else {
            let part = if board.size().starts_with("part") { ", part" } else { "" };
            let name = format!("<i:channel {c}><w: of {}{part}>", channels.len);
            stage.label(board.rect().right_top() - vec2(2.0, 12.0), Align::Max, 13.0, &name);
            stage.claim(Rect::from_two_pos(
                board.rect().right_top(),
                board.rect().right_top() - vec2(130.0, 22.0),
            ));
        }
        (c, board)
    };
    channels.shown.iter().enumerate().map(place).collect()
}

/// The loop indices of `focus`. Those of a term are of the last one, unless it names one.
pub(super) fn tell_focus(stage: &mut Stage, example: &Example, focus: Focus) {
    let (at, column) = (focus.at, focus.column.unwrap_or(example.columns_of(focus.at.c).end - 1));
    let term = example.term(at, column);
    let indices = [
        ("o", at.c),
        ("oy", at.y),
        ("ox", at.x),
        ("row", example.row(at)),
        ("column", column),
        ("c", term.c),
        ("ky", term.ky),
        ("kx", term.kx),
    ];
    indices.into_iter().for_each(|(name, index)| stage.fact(name, index));
    stage.fact("y", signed(term.y));
    stage.fact("x", signed(term.x));
    let values = [
        ("value", term.value),
        ("weight", term.weight.unwrap_or(0.0)),
        ("sum", example.sums[at]),
        ("out", example.output[at]),
    ];
    values.into_iter().for_each(|(name, value)| stage.result(name, short(value)));
}

/// The bias of `map`, with its name below it.
pub(super) fn bias(stage: &mut Stage, example: &Example, rect: Rect, map: usize) {
    let biases = example.conv.bias();
    let look = Look::new(
        stage.colours.filter,
        biases.values()[map],
        patch::peak(biases).max(example.peaks.sum),
    );
    stage.claim(rect);
    stage.cell(rect, look.of(Spot::Bias(map)));
    stage.label_within(rect.center_bottom() + vec2(0.0, 14.0), 13.0, rect.width(), "<f:bias>");
}

/// "ReLU", or "Leaky ReLU (0.1)".
pub(super) fn activation_in_words(activation: Activation) -> String {
    match Vec::from_iter(activation.parameters().into_iter().map(short)).join(", ") {
        none if none.is_empty() => activation.title().into(),
        parameters => format!("{} ({parameters})", activation.title()),
    }
}

/// Makes the question for the sum at `at` a fair one: it names the bias and the activation, and is
/// not asked unless every weight can be read.
pub(super) fn complete_the_question(stage: &mut Stage, example: &Example, at: Index) {
    let is_legible = |cell: &&Cell| {
        matches!(cell.spot, Spot::Weight { map, .. } if map == at.c)
            && cell.value.is_some()
            && cell.rect.size().min_elem() >= Stage::LEGIBLE
    };
    let is_fair = stage.cells.iter().filter(is_legible).count() >= example.columns_of(at.c).len();
    stage.prompt.take_if(|_| !is_fair);
    let Some(prompt) = &mut stage.prompt else { return };
    let bias = example.conv.bias().values()[at.c];
    if bias != 0.0 {
        prompt.question += &format!(" Its <f:bias> is {}.", short(bias));
    }
    if example.conv.activation != Activation::None {
        prompt.question +=
            &format!(" It ends in {}.", activation_in_words(example.conv.activation));
    }
}

/// Asks for the output in focus, and gives `working` once it is on its way.
pub(super) fn explain_output(stage: &mut Stage, example: &Example, focus: Focus, working: String) {
    let at = focus.at;
    tell_focus(stage, example, focus);
    let map = if example.out().c > 1 { format!(" of map {}", at.c) } else { String::new() };
    stage.ask(
        format!("What is the <o:output>{map} at row {}, column {}?", at.y, at.x),
        example.output[at],
    );
    stage.answer(match focus.pixel.filter(|&pixel| example.copies(pixel) == 0) {
        Some(pixel) => {
            format!("No window ever reads the <i:pixel> at row {}, column {}.", pixel.y, pixel.x)
        }
        None => working,
    });
}
