//! What `atlas.wgsl` does.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::HostImage;
use crate::base::worker::urgently;
use crate::compute::engine::atlas::{Lanes, Wanted};
use crate::compute::engine::{AtlasRequest, Marks, Ramp};
use crate::compute::native::Quad;
use crate::math::tensor::{UNWRITTEN, is_unwritten};

type Colour = [u8; 4];

/// Along one axis, the map pixels under a screen pixel, and the share of it that each has.
struct Span {
    pixels: Range<usize>,
    weights: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Average {
    value: Quad,
    magnitude: Quad,
}

impl HostImage {
    /// The rows of an atlas of `[width, height]`.
    pub(crate) fn atlas(
        &self,
        request: &AtlasRequest,
        wanted: &Wanted,
        size: [usize; 2],
    ) -> Vec<Colour> {
        let columns = spans(request, 0, self.shape.w);
        let rows = spans(request, 1, self.shape.h);
        let atlas = Mutex::new(vec![[0; 4]; size[0] * size[1]]);
        let store = |[left, top]: [usize; 2], y: usize, colours: Vec<Colour>| {
            let start = (top + y) * size[0] + left;
            atlas.lock().unwrap()[start..][..colours.len()].copy_from_slice(&colours);
        };
        let marks = &request.colouring.marks;
        let paint_quad = |lanes: &Lanes, y: usize| {
            let averages = self.averages(lanes.maps[0] as usize / 4, &rows[y], &columns);
            for (lane, corner) in (0..4).filter_map(|lane| Some((lane, lanes.corner(lane)?))) {
                let ramp = &request.colouring.ramps[lanes.ramps[lane] as usize];
                let level = levels(lanes, lane);
                let colour = |(x, Average { value, magnitude }): (usize, &Average)| {
                    mark(marks, value[lane], [x, y])
                        .unwrap_or_else(|| on_ramp(ramp, level, value[lane], magnitude[lane]))
                };
                store(corner, y, averages.iter().enumerate().map(colour).collect());
            }
        };
        let paint_rgb = |lanes: &Lanes, y: usize| {
            let maps = [0, 1, 2].map(|lane| lanes.maps[lane] as usize);
            let averages = maps.map(|map| self.averages(map / 4, &rows[y], &columns));
            let levels = [0, 1, 2].map(|lane| levels(lanes, lane));
            let colour = |x: usize| {
                let values = [0, 1, 2].map(|i| averages[i][x].value[maps[i] % 4]);
                let odd = values.into_iter().filter(|value| !value.is_finite());
                let marked =
                    odd.max_by_key(|odd| odd.to_bits()).and_then(|odd| mark(marks, odd, [x, y]));
                marked.unwrap_or([
                    levels[0](values[0]),
                    levels[1](values[1]),
                    levels[2](values[2]),
                    255,
                ])
            };
            store(
                lanes.corner(0).expect("it has a tile"),
                y,
                (0..columns.len()).map(colour).collect(),
            );
        };
        urgently(|| {
            let ys = || (0..rows.len()).into_par_iter().with_min_len(16);
            wanted.quads.par_iter().for_each(|lanes| ys().for_each(|y| paint_quad(lanes, y)));
            wanted.rgb.par_iter().for_each(|lanes| ys().for_each(|y| paint_rgb(lanes, y)));
        });
        atlas.into_inner().unwrap()
    }

    /// For one row of screen pixels: down the columns of the map, and then across them.
    fn averages(&self, quad: usize, rows: &Span, columns: &[Span]) -> Vec<Average> {
        let in_sight = columns[0].pixels.start..columns[columns.len() - 1].pixels.end;
        let mut line = vec![Average::default(); in_sight.len()];
        for (y, &weight) in rows.pixels.clone().zip(&rows.weights) {
            for (sum, &value) in line.iter_mut().zip(&self.row(quad, y)[in_sight.clone()]) {
                let magnitude = [value[0].abs(), value[1].abs(), value[2].abs(), value[3].abs()];
                sum.add(&Average { value, magnitude }, weight);
            }
        }
        let average = |span: &Span| {
            let mut sum = Average::default();
            for (column, &weight) in
                line[span.pixels.start - in_sight.start..].iter().zip(&span.weights)
            {
                sum.add(column, weight);
            }
            if sum.value.iter().any(|value| value.is_nan()) {
                self.mark_unwritten(&mut sum.value, quad, [rows, span]);
            }
            sum
        };
        columns.iter().map(average).collect()
    }

    /// Which of two NaNs their sum keeps is not defined, so the mark is looked for again.
    #[cold]
    fn mark_unwritten(&self, average: &mut Quad, quad: usize, [rows, columns]: [&Span; 2]) {
        for pixel in rows.pixels.clone().flat_map(|y| &self.row(quad, y)[columns.pixels.clone()]) {
            for lane in (0..4).filter(|&lane| is_unwritten(pixel[lane])) {
                average[lane] = UNWRITTEN;
            }
        }
    }
}

impl Average {
    #[inline]
    fn add(&mut self, other: &Self, weight: f32) {
        for lane in 0..4 {
            self.value[lane] += other.value[lane] * weight;
            self.magnitude[lane] += other.magnitude[lane] * weight;
        }
    }
}

/// Each screen pixel of a tile along `axis`, on which the map has `side` pixels.
fn spans(request: &AtlasRequest, axis: usize, side: usize) -> Vec<Span> {
    let (count, side) = (request.tile_size[axis], side as f32);
    let scale = request.extent[axis] / count as f32;
    let span = |i: usize| {
        let centre = request.origin[axis] + (i as f32 + 0.5) * scale;
        let (start, end) = match scale <= 1.0 {
            true => (centre.floor(), 0.0),
            false => (centre - 0.5 * scale, centre + 0.5 * scale),
        };
        let low = start.clamp(0.0, side - 1.0);
        let high = end.max(low + 1.0).min(side);
        let pixels = low as usize..high.ceil() as usize;
        let weight = |at: usize| (high.min(at as f32 + 1.0) - low.max(at as f32)) / (high - low);
        Span { weights: pixels.clone().map(weight).collect(), pixels }
    };
    (0..count).map(span).collect()
}

/// Where a value lies in the range of a lane, from 0 to 255.
fn levels(lanes: &Lanes, lane: usize) -> impl Fn(f32) -> u8 + Copy + use<> {
    let low = lanes.low[lane] * 0.5;
    let per_width = 1.0 / (lanes.high[lane] * 0.5 - low).max(1e-37);
    move |value| ((value * 0.5 - low) * per_width * 255.0 + 0.5) as u8
}

/// The colours of the two signs, mixed by their shares of the magnitude.
#[inline]
fn on_ramp(ramp: &Ramp, level: impl Fn(f32) -> u8, value: f32, magnitude: f32) -> Colour {
    let at = |value| u32::from_ne_bytes(ramp[usize::from(level(value))]);
    let (below, above) = (at(-magnitude), at(magnitude));
    let positive = ((128.5 + 128.0 * (value / magnitude.max(1e-37))) as u32).min(256);
    // Alternate channels of a word have room for their products, so two are mixed at once.
    let mixed = |shift: u32| {
        let (below, above) = (below >> shift & 0x00ff_00ff, above >> shift & 0x00ff_00ff);
        ((below * (256 - positive) + above * positive + 0x0080_0080) >> 8 & 0x00ff_00ff) << shift
    };
    (mixed(0) | mixed(8)).to_ne_bytes()
}

/// Solid for NaN, chequered for infinity and hatched for what was never written.
#[inline]
fn mark(marks: &Marks, value: f32, [x, y]: [usize; 2]) -> Option<Colour> {
    let ([r, g, b, a], stripe) = match value {
        _ if value.is_finite() => return None,
        _ if is_unwritten(value) => (marks.unwritten, (x + y) / marks.size),
        _ if value.is_infinite() => (marks.infinity, x / marks.size + y / marks.size),
        _ => (marks.nan, 0),
    };
    let shade = if stripe % 2 == 1 { 0.55 } else { 1.0 };
    let [r, g, b] = [r, g, b].map(|channel| (f32::from(channel) * shade).round() as u8);
    Some([r, g, b, a])
}
