use std::ops::Range;
use std::sync::Arc;

use crate::compute::engine::Value;
use crate::compute::gpu::GpuError;
use crate::draw::display::{Cells, Viewport, number};
use crate::math::tensor::Index;
use crate::model::evaluation::Scale;
use crate::ui::ViewContext;
use crate::ui::query::Query;

/// The opacity of numbers that may be those of the frame before.
const LAGGING: f32 = 0.45;

/// Writes each pixel's number on it, where pixels are large enough.
#[derive(Default)]
pub(crate) struct PrintedValues(Query<(u64, Vec<Index>), Result<Vec<f32>, GpuError>>);

impl PrintedValues {
    /// `tiles` are channels of `value` with their viewports, all of one region. `scale` is a channel's.
    pub(crate) fn paint(
        &mut self,
        painter: &egui::Painter,
        cx: &ViewContext,
        (serial, value, image): (u64, &Arc<Value>, usize),
        tiles: &[(usize, Viewport)],
        scale: impl Fn(usize) -> Scale,
        colour: impl Fn(f32, Scale) -> egui::Color32,
    ) {
        let Some((_, first)) =
            tiles.first().filter(|(_, tile)| Cells::is_legible(tile.pixel_size()))
        else {
            return;
        };
        let [rows, columns]: [Range<usize>; 2] = first.in_sight(value.shape());
        let pixels = || rows.clone().flat_map(|y| columns.clone().map(move |x| (y, x)));
        let wanted: Vec<_> = tiles
            .iter()
            .flat_map(|&(c, _)| pixels().map(move |(y, x)| Index::new(image, c, y, x)))
            .collect();
        let (gpu, value, indices) = (cx.screen.gpu.clone(), value.clone(), wanted.clone());
        let read = move || gpu.scoped(|| value.pick(&gpu, &indices));
        let Some(((of, indices), Ok(values))) = self.0.get(painter.ctx(), (serial, wanted), read)
        else {
            return;
        };
        // They come after the picture. On video they stay faint, where they would otherwise blink.
        let mut painter = painter.clone();
        if *of != serial || cx.session.input().status.playing {
            painter.multiply_opacity(LAGGING);
        }
        for (run, values) in indices.chunk_by(|a, b| a.c == b.c).scan(0, |start, run| {
            *start += run.len();
            Some((run, &values[*start - run.len()..]))
        }) {
            let Some((c, tile)) = tiles.iter().find(|(c, _)| *c == run[0].c) else { continue };
            let inside = painter.with_clip_rect(tile.screen);
            // Part of a number would be another number.
            let room = tile.screen.expand2(tile.pixel_size() * egui::vec2(0.1, 0.3));
            for (at, &value) in run.iter().zip(values) {
                let cell = tile.pixel(at.y as isize, at.x as isize);
                if !room.contains_rect(cell) {
                    continue;
                }
                // What rounding leaves of a sum that cancels would fill a flat area with noise.
                let is_residue = value != 0.0 && value.abs() < 5e-7 * scale(*c).high;
                let text =
                    |width| if is_residue { "≈0".into() } else { number::fitted(value, width) };
                Cells::write_with(&inside, cell, colour(value, scale(*c)), text);
            }
        }
    }
}
