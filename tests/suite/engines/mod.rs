//! Comparing another engine's dumps with a model.

mod cases;
mod commands;
mod engine;
mod traps;
mod trials;
