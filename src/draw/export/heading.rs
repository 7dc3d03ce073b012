use egui::text::{LayoutJob, TextFormat, TextWrapping};
use egui::{Painter, Rect};

use crate::draw::display::{begin_group, theme};

/// The room around a figure with text, and the height of its heading, in points.
pub(super) const MARGIN: f32 = 14.0;
pub(super) const HEADING: f32 = 28.0;

/// A title and a quieter remark, in the middle of the top of `area`.
pub(super) fn paint_heading(painter: &Painter, area: Rect, [title, remark]: &[String; 2]) {
    let colours = theme::colours(painter.ctx());
    let wrap = TextWrapping::truncate_at_width(area.width().max(1.0));
    let mut job = LayoutJob { wrap, break_on_newline: false, ..Default::default() };
    job.append(title, 0.0, TextFormat::simple(theme::strong(15.0), colours.text));
    job.append(remark, 10.0, TextFormat::simple(theme::regular(15.0), colours.weak));
    let galley = painter.layout_job(job);
    begin_group(painter, "title");
    let corner = area.center_top() - egui::vec2(galley.size().x / 2.0, 0.0);
    painter.galley(corner, galley, colours.text);
}
