//! What is measured by objective part of a layer to zero: occlusion, the ranking of maps, and how far
//! a heat map can be trusted.

use std::ops::Range;

use super::explainer::Objective;
use super::{ExplainError, Explainer, HeatMap, Subject, Target};
use crate::base::progress::Progress;
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Index, Shape, Tensor};
use crate::source::resize;

/// The trust curve removes whole areas, of a grid with up to this many a side. Scattered pixels
/// would lower any score, as noise does.
const AREAS_A_SIDE: usize = 14;
const TRUST_STEPS: usize = 10;
const RANDOM_ORDERS: usize = 3;

/// The maps that matter most to a target, each with how far silencing it lowers the target.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// With no map silenced.
    pub score: f32,
    /// The largest fall first.
    pub supporting: Vec<(usize, f32)>,
    /// The largest rise first. Their falls are negative.
    pub opposing: Vec<(usize, f32)>,
}

/// A target's value as more and more of the input is removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    /// Of the input, from 0 to 1.
    pub shares: Vec<f32>,
    /// With a heat map's hottest areas removed first. For a good one it falls sooner than `random`.
    pub hottest: Vec<f32>,
    /// The mean over a few seeded orders.
    pub random: Vec<f32>,
}

impl Explainer {
    /// At each pixel, the mean fall of the target over the patches that hide it. Patches lie half
    /// their size apart, and those at the end are cut off. Also gives that distance.
    pub(super) fn occlude(
        &mut self,
        objective: &Objective,
        layer: usize,
        patch: Option<[usize; 2]>,
        scores: &[f32],
        progress: &Progress,
    ) -> Result<(Tensor, [usize; 2]), ExplainError> {
        let (grid, layer) = (objective.forward.grid(layer), objective.forward.node(layer));
        let stored = objective.forward.graph.shape(layer);
        let shape = grid.map_or(stored, Op::output);
        let patch @ [height, width] =
            patch.unwrap_or([shape.h, shape.w].map(|len| len.div_ceil(7)));
        if !(1..=shape.h).contains(&height) || !(1..=shape.w).contains(&width) {
            return Err(ExplainError::Patch { patch, shape });
        }
        let strides = patch.map(|size| size.div_ceil(2));
        let rows = patches(shape.h, height, strides[0]);
        let columns = patches(shape.w, width, strides[1]);
        let hidden =
            |n: usize| (rows[n / columns.len()].clone(), columns[n % columns.len()].clone());
        // A mask is over the layer as it is stored, where a grid's pixels lie in another order.
        let places = grid.map(places_on_grid);
        let one_mask = if grid.is_some() { stored } else { Shape { n: 1, c: 1, ..stored } };
        let is_kept = |number: usize, at: Index| {
            let place = places.as_ref().map_or(Some(at), |places| places[stored.offset(at)]);
            let (rows, columns) = hidden(number);
            f32::from(!place.is_some_and(|at| rows.contains(&at.y) && columns.contains(&at.x)))
        };
        let count = rows.len() * columns.len();
        let outcomes = self.masked_scores(objective, layer, one_mask, count, is_kept, progress)?;

        let covering = |all: &[Range<usize>], len: usize| -> Vec<usize> {
            (0..len).map(|at| all.iter().filter(|patch| patch.contains(&at)).count()).collect()
        };
        let (over_row, over_column) = (covering(&rows, shape.h), covering(&columns, shape.w));
        let mut falls = Tensor::filled(Shape { n: scores.len(), c: 1, ..shape }, 0.0);
        for (number, outcome) in outcomes.iter().enumerate() {
            let (rows, columns) = hidden(number);
            for at in Shape::new(scores.len(), 1, rows.len(), columns.len()).indices() {
                let at = Index { y: rows.start + at.y, x: columns.start + at.x, ..at };
                falls[at] +=
                    (scores[at.n] - outcome[at.n]) / (over_row[at.y] * over_column[at.x]) as f32;
            }
        }
        Ok((falls, strides))
    }

    /// Up to `count` maps of `layer` on each side. The gradient picks twice as many, and each of
    /// those is then silenced, since a first-order estimate can have the wrong sign.
    pub fn rank_maps(
        &mut self,
        subject: Subject,
        target: Target,
        layer: usize,
        image: usize,
        count: usize,
        progress: &Progress,
    ) -> Result<Ranking, ExplainError> {
        let objective = self.prepare(subject, target, &[layer])?;
        let (estimates, scores) = self.estimates(&objective, layer, image, progress)?;
        let mut maps = by_evidence(&estimates);
        let picked = count.saturating_mul(2).max(1);
        if maps.len() / 2 > picked {
            maps.drain(picked..maps.len() - picked);
        }

        let (layer, one_mask) =
            (objective.forward.node(layer), Shape::new(1, estimates.len(), 1, 1));
        let is_kept = |number: usize, at: Index| f32::from(at.c != maps[number]);
        let outcomes =
            self.masked_scores(&objective, layer, one_mask, maps.len(), is_kept, progress)?;
        let image = image.min(scores.len() - 1);
        let (score, silenced) = (scores[image], outcomes.iter().map(|outcome| outcome[image]));
        let mut falls: Vec<_> = maps.into_iter().zip(silenced.map(|lower| score - lower)).collect();
        falls.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        // A batch may add in another order, so the last bits of a score say nothing.
        let noise = 1e-5 * score.abs();
        let side = |sign: f32| {
            falls.iter().copied().filter(|(_, fall)| sign * fall > noise).take(count).collect()
        };
        Ok(Ranking { score, supporting: side(1.0), opposing: side(-1.0) })
    }

    /// A removed area of the model's input is zero, which is the mean colour of a normalised picture.
    pub fn trust(
        &mut self,
        subject: Subject,
        target: Target,
        heat: &HeatMap,
        image: usize,
        progress: &Progress,
    ) -> Result<Trust, ExplainError> {
        let objective = self.prepare(subject, target, &[])?;
        let input = objective.forward.node(0);
        let shape = objective.forward.graph.shape(input);
        let [rows, columns] = [shape.h, shape.w].map(|len| len.min(AREAS_A_SIDE));
        let (warmth, areas) = (resize(&heat.values, rows, columns).into_values(), rows * columns);

        // For each order, the turn at which each area goes. Chance settles ties in the heat map.
        let mut rng = fastrand::Rng::with_seed(0);
        let turns: [Vec<usize>; 1 + RANDOM_ORDERS] = std::array::from_fn(|number| {
            let mut order: Vec<_> = (0..areas).collect();
            rng.shuffle(&mut order);
            if number == 0 {
                order.sort_by(|&a, &b| warmth[b].total_cmp(&warmth[a]));
            }
            let mut turns = vec![0; areas];
            order.into_iter().enumerate().for_each(|(turn, area)| turns[area] = turn);
            turns
        });
        // Every order starts and ends with the same picture, so those two run once.
        let mut runs = vec![(0, 0), (0, TRUST_STEPS)];
        runs.extend(
            (0..turns.len()).flat_map(|order| (1..TRUST_STEPS).map(move |step| (order, step))),
        );
        let removed = |step: usize| (step * areas + TRUST_STEPS / 2) / TRUST_STEPS;
        let is_kept = |number: usize, at: Index| {
            let (order, step) = runs[number];
            let area = at.y * rows / shape.h * columns + at.x * columns / shape.w;
            f32::from(turns[order][area] >= removed(step))
        };
        let one_mask = Shape { n: 1, c: 1, ..shape };
        let outcomes =
            self.masked_scores(&objective, input, one_mask, runs.len(), is_kept, progress)?;

        let score = |order: usize, step: usize| {
            let run = (if step.is_multiple_of(TRUST_STEPS) { 0 } else { order }, step);
            let scores = &outcomes[runs.iter().position(|other| *other == run).expect("it ran")];
            scores[image.min(scores.len() - 1)]
        };
        let mean = |step| {
            (1..turns.len()).map(|order| score(order, step)).sum::<f32>() / RANDOM_ORDERS as f32
        };
        let steps = || 0..=TRUST_STEPS;
        Ok(Trust {
            shares: steps().map(|step| removed(step) as f32 / areas as f32).collect(),
            hottest: steps().map(|step| score(0, step)).collect(),
            random: steps().map(mean).collect(),
        })
    }
}

/// Maps, from the one with the largest contribution to the one with the lowest.
pub fn by_evidence(contributions: &[f32]) -> Vec<usize> {
    let mut maps: Vec<_> = (0..contributions.len()).collect();
    maps.sort_by(|&a, &b| contributions[b].total_cmp(&contributions[a]));
    maps
}

fn patches(len: usize, size: usize, stride: usize) -> Vec<Range<usize>> {
    let starts = (0..=(len - size).div_ceil(stride)).map(|i| i * stride);
    starts.map(|start| start..len.min(start + size)).collect()
}

/// For each stored element, where `grid` puts it. A class token has no place.
fn places_on_grid(grid: &Op) -> Vec<Option<Index>> {
    let mut places = vec![None; grid.input().count()];
    for at in grid.output().indices() {
        reference::op_at(grid, at, |source| {
            places[grid.input().offset(source)] = Some(at);
            0.0
        });
    }
    places
}
