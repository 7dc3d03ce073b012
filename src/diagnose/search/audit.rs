//! Holds a hypothesis against every element of a dump.

use rayon::prelude::*;

use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::sums::{Prediction, rows_of};
use crate::diagnose::kernel::terms::Inputs;
use crate::diagnose::rounding::arithmetic::{Arithmetic, Method};
use crate::diagnose::rounding::bounds::{Bounds, Grade, Mark, Types, shows_rounding};
use crate::diagnose::rounding::residuals::{Observed, Pattern, Residuals};
use crate::math::statistics::spread_sample;
use crate::math::tensor::{Element, Index, Shape, Tensor};

/// How many of the worst elements are kept, to try other hypotheses on.
const WITNESSES: usize = 24;
/// About how many products a search for patterns may look at: across all maps, and map by map.
const PATTERN_PRODUCTS: usize = 1 << 22;
/// Fewer inexact elements than this make no pattern.
const FEWEST_INEXACT: usize = 4;

/// An element, its value in the dump, and how a prediction did there.
pub(crate) type Marked = (Index, f32, Mark);

/// Marks predictions against one reading of a dump.
#[derive(Clone, Copy)]
pub(crate) struct Marker<'a> {
    pub bounds: &'a Bounds,
    pub types: Types,
    /// What an unwritten element would hold: the last one's value, which every tail covers.
    pub fill: f32,
}

impl Marker<'_> {
    pub(crate) fn mark(&self, prediction: &Prediction, at: Index, got: f32) -> Mark {
        match prediction.sum(at, got) {
            Some(sum) => self.bounds.mark(prediction.hypothesis, self.types, sum, got),
            // What a move leaves unwritten need not include the last element.
            None if prediction.hypothesis.moved.is_some() && (got == 0.0 || got.is_nan()) => {
                Mark::unwritten(got, got)
            }
            None => Mark::unwritten(self.fill, got),
        }
    }

    /// The worst grade that a right element can have.
    pub(crate) fn allowed(&self) -> Grade {
        if self.types.sums == Element::F32 { Grade::Stored } else { Grade::HalfSums }
    }

    /// Fills in the row that begins at `start`, and gives its worst element.
    fn mark_row(
        &self,
        prediction: &Prediction,
        start: Index,
        got: &[f32],
        predicted: &mut [f32],
        grades: &mut [Graded],
    ) -> (Counts, Marked) {
        let (mut counts, mut worst, mut left) = (Counts::default(), None::<Marked>, 0.0);
        for (x, &got) in got.iter().enumerate() {
            let at = Index { x, ..start };
            let mark = self.mark(prediction, at, got);
            let is_inexact = mark.cost > 0.0;
            predicted[x] = mark.predicted;
            grades[x] = Graded { grade: mark.grade, is_inexact };
            if mark.grade > self.allowed() {
                counts.wrong += 1;
            } else {
                counts.inexact += usize::from(is_inexact);
            }
            counts.cost += f64::from(mark.cost);
            if self.types.sums != Element::F32
                && shows_rounding(mark.predicted, left)
                && prediction.hypothesis.origin(at).is_some()
            {
                counts.telling += 1;
                counts.shown += usize::from(mark.grade >= Grade::Adjacent);
            }
            if worst.is_none_or(|(.., worst)| mark.severity() > worst.severity()) {
                worst = Some((at, got, mark));
            }
            left = mark.predicted;
        }
        (counts, worst.expect("rows are not empty"))
    }
}

/// Elements where one hypothesis does badly. Another is worth an audit only if it does better.
#[derive(Clone)]
pub(crate) struct Challenge {
    pub witnesses: Vec<(Index, f32)>,
    pub cost: f32,
}

impl Challenge {
    pub(crate) fn from_worst(mut marks: Vec<Marked>) -> Self {
        if marks.iter().any(|(.., mark)| mark.grade == Grade::Wrong) {
            marks.retain(|(.., mark)| mark.grade == Grade::Wrong);
        }
        fastrand::Rng::with_seed(0).shuffle(&mut marks);
        marks.sort_by(|a, b| b.2.cost.total_cmp(&a.2.cost));
        marks.truncate(WITNESSES);
        let cost = marks.iter().map(|(.., mark)| mark.cost).sum();
        Self { witnesses: marks.into_iter().map(|(at, got, _)| (at, got)).collect(), cost }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Elements that no rounding in the dump's types explains, and the others that are inexact.
    pub wrong: usize,
    pub inexact: usize,
    /// Elements in which 16-bit arithmetic would show, and those of them in which it does.
    telling: usize,
    shown: usize,
    pub cost: f64,
}

impl Counts {
    fn add(self, other: Self) -> Self {
        Self {
            wrong: self.wrong + other.wrong,
            inexact: self.inexact + other.inexact,
            telling: self.telling + other.telling,
            shown: self.shown + other.shown,
            cost: self.cost + other.cost,
        }
    }
}

/// What is kept of each element's mark.
#[derive(Clone, Copy)]
pub(crate) struct Graded {
    pub grade: Grade,
    /// Whether the error is more than storage and f32 arithmetic usually give.
    pub is_inexact: bool,
}

pub(crate) struct Audit {
    pub hypothesis: Hypothesis,
    pub predicted: Tensor,
    pub elements: Vec<Graded>,
    pub worst: Grade,
    pub counts: Counts,
    pub challenge: Challenge,
    /// What sets the errors apart from rounding. It is looked for only if each is small enough.
    pub pattern: Option<Pattern>,
    by_map: Vec<Counts>,
    types: Types,
    allowed: Grade,
}

impl Audit {
    /// `goes_on` is told the share that is done.
    pub(crate) fn new(
        hypothesis: Hypothesis,
        inputs: Inputs,
        marker: Marker,
        got: &Tensor,
        goes_on: impl Fn(f32) -> bool,
    ) -> Self {
        let shape = got.shape();
        let mut predicted = Tensor::filled(shape, 0.0);
        let mut elements = vec![Graded { grade: Grade::Exact, is_inexact: false }; shape.count()];
        let mut by_map = vec![Counts::default(); shape.c];
        let mut marks = Vec::new();
        let mut is_wanted = goes_on(0.0);
        let strips = is_wanted.then(|| Prediction::strips(&hypothesis, inputs));
        for (rows, prediction) in strips.into_iter().flatten() {
            let values = rows_of(predicted.values_mut(), shape, rows.clone());
            let both = values.into_par_iter().zip(rows_of(&mut elements, shape, rows.clone()));
            let marked = both.map(|((start, predicted), (_, grades))| {
                let got = &got.values()[shape.offset(start)..][..shape.w];
                marker.mark_row(&prediction, start, got, predicted, grades)
            });
            for (counts, worst) in marked.collect::<Vec<_>>() {
                by_map[worst.0.c] = by_map[worst.0.c].add(counts);
                marks.push(worst);
            }
            is_wanted = goes_on(rows.end as f32 / (shape.n * shape.h) as f32);
            if !is_wanted {
                break;
            }
        }
        let mut audit = Self {
            hypothesis,
            predicted,
            elements,
            worst: marks.iter().map(|(.., mark)| mark.grade).max().unwrap_or(Grade::Exact),
            counts: by_map.iter().copied().fold(Counts::default(), Counts::add),
            challenge: Challenge::from_worst(marks),
            pattern: None,
            by_map,
            types: marker.types,
            allowed: marker.allowed(),
        };
        if is_wanted && audit.is_within_bounds() {
            audit.pattern = audit.find_pattern(inputs, marker.bounds, got);
        }
        audit
    }

    pub(crate) fn reproduces(&self) -> bool {
        self.is_within_bounds() && self.pattern.is_none()
    }

    pub(crate) fn is_within_bounds(&self) -> bool {
        self.worst <= self.allowed && (self.worst < Grade::HalfSums || self.rounds_throughout())
    }

    /// The narrowest arithmetic that the right elements need.
    pub(crate) fn arithmetic(&self) -> Arithmetic {
        let is_half = match self.is_within_bounds() {
            true => self.worst > Grade::Stored,
            false => self.rounds_throughout(),
        };
        let sums = if is_half { self.types.sums } else { Element::F32 };
        let method =
            if is_half && self.types.is_partial { Method::PartialSums } else { Method::Direct };
        Arithmetic { method, casts: self.hypothesis.casts, sums, stored: self.types.stored }
    }

    /// Whether the dump looks as if made with 16-bit sums. They round all elements alike: a few
    /// small errors among exact values are a bug.
    fn rounds_throughout(&self) -> bool {
        let Counts { wrong, inexact, telling, .. } = self.counts;
        inexact * 20 + wrong >= telling && inexact * 4 > wrong
    }

    /// Looks at the elements that are within bounds: across all maps, then in the worst ones.
    pub(crate) fn find_pattern(
        &self,
        inputs: Inputs,
        bounds: &Bounds,
        got: &Tensor,
    ) -> Option<Pattern> {
        let shape = got.shape();
        let prediction = Prediction::lazy(&self.hypothesis, inputs);
        let terms = self.hypothesis.subject.terms();
        let rows = (PATTERN_PRODUCTS / terms).clamp(32, 2048);
        let pattern_in = |map: Option<usize>| {
            let among = Shape { c: if map.is_some() { 1 } else { shape.c }, ..shape };
            let sample = spread_sample(among, rows).into_iter();
            let elements: Vec<_> = sample
                .map(|at| Index { c: map.unwrap_or(at.c), ..at })
                .filter(|&at| self.elements[shape.offset(at)].grade <= self.allowed)
                .map(|at| Observed { at, got: got[at], noise: 0.0 })
                .collect();
            let kind =
                Residuals::new(&prediction, bounds, self.arithmetic(), &elements).pattern()?;
            Some(Pattern { kind, map })
        };

        let mut maps: Vec<usize> = (0..shape.c).collect();
        maps.retain(|&map| shape.c > 1 && self.by_map[map].inexact >= FEWEST_INEXACT);
        maps.sort_by(|&a, &b| self.by_map[b].cost.total_cmp(&self.by_map[a].cost));
        maps.truncate((PATTERN_PRODUCTS / (terms * rows.min(shape.n * shape.area()))).clamp(2, 32));
        let across_all = (self.counts.inexact > 0).then_some(None);
        across_all.into_iter().chain(maps.into_iter().map(Some)).find_map(pattern_in)
    }

    /// Whether this hypothesis does clearly better than `other`, which rounding might excuse.
    pub(crate) fn stands_out_from(&self, other: &Self) -> bool {
        if !other.is_within_bounds() {
            return self.counts.cost < other.counts.cost;
        }
        let enough = match self.worst {
            Grade::Exact if self.types.stored == Element::F32 => 1,
            Grade::HalfSums => 32,
            _ => 8,
        };
        self.counts.cost < other.counts.cost / 4.0
            && (other.pattern.is_some() || other.counts.shown >= enough)
    }
}
