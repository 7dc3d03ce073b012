//! Measures how well each access uses memory, on a model GPU: the lanes of a subgroup ask
//! together, buffers and images are fetched in sectors, and workgroup memory lies in banks of one
//! word each. Nothing is cached, and an image is taken to lie row by row.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use crate::compute::shader::{LineMap, SourceLine};
use crate::debug::simulator::code::{Access, Instruction, Lane, Space};
use crate::debug::simulator::machine::{MachineState, Observer};

pub const SUBGROUP_LANES: usize = 32;
pub const SECTOR_BYTES: usize = 32;
pub const BANKS: usize = 32;
pub const BANK_BYTES: usize = 4;

/// Of one dispatch.
pub struct Traffic {
    lines: Arc<LineMap>,
    /// The workgroup and lane whose subgroup gives the examples.
    followed: Option<(usize, Lane)>,
    /// By line, memory and kind of access.
    found: BTreeMap<(SourceLine, usize, Access), (Usage, Touched)>,
}

/// Units of two bytes, each with the workgroup that owns it.
type Touched = HashSet<(usize, usize)>;

/// Of one line's accesses to one memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    pub space: Space,
    pub memory: usize,
    /// As the source has it, with `{}` for each subscript.
    pub label: String,
    pub access: Access,
    /// A request is one subgroup running one access.
    pub requests: usize,
    /// Summed over lanes.
    pub bytes_asked: usize,
    /// Summed over requests, in each of which a byte counts once.
    pub bytes_used: usize,
    /// The requests in which all lanes ask for the same bytes.
    broadcasts: usize,
    pub sectors: usize,
    /// The cycles that the banks take, and the fewest that so many words could take.
    pub bank_cycles: usize,
    pub least_bank_cycles: usize,
    /// Over all requests. Each workgroup's own memory counts anew.
    pub distinct_bytes: usize,
    /// The bytes of each lane, in the first of the requests with most lanes. Those of the followed
    /// subgroup come before any other.
    pub example: Vec<(Lane, Range<usize>)>,
    /// Of the example.
    pub workgroup: [usize; 3],
    is_followed: bool,
}

impl Usage {
    /// Of the variable, without its subscripts.
    pub fn name(&self) -> &str {
        self.label.split(['[', '(']).next().unwrap_or_default()
    }

    /// Of the bytes that are fetched from a buffer or image.
    pub fn share_used(&self) -> Option<f64> {
        (self.space != Space::Workgroup)
            .then(|| self.bytes_used as f64 / (self.sectors * SECTOR_BYTES) as f64)
    }

    /// Whether the lanes always share one value, which no layout could fetch more cheaply.
    pub fn is_broadcast(&self) -> bool {
        self.broadcasts == self.requests && self.bytes_asked > self.bytes_used
    }

    /// The sectors or bank cycles that a better pattern could save.
    pub fn waste(&self) -> usize {
        match self.space {
            Space::Workgroup => self.bank_cycles - self.least_bank_cycles,
            _ => self.sectors - self.requests.max(self.bytes_used / SECTOR_BYTES),
        }
    }

    /// Of workgroup memory: 1 where there is none, and 32 where a subgroup's lanes all queue.
    pub fn bank_conflict(&self) -> Option<f64> {
        (self.space == Space::Workgroup)
            .then(|| self.bank_cycles as f64 / self.least_bank_cycles as f64)
    }

    /// How often each byte is asked for, on average.
    pub fn times_touched(&self) -> f64 {
        self.bytes_asked as f64 / self.distinct_bytes as f64
    }
}

impl Traffic {
    pub fn new(lines: Arc<LineMap>, followed: Option<(usize, Lane)>) -> Self {
        Self { lines, followed, found: BTreeMap::new() }
    }

    pub fn usages(self) -> impl Iterator<Item = (SourceLine, Usage)> {
        self.found.into_iter().map(|((line, ..), (usage, _))| (line, usage))
    }
}

/// The units of `size` bytes that `ranges` touch, in order.
fn units(ranges: &[(Lane, Range<usize>)], size: usize) -> Vec<usize> {
    let mut units: Vec<_> =
        ranges.iter().flat_map(|(_, it)| it.start / size..it.end.div_ceil(size)).collect();
    units.sort_unstable();
    units.dedup();
    units
}

impl Observer for Traffic {
    fn step(&mut self, state: &MachineState, Instruction { site, action }: &Instruction) {
        let Some((access, place)) = action.access() else { return };
        let (space, memory) = (state.variable(place).space, state.variable(place).home);
        if matches!(space, Space::Private | Space::Parameters) {
            return;
        }
        for lanes in state.active.chunk_by(|a, b| a / SUBGROUP_LANES == b / SUBGROUP_LANES) {
            let bytes =
                |&lane: &Lane| state.offset(place, lane).map(|at| (lane, at..at + place.bytes()));
            let request: Vec<_> = lanes.iter().filter_map(bytes).collect();
            if request.is_empty() {
                continue;
            }
            let key = (self.lines.at(site.0 as usize).clone(), memory, access);
            let (usage, touched) = self.found.entry(key).or_insert_with(|| {
                let usage = Usage {
                    space,
                    memory,
                    label: place.label.clone(),
                    access,
                    requests: 0,
                    bytes_asked: 0,
                    bytes_used: 0,
                    broadcasts: 0,
                    sectors: 0,
                    bank_cycles: 0,
                    least_bank_cycles: 0,
                    distinct_bytes: 0,
                    example: Vec::new(),
                    workgroup: [0; 3],
                    is_followed: false,
                };
                (usage, HashSet::new())
            });
            let (halves, words) = (units(&request, 2), units(&request, BANK_BYTES));
            let mut queues = [0; BANKS];
            for word in &words {
                queues[word % BANKS] += 1;
            }
            usage.requests += 1;
            usage.bytes_asked += request.len() * place.bytes();
            usage.bytes_used += 2 * halves.len();
            usage.broadcasts += usize::from(2 * halves.len() == place.bytes());
            usage.sectors += units(&request, SECTOR_BYTES).len();
            usage.bank_cycles += queues.into_iter().max().unwrap_or(0);
            usage.least_bank_cycles += words.len().div_ceil(BANKS);
            let owner = if space == Space::Workgroup { state.workgroup } else { 0 };
            touched.extend(halves.into_iter().map(|half| (owner, half)));
            usage.distinct_bytes = 2 * touched.len();
            let is_followed = self.followed.is_some_and(|(workgroup, lane)| {
                (workgroup, lane / SUBGROUP_LANES) == (state.workgroup, lanes[0] / SUBGROUP_LANES)
            });
            if (is_followed, request.len()) > (usage.is_followed, usage.example.len()) {
                (usage.example, usage.is_followed) = (request, is_followed);
                usage.workgroup = state.code.grid.invocation(state.workgroup, 0).workgroup;
            }
        }
    }
}
