//! Recognises a layer that was computed in int8, by finding its steps and computing it again.

use std::collections::HashSet;

use rayon::prelude::*;

use super::arithmetic::Int8;
use super::steps::{Steps, output_steps};
use crate::diagnose::kernel::hypothesis::{HALF_STEP, Hypothesis};
use crate::diagnose::kernel::subject::Subject;
use crate::diagnose::kernel::sums::{Factors, Prediction};
use crate::diagnose::kernel::terms::Inputs;
use crate::math::conv::Conv;
use crate::math::statistics::{inner, peak, spread_sample};
use crate::math::tensor::{Element, Index, Tensor, distance, is_unwritten};

/// About how many products are computed for each step of the input that is tried.
const PRODUCTS: usize = 1 << 15;
/// In fewer distinct outputs, some of the usual steps could fit by chance; and some step of a search.
const FEWEST_OUTPUTS: usize = 8;
const FEWEST_TO_SEARCH: usize = 24;
const SCANS: usize = 4;
/// The ratio of one step of the input that is tried to the next.
const SCAN: f32 = 1.0015;
/// How far apart two ways to work out a scale in f32 come.
const F32_DOUBT: f32 = 4e-6;
/// So many of the best steps are looked at more closely.
const FINALISTS: usize = 12;

/// A dump, and some of its outputs on which steps are tried.
struct Probe<'a> {
    right: &'a Hypothesis,
    inputs: Inputs<'a>,
    got: &'a Tensor,
    grid: Option<Steps>,
    outputs: Vec<(usize, f32, Factors)>,
    /// How far storing moves an output: absolutely, and as a share of it.
    rounding: [f64; 2],
}

struct WeightSteps {
    /// Of each filter.
    steps: Vec<Steps>,
    by_filter: bool,
    /// Otherwise the weights lie on them already.
    are_rounded: bool,
}

/// How the dump was rounded, or else the outputs that refute steps which are nearly right.
type Verified = Result<Int8, Vec<Index>>;

#[derive(Clone, Copy)]
enum InputSteps {
    None,
    /// With the share by which the step may be off.
    Known(Steps, f32),
    /// The output's coarser steps hide them.
    Hidden,
}

impl InputSteps {
    fn known(self) -> Option<Steps> {
        if let Self::Known(steps, _) = self { Some(steps) } else { None }
    }
}

/// How `got` was rounded, if it is the output of `right` in int8.
pub(crate) fn explain(
    right: &Hypothesis,
    inputs: Inputs,
    got: &Tensor,
    stored: Element,
) -> Option<Int8> {
    let mut probe = Probe::new(right, inputs, got, stored)?;
    if let Some(Ok(found)) = probe.grid.map(|_| probe.verify(None, InputSteps::None)) {
        return Some(found);
    }
    // Only weights in int8 multiply an input in int8.
    let ways = probe.weight_steps(right.subject.conv().filter(|_| probe.plain_loss() > 0.0)?);
    let likeliest = probe.best(&ways, None)?;
    let columns = probe.columns(Some(&likeliest.steps));
    let usual = least(Steps::usual(inputs[0].values()), |it| probe.loss(&columns, Some(it)))?;
    let with_usual_input =
        || probe.attempt(probe.best(&ways, Some(usual))?, InputSteps::Known(usual, F32_DOUBT)).ok();
    let found = probe.attempt(likeliest, InputSteps::None).ok().or_else(with_usual_input);
    if found.is_some() || probe.outputs.len() < FEWEST_TO_SEARCH {
        return found;
    }
    probe
        .search(&ways, likeliest)
        .or_else(|| probe.grid.and_then(|_| probe.verify(Some(likeliest), InputSteps::Hidden).ok()))
}

fn rounded(weights: &Tensor, steps: &[Steps]) -> Tensor {
    let filters = weights.values().chunks(weights.values().len() / steps.len()).zip(steps);
    let values = filters.flat_map(|(filter, steps)| filter.iter().map(|&it| steps.round(it)));
    Tensor::new(weights.shape(), values.collect())
}

impl<'a> Probe<'a> {
    fn new(
        right: &'a Hypothesis,
        inputs: Inputs<'a>,
        got: &'a Tensor,
        stored: Element,
    ) -> Option<Self> {
        let size = peak(got.values().iter().copied());
        let grid = output_steps(got.values(), stored).filter(|it| it.is_fine_for(size));
        let half = grid.map_or(0.0, |grid| HALF_STEP * f64::from(grid.step));
        let rounding = [half, 2.0 * stored.format().unit() + 2e-6];
        let mut probe = Self { right, inputs, got, grid, outputs: Vec::new(), rounding };
        // An activation may leave few outputs that say anything.
        let mut sample = spread_sample(got.shape(), PRODUCTS);
        fastrand::Rng::with_seed(0).shuffle(&mut sample);
        probe.add(sample);
        (probe.outputs.len() >= FEWEST_OUTPUTS).then_some(probe)
    }

    /// Takes in the first few of these outputs that differ from each other.
    fn add(&mut self, places: Vec<Index>) {
        let Self { right, inputs, got, .. } = *self;
        let (prediction, mut seen) = (Prediction::lazy(right, inputs), HashSet::new());
        let wanted = (PRODUCTS / right.subject.terms()).clamp(32, 512);
        let alive = places.into_iter().filter(|&at| got[at].is_normal()).take(4 * wanted);
        let outputs = alive.filter_map(|at| {
            let (map, factors) = prediction.factors(at, got[at])?;
            let sum = factors.sum(right.casts).value;
            (sum.is_finite() && seen.insert(sum.to_bits())).then_some((map, got[at], factors))
        });
        self.outputs.extend(outputs.take(wanted));
    }

    /// For an input whose step was calibrated elsewhere. Each scan sharpens the next, by the weights
    /// that fit best under its step, and by the outputs that refute it.
    fn search<'w>(&mut self, ways: &'w [WeightSteps], mut way: &'w WeightSteps) -> Option<Int8> {
        // A stored output blurs the step that is read from it.
        let is_blurred = self.rounding.iter().sum::<f64>() > 1e-5;
        let read = self.outputs.len() * self.right.subject.terms();
        let doubt = if is_blurred { (8.0 / read as f32).clamp(2e-5, 1e-3) } else { F32_DOUBT };
        for _ in 0..SCANS {
            let steps = self.scan(&self.columns(Some(&way.steps)))?;
            let before = std::mem::replace(&mut way, self.best(ways, Some(steps))?);
            match self.attempt(way, InputSteps::Known(steps, doubt)) {
                Ok(found) => return Some(found),
                Err(witnesses) if witnesses.is_empty() && std::ptr::eq(before, way) => break,
                Err(witnesses) => self.add(witnesses),
            }
        }
        None
    }

    fn best<'w>(&self, ways: &'w [WeightSteps], input: Option<Steps>) -> Option<&'w WeightSteps> {
        least(ways.iter().collect(), |way| self.loss(&self.columns(Some(&way.steps)), input))
    }

    /// Verifies steps that do clearly better on the probe than none.
    fn attempt(&self, weights: &WeightSteps, input: InputSteps) -> Verified {
        let (columns, known) = (self.columns(Some(&weights.steps)), input.known());
        let read: Vec<f32> = columns.iter().flat_map(|[inputs, _]| inputs).copied().collect();
        // Steps that only scale the input would excuse a wrong scale in a kernel that is not int8.
        let rounds = weights.are_rounded || known.is_none_or(|steps| steps.really_rounds(&read));
        match rounds && self.loss(&columns, known) < self.plain_loss() / 8.0 {
            true => self.verify(Some(weights), input),
            false => Err(Vec::new()),
        }
    }

    /// Computes the whole layer with these steps, and holds it against the dump.
    fn verify(&self, weights: Option<&WeightSteps>, input: InputSteps) -> Verified {
        let Self { right, inputs, got, grid, rounding: [half, share], .. } = *self;
        let known = input.known();
        let size = |tensor: &Tensor| peak(tensor.values().iter().copied());
        let usual_step = size(inputs[0]) / 127.0;
        // The bias is rounded to the product of the two steps.
        let (mut kernel, mut of_bias) = (right.clone(), 0.0);
        if let Some(conv) = right.subject.conv() {
            of_bias =
                known.map_or(0.0, |it| it.step).max(usual_step) * size(conv.weights()) / 127.0;
            if let Some(WeightSteps { steps, .. }) = weights {
                kernel.subject = Subject::Conv(conv.with_weights(rounded(conv.weights(), steps)));
            }
        }
        let values = inputs[0].values();
        let clipped =
            |it: Steps| values.iter().filter(|&&x| (it.round(x) - x).abs() > it.step).count();
        if known.is_some_and(|steps| clipped(steps) > Steps::most_clipped(values.len())) {
            return Err(Vec::new());
        }
        let stepped = known.map(|steps| inputs[0].clone().map(|value| steps.round(value)));
        let mut read = inputs.to_vec();
        read[0] = stepped.as_ref().unwrap_or(inputs[0]);
        let mut predicted = kernel.run_on(&read);
        if !kernel.scaling.is_empty() {
            // The factor was fitted before the steps were known.
            let factor = (inner(got.values(), predicted.values())
                / inner(predicted.values(), predicted.values())) as f32;
            predicted = predicted.map(|value| factor * value);
        }
        let slack = half + f64::from(of_bias + 2e-6 * size(&predicted));
        let pair = |offset: usize| [got, &predicted].map(|it| it.values()[offset]);
        let beyond = |offset: usize| {
            let [got, predicted] = pair(offset);
            f64::from(distance(got, predicted)) - slack - share * f64::from(peak([predicted]))
        };
        let count = got.values().len();
        let odd =
            (0..count).into_par_iter().filter(|&at| beyond(at) > 0.0 && !is_unwritten(pair(at)[1]));
        let (saturated, odd): (Vec<usize>, Vec<usize>) =
            odd.partition(|&at| grid.is_some_and(|it| it.saturates(pair(at)[1], pair(at)[0])));

        // An operand that lies between two steps may go to either.
        let prediction = Prediction::lazy(right, inputs);
        let allowed = |at: Index| {
            let (map, Factors { pairs, .. }) = prediction.factors(at, got[at])?;
            let of_weight = |w: f32| weights.map_or(0.0, |it| it.steps[map].tie(w, F32_DOUBT));
            let of_input: f32 = match input {
                InputSteps::None => 0.0,
                InputSteps::Known(steps, doubt) => {
                    pairs.iter().map(|&(x, w)| steps.tie(x, doubt) * w.abs()).sum()
                }
                InputSteps::Hidden => {
                    usual_step * pairs.iter().map(|(_, w)| w * w).sum::<f32>().sqrt()
                }
            };
            Some(1.2 * (of_input + pairs.iter().map(|&(x, w)| of_weight(w) * x.abs()).sum::<f32>()))
        };
        let is_allowed = |&at: &usize| {
            allowed(got.shape().index(at)).is_some_and(|it| beyond(at) <= f64::from(it))
        };
        if saturated.len() > Steps::most_clipped(count) || odd.len() > count / 5 {
            return Err(Vec::new());
        }
        let wrong = odd.into_par_iter().filter(|at| !is_allowed(at));
        let wrong: Vec<_> = wrong.map(|at| got.shape().index(at)).collect();
        if !wrong.is_empty() {
            return Err(wrong);
        }
        Ok(Int8 {
            by_filter: weights.map(|it| it.by_filter),
            input_step: known.map(|it| it.step),
            output_step: grid.map(|it| it.step),
            saturated: saturated.len(),
        })
    }

    /// The usual ways to round the weights: those that really round them, or leave them as they are.
    fn weight_steps(&self, conv: &Conv) -> Vec<WeightSteps> {
        let (weights, maps) = (conv.weights().values(), conv.output().c);
        let filters = weights.chunks(weights.len() / maps);
        let of_each: Vec<_> = filters.clone().map(Steps::usual).collect();
        let ways = Steps::usual(weights).into_iter().enumerate().flat_map(|(way, shared)| {
            [(vec![shared; maps], false), (of_each.iter().map(|it| it[way]).collect(), true)]
        });
        let if_sound = |(steps, by_filter): (Vec<Steps>, bool)| {
            let mut some = filters.clone().zip(&steps).take(8);
            let are_kept = some.clone().all(|(filter, it)| it.holds(filter));
            let are_rounded = some.any(|(filter, it)| it.really_rounds(filter));
            (are_kept || are_rounded).then_some(WeightSteps { steps, by_filter, are_rounded })
        };
        ways.filter_map(if_sound).collect()
    }

    /// Looks for a step that was calibrated on other inputs, and then for the ends of its range.
    fn scan(&self, columns: &[[Vec<f32>; 2]]) -> Option<Steps> {
        let loss = |steps: Steps| self.loss(columns, Some(steps));
        let near = |steps: Steps, reach: f32| {
            let factors =
                [0].into_iter().chain(-12..=12_i8).map(move |it| 1.0 + reach * f32::from(it) / 8.0);
            factors.map(move |factor| Steps { step: steps.step * factor, ..steps })
        };
        let widest = peak(self.inputs[0].values().iter().copied()) / 127.0 * 4.0;
        let steps = std::iter::successors(Some(widest), |step| Some(step / SCAN));
        let steps = steps.take_while(|&step| step > widest / 24.0);
        // The two ranges differ only where the narrower one clips.
        let ranges = steps.flat_map(|step| {
            let highs = [255.0, 127.0].into_iter().take(if 4.0 * step < widest { 2 } else { 1 });
            highs.map(move |high| Steps { step, low: -high, high })
        });
        let finalists = ranked(ranges.collect(), loss).into_iter().take(FINALISTS);
        let mut reach = (SCAN - 1.0) / 2.0;
        let mut best = least(finalists.flat_map(|it| near(it, reach)).collect(), loss)?;
        for round in 0..6 {
            if round % 2 == 0 {
                let ranges = (0..=255_u8).map(f32::from).map(|it| Steps {
                    low: -it,
                    high: 255.0 - it,
                    ..best
                });
                best = least([best].into_iter().chain(ranges).collect(), loss)?;
            }
            best = least(near(best, reach).collect(), loss)?;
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

    fn plain_loss(&self) -> f64 {
        self.loss(&self.columns(None), None)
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

/// The `candidates` by their `loss`, the least first. Equal ones keep their order.
fn ranked<T: Copy + Send>(candidates: Vec<T>, loss: impl Fn(T) -> f64 + Sync) -> Vec<T> {
    let mut losses: Vec<_> = candidates.into_par_iter().map(|it| (it, loss(it))).collect();
    losses.retain(|it| it.1.is_finite());
    losses.sort_by(|a, b| a.1.total_cmp(&b.1));
    losses.into_iter().map(|(candidate, _)| candidate).collect()
}

fn least<T: Copy + Send>(candidates: Vec<T>, loss: impl Fn(T) -> f64 + Sync) -> Option<T> {
    ranked(candidates, loss).first().copied()
}
