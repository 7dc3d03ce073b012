//! Where two tensors differ.

use std::fmt;

use rayon::prelude::*;

use super::numbers::{counted, number};
use crate::math::tensor::{Index, Shape, Tensor, distance, is_unwritten};

/// The wrong elements in one row, column, channel, lane or image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub wrong: usize,
    /// How many elements there are. Lanes differ in that, when the last quad is not full.
    pub of: usize,
    /// Σ|got − expected| over those that are finite.
    pub error: f64,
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
        for (offset, _) in mask.iter().enumerate().filter(|(_, is_wrong)| **is_wrong) {
            let (expected, got) = (expected.values()[offset], got.values()[offset]);
            errors.count(Difference { at: shape.index(offset), expected, got });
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

    fn count(&mut self, difference: Difference) {
        let (Index { n, c, y, x }, size) = (difference.at, difference.size());
        let (channel, lane) = (&mut self.by_channel[c], &mut self.by_lane[c % 4]);
        for tally in [
            &mut self.total,
            &mut self.by_image[n],
            channel,
            lane,
            &mut self.by_row[y],
            &mut self.by_column[x],
        ] {
            tally.wrong += 1;
            tally.error += if size.is_finite() { size } else { 0.0 };
        }
        self.depth =
            self.depth.max(1 + y.min(x).min(self.shape.h - 1 - y).min(self.shape.w - 1 - x));
        self.all_alike &=
            self.first.get_or_insert(difference).got.to_bits() == difference.got.to_bits();
        if self.largest.is_none_or(|largest| size > largest.size()) {
            self.largest = Some(difference);
        }
    }

    /// Where the wrong elements lie, such as "only in channels 4–5 and in column 18".
    pub fn place(&self) -> String {
        let wrong = self.total.wrong;
        let lanes = only(&self.by_lane, "lane", wrong).filter(|_| self.shape.c > 4);
        let channels = only(&self.by_channel, "channel", wrong)
            .filter(|text| lanes.is_none() || !text.contains(','));
        let (rows, columns) =
            (only(&self.by_row, "row", wrong), only(&self.by_column, "column", wrong));
        let inside = self.shape.h.saturating_sub(2 * self.depth)
            * self.shape.w.saturating_sub(2 * self.depth);
        let on_border =
            rows.is_none() && columns.is_none() && unlikely(inside, self.shape.area(), wrong);
        let border =
            on_border.then(|| format!("within {} of the border", counted(self.depth, "pixel")));
        let places =
            [only(&self.by_image, "image", wrong), channels.or(lanes), rows, columns, border];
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
    let hit: Vec<usize> = (0..tallies.len()).filter(|&at| tallies[at].wrong > 0).collect();
    let runs: Vec<_> = hit.chunk_by(|a, b| a + 1 == *b).collect();
    if !unlikely(tallies.len() - hit.len(), tallies.len(), wrong) || wrong < 3 * hit.len() {
        return None;
    }
    let gaps: Vec<_> = hit.windows(2).map(|pair| pair[1] - pair[0]).collect();
    if runs.len() > 4 {
        let regular = gaps.iter().all(|&gap| gap == gaps[0]);
        return regular
            .then(|| format!("in {noun}s {}, {}, … {}", hit[0], hit[1], hit[hit.len() - 1]));
    }
    let runs = runs.iter().map(|run| match run {
        [first, .., last] => format!("{first}–{last}"),
        _ => run[0].to_string(),
    });
    Some(format!(
        "in {noun}{} {}",
        if hit.len() > 1 { "s" } else { "" },
        runs.collect::<Vec<_>>().join(", ")
    ))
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
