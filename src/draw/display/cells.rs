use egui::{Align2, Color32, Painter, Pos2, Rect, Vec2, vec2};

use super::{number, theme};

/// A small matrix drawn as coloured cells, with their numbers where those fit.
#[derive(Clone, Copy, Debug)]
pub struct Cells {
    pub rect: Rect,
    pub rows: usize,
    pub columns: usize,
}

/// Black or white, whichever reads better on `fill`.
pub fn ink_on(fill: Color32) -> Color32 {
    if egui::Rgba::from(fill).intensity() > 0.2 { Color32::BLACK } else { Color32::WHITE }
}

impl Cells {
    pub fn size(&self) -> Vec2 {
        self.rect.size() / vec2(self.columns as f32, self.rows as f32)
    }

    pub fn cell(&self, row: usize, column: usize) -> Rect {
        Rect::from_min_size(
            self.rect.min + self.size() * vec2(column as f32, row as f32),
            self.size(),
        )
    }

    /// The (row, column) under `point`.
    pub fn at(&self, point: Pos2) -> Option<[usize; 2]> {
        let at = (point - self.rect.min) / self.size();
        let cell = [(at.y as usize).min(self.rows - 1), (at.x as usize).min(self.columns - 1)];
        self.rect.contains(point).then_some(cell)
    }

    /// `content` gives each cell's value and colour, or `None` to leave it out.
    pub fn paint(
        &self,
        painter: &Painter,
        content: impl Fn(usize, usize) -> Option<(f32, Color32)>,
    ) {
        let gap = if self.size().min_elem() >= 8.0 { 0.5 } else { 0.0 };
        let mut mesh = egui::Mesh::default();
        let background = painter.add(egui::Shape::Noop);
        for (row, column) in
            (0..self.rows * self.columns).map(|i| (i / self.columns, i % self.columns))
        {
            let Some((value, fill)) = content(row, column) else { continue };
            mesh.add_colored_rect(self.cell(row, column).shrink(gap), fill);
            Self::write(painter, self.cell(row, column), value, fill);
        }
        painter.set(background, mesh);
    }

    /// Whether a cell of this size has room for its number.
    pub fn is_legible(size: Vec2) -> bool {
        size.x >= 27.0 && size.y >= 12.0
    }

    /// Writes `value` in a cell coloured `fill`, if there is room.
    pub fn write(painter: &Painter, cell: Rect, value: f32, fill: Color32) {
        Self::write_with(painter, cell, fill, |width| number::fitted(value, width));
    }

    /// The same for any text, given the number of characters that fit.
    pub fn write_with(
        painter: &Painter,
        cell: Rect,
        fill: Color32,
        text: impl FnOnce(usize) -> String,
    ) {
        if Self::is_legible(cell.size()) {
            let font = (cell.width() / 3.25).min(cell.height() * 0.75).clamp(9.0, 15.0).floor();
            let width = (((cell.width() - 10.0) / (0.62 * font)) as usize).clamp(5, 7) - 1;
            painter.text(
                cell.center(),
                Align2::CENTER_CENTER,
                text(width),
                theme::regular(font),
                ink_on(fill),
            );
        }
    }
}
