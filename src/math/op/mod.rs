//! The operations that a layer can be.

mod elementwise;
mod gather;
mod indexed;
mod mat_mul;
mod reduce;
mod resize;
mod term;

use std::ops::Range;
use std::sync::Arc;

pub use elementwise::{Elementwise, Function};
pub use gather::{Gather, Pick, Route};
pub use indexed::{Access, Indexed};
pub use mat_mul::MatMul;
pub use reduce::{Reduce, Reduction};
pub use resize::{Coordinates, Interpolation, Nearest, Stretch};
use serde::{Deserialize, Serialize};
pub use term::Term;

use crate::math::conv::{Activation, Conv, Geometry};
use crate::math::tensor::{Shape, Tensor};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Conv(Conv),
    /// im2col: the taps of every channel, as (N, C·KH·KW, OH, OW).
    Patches(Geometry),
    Pool(Pool, Geometry),
    /// For each window of a max pool, the number of the first tap that holds its maximum.
    MaxTaps(Geometry),
    /// Sends each value of the first input to the tap of its window that the second one names, and
    /// adds what meets. The geometry is transposed. With `MaxTaps`, it is a max pool's gradient.
    Unpool(Geometry),
    Glue(Glue),
}

/// What joins a network's convolutions. None of it slides a window.
#[derive(Clone, Debug, PartialEq)]
pub struct Glue {
    pub kind: GlueKind,
    geometry: Geometry,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GlueKind {
    Elementwise(Elementwise),
    MatMul(MatMul),
    Reduce(Reduce),
    Gather(Gather),
    Indexed(Indexed),
}

/// As in PyTorch, zero padding never wins a maximum and does count in an average.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Pool {
    Max,
    Average,
}

/// The images and rows of one padded input that a band reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reach {
    pub images: Range<usize>,
    pub rows: Range<isize>,
}

impl Op {
    /// The window that slides over the first input: 1×1 for glue.
    pub fn geometry(&self) -> &Geometry {
        match self {
            Self::Conv(conv) => conv.geometry(),
            Self::Patches(geometry) | Self::Pool(_, geometry) => geometry,
            Self::MaxTaps(geometry) | Self::Unpool(geometry) => geometry,
            Self::Glue(glue) => &glue.geometry,
        }
    }

    pub fn conv(&self) -> Option<&Conv> {
        match self {
            Self::Conv(conv) => Some(conv),
            _ => None,
        }
    }

    pub fn glue(&self) -> Option<&GlueKind> {
        match self {
            Self::Glue(glue) => Some(&glue.kind),
            _ => None,
        }
    }

    pub fn is_magnitude(&self) -> bool {
        matches!(self.glue(), Some(GlueKind::Reduce(it)) if it.reduction == Reduction::Magnitude)
    }

    /// The first input.
    pub fn input(&self) -> Shape {
        self.geometry().input()
    }

    pub fn inputs(&self) -> Vec<Shape> {
        match self {
            Self::Conv(conv) => {
                let further = usize::from(conv.has_residual) + usize::from(conv.gate.is_some());
                [conv.input(), conv.output(), conv.output()][..=further].to_vec()
            }
            Self::Unpool(geometry) => vec![geometry.input(); 2],
            Self::Glue(glue) => glue.kind.inputs(),
            _ => vec![self.input()],
        }
    }

    pub fn output(&self) -> Shape {
        match self {
            Self::Conv(conv) => conv.output(),
            Self::Patches(geometry) => geometry.patches(),
            Self::Pool(_, geometry) | Self::MaxTaps(geometry) | Self::Unpool(geometry) => {
                geometry.output(geometry.input().c)
            }
            Self::Glue(glue) => glue.kind.output(),
        }
    }

    pub fn activation(&self) -> Activation {
        match (self.conv(), self.glue()) {
            (Some(conv), _) => conv.activation,
            (_, Some(GlueKind::Elementwise(elementwise))) => elementwise.activation,
            _ => Activation::None,
        }
    }

    /// The same with another activation, if it is of a kind that has one.
    pub fn with_activation(&self, activation: Activation) -> Option<Self> {
        match (self.conv(), self.glue()) {
            (Some(conv), _) => Some(Self::Conv(conv.clone().with_activation(activation))),
            (_, Some(GlueKind::Elementwise(elementwise))) => Some(
                GlueKind::Elementwise(Elementwise { activation, ..elementwise.clone() }).into(),
            ),
            _ => None,
        }
    }

    /// The input channels that the window of output channel `c` covers.
    pub fn channels_of(&self, c: usize) -> Range<usize> {
        match self {
            Self::Conv(conv) => conv.channels_of(c),
            Self::Patches(geometry) => c / geometry.tap_count()..c / geometry.tap_count() + 1,
            Self::Pool(..) | Self::MaxTaps(_) | Self::Unpool(_) => c..c + 1,
            Self::Glue(_) => 0..0,
        }
    }

    /// The most input values that one output is made of.
    pub fn reads(&self) -> usize {
        match self.glue() {
            None => self.channels_of(0).len() * self.geometry().tap_count(),
            Some(GlueKind::Reduce(reduce)) => reduce.span().count(),
            Some(GlueKind::MatMul(product)) => 2 * product.depth(),
            Some(GlueKind::Indexed(indexed)) => indexed.terms.len() * indexed.depth(),
            Some(glue) => glue.inputs().len(),
        }
    }

    /// Multiply-adds, comparisons or copies.
    pub fn operations(&self) -> usize {
        match self {
            Self::Conv(conv) => conv.macs(),
            Self::Patches(geometry) | Self::Pool(_, geometry) => geometry.patches().count(),
            Self::MaxTaps(geometry) | Self::Unpool(geometry) => geometry.patches().count(),
            Self::Glue(Glue { kind: GlueKind::MatMul(product), .. }) => {
                self.output().count().saturating_mul(product.depth())
            }
            Self::Glue(Glue { kind: GlueKind::Indexed(indexed), .. }) => {
                self.output().count().saturating_mul(indexed.depth())
            }
            Self::Glue(_) => self.output().count().max(self.input().count()),
        }
    }

    pub fn constants(&self) -> Vec<&Arc<Tensor>> {
        match (self.conv(), self.glue()) {
            (Some(conv), _) => vec![conv.weights(), conv.bias()],
            (_, Some(glue)) => glue.terms().iter().filter_map(Term::constant).collect(),
            _ => Vec::new(),
        }
    }

    pub fn parameters(&self) -> usize {
        self.constants().iter().map(|constant| constant.shape().count()).sum()
    }

    /// Some output rows of some images as an operation of their own, and what that reads of each
    /// input: see [`Geometry::band`].
    pub fn band(&self, images: Range<usize>, rows: Range<usize>) -> (Self, Vec<Reach>) {
        let own = Reach { images: images.clone(), rows: rows.start as isize..rows.end as isize };
        let slid = |op: &dyn Fn(Geometry) -> Self| {
            let (geometry, under) = self.geometry().band(images.len(), rows.clone());
            let under = Reach { rows: under, ..own.clone() };
            let further = if self.conv().is_some() { &own } else { &under };
            let reaches = [&under, further, further].map(Reach::clone);
            (op(geometry), reaches[..self.inputs().len()].to_vec())
        };
        match self {
            Self::Conv(conv) => slid(&|geometry| Self::Conv(conv.with_geometry(geometry))),
            Self::Patches(_) => slid(&Self::Patches),
            Self::MaxTaps(_) => slid(&Self::MaxTaps),
            Self::Unpool(_) => slid(&Self::Unpool),
            Self::Pool(pool, _) => slid(&|geometry| Self::Pool(*pool, geometry)),
            Self::Glue(glue) => {
                let (kind, reaches) = glue.kind.band(&own);
                (kind.into(), reaches)
            }
        }
    }
}

impl GlueKind {
    /// Empty for the kinds that read only inputs.
    pub fn terms(&self) -> &[Term] {
        match self {
            Self::Elementwise(elementwise) => &elementwise.terms,
            Self::MatMul(product) => &product.terms,
            Self::Indexed(indexed) => &indexed.terms,
            Self::Reduce(_) | Self::Gather(_) => &[],
        }
    }

    fn inputs(&self) -> Vec<Shape> {
        match self {
            Self::Elementwise(_) | Self::MatMul(_) | Self::Indexed(_) => {
                let inputs = self.terms().iter().filter(|term| term.constant().is_none());
                inputs.map(Term::shape).collect()
            }
            Self::Reduce(reduce) => vec![reduce.input],
            Self::Gather(gather) => {
                gather.routes().iter().map(|route| route.input.shape()).collect()
            }
        }
    }

    fn output(&self) -> Shape {
        match self {
            Self::Elementwise(elementwise) => elementwise.output(),
            Self::MatMul(product) => product.output(),
            Self::Reduce(reduce) => reduce.output(),
            Self::Gather(gather) => gather.output(),
            Self::Indexed(indexed) => indexed.output(),
        }
    }

    fn band(&self, own: &Reach) -> (Self, Vec<Reach>) {
        let inputs = self.inputs().into_iter();
        // An axis that is broadcast or reduced is read whole.
        let aligned = |input: Shape| {
            let (output, whole) = (self.output(), Reach::whole(input));
            Reach {
                images: if input.n == output.n { own.images.clone() } else { whole.images },
                rows: if input.h == output.h { own.rows.clone() } else { whole.rows },
            }
        };
        let terms =
            || self.terms().iter().map(|term| term.cropped(&aligned(term.shape()))).collect();
        match self {
            Self::Elementwise(elementwise) => {
                let cropped = Elementwise { terms: terms(), ..*elementwise };
                (Self::Elementwise(cropped), inputs.map(aligned).collect())
            }
            Self::Indexed(indexed) => (
                Self::Indexed(Indexed { terms: terms(), ..*indexed }),
                inputs.map(aligned).collect(),
            ),
            Self::MatMul(product) => {
                let [left, right] = &product.terms;
                let all_rows = 0..right.shape().h as isize;
                let reaches =
                    [aligned(left.shape()), Reach { rows: all_rows, ..aligned(right.shape()) }];
                let terms = [left.cropped(&reaches[0]), right.cropped(&reaches[1])];
                let read = (0..inputs.len()).map(|i| reaches[product.term_of_input(i)].clone());
                (Self::MatMul(MatMul { terms }), read.collect())
            }
            Self::Reduce(reduce) => {
                let reach = aligned(reduce.input);
                (Self::Reduce(Reduce { input: reach.shape(reduce.input), ..*reduce }), vec![reach])
            }
            Self::Gather(gather) => {
                (Self::Gather(gather.band(own)), inputs.map(Reach::whole).collect())
            }
        }
    }
}

/// # Panics
/// If it has no input, or an empty one.
impl From<GlueKind> for Op {
    fn from(kind: GlueKind) -> Self {
        let geometry = Geometry::pointwise(kind.inputs()[0]);
        Self::Glue(Glue { geometry: geometry.expect("1×1 fits"), kind })
    }
}

impl Reach {
    pub fn whole(shape: Shape) -> Self {
        Self { images: 0..shape.n, rows: 0..shape.h as isize }
    }

    /// Its own shape, as a piece of `whole`.
    pub fn shape(&self, whole: Shape) -> Shape {
        Shape { n: self.images.len(), h: self.rows.len(), ..whole }
    }
}
