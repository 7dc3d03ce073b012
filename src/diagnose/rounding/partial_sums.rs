//! Recognises an f32 dump whose kernel added up 16-bit partial sums. Its values are no 16-bit
//! numbers, so they must show those sums in another way.

use std::collections::HashSet;

use rayon::prelude::*;

use super::arithmetic::{Cast, Casts};
use crate::diagnose::kernel::summation::TermOrder;
use crate::diagnose::kernel::sums::{Factors, Prediction};
use crate::math::tensor::{Element, FloatFormat, Index, RoundingMode, Shape};

const MOST_OUTPUTS: usize = 64;
const FEWEST_OUTPUTS: usize = 24;
/// So many outputs are recomputed for each way to split the sum.
const RECOMPUTED: usize = 12;

struct Output {
    factors: Factors,
    /// The sum behind the dump's value, with neither bias nor residual.
    sum: f64,
    /// How well that is known.
    doubt: f64,
}

/// How the terms of one part are added.
#[derive(Clone, Copy)]
enum Within {
    /// Exactly, as by a dot product.
    AtOnce,
    Fused,
    Separately,
}

/// The type of the partial sums that these `elements` of a dump show, if they show any.
pub(crate) fn partial_sum_type(right: &Prediction, elements: &[(Index, f32)]) -> Option<Element> {
    let (kernel, mut seen) = (right.hypothesis, HashSet::new());
    let output = |&(at, got): &(Index, f32)| {
        let (map, factors) = right.factors(at, got)?;
        let total = kernel.total_behind(map, got)?;
        let sum = total - f64::from(kernel.early_bias(map)) - f64::from(factors.residual);
        let steps = if kernel.activation.is_piecewise_linear() { 1.0 } else { 8.0 };
        Some(Output { factors, sum, doubt: steps * FloatFormat::F32.ulp(total) })
    };
    let some = elements.iter().step_by(elements.len().div_ceil(4 * MOST_OUTPUTS));
    let distinct = some.filter(|(_, got)| seen.insert(got.to_bits()));
    let outputs: Vec<Output> = distinct.filter_map(output).take(MOST_OUTPUTS).collect();
    let filter =
        kernel.subject.conv().filter(|_| outputs.len() >= FEWEST_OUTPUTS)?.weights().shape();

    let formats = [Element::F16, Element::Bf16];
    let share_coarse = |times, sum: &dyn Fn(&Output) -> f64| {
        outputs.iter().filter(|it| it.is_coarse(sum(it), times)).count() as f64
            / outputs.len() as f64
    };
    let typical = miss(&outputs, Casts::default(), 2);
    if share_coarse(32.0, &|it| it.sum) > 0.6 {
        // Operands of few digits give coarse sums too, with no rounding at all.
        let gives_them = |casts: Casts| {
            share_coarse(32.0, &|it| it.factors.sum(casts).value) > 0.3
                && (casts == Casts::default()
                    || 8.0 * miss(&outputs, casts, 4) < miss(&outputs, Casts::default(), 4))
        };
        let needs_bf16 =
            share_coarse(1024.0, &|it| it.sum) > 0.5 && typical > 4.0 * FloatFormat::F16.unit();
        return (!Casts::of_operands().into_iter().any(gives_them))
            .then_some(formats[usize::from(needs_bf16)]);
    }
    let is_near = (1e-5..0.05).contains(&typical);
    let filter = Shape { n: 1, ..filter };
    let sequences: Vec<_> = TermOrder::usual(filter).iter().map(|it| it.sequence(filter)).collect();
    let sizes = [2, 3, 4, 8, 16, 32, 64, 128, filter.w, filter.area(), 4 * filter.area(), filter.c];
    let mut ways = Vec::new();
    for element in formats.into_iter().filter(|_| is_near) {
        for sequence in &sequences {
            for size in sizes.into_iter().filter(|&size| 1 < size && size < filter.count()) {
                let withins = [Within::AtOnce, Within::Fused, Within::Separately];
                ways.extend(withins.map(|within| (element, sequence, size, within)));
            }
        }
    }
    let found = ways.into_par_iter().find_first(|&(element, sequence, size, within)| {
        let mut misses = outputs[..RECOMPUTED].iter().filter(|it| {
            let [sum, plain] = it.recomputed(element.format(), sequence.chunks(size), within);
            (sum - it.sum).abs() > (plain - it.sum).abs() / 30.0
        });
        misses.nth(2).is_none()
    });
    found.map(|(element, ..)| element)
}

/// The error, as a share of its sum, that one in `every` so many outputs stay under with `casts`.
fn miss(outputs: &[Output], casts: Casts, every: usize) -> f64 {
    let miss = |it: &Output| (it.factors.sum(casts).value / it.sum - 1.0).abs();
    let mut misses: Vec<f64> = outputs.iter().map(miss).collect();
    misses.sort_by(f64::total_cmp);
    misses[misses.len() / every]
}

impl Output {
    /// A sum of a few 16-bit numbers is a multiple of the smallest one's last digit, so it ends in
    /// zeros. This asks whether `sum` is a multiple of so many `times` the doubt.
    fn is_coarse(&self, sum: f64, times: f64) -> bool {
        let steps = sum / (times * self.doubt);
        (steps - steps.round()).abs() * times <= 1.0
    }

    /// The sum of these `parts`, each rounded to `format`, and the same with no rounding.
    fn recomputed<'a>(
        &self,
        format: FloatFormat,
        parts: impl Iterator<Item = &'a [usize]>,
        within: Within,
    ) -> [f64; 2] {
        let cast = Cast { format, mode: RoundingMode::Nearest };
        let round = |value: f64| format.round(value, RoundingMode::Nearest);
        let product = |&term: &usize| {
            let (x, w) = self.factors.pairs[term];
            f64::from(cast.apply(x)) * f64::from(cast.apply(w))
        };
        parts.fold([0.0; 2], |[sum, plain], part| {
            let products = part.iter().map(product);
            let exact: f64 = products.clone().sum();
            let partial = match within {
                Within::AtOnce => round(exact),
                Within::Fused => products.fold(0.0, |sum, product| round(sum + product)),
                Within::Separately => {
                    products.fold(0.0, |sum, product| round(sum + round(product)))
                }
            };
            [sum + partial, plain + exact]
        })
    }
}
