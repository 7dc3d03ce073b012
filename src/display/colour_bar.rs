use egui::{Align2, Color32, Mesh, Painter, Rect, vec2};

use super::{Palette, number, theme};
use crate::showing::Scale;

/// The colours of `scale`, from left to right.
pub fn paint_ramp(painter: &Painter, rect: Rect, palette: &Palette, scale: Scale) {
    const STEPS: u32 = 64;
    let mut mesh = Mesh::default();
    for step in 0..=STEPS {
        let share = step as f32 / STEPS as f32;
        let colour = palette.colour(scale.low * (1.0 - share) + scale.high * share, scale);
        mesh.colored_vertex(rect.lerp_inside([share, 0.0]), colour);
        mesh.colored_vertex(rect.lerp_inside([share, 1.0]), colour);
    }
    (0..2 * STEPS).for_each(|corner| mesh.add_triangle(corner, corner + 1, corner + 2));
    painter.add(mesh);
}

/// Bars side by side in `area`, each with its title and its ends written out; then, if
/// `with_marks`, what the marks mean.
pub fn paint_colour_bar(
    painter: &Painter,
    area: Rect,
    palette: &Palette,
    bars: &[(String, Scale, [String; 2])],
    with_marks: bool,
) {
    let colours = theme::colours(painter.ctx());
    let text =
        |text: &str, colour| painter.layout_no_wrap(text.to_owned(), theme::regular(11.0), colour);
    let marks = palette.colouring.marks;
    let marks = [("NaN", marks.nan), ("∞", marks.infinity), ("never written", marks.unwritten)];
    let marks = &marks[..if with_marks { 3 } else { 0 }];

    // Each piece is a text, or a swatch of some width.
    enum Piece {
        Text(std::sync::Arc<egui::Galley>),
        Ramp(Scale),
        Mark([u8; 4]),
    }
    let ramp_width = (area.width() * 0.3 / bars.len().max(1) as f32).clamp(40.0, 220.0);
    let bars = bars.iter().flat_map(|(title, scale, [low, high])| {
        let [title, low, high] =
            [text(title, colours.weak), text(low, colours.text), text(high, colours.text)];
        [
            (16.0, Piece::Text(title)),
            (10.0, Piece::Text(low)),
            (6.0, Piece::Ramp(*scale)),
            (6.0, Piece::Text(high)),
        ]
    });
    let marks = marks.iter().flat_map(|&(name, colour)| {
        [(14.0, Piece::Mark(colour)), (5.0, Piece::Text(text(name, colours.weak)))]
    });
    let pieces: Vec<_> = bars.chain(marks).collect();
    let width = |piece: &Piece| match piece {
        Piece::Text(galley) => galley.size().x,
        Piece::Ramp(_) => ramp_width,
        Piece::Mark(_) => 10.0,
    };

    let total: f32 = pieces.iter().map(|(gap, piece)| gap + width(piece)).sum();
    let mut at = area.center() - vec2(total / 2.0 + 8.0, 0.0);
    for (gap, piece) in pieces {
        let rect = Align2::LEFT_CENTER.anchor_size(at + vec2(gap, 0.0), vec2(width(&piece), 10.0));
        at.x = rect.right();
        match piece {
            Piece::Text(galley) => painter.galley(
                rect.left_center() - vec2(0.0, galley.size().y / 2.0),
                galley,
                colours.text,
            ),
            Piece::Ramp(scale) => paint_ramp(painter, rect, palette, scale),
            Piece::Mark([r, g, b, _]) => drop(painter.rect(
                rect,
                2,
                Color32::from_rgb(r, g, b),
                (1.0, colours.weak),
                egui::StrokeKind::Inside,
            )),
        }
    }
}

pub(super) fn ends(scale: Scale) -> [String; 2] {
    scale.ends().map(|end| number::significant(end, 3))
}
