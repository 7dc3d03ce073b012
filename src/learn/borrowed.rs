//! A lesson on a trained convolution.

use super::catalogue::Place;
use crate::math::conv::AxisWindow;
use crate::math::tensor::{Index, Shape};
use crate::model::scene::{Bookmark, Changes, Layer, Setting, Weights};

/// Turns to the lesson on channels with `layer` in it, at the output of `map` that lies in the
/// middle of a patch around `centre`.
pub fn teach(bookmark: &mut Bookmark, layer: &Layer, map: usize, centre: [f32; 2]) {
    let (Some(place), Weights::Custom(weights)) = (Place::named("channels"), &layer.weights) else {
        return;
    };
    place.open(bookmark);
    let (planned, channels) = (place.setting(), weights.shape().c * layer.groups);
    // So large that the window in the middle reads no padding.
    let patch = [0, 1].map(|axis| {
        let window =
            AxisWindow { dilation: layer.dilation[axis], ..AxisWindow::plain(layer.size[axis]) };
        planned.patch[axis].max(window.span() + 2)
    });
    bookmark.changes = Changes::default();
    bookmark.changes.record(&planned, &Setting { patch, channels, layer: layer.clone() });
    // Even if they are the lesson's own, which would give way to a small source.
    bookmark.changes.patch = Some(patch);
    bookmark.changes.size = Some(layer.size);
    (bookmark.cut.centre, bookmark.cut.exact, bookmark.cut.drawn) = (centre, true, false);
    if let Ok(out) = layer.output(Shape::new(1, channels, patch[0], patch[1])) {
        let middle = out.offset(Index::new(0, 0, out.h / 2, out.w / 2));
        bookmark.time = (middle * out.c + map.min(out.c - 1) + 1) as f32;
    }
}
