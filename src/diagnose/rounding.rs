//! How far rounding can move an output.

use std::collections::HashSet;

use super::dump::Element;
use super::errors::distance;
use super::hypothesis::{Hypothesis, terms};
use super::sums::Sum;
use crate::conv::Activation;
use crate::op::Op;
use crate::tensor::{Precision, Tensor};

/// The largest relative error of one rounding to f16, and to bf16.
const F16_UNIT: f64 = 1.0 / 2048.0;
const BF16_UNIT: f64 = 1.0 / 256.0;
/// The relative error of an activation worked out in f32.
const F32_ACTIVATION: f64 = 2e-6;
/// The error that few f32 sums pass, as a share of their magnitude.
const F32_USUAL: f64 = 3e-7;
/// Past this, what leaks into a sum could pass for any value of an activation with a ceiling.
const MOST_LEAK: f64 = 100.0;
const F16_MAX: f64 = 65504.0;
/// GPUs may flush anything below this to zero.
const F16_MIN_NORMAL: f64 = 1.0 / 16384.0;

/// The least rounding that takes a prediction to the dump's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    /// f32 arithmetic.
    Exact,
    /// The nearest value that the dump's type holds.
    Stored,
    /// One close to it, after truncation, or a rounding of the bias or of the finished sum.
    Adjacent,
    /// 16-bit operands or sums.
    Half,
    Wrong,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub grade: Grade,
    /// The square of the error as a share of what [`Grade::Half`] allows, storage aside.
    pub cost: f32,
    pub predicted: f32,
    /// Whether the error is more than f32 arithmetic and storage usually give. In a long sum that
    /// is far less than they can give, which is what the grade allows.
    pub blurred: bool,
}

impl Mark {
    fn new(grade: Grade, predicted: f64) -> Self {
        let cost = if grade == Grade::Wrong { 4.0 } else { 0.0 };
        let blurred = matches!(grade, Grade::Adjacent | Grade::Half);
        Self { grade, cost, predicted: predicted as f32, blurred }
    }

    /// An unwritten element holds the same `fill` as all the others.
    pub fn unwritten(fill: f32, got: f32) -> Self {
        Self::new(if distance(got, fill) == 0.0 { Grade::Exact } else { Grade::Wrong }, fill.into())
    }
}

/// What the rounding of one map depends on.
#[derive(Clone, Copy, Default)]
struct Filter {
    /// Σ|w|.
    weight: f64,
    /// The largest partial sum over a flat picture, as a share of Σ|w|.
    swing: f64,
}

pub(super) struct Rounding {
    terms: f64,
    filters: Vec<Filter>,
    typical_input: f64,
}

impl Rounding {
    pub fn new(op: &Op, input: &Tensor) -> Self {
        let filter = |weights: &[f32]| {
            let (mut weight, mut sum, mut peak) = (0.0, 0.0, 0.0);
            for w in weights.iter().filter(|w| w.is_finite()).map(|&w| f64::from(w)) {
                (weight, sum) = (weight + w.abs(), sum + w);
                peak = sum.abs().max(peak);
            }
            Filter { weight, swing: peak / weight.max(f64::MIN_POSITIVE) }
        };
        let filters = match op.conv() {
            Some(conv) => conv.weights().values().chunks(terms(op)).map(filter).collect(),
            None => vec![Filter::default(); op.output().c],
        };
        let some = input.values().iter().step_by((input.values().len() / 4096) | 1);
        let typical_input = typical_size(some).into();
        Self { terms: terms(op) as f64, filters, typical_input }
    }

    /// Grades `got`, from a dump stored as `stored`, against the `sum` predicted for map `o`.
    pub fn mark(
        &self,
        hypothesis: &Hypothesis,
        stored: Element,
        o: usize,
        sum: Sum,
        got: f32,
    ) -> Mark {
        let (predicted, seen) = (hypothesis.finish(o, sum), f64::from(got));
        let error = (seen - predicted).abs();
        if seen == predicted || (error <= F32_ACTIVATION * predicted.abs() && error.is_finite()) {
            return Mark::new(Grade::Exact, predicted);
        }
        let (activation, filter) = (hypothesis.activation, self.filters[o]);
        let (bias, late) =
            (f64::from(hypothesis.early_bias(o)), f64::from(hypothesis.late_bias(o)));
        let total = f64::from(sum.value) + bias;
        // A GPU's min and max may drop a NaN, which leaves a bound of the activation.
        let overflowed = || {
            let bound = |end: f64| stored.round((activation.apply(end) + late) as f32) == got;
            !got.is_finite() || bound(f64::INFINITY) || bound(f64::NEG_INFINITY)
        };
        if !total.is_finite() {
            return Mark::new(if overflowed() { Grade::Exact } else { Grade::Wrong }, predicted);
        }
        // Winograd and FFT kernels leak a little of their neighbours' rounding into dark pixels.
        let leak = 0.05 * filter.weight * self.typical_input;
        let leak = match activation {
            Activation::Relu6 | Activation::Clip { .. } | Activation::Sigmoid => {
                leak.min(MOST_LEAK)
            }
            _ => leak,
        };
        let magnitude = f64::from(sum.magnitude) + bias.abs() + leak;
        let scale = activation_scale(activation, total, predicted.abs() + late.abs());
        let reach = |spread: f64, slack: f64| {
            let (low, high) = range(activation, total, predicted - late, spread);
            ((low + late - slack) as f32, (high + late + slack) as f32)
        };
        let holds = |(low, high): (f32, f32)| stored.round(low) <= got && got <= stored.round(high);

        let drift = self.terms
            * (total.abs() * f64::from(f32::EPSILON) / 2.0 + f64::from(f32::MIN_POSITIVE));
        let (low, high) =
            reach(Precision::F32.tolerance() * magnitude + drift, F32_ACTIVATION * scale);
        let exact = low <= got && got <= high;
        if exact || holds((low, high)) {
            let usual = F32_USUAL * magnitude + drift / 8.0 + F32_ACTIVATION * scale;
            let blurred = f64::from((got - stored.round(predicted as f32)).abs()) > usual;
            return Mark {
                blurred,
                ..Mark::new(if exact { Grade::Exact } else { Grade::Stored }, predicted)
            };
        }
        let unit = if stored == Element::Bf16 { BF16_UNIT } else { F16_UNIT };
        let flushed = stored == Element::F16 && got == 0.0 && predicted.abs() < F16_MIN_NORMAL;
        let saturated = stored == Element::F16 && seen.abs() == F16_MAX && predicted / seen > 1.0;
        let adjacent = || reach(unit * (bias.abs() + total.abs()), 2.0 * unit * predicted.abs());
        let may_overflow = magnitude > F16_MAX && self.typical_input < F16_MAX;
        let spread = self.half_spread(stored, filter, total, magnitude);
        let slack = 4.0 * (F16_UNIT * scale).max(unit * predicted.abs());
        let grade = match () {
            () if flushed || saturated || (stored != Element::F32 && holds(adjacent())) => {
                Grade::Adjacent
            }
            () if holds(reach(spread, slack)) => Grade::Half,
            () if stored == Element::F16 && may_overflow && !got.is_finite() => Grade::Half,
            () => return Mark::new(Grade::Wrong, predicted),
        };
        Mark {
            cost: (error / (spread + slack)).powi(2).min(1.0) as f32,
            ..Mark::new(grade, predicted)
        }
    }

    /// How far 16-bit arithmetic can move a sum.
    fn half_spread(&self, stored: Element, filter: Filter, total: f64, magnitude: f64) -> f64 {
        if stored == Element::Bf16 {
            // Hardware multiplies bf16, but sums it in f32.
            return 2.0 * BF16_UNIT * magnitude;
        }
        // Each addition rounds a partial sum. The errors wander like a random walk, unless the
        // terms are alike, and then they add up.
        let partial = total.abs().max(filter.swing * magnitude);
        let alike = partial / magnitude.max(f64::MIN_POSITIVE);
        let additions = (2.5 * self.terms.sqrt() + 0.4 * self.terms * alike) * partial;
        let subnormals = filter.weight + self.terms * (1.0 + 2.0 * self.typical_input.min(F16_MAX));
        let floor =
            if stored == Element::F16 { F16_UNIT * F16_MIN_NORMAL * subnormals } else { 0.0 };
        F16_UNIT * (4.0 * magnitude + additions) + floor
    }
}

/// Whether 16-bit arithmetic would show in an output. It does not in a flat area, where an
/// activation saturates, or in small whole numbers.
pub(super) fn shows_rounding(predicted: f32, neighbour: f32) -> bool {
    let size = f64::from(predicted.abs());
    f64::from((predicted - neighbour).abs()) > 4.0 * F16_UNIT * size
        && f64::from((Element::F16.round(predicted) - predicted).abs()) > F16_UNIT / 16.0 * size
        && size > F16_MIN_NORMAL.min(f64::from(neighbour.abs()) / 256.0)
}

/// The type that `got` passed through: a file may hold f16 values widened to f32.
pub(super) fn storage(declared: Element, got: &[f32]) -> Element {
    let holds =
        |element: Element| got.iter().all(|&value| value.is_nan() || element.round(value) == value);
    // Zeros and small whole numbers fit any type, so bf16 has to show in many last bits.
    let uses_every_bit = || {
        let mut odd = HashSet::new();
        got.iter()
            .map(|value| value.to_bits())
            .any(|bits| bits >> 16 & 1 == 1 && odd.insert(bits) && odd.len() > 3)
    };
    match declared {
        Element::F32 if holds(Element::Bf16) && (uses_every_bit() || !holds(Element::F16)) => {
            Element::Bf16
        }
        Element::F32 if holds(Element::F16) && got.iter().any(|value| value.is_normal()) => {
            Element::F16
        }
        _ => declared,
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

/// The size of the numbers that are rounded inside an activation.
fn activation_scale(activation: Activation, sum: f64, result: f64) -> f64 {
    match activation {
        Activation::Sigmoid => result.max(0.25),
        Activation::Mish | Activation::Silu | Activation::HardSwish { .. } => {
            result.max(sum.abs().min(8.0))
        }
        _ => result,
    }
}

/// The least and most that an activation gives within `spread` of `sum`, where it is `value`.
fn range(activation: Activation, sum: f64, value: f64, spread: f64) -> (f64, f64) {
    let lowest_at = match activation {
        // Their slope stays under 1.1, and they are slow to work out.
        Activation::Mish | Activation::Silu if sum > -4.0 && spread < 1.0 => {
            return (value - 1.1 * spread, value + 1.1 * spread);
        }
        Activation::Mish => -1.1924,
        Activation::Silu => -1.2785,
        Activation::HardSwish { a, b } => f64::from(-b / (2.0 * a)),
        _ => 0.0,
    };
    let turn = if (lowest_at - sum).abs() < spread { activation.apply(lowest_at) } else { value };
    let (left, right) = (activation.apply(sum - spread), activation.apply(sum + spread));
    (left.min(right).min(turn), left.max(right).max(turn))
}
