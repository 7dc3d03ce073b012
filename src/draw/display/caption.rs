//! What is written above a map: its name, and the range of its values.

use egui::text::{LayoutJob, TextFormat, TextWrapping};
use egui::{Painter, Rect, pos2};

use super::{number, theme};
use crate::model::evaluation::{ViewData, hull};

#[derive(Clone, Debug, PartialEq)]
pub struct Caption {
    pub map: usize,
    pub name: String,
    /// Of the values, whatever the colours leave out.
    pub range: String,
    /// The range of the colours, if it clips the values.
    pub colours: Option<String>,
}

/// The lowest and highest finite value in a map's tile. In a wipe, that has both sides.
pub(super) fn extent(view_data: &ViewData, map: usize) -> Option<[f32; 2]> {
    hull(
        [view_data.drawn()].into_iter().chain(&view_data.rival).filter_map(|maps| maps.extent(map)),
    )
}

impl Caption {
    pub fn new(view_data: &ViewData, map: usize) -> Self {
        let (extent, scale) = (extent(view_data, map), view_data.drawn().scales[map]);
        let range = match extent {
            None => "no finite value".into(),
            Some([low, high]) if low == high && view_data.drawn().summaries[map].odd > 0 => {
                format!("{} where finite", number::significant(low, 3))
            }
            Some(extent) => number::range(extent),
        };
        let is_clipped = extent.is_some_and(|extent| scale.clips(extent).contains(&true));
        let colours = is_clipped.then(|| match scale.is_signed() {
            true => format!("±{}", number::significant(scale.high, 2)),
            false => number::range(scale.ends()),
        });
        Self { map, name: view_data.map_name(map).unwrap_or_default(), range, colours }
    }

    fn range_and_colours(&self) -> String {
        match &self.colours {
            Some(colours) => format!("{} · colours {colours}", self.range),
            None => self.range.clone(),
        }
    }

    /// `with_colours` is for where no colour bar gives this map's. What has no room is left out.
    pub(super) fn paint(&self, painter: &Painter, tile: Rect, with_colours: bool) {
        let colours = theme::colours(painter.ctx());
        let mut job = line_above(tile);
        job.append(
            &self.map.to_string(),
            0.0,
            TextFormat::simple(theme::strong(11.5), colours.text),
        );
        job.append(&self.name, 6.0, TextFormat::simple(theme::regular(11.5), colours.text));
        let room = tile.width() - paint_above(painter, tile, job) - 12.0;

        let ranges = with_colours.then(|| self.range_and_colours()).into_iter();
        let fitting = ranges
            .chain([self.range.clone()])
            .map(|text| painter.layout_no_wrap(text, theme::regular(10.5), colours.weak))
            .find(|range| range.size().x <= room);
        if let Some(range) = fitting {
            let corner = pos2(tile.right() - 4.0, tile.top() - GAP) - range.size();
            painter.galley(corner, range, colours.weak);
        }
    }

    /// Of the three maps that are the red, green and blue of one tile.
    pub(super) fn paint_rgb(captions: [Self; 3], painter: &Painter, tile: Rect) {
        let colours = theme::colours(painter.ctx());
        let mut job = line_above(tile);
        for (name, caption) in ["red", "green", "blue"].into_iter().zip(captions) {
            let title = format!("{name}: map {}", caption.map);
            let gap = if job.is_empty() { 0.0 } else { 14.0 };
            job.append(&title, gap, TextFormat::simple(theme::strong(11.5), colours.text));
            let range = caption.range_and_colours();
            job.append(&range, 6.0, TextFormat::simple(theme::regular(10.5), colours.weak));
        }
        paint_above(painter, tile, job);
    }
}

/// A title over a tile, and a quieter remark after it.
pub(super) fn paint_title(painter: &Painter, tile: Rect, title: &str, remark: &str) {
    let colours = theme::colours(painter.ctx());
    let mut job = line_above(tile);
    job.append(title, 0.0, TextFormat::simple(theme::strong(11.5), colours.text));
    job.append(remark, 8.0, TextFormat::simple(theme::regular(11.5), colours.weak));
    paint_above(painter, tile, job);
}

/// Between a caption and its tile.
const GAP: f32 = 4.0;

fn line_above(tile: Rect) -> LayoutJob {
    LayoutJob { wrap: TextWrapping::truncate_at_width(tile.width()), ..Default::default() }
}

/// Gives its width.
fn paint_above(painter: &Painter, tile: Rect, job: LayoutJob) -> f32 {
    let galley = painter.layout_job(job);
    let size = galley.size();
    let ink = theme::colours(painter.ctx()).text;
    painter.galley(pos2(tile.left(), tile.top() - GAP - size.y), galley, ink);
    size.x
}
