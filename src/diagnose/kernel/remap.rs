//! The wrong index arithmetic that hypotheses are made of.

use super::moves::Pitch;
use super::summation::TermOrder;
use crate::math::conv::PadMode;
use crate::math::layout::{Addressing, Slot};
use crate::math::tensor::{Index, Shape};

/// Which input a kernel gets when it means to read another.
#[derive(Clone, Debug, PartialEq)]
pub enum InputMap {
    Right,
    /// Each whole run of this many channels is backwards.
    Reversed(usize),
    Layout {
        lies: Addressing,
        read: Addressing,
    },
    FirstImage,
    /// Every group of this many channels is the first.
    FirstGroup(usize),
    /// In each run of this many channels, those past the last full quad are zero.
    WholeQuads(usize),
    Pitch(Pitch),
}

impl InputMap {
    pub fn source(&self, shape: Shape, at: Index) -> Option<Index> {
        match *self {
            Self::Right => Some(at),
            Self::Reversed(run) => {
                let end = (at.c / run + 1) * run;
                Some(if end <= shape.c { Index { c: end - 1 - at.c % run, ..at } } else { at })
            }
            Self::Layout { ref lies, ref read } => match lies.locate(read.address(at)) {
                Slot::Element(source) => Some(source),
                Slot::Spare(_) | Slot::Gap => None,
            },
            Self::FirstImage => Some(Index { n: 0, ..at }),
            Self::FirstGroup(channels) => Some(Index { c: at.c % channels, ..at }),
            Self::WholeQuads(run) => (at.c % run < run / 4 * 4).then_some(at),
            Self::Pitch(pitch) => pitch.source(shape, at),
        }
    }
}

/// An order of the weights' axes, slowest first: 0 is O, 1 is I, 2 is H and 3 is W.
pub(crate) type AxisOrder = [usize; 4];

/// Which weight a kernel gets when it means to read another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterMap {
    Right,
    Flipped,
    /// The weights lie as OIHW and are read in this order.
    ReadAs(AxisOrder),
    /// The weights lie in this order and are read as OIHW.
    LieAs(AxisOrder),
    Lanes,
}

impl FilterMap {
    pub fn source(self, shape: Shape, at: Index) -> Option<Index> {
        let lengths: [usize; 4] = shape.into();
        match self {
            Self::Right => Some(at),
            Self::Flipped => Some(Index { y: shape.h - 1 - at.y, x: shape.w - 1 - at.x, ..at }),
            Self::ReadAs(order) => {
                let digits = [at.n, at.c, at.y, at.x];
                Some(
                    shape.index(
                        order.iter().fold(0, |sum, &axis| sum * lengths[axis] + digits[axis]),
                    ),
                )
            }
            Self::LieAs(order) => {
                let (mut digits, mut rest) = ([0; 4], shape.offset(at));
                for axis in order.into_iter().rev() {
                    (digits[axis], rest) = (rest % lengths[axis], rest / lengths[axis]);
                }
                Some(Index::new(digits[0], digits[1], digits[2], digits[3]))
            }
            Self::Lanes => {
                let source = Index { n: at.n / 4 * 4 + at.c % 4, c: at.c / 4 * 4 + at.n % 4, ..at };
                shape.contains(source).then_some(source)
            }
        }
    }
}

/// The terms from `start` up to `end`, in this order, are left out of every sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SkippedTerms {
    pub order: TermOrder,
    pub start: usize,
    pub end: usize,
    /// Of the weights.
    pub filters: Shape,
}

impl SkippedTerms {
    pub fn covers(self, weight: Index) -> bool {
        (self.start..self.end).contains(&self.order.position(self.filters, weight))
    }
}

/// Every sum runs on for `extra` terms, in this order: into the next filter, and into the patch of
/// the next pixel or the next image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrun {
    pub order: TermOrder,
    pub extra: usize,
    /// Of the weights.
    pub filters: Shape,
    pub into_next_image: bool,
}

/// What taps outside the input read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    Padded(PadMode),
    /// A mirror that repeats the edge pixel: NumPy's `symmetric`, a sampler's mirrored repeat.
    Symmetric,
    /// x goes unchecked into y·W + x. `rows` is how y is checked, if it is.
    Flat {
        rows: Option<PadMode>,
        beyond: Beyond,
    },
}

/// What lies before a channel's first pixel and after its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beyond {
    /// The channel's pixels, taken as one long row, are padded.
    Padded(PadMode),
    /// The next channel in this lane, when this many channels share a pixel's place in memory.
    /// The ends of the whole buffer are padded.
    Memory { lanes: usize, ends: PadMode },
}

impl Border {
    pub fn source(self, shape: Shape, n: usize, c: usize, y: isize, x: isize) -> Option<Index> {
        let symmetric = |position: isize, len: usize| {
            let position = position.rem_euclid(2 * len as isize) as usize;
            position.min(2 * len - 1 - position)
        };
        match self {
            Self::Padded(mode) => {
                Some(Index::new(n, c, mode.source(y, shape.h)?, mode.source(x, shape.w)?))
            }
            Self::Symmetric => Some(Index::new(n, c, symmetric(y, shape.h), symmetric(x, shape.w))),
            Self::Flat { rows, beyond } => {
                let y = rows.map_or(Some(y), |mode| mode.source(y, shape.h).map(|y| y as isize))?;
                beyond.source(shape, n, c, y * shape.w as isize + x)
            }
        }
    }
}

impl Beyond {
    fn source(self, shape: Shape, n: usize, c: usize, pixel: isize) -> Option<Index> {
        let area = shape.area();
        let (n, c, pixel) = match self {
            Self::Padded(mode) => (n, c, mode.source(pixel, area)?),
            Self::Memory { lanes, ends } => {
                let planes = shape.c.div_ceil(lanes);
                let start = (n * planes + c / lanes) * area;
                let place = ends.source(start as isize + pixel, shape.n * planes * area)?;
                (place / area / planes, place / area % planes * lanes + c % lanes, place % area)
            }
        };
        (c < shape.c).then_some(Index::new(n, c, pixel / shape.w, pixel % shape.w))
    }
}

/// How many outputs at the end of something are never written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    OfRow(usize),
    OfMap(usize),
    /// Whole rows, and pixels of each other row.
    OfBoth {
        rows: usize,
        columns: usize,
    },
    /// Pixels, numbered across all images.
    OfBatch(usize),
    Channels(usize),
}

impl Tail {
    pub fn covers(self, shape: Shape, at: Index) -> bool {
        let pixel = at.y * shape.w + at.x;
        match self {
            Self::OfRow(count) => at.x + count >= shape.w,
            Self::OfMap(count) => pixel + count >= shape.area(),
            Self::OfBoth { rows, columns } => at.y + rows >= shape.h || at.x + columns >= shape.w,
            Self::OfBatch(count) => at.n * shape.area() + pixel + count >= shape.n * shape.area(),
            Self::Channels(count) => at.c + count >= shape.c,
        }
    }
}
