//! Ready-made filters, and edits to filters.

mod matrix;
mod preset;
mod response;

pub use matrix::Matrix;
pub use preset::{Knob, Preset, Recipe};
