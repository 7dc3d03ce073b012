//! Fits the factor and offset that would turn each right map into the dump's.

use std::collections::HashSet;
use std::fmt;

use super::numbers::number;
use crate::math::tensor::{Element, Shape, Tensor};

/// About how many outputs of each map are fitted.
const MOST_POINTS: usize = 4096;
/// How many more distinct outputs than parameters a fit needs, to be more than a way through them.
const SPARE_POINTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub factor: f64,
    pub offset: f64,
}

impl Line {
    pub const IDENTITY: Self = Self { factor: 1.0, offset: 0.0 };

    pub fn apply(self, value: f64) -> f64 {
        self.factor * value + self.offset
    }
}

/// What is done to each finished map. It displays as what the kernel does.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub lines: Vec<Line>,
    /// For each map, how far the fit's own error may move an output.
    pub(super) errors: Vec<f64>,
}

/// A right value, and the dump's.
type Point = (f64, f64);

impl Scaling {
    /// The scalings that clearly bring `expected` nearer to `got`, those with fewest parameters
    /// first: one factor or one line for all maps, and then the same for each.
    pub(super) fn fit(expected: &Tensor, got: &Tensor, stored: Element) -> Vec<Self> {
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
                let of_each = 1 + usize::from(has_offset);
                let lines = lines.filter(|lines| is_borne_out(&maps, lines, is_shared, of_each));
                fits.extend(lines.map(|lines| Self { lines, errors: errors.clone() }));
            }
        }
        fits
    }
}

/// How far a prediction may lie from the truth, if it is fitted to `values` with this relative `noise`.
pub(super) fn fit_error(noise: f64, values: impl Iterator<Item = f64>) -> f64 {
    let finite = values.filter(|value| value.is_finite());
    let (squares, count) = finite.fold((0.0, 0.0), |(sum, n), v| (sum + v * v, n + 1.0_f64));
    (4.0 * noise).max(2e-5) * (squares / count.max(1.0)).sqrt()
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
    if is_right { Some(Line::IDENTITY) } else { fit_line(points, has_offset) }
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

/// An F-test: whether `lines` remove far more error than as many parameters would by chance.
fn is_borne_out(maps: &[Vec<Point>], lines: &[Line], is_shared: bool, of_each: usize) -> bool {
    let changed = || maps.iter().zip(lines).filter(|(_, line)| **line != Line::IDENTITY);
    let parameters = of_each * if is_shared { 1 } else { changed().count() };
    let count: usize = changed().map(|(points, _)| points.len()).sum();
    let before: f64 = changed().map(|(points, _)| squared_error(points, Line::IDENTITY)).sum();
    let after: f64 = changed().map(|(points, &line)| squared_error(points, line)).sum();
    count >= 2 * parameters + SPARE_POINTS
        && (before - after) / parameters as f64 > 30.0 * after / (count - parameters) as f64
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "by {}", number(self.factor as f32))?;
        match self.offset {
            0.0 => Ok(()),
            offset => write!(f, " and adds {}", number(offset as f32)),
        }
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 3;
        if self.lines.iter().all(|line| *line == self.lines[0]) {
            return write!(f, "multiplies its output {}", self.lines[0]);
        }
        let changed = self.lines.iter().enumerate().filter(|(_, line)| **line != Line::IDENTITY);
        let changed: Vec<_> = changed.map(|(map, line)| format!("map {map} {line}")).collect();
        let shown = changed[..changed.len().min(SHOWN)].join("; ");
        let more = if changed.len() > SHOWN { "; …" } else { "" };
        write!(f, "scales {} of its maps (it multiplies {shown}{more})", changed.len())
    }
}
