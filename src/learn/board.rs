//! Where the cells of a matrix go. One too large to read shows the part that matters.

use std::ops::Range;

use egui::{Pos2, Rect, Vec2, pos2, vec2};

/// The side of a cell before the stage is fitted to its page.
pub(super) const CELL: f32 = 36.0;

/// The rows, or the columns, that are in sight.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct VisibleRange {
    pub shown: Vec<usize>,
    pub len: usize,
    /// What the ruler calls index 0: below zero where there is padding.
    pub first: isize,
    /// A small gap follows each run of this many.
    pub group: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Board {
    pub corner: Pos2,
    pub cell: Vec2,
    pub rows: VisibleRange,
    pub columns: VisibleRange,
}

/// Places boards from left to right, centred on y = 0.
#[derive(Default)]
pub(super) struct BoardRow(pub f32);

impl VisibleRange {
    const GAP: f32 = 5.0;

    pub(super) fn whole(len: usize) -> Self {
        Self { shown: (0..len).collect(), len, first: 0, group: usize::MAX }
    }

    /// The page of at most `most` that holds `index`.
    pub(super) fn page(len: usize, most: usize, index: usize) -> Self {
        Self::around(len, most, &[index])
    }

    /// At most `most`, with the ascending `wanted` among them: side by side with what lies
    /// between them if that fits, and otherwise alone.
    pub(super) fn around(len: usize, most: usize, wanted: &[usize]) -> Self {
        let (low, high) = (wanted[0], wanted[wanted.len() - 1]);
        let shown = match most.checked_sub(high - low) {
            _ if len <= most => (0..len).collect(),
            Some(step @ 1..) => ((low / step * step).min(len - most)..).take(most).collect(),
            _ => wanted.iter().copied().take(most).collect::<Vec<_>>(),
        };
        let skips = shown[shown.len() - 1] - shown[0] >= shown.len();
        Self { shown, len, first: 0, group: if skips { 1 } else { usize::MAX } }
    }

    pub(super) fn grouped(self, group: usize) -> Self {
        Self { group: if group > 1 { group } else { usize::MAX }, ..self }
    }

    /// The distance of the `place`th in sight from the first.
    fn offset(&self, place: usize, cell: f32) -> f32 {
        let gaps = (self.shown[place] / self.group - self.shown[0] / self.group).min(place);
        place as f32 * cell + gaps as f32 * Self::GAP
    }

    fn extent(&self, indices: Range<usize>, cell: f32) -> Option<[f32; 2]> {
        let [first, end] =
            [indices.start, indices.end].map(|i| self.shown.partition_point(|&s| s < i));
        (first < end).then(|| [self.offset(first, cell), self.offset(end - 1, cell) + cell])
    }
}

impl Board {
    pub(super) fn new(rows: VisibleRange, columns: VisibleRange) -> Self {
        Self { corner: Pos2::ZERO, cell: Vec2::splat(CELL), rows, columns }
    }

    pub(super) fn with_cell(self, width: f32, height: f32) -> Self {
        Self { cell: vec2(width, height), ..self }
    }

    /// With square cells as large as fit in `room`, up to `largest`.
    pub(super) fn within(self, room: Vec2, largest: f32) -> Self {
        let counts = vec2(self.columns.shown.len() as f32, self.rows.shown.len() as f32);
        let side = (room / counts).min_elem().min(largest);
        self.with_cell(side, side)
    }

    pub(super) fn at(&self, corner: Pos2) -> Self {
        Self { corner, ..self.clone() }
    }

    pub(super) fn centred(&self, centre: Pos2) -> Self {
        self.at(centre - self.rect().size() / 2.0)
    }

    pub(super) fn rect(&self) -> Rect {
        self.span(0..self.rows.len, 0..self.columns.len).expect("a board has cells")
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> Option<Rect> {
        self.span(row..row + 1, column..column + 1)
    }

    pub(super) fn row(&self, row: usize) -> Option<Rect> {
        self.span(row..row + 1, 0..self.columns.len)
    }

    pub(super) fn column(&self, column: usize) -> Option<Rect> {
        self.span(0..self.rows.len, column..column + 1)
    }

    /// Around those of these cells that are in sight.
    pub(super) fn span(&self, rows: Range<usize>, columns: Range<usize>) -> Option<Rect> {
        let [top, bottom] = self.rows.extent(rows, self.cell.y)?;
        let [left, right] = self.columns.extent(columns, self.cell.x)?;
        Some(
            Rect::from_min_max(pos2(left, top), pos2(right, bottom))
                .translate(self.corner.to_vec2()),
        )
    }

    /// (row, column, place) of each cell in sight.
    pub(super) fn cells(&self) -> impl Iterator<Item = (usize, usize, Rect)> {
        self.rows.shown.iter().enumerate().flat_map(move |(i, &row)| {
            self.columns.shown.iter().enumerate().map(move |(j, &column)| {
                let offset =
                    vec2(self.columns.offset(j, self.cell.x), self.rows.offset(i, self.cell.y));
                (row, column, Rect::from_min_size(self.corner + offset, self.cell))
            })
        })
    }

    /// "6 × 6", or "part of 40 × 40".
    pub(super) fn size(&self) -> String {
        let is_whole = [&self.rows, &self.columns].iter().all(|axis| axis.shown.len() == axis.len);
        format!(
            "{}{} × {}",
            if is_whole { "" } else { "part of " },
            self.rows.len,
            self.columns.len
        )
    }
}

impl BoardRow {
    /// Room for a title, however narrow the board.
    const LEAST: f32 = 104.0;

    pub(super) fn place(&mut self, board: Board) -> Board {
        board.centred(self.skip(board.rect().width().max(Self::LEAST)))
    }

    /// Leaves `width` free, and gives its middle.
    pub(super) fn skip(&mut self, width: f32) -> Pos2 {
        self.0 += width;
        pos2(self.0 - width / 2.0, 0.0)
    }
}
