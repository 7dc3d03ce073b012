//! Where each element of a tensor lies in memory.
//!
//! A [`Layout`] is a list of digits, slowest first, such as `n, c/4, y, x, c%4`. Bound to a
//! shape it becomes an [`Addressing`], which packs, unpacks and explains addresses.

mod addressing;
mod explain;
mod folding;
mod text;

use std::borrow::Cow;

pub use addressing::{Addressing, Place, Slot};
pub use explain::{FindError, Sought};
pub use folding::{Folding, Sampling};
use serde::{Deserialize, Serialize};

use crate::math::tensor::Shape;

/// The layouts that have a name, and their digits.
pub const NAMED: [(&str, &str); 10] = [
    ("nchw", "n, c, y, x"),
    ("nhwc", "n, y, x, c"),
    ("nhwc4", "n, y, x, c/4, c%4"),
    ("nc4hw4", "n, c/4, y, x, c%4"),
    ("nc8hw8", "n, c/8, y, x, c%8"),
    ("nc16hw16", "n, c/16, y, x, c%16"),
    ("nhc4w4", "n, y, c/4, x, c%4"),
    ("nchw-cstep", "n, c@16, y, x"),
    ("im2col-rows", "n, y, x, c, k"),
    ("im2col-tiled", "p/4, c/4, k, p%4, c%4"),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LayoutError {
    #[error(
        "'{0}' is neither a layout's name ({names}) nor a digit such as y, c/4 or c%4",
        names = NAMED.map(|(name, _)| name).join(", ")
    )]
    Unknown(String),
    #[error("the digits of '{0}' do not fit together: write them like {0}/4 and {0}%4, each once")]
    Digits(&'static str),
    #[error("'p' already counts n, y and x, so they cannot stand beside it")]
    PixelsTwice,
    #[error("the layout '{layout}' has no place for '{axis}' of a {shape} tensor")]
    MissingAxis { layout: String, axis: &'static str, shape: Shape },
    #[error("a {shape} tensor is too large to lay out as '{layout}'")]
    TooLarge { layout: String, shape: Shape },
}

/// What a digit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Axis {
    /// The image, or the output channel of weights.
    N,
    C,
    Y,
    X,
    /// The pixel's number across the batch: (n·H + y)·W + x.
    Pixel,
    /// The tap of a patch matrix: ky·KW + kx.
    Tap,
}

/// `axis / divisor % modulus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digit {
    pub axis: Axis,
    /// The axis as it was written: weights say `o`, `ky` and `kx` for `n`, `y` and `x`.
    pub symbol: &'static str,
    pub divisor: usize,
    pub modulus: Option<usize>,
    /// The digit's stride is rounded up to this many bytes.
    pub align: Option<usize>,
}

/// An order of elements in memory, for any shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Cow<str>", into = "String")]
pub struct Layout {
    digits: Vec<Digit>,
}

impl Layout {
    /// For names and digits written in the source.
    ///
    /// # Panics
    /// If `text` is not a layout.
    pub fn known(text: &'static str) -> Self {
        text.parse().expect("layouts in the source are valid")
    }

    pub fn digits(&self) -> &[Digit] {
        &self.digits
    }

    pub fn name(&self) -> Option<&'static str> {
        let spelled = self.spelled();
        NAMED.iter().find(|(_, digits)| *digits == spelled).map(|(name, _)| *name)
    }

    /// Whether this lays out a patch matrix.
    pub fn has_taps(&self) -> bool {
        self.digits.iter().any(|digit| digit.axis == Axis::Tap)
    }

    /// The addresses of a tensor whose elements take `element_bytes` each.
    pub fn bind(&self, shape: Shape, element_bytes: usize) -> Result<Addressing, LayoutError> {
        self.bind_patches(shape, 1, element_bytes)
    }

    /// The addresses of patches (N, C·taps, OH, OW). A layout with no `k` takes them as
    /// C·taps plain channels.
    pub fn bind_patches(
        &self,
        shape: Shape,
        taps: usize,
        element_bytes: usize,
    ) -> Result<Addressing, LayoutError> {
        Addressing::new(self, shape, if self.has_taps() { taps } else { 1 }, element_bytes)
    }
}

impl TryFrom<Cow<'_, str>> for Layout {
    type Error = LayoutError;

    fn try_from(text: Cow<str>) -> Result<Self, LayoutError> {
        text.parse()
    }
}

impl From<Layout> for String {
    fn from(layout: Layout) -> Self {
        layout.to_string()
    }
}
