//! Row names, row numbers and column numbers, which stand among a table's values.

use super::line::{Line, Lines};

/// Drops a word from the front of each row, if they all have one.
pub(super) fn drop_names<'a>(lines: impl Lines<'a>) -> impl Lines<'a> {
    let has_word = |line: &Line| line.first().starts_with(char::is_alphabetic) && !line.is_row();
    let is_named =
        move |line: &Line| line.count > 2 && line.numbers + 1 == line.count && has_word(line);
    let has_bare_row = lines.clone().any(|line| line.is_row() && !counts_up(line.filled()));
    let mut named = lines.clone().take_while(|_| !has_bare_row).filter(is_named);
    let first = named.next().filter(|_| named.next().is_some());
    lines.map(move |line| match &first {
        // A spreadsheet's sums are no row of the matrix.
        Some(_) if line.first().eq_ignore_ascii_case("total") => Line::new(line.number, "", ' '),
        // A row with a bad cell loses its name too, so that it is refused for that cell.
        Some(first) if is_named(&line) || has_word(&line) && line.lines_up_with(first) => {
            line.without_label()
        }
        // The numbers of the columns.
        Some(first) if line.number < first.number && line.is_row() => {
            Line::new(line.number, "", ' ')
        }
        _ => line,
    })
}

/// Drops the row and column numbers that pandas, R and spreadsheets put around a table. A first
/// column that merely counts up is kept: its heading or its quotes must mark it as an index.
pub(super) fn drop_index<'a>(rows: impl Lines<'a>, headings: impl Lines<'a>) -> impl Lines<'a> {
    let (top, below) = (rows.clone().next(), rows.clone().skip(1));
    let header = top.filter(|top| counts_up(top.filled()));
    let (is_header, is_indexed) = match header.zip(below.clone().next()) {
        Some((header, second)) => {
            let is_indexed = leaves_corner(&header, &second)
                && (header.text.starts_with("\"\"") || is_counted(below.clone()));
            // With no index, pandas writes `0,1,2` above floats that all have a point.
            let is_above_floats = header.text.starts_with("0,1,2")
                && second.count > 0
                && below.flat_map(|row| row.filled()).all(|cell| cell.contains('.'));
            (is_indexed || is_above_floats, is_indexed)
        }
        None => (false, false),
    };
    let is_under_heading = headings.clone().any(|heading| {
        let Some(top) = top else { return false };
        // One word, such as a title, can stand over a second column by chance.
        let has_corner = leaves_corner(&heading, &top);
        has_corner && heading.count > 1
            || (has_corner || has_rs_names(&heading, &top)) && is_counted(rows.clone())
    });
    let rows = rows.skip(usize::from(is_header));
    let are_quoted = rows.clone().all(|row| row.count == 0 || has_quoted_label(&row));
    let has_index = is_indexed || is_under_heading || are_quoted;
    let rows =
        rows.map(move |row| if has_index && row.count > 0 { row.without_label() } else { row });
    let named = headings.map(|heading| named_indices(&heading, rows.clone())).find(|&it| it != 0);
    rows.map(move |row| row.without(named.unwrap_or(0)))
}

/// The columns that `heading` calls an index, wherever they stand, as bits from the lowest.
fn named_indices<'a>(heading: &Line, rows: impl Lines<'a>) -> u64 {
    let rows = rows.filter(|row| row.count > 0);
    let width = rows.clone().next().map_or(0, |top| top.count);
    // The heading may also stand over a column of labels.
    let Some(labels @ (0 | 1)) = heading.count.checked_sub(width) else { return 0 };
    let is_index = |&(column, name): &(u32, &str)| {
        let mut cells = rows.clone().filter_map(|row| row.filled().nth(column as usize));
        match name.to_ascii_lowercase().as_str() {
            "index" | "idx" | "id" | "unnamed: 0" => cells.all(|it| it.parse::<usize>().is_ok()),
            // These may be words of a title.
            "row" | "element" => counts_up(cells),
            _ => false,
        }
    };
    let columns = (0..u64::BITS).zip(heading.filled().skip(labels)).filter(is_index);
    let bits = columns.fold(0_u64, |bits, (column, _)| bits | 1 << column);
    if bits.count_ones() as usize == width { 0 } else { bits }
}

/// Whether `heading` stands over every column of `row` but the first.
fn leaves_corner(heading: &Line, row: &Line) -> bool {
    let indent = |line: &Line| line.cells().take_while(|cell| cell.is_empty()).count();
    let is_aligned = || word_ends(heading.text).eq(word_ends(row.text).skip(1));
    heading.count > 0
        && (heading.count + 1 >= row.count && indent(heading) == indent(row) + 1
            || heading.count + 1 == row.count && is_aligned())
}

/// Whether `heading` has R's names for every column but the first.
fn has_rs_names(heading: &Line, row: &Line) -> bool {
    heading.count + 1 == row.count && ["V1", "X1"].contains(&heading.first())
}

/// R quotes its row numbers, and no values.
fn has_quoted_label(row: &Line) -> bool {
    let parts = row.text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    row.count > 1
        && parts.is_some_and(|(label, rest)| label.parse::<usize>().is_ok() && !rest.contains('"'))
}

/// The columns in which words end.
fn word_ends(text: &str) -> impl Iterator<Item = usize> {
    let pairs = text.chars().zip(text.chars().skip(1).chain([' '])).enumerate();
    pairs.filter(|&(_, (c, next))| c != ' ' && next == ' ').map(|(column, _)| column)
}

fn is_counted<'a>(rows: impl Lines<'a>) -> bool {
    counts_up(rows.filter(|row| row.count > 0).map(|row| row.first()))
}

fn counts_up<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let mut numbers = cells.map(|cell| cell.parse::<usize>().ok()).peekable();
    let Some(Some(start @ (0 | 1))) = numbers.next() else { return false };
    numbers.peek().is_some() && numbers.zip(start + 1..).all(|(number, next)| number == Some(next))
}
