//! How much memory the machine has, and how much of it results may take.

use std::sync::LazyLock;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::math::tensor::{Precision, Shape};

/// The bytes that all the results of one graph may take, on any machine.
pub const MAX_RESULTS: usize = 12 << 30;

const ADVICE: &str = "use a smaller picture, fewer maps or a larger stride";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    #[error(
        "the results would take {:.1} GiB, past the limit of {} GiB: {ADVICE}",
        gibibytes(*needed), MAX_RESULTS >> 30
    )]
    Limit { needed: usize },
    #[error(
        "the results would take {:.1} GiB of memory, and this machine can spare {:.1} GiB: {ADVICE}",
        gibibytes(*needed), gibibytes(*budget)
    )]
    Machine { needed: usize, budget: usize },
}

/// The least of the system's memory and of this process's limits: its cgroup's and its address space's.
pub fn machine_memory() -> usize {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        let mut system = System::new().ok();
        let limits = [
            system.as_mut().map(installed),
            system.as_mut().and_then(cgroup_limit),
            address_space(),
        ];
        let limits = limits.into_iter().flatten();
        limits.filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX)
    });
    usize::try_from(*BYTES).unwrap_or(usize::MAX)
}

/// The budget for results that lie in the system's memory. The other half is for the source, the
/// weights, the driver and other programs.
pub fn in_system_memory() -> usize {
    MAX_RESULTS.min(machine_memory() / 2)
}

/// Refuses tensors that would not fit `budget` together.
pub fn check(
    shapes: impl Iterator<Item = Shape>,
    precision: Precision,
    budget: usize,
) -> Result<(), MemoryError> {
    let needed = shapes.map(|shape| packed_bytes(shape, precision)).fold(0, usize::saturating_add);
    if needed > MAX_RESULTS {
        Err(MemoryError::Limit { needed })
    } else if needed > budget {
        Err(MemoryError::Machine { needed, budget })
    } else {
        Ok(())
    }
}

/// Of a tensor on the GPU, where channels are rounded up to fours.
pub fn packed_bytes(shape: Shape, precision: Precision) -> usize {
    Shape { c: shape.quads() * 4, ..shape }.count().saturating_mul(precision.bytes())
}

fn installed(system: &mut System) -> u64 {
    system.refresh_memory();
    system.total_memory()
}

fn cgroup_limit(system: &mut System) -> Option<u64> {
    let own = sysinfo::get_current_pid().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    Some(system.process(own)?.cgroup_limits()?.total_memory)
}

#[cfg(unix)]
fn address_space() -> Option<u64> {
    rlimit::Resource::AS.get_soft().ok()
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}

fn gibibytes(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}
