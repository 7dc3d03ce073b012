//! Whether a prediction that fits a dump could do so by chance. Evidence is counted in bits: each
//! halves the odds of an accident.

use std::collections::HashSet;

use super::audit::Audit;
use crate::diagnose::rounding::bounds::Grade;
use crate::math::tensor::{Element, FloatFormat, Tensor, distance};

/// The right answer is tried under a few readings, and so are each of hundreds of mistakes.
const TO_PASS: f32 = 8.0;
const TO_NAME: f32 = 20.0;
/// No one value is enough to name a fault.
const MOST_OF_A_VALUE: f32 = 15.0;
/// In fewer outputs, different mistakes come to exactly the same sums.
const FEWEST_OUTPUTS: usize = 8;
/// In fewer, a small fault often stays within what 16-bit sums allow.
const FEWEST_ROUNDED: usize = 24;

/// Whether `got` varies enough, and as `audit` predicts, to show that it is read rightly.
pub(crate) fn shows_the_reading(got: &Tensor, audit: &Audit) -> bool {
    reaches(TO_PASS, variation(got, audit, HashSet::new()))
}

/// Whether both the dump, and its differences from `reference`, bear out the mistake of `audit`.
/// `fill` proves nothing, since it is read from the dump.
pub(crate) fn names_a_fault(got: &Tensor, fill: f32, audit: &Audit, reference: &Audit) -> bool {
    let (count, given) = (got.values().len(), || HashSet::from([fill.to_bits()]));
    let mended = (0..count).filter(|&i| {
        let (before, after) = (reference.elements[i], audit.elements[i]);
        let is_mended = (before.grade > after.grade && before.grade >= Grade::HalfSums)
            || (before.is_inexact && !after.is_inexact);
        // A move's gaps take any zero or NaN, so only what it moves speaks for it.
        let kernel = &audit.hypothesis;
        is_mended && (kernel.moved.is_none() || kernel.origin(got.shape().index(i)).is_some())
    });
    // Where they lie says more, the fewer they are.
    let place = 1.0 + (count as f32 / mended.clone().count() as f32).log2();
    let mut seen = given();
    let differences = mended.map(|i| {
        let (got, predicted) = (got.values()[i], audit.predicted.values()[i]);
        if audit.hypothesis.overflows && got.is_infinite() {
            return TO_NAME;
        }
        let is_new = seen.insert(got.to_bits());
        place + if is_new { digits(got, got.abs(), distance(got, predicted)) } else { 0.0 }
    });
    // Behind an activation with a ceiling, an overflow could stand for any value at its bounds.
    let has_ceiling = audit.hypothesis.activation.apply(1e30) < FloatFormat::F16.max();
    let is_past_f16 = |value: &f32| {
        (value.is_nan() && !has_ceiling) || f64::from(value.abs()) >= FloatFormat::F16.max()
    };
    count >= FEWEST_OUTPUTS
        && (!audit.hypothesis.overflows || got.values().iter().any(is_past_f16))
        && !rests_on_few_sums(audit)
        && reaches(TO_NAME, variation(got, audit, given()))
        && reaches(TO_NAME, differences)
}

/// Whether only 16-bit sums, or casts coarser than a 16-bit dump's own type, excuse `audit`, in too
/// few outputs to tell them from a fault.
pub(crate) fn rests_on_few_sums(audit: &Audit) -> bool {
    let arithmetic = audit.arithmetic();
    let is_coarse = arithmetic.stored != Element::F32
        && arithmetic.operands().unit() > arithmetic.stored.format().unit();
    (audit.worst == Grade::HalfSums || is_coarse) && audit.elements.len() < FEWEST_ROUNDED
}

/// Whether each map has only a few different values. All of a flat area rounds alike, so rounding
/// has the look of a fault there, and a fault that of rounding.
pub(crate) fn is_flat(got: &Tensor) -> bool {
    let area = got.shape().area();
    got.values().chunks(area).all(|map| {
        let mut seen = HashSet::new();
        map.iter().all(|value| {
            seen.insert(value.to_bits());
            seen.len() < FEWEST_ROUNDED.min(area / 4)
        })
    })
}

/// Whether what passes for rounding is as large as the values themselves.
pub(crate) fn drowns_in_rounding(got: &Tensor, audit: &Audit) -> bool {
    let pairs = got.values().iter().zip(audit.predicted.values());
    let pairs = pairs.filter(|(got, predicted)| (*got - *predicted).is_finite());
    let (error, size) = pairs.fold((0.0, 0.0), |(error, size), (got, predicted)| {
        (error + f64::from(got - predicted).abs(), size + f64::from(predicted.abs()))
    });
    (audit.worst > Grade::Exact || audit.hypothesis.slack > 0.0) && error > size / 4.0
}

/// The bits of each change from one element to the next that the prediction follows: for where it
/// is, and for the value, unless that was `seen` before.
fn variation(got: &Tensor, audit: &Audit, mut seen: HashSet<u32>) -> impl Iterator<Item = f32> {
    let (mut last, mut last_miss, mut run) = (0.0, 0.0_f32, 0_usize);
    got.values().iter().zip(audit.predicted.values()).filter_map(move |(&got, &predicted)| {
        let (step, miss) = (distance(got, last), distance(got, predicted));
        let is_followed = step > 4.0 * miss.max(last_miss);
        let place = 1.0 + ((run + 1) as f32).log2();
        (last, last_miss, run) = (got, miss, if step > 0.0 { 0 } else { run + 1 });
        is_followed
            .then(|| place + if seen.insert(got.to_bits()) { digits(got, step, miss) } else { 0.0 })
    })
}

/// The bits of `value`, a `step` from what was to be expected anyway, that are right despite a `miss`.
fn digits(value: f32, step: f32, miss: f32) -> f32 {
    if !value.is_normal() {
        return 0.0;
    }
    // Round numbers, and those of a narrow type, have few to be right about.
    let held = 24 - (value.to_bits() | 1 << 23).trailing_zeros();
    (step.min(value.abs()) / miss).log2().min(held as f32).clamp(0.0, MOST_OF_A_VALUE)
}

fn reaches(wanted: f32, mut bits: impl Iterator<Item = f32>) -> bool {
    let mut sum = 0.0;
    bits.any(|bits| {
        sum += bits;
        sum >= wanted
    })
}
