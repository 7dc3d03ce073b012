//! One line of a table, split into cells.

use super::number::{factor, number};

/// In the order in which a tie is settled. A space stands for any run of white space.
pub const DELIMITERS: [char; 5] = [',', ';', '\t', '|', ' '];

pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    pub cells: Vec<&'a str>,
}

/// The first line that is nothing but several numbers.
pub fn first_row(text: &str) -> Option<usize> {
    let is_row = |line: &str| {
        let cells = line.split(DELIMITERS).map(unquote).filter(|cell| !cell.is_empty());
        cells.clone().all(|cell| number(cell).is_some()) && cells.count() > 1
    };
    text.lines().position(is_row).map(|index| index + 1)
}

pub fn unquote(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || "\"'`".contains(c))
}

/// A cell's number, which may have a decimal comma.
pub fn value(cell: &str) -> Option<f64> {
    number(cell).or_else(|| number(&cell.replacen(',', ".", 1)))
}

impl<'a> Line<'a> {
    pub fn new(number: usize, text: &'a str, delimiter: char) -> Self {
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

    pub fn filled(&self) -> impl Iterator<Item = &'a str> {
        self.cells.iter().copied().filter(|cell| !cell.is_empty())
    }

    pub fn count(&self) -> usize {
        self.filled().count()
    }

    pub fn numbers(&self) -> usize {
        self.filled().filter_map(value).count()
    }

    pub fn is_row(&self) -> bool {
        self.count() > 0 && self.filled().all(|cell| value(cell).is_some())
    }

    /// A row with a mistake in it must be refused, not passed over as a heading.
    pub fn resembles_row(&self, width: usize) -> bool {
        let numeric = |cell: &&str| {
            value(cell).is_some() || regex!(r"^[^a-zA-Z()]*\d[^a-zA-Z()]*$").is_match(cell)
        };
        let (numbers, count) = (self.filled().filter(numeric).count(), self.count());
        let starts_with_number = self.filled().next().and_then(value).is_some();
        let all_start_with_digits =
            self.filled().all(|cell| cell.trim_start_matches('-').starts_with(char::is_numeric));
        let is_delimited = self.text.contains([',', ';', '\t']);
        self.is_row()
            || numbers > 1 && numbers * 2 > count
            || count == width
                && (starts_with_number
                    || count > 1 && all_start_with_digits
                    || is_delimited && numbers * 2 >= count)
            || count == 1 && first_row(self.text).is_some()
    }

    /// The factor on a line of its own, such as MATLAB's `1.0e+03 *`.
    pub fn scale(&self, width: usize) -> Option<f64> {
        let text = self.text.trim();
        let marked =
            text.ends_with('*') || text.starts_with(['*', '/']) && !text[1..].trim().contains(' ');
        let lone_fraction = width > 1 && self.count() == 1 && text.contains('/');
        factor(text).filter(|_| marked || lone_fraction)
    }

    /// Empty, or a ruled line such as markdown's `|---|---|`.
    pub fn is_blank(&self) -> bool {
        let is_rule = ["--", "==", ":-", "─"].iter().any(|rule| self.text.contains(rule));
        self.count() == 0 || is_rule && !self.text.contains(char::is_alphanumeric)
    }

    pub fn drop_label(&mut self) {
        if let Some(label) = self.cells.iter_mut().find(|cell| !cell.is_empty()) {
            *label = "";
        }
    }
}
