//! Fits what a convolution's input was turned into: a line for each channel, or another border.

use std::collections::HashSet;

use rayon::prelude::*;

use super::least_squares::{beats_chance, least_squares};
use super::scaling::{Scaling, fit_error};
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::line::Line;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::kernel::terms::Inputs;
use crate::math::conv::Conv;
use crate::math::statistics::{dot, spread_sample};
use crate::math::tensor::{Element, Index, Tensor};

/// About how many products the outputs that are fitted may have.
const PRODUCTS: usize = 1 << 20;
/// With more channels than this, only one line for all is fitted.
const MOST_CHANNELS: usize = 128;
/// A fitted factor or offset that moves the outputs by less than this share is noise.
const NEGLIGIBLE: f64 = 2e-6;

/// What some outputs of a dump lack, and how each would move with the input.
pub(crate) struct InputFit<'a> {
    got: &'a Tensor,
    errors: Vec<f64>,
    /// For each input channel, a column of Σ x·w and one of Σ w over the taps inside the input.
    products: Vec<Vec<f64>>,
    weights: Vec<Vec<f64>>,
    /// Σ w over the taps in the border.
    border: Vec<f64>,
    /// Whether the input has enough levels to show a line for each channel.
    is_varied: bool,
    /// The relative error of each output.
    noise: f64,
    slack: f64,
}

struct Row {
    error: f64,
    first_channel: usize,
    by_channel: Vec<[f64; 2]>,
    border: f64,
}

impl<'a> InputFit<'a> {
    /// `None` for any layer but a convolution.
    pub(crate) fn new(
        kernel: &Hypothesis,
        inputs: Inputs,
        got: &'a Tensor,
        stored: Element,
    ) -> Option<Self> {
        let (conv, prediction) = (kernel.subject.conv()?, Prediction::lazy(kernel, inputs));
        let sample =
            spread_sample(got.shape(), (PRODUCTS / kernel.subject.terms()).clamp(256, 2048));
        let row = |&at: &Index| Row::new(&prediction, conv, at, got[at]);
        let mut rows: Vec<Row> = sample.par_iter().filter_map(row).collect();
        // All of a flat area says no more than one of its pixels.
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert((row.error.to_bits(), row.by_channel[0][0].to_bits())));
        let columns = |which: usize| -> Vec<Vec<f64>> {
            let part = |row: &Row, c: usize| {
                Some(row.by_channel.get(c.checked_sub(row.first_channel)?)?[which])
            };
            let column = |c| rows.iter().map(|row| part(row, c).unwrap_or(0.0)).collect();
            (0..conv.input().c).map(column).collect()
        };
        let values = inputs[0].values();
        let levels: HashSet<_> =
            values.iter().step_by((values.len() / 4096) | 1).map(|it| it.to_bits()).collect();
        Some(Self {
            is_varied: levels.len() >= (8 * conv.input().c).min(64),
            got,
            errors: rows.iter().map(|row| row.error).collect(),
            products: columns(0),
            weights: columns(1),
            border: rows.iter().map(|row| row.border).collect(),
            noise: stored.format().unit(),
            slack: kernel.slack,
        })
    }

    /// The constant that the border seems to hold, as a round number first.
    pub(crate) fn border_values(&self) -> Vec<f32> {
        let value = self.solve(std::slice::from_ref(&self.border)).map(|it| it[0] as f32);
        value.into_iter().flat_map(|value| [(value * 100.0).round() / 100.0, value]).collect()
    }

    /// The scalings that clearly bring the right output nearer to the dump.
    pub(crate) fn scalings(&self) -> Vec<Scaling> {
        let channels = self.products.len();
        let pooled = |columns: &[Vec<f64>]| -> Vec<Vec<f64>> {
            vec![(0..self.errors.len()).map(|row| columns.iter().map(|it| it[row]).sum()).collect()]
        };
        let mut ways = vec![(pooled(&self.products), pooled(&self.weights))];
        if self.is_varied && (2..=MOST_CHANNELS).contains(&channels) {
            ways.push((self.products.clone(), self.weights.clone()));
        }
        let mut scalings = Vec::new();
        for (products, weights) in ways {
            let count = products.len();
            for columns in [products.clone(), [products, weights].concat()] {
                let Some(found) = self.solve(&columns) else { continue };
                let line = |c: usize| Line {
                    factor: 1.0 + found[c % count],
                    offset: found.get(count + c % count).copied().unwrap_or(0.0),
                };
                let (lines, parameters) = ((0..channels).map(line).collect(), columns.len());
                scalings.push(Scaling { lines, errors: self.fit_errors(parameters), parameters });
            }
        }
        scalings
    }

    /// How many times each column makes up the errors, if that is more than chance.
    fn solve(&self, columns: &[Vec<f64>]) -> Option<Vec<f64>> {
        let mut found = least_squares(columns, &self.errors);
        let (mut left, before) = (self.errors.clone(), dot(&self.errors, &self.errors));
        for (column, times) in columns.iter().zip(&mut found) {
            if times.powi(2) * dot(column, column) < NEGLIGIBLE.powi(2) * before {
                *times = 0.0;
            }
            left.iter_mut().zip(column).for_each(|(error, value)| *error -= *times * value);
        }
        beats_chance([before, dot(&left, &left)], left.len(), columns.len()).then_some(found)
    }

    /// For each map, how far a fit of so many `parameters` may move an output.
    fn fit_errors(&self, parameters: usize) -> Vec<f64> {
        let share = (3.0 * (parameters as f64 / self.errors.len() as f64).sqrt()).min(1.0);
        let values =
            spread_sample(self.got.shape(), 1024).into_iter().map(|at| self.got[at].into());
        vec![fit_error(share * self.noise, values) + share * self.slack; self.got.shape().c]
    }
}

impl Row {
    fn new(prediction: &Prediction, conv: &Conv, at: Index, got: f32) -> Option<Self> {
        let (kernel, (_, factors)) = (prediction.hypothesis, prediction.factors(at, got)?);
        let (filter, casts) = (kernel.subject.filter(), kernel.casts);
        let sum = factors.sum(casts).value + f64::from(kernel.early_bias(at.c));
        let first_channel = conv.channels_of(at.c).start;
        // For each tap that reads anything, whether that is a pixel.
        let is_inside = |tap: Index| {
            let (y, x) = kernel.tap_position(at, tap.y, tap.x)?;
            Some(kernel.border.source(conv.input(), at.n, first_channel, y, x).is_some())
        };
        let inside: Vec<_> = (0..filter.area()).map(|tap| is_inside(filter.index(tap))).collect();
        let (mut by_channel, mut border) = (vec![[0.0; 2]; filter.c], 0.0);
        for (sums, pairs) in by_channel.iter_mut().zip(factors.pairs.chunks(filter.area())) {
            for (&(x, w), is_inside) in pairs.iter().zip(&inside) {
                let weight = f64::from(casts.weights.apply(w));
                match is_inside {
                    Some(true) => {
                        *sums = [sums[0] + f64::from(casts.product(x, w)), sums[1] + weight]
                    }
                    Some(false) => border += weight,
                    None => {}
                }
            }
        }
        let error = kernel.total_behind(at.c, got)? - sum;
        error.is_finite().then_some(Self { error, first_channel, by_channel, border })
    }
}
