//! What egui has painted, as the paths, text and pictures that SVG and PDF are made of.

use egui::epaint::{ClippedShape, ColorMode, Mesh, RectShape};
use egui::{Align, Color32, Pos2, Rect, Shape, Stroke, StrokeKind, TextureId, Vec2};
use image::RgbaImage;

use super::Style;
use super::letters::{self, Fonts, Span};
use crate::compute::gpu::GpuError;
use crate::draw::display::group_begun_by;

pub(super) struct Drawing {
    pub pixels: [usize; 2],
    /// In points, as everything in it is.
    pub size: Vec2,
    /// From back to front, each with the rectangle that cuts it, if one does.
    pub items: Vec<(Item, Option<Rect>)>,
}

pub(super) enum Item {
    /// See [`crate::draw::display::begin_group`].
    Group(String),
    Path {
        segments: Vec<Segment>,
        fill: Color32,
        stroke: Stroke,
    },
    /// One line of it, and how that was aligned.
    Text(Vec<Span>, Align),
    Picture(Rect, RgbaImage),
}

#[derive(Clone, Copy)]
pub(super) enum Segment {
    Move(Pos2),
    Line(Pos2),
    /// Two control points, and the end.
    Curve([Pos2; 3]),
    Close,
}

impl Drawing {
    pub(super) fn new(style: &Style, density: f32) -> Self {
        let mut drawing =
            Self { pixels: style.pixels, size: style.size() / density, items: Vec::new() };
        if !style.is_transparent {
            let background = Item::rectangle(drawing.page(), style.background());
            drawing.items = vec![(Item::Group("background".into()), None), (background, None)];
        }
        drawing.items.push((Item::Group("figure".into()), None));
        drawing
    }

    fn page(&self) -> Rect {
        Rect::from_min_size(Pos2::ZERO, self.size)
    }

    /// `picture_of` draws a shape that has no outline to write.
    pub(super) fn add(
        &mut self,
        clipped: ClippedShape,
        fonts: &mut Fonts,
        picture_of: &mut impl FnMut(&ClippedShape) -> Result<Option<(Rect, RgbaImage)>, GpuError>,
    ) -> Result<(), GpuError> {
        let clip_rect = clipped.clip_rect;
        if let Some(name) = group_begun_by(&clipped.shape) {
            self.items.push((Item::Group(name.into()), None));
            return Ok(());
        }
        if let Shape::Vec(shapes) = clipped.shape {
            let mut shapes = shapes.into_iter().map(|shape| ClippedShape::new(clip_rect, shape));
            return shapes.try_for_each(|shape| self.add(shape, fonts, picture_of));
        }
        let bounds = clipped.shape.visual_bounding_rect().intersect(self.page());
        if !bounds.intersect(clip_rect).is_positive() {
            return Ok(());
        }
        let clip = (!clip_rect.expand(0.5).contains_rect(bounds)).then_some(clip_rect);
        match outlines(&clipped.shape, clip_rect, fonts) {
            Some(items) => self.items.extend(items.into_iter().map(|item| (item, clip))),
            None => self.items.extend(
                picture_of(&clipped)?.map(|(rect, picture)| (Item::Picture(rect, picture), None)),
            ),
        }
        Ok(())
    }
}

impl Item {
    pub(super) fn rectangle(rect: Rect, fill: Color32) -> Self {
        Self::Path { segments: rounded(rect, [0.0; 4]), fill, stroke: Stroke::NONE }
    }
}

/// `None` for what only a picture can hold: a texture, a gradient, a blur.
fn outlines(shape: &Shape, clip: Rect, fonts: &mut Fonts) -> Option<Vec<Item>> {
    let path = |segments, fill, stroke| Some(vec![Item::Path { segments, fill, stroke }]);
    let solid = |stroke: &egui::epaint::PathStroke| match stroke.color {
        ColorMode::Solid(colour) => Some(Stroke::new(stroke.width, colour)),
        ColorMode::UV(_) => None,
    };
    match shape {
        Shape::Rect(shape) if is_plain(shape) => {
            let outwards = match shape.stroke_kind {
                StrokeKind::Inside => -shape.stroke.width / 2.0,
                StrokeKind::Middle => 0.0,
                StrokeKind::Outside => shape.stroke.width / 2.0,
            };
            let radius = shape.corner_radius;
            let radii = [radius.nw, radius.ne, radius.se, radius.sw].map(f32::from);
            path(rounded(shape.rect.expand(outwards), radii), shape.fill, shape.stroke)
        }
        Shape::Circle(circle) => {
            let rect = Rect::from_pos(circle.center).expand(circle.radius);
            path(rounded(rect, [circle.radius; 4]), circle.fill, circle.stroke)
        }
        Shape::LineSegment { points, stroke } => {
            path(through(points, false), Color32::TRANSPARENT, *stroke)
        }
        Shape::Path(line) => {
            path(through(&line.points, line.closed), line.fill, solid(&line.stroke)?)
        }
        Shape::CubicBezier(curve) if !curve.closed => {
            let [start, rest @ ..] = curve.points;
            let segments = vec![Segment::Move(start), Segment::Curve(rest)];
            path(segments, Color32::TRANSPARENT, solid(&curve.stroke)?)
        }
        Shape::Text(text) if text.angle == 0.0 => Some(letters::items(text, clip, fonts)),
        Shape::Mesh(mesh) => flat_triangles(mesh),
        _ => None,
    }
}

fn is_plain(shape: &RectShape) -> bool {
    shape.brush.is_none() && (shape.blur_width, shape.angle) == (0.0, 0.0)
}

/// Neighbours of one colour share a path, so that no seam shows between them.
fn flat_triangles(mesh: &Mesh) -> Option<Vec<Item>> {
    let triangles = mesh.indices.as_chunks::<3>().0.iter();
    let triangles = Vec::from_iter(triangles.map(|it| it.map(|i| mesh.vertices[i as usize])));
    let is_flat = triangles.iter().all(|[a, b, c]| a.color == b.color && a.color == c.color);
    let runs = triangles.chunk_by(|a, b| a[0].color == b[0].color).map(|run| {
        let outlines = run.iter().flat_map(|corners| through(&corners.map(|it| it.pos), true));
        Item::Path { segments: outlines.collect(), fill: run[0][0].color, stroke: Stroke::NONE }
    });
    (is_flat && mesh.texture_id == TextureId::default()).then(|| runs.collect())
}

pub(super) fn through(points: &[Pos2], is_closed: bool) -> Vec<Segment> {
    let step = |(i, &to)| if i == 0 { Segment::Move(to) } else { Segment::Line(to) };
    points.iter().enumerate().map(step).chain(is_closed.then_some(Segment::Close)).collect()
}

/// The radii go clockwise from the top left.
fn rounded(rect: Rect, radii: [f32; 4]) -> Vec<Segment> {
    /// How far from the corner a quarter circle's control points lie, in radii.
    const CONTROL: f32 = 0.4477;
    let corners = [rect.left_top(), rect.right_top(), rect.right_bottom(), rect.left_bottom()];
    let ways = [Vec2::UP, Vec2::RIGHT, Vec2::DOWN, Vec2::LEFT];
    let mut segments = Vec::new();
    for (i, (corner, radius)) in corners.into_iter().zip(radii).enumerate() {
        let radius = radius.min(rect.size().min_elem() / 2.0).max(0.0);
        let (back, on) = (-radius * ways[i], radius * ways[(i + 1) % 4]);
        let reach = if i == 0 { Segment::Move } else { Segment::Line };
        segments.push(reach(corner + back));
        let curve = [corner + CONTROL * back, corner + CONTROL * on, corner + on];
        segments.extend((radius > 0.0).then_some(Segment::Curve(curve)));
    }
    segments.push(Segment::Close);
    segments
}
