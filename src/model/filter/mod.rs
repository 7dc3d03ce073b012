//! Ready-made filters, and edits to filters.

mod matrix;
mod preset;

pub use matrix::Matrix;
pub use preset::{Knob, Preset, Recipe};
