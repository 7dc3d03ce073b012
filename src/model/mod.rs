//! What the user opens or builds: models, filters and scenes, and what a scene computes.

pub mod evaluation;
pub mod filter;
pub mod import;
pub mod network;
pub mod scene;
