//! Holds a hypothesis against every element of a dump.

use rayon::prelude::*;

use super::dump::Element;
use super::rounding::{Grade, Mark, Rounding, shows_rounding};
use super::sums::Prediction;
use crate::tensor::{Index, Tensor};

/// How many of the worst elements are kept, to try other hypotheses on.
const WITNESSES: usize = 24;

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
}

/// Elements where one hypothesis does badly. Another is worth an audit only if it does better.
#[derive(Clone)]
pub(super) struct Challenge {
    pub witnesses: Vec<(Index, f32)>,
    pub cost: f32,
}

impl Challenge {
    pub fn from_worst(mut marks: Vec<(Index, f32, Mark)>) -> Self {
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
    by_grade: [usize; 5],
    blurred: usize,
    pub unwritten: usize,
    /// Elements in which 16-bit arithmetic would show, and those of them in which it does.
    showing: usize,
    shown: usize,
    pub cost: f64,
}

impl Counts {
    fn add(self, other: Self) -> Self {
        Self {
            by_grade: std::array::from_fn(|grade| self.by_grade[grade] + other.by_grade[grade]),
            blurred: self.blurred + other.blurred,
            unwritten: self.unwritten + other.unwritten,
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
    pub fn new(prediction: &Prediction, marker: Marker, got: &Tensor) -> Self {
        let shape = got.shape();
        let (mut predicted, mut grades) =
            (Tensor::filled(shape, 0.0), vec![Grade::Exact; shape.count()]);
        let rows =
            predicted.values_mut().par_chunks_mut(shape.w).zip(grades.par_chunks_mut(shape.w));
        let rows = rows.zip(got.values().par_chunks(shape.w)).enumerate();
        let rows = rows.map(|(row, ((predicted, grades), got))| {
            let start = shape.index(row * shape.w);
            let (mut counts, mut worst) = (Counts::default(), None::<(Index, f32, Mark)>);
            for (x, &got) in got.iter().enumerate() {
                let at = Index { x, ..start };
                let mark = marker.mark(prediction, at, got);
                (predicted[x], grades[x]) = (mark.predicted, mark.grade);
                counts.by_grade[mark.grade as usize] += 1;
                counts.blurred += usize::from(mark.blurred);
                counts.cost += f64::from(mark.cost);
                if !prediction.hypothesis.writes(at) {
                    counts.unwritten += 1;
                } else if shows_rounding(
                    mark.predicted,
                    if x == 0 { 0.0 } else { predicted[x - 1] },
                ) {
                    counts.showing += 1;
                    counts.shown += usize::from(mark.grade == Grade::Half);
                }
                if worst
                    .is_none_or(|(.., worst)| (mark.grade, mark.cost) > (worst.grade, worst.cost))
                {
                    worst = Some((at, got, mark));
                }
            }
            (counts, worst.expect("rows are not empty"))
        });
        let (counts, marks): (Vec<_>, Vec<_>) = rows.unzip();
        let counts = counts.into_iter().fold(Counts::default(), Counts::add);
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
        let (rounded, wrong) = (self.counts.blurred, self.count(Grade::Wrong));
        // A 16-bit output hides most of the rounding that came before it.
        let one_in = if self.stored == Element::F32 { 3 } else { 20 };
        rounded * one_in + wrong >= self.counts.showing && rounded * 4 > wrong
    }

    pub fn count(&self, grade: Grade) -> usize {
        self.counts.by_grade[grade as usize]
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
