//! `auto` where the adapter is software: the CPU's own vector instructions, on all its cores.
//! Tensors and weights lie as they do for the tuned shaders.

mod finish;
mod functions;
mod gather;
mod glue;
mod indexed;
mod mat_mul;
mod pieces;
mod rows;
mod staging;
mod standalone;
mod threads;
mod tile;
mod unpool;
mod window;

use std::sync::Arc;

pub use fearless_simd::Level;
use finish::finish;
use glue::Glue;
use pieces::{Cut, Piece};
pub use rows::Rows;
pub use standalone::Standalone;
use window::Window;

use crate::math::conv::Geometry;
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::math::tensor::{Band, Tensor};

/// Four channels of one pixel.
pub type Quad = [f32; 4];

/// How one operation is computed. Like any plan, it is plain data.
#[derive(Clone, Debug)]
pub struct Layer {
    op: Op,
    work: Work,
}

#[derive(Clone, Debug)]
enum Work {
    Window(Box<Window>),
    Glue(Glue),
    /// The two halves of a max pool's gradient.
    Taps(fn(&Geometry, &[Rows], &mut Piece)),
}

pub struct Operands<'a> {
    pub inputs: &'a [Rows<'a>],
    /// As [`Layer::constants`] lists them.
    pub constants: &'a [&'a [Quad]],
}

impl Layer {
    /// `None` for an operation that is left to its shader.
    pub fn new(op: &Op) -> Option<Self> {
        let work = match op {
            Op::Glue(glue) => Work::Glue(Glue::new(&glue.kind)),
            Op::MaxTaps(_) => Work::Taps(unpool::max_taps),
            Op::Unpool(_) => Work::Taps(unpool::unpool),
            _ => Work::Window(Box::new(Window::new(op)?)),
        };
        Some(Self { op: op.clone(), work })
    }

    /// Each with the layout that it is wanted in.
    pub fn constants(&self) -> impl Iterator<Item = (&Arc<Tensor>, Layout)> {
        let layouts = match &self.work {
            Work::Window(window) => [window.weights_layout(), "o/4, o%4"],
            Work::Glue(_) | Work::Taps(_) => ["nc4hw4"; 2],
        };
        self.op.constants().into_iter().zip(layouts.into_iter().map(Layout::known))
    }

    /// Fills `output` with one band of the result, or with part of it once `is_stopped` says so.
    pub fn run(
        &self,
        level: Level,
        operands: &Operands,
        (band, output): (&Band, &mut [Quad]),
        is_stopped: &(dyn Fn() -> bool + Sync),
    ) {
        let shape = self.op.output();
        let cut = match &self.work {
            Work::Window(window) => window.cut(),
            Work::Glue(glue) => glue.cut(&self.op),
            Work::Taps(_) => Cut::for_cores(&self.op, shape.h, 1),
        };
        threads::in_parallel(Piece::all(shape, band, cut, output), |mut piece| {
            if is_stopped() {
                return;
            }
            match &self.work {
                Work::Window(window) => window.run(level, operands, &mut piece),
                Work::Glue(glue) => glue.run(level, operands, &mut piece),
                Work::Taps(run) => run(self.op.geometry(), operands.inputs, &mut piece),
            }
            finish(level, &mut piece, &self.op, operands.inputs);
        });
    }
}

/// The widest vector instructions of this CPU, and the threads that use them.
pub fn summary() -> String {
    let level = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let names = [(level.as_avx512().is_some(), "AVX-512"), (level.as_avx2().is_some(), "AVX2")];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let names = [(cfg!(target_arch = "aarch64") && !level.is_fallback(), "NEON")];
    let name = names.into_iter().find_map(|(has, name)| has.then_some(name));
    format!("{} × {}", rayon::current_num_threads(), name.unwrap_or("baseline"))
}
