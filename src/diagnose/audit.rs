//! Holds a hypothesis against every element of a dump.

use rayon::prelude::*;

use super::dump::Element;
use super::hypothesis::Hypothesis;
use super::rounding::{Grade, Mark, Rounding, shows_rounding};
use super::sums::{Prediction, rows_of};
use crate::tensor::{Index, Tensor};

/// How many of the worst elements are kept, to try other hypotheses on.
const WITNESSES: usize = 24;

/// An element, its value in the dump, and how a prediction did there.
pub(super) type Marked = (Index, f32, Mark);

/// Marks predictions against one reading of a dump.
#[derive(Clone, Copy)]
pub(super) struct Marker<'a> {
    pub rounding: &'a Rounding,
    pub stored: Element,
    /// What an unwritten element would hold: the last one's value, which every tail covers.
    pub fill: f32,
}

impl Marker<'_> {
    pub fn mark(&self, prediction: &Prediction, at: Index, got: f32) -> Mark {
        match prediction.sum(at, got) {
            Some(sum) => self.rounding.mark(prediction.hypothesis, self.stored, at.c, sum, got),
            None => Mark::unwritten(self.fill, got),
        }
    }

    /// Fills in one row, which begins at `start`, and gives its worst element.
    fn mark_row(
        &self,
        prediction: &Prediction,
        (start, got): (Index, &[f32]),
        (predicted, grades): (&mut [f32], &mut [Grade]),
    ) -> (Counts, Marked) {
        let (mut counts, mut worst, mut left) = (Counts::default(), None::<Marked>, 0.0);
        for (x, &got) in got.iter().enumerate() {
            let at = Index { x, ..start };
            let mark = self.mark(prediction, at, got);
            (predicted[x], grades[x]) = (mark.predicted, mark.grade);
            counts.wrong += usize::from(mark.grade == Grade::Wrong);
            counts.blurred += usize::from(mark.blurred);
            counts.cost += f64::from(mark.cost);
            if prediction.hypothesis.writes(at) && shows_rounding(mark.predicted, left) {
                counts.showing += 1;
                counts.shown += usize::from(mark.grade == Grade::Half);
            }
            if worst.is_none_or(|(.., worst)| (mark.grade, mark.cost) > (worst.grade, worst.cost)) {
                worst = Some((at, got, mark));
            }
            left = mark.predicted;
        }
        (counts, worst.expect("rows are not empty"))
    }
}

/// Elements where one hypothesis does badly. Another is worth an audit only if it does better.
#[derive(Clone)]
pub(super) struct Challenge {
    pub witnesses: Vec<(Index, f32)>,
    pub cost: f32,
}

impl Challenge {
    pub fn from_worst(mut marks: Vec<Marked>) -> Self {
        let worst = marks.iter().map(|(.., mark)| mark.grade).max();
        marks.retain(|(.., mark)| Some(mark.grade) == worst);
        fastrand::Rng::with_seed(0).shuffle(&mut marks);
        marks.sort_by(|a, b| b.2.cost.total_cmp(&a.2.cost));
        marks.truncate(WITNESSES);
        let cost = marks.iter().map(|(.., mark)| mark.cost).sum();
        Self { witnesses: marks.into_iter().map(|(at, got, _)| (at, got)).collect(), cost }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    wrong: usize,
    blurred: usize,
    /// Elements in which 16-bit arithmetic would show, and those of them in which it does.
    showing: usize,
    shown: usize,
    pub cost: f64,
}

impl Counts {
    fn add(self, other: Self) -> Self {
        Self {
            wrong: self.wrong + other.wrong,
            blurred: self.blurred + other.blurred,

            showing: self.showing + other.showing,
            shown: self.shown + other.shown,
            cost: self.cost + other.cost,
        }
    }
}

pub(super) struct Audit {
    pub predicted: Tensor,
    pub grades: Vec<Grade>,
    pub worst: Grade,
    pub counts: Counts,
    pub challenge: Challenge,
    stored: Element,
}

impl Audit {
    /// `goes_on` is told the share that is done.
    pub fn new(
        (hypothesis, input): (&Hypothesis, &Tensor),
        marker: Marker,
        got: &Tensor,
        goes_on: impl Fn(f32) -> bool,
    ) -> Self {
        let shape = got.shape();
        let (mut predicted, mut grades) =
            (Tensor::filled(shape, 0.0), vec![Grade::Exact; shape.count()]);
        let (mut counts, mut marks) = (Counts::default(), Vec::new());
        let strips = goes_on(0.0).then(|| Prediction::strips(hypothesis, input));
        for (rows, prediction) in strips.into_iter().flatten() {
            let values = rows_of(predicted.values_mut(), shape, rows.clone());
            let both = values.into_par_iter().zip(rows_of(&mut grades, shape, rows.clone()));
            let marked = both.map(|((start, predicted), (_, grades))| {
                let got = &got.values()[shape.offset(start)..][..shape.w];
                marker.mark_row(&prediction, (start, got), (predicted, grades))
            });
            let (parts, worst): (Vec<_>, Vec<_>) = marked.unzip();
            counts = parts.into_iter().fold(counts, Counts::add);
            marks.extend(worst);
            if !goes_on(rows.end as f32 / (shape.n * shape.h) as f32) {
                break;
            }
        }
        let worst = marks.iter().map(|(.., mark)| mark.grade).max().unwrap_or(Grade::Exact);
        Self {
            predicted,
            grades,
            worst,
            counts,
            challenge: Challenge::from_worst(marks),
            stored: marker.stored,
        }
    }

    /// Whether the dump looks as if made with 16-bit arithmetic. That rounds all elements alike:
    /// a few small errors among exact values are a bug.
    pub fn rounds_throughout(&self) -> bool {
        let (rounded, wrong) = (self.counts.blurred, self.counts.wrong);
        // A 16-bit output hides most of the rounding that came before it.
        let one_in = if self.stored == Element::F32 { 3 } else { 20 };
        rounded * one_in + wrong >= self.counts.showing && rounded * 4 > wrong
    }

    /// Whether this hypothesis does clearly better than `other`, which rounding might excuse.
    pub fn stands_out_from(&self, other: &Self) -> bool {
        let enough = match self.worst {
            Grade::Exact if self.stored == Element::F32 => 0,
            Grade::Half => 32,
            _ => 8,
        };
        self.counts.cost < other.counts.cost / 4.0
            && (other.counts.shown >= enough || !other.reproduces())
    }

    pub fn reproduces(&self) -> bool {
        self.worst < Grade::Half || (self.worst == Grade::Half && self.rounds_throughout())
    }
}
