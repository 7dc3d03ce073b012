//! Asks the simulator which invocation writes each element.

use std::sync::Arc;

use crate::base::progress::Progress;
use crate::compute::kernel::{Program, Role, Target};
use crate::debug::memory::Tie;
use crate::debug::simulator::{Simulation, WriterMap};
use crate::math::tensor::Precision;
use crate::ui::debug::diagnosing::Diagnosing;

/// A few seconds.
const MAX_WORK: u64 = 5_000_000_000;

/// All that the answer depends on. New weights leave it as it is.
type Key = (Arc<Program>, Role);

#[derive(Default)]
pub(super) struct WriterSearch(Diagnosing<Key, Result<Arc<WriterMap>, String>>);

impl WriterSearch {
    /// Gives `tie` its writers, once they are known. If they never will be, it says why.
    pub(super) fn complete(
        &mut self,
        ctx: &egui::Context,
        tie: &mut Arc<Tie>,
        precision: Precision,
        target: &Target,
    ) -> Option<String> {
        let (kernel, program) = tie.kernel.clone().filter(|_| tie.has_writers())?;
        let key = (program.clone(), tie.role);
        let (op, role, target) = (tie.op.clone(), tie.role, target.clone());
        let search = move |progress: &Progress| {
            let program = Program::clone(&program);
            let simulation = Simulation::of_program(&kernel, program, &op, precision, &target);
            let writers = simulation.and_then(|mut simulation| {
                (simulation.max_work, simulation.progress) = (MAX_WORK, Some(progress));
                simulation.writers(role)
            });
            let writers = writers.map_err(|error| error.to_string())?;
            writers.map(Arc::new).ok_or_else(|| "the layer is too large to simulate".into())
        };
        let answer = self.0.get(ctx, (key.clone(), false), search);
        match answer.filter(|(asked, _)| *asked == key)?.1 {
            Ok(writers) => Arc::make_mut(tie).writers = Some(writers),
            Err(why) => return Some(format!("The writers are not known: {why}.")),
        }
        None
    }
}
