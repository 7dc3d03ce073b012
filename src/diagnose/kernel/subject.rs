//! The layer that a dump should be the output of.

use strum::VariantArray;

use crate::math::conv::{Activation, Conv, Geometry};
use crate::math::op::{
    Coordinates, GlueKind, Interpolation, Nearest, Op, Pool, Reduction, Stretch,
};
use crate::math::reference;
use crate::math::tensor::{Index, Shape};

/// An [`Op`], or one of the layers that a model needs several of them for.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Conv(Conv),
    Patches(Geometry),
    Max(Geometry),
    Average(Geometry, Counted),
    Resize(Resize),
    Glue(Op),
}

/// How much of the padding an average counts in its divisor: before and after, along y and x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counted(pub [[usize; 2]; 2]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resize {
    pub input: Shape,
    /// Along y, then x.
    pub stretches: [Stretch; 2],
    pub interpolation: Interpolation,
}

impl From<&Op> for Subject {
    fn from(op: &Op) -> Self {
        match op {
            Op::Conv(conv) => Self::Conv(conv.clone()),
            Op::Patches(geometry) => Self::Patches(*geometry),
            Op::Pool(Pool::Max, geometry) => Self::Max(*geometry),
            Op::Pool(Pool::Average, geometry) => Self::Average(*geometry, Counted::all(geometry)),
            Op::Glue(_) => Self::recognised(&[op]).unwrap_or_else(|| Self::Glue(op.clone())),
            Op::MaxTaps(_) | Op::Unpool(_) => Self::Glue(op.clone()),
        }
    }
}

impl Subject {
    /// The one layer that `ops` compute, each from the result of the one before, if there is one.
    pub fn of_chain(ops: &[&Op]) -> Option<Self> {
        match ops {
            [op] => Some((*op).into()),
            _ => Self::recognised(ops),
        }
    }

    /// The first of the usual averages or resizes that gives what `ops` give on a probe.
    fn recognised(ops: &[&Op]) -> Option<Self> {
        let (first, output) = (*ops.first()?, ops.last()?.output());
        // An interpolation has an input for each tap, and all are one tensor. A join's are not.
        let is_gather = |op: &&Op| match op.glue() {
            Some(GlueKind::Gather(gather)) => {
                let mut picks = gather.routes().iter().flat_map(|it| it.tables.iter().flatten());
                gather.routes().len() == 1 || picks.any(|it| it.is_some_and(|it| it.weight != 1.0))
            }
            _ => false,
        };
        let candidates: Vec<Self> = match first {
            Op::Pool(Pool::Average, geometry) if first.output() == output => {
                Counted::every(geometry).map(|it| Self::Average(*geometry, it)).collect()
            }
            _ if ops.iter().all(is_gather) => {
                Resize::usual(first.input(), output).into_iter().map(Self::Resize).collect()
            }
            _ => return None,
        };
        let is_chained = |(op, before): (&&Op, Shape)| op.inputs().iter().all(|&it| it == before);
        let before = [first.input()].into_iter().chain(ops.iter().map(|op| op.output()));
        if candidates.is_empty() || !ops.iter().zip(before).all(is_chained) {
            return None;
        }
        let diagonal = (0..output.h.max(output.w))
            .map(|i| Index::new(i % output.n, i % output.c, i % output.h, i % output.w));
        let wanted: Vec<_> = diagonal.map(|at| (at, probed(ops, at))).collect();
        candidates.into_iter().find(|candidate| {
            wanted.iter().all(|&(at, value)| (candidate.probed(at) - value).abs() < 2e-5)
        })
    }

    fn probed(&self, at: Index) -> f32 {
        match self {
            Self::Average(geometry, counted) => {
                let sources = geometry.taps(at.y, at.x).filter_map(|tap| tap.source);
                let sum: f32 = sources.map(|(y, x)| probe(Index { y, x, ..at })).sum();
                sum / counted.divisor(geometry, at) as f32
            }
            Self::Resize(resize) => {
                resize.taps(at).map(|(source, weight)| weight * probe(source)).sum()
            }
            _ => f32::NAN,
        }
    }

    pub fn conv(&self) -> Option<&Conv> {
        match self {
            Self::Conv(conv) => Some(conv),
            _ => None,
        }
    }

    /// Of the window, if it slides one.
    pub fn geometry(&self) -> Option<&Geometry> {
        match self {
            Self::Conv(conv) => Some(conv.geometry()),
            Self::Patches(geometry) | Self::Max(geometry) | Self::Average(geometry, _) => {
                Some(geometry)
            }
            Self::Resize(_) | Self::Glue(_) => None,
        }
    }

    /// The first input.
    pub fn input(&self) -> Shape {
        match self {
            Self::Resize(resize) => resize.input,
            Self::Glue(op) => op.input(),
            _ => self.geometry().expect("the others have a window").input(),
        }
    }

    pub fn output(&self) -> Shape {
        match self {
            Self::Conv(conv) => conv.output(),
            Self::Patches(geometry) => geometry.patches(),
            Self::Max(geometry) | Self::Average(geometry, _) => geometry.output(geometry.input().c),
            Self::Resize(Resize { input, stretches: [y, x], .. }) => {
                Shape { h: y.to, w: x.to, ..*input }
            }
            Self::Glue(op) => op.output(),
        }
    }

    /// Of a layout of patches.
    pub fn patch_taps(&self) -> Option<usize> {
        if let Self::Patches(geometry) = self { Some(geometry.tap_count()) } else { None }
    }

    pub(crate) fn activation(&self) -> Activation {
        match self {
            Self::Conv(conv) => conv.activation,
            Self::Glue(op) => op.activation(),
            _ => Activation::None,
        }
    }

    pub(crate) fn takes_activation(&self) -> bool {
        match self {
            Self::Glue(op) => matches!(op.glue(), Some(GlueKind::Elementwise(_))),
            _ => self.conv().is_some(),
        }
    }

    /// The products that make one output, in the shape of one filter.
    pub(crate) fn filter(&self) -> Shape {
        let (h, w) = match self {
            Self::Conv(conv) => return Shape { n: 1, ..conv.weights().shape() },
            Self::Patches(_) | Self::Max(_) => (1, 1),
            Self::Average(geometry, _) => (geometry.y().size, geometry.x().size),
            Self::Resize(resize) => (resize.interpolation.width(), resize.interpolation.width()),
            Self::Glue(op) => match op.glue() {
                Some(GlueKind::MatMul(product)) => (1, product.depth()),
                Some(GlueKind::Reduce(reduce)) if reduce.reduction != Reduction::Max => {
                    (1, reduce.span().count())
                }
                _ => (1, 2),
            },
        };
        Shape::new(1, 1, h, w)
    }

    pub(crate) fn terms(&self) -> usize {
        self.filter().count()
    }
}

/// Noise between 0 and 1 that needs no tensor.
fn probe(Index { n, c, y, x }: Index) -> f32 {
    let seed = [n, c, y, x].iter().fold(0_u64, |seed, &digit| {
        seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(digit as u64)
    });
    fastrand::Rng::with_seed(seed).f32()
}

/// What `ops` make of the [`probe`] at `at`.
fn probed(ops: &[&Op], at: Index) -> f32 {
    match ops {
        [] => probe(at),
        [before @ .., last] => {
            reference::node_at(last, at, |_, at| probed(before, at)).value as f32
        }
    }
}

impl Counted {
    pub const NONE: Self = Self([[0; 2]; 2]);

    pub fn all(geometry: &Geometry) -> Self {
        Self([geometry.y().pad, geometry.x().pad])
    }

    /// None, all, and all but what rounding the output's size up may have added.
    pub(crate) fn every(geometry: &Geometry) -> impl Iterator<Item = Self> + use<> {
        let [[top, bottom], [left, right]] = Self::all(geometry).0;
        let ends = (0..=bottom).rev().flat_map(move |y| (0..=right).rev().map(move |x| (y, x)));
        let counted = ends.map(move |(y, x)| Self([[top, y], [left, x]]));
        [Self::NONE].into_iter().chain(counted.take(256))
    }

    pub(crate) fn divisor(self, geometry: &Geometry, at: Index) -> usize {
        let (input, [rows, columns]) = (geometry.input(), self.0);
        let axes = [(geometry.y(), at.y, input.h, rows), (geometry.x(), at.x, input.w, columns)];
        let counts = axes.map(|(window, at, len, [before, after])| {
            let counted = -(before as isize)..(len + after) as isize;
            (0..window.size).filter(|&k| counted.contains(&window.position(at, k))).count()
        });
        (counts[0] * counts[1]).max(1)
    }
}

impl Resize {
    /// With the `scales` that its sizes give, unless there are others.
    pub fn new(
        input: Shape,
        [height, width]: [usize; 2],
        scales: Option<[f64; 2]>,
        (interpolation, coordinates): (Interpolation, Coordinates),
    ) -> Self {
        let stretches = [(0, input.h, height), (1, input.w, width)].map(|(axis, from, to)| {
            let scale = scales.map_or(to as f64 / from as f64, |scales| scales[axis]);
            Stretch { from, to, scale, coordinates }
        });
        Self { input, stretches, interpolation }
    }

    /// Every usual way to resize the maps of `input` into those of `output`.
    pub(crate) fn usual(input: Shape, output: Shape) -> Vec<Self> {
        if (input.n, input.c) != (output.n, output.c) || input == output {
            return Vec::new();
        }
        // A stated scale need not be the ratio of the sizes: 7 times 1.5 is 10.
        let round_scales = |from: usize, to: usize| {
            let hundredths = (100 * to).div_ceil(from)..(100 * (to + 1)).div_ceil(from);
            let mut hundredths: Vec<_> = hundredths.collect();
            hundredths.sort_by_key(|it| [50, 25, 10, 5].map(|step| it % step > 0));
            hundredths.into_iter().take(3).map(|it| f64::from(it as f32 / 100.0))
        };
        let stated = round_scales(input.h, output.h)
            .flat_map(|y| round_scales(input.w, output.w).map(move |x| Some([y, x])));
        let cubics = [(-0.75, false), (-0.5, false), (-0.5, true), (-0.75, true)]
            .map(|(a, excludes_outside)| Interpolation::Cubic { a, excludes_outside });
        let nearest = Nearest::VARIANTS.iter().copied().map(Interpolation::Nearest);
        let interpolations: Vec<_> = nearest.chain([Interpolation::Linear]).chain(cubics).collect();
        let mut all = Vec::new();
        for scales in [None].into_iter().chain(stated) {
            for &coordinates in Coordinates::VARIANTS {
                let resize =
                    |&it| Self::new(input, [output.h, output.w], scales, (it, coordinates));
                all.extend(interpolations.iter().map(resize));
            }
        }
        all
    }

    /// The inputs of output `at`, with their weights.
    pub(crate) fn taps(&self, at: Index) -> impl Iterator<Item = (Index, f32)> + use<> {
        let (width, [y, x]) = (self.interpolation.width(), self.stretches);
        let (rows, columns) = (y.taps(self.interpolation, at.y), x.taps(self.interpolation, at.x));
        rows.into_iter().take(width).flat_map(move |(y, down)| {
            let row = columns.into_iter().take(width);
            row.map(move |(x, across)| (Index { y, x, ..at }, (down * across) as f32))
        })
    }
}
