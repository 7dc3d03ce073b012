use egui::emath::TSTransform;
use egui::text::LayoutJob;
use egui::{
    Align, Align2, Color32, FontId, Painter, Rect, Shape, Stroke, StrokeKind, TextFormat,
    TextureOptions, Vec2, pos2,
};

use super::{Face, Figure, Mark, Spot, Text};
use crate::draw::display::{begin_group, keeps_groups, theme};

impl Figure {
    /// Without the background. `place` takes the figure's coordinates to the painter's.
    pub fn paint(&self, painter: &Painter, place: TSTransform) {
        let is_for_a_file = keeps_groups(painter.ctx());
        for (i, mark) in self.marks.iter().enumerate() {
            if is_for_a_file {
                begin_group(painter, &self.group_of(i));
            }
            painter.add(match mark.clone().transformed(place) {
                Mark::Box { rect, radius, fill, outline } => {
                    egui::epaint::RectShape::new(rect, radius, fill, outline, StrokeKind::Middle)
                        .into()
                }
                Mark::Line { points, stroke } => Shape::line(points, stroke),
                Mark::Polygon { points, fill } => Shape::convex_polygon(points, fill, Stroke::NONE),
                Mark::Label { at, align, size, text } => {
                    // An SVG's reader may have a wider font, and must know which end stays.
                    let halign = if is_for_a_file { align } else { Align::Min };
                    let galley = painter.layout_job(LayoutJob { halign, ..text.job(size) });
                    let rect = Align2([align, Align::Center]).anchor_size(at, galley.size());
                    Shape::galley(
                        rect.min - galley.rect.min.to_vec2(),
                        galley,
                        Color32::PLACEHOLDER,
                    )
                }
                Mark::Raster { rect, image } => {
                    // egui keeps a dropped texture until the frame has been drawn.
                    let texture =
                        painter.ctx().load_texture("figure", image, TextureOptions::NEAREST);
                    let whole = Rect::from_min_size(pos2(0.0, 0.0), Vec2::splat(1.0));
                    Shape::image(texture.id(), rect, whole, Color32::WHITE)
                }
            });
        }
    }

    /// The part of the page that a mark is in; and in the diagram, the grid that it lies on.
    fn group_of(&self, mark: usize) -> String {
        let part = self.parts.iter().rfind(|&&(_, first)| first <= mark).map_or("", |it| it.0);
        let middle = match &self.marks[mark] {
            Mark::Box { rect, .. } | Mark::Raster { rect, .. } => rect.center(),
            Mark::Label { at, .. } => *at,
            Mark::Line { points, .. } | Mark::Polygon { points, .. } => {
                Rect::from_points(points).center()
            }
        };
        match self.cell_at(middle).map(|cell| cell.spot) {
            Some(Spot::Input { .. } | Spot::Source) => format!("{part}/input"),
            Some(Spot::Weight { .. }) => format!("{part}/filter"),
            Some(Spot::Patch { .. } | Spot::Matrix { .. }) => format!("{part}/matrix"),
            Some(_) => format!("{part}/output"),
            None => part.into(),
        }
    }
}

impl Text {
    pub fn job(&self, size: f32) -> LayoutJob {
        // In steps, since each size takes room in the font's atlas.
        let size = ((size * 2.0).floor() / 2.0).max(1.0);
        let mut job = LayoutJob::default();
        for run in &self.as_seen().0 {
            let font = match run.face {
                Face::Regular => theme::regular(size),
                Face::Strong => theme::strong(size),
                Face::Code => FontId::monospace(size),
            };
            job.append(
                &run.text,
                0.0,
                TextFormat { valign: Align::Center, ..TextFormat::simple(font, run.colour) },
            );
        }
        job
    }
}
