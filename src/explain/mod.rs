//! Why a network answers as it does: gradients, and the methods that are built on them.
//! `docs/why.md` defines each.

mod builder;
mod copies;
mod explainer;
mod forward;
mod gradient;
mod heat;
mod integrated;
pub mod likes;
mod method;
mod one_pass;
mod removal;
mod target;
mod variants;

pub use builder::{GraphBuilder, Operand};
pub use copies::batched;
pub use explainer::{Explainer, Subject};
pub use forward::Forward;
pub use gradient::{GradientError, Rule, Transposed, differentiate};
pub use heat::HeatMap;
pub use method::{Explanation, MAX_RUNS, Method, Question};
pub use removal::{Ranking, Trust, by_evidence};
pub use target::{Seed, Spot, Target};

use crate::base::progress::Cancelled;
use crate::compute::engine::EngineError;
use crate::compute::gpu::GpuError;
use crate::math::tensor::Shape;
use crate::model::network::{ClassError, Stop};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExplainError {
    #[error(transparent)]
    Class(#[from] ClassError),
    #[error("there is no layer number {0}")]
    NoLayer(usize),
    #[error("there is no map {map}: the layer's go from 0 to {}", shape.c - 1)]
    NoMap { map: usize, shape: Shape },
    #[error("row {}, column {} is outside the layer's {}×{} maps", at[0], at[1], shape.h, shape.w)]
    NoPixel { at: [usize; 2], shape: Shape },
    #[error("the target does not depend on the layer '{0}'")]
    Unrelated(String),
    #[error("that would take {0} runs of the network, and it must be 1 to {MAX_RUNS}")]
    Runs(usize),
    #[error("a {}×{} patch does not fit {}×{} maps", patch[0], patch[1], shape.h, shape.w)]
    Patch { patch: [usize; 2], shape: Shape },
    #[error(transparent)]
    Stopped(#[from] Stop),
    #[error(transparent)]
    Gradient(#[from] GradientError),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

impl From<GpuError> for ExplainError {
    fn from(error: GpuError) -> Self {
        Self::Engine(error.into())
    }
}

impl From<Cancelled> for ExplainError {
    fn from(cancelled: Cancelled) -> Self {
        Self::Engine(cancelled.into())
    }
}
