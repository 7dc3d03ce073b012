use std::ops::Range;

use super::PlanError;
use crate::math::tensor::{Index, Shape};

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

/// Halves the batch, then the rows, until `plan` accepts every band. It declines one with a
/// [`PlanError::Limit`] or, when told that bands can still shrink, with `None`.
pub(super) fn split<T>(
    shape: Shape,
    plan: impl Fn(Band, bool) -> Result<Option<T>, PlanError>,
) -> Result<Vec<T>, PlanError> {
    let pieces =
        |len: usize, step| (0..len).step_by(step).map(move |start| start..len.min(start + step));
    let (mut images, mut rows) = (shape.n, shape.h);
    loop {
        let can_shrink = images > 1 || rows > 1;
        let bands = pieces(shape.n, images).flat_map(|images| {
            pieces(shape.h, rows).map(move |rows| Band { images: images.clone(), rows })
        });
        match bands.map(|band| plan(band, can_shrink)).collect() {
            Ok(Some(plans)) => return Ok(plans),
            Ok(None) | Err(PlanError::Limit { .. }) if can_shrink => {}
            Ok(None) => unreachable!("only a band that can shrink is declined"),
            Err(error) => return Err(error),
        }
        if images > 1 {
            images = images.div_ceil(2);
        } else {
            rows = rows.div_ceil(2);
        }
    }
}
