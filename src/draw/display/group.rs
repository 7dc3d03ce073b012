//! Names for the parts of a picture, which an SVG keeps as groups.

use std::sync::Arc;

use egui::{Context, Id, PaintCallback, Painter, Shape};

struct GroupName(String);

fn switch() -> Id {
    Id::unique("names groups")
}

/// Without this, as in the window, [`begin_group`] does nothing.
pub fn keep_groups(ctx: &Context) {
    ctx.data_mut(|data| data.insert_temp(switch(), ()));
}

pub fn keeps_groups(ctx: &Context) -> bool {
    ctx.data(|data| data.get_temp::<()>(switch())).is_some()
}

/// What is painted from here to the next group belongs to `name`. A slash nests groups.
pub fn begin_group(painter: &Painter, name: &str) {
    if keeps_groups(painter.ctx()) {
        let callback = Arc::new(GroupName(name.into()));
        painter.add(PaintCallback { rect: painter.clip_rect(), callback });
    }
}

/// The name of the group that `shape` begins, if that is what it is for.
pub fn group_begun_by(shape: &Shape) -> Option<&str> {
    let Shape::Callback(PaintCallback { callback, .. }) = shape else { return None };
    callback.downcast_ref::<GroupName>().map(|name| name.0.as_str())
}
