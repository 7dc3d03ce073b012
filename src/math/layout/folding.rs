//! Flat memory as a matrix on a page.

use std::ops::Range;

/// `len` scalars in rows of `width`. Like a newspaper's text, a long matrix runs on in further
/// folds to the right, with a gutter between them. Cells are (column, row) of the whole page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Folding {
    pub len: usize,
    pub width: usize,
    /// The rows in one fold.
    pub rows: usize,
}

/// Blocks of a page's cells, each of which is shown as one sample. Pairs are (column, row).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub folding: Folding,
    pub first: [usize; 2],
    pub block: [usize; 2],
    pub samples: [usize; 2],
}

impl Folding {
    /// All rows in one fold.
    pub fn plain(len: usize, width: usize) -> Self {
        Self { len, width, rows: len.div_ceil(width) }
    }

    /// Folded to fill a page that is `aspect` times as many cells wide as high. Where it can, a
    /// fold ends after a whole number of sections of `section` rows.
    pub fn filling(len: usize, width: usize, section: usize, aspect: f32) -> Self {
        let all = len.div_ceil(width);
        let room = |folding: &Self| {
            let [columns, rows] = folding.size().map(|cells| cells as f32);
            let splits_sections = !folding.rows.is_multiple_of(section) && folding.rows < all;
            (columns / aspect).max(rows) * if splits_sections { 1.5 } else { 1.0 }
        };
        let ideal = (all as f32 * aspect / width as f32).sqrt() as usize;
        let heights = (ideal / 2..=2 * ideal + 2).map(|folds| all.div_ceil(folds.max(1)));
        let heights = heights.flat_map(|rows| [rows.next_multiple_of(section).min(all), rows]);
        let foldings = heights.map(|rows| Self { len, width, rows });
        foldings.min_by(|a, b| room(a).total_cmp(&room(b))).expect("there are three or more")
    }

    /// From one fold's first column to the next one's.
    pub fn pitch(self) -> usize {
        self.width + self.width.div_ceil(24)
    }

    pub(super) fn folds(self) -> usize {
        self.len.div_ceil(self.width * self.rows)
    }

    pub fn size(self) -> [usize; 2] {
        [(self.folds() - 1) * self.pitch() + self.width, self.rows]
    }

    pub fn cell(self, address: usize) -> [usize; 2] {
        let row = address / self.width;
        [row / self.rows * self.pitch() + address % self.width, row % self.rows]
    }

    /// `None` in a gutter and past the end.
    pub fn address(self, [column, row]: [usize; 2]) -> Option<usize> {
        let (fold, column) = (column / self.pitch(), column % self.pitch());
        let address = (fold * self.rows + row) * self.width + column;
        (column < self.width && row < self.rows && address < self.len).then_some(address)
    }

    /// These columns and rows in at least `least` samples a side, or one for each cell. Blocks
    /// stay in place while the ranges move.
    pub fn sampling(self, cells: &[Range<usize>; 2], least: [usize; 2]) -> Sampling {
        let block = [0, 1].map(|axis| (cells[axis].len() / least[axis].max(1)).max(1));
        let first = [0, 1].map(|axis| cells[axis].start / block[axis] * block[axis]);
        let samples =
            [0, 1].map(|axis| cells[axis].end.saturating_sub(first[axis]).div_ceil(block[axis]));
        Sampling { folding: self, first, block, samples: samples.map(|count| count.max(1)) }
    }
}

impl Sampling {
    /// The first cell of a sample's block.
    pub fn corner(&self, sample: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.first[axis] + sample[axis] * self.block[axis])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_has_one_cell_of_the_page() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (len, width) = (rng.usize(1..3000), rng.usize(1..60));
            let folding = Folding::filling(len, width, rng.usize(1..9), 0.2 + 5.0 * rng.f32());
            let [columns, rows] = folding.size();
            let cells =
                (0..columns + 3).flat_map(|column| (0..rows + 3).map(move |row| [column, row]));
            let used: Vec<_> =
                cells.filter_map(|cell| Some((cell, folding.address(cell)?))).collect();
            assert_eq!(used.len(), len, "{folding:?}");
            for (cell, address) in used {
                assert_eq!(folding.cell(address), cell);
                assert!(cell[0] < columns && cell[1] < rows);
            }
        }
    }

    #[test]
    fn eight_square_planes_fold_into_four_by_two() {
        assert_eq!(Folding::filling(8 * 512 * 512, 512, 512, 1.8).rows, 1024);
    }
}
