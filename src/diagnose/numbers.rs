//! Small sums over lists of numbers, and numbers in sentences.

use crate::math::tensor::is_unwritten;

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {}", noun_for(count, noun))
}

pub(crate) fn noun_for(count: usize, noun: &str) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}

/// Five significant digits.
pub(super) fn number(value: f32) -> String {
    if is_unwritten(value) {
        return "never written".into();
    }
    let short: f32 = format!("{value:.4e}").parse().unwrap_or(value);
    if short.is_normal() && !(1e-4..1e6).contains(&short.abs()) {
        format!("{short:e}")
    } else {
        short.to_string()
    }
}

/// Such as "a, b or c".
pub fn either(items: impl IntoIterator<Item = impl ToString>) -> String {
    match &items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>()[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        few => few.concat(),
    }
}

/// The median size of the values that are not zero, or next to nothing.
pub(super) fn typical_size<'a>(values: impl IntoIterator<Item = &'a f32>) -> f32 {
    let sizes = values.into_iter().filter(|value| value.is_normal()).map(|value| value.abs());
    median(sizes.collect()).unwrap_or(f32::MIN_POSITIVE)
}

pub(super) fn median(mut values: Vec<f32>) -> Option<f32> {
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Over the shorter of the two. Several sums side by side need not wait for each other.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<8>(), b[..len].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
}
