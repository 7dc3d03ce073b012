//! A signal as a line, and classes as bars.

use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Painter, Pos2, Rect, pos2, remap, vec2};

use super::{Viewport, number, theme};
use crate::model::evaluation::hull;
use crate::model::network::ClassScore;

/// The width of a line's tile over its height.
pub const LINE_ASPECT: f32 = 3.5;

/// The columns of `values` that `viewport` has in sight, scaled to the range of them all. The line
/// breaks at a value that is not finite, and a red bar stands there.
pub fn paint_line(painter: &Painter, viewport: Viewport, values: &[f32]) {
    let (colours, Viewport { screen, region }) = (theme::colours(painter.ctx()), viewport);
    let painter = painter.with_clip_rect(screen);
    painter.rect_filled(screen, 0, colours.panel);
    let extent =
        |values: &[f32]| hull(values.iter().filter(|it| it.is_finite()).map(|&it| [it; 2]));
    let [low, high] = extent(values).unwrap_or_default();
    let inside = screen.shrink(screen.height() / 12.0);
    let y = |value: f32| match low < high {
        true => remap(value / 2.0, low / 2.0..=high / 2.0, inside.bottom()..=inside.top()),
        false => inside.center().y,
    };
    if low < 0.0 && high > 0.0 {
        painter.hline(screen.x_range(), y(0.0), (1.0, colours.hovered));
    }

    let first = (region.left() as usize).saturating_sub(1).min(values.len());
    let end = (region.right() as usize + 2).clamp(first, values.len());
    // Where a pixel has many values, the line goes through their lowest and their highest.
    let step = ((region.width() / screen.width()) as usize).max(1);
    let stroke = (if step > 1 { 1.0 } else { 1.5 }, colours.text);
    let mut points: Vec<Pos2> = Vec::new();
    for (i, run) in values[first..end].chunks(step).enumerate() {
        let middle = (first + i * step) as f32 + run.len() as f32 / 2.0;
        let x = remap(middle, region.x_range(), screen.x_range());
        if run.iter().any(|value| !value.is_finite()) {
            painter.line(std::mem::take(&mut points), stroke);
            painter.vline(x, screen.y_range(), (1.0, colours.bad));
        } else if let Some([lowest, highest]) = extent(run) {
            points.push(pos2(x, y(lowest)));
            points.extend((lowest < highest).then(|| pos2(x + 0.5, y(highest))));
        }
    }
    painter.line(points, stroke);
}

/// A class's name and value, on a bar as long as its probability if it has one.
pub(super) fn paint_class(painter: &Painter, row: Rect, class: &ClassScore) {
    let colours = theme::colours(painter.ctx());
    painter.rect_filled(row, 4, colours.control.gamma_multiply(0.6));
    let share = class.probability.filter(|&share| share > 0.0).map_or(0.0, |share| share.min(1.0));
    let bar = Rect::from_min_size(row.min, vec2(row.width() * share, row.height()));
    painter.rect_filled(bar, 4, colours.accent.gamma_multiply(0.42));
    let (font, inside) =
        (theme::regular((row.height() * 0.5).min(14.0)), row.shrink2(vec2(10.0, 0.0)));
    let value = class_value(class);
    let value = painter.text(
        inside.right_center(),
        Align2::RIGHT_CENTER,
        value,
        font.clone(),
        colours.text,
    );
    let mut name = LayoutJob::simple_singleline(class.name.clone(), font, colours.text);
    name.wrap = TextWrapping::truncate_at_width(value.left() - inside.left() - 8.0);
    let name = painter.layout_job(name);
    painter.galley(inside.left_center() - vec2(0.0, name.size().y / 2.0), name, colours.text);
}

/// Its probability or, with none, its score.
pub fn class_value(class: &ClassScore) -> String {
    class.probability.map_or_else(|| number::significant(class.score, 4), number::percent)
}
