//! Row names, row numbers and column numbers, which stand among a table's values.

use super::line::{Line, value};

/// Drops a word from the front of each row, if they all have one.
pub fn drop_labels(lines: &mut [Line]) {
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

/// Drops the row and column numbers that pandas and spreadsheets put around a table. A first
/// column that merely counts up is kept: only a header with an empty corner marks it as an index.
pub fn drop_index(rows: &mut Vec<Line>, heading: Option<&Line>) {
    let indexes = |header: &Line, rows: &[Line]| {
        let is_aligned = header.text.starts_with(' ') && header.text.len() == rows[0].text.len();
        let has_corner = header.text.starts_with([',', ';', '\t']) && !rows[0].cells[0].is_empty();
        (is_aligned || has_corner)
            && header.count() + 1 == rows[0].count()
            && counts_up(rows.iter().filter_map(|row| row.filled().next()))
    };
    let [top, second, ..] = &rows[..] else { return };
    let is_header = counts_up(top.filled()) && second.count() > 0;
    let has_index = is_header && indexes(top, &rows[1..]);
    // With no index, pandas writes `0,1,2` above floats that all have a point.
    let is_above_floats = top.text.starts_with("0,1,2")
        && rows[1..].iter().flat_map(Line::filled).all(|cell| cell.contains('.'));
    let has_named_index = heading.is_some_and(|heading| indexes(heading, rows));
    if has_index || is_header && is_above_floats {
        rows.remove(0);
    }
    if has_index || has_named_index {
        rows.iter_mut().for_each(Line::drop_label);
    }
}
