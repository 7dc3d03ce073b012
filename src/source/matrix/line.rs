//! One line of a table, split into cells.

use super::number::{factor, number};

/// In the order in which a tie is settled. A space stands for any run of white space.
pub(super) const DELIMITERS: [char; 5] = [',', ';', '\t', '|', ' '];

/// Cells are split out again whenever they are needed, so that a large table takes no memory here.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    /// The part of `text` that holds the cells.
    row: &'a str,
    delimiter: char,
    /// Its first cell is a label, and counts as empty.
    is_labelled: bool,
    /// So do these of the filled cells that are left, as bits from the lowest.
    indices: u64,
    /// The cells up to the last filled one, those that are filled, and those that are numbers.
    pub columns: usize,
    pub count: usize,
    pub numbers: usize,
}

/// The lines of a table, which can be gone through many times.
pub(super) trait Lines<'a>: Iterator<Item = Line<'a>> + Clone {}
impl<'a, T: Iterator<Item = Line<'a>> + Clone> Lines<'a> for T {}

/// The first line that is nothing but several numbers.
pub(super) fn first_row(text: &str) -> Option<usize> {
    let is_row = |line: &str| {
        let cells = line.split(DELIMITERS).map(unquote).filter(|cell| !cell.is_empty());
        cells.clone().all(|cell| number(cell).is_some()) && cells.count() > 1
    };
    text.lines().position(is_row).map(|index| index + 1)
}

pub(super) fn unquote(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || "\"'`".contains(c))
}

/// A cell's number, which may have a decimal comma.
pub(super) fn value(cell: &str) -> Option<f64> {
    number(cell).or_else(|| number(&cell.replacen(',', ".", 1)))
}

/// What R, pandas and spreadsheets write where they have no number.
fn is_missing(cell: &str) -> bool {
    regex!(r"(?i)^(n\.?/?a\.?|<na>|null!?|none|missing|\?|div/0!|value!|ref!|name\?|num!)$")
        .is_match(cell)
}

impl<'a> Line<'a> {
    pub(super) fn new(number: usize, text: &'a str, delimiter: char) -> Self {
        // `K = 1 2 3` is a row, but `sigma = 2` is a heading.
        let named =
            text.rsplit_once('=').map(|(_, row)| row).filter(|row| first_row(row).is_some());
        let row = named.unwrap_or(text);
        let (is_labelled, indices) = (false, 0);
        Self {
            number,
            text,
            row,
            delimiter,
            is_labelled,
            indices,
            columns: 0,
            count: 0,
            numbers: 0,
        }
        .counted()
    }

    fn counted(self) -> Self {
        let (mut columns, mut count, mut numbers) = (0, 0, 0);
        for (cell, column) in self.cells().zip(1..).filter(|(cell, _)| !cell.is_empty()) {
            (columns, count) = (column, count + 1);
            numbers += usize::from(value(cell).is_some());
        }
        Self { columns, count, numbers, ..self }
    }

    pub(super) fn without_label(self) -> Self {
        Self { is_labelled: true, ..self }.counted()
    }

    pub(super) fn without(self, indices: u64) -> Self {
        if indices == 0 { self } else { Self { indices, ..self }.counted() }
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let Self { row, delimiter, mut is_labelled, mut indices, .. } = *self;
        let by_spaces = delimiter == ' ';
        // Among spaces, quotes hold a label together, but not a row of numbers.
        let has_quotes = !by_spaces
            || row.strip_prefix('"').is_some_and(|it| it.starts_with(char::is_alphabetic));
        let (mut is_quoted, mut previous) = (false, delimiter);
        let cells = row.split(move |c: char| {
            // A quote within a cell opens nothing: it may close a label from the line before.
            let may_toggle = is_quoted || [delimiter, ' ', '"'].contains(&previous);
            is_quoted ^= has_quotes && c == '"' && may_toggle;
            previous = c;
            !is_quoted && if by_spaces { c.is_whitespace() || c == '|' } else { c == delimiter }
        });
        cells
            .map(move |cell| unquote(if by_spaces { cell.trim_end_matches(',') } else { cell }))
            .filter(move |cell| !(by_spaces && cell.is_empty()))
            .map(move |cell| {
                if cell.is_empty() || std::mem::take(&mut is_labelled) {
                    return "";
                }
                let is_index = indices & 1 == 1;
                indices >>= 1;
                if is_index { "" } else { cell }
            })
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    pub(super) fn first(&self) -> &'a str {
        self.filled().next().unwrap_or_default()
    }

    pub(super) fn is_row(&self) -> bool {
        self.count > 0 && self.numbers == self.count
    }

    /// Whether it holds a number or stands for some, and is cut into as many cells as `row` is.
    pub(super) fn lines_up_with(&self, row: &Line) -> bool {
        let cells = || self.filled().skip(usize::from(!self.is_labelled));
        (self.numbers > 0 || self.count > 1 && cells().all(is_missing))
            && self.cells().count() == row.cells().count()
    }

    /// A row with a mistake in it must be refused, not passed over as a heading. `widest` is the
    /// table's widest sound row.
    pub(super) fn resembles_row(&self, widest: Option<&Line>) -> bool {
        if self.is_row() || self.count == 0 {
            return self.is_row();
        }
        let numeric = |cell: &&str| {
            value(cell).is_some() || regex!(r"^[^a-zA-Z()]*\d[^a-zA-Z()]*$").is_match(cell)
        };
        let (numbers, count) = (self.filled().filter(numeric).count(), self.count);
        let all_start_with_digits =
            self.filled().all(|cell| cell.trim_start_matches('-').starts_with(char::is_numeric));
        let is_delimited = self.text.contains([',', ';', '\t']);
        let looks_like = |row: &Line| {
            (self.is_labelled || self.delimiter != ' ') && self.lines_up_with(row)
                || count == row.count
                    && (value(self.first()).is_some()
                        || self.filled().all(|cell| is_missing(cell) || value(cell).is_some())
                        || count > 1 && all_start_with_digits
                        || is_delimited && numbers * 2 >= count)
        };
        numbers > 1 && numbers * 2 > count
            || widest.is_some_and(looks_like)
            || count == 1 && first_row(self.text).is_some()
    }

    /// The factor on a line of its own, such as MATLAB's `1.0e+03 *`.
    pub(super) fn scale(&self, width: usize) -> Option<f64> {
        let text = self.text.trim();
        let marked =
            text.ends_with('*') || text.starts_with(['*', '/']) && !text[1..].trim().contains(' ');
        let lone_fraction = width > 1 && self.count == 1 && text.contains('/');
        factor(text).filter(|_| marked || lone_fraction)
    }

    /// Empty, or a ruled line such as markdown's `|---|---|`.
    pub(super) fn is_blank(&self) -> bool {
        let is_rule = ["--", "==", ":-", "─"].iter().any(|rule| self.text.contains(rule));
        self.count == 0 || is_rule && !self.text.contains(char::is_alphanumeric)
    }
}
