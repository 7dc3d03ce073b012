//! Refuses a scene that is too large, from its shapes alone: making its weights would take seconds.

use super::{Scene, StackError};
use crate::math::budget::{self, MemoryError};
use crate::math::tensor::Shape;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LimitError {
    #[error(transparent)]
    Weights(#[from] StackError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

impl Scene {
    /// Checks the weights of the layers, and their results against `budget` bytes.
    pub fn check_limits(&self, source: Shape, budget: usize) -> Result<(), LimitError> {
        self.check_weights(source)?;
        let runs = [true].into_iter().chain(self.layers.iter().map(|layer| !layer.bypassed));
        let shapes = self.inputs(source).into_iter().zip(runs);
        let stored = shapes.filter_map(|(shape, runs)| runs.then_some(shape));
        Ok(budget::check(stored, self.precision, budget)?)
    }
}
