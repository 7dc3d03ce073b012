//! Where two tensors differ.

use std::fmt;

use rayon::prelude::*;

use super::numbers::number;
use crate::base::wording::{counted, either};
use crate::math::tensor::{Index, Shape, Tensor, distance, is_unwritten};

/// More runs of rows, columns or channels than this are not listed.
const MOST_RUNS: usize = 4;
const LONG_RUN: usize = 32;
const LONGEST_PERIOD: usize = 1024;

/// The wrong elements in one row, column, channel, lane or image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub wrong: usize,
    /// How many elements there are. Lanes differ in that, when the last quad is not full.
    pub of: usize,
    /// Σ|got − expected| over those that are finite.
    pub error: f64,
}

impl Tally {
    fn add(&mut self, other: Self) {
        (self.wrong, self.error) = (self.wrong + other.wrong, self.error + other.error);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    pub at: Index,
    pub expected: f32,
    pub got: f32,
}

impl Difference {
    fn size(&self) -> f64 {
        distance(self.expected, self.got).into()
    }
}

/// The wrong elements of a tensor, summed along each axis. It displays as one sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Errors {
    pub shape: Shape,
    pub total: Tally,
    pub by_image: Vec<Tally>,
    pub by_channel: Vec<Tally>,
    /// By channel % 4.
    pub by_lane: Vec<Tally>,
    pub by_row: Vec<Tally>,
    pub by_column: Vec<Tally>,
    /// In NCHW order.
    pub first: Option<Difference>,
    pub largest: Option<Difference>,
    /// How many pixels in from the edge the wrong elements reach.
    depth: usize,
    all_alike: bool,
    mask: Vec<bool>,
}

impl Errors {
    /// Sums up the differences that `mask` marks as wrong, in NCHW order.
    ///
    /// # Panics
    /// If the shapes differ.
    pub fn new(expected: &Tensor, got: &Tensor, mask: Vec<bool>) -> Self {
        let shape = expected.shape();
        assert_eq!(shape, got.shape());
        let tally = |of| Tally { of, ..Tally::default() };
        let tallies = |len| vec![tally(shape.count() / len); len];
        let lane = |lane: usize| tally(shape.count() / shape.c * (shape.c - lane).div_ceil(4));
        let mut errors = Self {
            shape,
            total: tally(shape.count()),
            by_image: tallies(shape.n),
            by_channel: tallies(shape.c),
            by_lane: (0..shape.c.min(4)).map(lane).collect(),
            by_row: tallies(shape.h),
            by_column: tallies(shape.w),
            first: None,
            largest: None,
            depth: 0,
            all_alike: true,
            mask: Vec::new(),
        };
        let rows = mask.chunks(shape.w).enumerate().filter(|(_, row)| row.contains(&true));
        for (row, mask) in rows {
            let [expected, got] = [expected, got].map(|it| &it.values()[row * shape.w..]);
            errors.count_row(shape.index(row * shape.w), mask, expected, got);
        }
        Self { mask, ..errors }
    }

    /// Compares two dumps when there is no reference. Sums cancel, so `tolerance` is a share of
    /// the larger of an element's size and the mean size.
    pub fn between(first: &Tensor, second: &Tensor, tolerance: f64) -> Self {
        let sizes = first.values().iter().zip(second.values()).map(|(a, b)| a.abs().min(b.abs()));
        let sum: f64 = sizes.filter(|size| size.is_finite()).map(f64::from).sum();
        let mean = sum / first.values().len() as f64;
        let pairs = first.values().par_iter().zip(second.values());
        let mask = pairs.map(|(&expected, &got)| {
            let (size, allowed) =
                (distance(expected, got), tolerance * mean.max(expected.abs().into()));
            f64::from(size) > allowed || size.is_infinite()
        });
        Self::new(first, second, mask.collect())
    }

    pub fn is_wrong(&self, at: Index) -> bool {
        self.mask[self.shape.offset(at)]
    }

    fn count_row(&mut self, start: Index, mask: &[bool], expected: &[f32], got: &[f32]) {
        let (Index { n, c, y, .. }, Shape { h, w, .. }) = (start, self.shape);
        let (mut row, mut most) = (Tally::default(), self.largest.map_or(-1.0, |it| it.size()));
        for x in (0..w).filter(|&x| mask[x]) {
            let difference =
                Difference { at: Index { x, ..start }, expected: expected[x], got: got[x] };
            let size = difference.size();
            let one = Tally { wrong: 1, of: 0, error: if size.is_finite() { size } else { 0.0 } };
            row.add(one);
            self.by_column[x].add(one);
            self.depth = self.depth.max(1 + y.min(x).min(h - 1 - y).min(w - 1 - x));
            self.all_alike &=
                self.first.get_or_insert(difference).got.to_bits() == got[x].to_bits();
            if size > most {
                (most, self.largest) = (size, Some(difference));
            }
        }
        let (channel, lane) = (&mut self.by_channel[c], &mut self.by_lane[c % 4]);
        for tally in [&mut self.total, &mut self.by_image[n], channel, lane, &mut self.by_row[y]] {
            tally.add(row);
        }
    }

    /// Up to `most` of the wrong elements, from all over the tensor.
    pub(crate) fn some(&self, most: usize) -> Vec<Index> {
        let wrong = self.mask.iter().enumerate().filter(|(_, is_wrong)| **is_wrong);
        let some = wrong.step_by(self.total.wrong.div_ceil(most) | 1);
        some.map(|(offset, _)| self.shape.index(offset)).collect()
    }

    /// Whole rows and whole columns that hold all the errors between them, as seams and tails do.
    fn cross(&self) -> Option<String> {
        let [rows, columns] = [&self.by_row, &self.by_column].map(|tallies| {
            let most = tallies.iter().map(|tally| tally.wrong).max().unwrap_or(0);
            tallies.iter().map(|tally| 4 * tally.wrong >= 3 * most).collect::<Vec<_>>()
        });
        let clean = |lines: &[bool]| lines.iter().filter(|&&is_hit| !is_hit).count();
        let is_covered = |(row, mask): (usize, &[bool])| {
            rows[row % self.shape.h]
                || mask.iter().zip(&columns).all(|(&wrong, &hit)| hit || !wrong)
        };
        let is_cross = 4 * clean(&rows) * clean(&columns) >= self.shape.area()
            && self.total.wrong >= 2 * (self.shape.h + self.shape.w)
            && self.mask.chunks(self.shape.w).enumerate().all(is_covered);
        let (rows, columns) = (entries(&rows, "row")?, entries(&columns, "column")?);
        is_cross.then(|| format!("along {rows}, and along {columns}"))
    }

    /// Where the wrong elements lie, such as "only in channels 4–5 and in column 18".
    pub fn place(&self) -> String {
        let wrong = self.total.wrong;
        let lanes = only(&self.by_lane, "lane", wrong).filter(|_| self.shape.c > 4);
        let maps = self.by_channel.iter().filter(|tally| tally.wrong > 0).count();
        let are_few = wrong >= 3 * maps && unlikely(self.shape.c - maps, self.shape.c, wrong);
        let channels = only(&self.by_channel, "channel", wrong)
            .or_else(|| are_few.then(|| format!("in {maps} of {} maps", self.shape.c)));
        let is_one_run = self.by_channel.chunk_by(|a, b| (a.wrong > 0) == (b.wrong > 0));
        let is_one_run = is_one_run.filter(|run| run[0].wrong > 0).count() == 1;
        let channels = if is_one_run { channels.or(lanes) } else { lanes.or(channels) };
        let (rows, columns) =
            (only(&self.by_row, "row", wrong), only(&self.by_column, "column", wrong));
        let inside = self.shape.h.saturating_sub(2 * self.depth)
            * self.shape.w.saturating_sub(2 * self.depth);
        let on_border =
            rows.is_none() && columns.is_none() && unlikely(inside, self.shape.area(), wrong);
        let border =
            on_border.then(|| format!("within {} of the border", counted(self.depth, "pixel")));
        let has_place = rows.is_some() || columns.is_some() || (on_border && self.depth <= 3);
        let cross = if has_place { None } else { self.cross() };
        let images = only(&self.by_image, "image", wrong);
        let places = [images, channels, rows, columns, cross.or(border)];
        let places: Vec<_> = places.into_iter().flatten().collect();
        match self.first {
            Some(first) if wrong == 1 => format!("at {}", first.at),
            _ if !places.is_empty() => format!("only {}", places.join(" and ")),
            _ if wrong * 4 > self.shape.count() => "all over the maps".to_owned(),
            _ => "scattered over the maps".to_owned(),
        }
    }
}

/// Whether `wrong` errors would hardly all miss `clean` of `all` places by chance.
fn unlikely(clean: usize, all: usize, wrong: usize) -> bool {
    wrong as f64 * (1.0 - clean as f64 / all as f64).ln() < -6.0
}

/// Names the entries that have errors, if they are few enough to be a pattern.
fn only(tallies: &[Tally], noun: &str, wrong: usize) -> Option<String> {
    let hit: Vec<bool> = tallies.iter().map(|tally| tally.wrong > 0).collect();
    let (first, last) = (hit.iter().position(|&it| it)?, hit.iter().rposition(|&it| it)?);
    let count = hit.iter().filter(|&&it| it).count();
    let is_telling = |count: usize| unlikely(hit.len() - count, hit.len(), wrong);
    // In a long stretch, an entry may be right by chance.
    let is_long = count > LONG_RUN && 2 * count > last + 1 - first && is_telling(last + 1 - first);
    let axis = [("row", "y"), ("column", "x")].into_iter().find(|&(name, _)| name == noun);
    let listed = entries(&hit, noun).filter(|_| is_telling(count) && wrong >= 3 * count);
    match axis {
        Some((_, axis)) if is_long && last + 1 == hit.len() && first > LONG_RUN => {
            Some(format!("from {axis} = {first} on"))
        }
        _ => listed
            .or_else(|| is_long.then(|| format!("{noun}s {first}–{last}")))
            .map(|it| format!("in {it}")),
    }
}

/// The entries that are `hit`, if they are a few runs or have a period.
fn entries(hit: &[bool], noun: &str) -> Option<String> {
    let runs = |numbers: &[usize]| -> Vec<String> {
        let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}–{last}"),
            _ => run[0].to_string(),
        });
        runs.collect()
    };
    let numbers: Vec<usize> = (0..hit.len()).filter(|&at| hit[at]).collect();
    let listed = runs(&numbers);
    if listed.len() <= MOST_RUNS {
        let plural = if numbers.len() > 1 { "s" } else { "" };
        return Some(format!("{noun}{plural} {}", listed.join(", ")));
    }
    // An edge has no neighbour, so it need not follow the period.
    let inner = &hit[1..hit.len() - 1];
    let repeats = |&period: &usize| inner.iter().zip(&inner[period..]).all(|(a, b)| a == b);
    let period = (2..=(inner.len() / 3).min(LONGEST_PERIOD)).find(repeats)?;
    let remainders: Vec<usize> = (0..period).filter(|&it| hit[period + it]).collect();
    let fits = numbers.iter().all(|number| remainders.contains(&(number % period)));
    let remainders = runs(&remainders);
    (fits && remainders.len() <= MOST_RUNS)
        .then(|| format!("{noun}s whose number % {period} is {}", either(remainders)))
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (wrong, count) = (self.total.wrong, self.shape.count());
        let Some(first) = self.first else { return write!(f, "All {count} elements agree.") };
        write!(
            f,
            "{wrong} of {count} elements {} wrong, {}",
            if wrong == 1 { "is" } else { "are" },
            self.place()
        )?;
        if self.all_alike && wrong > 1 {
            let verb = if is_unwritten(first.got) { "were all" } else { "all hold" };
            write!(f, "; they {verb} {}", number(first.got))?;
        }
        f.write_str(".")
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is {}, not {}", self.at, number(self.got), number(self.expected))
    }
}
