//! Finds accesses to one byte that no barrier orders. It goes by the barriers alone, and never by
//! the order in which the machine happened to run them.
//!
//! Writes that cannot change any result are let pass: several of one value, as when a tile's
//! index is clamped, and those to workgroup memory that is never read.

use std::collections::BTreeMap;

use naga::Barrier;

use super::sparse::Sparse;
use crate::debug::simulator::code::{Access, Event, Instruction, Lane, Opcode, Place, Site, Space};
use crate::debug::simulator::hazard::{Hazard, Hazards, Location};
use crate::debug::simulator::machine::{MachineState, Observer};

/// The flags of the barriers that order each kind of memory.
const KINDS: [Barrier; 3] = [Barrier::WORK_GROUP, Barrier::STORAGE, Barrier::TEXTURE];

#[derive(Default)]
pub struct Races {
    pub hazards: Hazards,
    clock: Clock,
    memories: Vec<AccessHistory>,
}

/// Time goes up by one at each workgroup and each barrier.
#[derive(Default)]
struct Clock {
    now: u32,
    workgroup_start: u32,
    /// For each lane and kind of memory, the time of its last barrier, whether or not that waited.
    fences: Vec<[u32; 3]>,
    /// The same as of the workgroup's last wait. What a lane did before then, all the others see.
    published: Vec<[u32; 3]>,
    /// The time of each subgroup's last barrier, which orders every kind of memory.
    subgroup_barriers: Vec<u32>,
    subgroup_shift: u32,
}

/// One access. The default, at time 0, stands for none.
#[derive(Clone, Copy, Default)]
struct Stamp {
    time: u32,
    workgroup: u32,
    lane: u32,
    site: Site,
}

#[derive(Clone, Copy, Default)]
struct Write {
    stamp: Stamp,
    value: u32,
}

/// How far apart two accesses are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Ordered,
    Lanes,
    Subgroups,
    Workgroups,
}

/// Of one memory, cell by cell.
#[derive(Clone, Default)]
struct AccessHistory {
    /// A cell is as wide as the narrowest scalar in the memory.
    cell_shift: u32,
    is_written: bool,
    writes: Sparse<Write>,
    /// The last, and the one furthest from it. Whatever races with any races with one of these.
    reads: Sparse<[Stamp; 2]>,
    updates: Sparse<[Stamp; 2]>,
    /// The cells whose last writes are unordered among themselves, with each invocation's last.
    contests: BTreeMap<usize, (Location, Vec<Write>)>,
}

/// An access that is being judged.
struct Visit<'a> {
    clock: &'a Clock,
    stamp: Stamp,
    space: Space,
}

type Collision = [(Access, Stamp); 2];

impl Observer for Races {
    fn start_dispatch(&mut self, state: &MachineState) {
        let grid = state.code.grid;
        self.clock = Clock {
            fences: vec![[0; 3]; grid.lanes()],
            published: vec![[0; 3]; grid.lanes()],
            subgroup_barriers: vec![0; grid.lanes().div_ceil(grid.subgroup_size)],
            subgroup_shift: grid.subgroup_size.ilog2(),
            ..Clock::default()
        };
        self.memories =
            vec![AccessHistory { cell_shift: 2, ..AccessHistory::default() }; state.memory_count()];
        for variable in state.code.variables.iter().filter(|it| it.space != Space::Private) {
            let history = &mut self.memories[variable.home];
            history.cell_shift = history.cell_shift.min(variable.grain.ilog2());
            history.is_written |= variable.is_written;
        }
    }

    fn start_workgroup(&mut self, _: &MachineState) {
        self.clock.now += 1;
        self.clock.workgroup_start = self.clock.now;
    }

    fn step(&mut self, state: &MachineState, instruction: &Instruction) {
        if let Opcode::Barrier { orders, waits } = instruction.action {
            self.clock.pass_barrier(orders, waits, &state.active);
        } else if let Some((access, place)) = instruction.action.access() {
            let variable = state.variable(place);
            if variable.space != Space::Private && self.memories[variable.home].is_written {
                self.access(state, instruction, access, place);
            }
        }
    }

    fn end_workgroup(&mut self, state: &MachineState) {
        for history in &mut self.memories {
            for (cell, (location, writes)) in std::mem::take(&mut history.contests) {
                if let Some(collision) =
                    disagreement(&writes).filter(|_| location.space != Space::Workgroup)
                {
                    report(&mut self.hazards, state, collision, cell << history.cell_shift, || {
                        location
                    });
                }
            }
        }
    }
}

impl Races {
    fn access(
        &mut self,
        state: &MachineState,
        instruction: &Instruction,
        access: Access,
        place: &Place,
    ) {
        let variable = state.variable(place);
        let history = &mut self.memories[variable.home];
        // Beside sums, an atomic load or store depends on their order like any other. Beside
        // exchanges it is part of a protocol.
        let access = if place.is_atomic && variable.is_exchanged { Access::Update } else { access };
        for &lane in &state.active {
            let Some(offset) = state.offset(place, lane) else { continue };
            let (time, workgroup) = (self.clock.now, state.workgroup as u32);
            let stamp = Stamp { time, workgroup, lane: lane as u32, site: instruction.site };
            let visit = Visit { clock: &self.clock, stamp, space: variable.space };
            let location = || Location::of(state, place, lane);
            for (number, part) in place.parts.iter().enumerate() {
                let start = offset + part.offset as usize;
                let end = start + usize::from(part.scalar.width);
                for cell in start >> history.cell_shift..end >> history.cell_shift {
                    let collision = match access {
                        Access::Write => {
                            let word = state.row(instruction.action.register_of(number))[lane];
                            history.write(&visit, cell, word, location)
                        }
                        _ => history.read(&visit, cell, access),
                    };
                    if let Some(collision) = collision {
                        report(&mut self.hazards, state, collision, start, location);
                    }
                }
            }
        }
    }
}

fn report(
    hazards: &mut Hazards,
    state: &MachineState,
    collision @ [(_, first), (_, second)]: Collision,
    offset: usize,
    location: impl FnOnce() -> Location,
) {
    hazards.add(state, [first.site.min(second.site), first.site.max(second.site)], || {
        let event = |stamp: Stamp| Event {
            invocation: state.code.grid.invocation(stamp.workgroup as usize, stamp.lane as Lane),
            ..state.event(stamp.site, 0)
        };
        Hazard::Race {
            location: location(),
            offset,
            accesses: collision.map(|(access, stamp)| (access, event(stamp))),
            has_weak_barrier: first.workgroup == second.workgroup && first.time != second.time,
        }
    });
}

fn disagreement(writes: &[Write]) -> Option<Collision> {
    let other = writes.iter().find(|write| write.value != writes[0].value)?;
    Some([(Access::Write, writes[0].stamp), (Access::Write, other.stamp)])
}

impl Clock {
    fn pass_barrier(&mut self, orders: Barrier, waits: bool, active: &[Lane]) {
        self.now += 1;
        if waits && orders.contains(Barrier::SUB_GROUP) {
            for lane in active {
                self.subgroup_barriers[lane >> self.subgroup_shift] = self.now;
            }
            return;
        }
        for kind in (0..KINDS.len()).filter(|&kind| orders.contains(KINDS[kind])) {
            for &lane in active {
                self.fences[lane][kind] = self.now;
            }
        }
        if waits {
            self.published.copy_from_slice(&self.fences);
        }
    }
}

impl Visit<'_> {
    /// Whether `earlier` happened at all to the memory that this access is to.
    #[inline(always)]
    fn follows(&self, earlier: Stamp) -> bool {
        earlier.time >= if self.space == Space::Workgroup { self.clock.workgroup_start } else { 1 }
    }

    #[inline(always)]
    fn distance(&self, earlier: Stamp) -> Distance {
        let clock = self.clock;
        let kind = match self.space {
            Space::Workgroup => 0,
            Space::Image => 2,
            _ => 1,
        };
        let subgroup = self.stamp.lane >> clock.subgroup_shift;
        if earlier.time < clock.workgroup_start {
            if self.follows(earlier) { Distance::Workgroups } else { Distance::Ordered }
        } else if earlier.time < clock.published[earlier.lane as usize][kind]
            || earlier.lane == self.stamp.lane
        {
            Distance::Ordered
        } else if earlier.lane >> clock.subgroup_shift != subgroup {
            Distance::Subgroups
        } else if earlier.time < clock.subgroup_barriers[subgroup as usize] {
            Distance::Ordered
        } else {
            Distance::Lanes
        }
    }

    #[inline(always)]
    fn is_unordered_with(&self, earlier: Stamp) -> bool {
        self.distance(earlier) != Distance::Ordered
    }

    /// With one of the `earlier` accesses of that kind.
    #[inline(always)]
    fn collision(&self, own: Access, kind: Access, earlier: &[Stamp; 2]) -> Option<Collision> {
        let rival = earlier[usize::from(!self.is_unordered_with(earlier[0]))];
        self.is_unordered_with(rival).then_some([(kind, rival), (own, self.stamp)])
    }
}

impl AccessHistory {
    /// `access` is a read or an update.
    fn read(&mut self, visit: &Visit, cell: usize, access: Access) -> Option<Collision> {
        let (own, others, other_access) = match access {
            Access::Read => (&mut self.reads, &self.updates, Access::Update),
            _ => (&mut self.updates, &self.reads, Access::Read),
        };
        let kept = own.get_mut(cell);
        let furthest = kept[usize::from(visit.distance(kept[1]) > visit.distance(kept[0]))];
        *kept = [visit.stamp, furthest];
        if !others.is_untouched()
            && let Some(collision) = visit.collision(access, other_access, others.get(cell))
        {
            return Some(collision);
        }
        let writes = match self.contests.get(&cell) {
            Some((_, writes)) => writes,
            None => std::slice::from_ref(self.writes.get(cell)),
        };
        // One write that is sure to come first is enough, if all the others are of the same value.
        if writes.iter().all(|write| visit.is_unordered_with(write.stamp)) {
            return Some([(Access::Write, writes[0].stamp), (access, visit.stamp)]);
        }
        disagreement(writes)
    }

    fn write(
        &mut self,
        visit: &Visit,
        cell: usize,
        value: u32,
        location: impl FnOnce() -> Location,
    ) -> Option<Collision> {
        let write = Write { stamp: visit.stamp, value };
        let last = std::mem::replace(self.writes.get_mut(cell), write);
        if let Some((_, writes)) = self.contests.get_mut(&cell) {
            writes.retain(|earlier| visit.is_unordered_with(earlier.stamp));
            writes.push(write);
        } else if visit.is_unordered_with(last.stamp) {
            self.contests.insert(cell, (location(), vec![last, write]));
        }
        let changes_nothing = visit.follows(last.stamp) && last.value == value;
        let with_read = visit.collision(Access::Write, Access::Read, self.reads.get(cell));
        let with_update = visit.collision(Access::Write, Access::Update, self.updates.get(cell));
        with_update.or(with_read.filter(|_| !changes_nothing))
    }
}
