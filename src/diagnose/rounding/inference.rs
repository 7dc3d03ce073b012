//! Works out from a dump's values which types it was stored in, summed in and multiplied in.

use std::collections::HashSet;

use rayon::prelude::*;

use super::arithmetic::{Cast, Casts};
use super::bounds::{Types, f32_noise};
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::sums::{Factors, Prediction, Sum};
use crate::diagnose::kernel::terms::Inputs;
use crate::math::statistics::peak;
use crate::math::tensor::{Element, FloatFormat, Index, RoundingMode};
use crate::math::tolerance::F32_ACTIVATION;

/// The narrowest type that `got` passed through: a file may hold f16 values widened to f32.
pub fn storage_type(declared: Element, got: &[f32]) -> Element {
    let holds =
        |element: Element| got.iter().all(|&value| value.is_nan() || element.round(value) == value);
    // Zeros and small whole numbers fit any type, so bf16 has to show in many last bits.
    let uses_every_bit = || {
        let mut odd = HashSet::new();
        got.iter()
            .map(|value| value.to_bits())
            .any(|bits| bits >> 16 & 1 == 1 && odd.insert(bits) && odd.len() > 3)
    };
    let has_values = || got.iter().any(|value| value.is_normal() || value.is_infinite());
    match declared {
        Element::F32 if holds(Element::Bf16) && (uses_every_bit() || !holds(Element::F16)) => {
            Element::Bf16
        }
        Element::F32 if holds(Element::F16) && has_values() => Element::F16,
        _ => declared,
    }
}

/// The narrowest type that the sums behind `got` can have had. An f32 dump comes from 16-bit sums
/// only if undoing the activation, and perhaps the bias, leaves 16-bit numbers everywhere.
pub(crate) fn sum_type(
    right: &Hypothesis,
    stored: Element,
    got: impl Iterator<Item = (Index, f32)> + Clone,
) -> Element {
    const FEWEST_VALUES: usize = 8;
    if stored != Element::F32 {
        return stored;
    }
    let fits = |element: Element, adds_bias_later: bool| {
        let mut telling = HashSet::new();
        for (at, got) in got.clone().filter(|(_, got)| got.is_finite()) {
            let Some(total) = right.activation.inverse(got.into()) else { continue };
            let bias = if adds_bias_later { right.early_bias(at.c).into() } else { 0.0 };
            let sum = element.format().round(total - bias, RoundingMode::Nearest);
            let allowed = F32_ACTIVATION * f64::from(got.abs());
            if (right.activation.apply(sum + bias) - f64::from(got)).abs() > allowed {
                return false;
            }
            if telling.len() < FEWEST_VALUES && element.format().ulp(sum) > 20.0 * allowed {
                telling.insert(got.to_bits());
            }
        }
        telling.len() == FEWEST_VALUES
    };
    let mut narrow = [Element::Bf16, Element::F16].into_iter();
    narrow.find(|&element| fits(element, false) || fits(element, true)).unwrap_or(Element::F32)
}

/// One element of the dump, and the factors of its sum.
struct Output {
    map: usize,
    got: f32,
    factors: Factors,
    /// The error that f32 arithmetic usually makes.
    noise: f64,
}

/// The casts under which `hypothesis` comes nearest to these `elements` of a dump.
pub(crate) fn infer_casts(
    hypothesis: &Hypothesis,
    inputs: Inputs,
    Types { stored, sums, is_partial, .. }: Types,
    elements: &[(Index, f32)],
) -> Casts {
    let plain = hypothesis.with_casts(Casts::default());
    let outputs = distinct_outputs(&Prediction::lazy(&plain, inputs), elements);
    let sums_under = |casts: Casts| -> Vec<Sum> {
        outputs.iter().map(|output| output.factors.sum(casts)).collect()
    };
    // How far each output lies from its prediction, in units of f32 noise.
    let misses_of = |casts: Casts, sums: &[Sum]| -> Vec<f64> {
        let hypothesis = hypothesis.with_casts(casts);
        let miss = |(output, &sum): (&Output, &Sum)| {
            let predicted = casts.store(stored, hypothesis.finish(output.map, sum));
            (f64::from(output.got - predicted).abs() / output.noise).clamp(1.0, 1e12)
        };
        outputs.iter().zip(sums).map(miss).collect()
    };
    let uncast = misses_of(Casts::default(), &sums_under(Casts::default()));
    if uncast.iter().all(|&miss| miss == 1.0) {
        return Casts::default();
    }

    let factors = || outputs.iter().flat_map(|output| &output.factors.pairs);
    let [input, weight, product, bias] = [
        peak(factors().map(|factors| factors.0)),
        peak(factors().map(|factors| factors.1)),
        peak(factors().map(|factors| factors.0 * factors.1)),
        peak(outputs.iter().map(|output| plain.early_bias(output.map))),
    ];
    // A cast under which a whole operand underflows would excuse leaving that operand out.
    let keeps_operands = |casts: &Casts| {
        [
            (casts.input, input),
            (casts.weights, weight),
            (casts.products, product),
            (casts.bias, bias),
        ]
        .into_iter()
        .all(|(cast, peak)| peak == 0.0 || cast.apply(peak) != 0.0)
    };
    // Truncating byte / 255 to bf16 gives exactly byte / 256. That is a likelier bug than an
    // arithmetic, unless the weights or the output show bf16 too.
    let only_divides_by_256 = |casts: &Casts| {
        stored != Element::Bf16
            && factors().all(|&(x, w)| {
                (casts.input.apply(x) - x * (255.0 / 256.0)).abs() <= 4.0 * f32::EPSILON * x.abs()
                    && casts.product(x, w) == casts.input.apply(x) * w
            })
    };
    let mut operand_casts = Casts::of_operands();
    operand_casts.retain(|casts| casts.input == Cast::NONE || !only_divides_by_256(casts));
    let candidates = operand_casts.into_par_iter().flat_map_iter(|operands| {
        let sums = sums_under(operands);
        let all = with_bias_and_output(operands, stored).into_iter().filter(keeps_operands);
        all.map(move |casts| (casts, misses_of(casts, &sums)))
    });
    let candidates: Vec<(Casts, Vec<f64>)> = candidates.collect();
    // No kernel adds bf16 operands in f16, and truncating them would excuse a factor such as 255/256.
    let suits_the_sums = |casts: &Casts| {
        (stored, sums) != (Element::F32, Element::F16)
            || casts.of_factors().format != FloatFormat::Bf16
    };
    let evident = candidates
        .iter()
        .filter(|(casts, misses)| suits_the_sums(casts) && is_evident(stored, misses, &uncast));
    // 16-bit sums blur every prediction. Their operands have the same type, or are not rounded.
    let narrow = if is_partial { sums } else { stored }.format();
    let usual = candidates.iter().filter(|(casts, _)| {
        let format = casts.of_factors().format;
        (format == narrow || format == FloatFormat::F32) && casts.output == RoundingMode::Nearest
    });
    let step = narrow.unit() / FloatFormat::F32.unit() / 16.0;
    best(evident, |miss| miss.ln())
        .or_else(|| best(usual, |miss| (miss / step).powi(2).ln_1p()))
        .unwrap_or_default()
}

/// A flat area counts once, and elements that are not finite tell nothing.
fn distinct_outputs(prediction: &Prediction, elements: &[(Index, f32)]) -> Vec<Output> {
    let mut seen = HashSet::new();
    let outputs =
        elements.iter().filter_map(|&(at, got)| {
            let (map, factors) = prediction.factors(at, got)?;
            let sum = factors.sum(Casts::default());
            let noise = f32_noise(prediction.hypothesis, map, sum).max(f64::MIN_POSITIVE);
            let is_usable = got.is_finite() && sum.value.is_finite();
            (is_usable && seen.insert((map, sum.value.to_bits(), got.to_bits())))
                .then_some(Output { map, got, factors, noise })
        });
    outputs.collect()
}

fn with_bias_and_output(operands: Casts, stored: Element) -> Vec<Casts> {
    let mut all = vec![operands];
    if operands.of_factors() != Cast::NONE {
        all.push(Casts { bias: operands.of_factors(), ..operands });
    }
    if stored != Element::F32 {
        let truncating = |casts| Casts { output: RoundingMode::Truncate, ..casts };
        all.extend(all.clone().into_iter().map(truncating));
    }
    all
}

/// Whether casts that leave these `misses` do too much better than none for it to be luck.
fn is_evident(stored: Element, misses: &[f64], uncast: &[f64]) -> bool {
    let contested = || misses.iter().zip(uncast).filter(|&(&a, &b)| a > 1.0 || b > 1.0);
    let count = contested().count() as f64;
    match stored {
        Element::F32 => contested().map(|(cast, uncast)| (uncast / cast).ln()).sum::<f64>() > count,
        // Among so few digits, only exact hits count. A fault may spoil some of the outputs.
        _ => {
            let hits = contested().filter(|&(&miss, _)| miss == 1.0).count() as f64;
            let lost = contested().filter(|&(_, &uncast)| uncast == 1.0).count() as f64;
            hits > 0.8 * count || (hits > 16.0 + 8.0 * lost && hits > 0.3 * count)
        }
    }
}

/// The first of the candidates whose summed `loss` is about the least.
fn best<'a>(
    candidates: impl Iterator<Item = &'a (Casts, Vec<f64>)>,
    loss: impl Fn(f64) -> f64,
) -> Option<Casts> {
    let total = |misses: &[f64]| misses.iter().map(|&miss| loss(miss)).sum::<f64>();
    let losses: Vec<_> = candidates.map(|(casts, misses)| (*casts, total(misses))).collect();
    let least = losses.iter().map(|&(_, loss)| loss).min_by(f64::total_cmp)?;
    losses.into_iter().find(|&(_, loss)| loss <= least + 0.1).map(|(casts, _)| casts)
}
