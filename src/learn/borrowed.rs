//! A lesson on a layer of the learner's.

use super::catalogue::Place;
use crate::math::conv::AxisWindow;
use crate::math::tensor::{Index, Shape};
use crate::model::scene::{Bookmark, Changes, Layer, Weights};

/// Puts `layer`, which reads so many `channels`, into the lesson. The lesson keeps its kernel.
pub fn borrow(bookmark: &mut Bookmark, layer: &Layer, channels: usize) {
    bookmark.changes = Changes {
        channels: Some(channels),
        kind: Some(layer.kind),
        size: Some(layer.size),
        stride: Some(layer.stride),
        dilation: Some(layer.dilation),
        pad: Some(layer.pad),
        pad_mode: Some(layer.pad_mode),
        maps: Some(layer.maps),
        groups: Some(layer.groups),
        bias: Some(layer.bias.clone()),
        activation: Some(layer.activation),
        weights: Some(layer.weights.clone()),
        ..std::mem::take(&mut bookmark.changes)
    };
    bookmark.is_borrowed = true;
}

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
    bookmark.changes = Changes { patch: Some(patch), ..Changes::default() };
    borrow(bookmark, layer, channels);
    (bookmark.cut.centre, bookmark.cut.exact, bookmark.cut.drawn) = (centre, true, false);
    if let Ok(out) = layer.output(Shape::new(1, channels, patch[0], patch[1])) {
        let middle = out.offset(Index::new(0, 0, out.h / 2, out.w / 2));
        bookmark.time = (middle * out.c + map.min(out.c - 1) + 1) as f32;
    }
}
