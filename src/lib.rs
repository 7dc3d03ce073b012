//! convscope shows what a convolution does. `docs/architecture.md` is the map of these folders.

// `pub` is for what another folder or a test uses.
#![warn(unreachable_pub)]

pub mod app;
pub mod base;
pub mod cli;
pub mod compute;
pub mod debug;
pub mod diagnose;
pub mod draw;
pub mod explain;
pub mod learn;
pub mod math;
pub mod model;
pub mod source;
pub mod ui;
