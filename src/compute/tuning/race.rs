//! Times several methods of one layer against one another.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::base::progress::Progress;
use crate::compute::engine::EngineError;
use crate::compute::gpu::{Gpu, GpuError, Resource};
use crate::compute::kernel::{
    Candidates, FilterScales, Form, Kernel, Method, Operand, Program, Role, Target,
};
use crate::compute::shader::Shader;
use crate::math::op::Op;
use crate::math::tensor::{Shape, Tensor};

/// After each lap, the methods that took over this many times as long as the best drop out.
const SLACKS: [f64; 3] = [1.5, 1.15, 1.0];
/// An idle GPU runs up to five times more slowly, and speeds up only once it has been kept busy.
const WARM_UP: Duration = Duration::from_millis(300);
/// A lap is run again if the GPU's speed changed by more than this share during it.
const STEADY: f64 = 0.1;
const MOST_TRIES: usize = 3;
const TIME_FOR_A_TURN: Duration = Duration::from_millis(3);
const MOST_REPEATS: usize = 300;

pub(super) struct MethodRace<'a> {
    gpu: &'a Gpu,
    layer: Candidates<'a>,
    progress: &'a Progress<'a>,
    scales: FilterScales,
    /// By their size. Values are random, so their layout does not matter.
    operands: HashMap<(Role, usize), Resource>,
    /// Compiled for this race alone. They are forgotten when it ends, or they would crowd out
    /// those that the window needs.
    own_shaders: Vec<Shader>,
}

struct Entrant {
    method: Method,
    program: Program,
    /// Of one run, in its last turn.
    time: Duration,
}

impl<'a> MethodRace<'a> {
    pub(super) fn new(gpu: &'a Gpu, layer: Candidates<'a>, progress: &'a Progress<'a>) -> Self {
        let (scales, operands, own_shaders) = Default::default();
        Self { gpu, layer, progress, scales, operands, own_shaders }
    }

    /// Those of `methods` that the device can run, from the fastest.
    pub(super) fn run(&mut self, methods: &[Method]) -> Result<Vec<Method>, EngineError> {
        let mut entrants = self.compile(methods)?;
        // One run of each tells how many make a turn.
        entrants.iter_mut().try_for_each(|entrant| self.take_turn(entrant))?;
        entrants.sort_by_key(|entrant| entrant.time);
        let (start, mut left) = (Instant::now(), entrants.len());
        while left > 1 && start.elapsed() < WARM_UP {
            self.take_turn(&mut entrants[0])?;
        }
        for slack in SLACKS {
            if left > 1 {
                let runners = &mut entrants[..left];
                self.lap(runners)?;
                runners.sort_by_key(|entrant| entrant.time);
                left = runners
                    .partition_point(|it| it.time.div_duration_f64(runners[0].time) <= slack);
            }
        }
        Ok(entrants.into_iter().map(|entrant| entrant.method).collect())
    }

    fn lap(&mut self, entrants: &mut [Entrant]) -> Result<(), EngineError> {
        for _ in 0..MOST_TRIES {
            entrants.iter_mut().try_for_each(|entrant| self.take_turn(entrant))?;
            let at_first = entrants[0].time;
            self.take_turn(&mut entrants[0])?;
            if (entrants[0].time.div_duration_f64(at_first) - 1.0).abs() <= STEADY {
                break;
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, entrant: &mut Entrant) -> Result<(), EngineError> {
        self.progress.check()?;
        let (gpu, repeats) = (self.gpu, TIME_FOR_A_TURN.div_duration_f64(entrant.time) as usize);
        let time = gpu.scoped(|| self.time(&entrant.program, repeats.clamp(1, MOST_REPEATS)))?;
        // A time of zero is a timestamp that failed.
        if !time.is_zero() {
            entrant.time = time;
        }
        Ok(())
    }

    /// Ends the race, and leaves the winner's shaders compiled.
    pub(super) fn finish(mut self, winner: Method) {
        for pass in self.program(winner).into_iter().flat_map(|program| program.passes) {
            self.own_shaders.retain(|shader| *shader != pass.shader);
        }
    }

    /// `None` if it is past one of the device's limits.
    fn program(&self, method: Method) -> Option<Program> {
        let Candidates { conv, precision, target } = self.layer;
        let (op, target) =
            (Op::Conv(conv.clone()), Target { method: Some(method), ..target.clone() });
        let program =
            Kernel::Auto.band_program(&op, precision, &target, Form::Specialised, &self.scales);
        program.ok()?.filter(|Program { operands, passes, .. }| {
            operands.iter().all(|operand| operand.bytes() <= target.max_binding)
                && passes
                    .iter()
                    .flat_map(|pass| pass.workgroups)
                    .all(|n| n <= target.max_workgroups)
        })
    }

    fn compile(&mut self, methods: &[Method]) -> Result<Vec<Entrant>, EngineError> {
        let (gpu, progress) = (self.gpu, self.progress);
        let enter =
            |&method| Some(Entrant { method, program: self.program(method)?, time: Duration::MAX });
        let entrants: Vec<_> = methods.iter().filter_map(enter).collect();
        let shaders = entrants.iter().flat_map(|it| &it.program.passes).map(|pass| &pass.shader);
        self.own_shaders.extend(shaders.filter(|shader| !gpu.is_compiled(shader)).cloned());
        let compiled = entrants.into_par_iter().with_max_len(1).filter(|entrant| {
            let mut passes = entrant.program.passes.iter();
            passes.all(|pass| progress.check().is_ok() && gpu.compile(&pass.shader).is_ok())
        });
        let compiled = compiled.collect();
        progress.check()?;
        Ok(compiled)
    }

    fn time(&mut self, program: &Program, repeats: usize) -> Result<Duration, GpuError> {
        let Program { operands, passes, .. } = program;
        let bound: HashMap<_, _> = operands.iter().map(|it| (it.role, self.buffer(it))).collect();
        let passes: Vec<_> =
            passes.iter().map(|pass| pass.map(|role| bound[role].clone())).collect();
        let mut batch = self.gpu.batch();
        batch.timed(&passes, repeats)?;
        Ok(batch.run()?.times[0] / repeats as u32)
    }

    fn buffer(&mut self, operand: &Operand) -> Resource {
        let (gpu, bytes) = (self.gpu, operand.bytes());
        if operand.role.is_written() {
            return Resource::Buffer(gpu.buffer(bytes));
        }
        let fill = || {
            // Neither small nor large, so that matrix units take their usual path.
            let values = Tensor::random(Shape::new(1, 1, 1, 4099), 0);
            let values = values.map(|value| 0.02 * value.signum() + 0.04 * value);
            let some = operand.precision.encode(values.values());
            Resource::Buffer(gpu.buffer_with(&some.repeat(bytes.div_ceil(some.len()))[..bytes]))
        };
        self.operands.entry((operand.role, bytes)).or_insert_with(fill).clone()
    }
}

impl Drop for MethodRace<'_> {
    fn drop(&mut self) {
        self.own_shaders.iter().for_each(|shader| self.gpu.forget(shader));
    }
}
