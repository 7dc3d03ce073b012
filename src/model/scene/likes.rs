//! What the window shows of the things that maps respond to.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Likes {
    /// Whether the selected map's pictures are in sight.
    pub open: bool,
    pub face: Face,
    /// Where the best patches are looked for.
    pub among: Option<Among>,
    /// Of the synthesised pictures.
    pub seed: u32,
    /// The maps by likeness, once that has been worked out for the layer in sight.
    #[serde(skip)]
    pub order: Arc<[usize]>,
}

/// What stands for the maps in the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Face {
    #[default]
    #[strum(to_string = "The maps")]
    Maps,
    #[strum(to_string = "What they look for")]
    Synthesised,
    #[strum(to_string = "Their best patches")]
    Patches,
    #[strum(to_string = "Main components")]
    Components,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Among {
    /// A folder or a video.
    File(PathBuf),
    /// The frames that the window shows, as they come.
    Shown,
}

impl Likes {
    pub(super) fn is_unused(&self) -> bool {
        Self { order: Arc::default(), ..self.clone() } == Self::default()
    }
}
