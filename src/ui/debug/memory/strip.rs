//! The few numbers around the cursor as they follow one another in memory, each with its name.

use egui::{Align2, Rect, Sense, Ui, pos2, vec2};

use super::{tint, words};
use crate::compute::engine::FlatId;
use crate::compute::gpu::GpuError;
use crate::debug::memory::Subject;
use crate::draw::display::{Cells, Palette, theme};
use crate::math::layout::Slot;
use crate::math::tensor::is_unwritten;
use crate::model::evaluation::Scale;
use crate::ui::query::Query;
use crate::ui::{ViewContext, widgets};

const LEAST_CELL: f32 = 52.0;
const LINE: f32 = 15.0;

/// A buffer's name, its present contents, and addresses in it.
type Wanted = (String, FlatId, Vec<usize>);

#[derive(Default)]
pub(super) struct Strip {
    values: Query<Wanted, Result<Vec<f32>, GpuError>>,
}

impl Strip {
    pub(super) const HEIGHT: f32 = 62.0;

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &ViewContext,
        subject: &Subject,
        scale: Scale,
        focus: usize,
    ) {
        let size = vec2(ui.available_width(), Self::HEIGHT);
        let (area, response) = ui.allocate_exact_size(size, Sense::hover());
        response.accessible_name("Neighbours in memory");
        // Whole vectors of four.
        let count = ((area.width() / LEAST_CELL) as usize / 4).max(1) * 4;
        let first = (focus / 4).saturating_sub(count / 8) * 4;
        let addresses = Vec::from_iter(first..subject.flat.size().min(first + count));
        let row = Rect::from_min_size(area.min + vec2(0.0, LINE), vec2(area.width(), 26.0));
        let cells = Cells { rect: row, rows: 1, columns: count };
        let cell = |address: usize| cells.cell(0, address - first).shrink(1.0);

        let (gpu, flat, wanted) = (cx.screen.gpu.clone(), subject.flat.clone(), addresses.clone());
        let key = (subject.name.clone(), flat.id(), addresses.clone());
        let read = move || gpu.scoped(|| flat.pick(&gpu, &wanted));
        let values = match self.values.get(ui.ctx(), key, read) {
            Some(((name, _, of), Ok(values))) if (name, of) == (&subject.name, &addresses) => {
                values
            }
            _ => &[][..],
        };
        let (painter, colours) = (ui.painter(), theme::colours(ui.ctx()));
        let palette = Palette::new(&cx.view, ui.ctx());
        for &address in &addresses {
            let slot = subject.memory.locate(address);
            let value = values.get(address - first).filter(|_| matches!(slot, Slot::Element(_)));
            let fill = value.map_or(colours.panel, |&value| palette.colour(value, scale));
            painter.rect(cell(address), 3, fill, (1.0, colours.hovered), egui::StrokeKind::Inside);
            tint::hatch(painter, cell(address), slot);
            if let Some(&value) = value.filter(|&&value| !is_unwritten(value)) {
                Cells::write(painter, cell(address), value, fill);
            }
        }
        if addresses.contains(&focus) {
            widgets::outline(painter, cell(focus), egui::Color32::WHITE, 7.0);
        }
        paint_names(painter, subject, &addresses, cell);
    }
}

/// What tells neighbours apart stands over each, and what a run of them shares, under the run.
fn paint_names(
    painter: &egui::Painter,
    subject: &Subject,
    addresses: &[usize],
    cell: impl Fn(usize) -> Rect,
) {
    let (colours, font) = (theme::colours(painter.ctx()), theme::regular(11.0));
    let parts = |address| match subject.memory.locate(address) {
        Slot::Element(at) => Some((address, words::parts(subject, at))),
        Slot::Spare(_) | Slot::Gap => None,
    };
    let mut named = Vec::from_iter(addresses.iter().copied().filter_map(parts));
    let differing = named.windows(2).flat_map(|pair| {
        let pairs = pair[0].1.iter().zip(&pair[1].1).enumerate();
        pairs.filter(|(_, (left, right))| left != right).map(|(part, _)| part)
    });
    let differing = Vec::from_iter(differing);
    let changes = |part: &usize| differing.iter().filter(|&other| other == part).count();
    let fastest = differing.iter().copied().max_by_key(changes).unwrap_or(0);

    for (address, parts) in named.iter_mut().filter(|(_, parts)| fastest < parts.len()) {
        let (place, name) = (cell(*address), parts.remove(fastest));
        let name = name.replace("column", "col").replace("channel", "chan");
        let over = place.center_top() - vec2(0.0, 2.0);
        painter.text(over, Align2::CENTER_BOTTOM, name, font.clone(), colours.text);
    }
    for run in named.chunk_by(|left, right| left.1 == right.1).filter(|run| !run[0].1.is_empty()) {
        let span = cell(run[0].0).union(cell(run[run.len() - 1].0)).shrink2(vec2(2.0, 0.0));
        let (top, bottom) = (span.bottom() + 2.0, span.bottom() + 5.0);
        let corners = [
            (span.left(), top),
            (span.left(), bottom),
            (span.right(), bottom),
            (span.right(), top),
        ];
        painter.line(corners.map(|(x, y)| pos2(x, y)).into(), (1.0, colours.weak));
        let name = painter.layout_no_wrap(run[0].1.join(", "), font.clone(), colours.weak);
        if name.size().x <= span.width() {
            let start = pos2(span.center().x - name.size().x / 2.0, bottom + 2.0);
            painter.galley(start, name, colours.weak);
        }
    }
}
