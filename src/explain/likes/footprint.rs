//! The part of a picture that stands for one pixel of a map.

use std::ops::Range;

use crate::compute::graph::{Field, Graph, NodeId};
use crate::math::op::{GlueKind, Op};
use crate::math::tensor::{Frame, Rgb8};

/// A deep layer's field is far wider than the part of it that counts. That part is taken to be
/// half of it, and at least this many of the layer's pixels and of the picture's.
const LEAST_STEPS: f32 = 8.0;
const LEAST_SIDE: usize = 32;
/// A field up to this wide is a pattern of pixels, however many layers make it.
const PATTERN: usize = 16;

/// Each array is for the rows and then the columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Footprint {
    pub size: [usize; 2],
    /// From one pixel of the map to the next.
    pub step: [f32; 2],
    /// Whether several filters in turn make a wide field. Otherwise `size` is all of the field.
    pub is_deep: bool,
    /// Of the map's first pixel.
    centre: [f32; 2],
    frame: [usize; 2],
}

impl Footprint {
    pub fn new(graph: &Graph, id: NodeId) -> Self {
        let (input, shape) = (graph.shape(NodeId::INPUT), graph.shape(id));
        let (frame, lengths) = ([input.h, input.w], [shape.h, shape.w]);
        // Away from the borders, where fields may be cut off.
        let near = lengths.map(|len| len / 4);
        let far = lengths.map(|len| len - 1 - len / 4);
        let fields = [near, far].map(|[y, x]| {
            let whole = Field { rows: 0..input.h as isize, columns: 0..input.w as isize };
            let field = graph.receptive_fields(id, y, x).swap_remove(0).unwrap_or(whole);
            [field.rows, field.columns]
        });
        let widths = [0, 1].map(|axis| fields[0][axis].len().max(fields[1][axis].len()));
        let joins_pixels = |op: &Op| match op.conv() {
            Some(conv) => conv.geometry().tap_count() > 1,
            None => matches!(op.glue(), Some(GlueKind::MatMul(_))),
        };
        let is_deep = graph.nodes().take(id.0).filter(|(_, it)| joins_pixels(&it.op)).count() > 1
            && widths[0].max(widths[1]) > PATTERN;

        let mut footprint = Self { size: frame, step: [0.0; 2], is_deep, centre: [0.0; 2], frame };
        for axis in 0..2 {
            let [first, last] = fields.each_ref().map(|field| middle(&field[axis]));
            let step = (last - first) / (far[axis] - near[axis]).max(1) as f32;
            let spread = frame[axis] as f32 / lengths[axis] as f32;
            // Behind a global pooling or attention, every pixel's field is the whole input.
            let is_global = widths[axis] >= frame[axis] && step < spread / 2.0;
            let (step, centre, half) = match is_global {
                true => (spread, spread / 2.0, 0),
                false => (step, first - step * near[axis] as f32, widths[axis] / 2),
            };
            let counts = ((LEAST_STEPS * step) as usize).max(half).max(LEAST_SIDE);
            let width = if is_deep || is_global { counts.min(widths[axis]) } else { widths[axis] };
            footprint.size[axis] = width.clamp(1, frame[axis]);
            footprint.step[axis] = step;
            footprint.centre[axis] = centre;
            footprint.is_deep |= is_global && lengths[axis] > 1;
        }
        footprint
    }

    /// Its first row and column for the pixel `at`, moved inside the frame.
    pub fn corner(&self, at: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| {
            let centre = self.centre[axis] + self.step[axis] * at[axis] as f32;
            let first = (centre - self.size[axis] as f32 / 2.0).round();
            (first as usize).min(self.frame[axis] - self.size[axis])
        })
    }

    /// That part of one image of `frame`, averaged down to at most `side` pixels a side.
    pub fn patch(&self, frame: &Frame, image: usize, at: [usize; 2], side: usize) -> Rgb8 {
        let ([top, left], [h, w]) = (self.corner(at), self.size);
        let (width, rows) = (self.frame[1], top..top + h);
        let row = |y: usize| y * width + left..y * width + left + w;
        let bytes: Vec<u8> = match frame {
            Frame::Rgb8(picture) => {
                let pixels = picture.bytes.as_chunks::<3>().0;
                rows.flat_map(|y| pixels[row(y)].as_flattened()).copied().collect()
            }
            Frame::Values(tensor) => {
                let is_colour = tensor.shape().c >= 3;
                let planes = [0, 1, 2].map(|c| tensor.plane(image, if is_colour { c } else { 0 }));
                let values: Vec<_> =
                    rows.flat_map(row).flat_map(|i| planes.map(|plane| plane[i])).collect();
                // An array need not lie between 0 and 1.
                let finite = || values.iter().copied().filter(|value| value.is_finite());
                let (low, high) = (finite().fold(0.0, f32::min), finite().fold(1.0, f32::max));
                values.iter().map(|it| (255.0 * (it - low) / (high - low)).round() as u8).collect()
            }
        };
        if h.max(w) <= side {
            return Rgb8 { width: w, height: h, bytes };
        }
        let whole = image::RgbImage::from_raw(w as u32, h as u32, bytes).expect("it is whole");
        let [height, width] = [h, w].map(|len| (len * side / h.max(w)).max(1));
        let small = image::imageops::thumbnail(&whole, width as u32, height as u32);
        Rgb8 { width, height, bytes: small.into_raw() }
    }
}

fn middle(range: &Range<isize>) -> f32 {
    (range.start + range.end) as f32 / 2.0
}
