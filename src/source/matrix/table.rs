//! Rows of numbers with no brackets: CSV, spreadsheet cells, markdown, and MATLAB's display.

use super::number::{factor, number};
use super::{MatrixError, bad_cell, excerpt};
use crate::source::Array;

/// In the order in which a tie is settled. A space stands for any run of white space.
const DELIMITERS: [char; 5] = [',', ';', '\t', '|', ' '];
const LINES_TO_JUDGE_BY: usize = 200;

struct Line<'a> {
    number: usize,
    text: &'a str,
    cells: Vec<&'a str>,
}

/// The first line that is nothing but several numbers.
pub fn first_row(text: &str) -> Option<usize> {
    let is_row = |line: &str| {
        let cells = line.split(DELIMITERS).map(unquote).filter(|cell| !cell.is_empty());
        cells.clone().all(|cell| number(cell).is_some()) && cells.count() > 1
    };
    text.lines().position(is_row).map(|index| index + 1)
}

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
    let heading_has_corner = lines[..first].last().is_some_and(Line::has_empty_corner);
    lines.truncate(last + 1);
    lines.drain(..first);
    drop_index(&mut lines, heading_has_corner);
    refuse_ambiguous_commas(&lines, delimiter)?;
    assemble(&lines, scale)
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

fn unquote(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || "\"'`".contains(c))
}

/// A cell's number, which may have a decimal comma.
fn value(cell: &str) -> Option<f64> {
    number(cell).or_else(|| number(&cell.replacen(',', ".", 1)))
}

impl<'a> Line<'a> {
    fn new(number: usize, text: &'a str, delimiter: char) -> Self {
        // `K = 1 2 3` is a row, but `sigma = 2` is a heading.
        let named =
            text.rsplit_once('=').map(|(_, row)| row).filter(|row| first_row(row).is_some());
        let row = named.unwrap_or(text);
        let mut quoted = false;
        let mut cells: Vec<_> = if delimiter == ' ' {
            let cells = row.split(|c: char| c.is_whitespace() || c == '|');
            cells
                .map(|cell| unquote(cell.trim_end_matches(',')))
                .filter(|c| !c.is_empty())
                .collect()
        } else {
            let cells = row.split(|c| {
                quoted ^= c == '"';
                c == delimiter && !quoted
            });
            cells.map(unquote).collect()
        };
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Self { number, text, cells }
    }

    fn filled(&self) -> impl Iterator<Item = &'a str> {
        self.cells.iter().copied().filter(|cell| !cell.is_empty())
    }

    fn count(&self) -> usize {
        self.filled().count()
    }

    fn numbers(&self) -> usize {
        self.filled().filter_map(value).count()
    }

    fn is_row(&self) -> bool {
        self.count() > 0 && self.filled().all(|cell| value(cell).is_some())
    }

    /// A row with a mistake in it must be refused, not passed over as a heading.
    fn resembles_row(&self, width: usize) -> bool {
        let numeric = |cell: &&str| {
            value(cell).is_some() || regex!(r"^[^a-zA-Z()]*\d[^a-zA-Z()]*$").is_match(cell)
        };
        let (numbers, count) = (self.filled().filter(numeric).count(), self.count());
        let starts_with_number = self.filled().next().and_then(value).is_some();
        let is_delimited = self.text.contains([',', ';', '\t']);
        self.is_row()
            || numbers > 1 && numbers * 2 > count
            || count == width && (starts_with_number || is_delimited && numbers * 2 >= count)
            || count == 1 && first_row(self.text).is_some()
    }

    /// The factor on a line of its own, such as MATLAB's `1.0e+03 *`.
    fn scale(&self, width: usize) -> Option<f64> {
        let text = self.text.trim();
        let marked =
            text.ends_with('*') || text.starts_with(['*', '/']) && !text[1..].trim().contains(' ');
        let lone_fraction = width > 1 && self.count() == 1 && text.contains('/');
        factor(text).filter(|_| marked || lone_fraction)
    }

    /// Empty, or a ruled line such as markdown's `|---|---|`.
    fn is_blank(&self) -> bool {
        let is_rule = ["--", "==", ":-", "─"].iter().any(|rule| self.text.contains(rule));
        self.count() == 0 || is_rule && !self.text.contains(char::is_alphanumeric)
    }

    fn has_empty_corner(&self) -> bool {
        self.count() > 0 && self.text.starts_with([',', ';', '\t', ' '])
    }

    fn drop_label(&mut self) {
        if let Some(label) = self.cells.iter_mut().find(|cell| !cell.is_empty()) {
            *label = "";
        }
    }
}

/// Drops a word from the front of each row, if they all have one.
fn drop_labels(lines: &mut [Line]) {
    let labelled = |line: &Line| {
        line.count() > 2
            && line.filled().next().is_some_and(|label| label.starts_with(char::is_alphabetic))
            && !line.is_row()
            && line.filled().skip(1).all(|cell| value(cell).is_some())
    };
    let bare = |line: &&Line| line.is_row() && !counts_up(line.filled());
    if lines.iter().find(bare).is_none() && lines.iter().filter(|line| labelled(line)).count() > 1 {
        let mut is_first = true;
        for line in lines {
            if labelled(line) {
                line.drop_label();
                is_first = false;
            } else if is_first && line.is_row() {
                line.cells.clear();
            }
        }
    }
}

fn counts_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let numbers: Vec<_> = cells.map(|cell| cell.parse::<usize>().ok()).collect();
    numbers.len() > 1
        && (0..2).any(|start| numbers.iter().copied().eq((start..start + numbers.len()).map(Some)))
}

/// Drops the row and column numbers that pandas and spreadsheets put around a table.
fn drop_index(lines: &mut Vec<Line>, heading_has_corner: bool) {
    let leading = |lines: &[Line]| {
        counts_up(
            lines.iter().filter(|line| !line.is_blank()).filter_map(|line| line.filled().next()),
        )
    };
    let [top, body @ .., bottom] = &lines[..] else { return };
    let top_counts = counts_up(top.filled());
    let indexed = top_counts && top.count() + 1 == bottom.count() && leading(&lines[1..]);
    let over_decimals = top.count() > 2
        && !body.is_empty()
        && lines[1..].iter().flat_map(Line::filled).all(|cell| cell.contains('.'));
    let corner =
        heading_has_corner && leading(lines) && !top.text.starts_with([',', ';', '\t', ' ']);
    if indexed || top_counts && over_decimals {
        lines.remove(0);
    }
    if indexed || corner {
        lines.iter_mut().filter(|line| !line.is_blank()).for_each(Line::drop_label);
    }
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
