//! Finds values that nobody wrote, if they reach an output, an address or a branch.
//!
//! Arithmetic keeps a value undefined, even a product with zero, since it may be a NaN. Only
//! `select`, and `&` or `|` with an operand that settles the result, discard it.

use std::collections::BTreeMap;

use super::flow::{At, Flow, Rule};
use crate::debug::simulator::code::{DispatchGrid, Event, Lane, Place, Site, Space, fill_label};
use crate::debug::simulator::hazard::{Consequence, Hazard, Hazards, Location, UndefinedCause};
use crate::debug::simulator::operation::OperationKind;

#[derive(Default)]
pub struct Undefined {
    hazards: Hazards,
    sources: Vec<Source>,
    /// The number of each source, by its pass, site and cause.
    numbers: BTreeMap<(usize, Site, UndefinedCause), u32>,
    /// Who last stored an undefined value at each buffer and offset.
    stores: BTreeMap<(usize, usize), Event>,
}

/// A read that has given undefined values.
struct Source {
    pass: usize,
    site: Site,
    grid: DispatchGrid,
    cause: UndefinedCause,
    /// Its label still has its gaps for subscripts.
    location: Location,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mark {
    #[default]
    Defined,
    /// Memory that has been neither written nor read.
    Blank,
    Read(Origin),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Origin {
    source: u32,
    workgroup: u32,
    lane: u16,
    indices: [i32; 3],
}

impl Undefined {
    fn origin(
        &mut self,
        At { state, site, lane, .. }: At,
        cause: UndefinedCause,
        place: Option<&Place>,
    ) -> Mark {
        let (pass, grid) = (state.code.pass, state.code.grid);
        let source = *self.numbers.entry((pass, site, cause)).or_insert_with(|| {
            let location = match place {
                Some(place) => {
                    Location { label: place.label.clone(), ..Location::of(state, place, lane) }
                }
                None => Location { space: Space::Private, memory: None, label: String::new() },
            };
            self.sources.push(Source { pass, site, grid, cause, location });
            self.sources.len() as u32 - 1
        });
        let mut indices = [0; 3];
        for (kept, index) in
            indices.iter_mut().zip(place.into_iter().flat_map(|it| state.indices(it, lane)))
        {
            *kept = index;
        }
        Mark::Read(Origin { source, workgroup: state.workgroup as u32, lane: lane as u16, indices })
    }

    fn hazard(sources: &[Source], origin: Origin, effect: Consequence, used: Event) -> Hazard {
        let Source { pass, site, grid, cause, ref location } = sources[origin.source as usize];
        let invocation = grid.invocation(origin.workgroup as usize, Lane::from(origin.lane));
        let location =
            Location { label: fill_label(&location.label, origin.indices), ..location.clone() };
        Hazard::Undefined { location, cause, read: Event { pass, site, invocation }, effect, used }
    }
}

impl Rule for Undefined {
    type Mark = Mark;

    fn unwritten(&self) -> Mark {
        Mark::Blank
    }

    fn read(&mut self, at: At, place: &Place, offset: Option<usize>, held: Mark) -> Mark {
        match (offset, held) {
            (None, _) => self.origin(at, UndefinedCause::StrayRead, Some(place)),
            (_, Mark::Blank) => self.origin(at, UndefinedCause::NeverWritten, Some(place)),
            _ => held,
        }
    }

    fn combine(&mut self, _: At, _: OperationKind, a: Mark, b: Mark) -> Mark {
        if a == Mark::Defined { b } else { a }
    }

    fn undefined(&mut self, at: At, cause: UndefinedCause) -> Mark {
        self.origin(at, cause, None)
    }

    fn stored(&mut self, at: At, memory: usize, offset: usize) {
        self.stores.insert((memory, offset), at.state.event(at.site, at.lane));
    }

    fn steered(&mut self, At { state, site, lane, .. }: At, effect: Consequence, mark: Mark) {
        if let Mark::Read(origin) = mark {
            let (sources, read) = (&self.sources, self.sources[origin.source as usize].site);
            self.hazards.add(state, [read; 2], || {
                Self::hazard(sources, origin, effect, state.event(site, lane))
            });
        }
    }
}

impl Flow<Undefined> {
    pub fn set_unwritten(&mut self, buffer: usize) {
        self.mark_buffer(buffer, Mark::Blank);
    }

    /// Once all passes have run. `is_output` tells the offsets in `buffer` that are results.
    pub fn hazards(self, buffer: usize, is_output: impl Fn(usize) -> bool) -> Vec<Hazard> {
        let mut outputs = BTreeMap::new();
        for (&(_, offset), &used) in self.rule.stores.range((buffer, 0)..(buffer + 1, 0)) {
            if let Mark::Read(origin) = self.mark_in(buffer, offset)
                && is_output(offset)
            {
                let hazard =
                    || Undefined::hazard(&self.rule.sources, origin, Consequence::Output, used);
                outputs.entry(origin.source).or_insert_with(hazard);
            }
        }
        outputs.into_values().chain(self.rule.hazards.all).collect()
    }
}
