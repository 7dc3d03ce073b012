//! Computes what a hypothesis predicts: one output at a time, or all of them quickly.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::hypothesis::Hypothesis;
use super::terms::Inputs;
use crate::diagnose::rounding::arithmetic::{Cast, Casts};
use crate::math::conv::Conv;
use crate::math::tensor::{Element, Index, Shape, Tensor, UNWRITTEN};

/// Pixels summed side by side. Their sums and magnitudes fill half of the vector registers.
const TILE: usize = 16;
/// Terms that are summed in f32. These short sums are added in f64, so that long ones do not drift.
const SHORT_SUM: usize = 32;
/// About how many sums are kept at a time.
const STRIP: usize = 1 << 19;

/// Σ x·w and Σ|x·w| of one output, with its residual but without the bias.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sum {
    pub value: f64,
    pub magnitude: f64,
    pub residual: f32,
}

impl Sum {
    fn of_residual(residual: f32) -> Self {
        Self { value: residual.into(), magnitude: residual.abs().into(), residual }
    }

    #[inline]
    pub(crate) fn add(&mut self, product: f32) {
        self.value += f64::from(product);
        self.magnitude += f64::from(product.abs());
    }
}

/// What one output is made of, before any cast.
pub(crate) struct Factors {
    /// The input and the weight of each term.
    pub pairs: Vec<(f32, f32)>,
    pub residual: f32,
}

impl Factors {
    pub(crate) fn sum(&self, casts: Casts) -> Sum {
        let mut sum = Sum::of_residual(self.residual);
        self.pairs.iter().for_each(|&(input, weight)| sum.add(casts.product(input, weight)));
        sum
    }

    pub(crate) fn products(&self, casts: Casts) -> Vec<f32> {
        self.pairs.iter().map(|&(input, weight)| casts.product(input, weight)).collect()
    }
}

/// A hypothesis with its inputs. Where it is asked about an output, it also says which map's bias
/// and activation finish that, since a result may have moved there from another.
pub(crate) struct Prediction<'a> {
    pub hypothesis: &'a Hypothesis,
    pub inputs: Inputs<'a>,
    known: Known,
}

/// The sums that are worked out already, by the result's own place.
enum Known {
    Nothing,
    Some(HashMap<Index, Sum>),
    /// Σ x·w and Σ|x·w| of a convolution in the order n, y, c, x, from the row that is numbered
    /// `first` across the batch.
    Rows {
        first: usize,
        shape: Shape,
        sums: Vec<[f64; 2]>,
    },
}

impl<'a> Prediction<'a> {
    /// For looking at a few outputs.
    pub(crate) fn lazy(hypothesis: &'a Hypothesis, inputs: Inputs<'a>) -> Self {
        Self { hypothesis, inputs, known: Known::Nothing }
    }

    /// For looking at the same few again and again.
    pub(crate) fn at_some(hypothesis: &'a Hypothesis, inputs: Inputs<'a>, some: &[Index]) -> Self {
        let lazy = Self::lazy(hypothesis, inputs);
        // Which of the racing writers of patches wins depends on what is seen.
        if hypothesis.splits_by_width {
            return lazy;
        }
        let origins = some.par_iter().filter_map(|&at| hypothesis.origin(at));
        let sums = origins.filter_map(|at| Some((at, lazy.work_out(at, 0.0)?))).collect();
        Self { known: Known::Some(sums), ..lazy }
    }

    /// For looking at all of them, a strip at a time. Rows are numbered across the batch.
    pub(crate) fn strips(
        hypothesis: &'a Hypothesis,
        inputs: Inputs<'a>,
    ) -> impl Iterator<Item = (Range<usize>, Self)> {
        let applied = hypothesis
            .subject
            .conv()
            .map(|conv| (conv, hypothesis.weights(conv), hypothesis.input_as_read(inputs[0])));
        let shape = hypothesis.subject.output();
        let height = match hypothesis.moved {
            // A result may come from any row.
            Some(_) => shape.n * shape.h,
            None => (STRIP / (shape.c * shape.w)).max(2 * rayon::current_num_threads()),
        };
        (0..shape.n * shape.h).step_by(height).map(move |first| {
            let rows = first..(first + height).min(shape.n * shape.h);
            let known = applied.as_ref().map_or(Known::Nothing, |(conv, weights, read)| {
                let sums = sum_rows(hypothesis, (conv, weights), read, rows.clone());
                Known::Rows { first, shape, sums }
            });
            (rows, Self { hypothesis, inputs, known })
        })
    }

    /// `None` where nothing is written. Of writers that race, the one nearest to `seen` wins.
    #[inline]
    pub(crate) fn sum(&self, at: Index, seen: f32) -> Option<(usize, Sum)> {
        let at = self.hypothesis.origin(at)?;
        let sum = match &self.known {
            Known::Nothing => self.work_out(at, seen)?,
            Known::Some(sums) => sums.get(&at).copied().or_else(|| self.work_out(at, seen))?,
            Known::Rows { first, shape: Shape { c, h, w, .. }, sums } => {
                self.completed(at, sums[((at.n * h + at.y - first) * c + at.c) * w + at.x])
            }
        };
        Some((at.c, sum))
    }

    /// The terms of that sum.
    pub(crate) fn factors(&self, at: Index, seen: f32) -> Option<(usize, Factors)> {
        let (hypothesis, at) = (self.hypothesis, self.hypothesis.origin(at)?);
        let mut pairs = Vec::with_capacity(hypothesis.subject.terms());
        hypothesis.for_each_term(self.inputs, (at, seen), |x, w| pairs.push((x, w)))?;
        Some((at.c, Factors { pairs, residual: hypothesis.residual(self.inputs, at) }))
    }

    fn work_out(&self, at: Index, seen: f32) -> Option<Sum> {
        let hypothesis = self.hypothesis;
        let mut sum = Sum::of_residual(hypothesis.residual(self.inputs, at));
        let add = |input, weight| sum.add(hypothesis.casts.product(input, weight));
        hypothesis.for_each_term(self.inputs, (at, seen), add).map(|()| sum)
    }

    /// Adds what [`sum_rows`] leaves out.
    #[inline]
    fn completed(&self, at: Index, [value, magnitude]: [f64; 2]) -> Sum {
        let hypothesis = self.hypothesis;
        let mut sum = Sum { value, magnitude, residual: hypothesis.residual(self.inputs, at) };
        sum.add(sum.residual);
        if let Some(conv) = hypothesis.overrun.and(hypothesis.subject.conv()) {
            let mut add = |input, weight| sum.add(hypothesis.casts.product(input, weight));
            hypothesis.overrun_terms(conv, self.inputs[0], at, &mut add);
        }
        sum
    }
}

impl Hypothesis {
    /// The output on the CPU, with [`UNWRITTEN`] where nothing is written.
    pub fn run(&self, input: &Tensor) -> Tensor {
        self.run_on(&[input])
    }

    /// The same for a layer of any number of inputs.
    pub fn run_on(&self, inputs: &[&Tensor]) -> Tensor {
        let stored = if self.overflows { Element::F16 } else { Element::F32 };
        let mut output = Tensor::filled(self.subject.output(), f32::NAN);
        for (rows, prediction) in Prediction::strips(self, inputs) {
            let finish = |(map, sum)| stored.round(self.finish(map, sum) as f32);
            fill(&mut output, rows, |at| prediction.sum(at, 0.0).map_or(UNWRITTEN, finish));
        }
        output
    }

    fn input_as_read<'a>(&self, input: &'a Tensor) -> Cow<'a, Tensor> {
        if self.reads_as_it_lies() && self.casts.input == Cast::NONE {
            return Cow::Borrowed(input);
        }
        let (shape, mut read) = (input.shape(), Tensor::filled(input.shape(), 0.0));
        fill(&mut read, 0..shape.n * shape.h, |at| self.casts.input.apply(self.read(input, at)));
        Cow::Owned(read)
    }

    /// Applies the bias and the activation of map `o`.
    #[inline]
    pub(crate) fn finish(&self, o: usize, sum: Sum) -> f64 {
        self.activate(o, sum.value + f64::from(self.early_bias(o)))
    }
}

/// The `rows` of every map in `values`, each with its first element.
pub(crate) fn rows_of<T: Send>(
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
) -> Vec<[f64; 2]> {
    let output = conv.output();
    let terms = hypothesis.subject.terms();
    let maps_per_group = if hypothesis.interleaves_groups { 1 } else { output.c / conv.groups() };
    let mut sums = vec![[0.0; 2]; rows.len() * output.c * output.w];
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
    let filling = hypothesis.casts.input.apply(hypothesis.border_value.unwrap_or(0.0));
    let is_dense = columns.is_dense();
    for (c, patch) in hypothesis.channels_of(conv, at.c).zip(patches.chunks_mut(filters.area())) {
        let plane = input.plane(at.n, c);
        for (ky, taps) in patch.chunks_mut(filters.w).enumerate() {
            let Some(y) = rows.position(at.y, ky) else {
                taps.fill([0.0; TILE]);
                continue;
            };
            let row = (0..shape.h as isize)
                .contains(&y)
                .then(|| &plane[y as usize * shape.w..][..shape.w]);
            let row = row.unwrap_or_default();
            for (kx, tile) in taps.iter_mut().enumerate() {
                let first = columns.position(at.x, kx).filter(|_| is_dense);
                if let Some(values) = first.and_then(|x| row.get(x as usize..)?.first_chunk()) {
                    *tile = *values;
                    continue;
                }
                let outside =
                    |x| hypothesis.border.source(shape, at.n, c, y, x).map(|at| input[at]);
                let read =
                    |x| row.get(x as usize).copied().or_else(|| outside(x)).unwrap_or(filling);
                for (lane, value) in tile[..pixels].iter_mut().enumerate() {
                    *value = columns.position(at.x + lane, kx).map_or(0.0, read);
                }
            }
        }
    }
}

fn add_products(cast: Cast, filter: &[f32], patches: &[[f32; TILE]], sums: &mut [[f64; 2]]) {
    let add = |sum: &mut [f64; 2], value: f32, magnitude: f32| {
        *sum = [sum[0] + f64::from(value), sum[1] + f64::from(magnitude)];
    };
    if cast != Cast::NONE {
        for (weight, tile) in filter.iter().zip(patches) {
            for (sum, input) in sums.iter_mut().zip(tile) {
                let product = cast.apply(input * weight);
                add(sum, product, product.abs());
            }
        }
        return;
    }
    for (filter, patches) in filter.chunks(SHORT_SUM).zip(patches.chunks(SHORT_SUM)) {
        let [values, magnitudes] = multiply(filter, patches);
        for ((sum, value), magnitude) in sums.iter_mut().zip(values).zip(magnitudes) {
            add(sum, value, magnitude);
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
