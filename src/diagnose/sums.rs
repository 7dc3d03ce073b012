//! Computes what a hypothesis predicts: one output at a time, or all of them quickly.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::arithmetic::{Cast, Casts};
use super::hypothesis::{Hypothesis, terms};
use super::remap::{FilterMap, InputMap};
use crate::math::conv::Conv;
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape, Tensor, UNWRITTEN, distance};

/// Pixels summed side by side. Their sums and magnitudes fill half of the vector registers.
const TILE: usize = 16;
/// Terms that are summed in f32. These short sums are added in f64, so that long ones do not drift.
const SHORT_SUM: usize = 32;
/// About how many sums are kept at a time.
const STRIP: usize = 1 << 19;

/// Σ x·w and Σ|x·w| of one output, without the bias.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Sum {
    pub value: f64,
    pub magnitude: f64,
}

impl Sum {
    /// Of pairs of an input and a weight.
    pub(super) fn of(casts: Casts, factors: impl Iterator<Item = (f32, f32)>) -> Self {
        let mut sum = Self::default();
        factors.for_each(|(input, weight)| sum.add(casts.product(input, weight)));
        sum
    }

    pub(super) fn add(&mut self, product: f32) {
        self.value += f64::from(product);
        self.magnitude += f64::from(product.abs());
    }
}

/// A hypothesis with its input.
pub(super) struct Prediction<'a> {
    pub hypothesis: &'a Hypothesis,
    input: &'a Tensor,
    known: Known,
}

/// The sums of a convolution that are worked out already.
enum Known {
    Some(HashMap<Index, Sum>),
    /// In the order n, y, c, x, from the row that is numbered `first` across the batch.
    Rows {
        first: usize,
        sums: Vec<Sum>,
    },
}

impl<'a> Prediction<'a> {
    /// For looking at a few outputs.
    pub(super) fn lazy(hypothesis: &'a Hypothesis, input: &'a Tensor) -> Self {
        Self { hypothesis, input, known: Known::Some(HashMap::new()) }
    }

    /// For looking at the same few again and again.
    pub(super) fn at_some(hypothesis: &'a Hypothesis, input: &'a Tensor, some: &[Index]) -> Self {
        let lazy = Self::lazy(hypothesis, input);
        let sums = some.par_iter().filter_map(|&at| Some((at, lazy.sum(at, 0.0)?))).collect();
        Self { known: Known::Some(sums), ..lazy }
    }

    /// For looking at all of them, a strip at a time. Rows are numbered across the batch.
    pub(super) fn strips(
        hypothesis: &'a Hypothesis,
        input: &'a Tensor,
    ) -> impl Iterator<Item = (Range<usize>, Self)> {
        let applied = hypothesis
            .op
            .conv()
            .map(|conv| (conv, hypothesis.weights(conv), hypothesis.input_as_read(input)));
        let output = hypothesis.op.output();
        let height = (STRIP / (output.c * output.w)).max(2 * rayon::current_num_threads());
        (0..output.n * output.h).step_by(height).map(move |first| {
            let rows = first..(first + height).min(output.n * output.h);
            let sums = applied.as_ref().map(|(conv, weights, read)| {
                sum_rows(hypothesis, (conv, weights), read, rows.clone())
            });
            let known = Known::Rows { first, sums: sums.unwrap_or_default() };
            (rows, Self { hypothesis, input, known })
        })
    }

    /// `None` where nothing is written. Of writers that race, the one nearest to `seen` wins.
    pub(super) fn sum(&self, at: Index, seen: f32) -> Option<Sum> {
        let Op::Conv(conv) = &self.hypothesis.op else {
            let factors = (self.copied(at, seen)?, 1.0);
            return Some(Sum::of(self.hypothesis.casts, [factors].into_iter()));
        };
        self.hypothesis.writes(at).then(|| match &self.known {
            Known::Rows { first, sums } => {
                let Shape { c, h, w, .. } = conv.output();
                sums[((at.n * h + at.y - first) * c + at.c) * w + at.x]
            }
            Known::Some(sums) => sums.get(&at).copied().unwrap_or_else(|| self.work_out(conv, at)),
        })
    }

    /// The input and the weight of each term of that sum, in (c, ky, kx) order and before any cast.
    pub(super) fn factors(&self, at: Index, seen: f32) -> Option<Vec<(f32, f32)>> {
        let Op::Conv(conv) = &self.hypothesis.op else {
            return Some(vec![(self.copied(at, seen)?, 1.0)]);
        };
        self.hypothesis.writes(at).then(|| {
            let mut factors = Vec::with_capacity(terms(&self.hypothesis.op));
            self.for_each_term(conv, at, |input, weight| factors.push((input, weight)));
            factors
        })
    }

    fn copied(&self, at: Index, seen: f32) -> Option<f32> {
        let values = self.hypothesis.patch_sources(at).map(|source| self.read(source));
        values.min_by(|&a, &b| distance(a, seen).total_cmp(&distance(b, seen)))
    }

    fn read(&self, source: Option<Index>) -> f32 {
        source.map_or(0.0, |source| self.input[source])
    }

    fn work_out(&self, conv: &Conv, at: Index) -> Sum {
        let (casts, mut sum) = (self.hypothesis.casts, Sum::default());
        self.for_each_term(conv, at, |input, weight| sum.add(casts.product(input, weight)));
        sum
    }

    fn for_each_term(&self, conv: &Conv, at: Index, mut visit: impl FnMut(f32, f32)) {
        let (hypothesis, shape, filter) = (self.hypothesis, conv.input(), conv.weights().shape());
        let [rows, columns] = hypothesis.windows;
        // Most mistakes leave the weights, or the taps inside the input, where they are.
        let (has_weights, has_input) =
            (hypothesis.filters == FilterMap::Right, hypothesis.input == InputMap::Right);
        for (c, channel) in conv.channels_of(at.c).enumerate() {
            let (plane, weights) = (self.input.plane(at.n, channel), conv.weights().plane(at.c, c));
            for ky in 0..filter.h {
                let y = rows.position(at.y, ky) as usize;
                for kx in 0..filter.w {
                    if hypothesis.skips(Index::new(at.c, c, ky, kx)) {
                        visit(0.0, 0.0);
                        continue;
                    }
                    let x = columns.position(at.x, kx) as usize;
                    let weight = match has_weights {
                        true => weights[ky * filter.w + kx],
                        false => hypothesis.weight(conv, Index::new(at.c, c, ky, kx)),
                    };
                    let value = match has_input && y < shape.h && x < shape.w {
                        true => plane[y * shape.w + x],
                        false => self.read(hypothesis.tap_source(at, channel, ky, kx)),
                    };
                    visit(value, weight);
                }
            }
        }
    }
}

impl Hypothesis {
    /// The output on the CPU, with [`UNWRITTEN`] where nothing is written.
    pub fn run(&self, input: &Tensor) -> Tensor {
        let shape = self.op.output();
        let mut output = Tensor::filled(shape, f32::NAN);
        for (rows, prediction) in Prediction::strips(self, input) {
            fill(&mut output, rows, |at| {
                prediction.sum(at, 0.0).map_or(UNWRITTEN, |sum| self.finish(at.c, sum) as f32)
            });
        }
        output
    }

    fn input_as_read<'a>(&self, input: &'a Tensor) -> Cow<'a, Tensor> {
        if self.input == InputMap::Right && self.casts.input == Cast::NONE {
            return Cow::Borrowed(input);
        }
        let (shape, mut read) = (input.shape(), Tensor::filled(input.shape(), 0.0));
        fill(&mut read, 0..shape.n * shape.h, |at| {
            self.input.source(shape, at).map_or(0.0, |source| self.casts.input.apply(input[source]))
        });
        Cow::Owned(read)
    }

    /// Applies the bias and the activation of map `o`.
    pub(super) fn finish(&self, o: usize, sum: Sum) -> f64 {
        self.activate(o, sum.value + f64::from(self.early_bias(o)))
    }
}

/// The `rows` of every map in `values`, each with its first element.
pub(super) fn rows_of<T: Send>(
    values: &mut [T],
    shape: Shape,
    rows: Range<usize>,
) -> Vec<(Index, &mut [T])> {
    let planes = values.chunks_mut(shape.area()).enumerate();
    let planes =
        planes.take(rows.end.div_ceil(shape.h) * shape.c).skip(rows.start / shape.h * shape.c);
    let rows = planes.flat_map(|(plane, values)| {
        let (n, c) = (plane / shape.c, plane % shape.c);
        let own = values.chunks_mut(shape.w).enumerate();
        let own = own.take(rows.end - n * shape.h).skip(rows.start.saturating_sub(n * shape.h));
        own.map(move |(y, row)| (Index::new(n, c, y, 0), row))
    });
    rows.collect()
}

fn fill(tensor: &mut Tensor, rows: Range<usize>, value_at: impl Fn(Index) -> f32 + Sync) {
    let shape = tensor.shape();
    rows_of(tensor.values_mut(), shape, rows).into_par_iter().for_each(|(start, row)| {
        row.iter_mut().enumerate().for_each(|(x, value)| *value = value_at(Index { x, ..start }));
    });
}

fn sum_rows(
    hypothesis: &Hypothesis,
    (conv, weights): (&Conv, &Tensor),
    input: &Tensor,
    rows: Range<usize>,
) -> Vec<Sum> {
    let output = conv.output();
    let (terms, maps_per_group) = (terms(&hypothesis.op), output.c / conv.groups());
    let mut sums = vec![Sum::default(); rows.len() * output.c * output.w];
    let filter = Shape { n: 1, ..weights.shape() };
    let skipped: Vec<_> = (0..terms).filter(|&term| hypothesis.skips(filter.index(term))).collect();
    let rows = rows.into_par_iter().zip(sums.par_chunks_mut(output.c * output.w));
    rows.for_each_init(
        || vec![[0.0; TILE]; terms],
        |patches, (row, sums)| {
            for x in (0..output.w).step_by(TILE) {
                for (o, filter) in weights.values().chunks(terms).enumerate() {
                    if o % maps_per_group == 0 {
                        let at = Index::new(row / output.h, o, row % output.h, x);
                        gather(hypothesis, conv, input, at, patches);
                        // A zero weight would not keep a NaN out.
                        skipped.iter().for_each(|&term| patches[term] = [0.0; TILE]);
                    }
                    let tile = &mut sums[o * output.w..][x..output.w.min(x + TILE)];
                    add_products(hypothesis.casts.products, filter, patches, tile);
                }
            }
        },
    );
    sums
}

/// The patches of the tile of outputs that starts at `at`, a row for each term.
fn gather(
    hypothesis: &Hypothesis,
    conv: &Conv,
    input: &Tensor,
    at: Index,
    patches: &mut [[f32; TILE]],
) {
    let (shape, filters, [rows, columns]) =
        (input.shape(), conv.weights().shape(), hypothesis.windows);
    let pixels = TILE.min(conv.output().w - at.x);
    for (c, patch) in conv.channels_of(at.c).zip(patches.chunks_mut(filters.area())) {
        let plane = input.plane(at.n, c);
        for (ky, taps) in patch.chunks_mut(filters.w).enumerate() {
            let y = rows.position(at.y, ky);
            let row = (0..shape.h as isize)
                .contains(&y)
                .then(|| &plane[y as usize * shape.w..][..shape.w]);
            let row = row.unwrap_or_default();
            for (kx, tile) in taps.iter_mut().enumerate() {
                let first = columns.position(at.x, kx);
                let side_by_side = row.get(first as usize..).and_then(<[f32]>::first_chunk);
                if let Some(values) = side_by_side.filter(|_| columns.stride == 1) {
                    *tile = *values;
                    continue;
                }
                for (lane, value) in tile[..pixels].iter_mut().enumerate() {
                    let x = first + (lane * columns.stride) as isize;
                    let outside = || {
                        hypothesis.border.source(shape, at.n, c, y, x).map_or(0.0, |at| input[at])
                    };
                    *value = row.get(x as usize).copied().unwrap_or_else(outside);
                }
            }
        }
    }
}

fn add_products(cast: Cast, filter: &[f32], patches: &[[f32; TILE]], sums: &mut [Sum]) {
    if cast != Cast::NONE {
        for (weight, tile) in filter.iter().zip(patches) {
            sums.iter_mut().zip(tile).for_each(|(sum, input)| sum.add(cast.apply(input * weight)));
        }
        return;
    }
    for (filter, patches) in filter.chunks(SHORT_SUM).zip(patches.chunks(SHORT_SUM)) {
        let [values, magnitudes] = multiply(filter, patches);
        for ((sum, value), magnitude) in sums.iter_mut().zip(values).zip(magnitudes) {
            sum.value += f64::from(value);
            sum.magnitude += f64::from(magnitude);
        }
    }
}

// Alone in its function, the loop keeps its sums in vector registers.
#[inline(never)]
#[multiversion::multiversion(targets("x86_64+avx+avx2"))]
fn multiply(filter: &[f32], patches: &[[f32; TILE]]) -> [[f32; TILE]; 2] {
    let (mut values, mut magnitudes) = ([0.0; TILE], [0.0; TILE]);
    for (weight, tile) in filter.iter().zip(patches) {
        for lane in 0..TILE {
            let product = weight * tile[lane];
            values[lane] += product;
            magnitudes[lane] += product.abs();
        }
    }
    [values, magnitudes]
}
