//! A drawing as SVG. Its text stays text, so that it can be edited on a slide.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;
use base64::Engine;
use egui::{Align, Color32, FontFamily, Pos2, Rect};
use image::codecs::png::PngEncoder;
use minijinja::HtmlEscape;

use super::drawing::{Drawing, Item, Segment};
use super::letters::Span;

pub(super) fn document(drawing: &Drawing) -> Result<String> {
    let ([width, height], size) = (drawing.pixels, drawing.size);
    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
         width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {} {}\" xml:space=\"preserve\" \
         font-family=\"Inter, Helvetica, Arial, sans-serif\" stroke-linejoin=\"round\">\n",
        size.x, size.y
    );
    let (mut groups, mut wanted, mut clips) = (Groups::default(), "", Vec::new());
    for (item, clip) in &drawing.items {
        let element = match item {
            // A group is opened by its first item, so that none is empty.
            Item::Group(name) => {
                wanted = name;
                continue;
            }
            Item::Path { segments, fill, stroke } => {
                let outline = match stroke.is_empty() {
                    true => String::new(),
                    false => format!(
                        " {} stroke-width=\"{:.2}\"",
                        paint("stroke", stroke.color),
                        stroke.width
                    ),
                };
                format!("<path d=\"{}\" {}{outline}/>", path(segments), paint("fill", *fill))
            }
            Item::Text(spans, align) => text(spans, *align),
            Item::Picture(rect, picture) => {
                let mut png = Vec::new();
                picture.write_with_encoder(PngEncoder::new(&mut png))?;
                format!(
                    "<image {} preserveAspectRatio=\"none\" xlink:href=\"data:image/png;base64,{}\"/>",
                    place(*rect),
                    base64::prelude::BASE64_STANDARD.encode(png),
                )
            }
        };
        out += &groups.turn_to(wanted);
        let Some(clip) = clip else {
            writeln!(out, "{element}")?;
            continue;
        };
        if clips.last() != Some(clip) {
            clips.push(*clip);
            let rect = place(clip.intersect(Rect::from_min_size(Pos2::ZERO, size)));
            writeln!(out, "<clipPath id=\"clip-{}\"><rect {rect}/></clipPath>", clips.len())?;
        }
        writeln!(out, "<g clip-path=\"url(#clip-{})\">{element}</g>", clips.len())?;
    }
    Ok(out + &groups.turn_to("") + "</svg>\n")
}

#[derive(Default)]
struct Groups<'a> {
    open: Vec<&'a str>,
    uses: HashMap<&'a str, usize>,
}

impl<'a> Groups<'a> {
    /// The tags that lead from the open groups into those of `path`.
    fn turn_to(&mut self, path: &'a str) -> String {
        let names = Vec::from_iter(path.split_terminator('/'));
        let shared = names.iter().zip(&self.open).take_while(|(new, old)| new == old).count();
        let mut tags = "</g>\n".repeat(self.open.len() - shared);
        for &name in &names[shared..] {
            let uses = self.uses.entry(name).or_default();
            *uses += 1;
            let id = name.replace(|letter: char| !letter.is_alphanumeric(), "-");
            let number = if *uses > 1 { format!("-{uses}") } else { String::new() };
            tags += &format!("<g id=\"{id}{number}\">\n");
        }
        self.open = names;
        tags
    }
}

fn path(segments: &[Segment]) -> String {
    let point = |Pos2 { x, y }: Pos2| format!("{x:.2} {y:.2}");
    let step = |segment: &Segment| match *segment {
        Segment::Move(to) => format!("M{}", point(to)),
        Segment::Line(to) => format!("L{}", point(to)),
        Segment::Curve(points) => format!("C{}", points.map(point).join(" ")),
        Segment::Close => "Z".into(),
    };
    segments.iter().map(step).collect()
}

/// Letters are left to flow, since the reader's font may not be ours.
fn text(spans: &[Span], align: Align) -> String {
    let (left, right) = (spans[0].left(), spans[spans.len() - 1].right);
    let (mut end, mut runs) = (left, String::new());
    for span in spans {
        let gap = span.left() - std::mem::replace(&mut end, span.right);
        let gap = if gap > 1.5 { format!(" dx=\"{gap:.1}\"") } else { String::new() };
        let font = match span.font.family {
            FontFamily::Proportional => "",
            FontFamily::Monospace => " font-family=\"Hack, Menlo, Consolas, monospace\"",
            FontFamily::Name(_) => " font-weight=\"600\"",
        };
        // XML cannot hold these, even escaped.
        let is_barred =
            |it: char| (it < ' ' && it != '\t') || matches!(it, '\u{fffe}' | '\u{ffff}');
        let (words, size) = (span.text().replace(is_barred, "\u{fffd}"), span.font.size);
        let fill = paint("fill", span.colour);
        runs += &format!(
            "<tspan{gap} font-size=\"{size}\" {fill}{font}>{}</tspan>",
            HtmlEscape(&words)
        );
    }
    // In any font, a number stays in the middle of its cell.
    let is_short = matches!(spans, [span] if span.letters.len() <= 7);
    let (x, anchor) = match align {
        Align::Max => (right, " text-anchor=\"end\""),
        Align::Min if !is_short => (left, ""),
        _ => (left.midpoint(right), " text-anchor=\"middle\""),
    };
    format!("<text x=\"{x:.2}\" y=\"{:.2}\"{anchor}>{runs}</text>", spans[0].baseline)
}

fn place(rect: Rect) -> String {
    let (Pos2 { x, y }, size) = (rect.min, rect.size());
    format!("x=\"{x:.3}\" y=\"{y:.3}\" width=\"{:.3}\" height=\"{:.3}\"", size.x, size.y)
}

fn paint(property: &str, colour: Color32) -> String {
    let [r, g, b, a] = colour.to_srgba_unmultiplied();
    let solid = format!("{property}=\"#{r:02x}{g:02x}{b:02x}\"");
    match a {
        0 => format!("{property}=\"none\""),
        255 => solid,
        _ => format!("{solid} {property}-opacity=\"{:.3}\"", f32::from(a) / 255.0),
    }
}
