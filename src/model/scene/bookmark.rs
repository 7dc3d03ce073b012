//! A place in a lesson, and the learner's changes to it. A teacher hands it out with the scene.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Kind, Layer, Numbers, Weights};
use crate::compute::kernel::Kernel;
use crate::math::conv::Padding;
use crate::math::conv::{Activation, PadMode};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bookmark {
    /// Any other than a lesson's name stands for the first lesson.
    pub name: String,
    pub step: usize,
    /// In beats from the start of the step.
    pub time: f32,
    /// Whether the lesson opens with its question asked.
    pub quiz: bool,
    pub large_type: bool,
    pub reduced_motion: bool,
    pub cut: Cut,
    pub changes: Changes,
    /// Whether the changes are a layer of the learner's, whose filters last through the lesson.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_borrowed: bool,
    pub own: Option<OwnLesson>,
}

/// A lesson from a file. The scene holds all of it, so that it needs the file only to follow it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnLesson {
    /// The file's, which is the bookmark's name while it is at this lesson.
    pub name: String,
    pub path: Option<PathBuf>,
    pub text: Arc<str>,
    #[serde(default)]
    pub attempts: Vec<Attempt>,
}

/// A student's answers to one of the teacher's questions. Both are counted from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    pub step: usize,
    pub question: usize,
    pub guesses: Vec<f32>,
    pub is_right: bool,
}

/// Where a lesson's input comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cut {
    /// The middle of the patch, (y, x), as shares of the source's height and width.
    pub centre: [f32; 2],
    /// The first column in sight of an im2col matrix that is too wide to read whole.
    pub column: usize,
    /// Otherwise the patch is stretched to the digits 0 to 9, for sums done by hand.
    pub exact: bool,
    /// Whether `drawing` stands in for the source.
    pub drawn: bool,
    /// Rows of digits for each channel. Whatever is left out is zero.
    pub drawing: Vec<Vec<String>>,
    /// Numbers that were typed, pasted or handed out. They stand in for the source.
    pub given: Option<Numbers>,
}

/// What a step of a lesson computes. It is the lesson's own: the scene's layers are left alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// Height and width of the input.
    pub patch: [usize; 2],
    pub channels: usize,
    pub layer: Layer,
}

macro_rules! changes {
    ($($name:ident: $type:ty = $($path:ident).+,)*) => {
        /// Some fields of a [`Setting`], to lay over it.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Changes {
            $(pub $name: Option<$type>,)*
        }

        impl Changes {
            pub fn apply(&self, mut setting: Setting) -> Setting {
                $(self.$name.iter().for_each(|value| setting.$($path).+.clone_from(value));)*
                setting
            }

            /// Takes on whatever differs between two settings.
            pub fn record(&mut self, before: &Setting, after: &Setting) {
                $(if before.$($path).+ != after.$($path).+ {
                    self.$name = Some(Clone::clone(&after.$($path).+));
                })*
            }

            /// Lets go of whatever differs between two settings.
            pub fn give_way(&mut self, before: &Setting, after: &Setting) {
                $(self.$name.take_if(|_| before.$($path).+ != after.$($path).+);)*
            }
        }
    };
}

changes! {
    patch: [usize; 2] = patch,
    channels: usize = channels,
    kind: Kind = layer.kind,
    size: [usize; 2] = layer.size,
    stride: [usize; 2] = layer.stride,
    dilation: [usize; 2] = layer.dilation,
    pad: Padding = layer.pad,
    pad_mode: PadMode = layer.pad_mode,
    maps: usize = layer.maps,
    groups: usize = layer.groups,
    bias: Vec<f32> = layer.bias,
    activation: Activation = layer.activation,
    kernel: Kernel = layer.kernel,
    weights: Weights = layer.weights,
}

impl Changes {
    /// Takes all that says what the filters are, and leaves how they move.
    pub fn take_filters_of(&mut self, other: Self) {
        let Self { channels, kind, size, maps, groups, bias, weights, .. } = other;
        *self = Self { channels, kind, size, maps, groups, bias, weights, ..std::mem::take(self) };
    }
}

impl Default for Bookmark {
    fn default() -> Self {
        let (name, cut, changes) = Default::default();
        Self {
            name,
            step: 0,
            time: 1.0,
            quiz: false,
            large_type: false,
            reduced_motion: false,
            cut,
            changes,
            is_borrowed: false,
            own: None,
        }
    }
}

impl Bookmark {
    /// Whether the learner has made the same changes, drawing and numbers in both.
    pub fn has_same_edits(&self, other: &Self) -> bool {
        (&self.changes, &self.cut.drawing, &self.cut.given)
            == (&other.changes, &other.cut.drawing, &other.cut.given)
    }

    pub fn attempts(&self) -> &[Attempt] {
        self.own.as_ref().map_or(&[], |own| &own.attempts)
    }
}

impl Default for Cut {
    fn default() -> Self {
        // On the first launch's photo, the corner of an eye.
        Self {
            centre: [0.1943, 0.3838],
            column: 0,
            exact: false,
            drawn: false,
            drawing: Vec::new(),
            given: None,
        }
    }
}

impl Cut {
    pub fn digit(&self, c: usize, y: usize, x: usize) -> u32 {
        let digit = || self.drawing.get(c)?.get(y)?.chars().nth(x)?.to_digit(10);
        digit().unwrap_or(0)
    }

    pub fn set_digit(&mut self, c: usize, y: usize, x: usize, digit: u32) {
        self.drawing.resize(self.drawing.len().max(c + 1), Vec::new());
        let rows = &mut self.drawing[c];
        rows.resize(rows.len().max(y + 1), String::new());
        let mut row: Vec<char> = rows[y].chars().collect();
        row.resize(row.len().max(x + 1), '0');
        row[x] = char::from_digit(digit, 10).unwrap_or('9');
        rows[y] = row.into_iter().collect();
    }
}
