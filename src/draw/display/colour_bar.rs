use egui::{Align2, Color32, Mesh, Painter, Rect, vec2};

use super::{Palette, number, theme};
use crate::model::evaluation::Scale;

/// A ramp with its title and its ends written out. An end that values lie beyond is an arrowhead.
#[derive(Clone, Debug, PartialEq)]
pub struct ColourBar {
    pub title: String,
    pub scale: Scale,
    pub ends: [String; 2],
    pub clipped: [bool; 2],
}

impl ColourBar {
    /// `extent` is the lowest and the highest value that is drawn in these colours.
    pub fn new(title: impl Into<String>, scale: Scale, extent: Option<[f32; 2]>) -> Self {
        let clipped = extent.map_or([false; 2], |extent| scale.clips(extent));
        Self { title: title.into(), scale, ends: number::ends(scale.ends(), 3), clipped }
    }

    /// The title, and the labels of the low and the high end.
    pub fn labels(&self) -> [String; 3] {
        let title = match (&*self.title, self.clipped) {
            (title, [false, false]) => title.into(),
            ("", _) => "clipped".into(),
            (title, _) => format!("{title}, clipped"),
        };
        let end = |side: usize, sign: &str| {
            format!("{}{}", if self.clipped[side] { sign } else { "" }, self.ends[side])
        };
        [title, end(0, "≤ "), end(1, "≥ ")]
    }

    /// As wide as `tile`, with its ends' numbers and no title.
    pub(super) fn paint_under(&self, painter: &Painter, tile: Rect, palette: &Palette) {
        let ([_, low, high], y) = (self.labels(), tile.bottom() + 10.0);
        let write = |x, align, text| {
            let ink = theme::colours(painter.ctx()).text;
            painter.text(egui::pos2(x, y), align, text, theme::regular(9.5), ink)
        };
        let left = write(tile.left() + 7.0, Align2::LEFT_CENTER, low).right() + 4.0;
        let right = write(tile.right() - 7.0, Align2::RIGHT_CENTER, high).left() - 4.0;
        if right - left > 20.0 {
            self.paint_ramp(
                painter,
                Rect::from_x_y_ranges(left..=right, y - 3.0..=y + 3.0),
                palette,
            );
        }
    }

    fn paint_ramp(&self, painter: &Painter, rect: Rect, palette: &Palette) {
        const HEAD: f32 = 9.0;
        let [left, right] = self.clipped.map(|is_clipped| if is_clipped { HEAD } else { 0.0 });
        let ramp = rect.with_min_x(rect.left() + left).with_max_x(rect.right() - right);
        paint_ramp(painter, ramp, palette, self.scale);
        let heads = [
            [ramp.left_bottom(), rect.left_center(), ramp.left_top()],
            [ramp.right_top(), rect.right_center(), ramp.right_bottom()],
        ];
        // An end may have nearly the colour of the background.
        let edge = (1.0, theme::colours(painter.ctx()).weak);
        for side in (0..2).filter(|&side| self.clipped[side]) {
            let fill = palette.colour(self.scale.ends()[side], self.scale);
            painter.add(egui::Shape::convex_polygon(heads[side].into(), fill, edge));
        }
    }
}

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

/// Bars side by side in `area`; then, if `with_marks`, what the marks mean.
pub fn paint_colour_bar(
    painter: &Painter,
    area: Rect,
    palette: &Palette,
    bars: &[ColourBar],
    with_marks: bool,
) {
    let colours = theme::colours(painter.ctx());
    let text =
        |text: &str, colour| painter.layout_no_wrap(text.to_owned(), theme::regular(11.0), colour);
    let marks = palette.colouring.marks;
    let marks = [("NaN", marks.nan), ("∞", marks.infinity), ("never written", marks.unwritten)];
    let marks = &marks[..if with_marks { 3 } else { 0 }];

    // Each piece is a text, or a swatch of some width.
    enum Piece<'a> {
        Text(std::sync::Arc<egui::Galley>),
        Ramp(&'a ColourBar),
        Mark([u8; 4]),
    }
    let ramp_width = (area.width() * 0.3 / bars.len().max(1) as f32).clamp(40.0, 220.0);
    let bars = bars.iter().flat_map(|bar| {
        let [title, low, high] = &bar.labels();
        let [title, low, high] =
            [text(title, colours.weak), text(low, colours.text), text(high, colours.text)];
        [
            (16.0, Piece::Text(title)),
            (10.0, Piece::Text(low)),
            (6.0, Piece::Ramp(bar)),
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
            Piece::Ramp(bar) => bar.paint_ramp(painter, rect, palette),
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
