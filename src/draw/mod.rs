//! Colours, grids of maps, and exports.

pub mod display;
pub mod export;
