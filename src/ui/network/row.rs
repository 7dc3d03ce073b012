//! The cards in the order that they run, with each closed module as one, and the links between them.

use std::collections::HashSet;
use std::ops::Range;

use crate::model::network::Card;

/// How many links can pass under a card without sharing a line.
pub(super) const LEVELS: usize = 3;

/// One place in the row: a card, or a closed module.
pub(super) struct Slot<'a> {
    pub title: &'a str,
    /// Of all its cards. The last is its result.
    pub layers: Vec<usize>,
    pub cards: Range<usize>,
}

pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    /// How far under the cards it passes. `None` between neighbours.
    pub level: Option<usize>,
}

/// A module of several cards.
pub(super) struct Unit<'a> {
    pub path: &'a str,
    pub slots: Range<usize>,
    pub cards: Range<usize>,
}

pub(super) struct Row<'a> {
    pub slots: Vec<Slot<'a>>,
    pub units: Vec<Unit<'a>>,
    pub links: Vec<Link>,
}

impl Slot<'_> {
    pub(super) fn last(&self) -> usize {
        *self.layers.last().expect("a card has a layer")
    }
}

impl Unit<'_> {
    pub(super) fn is_open(&self) -> bool {
        self.slots.len() > 1
    }
}

impl<'a> Row<'a> {
    /// `open` has the paths of the modules whose cards are shown one by one.
    pub(super) fn new(cards: &'a [Card], open: &HashSet<String>) -> Self {
        let (mut slots, mut units, mut next) = (Vec::new(), Vec::new(), 0);
        let slot = |title: &'a str, range: Range<usize>| {
            let layers = cards[range.clone()].iter().flat_map(|card| card.layers.iter().copied());
            Slot { title, layers: layers.collect(), cards: range }
        };
        for run in cards.chunk_by(|a, b| a.unit.is_some() && a.unit == b.unit) {
            let (range, first) = (next..next + run.len(), slots.len());
            next = range.end;
            let unit = run[0].unit.as_deref().filter(|_| run.len() > 1);
            match unit {
                Some(path) if !open.contains(path) => slots.push(slot(path, range.clone())),
                _ => slots.extend(range.clone().map(|at| slot(&cards[at].title, at..at + 1))),
            }
            units.extend(unit.map(|path| Unit { path, slots: first..slots.len(), cards: range }));
        }
        Self { links: links(cards, &slots), slots, units }
    }

    pub(super) fn slot_of(&self, layer: usize) -> Option<usize> {
        self.slots.iter().position(|slot| slot.layers.contains(&layer))
    }
}

/// Shorter links keep nearer to the cards, so that they nest.
fn links(cards: &[Card], slots: &[Slot]) -> Vec<Link> {
    let slot_of = |card: usize| slots.partition_point(|slot| slot.cards.end <= card);
    let reads = cards
        .iter()
        .enumerate()
        .flat_map(|(at, card)| card.inputs.iter().map(move |&input| (slot_of(input), slot_of(at))));
    let mut pairs: Vec<_> = reads.filter(|(from, to)| from != to).collect();
    pairs.sort_unstable_by_key(|&(from, to)| (to - from, from));
    pairs.dedup();
    // For each gap between two cards, the first level that is free.
    let mut free = vec![0; slots.len()];
    let link = |(from, to): (usize, usize)| {
        let level = (to > from + 1).then(|| {
            let level = free[from..to].iter().copied().max().unwrap_or(0);
            free[from..to].fill(level + 1);
            level.min(LEVELS - 1)
        });
        Link { from, to, level }
    };
    pairs.into_iter().map(link).collect()
}
