//! Asks the simulator which invocation of a described kernel writes each element.

use std::sync::Arc;

use super::subject::Tie;
use crate::compute::kernel::{Kernel, Role, Target};
use crate::debug::simulator::{Simulation, WriterMap};
use crate::math::conv::Geometry;
use crate::math::tensor::{Precision, Shape};
use crate::ui::query::Query;

/// A few seconds.
const MAX_WORK: u64 = 5_000_000_000;

/// All that the answer depends on. New weights leave it as it is.
type Key = (Kernel, Role, Geometry, Shape, Precision);

#[derive(Default)]
pub(super) struct WriterSearch(Query<Key, Option<Arc<WriterMap>>>);

impl WriterSearch {
    /// Gives `tie` its writers, once they are known.
    pub(super) fn complete(
        &mut self,
        ctx: &egui::Context,
        tie: &mut Arc<Tie>,
        precision: Precision,
        target: &Target,
    ) {
        let Some((kernel @ Kernel::Described(_), _)) =
            tie.kernel.clone().filter(|_| tie.has_writers())
        else {
            return;
        };
        let key = (kernel.clone(), tie.role, *tie.op.geometry(), tie.op.output(), precision);
        let (op, role, target) = (tie.op.clone(), tie.role, target.clone());
        let search = move || {
            let mut simulation = Simulation::new(&kernel, &op, precision, &target).ok()?;
            simulation.max_work = MAX_WORK;
            simulation.writers(role).ok()?.map(Arc::new)
        };
        if let Some((_, writers)) =
            self.0.get(ctx, key.clone(), search).filter(|(asked, _)| *asked == key)
        {
            Arc::make_mut(tie).writers.clone_from(writers);
        }
    }
}
