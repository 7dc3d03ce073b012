//! What lies over the values: colours by channel, lane, row or writer, and a veil on what is no
//! element. It depends on the layout alone, so a live picture does not remake it.

use std::sync::Arc;

use egui::{Color32, ColorImage, Painter, Rect, TextureHandle, TextureOptions, pos2};
use rayon::prelude::*;

use crate::debug::memory::{Subject, Tie};
use crate::draw::display::{Viewport, theme};
use crate::math::layout::{Addressing, Folding, Sampling, Slot};
use crate::math::tensor::Index;
use crate::model::scene::debugging::Tint;
use crate::ui::query::Query;

pub(super) const STRENGTH: f32 = 0.6;
const VEIL: f32 = 0.75;
/// Smaller cells, in points, are veiled and not hatched.
const LEAST_HATCHED: f32 = 6.0;

#[derive(Clone, PartialEq)]
struct TintRequest {
    memory: Addressing,
    tie: Option<Arc<Tie>>,
    is_per_filter: bool,
    sampling: Sampling,
    tint: Tint,
    paper: Color32,
}

#[derive(Default)]
pub(super) struct Overlay(Query<TintRequest, TextureHandle>);

/// The colour of channel, lane or row `number`.
pub(super) fn category(number: usize) -> Color32 {
    let [r, g, b] = colorous::TABLEAU10[[0, 1, 4, 2, 6, 3, 5, 7, 8][number % 9]].into_array();
    Color32::from_rgb(r, g, b)
}

impl Overlay {
    pub(super) fn paint(
        &mut self,
        painter: &Painter,
        (subject, folding): (&Subject, Folding),
        viewport: Viewport,
        tint: Tint,
    ) {
        let (ctx, paper) = (painter.ctx().clone(), theme::colours(painter.ctx()).canvas);
        // A writer takes longer to work out.
        let points = if tint.is_by_writer() { 5.0 } else { 3.0 };
        let least = viewport.screen.size() / points;
        let request = TintRequest {
            memory: subject.memory.clone(),
            tie: subject.tie.clone(),
            is_per_filter: subject.is_per_filter(),
            sampling: folding
                .sampling(&viewport.cells(folding), [least.x as usize, least.y as usize]),
            tint,
            paper,
        };
        let asked = request.clone();
        let work = move || ctx.load_texture("tints", asked.image(), TextureOptions::NEAREST);
        let Some((made, texture)) = self.0.get(painter.ctx(), request.clone(), work) else {
            return;
        };
        if (&made.memory, made.sampling.folding) == (&request.memory, folding) {
            let (first, end) = (made.sampling.first, made.sampling.corner(made.sampling.samples));
            let covered = viewport.block(&[0, 1].map(|axis| first[axis]..end[axis]));
            let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
            painter.image(texture.id(), covered, whole, Color32::WHITE);
        }
    }
}

impl TintRequest {
    fn image(&self) -> ColorImage {
        let size @ [width, height] = self.sampling.samples;
        let pixels = (0..width * height).into_par_iter().with_min_len(256);
        ColorImage::new(size, pixels.map(|i| self.colour([i % width, i / width])).collect())
    }

    fn colour(&self, sample: [usize; 2]) -> Color32 {
        let ([column, row], lanes) = (self.sampling.corner(sample), self.sampling.block[0].min(4));
        // Neighbouring samples start at different lanes, so that every lane's colour shows.
        let cells = (0..lanes).map(|i| [column + (i + sample[0] + sample[1]) % lanes, row]);
        let (mut element, mut unused) = (None, 0.0);
        for address in cells.filter_map(|cell| self.sampling.folding.address(cell)) {
            match self.memory.locate(address) {
                Slot::Element(at) => element = element.or(Some((at, address))),
                Slot::Spare(_) | Slot::Gap => unused += VEIL / lanes as f32,
            }
        }
        let number = element.and_then(|(at, address)| self.number(at, address));
        let tint = number.map_or(Color32::TRANSPARENT, |n| category(n).gamma_multiply(STRENGTH));
        tint.blend(self.paper.gamma_multiply(unused))
    }

    fn number(&self, at: Index, address: usize) -> Option<usize> {
        let writer = || self.tie.as_ref()?.writer(at);
        // Neighbours along any axis get different colours.
        let mixed = |[x, y, z]: [usize; 3]| x + 4 * y + 2 * z;
        match self.tint {
            Tint::Value => None,
            Tint::Channel if self.is_per_filter => Some(at.n),
            Tint::Channel => Some(at.c / self.memory.taps()),
            Tint::Lane => Some(address % 4),
            Tint::Row => Some(at.y),
            Tint::Invocation => writer().map(|writer| mixed(writer.global)),
            Tint::Workgroup => writer().map(|writer| mixed(writer.workgroup)),
        }
    }
}

/// Hatches the spare lanes and crosses the gaps, where cells are large enough.
pub(super) fn paint_hatching(
    painter: &Painter,
    memory: &Addressing,
    folding: Folding,
    viewport: Viewport,
) {
    if viewport.pixel_size().min_elem() >= LEAST_HATCHED {
        for address in viewport.addresses(folding) {
            hatch(painter, viewport.scalar(folding, address), memory.locate(address));
        }
    }
}

pub(super) fn hatch(painter: &Painter, cell: Rect, slot: Slot) {
    let stroke = (1.0, theme::colours(painter.ctx()).weak.gamma_multiply(0.6));
    if !matches!(slot, Slot::Element(_)) {
        painter.line_segment([cell.left_bottom(), cell.right_top()], stroke);
    }
    if slot == Slot::Gap {
        painter.line_segment([cell.left_top(), cell.right_bottom()], stroke);
    }
}
