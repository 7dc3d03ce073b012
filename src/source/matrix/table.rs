//! Rows of numbers with no brackets: CSV, spreadsheet cells, markdown, and MATLAB's display.
//! The text is gone through several times, and only the values are kept.

use super::labels::{drop_index, drop_names};
use super::line::{DELIMITERS, Line, Lines, first_row, unquote, value};
use super::{MatrixError, bad_cell, excerpt};
use crate::math::tensor::Array;

/// The delimiter is chosen by the starts of the first lines.
const LINES_TO_JUDGE_BY: usize = 200;
const BYTES_TO_JUDGE_BY: usize = 2000;

pub(super) fn parse(text: &str) -> Result<Array, MatrixError> {
    let (delimiter, lines) = split(text);
    let lines = drop_names(lines);
    let widest = lines.clone().filter(Line::is_row).max_by_key(|line| line.count);
    let width = widest.map_or(0, |line| line.count);

    // The rows run from the first line of data to the last. Only lines around them may scale them.
    let mut span = None;
    let (mut before, mut after) = (Margin::default(), Margin::default());
    for (index, line) in lines.clone().enumerate() {
        if line.resembles_row(widest.as_ref()) && line.scale(width).is_none() {
            span.get_or_insert(index..index).end = index + 1;
            after = Margin::default();
        } else if span.is_some() {
            after.add(&line, width);
        } else {
            before.add(&line, width);
        }
    }
    let span = span.ok_or(MatrixError::NoNumbers)?;
    if let Some(line) = before.elision.or(after.elision) {
        return Err(MatrixError::Elided { line });
    }
    let rows = drop_index(lines.clone().take(span.end).skip(span.start), lines.take(span.start));
    refuse_ambiguous_commas(rows.clone(), delimiter)?;
    assemble(rows, before.scale * after.scale)
}

/// What the lines above or below the rows say.
struct Margin {
    scale: f64,
    /// The line of a `...`.
    elision: Option<usize>,
}

impl Default for Margin {
    fn default() -> Self {
        Self { scale: 1.0, elision: None }
    }
}

impl Margin {
    fn add(&mut self, line: &Line, width: usize) {
        self.scale *= line.scale(width).unwrap_or(1.0);
        self.elision = self.elision.or((line.text.trim() == "...").then_some(line.number));
    }
}

/// Splits into cells by the delimiter that gives the most rows of numbers.
fn split(text: &str) -> (char, impl Lines<'_>) {
    let sample = text.lines().take(LINES_TO_JUDGE_BY).map(|line| match line.len() {
        ..=BYTES_TO_JUDGE_BY => line,
        _ => line[..line.floor_char_boundary(BYTES_TO_JUDGE_BY)]
            .trim_end_matches(|c| !DELIMITERS.contains(&c)),
    });
    // In `1 2 3; 4 5 6`, a semicolon ends a row.
    let ends_rows = text.lines().take(LINES_TO_JUDGE_BY).any(|line| {
        line.split_once(';')
            .is_some_and(|(row, _)| first_row(row).is_some() && value(unquote(row)).is_none())
    });
    let score = |&delimiter: &char| {
        let lines = lines(sample.clone(), delimiter, ends_rows);
        // The `1` of a cell `row 1` is no value.
        let splits_label = |line: &Line| {
            delimiter == ' ' && !line.is_row() && line.text.contains([',', ';', '\t', '|'])
        };
        let clean = lines.clone().filter(|line| {
            line.cells().skip(1).all(|c| c.is_empty() || value(c).is_some()) && !splits_label(line)
        });
        let numbers = |line: Line| line.numbers;
        (clean.map(numbers).sum::<usize>(), lines.map(numbers).sum::<usize>())
    };
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(score).unwrap_or(' ');
    (delimiter, lines(text.lines(), delimiter, ends_rows))
}

fn lines<'a>(
    texts: impl Iterator<Item = &'a str> + Clone,
    delimiter: char,
    semicolons_end_rows: bool,
) -> impl Lines<'a> {
    texts.zip(1..).flat_map(move |(text, number)| {
        let has_empty_cells = delimiter == ';' && !semicolons_end_rows;
        let text = if has_empty_cells { text } else { text.trim_end_matches([';', ' ']) };
        let rows = text.splitn(if semicolons_end_rows { usize::MAX } else { 1 }, ';');
        rows.map(move |row| Line::new(number, row, delimiter))
    })
}

/// `1,250` is a little over one in Paris and over a thousand in London, unless other cells tell.
fn refuse_ambiguous_commas<'a>(lines: impl Lines<'a>, delimiter: char) -> Result<(), MatrixError> {
    let cells =
        || lines.clone().flat_map(|line| line.filled().map(move |cell| (line.number, cell)));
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

impl Gap {
    /// `top` is the table's first row.
    fn of(line: &Line, top: &Line) -> Result<Self, MatrixError> {
        match line.text {
            _ if line.is_blank() => Ok(Self::Blank),
            text if regex!(r"\(:, ?:, ?\d+\) =").is_match(text) => Ok(Self::Page),
            text if regex!(r"^\s*Columns? \d").is_match(text) => Ok(Self::MoreColumns),
            text if line.numbers == 0
                && !text.contains("...")
                && !line.resembles_row(None)
                && line.count != top.count =>
            {
                Err(MatrixError::Several { line: line.number })
            }
            text => {
                let cell = line.filled().find(|cell| value(cell).is_none());
                Err(bad_cell(line.number, cell.unwrap_or(text)))
            }
        }
    }
}

/// A run of rows.
struct Block {
    line: usize,
    height: usize,
    width: usize,
}

fn assemble<'a>(lines: impl Lines<'a>, scale: f64) -> Result<Array, MatrixError> {
    let top = lines.clone().find(Line::is_row).or_else(|| lines.clone().next());
    let top = top.ok_or(MatrixError::NoNumbers)?;
    let (mut values, mut blocks, mut gaps) = (Vec::new(), Vec::<Block>::new(), Vec::new());
    let (mut block_top, mut in_block) = (top, false);
    for line in lines {
        if !line.is_row() {
            let gap = Gap::of(&line, &top)?;
            gaps.extend(Some(gap).filter(|gap| *gap != Gap::Blank && !gaps.contains(gap)));
            in_block = false;
            continue;
        }
        if !std::mem::replace(&mut in_block, true) {
            blocks.push(Block { line: line.number, height: 0, width: line.count });
            block_top = line;
        }
        check_even(&line, if gaps.contains(&Gap::MoreColumns) { &block_top } else { &top })?;
        blocks.last_mut().expect("one has begun").height += 1;
        values.extend(line.filled().filter_map(value).map(|value| (value * scale) as f32));
    }
    let &Block { height, width, .. } = blocks.first().ok_or(MatrixError::NoNumbers)?;
    let uneven = blocks.iter().find(|block| block.height != height);
    let are_squares = blocks.len() > 1 && uneven.is_none() && height == width && height > 1;
    match (&gaps[..], uneven) {
        ([], _) if !are_squares => Ok(Array::real(vec![values.len() / width, width], values)),
        (_, Some(block)) => Err(MatrixError::UnevenBlocks { line: block.line }),
        ([Gap::MoreColumns], _) => Ok(side_by_side(&blocks, &values)),
        ([] | [_], _) => Ok(Array::real(vec![blocks.len(), height, width], values)),
        _ => {
            Err(MatrixError::Several { line: blocks.get(1).map_or(top.number, |block| block.line) })
        }
    }
}

/// `values` holds one block after another.
fn side_by_side(blocks: &[Block], values: &[f32]) -> Array {
    let height = blocks[0].height;
    let mut joined = Vec::with_capacity(values.len());
    for y in 0..height {
        let mut start = 0;
        for block in blocks {
            joined.extend(&values[start + y * block.width..][..block.width]);
            start += height * block.width;
        }
    }
    Array::real(vec![height, values.len() / height], joined)
}

/// A row must have its numbers in the same columns as the first.
fn check_even(row: &Line, first: &Line) -> Result<(), MatrixError> {
    let (line, found, expected) = (row.number, row.count, first.count);
    let has_holes = row.columns > found;
    let same_holes = || row.cells().zip(first.cells()).all(|(a, b)| a.is_empty() == b.is_empty());
    match (found == expected, row.columns == first.columns) {
        (true, true) if !has_holes || same_holes() => Ok(()),
        (false, false) => Err(MatrixError::Ragged { line, found, expected }),
        _ if has_holes && found <= expected => Err(MatrixError::EmptyCell { line }),
        _ => Err(MatrixError::EmptyCell { line: first.number }),
    }
}
