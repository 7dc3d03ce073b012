//! What the subcommands do once their arguments are parsed: read an input, describe a layer, run a
//! scene and write its result.

mod explain;
mod input;
mod layer;
mod lesson;
mod run;
mod sequence;
mod trace;

pub use explain::{ExplainRun, ExplanationFormat, top_class};
pub use input::{Input, read_input};
pub use layer::LayerOptions;
pub use lesson::LessonRun;
pub use run::{ResultFormat, SceneRun};
pub use trace::TracedLayer;

/// Takes a note for the user, such as a choice that was made in reading a file.
pub type Tell<'a> = &'a (dyn Fn(String) + Sync);
