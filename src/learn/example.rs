//! A small convolution with all its numbers, and what pointing at one of them means.

use super::bench::Bench;
use super::error::LessonError;
use super::figure::Spot;
use super::patch::peak;
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, AxisWindow, Conv, Direction, Geometry};
use crate::math::op::Op;
use crate::math::reference::{self, Exact};
use crate::math::tensor::{Index, Shape, Tensor};

/// All but the input are as the GPU left them, except that a sum which [`cancels`] is zero.
pub struct Example {
    pub conv: Conv,
    pub input: Tensor,
    /// The im2col matrix, as (1, columns, OH, OW). A transposed convolution has none.
    patches: Option<Tensor>,
    /// Before the activation.
    pub sums: Tensor,
    pub output: Tensor,
    pub(super) peaks: Peaks,
}

pub(super) struct Peaks {
    pub input: f32,
    pub weight: f32,
    pub sum: f32,
    pub output: f32,
}

/// One column of the im2col matrix, for one output.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub c: usize,
    pub ky: usize,
    pub kx: usize,
    /// Where it falls, and the pixel that it reads there unless that is a zero of the padding.
    pub y: isize,
    pub x: isize,
    pub source: Option<Index>,
    pub value: f32,
    /// `None` where the channel is in another group.
    pub weight: Option<f32>,
}

/// What every part of a diagram highlights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Focus {
    pub at: Index,
    pub column: Option<usize>,
    /// An input pixel, all of whose copies and readers light up.
    pub pixel: Option<Index>,
}

impl Focus {
    pub(super) fn on(at: Index) -> Self {
        Self { at, column: None, pixel: None }
    }
}

impl Example {
    pub(super) fn run(
        bench: &mut Bench,
        conv: Conv,
        kernel: &Kernel,
        input: Tensor,
    ) -> Result<Self, LessonError> {
        let geometry = *conv.geometry();
        let mut output = bench.read(Op::Conv(conv.clone()), kernel, &input)?;
        let mut sums = match conv.activation {
            Activation::None => output.clone(),
            _ => bench.read(
                Op::Conv(conv.clone().with_activation(Activation::None)),
                kernel,
                &input,
            )?,
        };
        clear_residues(&conv, &input, &mut sums, &mut output);
        let gatherer =
            if kernel.check(&Op::Patches(geometry)).is_ok() { kernel } else { &Kernel::Auto };
        let is_forward = geometry.direction() == Direction::Forward;
        let patches =
            is_forward.then(|| bench.read(Op::Patches(geometry), gatherer, &input)).transpose()?;
        let peaks = Peaks {
            input: peak(&input),
            weight: peak(conv.weights()),
            sum: peak(&sums),
            output: peak(&output),
        };
        Ok(Self { conv, input, patches, sums, output, peaks })
    }

    pub(super) fn geometry(&self) -> &Geometry {
        self.conv.geometry()
    }

    pub(super) fn out(&self) -> Shape {
        self.output.shape()
    }

    pub(super) fn taps(&self) -> usize {
        self.geometry().tap_count()
    }

    /// Of the im2col matrix.
    pub(super) fn rows(&self) -> usize {
        self.out().area()
    }

    pub(super) fn columns(&self) -> usize {
        self.input.shape().c * self.taps()
    }

    /// The output of `map` that a row of the matrix gives.
    pub(super) fn at(&self, map: usize, row: usize) -> Index {
        Index::new(0, map, row / self.out().w, row % self.out().w)
    }

    pub(super) fn row(&self, at: Index) -> usize {
        at.y * self.out().w + at.x
    }

    pub(super) fn column(&self, c: usize, ky: usize, kx: usize) -> usize {
        c * self.taps() + ky * self.geometry().x().size + kx
    }

    /// The columns that the filter of `map` has weights for.
    pub(super) fn columns_of(&self, map: usize) -> std::ops::Range<usize> {
        let channels = self.conv.channels_of(map);
        channels.start * self.taps()..channels.end * self.taps()
    }

    pub(super) fn weight(&self, map: usize, column: usize) -> Option<f32> {
        let own = self.columns_of(map);
        own.contains(&column)
            .then(|| self.conv.weights().values()[map * own.len() + column - own.start])
    }

    pub(super) fn term(&self, at: Index, column: usize) -> Term {
        let (geometry, c, tap) = (self.geometry(), column / self.taps(), column % self.taps());
        let (ky, kx) = (tap / geometry.x().size, tap % geometry.x().size);
        let (y, x) = (geometry.y().position(at.y, ky), geometry.x().position(at.x, kx));
        let value = self.patches.as_ref().map_or(0.0, |patches| patches[Index { c: column, ..at }]);
        Term {
            c,
            ky,
            kx,
            y,
            x,
            source: self.source(c, y, x),
            value,
            weight: self.weight(at.c, column),
        }
    }

    /// The pixel whose value stands at a position of the padded input.
    pub(super) fn source(&self, c: usize, y: isize, x: isize) -> Option<Index> {
        let (mode, shape) = (self.geometry().pad_mode(), self.input.shape());
        Some(Index::new(0, c, mode.source(y, shape.h)?, mode.source(x, shape.w)?))
    }

    /// The (output, tap) pairs that read an input pixel, along the rows and along the columns.
    pub(super) fn readers(&self, pixel: Index) -> [Vec<(usize, usize)>; 2] {
        let (geometry, input, out) = (self.geometry(), self.input.shape(), self.out());
        [(geometry.y(), pixel.y, input.h, out.h), (geometry.x(), pixel.x, input.w, out.w)].map(
            |(window, at, len, outputs)| {
                pairs(window, outputs)
                    .filter(|&(o, k)| {
                        geometry.pad_mode().source(window.position(o, k), len) == Some(at)
                    })
                    .collect()
            },
        )
    }

    /// How many cells of the matrix hold an input pixel.
    pub(super) fn copies(&self, pixel: Index) -> usize {
        self.readers(pixel).iter().map(Vec::len).product()
    }

    /// The animation's own focus, unless the pointer is on something.
    pub(super) fn follow(&self, own: Focus, pointer: Option<Spot>) -> Focus {
        let (at, out) = (own.at, self.out());
        let on_term = |at: Index, column: usize| {
            // A map of another group does not read this channel.
            let mut maps = std::iter::once(at.c).chain(0..out.c);
            let map = maps.find(|&map| self.columns_of(map).contains(&column)).unwrap_or(at.c);
            Focus {
                at: Index { c: map, ..at },
                column: Some(column),
                pixel: self.term(at, column).source,
            }
        };
        match pointer {
            Some(Spot::Output(at) | Spot::Sum(at)) if out.contains(at) => Focus::on(at),
            Some(Spot::Weight { map, column }) if map < out.c && column < self.columns() => {
                Focus { pixel: None, ..on_term(Index { c: map, ..at }, column) }
            }
            Some(Spot::Patch { row, column }) if row < self.rows() && column < self.columns() => {
                on_term(self.at(at.c, row), column)
            }
            Some(Spot::Input { c, y, x }) if c < self.input.shape().c => {
                // Of the windows that cover it, the one that has it nearest its middle.
                let nearest = |window: AxisWindow, outputs, position| {
                    let covering =
                        pairs(window, outputs).filter(|&(o, k)| window.position(o, k) == position);
                    covering.min_by_key(|&(_, k)| (2 * k).abs_diff(window.size - 1))
                };
                match nearest(self.geometry().y(), out.h, y).zip(nearest(
                    self.geometry().x(),
                    out.w,
                    x,
                )) {
                    Some(((y, ky), (x, kx))) => {
                        on_term(Index { y, x, ..at }, self.column(c, ky, kx))
                    }
                    None => Focus { pixel: self.source(c, y, x), ..Focus::on(at) },
                }
            }
            _ => own,
        }
    }
}

/// The share of Σ|x·w| that rounding the factors to f32 can leave of a sum of zero.
const RESIDUE: f64 = 2e-7;

/// Whether all that is left of a sum is rounding, which would look like bad arithmetic.
pub(super) fn cancels(sum: Exact) -> bool {
    sum.value.is_finite() && sum.value.abs() <= RESIDUE * sum.magnitude
}

pub(super) fn clear_residues(conv: &Conv, input: &Tensor, sums: &mut Tensor, output: &mut Tensor) {
    let linear = conv.clone().with_activation(Activation::None);
    let terms = conv.weights().shape().count() / conv.output().c;
    // Only these are worth working out again.
    let small = 1e-5 * peak(input) * peak(conv.weights()) * terms as f32;
    for at in sums.shape().indices() {
        let is_small = sums[at] != 0.0 && sums[at].abs() <= small;
        if is_small && cancels(reference::conv_at(&linear, at, |from| input[from])) {
            sums[at] = 0.0;
            output[at] = conv.activation.apply(0.0) as f32;
        }
    }
}

fn pairs(window: AxisWindow, outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outputs).flat_map(move |output| (0..window.size).map(move |k| (output, k)))
}
