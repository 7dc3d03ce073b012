//! A stretch on given inputs, which can be replayed in any arithmetic.

use std::sync::Arc;

use super::arithmetic::{Arithmetic, Grid};
use super::noise::{Seed, unprinted};
use super::replay::{Replay, Slip};
use super::stretch::Stretch;
use crate::base::progress::{Cancelled, Progress};
use crate::diagnose::Blur;
use crate::math::tensor::Tensor;

/// What the dumps before a stretch have shown of the engine.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Habits {
    /// The last narrow arithmetic that explained one.
    pub arithmetic: Option<Arithmetic>,
    /// The numbers that the stretch's own inputs were stored in, if they are narrow.
    pub inputs: Option<Grid>,
    /// Whether it reads an input that was worked out, whose last digits are not the engine's.
    pub has_inferred_input: bool,
    /// Whether one had the tiles of Winograd's method in f16, which small maps cannot show.
    pub has_tiles: bool,
    /// What printing has done to the stretch's own inputs, and to its dump.
    pub blur_of_inputs: Blur,
    pub blur: Blur,
}

#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub stretch: &'a Stretch,
    pub given: &'a [Arc<Tensor>],
    pub slip: Option<Slip<'a>>,
    pub habits: Habits,
    pub progress: &'a Progress<'a>,
}

impl Run<'_> {
    pub(super) fn replay(
        &self,
        arithmetic: Arithmetic,
        twin: Option<u32>,
    ) -> Result<Arc<Tensor>, Cancelled> {
        self.through(&Replay::new(self.stretch, arithmetic, twin))
    }

    pub(super) fn through(&self, replay: &Replay) -> Result<Arc<Tensor>, Cancelled> {
        let blur = self.habits.blur_of_inputs;
        let of_twin = |(number, tensor): (usize, &Arc<Tensor>)| match replay.twin {
            Some(twin) if blur.is_some() => {
                Arc::new(unprinted(tensor, blur, Seed::new(twin, number)))
            }
            _ => tensor.clone(),
        };
        let given: Vec<_> = self.given.iter().enumerate().map(of_twin).collect();
        replay.run(&given, self.slip, self.progress)
    }
}
