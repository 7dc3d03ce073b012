//! Small sums over lists of numbers, and samples of a tensor.

use crate::math::tensor::{Index, Shape};

pub(crate) fn are_whole(values: &[f32]) -> bool {
    values.iter().all(|value| value.fract() == 0.0)
}

/// The largest finite size.
pub(crate) fn peak(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().filter(|it| it.is_finite()).fold(0.0, |peak, value| peak.max(value.abs()))
}

pub(crate) fn rms(values: impl IntoIterator<Item = f64>) -> f64 {
    let (squares, count) = values.into_iter().fold((0.0, 0), |(sum, n), v| (sum + v * v, n + 1));
    (squares / f64::from(count.max(1))).sqrt()
}

/// The median size of the values that are not zero, or next to nothing.
pub(crate) fn typical_size<'a>(values: impl IntoIterator<Item = &'a f32>) -> f32 {
    let sizes = values.into_iter().filter(|value| value.is_normal()).map(|value| value.abs());
    median(sizes.collect()).unwrap_or(f32::MIN_POSITIVE)
}

pub(crate) fn median(mut values: Vec<f32>) -> Option<f32> {
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Over the shorter of the two. Several sums side by side need not wait for each other.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<8>(), b[..len].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}

/// Pearson's. It is zero if either list is constant.
pub(crate) fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let [a, b] = [a, b].map(|values| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        Vec::from_iter(values.iter().map(|value| value - mean))
    });
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt().max(f64::MIN_POSITIVE)
}

/// The dot product of two lists of values, without the terms that are not finite.
pub(crate) fn inner(a: &[f32], b: &[f32]) -> f64 {
    let product = |a: f32, b: f32| Some(f64::from(a) * f64::from(b)).filter(|it| it.is_finite());
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
            *sum += product(a, b).unwrap_or(0.0);
        }
    }
    sums.iter().sum()
}

/// One element from each of `size` equal stretches, so that no map of a few is missed.
pub(crate) fn spread_sample(shape: Shape, size: usize) -> Vec<Index> {
    if shape.count() <= size {
        return shape.indices().collect();
    }
    let mut rng = fastrand::Rng::with_seed(0);
    let start = |stretch: usize| stretch * shape.count() / size;
    (0..size).map(|stretch| shape.index(rng.usize(start(stretch)..start(stretch + 1)))).collect()
}
