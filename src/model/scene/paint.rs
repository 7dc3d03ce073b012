//! Paint that hides part of the input. It goes on the frame, so the graph knows nothing of it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Scene;
use crate::math::tensor::{Frame, Rgb8, Shape, Tensor};

const GREY: u8 = 128;

/// One drag of a round brush. Its lengths are in thousandths, so it suits a frame of any size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stroke {
    /// Of the frame's shorter side.
    pub radius: u16,
    /// As (y, x), of the frame's height and width.
    pub points: Vec<[u16; 2]>,
}

/// All that lies within `radius` of the line between two points (y, x), in pixels.
struct Dab {
    ends: [[f32; 2]; 2],
    radius: f32,
}

impl Stroke {
    pub const WHOLE: f32 = 1000.0;
    /// In all of a scene's strokes.
    pub const MAX_POINTS: usize = 4096;

    pub fn count_points(strokes: &[Self]) -> usize {
        strokes.iter().map(|stroke| stroke.points.len()).sum()
    }

    fn dabs(&self, shape: Shape) -> impl Iterator<Item = Dab> {
        let pixels = |share: u16, len: usize| f32::from(share) * len as f32 / Self::WHOLE;
        let radius = pixels(self.radius, shape.h.min(shape.w));
        let place = move |[y, x]: [u16; 2]| [pixels(y, shape.h), pixels(x, shape.w)];
        let before = self.points.iter().take(1).chain(&self.points);
        before
            .zip(&self.points)
            .map(move |(&from, &to)| Dab { ends: [from, to].map(place), radius })
    }
}

impl Dab {
    /// The columns whose middles it covers at height `y`. It is convex, so they reach from the first
    /// to the last place at which the row crosses its round ends or its straight sides.
    fn columns(&self, y: f32, width: usize) -> Option<Range<usize>> {
        let Self { ends: [[y0, x0], [y1, x1]], radius } = *self;
        if y < y0.min(y1) - radius || y > y0.max(y1) + radius {
            return None;
        }
        let round = self.ends.into_iter().flat_map(|[middle_y, middle_x]| {
            let half = (radius.powi(2) - (y - middle_y).powi(2)).sqrt();
            [middle_x - half, middle_x + half]
        });
        let (down, across) = (y1 - y0, x1 - x0);
        let straight = [-radius, radius].into_iter().filter_map(|aside| {
            let aside = aside / down.hypot(across);
            let along = (y - y0 - aside * across) / down;
            (0.0..=1.0).contains(&along).then_some(x0 - aside * down + along * across)
        });
        // An end that the row misses gives NaN.
        let crossings = round.chain(straight).filter(|x| !x.is_nan());
        let (left, right) =
            crossings.map(|x| (x, x)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let column = |x: f32| (x as usize).min(width);
        Some(column((left - 0.5).ceil())..column((right + 0.5).floor()))
    }
}

/// The painted runs of one map, as offsets into it. None overlaps another.
fn runs(strokes: &[Stroke], shape: Shape) -> Vec<Range<usize>> {
    let dabs: Vec<_> = strokes.iter().flat_map(|stroke| stroke.dabs(shape)).collect();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for y in 0..shape.h {
        let mut row: Vec<_> =
            dabs.iter().filter_map(|dab| dab.columns(y as f32 + 0.5, shape.w)).collect();
        row.sort_by_key(|columns| columns.start);
        for columns in row.into_iter().filter(|columns| !columns.is_empty()) {
            let run = y * shape.w + columns.start..y * shape.w + columns.end;
            match runs.last_mut() {
                Some(last) if last.end >= run.start => last.end = last.end.max(run.end),
                _ => runs.push(run),
            }
        }
    }
    runs
}

impl Scene {
    /// `frame` with what is hidden turned to mid grey or, in an array, to zero.
    pub fn painted(&self, frame: Frame) -> Frame {
        self.painter()(frame)
    }

    /// The same for many frames. It looks only once at what kind of files the source has.
    pub fn painter(&self) -> impl Fn(Frame) -> Frame {
        let source = Some(&self.source).filter(|_| !self.hidden.is_empty());
        let is_array = source.is_some_and(|it| it.is_tensor() || it.is_folder_of_arrays());
        move |frame| self.paint(frame, if is_array { 0.0 } else { f32::from(GREY) / 255.0 })
    }

    fn paint(&self, frame: Frame, paint: f32) -> Frame {
        if self.hidden.is_empty() {
            return frame;
        }
        let shape = frame.shape();
        let runs = runs(&self.hidden, shape);
        match frame {
            Frame::Rgb8(picture) => {
                let mut picture = Rgb8::clone(&picture);
                runs.iter().for_each(|run| picture.bytes[3 * run.start..3 * run.end].fill(GREY));
                picture.into()
            }
            Frame::Values(_) => {
                let mut tensor: Tensor = frame.into_tensor();
                for map in tensor.values_mut().chunks_mut(shape.area()) {
                    runs.iter().for_each(|run| map[run.clone()].fill(paint));
                }
                tensor.into()
            }
        }
    }

    /// Whether the two differ at most in their paint, and so have the same graph.
    pub fn has_layers_of(&self, other: &Self) -> bool {
        *self == Self { hidden: self.hidden.clone(), ..other.clone() }
    }
}
