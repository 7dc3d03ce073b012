//! Boxes, lines and labels as plain data. egui draws them, for the window and for files.

mod direction;
mod paint;
mod text;

use std::sync::Arc;

use egui::emath::TSTransform;
use egui::{Align, Color32, ColorImage, Pos2, Rect, Stroke, Vec2};
pub(super) use text::is_unspaced;
pub use text::{Face, Text, TextRun};

use super::facts::Facts;
use crate::math::tensor::Index;

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub size: Vec2,
    pub background: Color32,
    /// From back to front.
    pub marks: Vec<Mark>,
    /// The names of the page's parts, each with its first mark. The diagram is the last.
    pub parts: Vec<(&'static str, usize)>,
    /// Where the diagram lies.
    pub diagram: Rect,
    /// What the marks stand for, for the pointer and for tests.
    pub cells: Vec<Cell>,
    /// The step's sentences and its working, as plain text.
    pub caption: String,
    pub working: String,
    /// The teacher's, once it is due.
    pub hint: String,
    /// How the input differs from the user's source or, with the teacher's questions, how the layer
    /// is set. It may be empty.
    pub origin: String,
    pub prompt: Option<Prompt>,
    /// The listing as it is filled in, and all that could have filled it.
    pub code: String,
    pub facts: Facts,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    Box {
        rect: Rect,
        radius: f32,
        fill: Color32,
        outline: Stroke,
    },
    Line {
        points: Vec<Pos2>,
        stroke: Stroke,
    },
    /// Convex.
    Polygon {
        points: Vec<Pos2>,
        fill: Color32,
    },
    /// One line of text. `at` is half way up it.
    Label {
        at: Pos2,
        align: Align,
        size: f32,
        text: Text,
    },
    Raster {
        rect: Rect,
        image: Arc<ColorImage>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub rect: Rect,
    pub spot: Spot,
    pub value: Option<f32>,
    pub emphasis: Emphasis,
}

/// What can be pointed at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    /// Outside the input in its padding.
    Input {
        c: usize,
        y: isize,
        x: isize,
    },
    /// `column` is (c·KH + ky)·KW + kx, over all input channels.
    Weight {
        map: usize,
        column: usize,
    },
    /// Of this map.
    Bias(usize),
    /// A cell of the im2col matrix.
    Patch {
        row: usize,
        column: usize,
    },
    /// An output before its activation.
    Sum(Index),
    Output(Index),
    /// An output of a later layer of a stack.
    Deep {
        layer: usize,
        y: usize,
        x: usize,
    },
    /// A cell of a grid that is not the layer's own, by its name in the step's code.
    Named {
        grid: &'static str,
        y: usize,
        x: usize,
    },
    /// The whole source, on which the patch can be moved.
    Source,
    /// The im2col matrix of the whole source, with this many rows and columns in sight.
    Matrix {
        rows: usize,
        columns: usize,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Emphasis {
    Dim,
    #[default]
    Plain,
    /// Part of the sum that is being explained.
    Lit,
    /// The very term.
    Marked,
}

/// A question about the beat in sight, whose answer is the beat's working.
#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub question: String,
    pub answer: f32,
    /// Whether it takes the rest of the step to answer.
    pub is_of_the_step: bool,
}

impl Prompt {
    /// Answers may be worked from numbers as they are printed, which are rounded. Whole numbers,
    /// halves and quarters are printed in full, and 12.25 is not 12.5.
    pub fn accepts(&self, guess: f32) -> bool {
        let slack = if (4.0 * self.answer).fract() == 0.0 {
            1e-3
        } else {
            0.02 * self.answer.abs().max(0.5)
        };
        (guess - self.answer).abs() <= slack
    }
}

impl Figure {
    /// Every label, one to a line.
    pub fn text(&self) -> String {
        let label = |mark: &Mark| match mark {
            Mark::Label { text, .. } => Some(format!("{text}\n")),
            _ => None,
        };
        self.marks.iter().filter_map(label).collect()
    }

    /// The diagram alone, with its own labels.
    pub(super) fn without_text(mut self) -> Self {
        let (name, first) = self.parts[self.parts.len() - 1];
        Self { marks: self.marks.split_off(first), parts: vec![(name, 0)], ..self }
    }

    /// The topmost cell under `point`.
    pub fn cell_at(&self, point: Pos2) -> Option<&Cell> {
        self.cells.iter().rfind(|cell| cell.rect.contains(point))
    }

    /// The nearest cell that lies `way` from `from`, with those in line first.
    pub fn cell_beside(&self, from: &Cell, way: Vec2) -> Option<&Cell> {
        let offset = |cell: &Cell| cell.rect.center() - from.rect.center();
        let cost = |cell: &Cell| offset(cell).dot(way) + 4.0 * offset(cell).dot(way.rot90()).abs();
        let ahead =
            self.cells.iter().filter(|cell| cell.spot.is_a_number() && offset(cell).dot(way) > 2.0);
        ahead.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}

impl Spot {
    /// And not a whole picture or matrix.
    pub fn is_a_number(self) -> bool {
        !matches!(self, Self::Source | Self::Matrix { .. })
    }
}

impl Mark {
    pub(super) fn transformed(mut self, by: TSTransform) -> Self {
        let scale = by.scaling;
        match &mut self {
            Self::Box { rect, radius, outline, .. } => {
                (*rect, *radius, outline.width) =
                    (by * *rect, *radius * scale, outline.width * scale)
            }
            Self::Line { points, stroke } => {
                points.iter_mut().for_each(|point| *point = by * *point);
                stroke.width *= scale;
            }
            Self::Polygon { points, .. } => {
                points.iter_mut().for_each(|point| *point = by * *point)
            }
            Self::Label { at, size, .. } => (*at, *size) = (by * *at, *size * scale),
            Self::Raster { rect, .. } => *rect = by * *rect,
        }
        self
    }
}
