use super::ViewContext;
use crate::debug::trace::AccessId;
use crate::math::tensor::Index;
use crate::model::evaluation::ViewData;
use crate::model::scene::View;

/// The one cursor that links every view.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    /// The output that was last pointed at.
    last: Option<Index>,
    /// What is pointed at, as of the frame before and so far in this one. Views draw the former,
    /// so that the order in which they are drawn does not matter.
    pointed: Pointed,
    pointing: Pointed,
    /// The line of a shader whose lanes are drawn on its buffer.
    pub access: Option<AccessId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Pointed {
    output: Option<Index>,
    tap: Option<[usize; 2]>,
}

impl Cursor {
    pub(super) fn point_at(&mut self, output: Index) {
        self.pointing.output = Some(output);
    }

    /// Where it is while nothing is pointed at or pinned.
    pub(super) fn rest_on(&mut self, output: Index) {
        self.last = Some(output);
    }

    /// (ky, kx).
    pub(super) fn point_at_tap(&mut self, tap: [usize; 2]) {
        self.pointing.tap = Some(tap);
    }

    pub fn tap(&self) -> Option<[usize; 2]> {
        self.pointed.tap
    }

    /// Whether the frame that has ended moved it.
    pub fn settle(&mut self) -> bool {
        let before = std::mem::replace(&mut self.pointed, std::mem::take(&mut self.pointing));
        self.last = self.pointed.output.or(self.last);
        before != self.pointed
    }

    /// The output that views explain: under the pointer, or pinned, or last pointed at, or in the middle.
    pub fn explained(&self, view: &View, view_data: &ViewData) -> Index {
        let shape = view_data.maps.shape();
        let last = self.last.map_or([shape.h / 2, shape.w / 2], |last| [last.y, last.x]);
        let [y, x] = view.pin.unwrap_or(last);
        let at = self.pointed.output.unwrap_or(Index::new(0, view.map, y, x));
        Index::new(
            view_data.maps.image,
            at.c.min(shape.c - 1),
            at.y.min(shape.h - 1),
            at.x.min(shape.w - 1),
        )
    }
}

impl ViewContext<'_> {
    pub fn explained(&self, view_data: &ViewData) -> Index {
        self.cursor.explained(&self.view, view_data)
    }

    /// The output that slow views follow, which does not move with the pointer.
    pub fn chosen(&self, view_data: &ViewData) -> Index {
        let (shape, view) = (view_data.maps.shape(), &self.view);
        let [y, x] = view.pin.unwrap_or([shape.h / 2, shape.w / 2]);
        let map = view.map.min(shape.c - 1);
        Index::new(view_data.maps.image, map, y.min(shape.h - 1), x.min(shape.w - 1))
    }

    /// The explained output, while it should be outlined.
    pub fn marked(&self, view_data: &ViewData) -> Option<Index> {
        (self.cursor.pointed != Pointed::default() || self.view.pin.is_some())
            .then(|| self.explained(view_data))
    }
}
