use egui::text::{LayoutJob, TextFormat, TextWrapping};
use egui::{Painter, Rect};

use crate::draw::display::{begin_group, theme};

/// The room around a figure with text, and the height of its heading, in points.
pub(super) const MARGIN: f32 = 14.0;
pub(super) const HEADING: f32 = 28.0;

/// A title and a quieter remark, in the middle of the top of `area`.
pub(super) fn paint_heading(painter: &Painter, area: Rect, [title, remark]: &[String; 2]) {
    let colours = theme::colours(painter.ctx());
    let set = |size: f32, room: f32| {
        let wrap = TextWrapping::truncate_at_width(room);
        let mut job = LayoutJob { wrap, break_on_newline: false, ..Default::default() };
        job.append(title, 0.0, TextFormat::simple(theme::strong(size), colours.text));
        job.append(remark, size / 1.5, TextFormat::simple(theme::regular(size), colours.weak));
        painter.layout_job(job)
    };
    // A long one is made smaller before it is cut short.
    let room = area.width().max(1.0);
    let fitting = 15.0 * 0.97 * room / set(15.0, f32::INFINITY).size().x;
    let galley = set(fitting.floor().clamp(7.0, 15.0), room);
    begin_group(painter, "title");
    let corner = area.center_top() - egui::vec2(galley.size().x / 2.0, 0.0);
    painter.galley(corner, galley, colours.text);
}
