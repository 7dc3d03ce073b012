//! Fits the factor and offset that would turn each right map into the dump's.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::least_squares::beats_chance;
use crate::base::wording::counted;
use crate::diagnose::kernel::line::Line;
use crate::math::statistics::rms;
use crate::math::tensor::{Element, Shape, Tensor};

/// About how many outputs of each map are fitted.
const MOST_POINTS: usize = 4096;

/// What is done to each map or channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub lines: Vec<Line>,
    /// For each map, how far the fit's own error may move an output.
    pub(crate) errors: Vec<f64>,
    /// How many numbers were fitted.
    pub(crate) parameters: usize,
}

/// A right value, and the dump's.
type Point = (f64, f64);

impl Scaling {
    /// For a kernel that has it, with nothing fitted.
    pub fn new(lines: Vec<Line>) -> Self {
        Self { lines, errors: Vec::new(), parameters: 0 }
    }

    pub(crate) fn after(&self, first: &[Line]) -> Arc<[Line]> {
        self.lines.iter().enumerate().map(|(at, line)| line.after(Line::among(first, at))).collect()
    }

    /// As what a kernel does to its `whole` input or output, which has a line for each `part`.
    pub(crate) fn describe(&self, f: &mut fmt::Formatter, whole: &str, part: &str) -> fmt::Result {
        const SHOWN: usize = 3;
        if self.lines.iter().all(|line| *line == self.lines[0]) {
            return write!(f, "multiplies its {whole} {}", self.lines[0]);
        }
        let changed = self.lines.iter().enumerate().filter(|(_, line)| **line != Line::IDENTITY);
        let changed: Vec<_> = changed.map(|(at, line)| format!("{part} {at} {line}")).collect();
        let shown = changed[..changed.len().min(SHOWN)].join("; ");
        let more = if changed.len() > SHOWN { "; …" } else { "" };
        write!(f, "scales {} (it multiplies {shown}{more})", counted(changed.len(), part))
    }

    /// The scalings that clearly bring `expected` nearer to `got`, those with fewest parameters
    /// first: one factor or one line for all maps, and then the same for each.
    pub(crate) fn fit(expected: &Tensor, got: &Tensor, stored: Element) -> Vec<Self> {
        let maps: Vec<_> = (0..got.shape().c).map(|map| points(expected, got, map)).collect();
        let error_in = |map: &Vec<Point>| {
            // A line through many points averages their rounding out.
            let share = (3.0 / (map.len() as f64).sqrt()).min(1.0);
            fit_error(share * stored.format().unit(), map.iter().map(|point| point.1))
        };
        let errors: Vec<f64> = maps.iter().map(error_in).collect();
        let (pooled, mut fits) = (maps.concat(), Vec::new());
        for is_shared in [true, false] {
            for has_offset in [false, true] {
                let lines: Option<Vec<Line>> = match is_shared {
                    true => fit_line(&pooled, has_offset).map(|line| vec![line; maps.len()]),
                    false => maps.iter().map(|map| fit_map(map, has_offset, stored)).collect(),
                };
                let Some(lines) = lines else { continue };
                let changed = lines.iter().filter(|&&line| line != Line::IDENTITY).count();
                let parameters =
                    (1 + usize::from(has_offset)) * if is_shared { 1 } else { changed };
                if is_borne_out(&maps, &lines, parameters) {
                    fits.push(Self { lines, errors: errors.clone(), parameters });
                }
            }
        }
        fits
    }
}

/// How far a prediction may lie from the truth, if it is fitted to `values` with this relative `noise`.
pub(crate) fn fit_error(noise: f64, values: impl Iterator<Item = f64>) -> f64 {
    (4.0 * noise).max(2e-5) * rms(values.filter(|value| value.is_finite()))
}

/// A flat area counts once.
fn points(expected: &Tensor, got: &Tensor, map: usize) -> Vec<Point> {
    let pixels = Shape { c: 1, ..got.shape() };
    let pairs = (0..pixels.n).flat_map(|n| expected.plane(n, map).iter().zip(got.plane(n, map)));
    let mut seen = HashSet::new();
    pairs
        .step_by((pixels.count() / MOST_POINTS) | 1)
        .filter(|(expected, got)| expected.is_finite() && got.is_finite())
        .filter(|(expected, got)| seen.insert((expected.to_bits(), got.to_bits())))
        .map(|(&expected, &got)| (expected.into(), got.into()))
        .collect()
}

/// A map that is right as it is keeps the identity.
fn fit_map(points: &[Point], has_offset: bool, stored: Element) -> Option<Line> {
    let rounding = (2.0 * stored.format().unit()).max(1e-6);
    let size = squared_error(points, Line { factor: 0.0, offset: 0.0 });
    let is_right = squared_error(points, Line::IDENTITY) <= size * (rounding / 4.0).powi(2);
    // A line passes within the rounding of a few 16-bit values all too easily.
    let is_enough = stored == Element::F32 || !has_offset || points.len() >= 8;
    if is_right { Some(Line::IDENTITY) } else { fit_line(points, has_offset).filter(|_| is_enough) }
}

/// `None` where the dump is constant and the right values are not: that is no scaling.
fn fit_line(points: &[Point], has_offset: bool) -> Option<Line> {
    let varies =
        |side: fn(&Point) -> f64| points.iter().any(|point| side(point) != side(&points[0]));
    if varies(|point| point.0) && !varies(|point| point.1) {
        return None;
    }
    let mean = |side: fn(&Point) -> f64| match has_offset {
        true => points.iter().map(side).sum::<f64>() / points.len() as f64,
        false => 0.0,
    };
    let (mean_x, mean_y) = (mean(|point| point.0), mean(|point| point.1));
    let covariance: f64 = points.iter().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum();
    let variance: f64 = points.iter().map(|(x, _)| (x - mean_x).powi(2)).sum();
    let factor = if variance > 0.0 { covariance / variance } else { 1.0 };
    factor.is_normal().then_some(Line { factor, offset: mean_y - factor * mean_x })
}

fn squared_error(points: &[Point], line: Line) -> f64 {
    points.iter().map(|&(x, y)| (y - line.apply(x)).powi(2)).sum()
}

fn is_borne_out(maps: &[Vec<Point>], lines: &[Line], parameters: usize) -> bool {
    let changed = || maps.iter().zip(lines).filter(|(_, line)| **line != Line::IDENTITY);
    let count: usize = changed().map(|(points, _)| points.len()).sum();
    let before: f64 = changed().map(|(points, _)| squared_error(points, Line::IDENTITY)).sum();
    let after: f64 = changed().map(|(points, &line)| squared_error(points, line)).sum();
    beats_chance([before, after], count, parameters)
}
