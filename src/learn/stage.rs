//! What a diagram draws on, in its own units. The page then scales it to fit.

use std::fmt::Display;
use std::sync::Arc;

use egui::{Align, Color32, ColorImage, Pos2, Rect, Stroke, Vec2, pos2, vec2};

use super::board::Board;
use super::facts::{Facts, UNKNOWN};
use super::figure::{Cell, Emphasis, Face, Mark, Prompt, Spot, Text};
use super::moment::Moment;
use super::words::Words;
use crate::draw::display::theme::Colours;
use crate::draw::display::{ink_on, number};

pub(super) struct Stage {
    pub colours: Colours,
    pub moment: Moment,
    pub pointer: Option<Spot>,
    /// A question is open, so nothing may point at its answer.
    pub is_asking: bool,
    /// The question is the teacher's, so every output stays empty.
    pub hides_outputs: bool,
    /// The input has numbers below zero, so it is coloured by sign like the rest.
    pub is_input_signed: bool,
    /// For a projector, numbers fill more of their cells.
    pub large_type: bool,
    pub words: Arc<Words>,
    /// Every label, before it was translated.
    pub phrases: Vec<String>,
    pub marks: Vec<Mark>,
    pub cells: Vec<Cell>,
    /// What must be in sight. It holds still while things move within it.
    pub bounds: Rect,
    /// The arithmetic of this beat, as markup.
    pub working: String,
    /// What fills in the `{names}` of the step's sentences and code.
    pub facts: Facts,
    pub prompt: Option<Prompt>,
    /// Replaces the step's listing, where the learner's changes have made that untrue.
    pub listing: Option<&'static str>,
}

/// How one cell is drawn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Look {
    pub hue: Color32,
    /// `None` leaves it empty.
    pub value: Option<f32>,
    /// The magnitude that gets the full hue.
    pub peak: f32,
    pub spot: Option<Spot>,
    pub emphasis: Emphasis,
    /// Only outlined: it is not in memory.
    pub hollow: bool,
    /// Crossed out: never read, or never written.
    pub struck: bool,
}

impl Look {
    pub(super) fn new(hue: Color32, value: impl Into<Option<f32>>, peak: f32) -> Self {
        let emphasis = Emphasis::Plain;
        Self { hue, value: value.into(), peak, spot: None, emphasis, hollow: false, struck: false }
    }

    pub(super) fn of(self, spot: Spot) -> Self {
        Self { spot: Some(spot), ..self }
    }

    pub(super) fn with(self, emphasis: Emphasis) -> Self {
        Self { emphasis, ..self }
    }

    /// Empty unless `shown`.
    pub(super) fn when(self, shown: bool) -> Self {
        Self { value: self.value.filter(|_| shown), ..self }
    }
}

pub(super) fn short(value: f32) -> String {
    number::significant(value, 3)
}

/// In brackets if it is negative, to follow a sign.
pub(super) fn factor(value: f32) -> String {
    let text = short(value);
    if text.starts_with('−') { format!("({text})") } else { text }
}

pub(super) fn signed(index: isize) -> String {
    index.to_string().replace('-', "−")
}

impl Stage {
    /// A smaller cell has no number in it.
    pub(super) const LEGIBLE: f32 = 17.0;

    pub(super) fn new(colours: Colours, moment: Moment, pointer: Option<Spot>) -> Self {
        let (marks, cells, working, facts, prompt, listing) = Default::default();
        Self {
            colours,
            moment,
            pointer,
            is_asking: false,
            hides_outputs: false,
            is_input_signed: false,
            large_type: false,
            words: Arc::default(),
            phrases: Vec::new(),
            marks,
            cells,
            bounds: Rect::NOTHING,
            working,
            facts,
            prompt,
            listing,
        }
    }

    pub(super) fn fact(&mut self, name: &'static str, value: impl Display) {
        self.facts.set(name, value);
    }

    /// A fact that is held back like the working.
    pub(super) fn result(&mut self, name: &'static str, value: impl Display) {
        if self.moment.is_pending() { self.fact(name, UNKNOWN) } else { self.fact(name, value) }
    }

    pub(super) fn ask(&mut self, question: String, answer: f32) {
        self.prompt =
            answer.is_finite().then_some(Prompt { question, answer, is_of_the_step: false });
    }

    /// The working, held back until the beat has had its chance to be asked about.
    pub(super) fn answer(&mut self, working: String) {
        self.working = if self.moment.is_pending() { String::new() } else { working };
    }

    pub(super) fn claim(&mut self, rect: Rect) {
        self.bounds |= rect;
    }

    /// `hue` faded into the background, `strength` from 0 to 1.
    pub(super) fn tint(&self, hue: Color32, strength: f32) -> Color32 {
        self.colours.canvas.lerp_to_gamma(hue, strength)
    }

    /// Of a number in a grid of this `hue`, at `share` of the grid's peak: blue below zero and
    /// orange above, as in Explore. A picture's pixels are green, and a sum on its way is paler.
    pub(super) fn colour_of(&self, hue: Color32, share: f32) -> Color32 {
        match hue {
            _ if hue == self.colours.input && !self.is_input_signed && share >= 0.0 => {
                self.shade(hue, share)
            }
            _ if hue == self.colours.weak => {
                self.colours.signed_cell(0.64 * share.clamp(-1.0, 1.0))
            }
            _ => self.colours.signed_cell(share),
        }
    }

    /// The hue itself, `share` as strong as it can be.
    pub(super) fn shade(&self, hue: Color32, share: f32) -> Color32 {
        self.colours.shaded_cell(hue, share)
    }

    /// In the lesson's language.
    pub(super) fn text(&mut self, markup: &str) -> Text {
        self.phrases.push(markup.into());
        Text::parse(&self.words.translate(markup), &self.colours)
    }

    pub(super) fn label(&mut self, at: Pos2, align: Align, size: f32, markup: &str) {
        let text = self.text(markup);
        // A translation may be wider than the room that was left.
        if !self.words.is_empty() {
            let extent = vec2(text.width(size), size);
            self.claim(egui::Align2([align, Align::Center]).anchor_size(at, extent));
        }
        self.marks.push(Mark::Label { at, align, size, text });
    }

    /// Centred, and smaller if it would be wider than `room`.
    pub(super) fn label_within(&mut self, at: Pos2, size: f32, room: f32, markup: &str) {
        self.claim(Rect::from_center_size(at, vec2(room, 1.4 * size)));
        let text = self.text(markup);
        let size = text.size_within(size, room);
        self.marks.push(Mark::Label { at, align: Align::Center, size, text });
    }

    pub(super) fn sign(&mut self, at: Pos2, sign: &str) {
        self.label(at, Align::Center, 24.0, &format!("<w:{sign}>"));
    }

    pub(super) fn fill(&mut self, rect: Rect, radius: f32, fill: Color32) {
        self.marks.push(Mark::Box { rect, radius, fill, outline: Stroke::NONE });
    }

    pub(super) fn outline(&mut self, rect: impl Into<Option<Rect>>, width: f32, colour: Color32) {
        let (fill, outline) = (Color32::TRANSPARENT, Stroke::new(width, colour));
        let boxed = |rect: Rect| Mark::Box {
            rect,
            radius: (rect.size().min_elem() / 6.0).min(5.0),
            fill,
            outline,
        };
        self.marks.extend(rect.into().map(boxed));
    }

    pub(super) fn line(&mut self, points: impl Into<Vec<Pos2>>, width: f32, colour: Color32) {
        self.marks.push(Mark::Line { points: points.into(), stroke: Stroke::new(width, colour) });
    }

    /// It must be convex.
    pub(super) fn polygon(&mut self, points: Vec<Pos2>, fill: Color32) {
        self.marks.push(Mark::Polygon { points, fill });
    }

    pub(super) fn arrow(&mut self, from: Pos2, to: Pos2, colour: Color32) {
        let along = (to - from).normalized();
        let (base, across) = (to - 9.0 * along, 4.5 * along.rot90());
        self.line([from, base], 1.8, colour);
        self.marks
            .push(Mark::Polygon { points: vec![to, base - across, base + across], fill: colour });
    }

    /// A short arrow to the right around `at`, with a word above it.
    pub(super) fn leads_to(&mut self, at: Pos2, word: &str) {
        self.arrow(at - vec2(20.0, 0.0), at + vec2(16.0, 0.0), self.colours.weak);
        self.label_within(at - vec2(2.0, 16.0), 13.0, 56.0, &format!("<w:{word}>"));
    }

    /// A faint band from the right of one rectangle to the left of another. Draw it first.
    pub(super) fn beam(&mut self, from: Option<Rect>, to: Option<Rect>, hue: Color32) {
        if let Some((from, to)) = from.zip(to) {
            let points =
                vec![from.right_top(), to.left_top(), to.left_bottom(), from.right_bottom()];
            self.marks.push(Mark::Polygon { points, fill: self.tint(hue, 0.13) });
        }
    }

    pub(super) fn raster(&mut self, rect: Rect, image: ColorImage, spot: Option<Spot>) {
        self.claim(rect);
        self.marks.push(Mark::Raster { rect, image: Arc::new(image) });
        self.cells.extend(spot.map(|spot| Cell {
            rect,
            spot,
            value: None,
            emphasis: Emphasis::Plain,
        }));
    }

    pub(super) fn cell(&mut self, rect: Rect, look: Look) {
        let Look { hue, value, peak, spot, emphasis, hollow, struck } = look;
        let colours = self.colours;
        let is_a_result =
            hue == colours.output && matches!(spot, Some(Spot::Output(_) | Spot::Named { .. }));
        let value = value.filter(|_| !(self.hides_outputs && is_a_result));
        // A student needs all of the teacher's numbers.
        let emphasis = if self.hides_outputs { emphasis.max(Emphasis::Plain) } else { emphasis };
        self.cells.extend(spot.map(|spot| Cell { rect, spot, value, emphasis }));
        let side = rect.size().min_elem();
        let inner = rect.shrink((side / 24.0).clamp(0.4, 1.5));
        let mut fill = match value {
            _ if hollow => colours.canvas,
            Some(value) => self.colour_of(hue, value / peak.max(f32::MIN_POSITIVE)),
            None => colours.panel,
        };
        if emphasis == Emphasis::Dim {
            fill = self.tint(fill, 0.5);
        }
        let outline = match emphasis {
            Emphasis::Marked => Stroke::new((side / 12.0).min(2.6), colours.text),
            Emphasis::Lit => Stroke::new((side / 16.0).min(1.6), hue),
            _ if hollow => Stroke::new(1.0, self.tint(hue, 0.36)),
            _ if value.is_none() && side > 12.0 => Stroke::new(1.0, colours.line),
            _ => Stroke::NONE,
        };
        self.marks.push(Mark::Box {
            rect: inner,
            radius: if side > 14.0 { side / 9.0 } else { 0.0 },
            fill,
            outline,
        });
        if struck {
            let corners = inner.shrink(side / 10.0);
            self.line(
                [corners.left_bottom(), corners.right_top()],
                1.3,
                self.tint(colours.bad, 0.8),
            );
        }
        let ink = match emphasis {
            _ if hollow => colours.weak,
            Emphasis::Dim => fill.lerp_to_gamma(ink_on(fill), 0.66),
            _ => ink_on(fill),
        };
        let Some(value) = value else { return };
        if side >= Self::LEGIBLE {
            let face = if emphasis >= Emphasis::Lit { Face::Strong } else { Face::Regular };
            // A quarter is written out, as it is in the working.
            let is_brief = (1.0..999.0).contains(&value.abs()) && (4.0 * value).fract() != 0.0;
            let digits = if is_brief { 3 } else { 4 };
            let text = Text::plain(number::fitted(value, digits), ink, face);
            let mut size = self.type_for(side);
            // Among fractions, a number that happens to be short is no larger than the rest.
            if peak.fract() != 0.0 {
                size = Text::plain("0.00", ink, face).size_within(size, inner.width() - 5.0);
            }
            let size = text.size_within(size, inner.width() - 3.0);
            self.marks.push(Mark::Label { at: rect.center(), align: Align::Center, size, text });
        }
    }

    /// Of a number in a cell.
    fn type_for(&self, side: f32) -> f32 {
        if self.large_type { (0.7 * side).min(26.0) } else { (0.56 * side).min(18.0) }
    }

    pub(super) fn grid(&mut self, board: &Board, look: impl Fn(usize, usize) -> Look) {
        self.claim(board.rect().expand(3.0));
        board.cells().for_each(|(row, column, rect)| self.cell(rect, look(row, column)));
    }

    /// The question mark in a cell whose value is about to come.
    pub(super) fn pending(&mut self, rect: Option<Rect>) {
        let is_due = self.moment.is_pending() && self.pointer.is_none() && !self.hides_outputs;
        if let Some(rect) = rect.filter(|_| is_due) {
            self.label(rect.center(), Align::Center, self.type_for(rect.height()), "<w:?>");
        }
    }

    /// A cell on its way.
    pub(super) fn fly(&mut self, from: Option<Rect>, to: Option<Rect>, look: Look) {
        self.fly_in_turn(from, to, look, [0, 1]);
    }

    /// Of `count` parties, the `order`th leaves a little after the one before.
    pub(super) fn fly_in_turn(
        &mut self,
        from: Option<Rect>,
        to: Option<Rect>,
        look: Look,
        [order, count]: [usize; 2],
    ) {
        let progress = self.moment.flown(order, count);
        if let Some((from, to)) = from.zip(to).filter(|_| progress > 0.0 && !self.moment.is_done())
        {
            let look = Look { spot: None, ..look.with(Emphasis::Lit) };
            self.cell(from.lerp_towards(&to, progress), look);
        }
    }

    /// A name above `rect`, clear of its ruler, and a note below it.
    pub(super) fn title(&mut self, rect: Rect, name: &str, note: &str) {
        let room = rect.width().max(100.0) + 24.0;
        self.label_within(rect.center_top() - vec2(0.0, 32.0), 15.0, room, name);
        if !note.is_empty() {
            self.label_within(
                rect.center_bottom() + vec2(0.0, 16.0),
                13.0,
                room,
                &format!("<w:{note}>"),
            );
        }
    }

    /// Just above `rect`, which has no ruler.
    pub(super) fn name(&mut self, rect: Rect, name: &str) {
        self.label_within(
            rect.center_top() - vec2(0.0, 15.0),
            15.0,
            rect.width().max(104.0) + 28.0,
            name,
        );
    }

    /// A board's name, size and indices.
    pub(super) fn frame(&mut self, board: &Board, name: &str) {
        self.title(board.rect(), name, &board.size());
        self.rulers(board);
    }

    pub(super) fn rulers(&mut self, board: &Board) {
        self.row_ruler(board);
        self.column_ruler(board);
    }

    pub(super) fn column_ruler(&mut self, board: &Board) {
        let rect = board.rect();
        self.claim(rect.translate(vec2(0.0, -18.0)));
        let every = (22.0 / board.cell.x).ceil() as usize;
        for &column in board.columns.shown.iter().step_by(every) {
            let at = pos2(board.column(column).unwrap_or(rect).center().x, rect.top() - 10.0);
            self.index(
                at,
                Align::Center,
                column as isize + board.columns.first,
                board.cell.x * every as f32,
            );
        }
    }

    fn row_ruler(&mut self, board: &Board) {
        let rect = board.rect();
        self.claim(Rect::from_min_size(rect.min - vec2(26.0, 0.0), Vec2::ZERO));
        for &row in board.rows.shown.iter().step_by((14.0 / board.cell.y).ceil() as usize) {
            let at = pos2(rect.left() - 6.0, board.row(row).unwrap_or(rect).center().y);
            self.index(at, Align::Max, row as isize + board.rows.first, 22.0);
        }
    }

    fn index(&mut self, at: Pos2, align: Align, index: isize, room: f32) {
        let text = Text::plain(signed(index), self.colours.weak, Face::Regular);
        self.marks.push(Mark::Label { at, align, size: text.size_within(11.0, room - 2.0), text });
    }
}
