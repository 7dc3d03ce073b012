//! The flags that the window and the subcommands share.

mod input;
mod intake;
mod layer;
mod numbers;
mod output;

pub(super) use input::InputFlags;
pub(super) use intake::IntakeFlags;
pub(super) use layer::LayerFlags;
pub(super) use numbers::{element, pair, positive, shape};
pub(super) use output::check_output;
