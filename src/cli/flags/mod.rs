//! The flags that the window and the subcommands share.

mod input;
mod layer;
mod numbers;
mod output;

pub use input::InputFlags;
pub use layer::LayerFlags;
pub use numbers::{pair, positive, shape};
pub use output::check_output;
