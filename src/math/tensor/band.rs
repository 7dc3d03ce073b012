use std::ops::Range;

use super::{Index, Shape};

/// Some rows of some images, with all their channels and columns: the piece in which a tensor
/// beyond a device's limits is stored and computed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Band {
    pub images: Range<usize>,
    pub rows: Range<usize>,
}

impl Band {
    pub fn whole(shape: Shape) -> Self {
        Self { images: 0..shape.n, rows: 0..shape.h }
    }

    /// The band's own shape, as a piece of `whole`.
    pub fn shape(&self, whole: Shape) -> Shape {
        Shape { n: self.images.len(), h: self.rows.len(), ..whole }
    }

    /// An index of the whole tensor as one of the band, if it lies there.
    pub fn local(&self, at: Index) -> Option<Index> {
        let inside = self.images.contains(&at.n) && self.rows.contains(&at.y);
        inside.then(|| Index { n: at.n - self.images.start, y: at.y - self.rows.start, ..at })
    }

    pub fn global(&self, at: Index) -> Index {
        Index { n: at.n + self.images.start, y: at.y + self.rows.start, ..at }
    }
}
