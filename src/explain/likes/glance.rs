//! A layer at a glance: its three main components as one picture, and its maps in order of likeness.

use std::sync::Arc;

use rayon::prelude::*;

use crate::compute::engine::Value;
use crate::compute::gpu::{Gpu, GpuError};
use crate::math::tensor::{Index, Rgb8, Shape, Tensor};

/// Larger maps are read at every second, third, … row and column.
const MOST_VALUES: usize = 1 << 22;
/// The covariance takes at most about this many products, from evenly spread pixels.
const MOST_PRODUCTS: usize = 1 << 28;
/// On video, the share that each frame has in the statistics.
const FRESHNESS: f32 = 0.1;
/// Turns of the power method: for a still, and for each frame of a video, where more would let two
/// components of nearly one size swap colours at once.
const TURNS: [usize; 2] = [300, 2];
/// Black and full colour are this many deviations from the mean.
const DEVIATIONS: f32 = 2.0;

pub struct Glance {
    /// The first component is red, the second green and the third blue.
    pub picture: Arc<Rgb8>,
    /// Each one's share of the variance.
    pub shares: [f32; 3],
    /// Each one's weight for every map, of length 1. All zero if the layer has no more components.
    pub components: [Vec<f32>; 3],
    /// Neighbours are maps that correlate.
    pub order: Vec<usize>,
    means: Vec<f32>,
    covariance: Vec<f32>,
}

impl Glance {
    pub const MOST_MAPS: usize = 4096;

    /// One image of `value`, small enough for [`Self::new`].
    pub fn read(value: &Value, image: usize, gpu: &Gpu) -> Result<Tensor, GpuError> {
        let whole = value.shape();
        let every = ((whole.c * whole.area()) as f32 / MOST_VALUES as f32).sqrt().ceil() as usize;
        let shape = Shape::new(1, whole.c, whole.h.div_ceil(every), whole.w.div_ceil(every));
        let mut maps = Tensor::filled(shape, 0.0);
        let take = |start: usize, run: &[f32]| {
            let Index { n, c, y, .. } = whole.index(start);
            let rows = (y..).zip(run.chunks(whole.w));
            for (y, row) in rows.filter(|(y, _)| n == image && y.is_multiple_of(every)) {
                let kept = maps.plane_mut(0, c)[y / every * shape.w..].iter_mut();
                kept.zip(row.iter().step_by(every)).for_each(|(kept, &value)| *kept = value);
            }
            Ok::<_, GpuError>(())
        };
        gpu.scoped(|| value.read_runs(gpu, take))?;
        Ok(maps)
    }

    /// Of one image's maps, in which NaN and infinity count as zero. After the `earlier` frame of a
    /// video, the colours glide and the order stays.
    pub fn new(maps: Tensor, earlier: Option<&Self>) -> Self {
        let maps = maps.map(|value| if value.is_finite() { value } else { 0.0 });
        let count = maps.shape().c;
        let (mut means, mut covariance) = moments(&maps);
        let earlier = earlier.filter(|it| it.means.len() == count && it.shares[0] > 0.0);
        if let Some(earlier) = earlier {
            let old = earlier.means.iter().chain(&earlier.covariance);
            for (new, old) in means.iter_mut().chain(&mut covariance).zip(old) {
                *new = old + FRESHNESS * (*new - old);
            }
        }
        let total: f32 = covariance.iter().step_by(count + 1).sum();
        let (mut components, mut variances) = ([const { Vec::new() }; 3], [0.0; 3]);
        for i in 0..3 {
            let start = earlier.filter(|it| it.shares[i] > 0.0).map(|it| &it.components[i][..]);
            (components[i], variances[i]) = component(&covariance, total, &components[..i], start);
        }
        let order = earlier.map_or_else(|| by_likeness(&covariance, count), |it| it.order.clone());
        let picture = Arc::new(colours(&maps, &means, &components, variances));
        let shares = variances.map(|variance| if variance > 0.0 { variance / total } else { 0.0 });
        Self { picture, shares, components, order, means, covariance }
    }
}

/// Each map's mean, and the covariance of every pair.
fn moments(maps: &Tensor) -> (Vec<f32>, Vec<f32>) {
    let shape = maps.shape();
    let samples = (MOST_PRODUCTS / shape.c.pow(2)).max(64).min(shape.area());
    let centre = |map: usize| {
        let plane = maps.plane(0, map);
        let taken = || (0..samples).map(|i| plane[i * plane.len() / samples]);
        let mean = (taken().map(f64::from).sum::<f64>() / samples as f64) as f32;
        (mean, taken().map(|value| value - mean).collect())
    };
    let (means, centred): (Vec<f32>, Vec<Vec<f32>>) = (0..shape.c).map(centre).unzip();
    let mut covariance = vec![0.0; shape.c.pow(2)];
    covariance.par_chunks_mut(shape.c).zip(&centred).for_each(|(row, own)| {
        for (cell, other) in row.iter_mut().zip(&centred) {
            *cell = dot(own, other) / samples as f32;
        }
    });
    (means, covariance)
}

/// The direction of most variance at right angles to those `before`, with that variance. Its sign
/// is that of `start`, or else the one that makes its largest weight positive.
fn component(
    covariance: &[f32],
    total: f32,
    before: &[Vec<f32>],
    start: Option<&[f32]>,
) -> (Vec<f32>, f32) {
    let count = covariance.len().isqrt();
    let random = || Tensor::random(Shape::new(1, count, 1, 1), before.len() as u64).into_values();
    let across = |mut vector: Vec<f32>| {
        for other in before {
            let overlap = dot(&vector, other);
            vector.iter_mut().zip(other).for_each(|(own, other)| *own -= overlap * other);
        }
        vector
    };
    let (mut direction, mut share) = (across(start.map_or_else(random, Vec::from)), 0.0);
    for _ in 0..TURNS[usize::from(start.is_some())] {
        let rows = covariance.par_chunks(count).with_min_len(128);
        let next = across(rows.map(|row| dot(row, &direction) / total).collect());
        share = dot(&next, &next).sqrt();
        // What is left is rounding.
        if share.is_nan() || share < 1e-6 {
            return (vec![0.0; count], 0.0);
        }
        let next: Vec<_> = next.into_iter().map(|weight| weight / share).collect();
        let moved: f32 = next.iter().zip(&direction).map(|(a, b)| (a - b).powi(2)).sum();
        direction = next;
        if moved < 1e-11 {
            break;
        }
    }
    let largest = direction.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
    if start.is_none() && largest < Some(0.0) {
        direction.iter_mut().for_each(|weight| *weight = -*weight);
    }
    (direction, share * total)
}

fn colours(maps: &Tensor, means: &[f32], components: &[Vec<f32>; 3], variances: [f32; 3]) -> Rgb8 {
    let shape = maps.shape();
    let mut planes = Tensor::filled(Shape { c: 3, ..shape }, 0.5);
    for (i, component) in components.iter().enumerate().filter(|(i, _)| variances[*i] > 0.0) {
        let scale = 0.5 / (DEVIATIONS * variances[i].sqrt());
        for (map, (weight, mean)) in component.iter().zip(means).enumerate() {
            let pixels = planes.plane_mut(0, i).iter_mut().zip(maps.plane(0, map));
            pixels.for_each(|(sum, value)| *sum += scale * weight * (value - mean));
        }
    }
    Rgb8::of(&planes, 0)
}

/// Joins the maps into one chain, the pairs that correlate most first. Flat maps come last.
fn by_likeness(covariance: &[f32], count: usize) -> Vec<usize> {
    let deviation = |map: usize| covariance[map * count + map].sqrt();
    let (lively, flat): (Vec<_>, Vec<_>) = (0..count).partition(|&map| deviation(map) > 0.0);
    let mut pairs = Vec::new();
    for (i, &a) in lively.iter().enumerate() {
        let correlation = |b: usize| covariance[a * count + b] / deviation(a) / deviation(b);
        pairs.extend(lively[..i].iter().map(|&b| (correlation(b), a as u32, b as u32)));
    }
    pairs.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let mut neighbours = vec![Vec::new(); count];
    let mut other_end: Vec<_> = (0..count).collect();
    for (a, b) in pairs.into_iter().map(|(_, a, b)| (a as usize, b as usize)) {
        if neighbours[a].len() < 2 && neighbours[b].len() < 2 && other_end[a] != b {
            let (first, last) = (other_end[a], other_end[b]);
            (other_end[first], other_end[last]) = (last, first);
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
    }
    let mut order = Vec::with_capacity(count);
    let mut next = lively.into_iter().find(|&map| neighbours[map].len() < 2);
    while let Some(map) = next {
        next = neighbours[map].iter().copied().find(|other| order.last() != Some(other));
        order.push(map);
    }
    order.extend(flat);
    order
}

/// In eight running sums, which the compiler can keep in one vector.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
