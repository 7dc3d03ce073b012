//! Fits the filters that would explain a dump. Wrong weights fit cleanly; wrong addresses do not.

use std::fmt;

use rayon::prelude::*;

use super::errors::Errors;
use super::hypothesis::{Hypothesis, terms};
use super::wording::{counted, number};
use crate::conv::{Activation, Conv};
use crate::tensor::{Index, Shape, Tensor};

/// The most weights in a filter that is fitted: the work grows with their cube.
const MAX_TERMS: usize = 1200;
/// About how many products all maps' fits may cost.
const PRODUCTS: usize = 1 << 28;
/// A fit is clean when it leaves less than this share of the error.
const CLEAN: f64 = 0.1;

/// The least-squares filter of one map.
#[derive(Clone, Debug, PartialEq)]
pub struct FilterFit {
    pub map: usize,
    /// The share of the map's error that is left with this filter: about 1 when it is no help.
    pub residual: f64,
    /// The weights that clearly differ from the layer's, most first.
    pub changed: Vec<Change>,
}

/// A weight, as (o, c, ky, kx), or else the bias.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub weight: Option<Index>,
    pub given: f32,
    pub applied: f32,
}

impl FilterFit {
    pub fn is_clean(&self) -> bool {
        self.residual < CLEAN
    }
}

/// Fits of the maps with most errors, as far as they have enough usable outputs.
pub(super) fn fit_filters(
    right: &Hypothesis,
    input: &Tensor,
    got: &Tensor,
    errors: &Errors,
) -> Vec<FilterFit> {
    let terms = terms(&right.op);
    let Some(conv) = right.op.conv().filter(|_| terms <= MAX_TERMS) else { return vec![] };
    let mut maps: Vec<usize> =
        (0..got.shape().c).filter(|&o| errors.by_channel[o].wrong > 0).collect();
    maps.sort_by_key(|&o| std::cmp::Reverse(errors.by_channel[o].wrong));
    maps.truncate((PRODUCTS / terms.pow(3)).clamp(2, 16));
    maps.into_par_iter().filter_map(|o| fit_map(right, conv, input, got, errors, o)).collect()
}

fn fit_map(
    right: &Hypothesis,
    conv: &Conv,
    input: &Tensor,
    got: &Tensor,
    errors: &Errors,
    o: usize,
) -> Option<FilterFit> {
    let shape = Shape { n: 1, ..conv.weights().shape() };
    let given = [
        &conv.weights().values()[o * shape.count()..][..shape.count()],
        &[conv.bias().values()[o]],
    ]
    .concat();
    let (unknowns, first_channel) = (given.len(), conv.channels_of(o).start);
    let wanted = 2 * unknowns + 200;

    let mut pixels: Vec<_> =
        Shape { c: 1, ..got.shape() }.indices().map(|at| Index { c: o, ..at }).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut pixels);
    // Rare errors must be among the rows, or the given filter would fit perfectly.
    let (wrong, fine): (Vec<_>, Vec<_>) = pixels.iter().partition(|&&at| errors.is_wrong(at));
    let (early, late) = wrong.split_at(wrong.len().min(wanted / 2));
    let rows = early
        .iter()
        .chain(fine.iter().take(wanted / 2))
        .chain(late)
        .chain(fine.iter().skip(wanted / 2));
    let rows = rows.filter_map(|&at: &Index| {
        let sum = inverse(conv.activation, got[at].into())?;
        let taps =
            shape.indices().map(|tap| right.tap_source(at, first_channel + tap.c, tap.y, tap.x));
        let mut row: Vec<f64> =
            taps.map(|source| source.map_or(0.0, |source| input[source].into())).collect();
        row.push(1.0);
        row.push(sum - row.iter().zip(&given).map(|(x, &w)| x * f64::from(w)).sum::<f64>());
        row.iter().all(|value| value.is_finite()).then_some(row)
    });
    let rows: Vec<_> = rows.take(wanted).collect();
    let spare = rows.len().checked_sub(unknowns).filter(|&spare| spare >= 8)?;

    let columns: Vec<Vec<f64>> =
        (0..=unknowns).map(|j| rows.iter().map(|row| row[j]).collect()).collect();
    let (error, columns) = columns.split_last()?;
    let change = least_squares(columns, error);
    let left: f64 =
        rows.iter().map(|row| (row[unknowns] - dot(&row[..unknowns], &change)).powi(2)).sum();
    let residual = (left / spare as f64 / (dot(error, error) / rows.len() as f64)).sqrt();

    let effects: Vec<f64> =
        columns.iter().zip(&change).map(|(x, w)| w.abs() * dot(x, x).sqrt()).collect();
    let clear = effects.iter().fold(0.0, |most, effect| effect.max(most)) * residual.max(0.02);
    let mut changed: Vec<usize> = (0..unknowns).filter(|&j| effects[j] > clear).collect();
    changed.sort_by(|&a, &b| effects[b].total_cmp(&effects[a]));
    let weight = |j: usize| (j < shape.count()).then(|| Index { n: o, ..shape.index(j) });
    let changed = changed
        .into_iter()
        .map(|j| Change {
            weight: weight(j),
            given: given[j],
            applied: given[j] + change[j] as f32,
        })
        .collect();
    residual.is_finite().then_some(FilterFit { map: o, residual, changed })
}

/// The one sum that gives `value`, where the activation is steep enough to tell.
fn inverse(activation: Activation, value: f64) -> Option<f64> {
    let within =
        |low: f32, high: f32| (f64::from(low) < value && value < f64::from(high)).then_some(value);
    match activation {
        Activation::None => Some(value),
        Activation::LeakyRelu { slope } if slope > 0.0 && value < 0.0 => {
            Some(value / f64::from(slope))
        }
        Activation::Relu | Activation::LeakyRelu { .. } => within(0.0, f32::INFINITY),
        Activation::Relu6 => within(0.0, 6.0),
        Activation::Clip { low, high } => within(low, high),
        Activation::Sigmoid => within(0.01, 0.99).map(|value| (value / (1.0 - value)).ln()),
        Activation::Mish | Activation::HardSwish { .. } | Activation::Silu => {
            let (mut low, mut high) = (0.0, 16.0 * within(0.0, f32::INFINITY)?);
            for _ in 0..48 {
                let middle = f64::midpoint(low, high);
                *(if activation.apply(middle) < value { &mut low } else { &mut high }) = middle;
            }
            Some(low)
        }
    }
}

/// Solves the normal equations by Cholesky's method. A slight ridge keeps at zero what the input
/// leaves open, as equal colour channels do.
fn least_squares(columns: &[Vec<f64>], target: &[f64]) -> Vec<f64> {
    let mut lower: Vec<Vec<f64>> = Vec::new();
    let mut solution = Vec::new();
    for column in columns {
        let mut row = Vec::new();
        for (other, above) in columns.iter().zip(&lower) {
            row.push((dot(column, other) - dot(&row, above)) / above[row.len()]);
        }
        let diagonal =
            (dot(column, column) * (1.0 + 1e-8) - dot(&row, &row)).max(f64::MIN_POSITIVE).sqrt();
        solution.push((dot(column, target) - dot(&row, &solution)) / diagonal);
        row.push(diagonal);
        lower.push(row);
    }
    for (j, row) in lower.iter().enumerate().rev() {
        solution[j] /= row[j];
        let known = solution[j];
        solution[..j].iter_mut().zip(row).for_each(|(value, factor)| *value -= factor * known);
    }
    solution
}

/// Over the shorter of the two. Several sums side by side need not wait for each other.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<8>(), b[..len].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

impl fmt::Display for FilterFit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let map = self.map;
        let Some(most) = self.changed.first().filter(|_| self.is_clean()) else {
            return write!(
                f,
                "No other filter fits map {map}, which points to addressing or a race, not to the weights."
            );
        };
        let what = most.weight.map_or("the bias".to_owned(), |Index { n, c, y, x }| {
            format!("weight [{n}][{c}][{y}][{x}]")
        });
        write!(
            f,
            "Another filter fits map {map} cleanly: {what} acts as {}, not {}",
            number(most.applied),
            number(most.given)
        )?;
        match self.changed.len() - 1 {
            0 => f.write_str("."),
            more => write!(f, ", among {}.", counted(more + 1, "change")),
        }
    }
}
