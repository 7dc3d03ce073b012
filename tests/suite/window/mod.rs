//! The real window, on a real device, used through its widgets' labels.

mod colours;
mod debug;
mod explore;
mod figures;
mod freshness;
pub mod harness;
mod intake;
mod keeping;
mod keyboard;
mod learn;
mod likes;
mod look;
mod lost_work;
mod mishaps;
mod modules;
mod network;
mod outputs;
mod own_kernels;
mod random_use;
mod readouts;
mod shell;
mod sources;
mod starts;
mod teaching;
mod trained_layers;
mod two_at_once;
mod why;
