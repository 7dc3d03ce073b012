//! What the Debug workspace looks at. It is part of a scene's view.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::diagnose::Fault;
use crate::math::layout::Layout;
use crate::math::tensor::{Number, Shape};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Debugging {
    pub tab: Tab,
    pub exhibit: Exhibit,
    /// Which way to have the exhibit's fault.
    pub way: usize,
    pub memory: MemorySettings,
    pub case: Case,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// A buffer's name, such as "weights" or "dump". Any other stands for the kernel's result.
    pub shown: String,
    pub band: usize,
    /// Another layout than the buffer's own.
    pub read_as: Option<Layout>,
    /// Scalars in a row on screen.
    pub row: Option<usize>,
    pub tint: Tint,
}

/// What the colour of a scalar in memory tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Tint {
    #[default]
    Value,
    Channel,
    Lane,
    Row,
    Invocation,
    Workgroup,
}

/// What is diagnosed. Its input and weights are the scene's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub dump: Option<PathBuf>,
    /// With no dump: judge what the layer's own kernel leaves in memory.
    pub own_output: bool,
    pub against: Against,
    pub other: Option<PathBuf>,
    /// These are found, unless they are given.
    pub layout: Option<Layout>,
    pub other_layout: Option<Layout>,
    /// It counts only with no reference.
    pub shape: Option<Shape>,
    /// Of a headerless dump: the type of its numbers, and the byte at which they start.
    pub element: Option<Number>,
    pub offset: Option<usize>,
    #[serde(skip_serializing_if = "ZeroPoints::is_empty")]
    pub integers: ZeroPoints,
}

/// Any of these makes the layer a convolution of integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ZeroPoints {
    pub input: Option<i16>,
    pub weights: Option<i16>,
    /// What the sums are multiplied by on their way to 8 bits.
    pub multiplier: Option<f32>,
    pub output: Option<i16>,
}

impl ZeroPoints {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Against {
    #[default]
    #[strum(to_string = "The reference")]
    Reference,
    #[strum(to_string = "Another dump")]
    Other,
    Nothing,
}

/// One entry of the bug gallery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Exhibit {
    Fault(Fault),
    Defect(Defect),
}

/// A real defect of a classic kernel's original that is not one [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Defect {
    StepsIgnored,
    UnwrittenTail,
    ReadsPastEnd,
}

impl Default for Exhibit {
    fn default() -> Self {
        Self::Fault(Fault::WeightsTransposed)
    }
}

impl Tint {
    pub fn is_by_writer(self) -> bool {
        matches!(self, Self::Invocation | Self::Workgroup)
    }
}

impl MemorySettings {
    /// Shows another buffer, as it really is.
    pub fn turn_to(&mut self, name: &str) {
        (self.shown, self.read_as, self.row) = (name.into(), None, None);
    }
}
