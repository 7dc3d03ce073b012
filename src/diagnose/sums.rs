//! Computes what a hypothesis predicts: one output at a time, or all of them quickly.

use std::borrow::Cow;
use std::collections::HashMap;

use rayon::prelude::*;

use super::hypothesis::{Hypothesis, terms};
use super::remap::InputMap;
use crate::conv::Conv;
use crate::op::Op;
use crate::tensor::{Index, Tensor};

/// Pixels summed side by side. Their sums and magnitudes fill half of the vector registers.
const TILE: usize = 16;

/// Σ x·w and Σ|x·w| of one output, without the bias.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Sum {
    pub value: f32,
    pub magnitude: f32,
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
    /// In the order n, y, c, x.
    All(Vec<Sum>),
}

impl<'a> Prediction<'a> {
    /// For looking at a few outputs.
    pub fn lazy(hypothesis: &'a Hypothesis, input: &'a Tensor) -> Self {
        Self { hypothesis, input, known: Known::Some(HashMap::new()) }
    }

    /// For looking at the same few again and again.
    pub fn at_some(hypothesis: &'a Hypothesis, input: &'a Tensor, some: &[Index]) -> Self {
        let lazy = Self::lazy(hypothesis, input);
        let sums = some.par_iter().filter_map(|&at| Some((at, lazy.sum(at, 0.0)?))).collect();
        Self { known: Known::Some(sums), ..lazy }
    }

    /// For looking at all of them.
    pub fn whole(hypothesis: &'a Hypothesis, input: &'a Tensor) -> Self {
        let sums = hypothesis.op.conv().map(|conv| all_sums(hypothesis, conv, input));
        Self { hypothesis, input, known: Known::All(sums.unwrap_or_default()) }
    }

    /// `None` where nothing is written. Of writers that race, the one nearest to `seen` wins.
    pub fn sum(&self, at: Index, seen: f32) -> Option<Sum> {
        let read = |source: Option<Index>| source.map_or(0.0, |source| self.input[source]);
        let Op::Conv(conv) = &self.hypothesis.op else {
            let distance = |value: f32| {
                if value.is_nan() && seen.is_nan() { 0.0 } else { (value - seen).abs() }
            };
            let values = self.hypothesis.patch_sources(at).map(read);
            let value = values.min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
            return Some(Sum { value, magnitude: value.abs() });
        };
        if !self.hypothesis.writes(at) {
            return None;
        }
        match &self.known {
            Known::All(sums) => {
                let output = conv.output();
                return Some(sums[((at.n * output.h + at.y) * output.c + at.c) * output.w + at.x]);
            }
            Known::Some(sums) if sums.contains_key(&at) => return Some(sums[&at]),
            Known::Some(_) => {}
        }
        let (filters, mut sum) = (conv.weights().shape(), Sum::default());
        for (c, channel) in conv.channels_of(at.c).enumerate() {
            for ky in 0..filters.h {
                for kx in 0..filters.w {
                    let weight = self.hypothesis.weight(conv, Index::new(at.c, c, ky, kx));
                    let product = weight * read(self.hypothesis.tap_source(at, channel, ky, kx));
                    sum = Sum {
                        value: sum.value + product,
                        magnitude: sum.magnitude + product.abs(),
                    };
                }
            }
        }
        Some(sum)
    }
}

impl Hypothesis {
    /// The output on the CPU, with NaN where nothing is written.
    pub fn run(&self, input: &Tensor) -> Tensor {
        let prediction = Prediction::whole(self, input);
        let mut output = Tensor::filled(self.op.output(), f32::NAN);
        fill(&mut output, |at| {
            prediction.sum(at, 0.0).map_or(f32::NAN, |sum| self.finish(at.c, sum) as f32)
        });
        output
    }

    /// Applies the bias and the activation of map `o`.
    pub(super) fn finish(&self, o: usize, sum: Sum) -> f64 {
        let sum = f64::from(sum.value) + f64::from(self.early_bias(o));
        self.activation.apply(sum) + f64::from(self.late_bias(o))
    }
}

fn fill(tensor: &mut Tensor, value_at: impl Fn(Index) -> f32 + Sync) {
    let shape = tensor.shape();
    tensor.values_mut().par_chunks_mut(shape.w).enumerate().for_each(|(row, values)| {
        let start = shape.index(row * shape.w);
        values
            .iter_mut()
            .enumerate()
            .for_each(|(x, value)| *value = value_at(Index { x, ..start }));
    });
}

fn all_sums(hypothesis: &Hypothesis, conv: &Conv, input: &Tensor) -> Vec<Sum> {
    let mut read = Cow::Borrowed(input);
    if hypothesis.input != InputMap::Right {
        let source = |at| hypothesis.input.source(input.shape(), at);
        fill(read.to_mut(), |at| source(at).map_or(0.0, |source| input[source]));
    }
    let (weights, output) = (hypothesis.weights(conv), conv.output());
    let (terms, maps_per_group) = (terms(&hypothesis.op), output.c / conv.groups());
    let mut sums = vec![Sum::default(); output.count()];
    let rows = sums.par_chunks_mut(output.c * output.w).enumerate();
    rows.for_each_init(
        || vec![[0.0; TILE]; terms],
        |patches, (row, sums)| {
            for x in (0..output.w).step_by(TILE) {
                for (o, filter) in weights.values().chunks(terms).enumerate() {
                    if o % maps_per_group == 0 {
                        gather(
                            hypothesis,
                            conv,
                            &read,
                            Index::new(row / output.h, o, row % output.h, x),
                            patches,
                        );
                    }
                    let [values, magnitudes] = multiply(filter, patches);
                    for (lane, sum) in
                        sums[o * output.w..][x..output.w].iter_mut().take(TILE).enumerate()
                    {
                        *sum = Sum { value: values[lane], magnitude: magnitudes[lane] };
                    }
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

// Alone in its function, the loop keeps its sums in vector registers.
#[inline(never)]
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
