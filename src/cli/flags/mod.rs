//! The flags that the window and the subcommands share.

mod input;
mod intake;
mod layer;
mod numbers;
mod output;
mod packed;
mod scene;
mod subject;

pub(super) use input::InputFlags;
pub(super) use intake::IntakeFlags;
pub(super) use layer::{LayerFlags, MagnitudeFlag};
pub(super) use numbers::{element, pair, pixel, positive, shape};
pub(super) use output::check_output;
pub(super) use packed::{PackedFlags, number_type};
pub(super) use scene::SceneFlags;
pub(super) use subject::SubjectFlags;
