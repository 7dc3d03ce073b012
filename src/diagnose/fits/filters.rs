//! Fits the filters that would explain a dump.

use std::collections::HashSet;
use std::fmt;

use rayon::prelude::*;

use super::least_squares::least_squares;
use super::scaling::fit_error;
use crate::base::wording::counted;
use crate::diagnose::errors::Errors;
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::kernel::terms::Inputs;
use crate::diagnose::numbers::number;
use crate::math::conv::Conv;
use crate::math::statistics::{dot, peak};
use crate::math::tensor::{Element, Index, Shape, Tensor};

/// The most weights in a filter that is fitted: the work grows with their cube.
const MAX_TERMS: usize = 1200;
/// About how many products all maps' fits may cost.
const PRODUCTS: usize = 1 << 28;
/// The same, once a clean fit has made it worth trying for a name.
const PRODUCTS_TO_NAME: usize = 1 << 33;
/// How many more wrong outputs than changed weights it takes to show that those weights were applied.
const SPARE_OUTPUTS: usize = 8;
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
    /// All weights in (c, ky, kx) order, and then the bias.
    applied: Vec<f32>,
    /// How many different wrong values it was fitted to.
    support: usize,
}

/// The layer that a dump was really computed with. It displays as what the kernel does.
#[derive(Clone, Debug, PartialEq)]
pub struct OtherFilters {
    pub conv: Conv,
    /// Of the maps whose filters differ.
    pub fits: Vec<FilterFit>,
    /// For each map, how far the fit's own error may move an output.
    pub(crate) errors: Vec<f64>,
}

impl OtherFilters {
    /// For a kernel that has them, with nothing fitted.
    pub fn new(right: &Conv, weights: Tensor) -> Self {
        let (given, filter) = (right.weights(), Shape { n: 1, ..weights.shape() });
        let fit = |map: usize| {
            let own = filter.indices().map(|at| Index { n: map, ..at });
            let change = |at| Change { weight: Some(at), given: given[at], applied: weights[at] };
            let changed: Vec<_> = own.filter(|&at| given[at] != weights[at]).map(change).collect();
            FilterFit { map, residual: 0.0, changed, applied: Vec::new(), support: 0 }
        };
        let fits = (0..given.shape().n).map(fit).filter(|fit| !fit.changed.is_empty()).collect();
        Self { conv: right.with_weights(weights), fits, errors: Vec::new() }
    }

    pub(crate) fn changes_a_bias(&self) -> bool {
        self.fits.iter().flat_map(|fit| &fit.changed).any(|change| change.weight.is_none())
    }

    /// `None` unless the worst map fits cleanly, and all wrong maps can be fitted in good time.
    pub(crate) fn fit(
        right: &Hypothesis,
        inputs: Inputs,
        got: &Tensor,
        errors: &Errors,
        stored: Element,
    ) -> Option<Self> {
        let (conv, maps) = maps_to_fit(right, errors)?;
        let terms = right.subject.terms();
        let fit = |&o: &usize| fit_map(right, conv, inputs, got, errors, o);
        if maps.len() * terms.pow(3) > PRODUCTS_TO_NAME || !fit(maps.first()?)?.is_clean() {
            return None;
        }
        let mut fits: Vec<_> = maps.par_iter().filter_map(fit).collect();
        // A map that only rounds keeps its filter.
        fits.retain(|fit| fit.residual < 0.5 && fit.support >= fit.changed.len() + SPARE_OUTPUTS);

        let mut weights = Tensor::clone(conv.weights());
        let mut bias = conv.bias().values().to_vec();
        let mut fit_errors = vec![0.0; bias.len()];
        for &FilterFit { map, ref applied, .. } in &fits {
            weights.values_mut()[map * terms..][..terms].copy_from_slice(&applied[..terms]);
            bias[map] = applied[terms];
            let values = (0..got.shape().n).flat_map(|n| got.plane(n, map));
            fit_errors[map] = fit_error(stored.format().unit(), values.map(|&value| value.into()))
                + 3.0 * right.slack;
        }
        // The same weights with no bias are a listed fault, whatever kept it from being named.
        let changes = || fits.iter().flat_map(|fit| &fit.changed);
        let lacks_only_the_bias = changes().all(|change| change.weight.is_none())
            && peak(bias.iter().copied()) <= 0.05 * peak(conv.bias().values().iter().copied());
        let is_other = changes().next().is_some() && !lacks_only_the_bias;
        let conv = conv.with_weights(weights).with_bias(bias).ok()?;
        is_other.then_some(Self { conv, fits, errors: fit_errors })
    }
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
pub(crate) fn fit_filters(
    right: &Hypothesis,
    inputs: Inputs,
    got: &Tensor,
    errors: &Errors,
) -> Vec<FilterFit> {
    let Some((conv, mut maps)) = maps_to_fit(right, errors) else { return vec![] };
    maps.truncate((PRODUCTS / right.subject.terms().pow(3)).clamp(2, 16));
    maps.into_par_iter().filter_map(|o| fit_map(right, conv, inputs, got, errors, o)).collect()
}

/// The maps that have errors, the worst first, if the layer's filters are small enough to fit.
fn maps_to_fit<'a>(right: &'a Hypothesis, errors: &Errors) -> Option<(&'a Conv, Vec<usize>)> {
    let conv = right.subject.conv().filter(|_| right.subject.terms() <= MAX_TERMS)?;
    let mut maps: Vec<usize> =
        (0..errors.shape.c).filter(|&o| errors.by_channel[o].wrong > 0).collect();
    maps.sort_by(|&a, &b| errors.by_channel[b].error.total_cmp(&errors.by_channel[a].error));
    Some((conv, maps))
}

fn fit_map(
    right: &Hypothesis,
    conv: &Conv,
    inputs: Inputs,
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
    let (unknowns, prediction) = (given.len(), Prediction::lazy(right, inputs));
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
        let (total, (_, factors)) = (right.total_behind(o, got[at])?, prediction.factors(at, 0.0)?);
        let sum = total - f64::from(factors.residual);
        let read = |&(input, _): &(f32, f32)| f64::from(right.casts.input.apply(input));
        let mut row: Vec<f64> = factors.pairs.iter().map(read).collect();
        row.push(1.0);
        row.push(sum - row.iter().zip(&given).map(|(x, &w)| x * f64::from(w)).sum::<f64>());
        row.iter().all(|value| value.is_finite()).then_some(row)
    });
    // All of a flat area says no more than one of its pixels.
    let mut seen = HashSet::new();
    let distinct =
        rows.filter(|row| seen.insert(row[unknowns].to_bits() ^ dot(row, row).to_bits()));
    let rows: Vec<_> = distinct.take(wanted).collect();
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
    let applied = given.iter().zip(&change).map(|(&w, change)| (f64::from(w) + change) as f32);
    let support =
        wrong.iter().take(4 * wanted).map(|&at| got[at].to_bits()).collect::<HashSet<_>>().len();
    let fit = FilterFit { map: o, residual, changed, applied: applied.collect(), support };
    residual.is_finite().then_some(fit)
}

impl fmt::Display for FilterFit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let map = self.map;
        let Some(most) = self.changed.first().filter(|_| self.is_clean()) else {
            return write!(f, "Nor does any other filter fit map {map}.");
        };
        write!(f, "Another filter fits map {map} cleanly: {most}")?;
        match self.changed.len() {
            1 => f.write_str("."),
            count => write!(f, ", among {}.", counted(count, "change")),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.weight {
            Some(Index { n, c, y, x }) => write!(f, "weight [{n}][{c}][{y}][{x}]")?,
            None => f.write_str("the bias")?,
        }
        write!(f, " acts as {}, not {}", number(self.applied), number(self.given))
    }
}

impl fmt::Display for OtherFilters {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 3;
        let changes = self.fits.iter().flat_map(|fit| &fit.changed);
        let mut shown: Vec<_> = changes.clone().take(SHOWN).map(Change::to_string).collect();
        let more = changes.count() - shown.len();
        shown.extend((more > 0).then(|| format!("and {more} more")));
        match &self.fits[..] {
            [fit] => write!(f, "applies another filter in map {}", fit.map)?,
            fits => write!(f, "applies other filters in {} maps", fits.len())?,
        }
        write!(f, " ({})", shown.join("; "))
    }
}
