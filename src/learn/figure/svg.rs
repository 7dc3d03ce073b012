use base64::Engine;
use egui::{Align, Color32, ColorImage, Pos2, Rect, Stroke, Vec2};
use image::RgbaImage;
use image::codecs::png::PngEncoder;
use minijinja::HtmlEscape;

use super::{Face, Figure, Mark, TextRun};

impl Figure {
    /// Its text stays text, so that it can be edited on a slide.
    pub fn svg(&self) -> String {
        let (width, height) = (self.size.x, self.size.y);
        let marks: String = self.marks.iter().map(|mark| element(mark) + "\n").collect();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
             width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" xml:space=\"preserve\" \
             font-family=\"Inter, Helvetica, Arial, sans-serif\" stroke-linejoin=\"round\">\n\
             <desc>{}</desc>\n<rect width=\"{width}\" height=\"{height}\" {}/>\n{marks}</svg>\n",
            HtmlEscape(&self.caption),
            paint("fill", self.background),
        )
    }
}

fn element(mark: &Mark) -> String {
    let list = |points: &[Pos2]| {
        points.iter().map(|p| format!("{:.1},{:.1} ", p.x, p.y)).collect::<String>()
    };
    let stroked = |stroke: &Stroke| match stroke.is_empty() {
        true => String::new(),
        false => format!(" {} stroke-width=\"{:.2}\"", paint("stroke", stroke.color), stroke.width),
    };
    match mark {
        Mark::Box { rect, radius, fill, outline } => {
            format!(
                "<rect {} rx=\"{radius:.1}\" {}{}/>",
                place(rect),
                paint("fill", *fill),
                stroked(outline)
            )
        }
        Mark::Line { points, stroke } => {
            format!("<polyline points=\"{}\" fill=\"none\"{}/>", list(points), stroked(stroke))
        }
        Mark::Polygon { points, fill } => {
            format!("<polygon points=\"{}\" {}/>", list(points), paint("fill", *fill))
        }
        Mark::Label { at, align, size, text } => {
            let anchor = match align {
                Align::Min => "start",
                Align::Center => "middle",
                Align::Max => "end",
            };
            // Slide programs ignore `dominant-baseline`, so the baseline is placed here.
            let (x, y, runs) =
                (at.x, at.y + 0.36 * size, text.0.iter().map(span).collect::<String>());
            format!(
                "<text x=\"{x:.1}\" y=\"{y:.1}\" font-size=\"{size:.1}\" text-anchor=\"{anchor}\">{runs}</text>"
            )
        }
        Mark::Raster { rect, image } => format!(
            "<image {} preserveAspectRatio=\"none\" image-rendering=\"optimizeSpeed\" \
             style=\"image-rendering:pixelated\" xlink:href=\"data:image/png;base64,{}\"/>",
            place(rect),
            base64::prelude::BASE64_STANDARD.encode(png(image, rect.size())),
        ),
    }
}

fn span(TextRun { text, colour, face }: &TextRun) -> String {
    let font = match face {
        Face::Regular => "",
        Face::Strong => " font-weight=\"600\"",
        Face::Code => " font-family=\"Hack, Menlo, Consolas, monospace\"",
    };
    format!("<tspan {}{font}>{}</tspan>", paint("fill", *colour), HtmlEscape(text))
}

fn place(rect: &Rect) -> String {
    let (Pos2 { x, y }, size) = (rect.min, rect.size());
    format!("x=\"{x:.1}\" y=\"{y:.1}\" width=\"{:.1}\" height=\"{:.1}\"", size.x, size.y)
}

fn paint(property: &str, colour: Color32) -> String {
    let [r, g, b, a] = colour.to_srgba_unmultiplied();
    let solid = format!("{property}=\"#{r:02x}{g:02x}{b:02x}\"");
    match a {
        0 => format!("{property}=\"none\""),
        255 => solid,
        _ => format!("{solid} {property}-opacity=\"{:.2}\"", f32::from(a) / 255.0),
    }
}

/// With its pixels repeated up to `size`, since many programs blur what they enlarge.
fn png(image: &ColorImage, size: Vec2) -> Vec<u8> {
    let [width, height] = image.resolution();
    let [across, down] = [size.x as usize / width + 1, size.y as usize / height + 1];
    let enlarged = RgbaImage::from_fn((across * width) as u32, (down * height) as u32, |x, y| {
        image.pixels()[y as usize / down * width + x as usize / across]
            .to_srgba_unmultiplied()
            .into()
    });
    let mut bytes = Vec::new();
    enlarged
        .write_with_encoder(PngEncoder::new(&mut bytes))
        .expect("a picture encodes into memory");
    bytes
}
