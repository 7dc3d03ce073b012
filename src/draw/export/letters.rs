//! From egui's placed letters back to text, and to the fonts that they came from.

use std::collections::HashMap;
use std::sync::Arc;

use egui::epaint::TextShape;
use egui::epaint::text::{FontInsert, Glyph};
use egui::{Color32, FontData, FontDefinitions, FontFamily, FontId, Pos2, Rect, Stroke, vec2};
use skrifa::instance::{LocationRef, Size};
use skrifa::outline::OutlinePen;
use skrifa::{FontRef, MetadataProvider};

use super::drawing::{Item, Segment, through};
use crate::draw::display::fonts::runs_leftwards;

/// Letters of one font, size and colour, on one line.
pub(super) struct Span {
    /// Each with its left edge.
    pub letters: Vec<(char, f32)>,
    pub right: f32,
    pub baseline: f32,
    pub font: FontId,
    pub colour: Color32,
}

/// A font's name, and its file.
pub(super) type Face = (String, Arc<FontData>);

pub(super) struct Fonts {
    ours: FontDefinitions,
    found: Vec<FontInsert>,
    known: HashMap<(FontFamily, char), Face>,
}

impl Span {
    pub(super) fn left(&self) -> f32 {
        self.letters[0].1
    }

    pub(super) fn text(&self) -> String {
        self.letters.iter().map(|&(letter, _)| letter).collect()
    }
}

impl Fonts {
    pub(super) fn of(ctx: &egui::Context) -> Self {
        ctx.fonts(|fonts| Self {
            ours: fonts.definitions().clone(),
            found: fonts.discovered_fonts().to_vec(),
            known: HashMap::new(),
        })
    }

    /// The first that has `letter`, as egui chooses; or else the family's own.
    pub(super) fn face(&mut self, family: &FontFamily, letter: char) -> Face {
        let find = || {
            let ours = self.ours.families[family].iter();
            let mut faces =
                Vec::from_iter(ours.map(|it| (it.clone(), self.ours.font_data[it].clone())));
            faces.extend(self.found.iter().map(|it| (it.name.clone(), it.data.clone().into())));
            let has_it = |(_, data): &Face| {
                read(data).is_ok_and(|font| font.charmap().map(letter).is_some())
            };
            faces.swap_remove(faces.iter().position(has_it).unwrap_or(0))
        };
        self.known.entry((family.clone(), letter)).or_insert_with(find).clone()
    }
}

pub(super) fn read(data: &FontData) -> Result<FontRef<'_>, skrifa::raw::ReadError> {
    FontRef::from_index(data.bytes(), data.index)
}

/// The lines of `shape` that `clip` leaves in sight, with what lies behind and across them.
pub(super) fn items(shape: &TextShape, clip: Rect, fonts: &mut Fonts) -> Vec<Item> {
    let (job, mut items) = (&shape.galley.job, Vec::new());
    let mut unplaced = job.text.char_indices().filter(|&(_, letter)| letter != '\n').peekable();
    let section_of =
        |byte| job.sections.partition_point(|it| usize::from(it.byte_range.end) <= byte);
    for (number, row) in shape.galley.rows.iter().enumerate() {
        // Glyphs do not tell their sections, and some scripts reorder them, so the letters are
        // the text's own.
        let is_last = number + 1 == shape.galley.rows.len();
        let mark = job.wrap.overflow_character.filter(|_| is_last && shape.galley.elided);
        let mut placed = Vec::new();
        // A word that runs leftwards has glyphs to spare, so it is matched up whole.
        for word in row.glyphs.chunk_by(|a, b| runs_leftwards(a.chr) && runs_leftwards(b.chr)) {
            let (first, last) = (&word[0], &word[word.len() - 1]);
            let mut put = |(byte, letter), glyph: &Glyph| {
                placed.push((section_of(byte), with_letter(*glyph, letter)))
            };
            let Some(letter) = unplaced.next() else { break };
            put(letter, first);
            while let Some(more) =
                unplaced.next_if(|it| runs_leftwards(first.chr) && runs_leftwards(it.1))
            {
                put(more, last);
            }
        }
        if let Some(last) = row.glyphs.last().filter(|_| is_last && !shape.galley.elided) {
            let rest = unplaced.by_ref();
            placed
                .extend(rest.map(|(byte, letter)| (section_of(byte), with_letter(*last, letter))));
        }
        if let Some(((_, last), mark)) = placed.last_mut().zip(mark) {
            last.chr = mark;
        }
        let place = row.rect().translate(shape.pos.to_vec2());
        if !clip.intersects(place) {
            continue;
        }
        let mut spans = Vec::new();
        for run in placed.chunk_by(|a, b| a.0 == b.0 && !is_icon(&a.1) && !is_icon(&b.1)) {
            let (format, first) = (&job.sections[run[0].0].format, &run[0].1);
            // A painter's opacity is in the mesh alone.
            let inked = run.iter().find(|(_, glyph)| !glyph.uv_rect.is_nothing());
            let vertex = |it: &(_, Glyph)| row.visuals.mesh.vertices[it.1.first_vertex as usize];
            let own = inked.map_or(format.color, |glyph| vertex(glyph).color);
            let own = if own == Color32::PLACEHOLDER { shape.fallback_color } else { own };
            let span = Span {
                letters: run.iter().map(|(_, it)| (it.chr, place.left() + it.pos.x)).collect(),
                right: place.left() + run[run.len() - 1].1.max_x(),
                baseline: place.top() + first.pos.y,
                font: format.font_id.clone(),
                colour: shape
                    .override_text_color
                    .unwrap_or(own)
                    .gamma_multiply(shape.opacity_factor),
            };
            let rect = Rect::from_x_y_ranges(span.left()..=span.right, place.y_range());
            if format.background != Color32::TRANSPARENT {
                items.push(Item::rectangle(rect, format.background));
            }
            for (stroke, y) in
                [(format.underline, rect.bottom()), (format.strikethrough, rect.center().y)]
            {
                let segments =
                    through(&[rect.left(), rect.right()].map(|x| Pos2::new(x, y)), false);
                let line = Item::Path { segments, fill: Color32::TRANSPARENT, stroke };
                items.extend((!stroke.is_empty()).then_some(line));
            }
            match is_icon(first) {
                true => items.extend(icon(&span, fonts)),
                false => spans.push(span),
            }
        }
        items.extend((!spans.is_empty()).then_some(Item::Text(spans, job.halign)));
    }
    items
}

fn with_letter(mut glyph: Glyph, letter: char) -> Glyph {
    glyph.chr = letter;
    glyph
}

/// It means nothing as text, and no other program has its font.
fn is_icon(glyph: &Glyph) -> bool {
    ('\u{e000}'..='\u{f8ff}').contains(&glyph.chr)
}

fn icon(span: &Span, fonts: &mut Fonts) -> Option<Item> {
    let (letter, size) = (span.letters[0].0, span.font.size);
    let (_, data) = fonts.face(&span.font.family, letter);
    let font = read(&data).ok()?;
    let origin = Pos2::new(span.left(), span.baseline + size * data.tweak.y_offset_factor);
    let mut pen = Pen { origin, segments: Vec::new() };
    let glyph = font.outline_glyphs().get(font.charmap().map(letter)?)?;
    glyph.draw((Size::new(size), LocationRef::default()), &mut pen).ok()?;
    Some(Item::Path { segments: pen.segments, fill: span.colour, stroke: Stroke::NONE })
}

struct Pen {
    origin: Pos2,
    segments: Vec<Segment>,
}

impl Pen {
    fn at(&self, x: f32, y: f32) -> Pos2 {
        self.origin + vec2(x, -y)
    }
}

impl OutlinePen for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.segments.push(Segment::Move(self.at(x, y)));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.segments.push(Segment::Line(self.at(x, y)));
    }

    fn quad_to(&mut self, cx: f32, cy: f32, x: f32, y: f32) {
        let (control, end) = (self.at(cx, cy), self.at(x, y));
        if let Some(&(Segment::Move(start) | Segment::Line(start) | Segment::Curve([.., start]))) =
            self.segments.last()
        {
            let [first, second] = [start, end].map(|point| point.lerp(control, 2.0 / 3.0));
            self.segments.push(Segment::Curve([first, second, end]));
        }
    }

    fn curve_to(&mut self, ax: f32, ay: f32, bx: f32, by: f32, x: f32, y: f32) {
        self.segments.push(Segment::Curve([self.at(ax, ay), self.at(bx, by), self.at(x, y)]));
    }

    fn close(&mut self) {
        self.segments.push(Segment::Close);
    }
}
