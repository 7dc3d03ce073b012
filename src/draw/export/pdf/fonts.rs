//! Text in a PDF: shaped as egui shapes it, with only the glyphs in use embedded.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use egui::FontData;
use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str, TextStr};
use skrifa::instance::{LocationRef, Size};
use skrifa::string::StringId;
use skrifa::{FontRef, GlyphId, MetadataProvider, Tag};
use subsetter::GlyphRemapper;

use super::deflated;
use crate::draw::display::fonts::LEFT_TO_RIGHT;
use crate::draw::export::letters::{Face, Fonts, Span, read};

/// PDF measures glyphs in thousandths of their size.
const EM: f32 = 1000.0;
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

#[derive(Default)]
pub(super) struct EmbeddedFonts(Vec<Embedded>);

struct Embedded {
    name: String,
    data: Arc<FontData>,
    shaper: harfrust::Font,
    glyphs: GlyphRemapper,
    /// What each glyph of the subset says, for searching and copying.
    meanings: BTreeMap<u16, String>,
}

impl EmbeddedFonts {
    pub(super) fn show(&mut self, out: &mut Content, span: &Span, fonts: &mut Fonts) -> Result<()> {
        let faces = span.letters.iter().map(|&(it, x)| (fonts.face(&span.font.family, it), it, x));
        // egui gives these a width of its own, so what follows them is placed anew.
        let is_gap = |letter| matches!(letter, '\t' | '\u{2009}' | '\u{202f}');
        let letters = Vec::from_iter(faces);
        let stretches = letters.split(|it| it.1 == LEFT_TO_RIGHT);
        for run in stretches.flat_map(|it| it.chunk_by(|a, b| a.0.0 == b.0.0 && !is_gap(a.1))) {
            let ((face, _, left), size) = (&run[0], span.font.size);
            let text =
                String::from_iter(run.iter().map(|it| if is_gap(it.1) { ' ' } else { it.1 }));
            let number = self.number_of(face)?;
            out.begin_text().set_font(Name(format!("F{number}").as_bytes()), size);
            out.set_text_matrix([1.0, 0.0, 0.0, -1.0, *left, span.baseline]);
            self.0[number].show(out, &text, size)?;
            out.end_text();
        }
        Ok(())
    }

    fn number_of(&mut self, (name, data): &Face) -> Result<usize> {
        if let Some(number) = self.0.iter().position(|font| font.name == *name) {
            return Ok(number);
        }
        let shaper = harfrust::Font::new(harfrust::font::Blob::from(data.font.clone()), data.index);
        self.0.push(Embedded {
            name: name.clone(),
            data: data.clone(),
            shaper: shaper.with_context(|| format!("the font {name} cannot be read"))?,
            glyphs: GlyphRemapper::new(),
            meanings: BTreeMap::new(),
        });
        Ok(self.0.len() - 1)
    }

    /// Gives the fonts in the order of their numbers.
    pub(super) fn write(&self, pdf: &mut Pdf, next: &mut Ref) -> Result<Vec<Ref>> {
        let write = |font: &Embedded| {
            font.write(pdf, next)
                .with_context(|| format!("the font {} cannot be embedded", font.name))
        };
        self.0.iter().map(write).collect()
    }
}

impl Embedded {
    fn show(&mut self, out: &mut Content, text: &str, size: f32) -> Result<()> {
        let mut buffer = harfrust::Buffer::new();
        buffer.push_str(text);
        buffer.guess_segment_properties();
        let shaper = harfrust::ShaperFont::new(&self.shaper);
        harfrust::shape(&shaper, &mut buffer, harfrust::ShapeOptions::new())
            .map_err(|error| anyhow!("'{text}' cannot be set: {error}"))?;
        let font = read(&self.data)?;
        let widths = font.glyph_metrics(Size::unscaled(), LocationRef::default());
        let unit =
            EM / f32::from(font.metrics(Size::unscaled(), LocationRef::default()).units_per_em);
        let glyphs = Vec::from_iter(buffer.glyph_infos().iter().zip(buffer.glyph_positions()));
        let starts = Vec::from_iter(glyphs.iter().map(|(glyph, _)| glyph.cluster as usize));

        // Where glyphs share their letters, no table of glyphs gives the text back.
        let is_tangled = !starts.is_sorted_by(|a, b| a < b) && !starts.is_sorted_by(|a, b| a > b);
        if is_tangled {
            let mut marked = out.begin_marked_content_with_properties(Name(b"Span"));
            marked.properties().actual_text(TextStr(text));
        }
        for level in glyphs.chunk_by(|a, b| a.1.y_offset == b.1.y_offset) {
            out.set_rise(level[0].1.y_offset as f32 * unit * size / EM);
            let mut line = out.show_positioned();
            let mut items = line.items();
            for (glyph, place) in level {
                let (id, start) =
                    (self.glyphs.remap(glyph.glyph_id as u16), glyph.cluster as usize);
                let end = starts.iter().copied().filter(|&other| other > start).min();
                self.meanings
                    .entry(id)
                    .or_insert_with(|| text[start..end.unwrap_or(text.len())].into());
                let width = widths.advance_width(GlyphId::new(glyph.glyph_id)).unwrap_or(0.0);
                let spare = width - (place.x_advance - place.x_offset) as f32;
                if place.x_offset != 0 {
                    items.adjust(-place.x_offset as f32 * unit);
                }
                items.show(Str(&id.to_be_bytes()));
                if spare != 0.0 {
                    items.adjust(spare * unit);
                }
            }
        }
        if is_tangled {
            out.end_marked_content();
        }
        Ok(())
    }

    fn write(&self, pdf: &mut Pdf, next: &mut Ref) -> Result<Ref> {
        let [id, descendant, descriptor, meanings, file] = [(); 5].map(|()| next.bump());
        let subset = subsetter::subset(self.data.bytes(), self.data.index, &self.glyphs)?;
        let compact = FontRef::new(&subset)?.table_data(Tag::new(b"CFF "));
        let font = read(&self.data)?;
        let own_name = font.localized_strings(StringId::POSTSCRIPT_NAME).english_or_first();
        // Six capitals tell one subset from another, when a paper includes both.
        let sum = crc32fast::hash(&subset);
        let tag = String::from_iter((0..6).map(|i| char::from(b'A' + (sum >> (5 * i) & 15) as u8)));
        let name = format!("{tag}+{}", own_name.map_or("Font".into(), |name| name.to_string()));
        let name = Name(name.as_bytes());

        let mut composite = pdf.type0_font(id);
        composite.base_font(name).encoding_predefined(Name(b"Identity-H"));
        composite.descendant_font(descendant).to_unicode(meanings);
        composite.finish();

        let widths = font.glyph_metrics(Size::new(EM), LocationRef::default());
        let width = |glyph: u16| widths.advance_width(GlyphId::from(glyph)).unwrap_or(0.0);
        let mut glyphs = pdf.cid_font(descendant);
        glyphs.base_font(name).system_info(IDENTITY).font_descriptor(descriptor);
        match compact {
            Some(_) => glyphs.subtype(CidFontType::Type0),
            None => glyphs.subtype(CidFontType::Type2).cid_to_gid_map_predefined(Name(b"Identity")),
        };
        glyphs.widths().consecutive(0, self.glyphs.remapped_gids().map(width));
        glyphs.finish();

        let metrics = font.metrics(Size::new(EM), LocationRef::default());
        let bounds = metrics.bounds.unwrap_or_default();
        let mut about = pdf.font_descriptor(descriptor);
        about.name(name).flags(FontFlags::SYMBOLIC).italic_angle(0.0).stem_v(80.0);
        about.bbox(Rect::new(bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max));
        about.ascent(metrics.ascent).descent(metrics.descent);
        about.cap_height(metrics.cap_height.unwrap_or(metrics.ascent));
        match compact {
            Some(_) => about.font_file3(file),
            None => about.font_file2(file),
        };
        about.finish();

        let mut table = UnicodeCmap::new(Name(b"Meanings"), IDENTITY);
        self.meanings.iter().for_each(|(&id, text)| table.pair_with_multiple(id, text.chars()));
        pdf.cmap(meanings, &table.finish());

        let packed = deflated(compact.map_or(&subset[..], |table| table.as_bytes()))?;
        let mut stream = pdf.stream(file, &packed);
        stream.filter(Filter::FlateDecode);
        match compact {
            Some(_) => stream.pair(Name(b"Subtype"), Name(b"CIDFontType0C")),
            None => stream.pair(Name(b"Length1"), subset.len() as i32),
        };
        Ok(id)
    }
}
