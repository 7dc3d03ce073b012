//! Rows of numbers with no brackets: CSV, spreadsheet cells, markdown, and MATLAB's display.

use super::labels::{drop_index, drop_labels};
use super::line::{DELIMITERS, Line, first_row, unquote, value};
use super::{MatrixError, bad_cell, excerpt};
use crate::source::Array;

const LINES_TO_JUDGE_BY: usize = 200;

pub fn parse(text: &str) -> Result<Array, MatrixError> {
    let (delimiter, mut lines) = split(text);
    drop_labels(&mut lines);
    let width = lines.iter().filter(|line| line.is_row()).map(Line::count).max().unwrap_or(0);

    let mut scale = 1.0;
    let is_data = |line: &Line| line.resembles_row(width) && line.scale(width).is_none();
    let first = lines.iter().position(is_data).ok_or(MatrixError::NoNumbers)?;
    let last = lines.iter().rposition(is_data).unwrap_or(first);
    for line in lines[..first].iter().chain(&lines[last + 1..]) {
        scale *= line.scale(width).unwrap_or(1.0);
        if line.text.trim() == "..." {
            return Err(MatrixError::Elided { line: line.number });
        }
    }
    lines.truncate(last + 1);
    let mut rows = lines.split_off(first);
    drop_index(&mut rows, lines.last());
    refuse_ambiguous_commas(&rows, delimiter)?;
    assemble(&rows, scale)
}

/// Splits into cells by the delimiter that gives the most rows of numbers.
fn split(text: &str) -> (char, Vec<Line<'_>>) {
    let sample = || text.lines().take(LINES_TO_JUDGE_BY);
    // In `1 2 3; 4 5 6`, a semicolon ends a row.
    let ends_rows = sample().filter(|line| line.contains(';')).any(|line| {
        let row = line.split(';').next().unwrap_or_default();
        first_row(row).is_some() && value(unquote(row)).is_none()
    });
    let lines = |delimiter: char, count: usize| -> Vec<Line> {
        let numbered = text.lines().zip(1..).take(count);
        let rows = numbered.flat_map(|(line, number)| {
            let rows = line.trim_end_matches([';', ' ']).split(move |c| ends_rows && c == ';');
            rows.map(move |row| Line::new(number, row, delimiter))
        });
        rows.collect()
    };
    let score = |&delimiter: &char| {
        let lines = lines(delimiter, LINES_TO_JUDGE_BY);
        let clean = lines
            .iter()
            .filter(|line| line.cells.iter().skip(1).all(|c| c.is_empty() || value(c).is_some()));
        (clean.map(Line::numbers).sum::<usize>(), lines.iter().map(Line::numbers).sum::<usize>())
    };
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(score).unwrap_or(' ');
    (delimiter, lines(delimiter, usize::MAX))
}

/// `1,250` is a little over one in Paris and over a thousand in London, unless other cells tell.
fn refuse_ambiguous_commas(lines: &[Line], delimiter: char) -> Result<(), MatrixError> {
    let cells = || lines.iter().flat_map(|line| line.filled().map(|cell| (line.number, cell)));
    let mut commas =
        cells().filter(|(_, cell)| cell.contains(',') && value(cell).is_some()).peekable();
    let Some(&(line, cell)) = commas.peek() else { return Ok(()) };
    let may_be_thousands =
        |(_, cell): (usize, &str)| regex!(r"^[-+]?[1-9]\d{0,2},\d{3}$").is_match(cell);
    if cells().any(|(_, cell)| cell.contains('.'))
        || delimiter != ';' && commas.all(may_be_thousands)
    {
        return Err(MatrixError::AmbiguousComma { line, text: excerpt(cell) });
    }
    Ok(())
}

/// What stands between two runs of rows.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Blank,
    /// MATLAB's `val(:,:,2) =`.
    Page,
    /// MATLAB's `Columns 8 through 11`.
    MoreColumns,
}

fn assemble(lines: &[Line], scale: f64) -> Result<Array, MatrixError> {
    let mut gaps = Vec::new();
    for line in lines.iter().filter(|line| !line.is_row()) {
        gaps.push(match line.text {
            _ if line.is_blank() => Gap::Blank,
            text if regex!(r"\(:, ?:, ?\d+\) =").is_match(text) => Gap::Page,
            text if regex!(r"^\s*Columns? \d").is_match(text) => Gap::MoreColumns,
            text if line.numbers() == 0
                && !text.contains("...")
                && !line.resembles_row(0)
                && line.count() != lines[0].count() =>
            {
                return Err(MatrixError::Several { line: line.number });
            }
            text => {
                let cell = line.filled().find(|cell| value(cell).is_none());
                return Err(bad_cell(line.number, cell.unwrap_or(text)));
            }
        });
    }
    let blocks: Vec<&[Line]> =
        lines.split(|line| !line.is_row()).filter(|block| !block.is_empty()).collect();
    let first = blocks.first().ok_or(MatrixError::NoNumbers)?;
    let (height, width) = (first.len(), first[0].count());
    let uneven = blocks.iter().find(|block| block.len() != height);
    let scaled = |line: &Line| {
        line.filled().filter_map(value).map(|value| (value * scale) as f32).collect::<Vec<_>>()
    };
    if let Some(block) = uneven.filter(|_| gaps.iter().any(|&gap| gap != Gap::Blank)) {
        return Err(MatrixError::UnevenBlocks { line: block[0].number });
    }
    if gaps.contains(&Gap::MoreColumns) {
        if gaps.contains(&Gap::Page) {
            return Err(MatrixError::Several { line: blocks[1][0].number });
        }
        blocks.iter().try_for_each(|block| check_even(block.iter()))?;
        let values: Vec<_> = (0..height)
            .flat_map(|y| blocks.iter().flat_map(move |block| scaled(&block[y])))
            .collect();
        return Ok(Array { dims: vec![height, values.len() / height], values });
    }
    check_even(blocks.iter().copied().flatten())?;
    let values: Vec<_> = blocks.iter().copied().flatten().flat_map(scaled).collect();
    let squares = blocks.len() > 1 && uneven.is_none() && height == width && height > 1;
    let dims = match gaps.contains(&Gap::Page) || squares {
        true => vec![blocks.len(), height, width],
        false => vec![values.len() / width, width],
    };
    Ok(Array { dims, values })
}

/// Every row must have its numbers in the same columns as the first.
fn check_even<'a>(mut rows: impl Iterator<Item = &'a Line<'a>>) -> Result<(), MatrixError> {
    let Some(first) = rows.next() else { return Ok(()) };
    let gaps = |row: &'a Line| row.cells.iter().map(|cell| cell.is_empty());
    for row in rows {
        let (line, found, expected) = (row.number, row.count(), first.count());
        if !gaps(row).eq(gaps(first)) {
            let has_hole = |row: &Line| row.cells.len() > row.count();
            return Err(match found == expected || row.cells.len() == first.cells.len() {
                true if has_hole(row) => MatrixError::EmptyCell { line },
                true => MatrixError::EmptyCell { line: first.number },
                false => MatrixError::Ragged { line, found, expected },
            });
        }
    }
    Ok(())
}
