//! What the Debug workspace looks at. It is part of a scene's view.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Debugging {
    pub tab: Tab,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    Memory,
    Diagnose,
    #[strum(to_string = "Bug gallery")]
    Gallery,
    Kernel,
}
