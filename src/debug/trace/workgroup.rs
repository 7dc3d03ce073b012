//! One workgroup's memory as it is filled and read between barriers.

use std::collections::BTreeMap;

use crate::compute::shader::SourceLine;
use crate::debug::simulator::{
    Access, DispatchGrid, Event, Hazard, Phase, Phases, Races, ShaderScalar, Simulation,
    SimulationError, Site, Space, Touch,
};

const MAX_TOUCHES: usize = 1 << 22;

#[derive(Clone, Debug, PartialEq)]
pub struct WorkgroupTrace {
    pub grid: DispatchGrid,
    pub arrays: Vec<WorkgroupArray>,
    /// Each ends at a barrier.
    pub phases: Vec<Phase>,
    /// The first race between each pair of places in the source.
    pub collisions: Vec<Collision>,
    /// Whether the workgroup went on after the last phase.
    pub is_cut_short: bool,
    /// Of each touch and barrier.
    pub lines: BTreeMap<Site, SourceLine>,
}

/// A variable in workgroup memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkgroupArray {
    pub name: String,
    /// As touches name it.
    pub memory: usize,
    pub bytes: usize,
    pub scalar_bytes: usize,
    /// The scalars in a row, if it is declared with rows.
    pub columns: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collision {
    pub phase: usize,
    pub touches: [Touch; 2],
}

impl WorkgroupTrace {
    /// Of the workgroup at `id` in `pass`, after running the earlier passes. `None` if there is none.
    pub fn record(
        mut simulation: Simulation,
        pass: usize,
        id: [usize; 3],
    ) -> Result<Option<Self>, SimulationError> {
        let workgroups = simulation.program.passes.get(pass).map_or([0; 3], |pass| pass.workgroups);
        if (0..3).any(|axis| id[axis] >= workgroups[axis]) {
            return Ok(None);
        }
        let workgroup = (id[2] * workgroups[1] + id[1]) * workgroups[0] + id[0];
        simulation.run_unobserved(0..pass)?;
        let code = simulation.code(pass)?;
        let (mut phases, mut races) = (Phases::new(MAX_TOUCHES), Races::default());
        simulation.run_workgroups(&code, [workgroup], &mut [&mut phases, &mut races])?;

        let arrays = code.variables.iter().filter(|variable| variable.space == Space::Workgroup);
        let arrays = arrays.map(|variable| WorkgroupArray {
            name: variable.name.clone(),
            memory: variable.home,
            bytes: variable.bytes,
            scalar_bytes: variable.grain,
            columns: variable.row_bytes.map(|bytes| bytes / variable.grain),
        });
        let mut lines = BTreeMap::new();
        for phase in &phases.phases {
            for site in phase.touches.iter().map(|touch| touch.site).chain(phase.barrier) {
                lines.entry(site).or_insert_with(|| simulation.line(pass, site).clone());
            }
        }
        let mut trace = Self {
            grid: code.grid,
            arrays: arrays.collect(),
            phases: phases.phases,
            collisions: Vec::new(),
            is_cut_short: phases.is_cut_short,
            lines,
        };
        trace.collisions =
            races.hazards.all.iter().filter_map(|race| trace.collision(race)).collect();
        Ok(Some(trace))
    }

    /// What has been written to `memory` by the end of `phase`, by its byte.
    pub fn contents(&self, phase: usize, memory: usize) -> BTreeMap<usize, ShaderScalar> {
        let touches = self.phases[..=phase].iter().flat_map(|phase| &phase.touches);
        let writes = touches.filter(|touch| touch.memory == memory && touch.access != Access::Read);
        writes.map(|touch| (touch.offset, touch.value)).collect()
    }

    fn collision(&self, race: &Hazard) -> Option<Collision> {
        let Hazard::Race { location, offset, accesses, .. } = race else { return None };
        self.phases.iter().enumerate().find_map(|(number, phase)| {
            let [first, second] = accesses.map(|(_, Event { site, invocation, .. })| {
                phase.touches.iter().find(|touch| {
                    (touch.site, Some(touch.memory), touch.offset)
                        == (site, location.memory, *offset)
                        && self.grid.invocation(0, touch.lane).local == invocation.local
                })
            });
            Some(Collision { phase: number, touches: [*first?, *second?] })
        })
    }
}
