//! Drawings as the pages of a PDF, with real text in embedded fonts.

mod fonts;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use egui::{Color32, Stroke};
use fonts::EmbeddedFonts;
use image::RgbaImage;
use pdf_writer::types::LineJoinStyle;
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Ref, TextStr};

use super::Style;
use super::drawing::{Drawing, Item, Segment};
use super::letters::Fonts;

/// PDF's points to a pixel.
const POINTS: f32 = 72.0 / Style::PIXELS_AN_INCH;

/// The file so far, and what its pages refer to.
struct Document {
    pdf: Pdf,
    next: Ref,
    fonts: EmbeddedFonts,
    pictures: Vec<Ref>,
    /// Of fills, and of strokes.
    opacities: BTreeSet<[u8; 2]>,
}

pub(super) fn document(drawings: &[Drawing], fonts: &mut Fonts) -> Result<Vec<u8>> {
    let (fonts_used, pictures, opacities) = Default::default();
    let mut document =
        Document { pdf: Pdf::new(), next: Ref::new(1), fonts: fonts_used, pictures, opacities };
    let [catalog, tree, resources, info] = [(); 4].map(|()| document.next.bump());
    let mut pages = Vec::new();
    for drawing in drawings {
        let content = deflated(&document.content(drawing, fonts)?)?;
        let [page, stream] = [(); 2].map(|()| document.next.bump());
        let [width, height] = drawing.pixels.map(|side| side as f32 * POINTS);
        document.pdf.stream(stream, &content).filter(Filter::FlateDecode);
        let mut writer = document.pdf.page(page);
        writer.parent(tree).media_box(pdf_writer::Rect::new(0.0, 0.0, width, height));
        writer.contents(stream).pair(Name(b"Resources"), resources);
        pages.push(page);
    }
    let Document { mut pdf, mut next, fonts, pictures, opacities } = document;
    let fonts = fonts.write(&mut pdf, &mut next)?;
    let mut shared = pdf.indirect(resources).start::<pdf_writer::writers::Resources>();
    for (kind, prefix, objects) in [(Name(b"Font"), 'F', fonts), (Name(b"XObject"), 'P', pictures)]
    {
        let mut list = shared.insert(kind).dict();
        for (i, object) in objects.into_iter().enumerate() {
            list.pair(Name(format!("{prefix}{i}").as_bytes()), object);
        }
    }
    let mut states = shared.ext_g_states();
    for opacity in opacities {
        let [fill, stroke] = opacity.map(share);
        let mut state = states.insert(Name(state_name(opacity).as_bytes())).dict();
        state.pair(Name(b"ca"), fill).pair(Name(b"CA"), stroke);
    }
    states.finish();
    shared.finish();
    pdf.pages(tree).count(pages.len() as i32).kids(pages);
    pdf.catalog(catalog).pages(tree);
    pdf.document_info(info).creator(TextStr("convscope"));
    Ok(pdf.finish())
}

impl Document {
    fn content(&mut self, drawing: &Drawing, fonts: &mut Fonts) -> Result<Vec<u8>> {
        let mut out = Content::new();
        let scale = drawing.pixels[0] as f32 * POINTS / drawing.size.x;
        out.transform([scale, 0.0, 0.0, -scale, 0.0, scale * drawing.size.y]);
        out.set_line_join(LineJoinStyle::RoundJoin);
        let page = egui::Rect::from_min_size(egui::Pos2::ZERO, drawing.size);
        for (item, clip) in &drawing.items {
            out.save_state();
            if let Some(clip) = clip.map(|clip| clip.intersect(page)) {
                out.rect(clip.left(), clip.top(), clip.width(), clip.height());
                out.clip_nonzero().end_path();
            }
            match item {
                Item::Group(_) => {}
                Item::Path { segments, fill, stroke } => {
                    self.path(&mut out, segments, *fill, *stroke)
                }
                Item::Text(spans, _) => {
                    for span in spans {
                        self.set_colours(&mut out, span.colour, Color32::BLACK);
                        self.fonts.show(&mut out, span, fonts)?;
                    }
                }
                Item::Picture(rect, picture) => {
                    let name = self.embed(picture)?;
                    let size = rect.size();
                    out.transform([size.x, 0.0, 0.0, -size.y, rect.left(), rect.bottom()]);
                    out.x_object(Name(name.as_bytes()));
                }
            }
            out.restore_state();
        }
        Ok(out.finish().into_vec())
    }

    fn path(&mut self, out: &mut Content, segments: &[Segment], fill: Color32, stroke: Stroke) {
        self.set_colours(out, fill, stroke.color);
        out.set_line_width(stroke.width);
        for segment in segments {
            match *segment {
                Segment::Move(to) => out.move_to(to.x, to.y),
                Segment::Line(to) => out.line_to(to.x, to.y),
                Segment::Curve([a, b, to]) => out.cubic_to(a.x, a.y, b.x, b.y, to.x, to.y),
                Segment::Close => out.close_path(),
            };
        }
        match (fill.a() > 0, !stroke.is_empty()) {
            (true, true) => out.fill_nonzero_and_stroke(),
            (true, false) => out.fill_nonzero(),
            (false, true) => out.stroke(),
            (false, false) => out.end_path(),
        };
    }

    fn set_colours(&mut self, out: &mut Content, fill: Color32, stroke: Color32) {
        let opacity = [fill.a(), stroke.a()];
        let [fill, stroke] = [fill, stroke].map(|it| it.to_srgba_unmultiplied().map(share));
        out.set_fill_rgb(fill[0], fill[1], fill[2]).set_stroke_rgb(stroke[0], stroke[1], stroke[2]);
        out.set_parameters(Name(state_name(opacity).as_bytes()));
        self.opacities.insert(opacity);
    }

    /// Gives its name.
    fn embed(&mut self, picture: &RgbaImage) -> Result<String> {
        let pixels = picture.as_raw().as_chunks::<4>().0;
        let colours = Vec::from_iter(pixels.iter().flat_map(|&[r, g, b, _]| [r, g, b]));
        let alphas = Vec::from_iter(pixels.iter().map(|pixel| pixel[3]));
        let mut write = |samples: &[u8], space: &[u8], mask: Option<Ref>| -> Result<Ref> {
            let (id, samples) = (self.next.bump(), deflated(samples)?);
            let mut image = self.pdf.image_xobject(id, &samples);
            image.filter(Filter::FlateDecode);
            image.width(picture.width() as i32).height(picture.height() as i32);
            image.bits_per_component(8).color_space_name(Name(space));
            if let Some(mask) = mask {
                image.s_mask(mask);
            }
            Ok(id)
        };
        let is_opaque = alphas.iter().all(|&alpha| alpha == 255);
        let mask = (!is_opaque).then(|| write(&alphas, b"DeviceGray", None)).transpose()?;
        let id = write(&colours, b"DeviceRGB", mask)?;
        self.pictures.push(id);
        Ok(format!("P{}", self.pictures.len() - 1))
    }
}

fn state_name([fill, stroke]: [u8; 2]) -> String {
    format!("A{fill}-{stroke}")
}

fn share(byte: u8) -> f32 {
    f32::from(byte) / 255.0
}

fn deflated(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
