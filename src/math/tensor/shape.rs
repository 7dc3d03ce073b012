use std::fmt;

use serde::{Deserialize, Serialize};

/// Images, channels, rows and columns. For weights: outputs, inputs, filter rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "[usize; 4]", into = "[usize; 4]")]
pub struct Shape {
    pub n: usize,
    pub c: usize,
    pub h: usize,
    pub w: usize,
}

/// One element of a [`Shape`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Index {
    pub n: usize,
    pub c: usize,
    pub y: usize,
    pub x: usize,
}

impl Shape {
    pub const fn new(n: usize, c: usize, h: usize, w: usize) -> Self {
        Self { n, c, h, w }
    }

    /// The number of elements. Saturates, so that an absurd shape fails a limit check.
    pub fn count(self) -> usize {
        self.n.saturating_mul(self.c).saturating_mul(self.area())
    }

    pub fn area(self) -> usize {
        self.h.saturating_mul(self.w)
    }

    /// Channels travel on the GPU in quads: groups of four lanes.
    pub fn quads(self) -> usize {
        self.c.div_ceil(4)
    }

    pub fn contains(self, at: Index) -> bool {
        at.n < self.n && at.c < self.c && at.y < self.h && at.x < self.w
    }

    /// Position in NCHW order.
    pub fn offset(self, at: Index) -> usize {
        debug_assert!(self.contains(at), "{at} is outside {self}");
        ((at.n * self.c + at.c) * self.h + at.y) * self.w + at.x
    }

    /// The inverse of [`Self::offset`].
    pub fn index(self, offset: usize) -> Index {
        let plane = offset / self.area();
        Index::new(plane / self.c, plane % self.c, offset / self.w % self.h, offset % self.w)
    }

    /// Every element, in NCHW order.
    pub fn indices(self) -> impl Iterator<Item = Index> {
        (0..self.n * self.c).flat_map(move |plane| {
            let (n, c) = (plane / self.c, plane % self.c);
            (0..self.h).flat_map(move |y| (0..self.w).map(move |x| Index { n, c, y, x }))
        })
    }
}

impl Index {
    pub const fn new(n: usize, c: usize, y: usize, x: usize) -> Self {
        Self { n, c, y, x }
    }
}

impl From<[usize; 4]> for Shape {
    fn from([n, c, h, w]: [usize; 4]) -> Self {
        Self { n, c, h, w }
    }
}

impl From<Shape> for [usize; 4] {
    fn from(shape: Shape) -> Self {
        [shape.n, shape.c, shape.h, shape.w]
    }
}

/// N, C, H and W, of which the first ones may be left out if they are 1.
impl std::str::FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = text.split(|c: char| ",x×()[]".contains(c) || c.is_whitespace());
        let lengths = words.filter(|word| !word.is_empty()).map(|word| {
            word.parse::<std::num::NonZeroU32>().ok().map(|length| length.get() as usize)
        });
        match lengths.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[h, w]) => Ok(Self::new(1, 1, h, w)),
            Some(&[c, h, w]) => Ok(Self::new(1, c, h, w)),
            Some(&[n, c, h, w]) => Ok(Self::new(n, c, h, w)),
            _ => Err("expected a shape as N,C,H,W, in whole numbers above 0"),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}×{}×{}×{}", self.n, self.c, self.h, self.w)
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "(n {}, c {}, y {}, x {})", self.n, self.c, self.y, self.x)
    }
}
