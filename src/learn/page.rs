//! The page around a diagram: a title above it; its working, sentences and code below.

use egui::emath::TSTransform;
use egui::{Align, Rect, Theme, Vec2, pos2, vec2};

use super::catalogue::Place;
use super::figure::{Cell, Face, Figure, Mark, Text, is_unspaced};
use super::homework::Task;
use super::stage::Stage;
use crate::draw::display::theme::{Colours, DARK, LIGHT};

const MARGIN: f32 = 24.0;
const LEADING: f32 = 1.38;
/// The size of their type, where they have room.
const SENTENCES: f32 = 16.0;
const CODE_WIDTH: f32 = 472.0;

#[derive(Clone, Copy)]
pub struct Page {
    pub size: Vec2,
    pub colours: Colours,
    /// For a projector: a smaller page, to be magnified more, with only the running line of code.
    pub large_type: bool,
    /// Whether a beat's question stands where its working will.
    pub asks: bool,
    /// Which is asked, if the step has questions of the teacher's.
    pub question: usize,
    /// Whether that question has had a wrong try, so that its hint is due.
    pub hints: bool,
    /// It is in the window, where it can be pointed at, and not in a file.
    pub is_live: bool,
}

impl Page {
    /// The least page. It may be made wider or taller.
    pub fn new(theme: Theme, large_type: bool) -> Self {
        let size = if large_type { vec2(820.0, 440.0) } else { vec2(960.0, 570.0) };
        // A light page is white like a slide, and its cards are the darker colour.
        let light = Colours { canvas: LIGHT.panel, panel: LIGHT.canvas, ..LIGHT };
        Self {
            size,
            colours: if theme == Theme::Dark { DARK } else { light },
            large_type,
            asks: false,
            question: 0,
            hints: false,
            is_live: true,
        }
    }

    /// Grown to the shape of `room`, with the magnification that then fills it.
    pub fn filling(self, room: Vec2) -> (Self, f32) {
        let scale = (room / self.size).min_elem().max(0.01);
        (Self { size: room / scale, ..self }, scale)
    }

    pub(super) fn compose(
        &self,
        place: &Place,
        origin: &str,
        tasks: &[Task],
        mut drawn: Stage,
    ) -> Figure {
        let mut page = Stage::new(self.colours, drawn.moment, None);
        page.words = drawn.words.clone();
        let inside = Rect::from_min_size(pos2(0.0, 0.0), self.size).shrink2(if self.large_type {
            vec2(14.0, 6.0)
        } else {
            vec2(MARGIN, 12.0)
        });
        let (header, rest) = inside.split_top_bottom_at_y(inside.top() + 32.0);
        let step = place.step();
        let filled = |template: &str| drawn.facts.fill(template).unwrap_or(template.into());
        let caption = Text::parse(&words_of(&filled(step.text.get_ref())), &self.colours);
        let tall = match self.large_type {
            true => {
                caption.wrapped(SENTENCES, rest.width()).len().clamp(2, 3) as f32
                    * SENTENCES
                    * LEADING
            }
            false => 122.0,
        };
        let (rest, band) = rest.split_top_bottom_at_y(rest.bottom() - tall);
        let (room, strip) =
            rest.split_top_bottom_at_y(rest.bottom() - if self.large_type { 34.0 } else { 42.0 });

        let title = Text::parse(&words_of(&filled(step.title())), &self.colours).strong();
        let size = title.size_within(19.0, 0.6 * header.width());
        let beside = header.width() - title.width(size) - 24.0;
        let at = header.left_center();
        page.marks.push(Mark::Label { at, align: Align::Min, size, text: title });
        // The teacher's questions take the place of the code.
        let mut listing = filled(if tasks.is_empty() { step.listing(drawn.listing) } else { "" });
        if drawn.is_asking {
            let bare = listing.lines().map(|line| line.split(" ## ").next().unwrap_or(line));
            listing = Vec::from_iter(bare).join("\n");
        }
        let aside = match listing.lines().find_map(|line| line.strip_prefix('>')) {
            Some(running) if self.large_type => {
                self.code(&running.trim().replace("## ", " ## → "), true)
            }
            _ => Text::plain(words_of(&place.to_string()), self.colours.weak, Face::Regular),
        };
        let clauses = origin.split(", ").map(|clause| drawn.words.translate(clause));
        let note =
            Text::plain(Vec::from_iter(clauses).join(", "), self.colours.weak, Face::Regular);
        let lines = match origin {
            "" => vec![(0.0, 12.5, aside)],
            _ => vec![(-8.0, 12.5, aside), (9.0, 11.5, note)],
        };
        for (down, size, text) in lines {
            let (at, size) =
                (header.right_center() + vec2(0.0, down), text.size_within(size, beside));
            page.marks.push(Mark::Label { at, align: Align::Max, size, text });
        }

        let mut parts = vec![("title", 0), ("working", page.marks.len())];
        let is_a_worksheet = !tasks.is_empty() && !self.is_live && !self.large_type;
        let working = match &drawn.prompt {
            Some(_) if drawn.is_asking && is_a_worksheet => "",
            Some(prompt) if drawn.is_asking => &prompt.question,
            _ => &drawn.working,
        };
        page.label_within(strip.center() - vec2(0.0, 2.0), 17.0, strip.width(), working);
        let hint = tasks.get(self.question).filter(|_| self.hints).and_then(|it| it.hint.as_ref());
        let hint = hint
            .map(|hint| Text::parse(hint, &Colours { text: self.colours.accent, ..self.colours }));
        let working = page.text(working).to_string();

        parts.push(("text", page.marks.len()));
        if self.large_type || (listing.is_empty() && tasks.is_empty()) {
            paragraph(&mut page, band, hint.as_ref().unwrap_or(&caption));
        } else {
            let (words, code) = band.split_left_right_at_x(band.right() - CODE_WIDTH);
            paragraph(&mut page, words.with_max_x(words.right() - 14.0), &caption);
            parts.push(("code", page.marks.len()));
            page.fill(code, 8.0, self.colours.panel);
            self.listing(&mut page, code, &listing);
            self.questions(&mut page, code, tasks, hint.as_ref());
        }

        let room = room.with_min_y(room.top() + 3.0).shrink2(vec2(0.0, 3.0));
        let scale = (room.size() / drawn.bounds.size()).min_elem().min(1.3);
        let fit = TSTransform::new(
            room.center().to_vec2() - scale * drawn.bounds.center().to_vec2(),
            scale,
        );
        parts.push(("diagram", page.marks.len()));
        page.marks.extend(drawn.marks.into_iter().map(|mark| mark.transformed(fit)));
        if let Some(prompt) = &mut drawn.prompt {
            prompt.question = page.text(&prompt.question).to_string();
        }
        Figure {
            size: self.size,
            background: self.colours.canvas,
            marks: page.marks,
            parts,
            diagram: fit * drawn.bounds,
            cells: drawn
                .cells
                .into_iter()
                .map(|cell| Cell { rect: fit * cell.rect, ..cell })
                .collect(),
            caption: caption.to_string(),
            working,
            hint: hint.map(|hint| hint.to_string()).unwrap_or_default(),
            origin: origin.into(),
            prompt: drawn.prompt,
            code: listing,
            facts: drawn.facts,
        }
    }

    /// The heights of so many lines in `rect`, with a bar behind those that are `lit`.
    fn lines(&self, page: &mut Stage, rect: Rect, lit: &[bool], most_pitch: f32) -> Vec<f32> {
        let count = lit.len() as f32;
        let pitch = ((rect.height() - 10.0) / count).min(most_pitch);
        let middle = |i: usize| rect.center().y + pitch * (i as f32 - (count - 1.0) / 2.0);
        let mut next = 0;
        for run in lit.chunk_by(PartialEq::eq) {
            let top = middle(next) - pitch / 2.0;
            next += run.len();
            if run[0] {
                let bar = Rect::from_x_y_ranges(
                    rect.shrink(5.0).x_range(),
                    top..=middle(next) - pitch / 2.0,
                );
                page.fill(bar, 4.0, self.colours.panel.lerp_to_gamma(self.colours.accent, 0.16));
            }
        }
        (0..lit.len()).map(middle).collect()
    }

    /// Numbered, in the largest type that fits. `hint` goes under the one that is asked.
    fn questions(&self, page: &mut Stage, rect: Rect, tasks: &[Task], hint: Option<&Text>) {
        let wrapped = |size: f32| {
            let lines = tasks.iter().enumerate().flat_map(|(i, task)| {
                let text =
                    Text::parse(&format!("<a:{}.> {}", i + 1, task.prompt.question), &self.colours);
                let texts = [&text].into_iter().chain(hint.filter(|_| i == self.question));
                let lines = texts.flat_map(|text| text.wrapped(size, rect.width() - 24.0));
                Vec::from_iter(lines.map(|line| (i, line)))
            });
            Vec::from_iter(lines)
        };
        let size = largest_type(15.0, rect.height() - 10.0, |size| wrapped(size).len());
        let lines = wrapped(size);
        let asked = (self.asks && self.is_live).then_some(self.question);
        let lit = Vec::from_iter(lines.iter().map(|(i, _)| asked == Some(*i)));
        for (y, (_, text)) in self.lines(page, rect, &lit, 1.55 * size).into_iter().zip(lines) {
            line(page, rect.shrink(12.0), y, size, text);
        }
    }

    /// The line that starts with `>` is running. If there is one, all have a column for that.
    fn listing(&self, page: &mut Stage, rect: Rect, listing: &str) {
        let listing = listing.replace('\t', "    ");
        let running = Vec::from_iter(listing.lines().map(|line| line.starts_with('>')));
        let longest =
            listing.lines().map(|line| self.code(line, false).width(1.0)).fold(0.0, f32::max);
        let size = largest_type(11.5, rect.height() + 6.0, |_| running.len());
        let size = size.min((rect.width() - 24.0) / longest);
        for (line, y) in listing.lines().zip(self.lines(page, rect, &running, 18.0)) {
            let (is_running, has_column) = (line.starts_with('>'), running.contains(&true));
            let line = line.strip_prefix(['>', ' ']).filter(|_| has_column).unwrap_or(line);
            let (code, values) = line.split_once(" ## ").unwrap_or((line, ""));
            let code = self.code(code, is_running || !has_column);
            let values = Text::plain(values, self.colours.accent, Face::Code);

            for (x, align, text) in
                [(rect.left() + 12.0, Align::Min, code), (rect.right() - 12.0, Align::Max, values)]
            {
                page.marks.push(Mark::Label { at: pos2(x, y), align, size, text });
            }
        }
    }

    /// What follows `##` is the present value of the line's variables.
    fn code(&self, line: &str, is_running: bool) -> Text {
        let (code, values) = line.split_once("## ").unwrap_or((line, ""));
        let mut text = Text::plain(
            code,
            if is_running { self.colours.text } else { self.colours.weak },
            Face::Code,
        );
        text.append(Text::plain(values, self.colours.accent, Face::Code));
        text
    }
}

/// At which the `lines` that it takes fit in `height`.
fn largest_type(most: f32, height: f32, lines: impl Fn(f32) -> usize) -> f32 {
    let mut sizes = (6..=(2.0 * most) as usize).rev().map(|halves| halves as f32 / 2.0);
    sizes.find(|&size| lines(size) as f32 * size * LEADING <= height + 1.0).unwrap_or(3.0)
}

fn paragraph(page: &mut Stage, rect: Rect, text: &Text) {
    let size =
        largest_type(SENTENCES, rect.height(), |size| text.wrapped(size, rect.width()).len());
    for (i, text) in text.wrapped(size, rect.width()).into_iter().enumerate() {
        line(page, rect, rect.top() + size * LEADING * (i as f32 + 0.5), size, text);
    }
}

/// From the side of `rect` at which its script starts.
fn line(page: &mut Stage, rect: Rect, y: f32, size: f32, text: Text) {
    let (x, align) =
        if text.runs_leftwards() { (rect.right(), Align::Max) } else { (rect.left(), Align::Min) };
    page.marks.push(Mark::Label { at: pos2(x, y), align, size, text });
}

/// With one space between them, however the file breaks its lines.
fn words_of(text: &str) -> String {
    let mut words = String::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let runs_on = words.ends_with(is_unspaced) && line.starts_with(is_unspaced);
        words += if words.is_empty() || runs_on { "" } else { " " };
        words += &Vec::from_iter(line.split_ascii_whitespace()).join(" ");
    }
    words
}
