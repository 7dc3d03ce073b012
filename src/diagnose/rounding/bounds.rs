//! How far rounding can move one output, at worst.

use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::subject::Subject;
use crate::diagnose::kernel::sums::Sum;
use crate::diagnose::kernel::terms::Inputs;
use crate::math::conv::Activation;
use crate::math::op::{Function, GlueKind};
use crate::math::statistics::{are_whole, typical_size};
use crate::math::tensor::{Element, FloatFormat, distance, is_unwritten};
use crate::math::tolerance::{F32_ACTIVATION, F32_USUAL, Tolerance, f32_drift};

const F16_UNIT: f64 = FloatFormat::F16.unit();
const F16_MAX: f64 = FloatFormat::F16.max();
/// GPUs may flush anything below this to zero.
const F16_MIN_NORMAL: f64 = FloatFormat::F16.min_normal();
/// Past this, what leaks into a sum could pass for any value of an activation with a ceiling.
const MOST_LEAK: f64 = 100.0;

/// The sum of one output, and the map that it belongs to.
type MapSum = (usize, Sum);

/// The least rounding that can take a prediction to the dump's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    /// f32 arithmetic.
    Exact,
    /// The same, rounded once to the dump's type.
    Stored,
    /// A few 16-bit steps after the sum, such as adding the bias.
    Adjacent,
    /// 16-bit sums.
    HalfSums,
    /// Other casts of the operands than the prediction has. That must be shown by recomputing.
    OtherCasts,
    Wrong,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub grade: Grade,
    /// The square of the error, as a share of what 16-bit sums allow. It is zero for what storage
    /// and f32 arithmetic usually give. In a long sum that is far less than their grades allow.
    pub cost: f32,
    pub predicted: f32,
}

impl Mark {
    fn exact_if(is_exact: bool, predicted: f64) -> Self {
        let (grade, cost) = if is_exact { (Grade::Exact, 0.0) } else { (Grade::Wrong, 4.0) };
        Self { grade, cost, predicted: predicted as f32 }
    }

    pub(crate) fn severity(self) -> (Grade, f32) {
        (self.grade, self.cost)
    }

    /// An unwritten element holds the same `fill` as all the others.
    pub(crate) fn unwritten(fill: f32, got: f32) -> Self {
        Self { predicted: fill, ..Self::exact_if(distance(got, fill) == 0.0, 0.0) }
    }
}

/// The types that a dump's values show.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Types {
    pub stored: Element,
    /// The narrowest that its sums can have had.
    pub sums: Element,
    /// Whether only parts of each sum had that type.
    pub is_partial: bool,
    /// Below this Σ|x·w|, they are sums of whole numbers, which nothing rounds.
    pub exact_below: f64,
}

/// What the rounding of one map depends on.
#[derive(Clone, Copy, Default)]
struct Filter {
    /// Σ|w|.
    weight: f64,
    /// The largest partial sum over a flat picture, as a share of Σ|w|.
    swing: f64,
}

pub(crate) struct Bounds {
    terms: usize,
    filters: Vec<Filter>,
    typical_input: f64,
    /// Approximations of some functions keep an absolute error where their value is small.
    floor: f64,
    /// Whether all operands are whole numbers.
    pub is_whole: bool,
}

impl Bounds {
    pub(crate) fn new(subject: &Subject, inputs: Inputs) -> Self {
        let (input, terms) = (inputs[0], subject.terms());
        let filter = |weights: &[f32]| {
            let (mut weight, mut sum, mut peak) = (0.0, 0.0, 0.0);
            for w in weights.iter().filter(|w| w.is_finite()).map(|&w| f64::from(w)) {
                (weight, sum) = (weight + w.abs(), sum + w);
                peak = sum.abs().max(peak);
            }
            Filter { weight, swing: peak / weight.max(f64::MIN_POSITIVE) }
        };
        let alike = |weight, swing| vec![Filter { weight, swing }; subject.output().c];
        let filters = match subject {
            Subject::Conv(conv) => conv.weights().values().chunks(terms).map(filter).collect(),
            Subject::Patches(_) => alike(0.0, 0.0),
            Subject::Glue(_) => alike(0.0, 1.0),
            Subject::Max(_) | Subject::Average(..) | Subject::Resize(_) => alike(1.0, 1.0),
        };
        let glue = if let Subject::Glue(op) = subject { op.glue() } else { None };
        let function = match glue {
            Some(GlueKind::Elementwise(elementwise)) => elementwise.function,
            _ => Function::Copy,
        };
        let floor = match function {
            Function::Log => 1.0,
            Function::Tanh | Function::Erf | Function::Softplus | Function::Elu => 0.1,
            _ => 0.0,
        };
        let constants = subject.conv().into_iter().flat_map(|it| [&**it.weights(), &**it.bias()]);
        let is_whole = inputs.iter().copied().chain(constants).all(|it| are_whole(it.values()));
        let some = input.values().iter().step_by((input.values().len() / 4096) | 1);
        let typical_input = typical_size(some).into();
        Self { terms, filters, typical_input, floor, is_whole }
    }

    /// Grades `got` against the `sum` predicted for map `o`.
    #[inline]
    pub(crate) fn mark(
        &self,
        hypothesis: &Hypothesis,
        types: Types,
        (o, sum): MapSum,
        got: f32,
    ) -> Mark {
        let mark = self.mark_rounded(hypothesis, types, (o, sum), got);
        let is_miscounted = sum.magnitude < types.exact_below
            && mark.grade <= Grade::Stored
            && f64::from((got - mark.predicted).abs()) > hypothesis.slack + 0.25;
        if is_miscounted { Mark { grade: Grade::OtherCasts, cost: 0.01, ..mark } } else { mark }
    }

    fn mark_rounded(
        &self,
        hypothesis: &Hypothesis,
        types: Types,
        (o, sum): MapSum,
        got: f32,
    ) -> Mark {
        let predicted = hypothesis.finish(o, sum);
        let error = (f64::from(got) - predicted).abs();
        if error <= F32_ACTIVATION * predicted.abs() && error.is_finite() {
            return Mark::exact_if(true, predicted);
        }
        let store = |value: f64| hypothesis.casts.store(types.stored, value);
        let total = sum.value + f64::from(hypothesis.early_bias(o));
        if !total.is_finite() {
            let outcomes = non_finite_outcomes(hypothesis.activation, total);
            let mut outputs = outcomes.map(|value| store(hypothesis.after_activation(o, value)));
            let is_right = outputs.any(|output| output == got || (output.is_nan() && got.is_nan()));
            return Mark::exact_if(is_right && !is_unwritten(got), predicted);
        }
        let mark = match got.is_finite() {
            true => self.mark_finite(hypothesis, types, (o, sum), got),
            false => Mark::exact_if(predicted as f32 == got, predicted),
        };
        if mark.grade > Grade::Stored
            && hypothesis.overflows
            && overflows(hypothesis, types, o, sum, got)
        {
            return Mark::exact_if(true, got.into());
        }
        mark
    }

    fn mark_finite(
        &self,
        hypothesis: &Hypothesis,
        types: Types,
        (o, sum): MapSum,
        got: f32,
    ) -> Mark {
        let (activation, line) = (hypothesis.activation, hypothesis.line(o));
        let bias = f64::from(hypothesis.early_bias(o));
        let total = sum.value + bias;
        let activated = activation.apply(total);
        let predicted = hypothesis.after_activation(o, activated);
        let magnitude = self.magnitude(hypothesis, o, sum);
        let size = activated.abs() + f64::from(hypothesis.late_bias(o).abs());
        let scale =
            activation_scale(activation, total, size) * line.factor.abs() + line.offset.abs();

        // The outputs that are within `spread` before the activation, and `slack` after it.
        let reach = |spread: f64, slack: f64| {
            let (low, high) = range(activation, total, activated, spread);
            let [a, b] = [low, high].map(|value| hypothesis.after_activation(o, value));
            let slack = slack + hypothesis.leeway(o);
            (a.min(b) - slack, a.max(b) + slack)
        };
        let store = |value: f64| hypothesis.casts.store(types.stored, value);
        let holds = |(low, high): (f64, f64)| store(low) <= got && got <= store(high);

        let drift =
            f32_drift(self.terms) * total.abs() + self.terms as f64 * FloatFormat::F32.min_normal();
        let in_f32 =
            reach(Tolerance::of(Element::F32).of_sum * magnitude + drift, F32_ACTIVATION * scale);
        let half = if types.sums == Element::Bf16 { FloatFormat::Bf16 } else { FloatFormat::F16 };
        let unit = half.unit();
        let spread = self.half_spread(half, o, total, magnitude);
        let slack = 4.0 * unit * scale;
        let is_flushed =
            types.stored == Element::F16 && got == 0.0 && predicted.abs() < F16_MIN_NORMAL;
        let of_casts = 4.0 * FloatFormat::Bf16.unit() * magnitude;
        let finishing = bias.abs() + total.abs() + 2.0 * f64::from(sum.residual.abs());
        let grade = if in_f32.0 as f32 <= got && got <= in_f32.1 as f32 {
            Grade::Exact
        } else if !is_flushed && !holds(reach(spread + of_casts, slack)) {
            return Mark::exact_if(false, predicted);
        } else if holds(in_f32) {
            Grade::Stored
        } else if is_flushed || holds(reach(unit * finishing, 2.0 * unit * predicted.abs())) {
            Grade::Adjacent
        } else if holds(reach(spread, slack)) {
            Grade::HalfSums
        } else {
            Grade::OtherCasts
        };
        let miss = f64::from(got - store(predicted)).abs();
        let noise =
            F32_USUAL * magnitude * line.factor.abs() + F32_ACTIVATION * scale + hypothesis.slack;
        let share = (miss - noise).max(0.0) / (spread * line.factor.abs() + slack);
        let cost = if miss > noise || grade > Grade::Stored { share.powi(2).min(1.0) } else { 0.0 };
        Mark { grade, cost: cost as f32, predicted: predicted as f32 }
    }

    /// Σ|x·w| + |bias|, and a little more: Winograd and FFT kernels leak some of their neighbours'
    /// rounding into dark pixels.
    pub(crate) fn magnitude(&self, hypothesis: &Hypothesis, o: usize, sum: Sum) -> f64 {
        let leak = 0.05 * self.filters[o].weight * self.typical_input;
        let leak = match hypothesis.activation {
            Activation::Relu6
            | Activation::Clip { .. }
            | Activation::Sigmoid
            | Activation::Tanh => leak.min(MOST_LEAK),
            _ => leak,
        };
        sum.magnitude + f64::from(hypothesis.early_bias(o).abs()) + leak + self.floor
    }

    /// How far additions in a 16-bit `format` can move a sum.
    fn half_spread(&self, format: FloatFormat, o: usize, total: f64, magnitude: f64) -> f64 {
        // Each addition rounds a partial sum. The errors wander like a random walk, unless the
        // terms are alike, and then they add up.
        let filter = self.filters[o];
        let partial = total.abs().max(filter.swing * magnitude);
        let alike = partial / magnitude.max(f64::MIN_POSITIVE);
        let terms = self.terms as f64;
        let additions = (2.5 * terms.sqrt() + 0.4 * terms * alike) * partial;
        let subnormals = filter.weight + terms * (1.0 + 2.0 * self.typical_input.min(F16_MAX));
        format.unit() * (4.0 * magnitude + additions + format.min_normal() * subnormals)
    }
}

/// The error that few f32 kernels pass in this output of map `o`.
pub(crate) fn f32_noise(hypothesis: &Hypothesis, o: usize, sum: Sum) -> f64 {
    let bias = f64::from(hypothesis.early_bias(o));
    let output = hypothesis.finish(o, sum).abs();
    F32_USUAL * (sum.magnitude + bias.abs()) * hypothesis.line(o).factor.abs()
        + F32_ACTIVATION * activation_scale(hypothesis.activation, sum.value + bias, output)
        + hypothesis.slack
}

/// What a right activation may make of a sum that is NaN or infinite.
fn non_finite_outcomes(activation: Activation, total: f64) -> impl Iterator<Item = f64> {
    let result = activation.apply(total);
    // A GPU's min and max may drop a NaN, and give the bound that it was compared with.
    let bounds = match activation {
        _ if !result.is_nan() => [None, None],
        Activation::Relu6 => [Some(0.0), Some(6.0)],
        Activation::Clip { low, high } => [Some(low.into()), Some(high.into())],
        Activation::Relu => [Some(0.0), None],
        // −∞ times a gate of zero.
        _ => [total.is_infinite().then_some(0.0), None],
    };
    bounds.into_iter().flatten().chain([result])
}

/// Whether `got` is what f16 makes of this finite sum, by passing its range in some order.
fn overflows(hypothesis: &Hypothesis, types: Types, o: usize, sum: Sum, got: f32) -> bool {
    let bias = f64::from(hypothesis.early_bias(o));
    let (total, magnitude) = (sum.value + bias, sum.magnitude + bias.abs());
    // The terms of one sign together, with room for their rounding.
    let can_pass = |sign: f64| (magnitude + sign * total) / 2.0 > 0.98 * F16_MAX;
    let gives = |sum: f64| {
        non_finite_outcomes(hypothesis.activation, sum).any(|value| {
            let output =
                hypothesis.casts.store(types.stored, hypothesis.after_activation(o, value));
            distance(output, got) == 0.0
        })
    };
    let is_saturated =
        f64::from(got.abs()) == F16_MAX && hypothesis.finish(o, sum) / f64::from(got) > 1.0;
    types.sums == Element::F16
        && (is_saturated
            || (can_pass(1.0) && gives(f64::INFINITY))
            || (can_pass(-1.0) && gives(f64::NEG_INFINITY))
            || (can_pass(1.0) && can_pass(-1.0) && gives(f64::NAN)))
}

/// Whether 16-bit arithmetic would show in an output. It does not in a flat area, where an
/// activation saturates, or in small whole numbers.
pub(crate) fn shows_rounding(predicted: f32, neighbour: f32) -> bool {
    let size = f64::from(predicted.abs());
    f64::from((predicted - neighbour).abs()) > 4.0 * F16_UNIT * size
        && f64::from((Element::F16.round(predicted) - predicted).abs()) > F16_UNIT / 16.0 * size
        && size > F16_MIN_NORMAL.min(f64::from(neighbour.abs()) / 256.0)
}

/// The size of the numbers that are rounded inside an activation.
pub(crate) fn activation_scale(activation: Activation, sum: f64, result: f64) -> f64 {
    match activation {
        Activation::Sigmoid => result.max(0.25),
        Activation::Mish | Activation::Silu | Activation::Gelu | Activation::HardSwish { .. } => {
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
        Activation::Gelu => -0.7518,
        Activation::Mish => -1.1924,
        Activation::Silu => -1.2785,
        Activation::HardSwish { a, b } => f64::from(-b / (2.0 * a)),
        _ => 0.0,
    };
    let turn = if (lowest_at - sum).abs() < spread { activation.apply(lowest_at) } else { value };
    let (left, right) = (activation.apply(sum - spread), activation.apply(sum + spread));
    (left.min(right).min(turn), left.max(right).max(turn))
}
