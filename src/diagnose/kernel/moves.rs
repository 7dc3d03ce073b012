//! Right values in the wrong places.

use std::sync::Arc;

use crate::math::tensor::{Index, Shape};

/// Which of the right outputs a dump holds in the place of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    /// Output (y, x) holds what belongs at (y + down, x + right).
    Shift {
        down: isize,
        right: isize,
        vacated: Vacated,
    },
    Flip {
        y: bool,
        x: bool,
    },
    /// Each map lies column by column.
    Transposed,
    /// For each map of the dump, the right map that it holds.
    Maps(Arc<[usize]>),
    Pitch(Pitch),
}

/// What a shift leaves at the edge that it moves away from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Vacated {
    Unwritten,
    Wrapped,
    Edge,
}

/// Rows that lie one number of scalars apart, and are read as if they lay another apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitch {
    /// How many channels share a pixel's place.
    pub lanes: usize,
    pub lies: usize,
    pub read: usize,
    /// Whether each plane is still found where it starts.
    pub keeps_planes: bool,
}

impl Move {
    /// `None` where nothing is written.
    pub(crate) fn source(&self, shape: Shape, at: Index) -> Option<Index> {
        match *self {
            Self::Shift { down, right, vacated } => {
                let along = |at: usize, by: isize, len: usize| match (at as isize + by, vacated) {
                    (to, Vacated::Unwritten) => usize::try_from(to).ok().filter(|&to| to < len),
                    (to, Vacated::Wrapped) => Some(to.rem_euclid(len as isize) as usize),
                    (to, Vacated::Edge) => Some(to.clamp(0, len as isize - 1) as usize),
                };
                Some(Index {
                    y: along(at.y, down, shape.h)?,
                    x: along(at.x, right, shape.w)?,
                    ..at
                })
            }
            Self::Flip { y, x } => Some(Index {
                y: if y { shape.h - 1 - at.y } else { at.y },
                x: if x { shape.w - 1 - at.x } else { at.x },
                ..at
            }),
            Self::Transposed => {
                let pixel = at.y * shape.w + at.x;
                Some(Index { y: pixel % shape.h, x: pixel / shape.h, ..at })
            }
            Self::Maps(ref maps) => Some(Index { c: maps[at.c], ..at }),
            Self::Pitch(pitch) => pitch.source(shape, at),
        }
    }
}

impl Pitch {
    /// `None` between rows, and past the end.
    pub(crate) fn source(self, shape: Shape, at: Index) -> Option<Index> {
        let Self { lanes, lies, read, keeps_planes } = self;
        let planes = shape.c.div_ceil(lanes);
        let start =
            (at.n * planes + at.c / lanes) * shape.h * if keeps_planes { lies } else { read };
        let place = start + at.y * read + at.x * lanes + at.c % lanes;
        let (row, column) = (place / lies, place % lies);
        let (plane, y) = (row / shape.h, row % shape.h);
        let c = plane % planes * lanes + column % lanes;
        Some(Index::new(plane / planes, c, y, column / lanes)).filter(|&it| shape.contains(it))
    }
}
