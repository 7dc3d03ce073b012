//! Tests whether small errors are what rounded sums leave: of their size, and with no structure.
//!
//! Each error may lie within the worst case of rounding while all of them together do not. So a
//! sample of errors is held against what the same sums give when they are simulated in the dump's
//! arithmetic, in several orders.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fmt;

use rayon::prelude::*;

use super::arithmetic::Arithmetic;
use super::bounds::{Bounds, activation_scale};
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::summation::Summation;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::numbers::rough;
use crate::math::statistics::{dot, rms};
use crate::math::tensor::{Element, Index};
use crate::math::tolerance::{F32_ACTIVATION, F32_BIAS, Tolerance, f32_drift};

/// In standard errors. Chance reaches it about once in 10¹⁰ tests.
const SIGNIFICANT: f64 = 6.5;
/// No correlation is tested in fewer distinct outputs.
const FEWEST_ROWS: usize = 16;

/// What sets a dump's small errors apart from rounding. It displays as a clause about "they".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pattern {
    pub kind: PatternKind,
    /// The one map in which it was found, if it was not found across all.
    pub map: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatternKind {
    /// The errors are `share` times the term of this weight, as (0, c, ky, kx).
    Term {
        weight: Index,
        share: f64,
    },
    /// They are `share` times the output.
    Output {
        share: f64,
    },
    Offset {
        mean: f64,
    },
    /// They are `share` times the layer's second input.
    Residual {
        share: f64,
    },
    /// They are so many `times` larger than sums in this type leave.
    TooLarge {
        times: f64,
        sums: Element,
    },
    /// Many outputs are exact, though others are far off.
    Uneven,
}

/// An element of a dump.
#[derive(Clone, Copy)]
pub(crate) struct Observed {
    pub at: Index,
    pub got: f32,
    /// The standard deviation that the kernel's method adds to its sum.
    pub noise: f64,
}

/// One output. All but `products` and `bias` is measured after the activation.
struct Row {
    map: usize,
    products: Vec<f32>,
    bias: f64,
    /// The prediction, as the dump's type holds it.
    predicted: f64,
    error: f64,
    /// How much the output moves with its sum.
    slope: f64,
    /// The standard deviation of the error of a running sum.
    deviation: f64,
    /// How far errors may follow a term: a 16-bit sum really does lose one of under half an ulp.
    term_bias: f64,
    /// How far they may follow the output, or lean to one side.
    output_bias: f64,
    /// The error that may come from other steps than the additions.
    slack: f64,
}

/// The errors of some outputs, each divided by its row's deviation.
pub(crate) struct Residuals<'a> {
    hypothesis: &'a Hypothesis,
    arithmetic: Arithmetic,
    rows: Vec<Row>,
    errors: Vec<f64>,
    /// The same for each simulated sum. Most dumps are cleared without them.
    simulated: OnceCell<Vec<Vec<f64>>>,
}

impl<'a> Residuals<'a> {
    pub(crate) fn new(
        prediction: &Prediction<'a>,
        bounds: &Bounds,
        arithmetic: Arithmetic,
        elements: &[Observed],
    ) -> Self {
        let row = |&observed: &Observed| Row::new(prediction, bounds, arithmetic, observed);
        let mut rows: Vec<Row> = elements.par_iter().filter_map(row).collect();
        // All of a flat area rounds alike, so it counts once.
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert((row.map, row.deviation.to_bits(), row.error.to_bits())));
        let errors = rows.iter().map(|row| row.error / row.deviation).collect();
        let hypothesis = prediction.hypothesis;
        Self { hypothesis, arithmetic, rows, errors, simulated: OnceCell::new() }
    }

    pub(crate) fn pattern(&self) -> Option<PatternKind> {
        self.correlation().or_else(|| self.excess()).or_else(|| self.unevenness())
    }

    /// The most significant of the correlations that rounding does not explain.
    fn correlation(&self) -> Option<PatternKind> {
        if self.rows.len() < FEWEST_ROWS {
            return None;
        }
        let (ones, outputs) = (self.column(|_| 1.0), self.column(|row| row.predicted));
        let output_bias = self.column(|row| row.output_bias);
        let term_bias = self.column(|row| row.term_bias);
        let centred_outputs = without(outputs.clone(), &ones);
        let filter = self.hypothesis.subject.filter();

        let mut found = Vec::new();
        if let Some(fit) = Regression::significant(outputs, &self.errors, &output_bias) {
            found.push((PatternKind::Output { share: fit.slope }, fit));
        }
        if let Some(fit) = Regression::significant(ones.clone(), &self.errors, &output_bias) {
            found.push((PatternKind::Offset { mean: fit.slope }, fit));
        }
        self.keep_beyond_rounding(&mut found, |errors| rms(errors.iter().copied()));

        // A term is tested on what it does not share with the output, which has its own test.
        let own_part = |column: Vec<f64>| without(without(column, &ones), &centred_outputs);
        let (rows, errors) = (&self.rows, &self.errors);
        let terms = (0..filter.count()).into_par_iter().filter_map(|term| {
            let value = |row: &Row| row.slope * f64::from(row.products[term]) / row.deviation;
            let own = own_part(rows.iter().map(value).collect());
            let fit = Regression::significant(own, errors, &term_bias)?;
            Some((PatternKind::Term { weight: filter.index(term), share: fit.slope }, fit))
        });
        let mut terms: Vec<_> = terms.collect();
        self.keep_beyond_rounding(&mut terms, |errors| rms(own_part(errors.to_vec())));
        found.into_iter().chain(terms).max_by(|a, b| a.1.z.total_cmp(&b.1.z)).map(|(kind, _)| kind)
    }

    /// Drops the correlations that the errors of rounded sums have too. On smooth pictures they do,
    /// because like terms round alike, and a long sum of one sign loses its last terms.
    fn keep_beyond_rounding(
        &self,
        found: &mut Vec<(PatternKind, Regression)>,
        size_of: impl Fn(&[f64]) -> f64,
    ) {
        if found.is_empty() {
            return;
        }
        // A dump with smaller errors than a simulated sum has, has less structure too.
        let size = size_of(&self.errors);
        let scale = |errors: &[f64]| (2.0 * size / size_of(errors)).min(1.0);
        let simulated: Vec<_> = self.simulated().iter().map(|it| (it, scale(it))).collect();
        found.retain(|(_, fit)| {
            let all: Vec<f64> =
                simulated.iter().map(|(errors, scale)| dot(&fit.column, errors) * scale).collect();
            let mean = all.iter().sum::<f64>() / all.len() as f64;
            fit.excess > 2.0 * mean.abs() + SIGNIFICANT * rms(all.iter().map(|value| value - mean))
        });
    }

    fn excess(&self) -> Option<PatternKind> {
        let beyond_slack = |row: &Row| (row.error.abs() - row.slack).max(0.0) / row.deviation;
        let size = rms(self.rows.iter().map(beyond_slack));
        let allowed = 2.0 + 6.0 / (self.rows.len() as f64).sqrt();
        if size <= allowed {
            return None;
        }
        let sizes = self.simulated().iter().map(|errors| rms(errors.iter().copied()));
        let times = size / sizes.fold(1.0, f64::max);
        (times > allowed).then_some(PatternKind::TooLarge { times, sums: self.arithmetic.sums })
    }

    /// Errors that are typically many ulps seldom come out as none.
    fn unevenness(&self) -> Option<PatternKind> {
        let inexact: Vec<f64> = self.errors.iter().copied().filter(|&error| error != 0.0).collect();
        let size = rms(inexact);
        let format = self.arithmetic.sums.format();
        let is_blurred = |&i: &usize| {
            let row = &self.rows[i];
            size * row.deviation > 2.0 * (format.ulp(row.predicted) + row.term_bias)
        };
        let mostly_exact = |rows: &[usize]| {
            let exact = rows.iter().filter(|&&i| self.errors[i] == 0.0).count();
            exact >= rows.len() / 2 + FEWEST_ROWS
        };
        let mut rows: Vec<usize> = (0..self.rows.len()).filter(is_blurred).collect();
        if self.arithmetic.sums == Element::F32 || !mostly_exact(&rows) {
            return None;
        }
        // Sums of few or round terms are exact in any order.
        rows.retain(|&i| self.simulated().iter().filter(|errors| errors[i] == 0.0).count() < 3);
        mostly_exact(&rows).then_some(PatternKind::Uneven)
    }

    fn column(&self, value: impl Fn(&Row) -> f64) -> Vec<f64> {
        self.rows.iter().map(|row| value(row) / row.deviation).collect()
    }

    fn simulated(&self) -> &[Vec<f64>] {
        let (hypothesis, rows) = (self.hypothesis, &self.rows);
        let Arithmetic { casts, sums, stored, .. } = self.arithmetic;
        let errors_of = |summation: &Summation| {
            let error = |row: &Row| {
                let total = summation.run(sums.format(), &row.products, row.bias);
                let got = casts.store(stored, hypothesis.activate(row.map, total));
                let error = (f64::from(got) - row.predicted) / row.deviation;
                if error.is_finite() { error } else { 0.0 }
            };
            rows.par_iter().map(error).collect()
        };
        self.simulated.get_or_init(|| {
            Summation::variety(hypothesis.subject.filter()).iter().map(errors_of).collect()
        })
    }
}

impl Row {
    /// `None` for an output that is unwritten, not finite, or held constant by its activation.
    fn new(
        prediction: &Prediction,
        bounds: &Bounds,
        arithmetic: Arithmetic,
        Observed { at, got, noise }: Observed,
    ) -> Option<Self> {
        let (hypothesis, (map, factors)) = (prediction.hypothesis, prediction.factors(at, got)?);
        let Arithmetic { casts, sums, stored, .. } = arithmetic;
        let (products, sum) = (factors.products(casts), factors.sum(casts));
        let bias = f64::from(hypothesis.early_bias(map)) + f64::from(factors.residual);

        let (mut running, mut squares, mut peak) = (0.0, 0.0, 0.0_f64);
        for &product in products.iter().filter(|&&product| product != 0.0) {
            running += f64::from(product);
            let partial = running.abs().max((running + bias).abs());
            squares += partial * partial;
            peak = peak.max(partial).max(product.abs().into());
        }
        let (total, unit) = (running + bias, sums.format().unit());
        let magnitude = bounds.magnitude(hypothesis, map, sum);
        let underflow = unit * sums.format().min_normal() * products.len() as f64;
        let of_additions = unit * squares.sqrt() / 2.0 + underflow + noise;
        let reach = of_additions + 1e-7 * magnitude;
        let [below, exact, above] =
            [-reach, 0.0, reach].map(|shift| hypothesis.activate(map, total + shift));
        let slope = (above - below) / (2.0 * reach);
        let predicted = f64::from(casts.store(stored, exact));
        let error = f64::from(got) - predicted;
        if !slope.is_normal() || !error.is_finite() {
            return None;
        }

        let scale = activation_scale(hypothesis.activation, total, exact.abs());
        // Rounding a filter's transform moves all its outputs alike, the more so the fewer it reads.
        let of_method = slope.abs() * noise / (hypothesis.subject.filter().c as f64).sqrt();
        let of_fit = hypothesis.leeway(map) + of_method;
        let (term_bias, output_bias, slack);
        if sums == Element::F32 {
            // Matrix units truncate, once for every few terms.
            let truncation = f32_drift(products.len()) * peak / 8.0;
            term_bias = slope.abs() * F32_BIAS * magnitude + F32_ACTIVATION * scale + of_fit;
            output_bias = term_bias + slope.abs() * truncation;
            slack = slope.abs() * Tolerance::of(sums).of_sum * magnitude + output_bias;
        } else {
            let curve = if hypothesis.activation.is_piecewise_linear() { 0.0 } else { 2.0 * scale };
            let of_finish =
                unit * (slope.abs() * bias.abs() + curve) + sums.format().min_normal() + of_fit;
            term_bias = slope.abs() * unit * (peak - bias.abs()).max(0.0) + of_finish;
            // Under the noise of 16-bit sums, truncated operands can pass for rounded ones.
            output_bias = 2.0 * unit * (slope * running).abs() + of_finish;
            slack = slope.abs() * unit * magnitude / 2.0 + term_bias + output_bias;
        }
        let ulp = stored.format().ulp(predicted);
        let deviation = (slope * of_additions).hypot(0.3 * (ulp + term_bias));
        let slack = slack + ulp;
        Some(Self {
            map,
            products,
            bias,
            predicted,
            error,
            slope,
            deviation,
            term_bias,
            output_bias,
            slack,
        })
    }
}

/// The least-squares line through the origin that gives the errors from one column.
struct Regression {
    column: Vec<f64>,
    slope: f64,
    /// By how much column · errors passes what the allowed bias could make of it.
    excess: f64,
    /// The same in standard errors.
    z: f64,
}

impl Regression {
    fn significant(column: Vec<f64>, errors: &[f64], allowed_bias: &[f64]) -> Option<Self> {
        let (product, squares) = (dot(&column, errors), dot(&column, &column));
        let allowed: f64 = column.iter().zip(allowed_bias).map(|(v, bias)| v.abs() * bias).sum();
        let (slope, excess) = (product / squares, product.abs() - allowed);
        if excess <= 0.0 {
            return None;
        }
        let count = errors.len() as f64;
        let pairs = || column.iter().zip(errors);
        let pooled = rms(pairs().map(|(v, error)| error - slope * v)) * squares.sqrt();
        // White's estimate, for errors that are larger where the column is.
        let robust = rms(pairs().map(|(v, error)| v * (error - slope * v))) * count.sqrt();
        let z = excess / pooled.max(robust);
        // This takes ten rows at the least, so that one outlier is no correlation.
        let is_widespread = product.abs() > 3.0 * rms(pairs().map(|(v, e)| v * e)) * count.sqrt();
        let is_significant = is_widespread && z > SIGNIFICANT * (1.0 + 16.0 / count);
        is_significant.then_some(Self { column, slope, excess, z })
    }
}

/// `column` less its projection on `other`.
fn without(mut column: Vec<f64>, other: &[f64]) -> Vec<f64> {
    let share = dot(&column, other) / dot(other, other).max(f64::MIN_POSITIVE);
    column.iter_mut().zip(other).for_each(|(value, other)| *value -= share * other);
    column
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(map) = self.map {
            write!(f, "in map {map} ")?;
        }
        match self.kind {
            PatternKind::Term { weight: Index { c, y, x, .. }, share } => write!(
                f,
                "they follow the term of input channel {c} and tap ({y}, {x}), times {}",
                rough(share)
            ),
            PatternKind::Output { share } => {
                write!(f, "they follow the output, times {}", rough(share))
            }
            PatternKind::Offset { mean } => write!(f, "they average {}", rough(mean)),
            PatternKind::Residual { share } => {
                write!(f, "they follow the second input, times {}", rough(share))
            }
            PatternKind::TooLarge { times, sums } => {
                write!(f, "they are {times:.0} times as large as {sums} sums leave")
            }
            PatternKind::Uneven => f.write_str("they spare most outputs"),
        }
    }
}
