//! One buffer as it lies in memory, row after row.

use egui::{Align2, Color32, Painter, Rect, Ui, pos2};

use super::lens::FoldedBuffer;
use super::tint::{self, Overlay};
use crate::compute::engine::FlatId;
use crate::compute::gpu::GpuError;
use crate::debug::memory::Subject;
use crate::draw::display::{Cells, FlatPicture, Palette, Screen, Viewport, paint_paper, theme};
use crate::math::layout::{Folding, Slot};
use crate::math::tensor::is_unwritten;
use crate::model::evaluation::Scale;
use crate::model::scene::debugging::Tint;
use crate::ui::ViewContext;
use crate::ui::query::Query;

/// The room for byte offsets, left of the cells.
pub(super) const RULER: f32 = 64.0;

/// A buffer's name, its present contents, and addresses in it.
type Wanted = (String, FlatId, Vec<usize>);

pub(super) struct MatrixView {
    picture: FlatPicture,
    overlay: Overlay,
    numbers: Query<Wanted, Result<Vec<f32>, GpuError>>,
}

impl MatrixView {
    pub(super) fn new(screen: &Screen) -> Self {
        let (overlay, numbers) = Default::default();
        Self { picture: FlatPicture::new(screen), overlay, numbers }
    }

    pub(super) fn paint(
        &mut self,
        ui: &Ui,
        cx: &ViewContext,
        (subject, scale, tint): (&Subject, Scale, Tint),
        &FoldedBuffer { folding, .. }: &FoldedBuffer,
        viewport: Viewport,
    ) {
        let (painter, colours) = (ui.painter_at(viewport.screen), theme::colours(ui.ctx()));
        let palette = Palette::new(&cx.view, ui.ctx());
        let tile = if tint == Tint::Value { Palette::tile } else { Palette::grey_tile }(0, scale);
        let (flat, gpu) = (subject.flat.clone(), cx.screen.gpu.clone());
        self.picture.paint(&painter, (&flat, folding), viewport, (tile, &palette), colours.canvas);
        self.overlay.paint(&painter, (subject, folding), viewport, tint);
        tint::paint_hatching(&painter, &subject.memory, folding, viewport);
        paint_lines(&painter, folding, viewport);
        paint_paper(&painter, folding, viewport, colours.canvas);
        paint_ruler(ui, subject, folding, viewport);
        if !Cells::is_legible(viewport.pixel_size()) {
            return;
        }

        let wanted: Vec<_> = viewport.addresses(folding).collect();
        let key = (subject.name.clone(), flat.id(), wanted.clone());
        let read = move || gpu.scoped(|| flat.pick(&gpu, &wanted));
        let answer = self.numbers.get(ui.ctx(), key, read).filter(|(key, _)| key.0 == subject.name);
        let Some(((.., addresses), Ok(values))) = answer else { return };
        for (&address, &value) in addresses.iter().zip(values).filter(|(_, v)| !is_unwritten(**v)) {
            let fill = match subject.memory.locate(address) {
                Slot::Spare(_) | Slot::Gap => colours.canvas,
                Slot::Element(_) if tint == Tint::Value => palette.colour(value, scale),
                Slot::Element(_) => Color32::from_gray((scale.share(value) * 255.0) as u8)
                    .lerp_to_gamma(Color32::from_gray(150), tint::STRENGTH),
            };
            Cells::write(&painter, viewport.scalar(folding, address), value, fill);
        }
    }
}

/// Parts the cells when close up, and each four of them more clearly.
fn paint_lines(painter: &Painter, folding: Folding, viewport: Viewport) {
    let (paper, cell) = (theme::colours(painter.ctx()).canvas, viewport.pixel_size());
    if cell.min_elem() < 8.0 {
        return;
    }
    let ([columns, rows], faint) =
        (viewport.cells(folding), (1.0, Color32::GRAY.gamma_multiply(0.3)));
    let bold = (if cell.x < 20.0 { 1.0 } else { 3.0 }, paper);
    for row in rows {
        painter.hline(viewport.screen.x_range(), viewport.pixel(row as isize, 0).top(), faint);
    }
    for column in columns {
        let starts_texel =
            [folding.width, column % folding.pitch()].iter().all(|n| n.is_multiple_of(4));
        let x = viewport.pixel(0, column as isize).left();
        painter.vline(x, viewport.screen.y_range(), if starts_texel { bold } else { faint });
    }
}

/// The byte offset of the first cell in sight, for some of the rows.
fn paint_ruler(ui: &Ui, subject: &Subject, folding: Folding, viewport: Viewport) {
    let Rect { min, max } = viewport.screen;
    let painter = ui
        .painter_at(Rect::from_min_max(pos2(min.x - RULER, min.y - 6.0), pos2(min.x, max.y + 6.0)));
    let [mut columns, rows] = viewport.cells(folding);
    let Some(column) = columns.find(|column| column % folding.pitch() < folding.width) else {
        return;
    };
    let height = viewport.pixel_size().y;
    let step = if height >= 13.0 { 1 } else { ((40.0 / height) as usize).next_power_of_two() };
    for row in (rows.start.next_multiple_of(step)..rows.end).step_by(step) {
        let Some(address) = folding.address([column, row]) else { continue };
        painter.text(
            pos2(min.x - 6.0, viewport.pixel(row as isize, 0).center().y),
            Align2::RIGHT_CENTER,
            format!("{:#x}", address * subject.element.1),
            egui::FontId::monospace(10.5),
            theme::colours(ui.ctx()).weak,
        );
    }
}
