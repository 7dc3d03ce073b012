//! Recognises a layer that was computed in int8, by finding its steps and computing it again.

use std::collections::HashSet;

use rayon::prelude::*;

use super::arithmetic::Int8;
use super::steps::{Steps, output_steps};
use crate::diagnose::kernel::hypothesis::{HALF_STEP, Hypothesis};
use crate::diagnose::kernel::subject::Subject;
use crate::diagnose::kernel::sums::{Factors, Prediction};
use crate::diagnose::kernel::terms::Inputs;
use crate::diagnose::numbers::{peak, spread_sample};
use crate::math::conv::Conv;
use crate::math::tensor::{Element, Index, Tensor};

/// About how many products are computed for each step of the input that is tried.
const PRODUCTS: usize = 1 << 16;
/// In fewer distinct outputs, some choice of steps could fit by chance.
const FEWEST_OUTPUTS: usize = 24;
/// The ratio of one step of the input that is tried to the next.
const SCAN: f32 = 1.002;
/// How far apart two ways to work out a scale in f32 come.
const F32_DOUBT: f32 = 4e-6;

/// Some outputs of a dump, on which steps are tried.
struct Probe<'a> {
    right: &'a Hypothesis,
    outputs: Vec<(usize, f32, Factors)>,
    /// How far storing moves an output: absolutely, and as a share of it.
    rounding: [f64; 2],
}

/// The steps of each filter, and whether they differ.
type WeightSteps = (Vec<Steps>, bool);

/// How `got` was rounded, if it is the output of `right` in int8.
pub(crate) fn explain(
    right: &Hypothesis,
    inputs: Inputs,
    got: &Tensor,
    stored: Element,
) -> Option<Int8> {
    let grid = output_steps(got.values(), stored);
    let half = grid.map_or(0.0, |grid| HALF_STEP * f64::from(grid.step));
    let probe = Probe::new(right, inputs, got, [half, 2.0 * stored.format().unit() + 2e-6])?;
    let (weights, input) = match right.subject.conv() {
        Some(conv) => probe.operand_steps(conv, inputs[0]),
        None => (None, None),
    };
    let by_filter = weights.as_ref().map(|it| it.1);
    let input_step = input.map(|(steps, _)| steps.step);
    let mut int8 =
        Int8 { by_filter, input_step, output_step: grid.map(|it| it.step), saturated: 0 };
    if by_filter.is_none() && input.is_none() && grid.is_none() {
        return None;
    }

    let weights = weights.map(|it| it.0);
    let mut kernel = right.clone();
    // The bias is rounded to the product of the two steps.
    let mut of_bias = 0.0;
    if let Some(conv) = right.subject.conv() {
        let [x, w] =
            [inputs[0], conv.weights()].map(|it| peak(it.values().iter().copied()) / 127.0);
        of_bias = f64::from(input_step.unwrap_or(x).max(x) * w);
        if let Some(steps) = &weights {
            kernel.subject = Subject::Conv(conv.with_weights(rounded(conv.weights(), steps)));
        }
    }
    let stepped = input.map(|(steps, _)| inputs[0].clone().map(|value| steps.round(value)));
    let mut read = inputs.to_vec();
    read[0] = stepped.as_ref().unwrap_or(inputs[0]);
    let predicted = kernel.run_on(&read);
    let slack = half + of_bias + 2e-6 * f64::from(peak(predicted.values().iter().copied()));
    let beyond = |offset: usize| {
        let [got, predicted] = [got, &predicted].map(|it| f64::from(it.values()[offset]));
        (got - predicted).abs() - slack - probe.rounding[1] * predicted.abs()
    };
    let count = got.values().len();
    let odd: Vec<usize> =
        (0..count).into_par_iter().filter(|&it| beyond(it) > 0.0 || beyond(it).is_nan()).collect();
    let is_saturated = |&&at: &&usize| {
        grid.is_some_and(|it| it.saturates(predicted.values()[at], got.values()[at]))
    };
    let (saturated, odd): (Vec<usize>, Vec<usize>) = odd.iter().partition(is_saturated);
    int8.saturated = saturated.len();

    // An operand that lies between two steps may go to either.
    let prediction = Prediction::lazy(right, inputs);
    let of_ties = |at: Index| {
        let (map, factors) = prediction.factors(at, got[at])?;
        let of_term = |&(x, w): &(f32, f32)| {
            let of_input = input.map_or(0.0, |(steps, doubt)| steps.tie(x, doubt) * w.abs());
            let of_weight = weights.as_ref().map_or(0.0, |it| it[map].tie(w, F32_DOUBT) * x.abs());
            1.2 * f64::from(of_input + of_weight)
        };
        Some(factors.pairs.iter().map(of_term).sum::<f64>())
    };
    let is_tie =
        |&offset: &usize| of_ties(got.shape().index(offset)).is_some_and(|it| beyond(offset) <= it);
    (saturated.len() <= 1 + count / 100 && odd.len() <= count / 5 && odd.par_iter().all(is_tie))
        .then_some(int8)
}

fn rounded(weights: &Tensor, steps: &[Steps]) -> Tensor {
    let filters = weights.values().chunks(weights.values().len() / steps.len()).zip(steps);
    let values = filters.flat_map(|(filter, steps)| filter.iter().map(|&it| steps.round(it)));
    Tensor::new(weights.shape(), values.collect())
}

impl<'a> Probe<'a> {
    fn new(
        right: &'a Hypothesis,
        inputs: Inputs,
        got: &Tensor,
        rounding: [f64; 2],
    ) -> Option<Self> {
        let (wanted, mut seen) =
            ((PRODUCTS / right.subject.terms()).clamp(32, 512), HashSet::new());
        let mut sample = spread_sample(got.shape(), 4 * wanted);
        fastrand::Rng::with_seed(0).shuffle(&mut sample);
        let prediction = Prediction::lazy(right, inputs);
        let outputs = sample.into_iter().filter(|&at| got[at].is_normal()).filter_map(|at| {
            let (map, factors) = prediction.factors(at, got[at])?;
            let sum = factors.sum(right.casts).value;
            (sum.is_finite() && seen.insert(sum.to_bits())).then_some((map, got[at], factors))
        });
        let outputs: Vec<_> = outputs.take(wanted).collect();
        (outputs.len() >= FEWEST_OUTPUTS).then_some(Self { right, outputs, rounding })
    }

    /// The steps that fit far better than none. The input's come with their relative doubt.
    fn operand_steps(
        &self,
        conv: &Conv,
        input: &Tensor,
    ) -> (Option<WeightSteps>, Option<(Steps, f32)>) {
        let plain = self.loss(&self.columns(None), None);
        let ways = self.weight_steps(conv);
        let columns: Vec<_> = ways.iter().map(|(steps, _)| self.columns(Some(steps))).collect();
        let best_way = |input: Option<Steps>| {
            least((0..ways.len()).collect(), |way| self.loss(&columns[way], input))
        };
        // Only weights in int8 multiply an input in int8.
        let Some((mut way, mut loss)) = best_way(None).filter(|_| plain > 0.0) else {
            return (None, None);
        };
        let is_solved = |loss: f64| loss <= plain / 200.0;
        let read: Vec<f32> = columns[0].iter().flat_map(|it| it[0].iter().copied()).collect();
        let (usual, mut found) = (Steps::usual(input.values()), None);
        for is_scanned in [false, true, true] {
            let steps = match is_scanned {
                _ if is_solved(loss) => break,
                true => self.scan(&columns[way], input),
                false => {
                    least(usual.clone(), |it| self.loss(&columns[way], Some(it))).map(|it| it.0)
                }
            };
            let steps = steps.filter(|steps| steps.really_rounds(&read));
            let Some((better, less)) =
                best_way(steps).filter(|it| steps.is_some() && it.1 < loss / 1.5)
            else {
                if is_scanned { break } else { continue }
            };
            // A stored output blurs the step that is read from it.
            let blurred = (4.0 / read.len() as f32).clamp(2e-5, 1e-3);
            let doubt = if is_scanned && self.rounding[0] + self.rounding[1] > 1e-5 {
                blurred
            } else {
                F32_DOUBT
            };
            let is_settled = is_scanned && better == way;
            (way, loss, found) = (better, less, steps.map(|steps| (steps, doubt)));
            if is_settled {
                break;
            }
        }
        if loss > plain / 4.0 { (None, None) } else { (Some(ways[way].clone()), found) }
    }

    /// The usual ways to round the weights: those that really round them, or leave them as they are.
    fn weight_steps(&self, conv: &Conv) -> Vec<WeightSteps> {
        let (weights, maps) = (conv.weights().values(), conv.output().c);
        let filters = weights.chunks(weights.len() / maps);
        let of_each: Vec<_> = filters.clone().map(Steps::usual).collect();
        let mut ways = Vec::new();
        for (way, shared) in Steps::usual(weights).into_iter().enumerate() {
            ways.push((vec![shared; maps], false));
            ways.push((of_each.iter().map(|usual| usual[way]).collect(), true));
        }
        ways.retain(|(steps, _): &WeightSteps| {
            let mut some = filters.clone().zip(steps).take(8);
            some.clone().all(|(filter, it)| it.holds(filter))
                || some.any(|(filter, it)| it.really_rounds(filter))
        });
        ways
    }

    /// Looks for a step that was calibrated on other inputs, and then for the ends of its range.
    fn scan(&self, columns: &[[Vec<f32>; 2]], input: &Tensor) -> Option<Steps> {
        let loss = |steps: Steps| self.loss(columns, Some(steps));
        let widest = peak(input.values().iter().copied()) / 127.0 * 4.0;
        let steps = std::iter::successors(Some(widest), |step| Some(step / SCAN));
        let steps = steps.take_while(|&step| step > widest / 32.0);
        let ranges =
            steps.flat_map(|step| [127.0, 255.0].map(|high| Steps { step, low: -high, high }));
        let (mut best, _) = least(ranges.collect(), loss)?;
        let mut reach = SCAN - 1.0;
        for round in 0..6 {
            if round % 2 == 1 {
                let ranges = (0..=255_u8).map(f32::from).map(|it| Steps {
                    low: -it,
                    high: 255.0 - it,
                    ..best
                });
                best = least([best].into_iter().chain(ranges).collect(), loss)?.0;
            }
            let near =
                [0].into_iter().chain(-12..=12_i8).map(|it| 1.0 + reach * f32::from(it) / 8.0);
            best = least(near.map(|it| Steps { step: best.step * it, ..best }).collect(), loss)?.0;
            reach /= 6.0;
        }
        Some(best)
    }

    /// For each output, its inputs and its weights under these `steps`.
    fn columns(&self, steps: Option<&[Steps]>) -> Vec<[Vec<f32>; 2]> {
        let of_output = |(map, _, factors): &(usize, f32, Factors)| {
            let weight = |w: f32| steps.map_or(w, |steps| steps[*map].round(w));
            let (inputs, weights) = factors.pairs.iter().map(|&(x, w)| (x, weight(w))).unzip();
            [inputs, weights]
        };
        self.outputs.iter().map(of_output).collect()
    }

    /// The sum of what storing leaves unexplained of each error. Roots keep saturated outputs and
    /// clipped inputs from swaying it.
    fn loss(&self, columns: &[[Vec<f32>; 2]], input: Option<Steps>) -> f64 {
        let [half, share] = self.rounding;
        let misses = self.outputs.iter().zip(columns).map(|((map, got, factors), [x, w])| {
            let sum = match input {
                Some(steps) => steps.dot(x, w),
                None => x.iter().zip(w).map(|(&x, &w)| f64::from(x) * f64::from(w)).sum(),
            };
            let added = f64::from(factors.residual + self.right.early_bias(*map));
            let predicted = self.right.activate(*map, sum + added);
            ((f64::from(*got) - predicted).abs() - half - share * predicted.abs()).max(0.0).sqrt()
        });
        misses.sum::<f64>().powi(2)
    }
}

/// The first of the `candidates` with the least `loss`.
fn least<T: Copy + Send + Sync>(
    candidates: Vec<T>,
    loss: impl Fn(T) -> f64 + Sync,
) -> Option<(T, f64)> {
    let losses: Vec<_> = candidates.into_par_iter().map(|it| (it, loss(it))).collect();
    losses.into_iter().filter(|it| it.1.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1))
}
