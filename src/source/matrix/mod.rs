//! Matrices as people type, print and paste them. Whatever could be read two ways is refused.

/// A pattern that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}

mod brackets;
mod expression;
mod labels;
mod line;
mod number;
mod plain;
mod table;

use crate::math::tensor::Array;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MatrixError {
    #[error("found no rows of numbers")]
    NoNumbers,
    #[error("line {line}: \"{text}\" is not a number")]
    NotANumber { line: usize, text: String },
    #[error(
        "line {line}: the rows differ in length: this one has {found}, the first has {expected}"
    )]
    Ragged { line: usize, found: usize, expected: usize },
    #[error("line {line}: the blocks of the array differ in shape")]
    UnevenBlocks { line: usize },
    #[error("line {line}: a cell is empty; write 0 there")]
    EmptyCell { line: usize },
    #[error("line {line}: \"...\" stands for values that were left out; save the whole array")]
    Elided { line: usize },
    #[error("line {line}: a bracket is never closed")]
    Unclosed { line: usize },
    #[error("line {line}: the brackets are nested too deeply")]
    TooDeep { line: usize },
    #[error("line {line}: a second matrix begins; keep only one")]
    Several { line: usize },
    #[error(
        "line {line}: the comma in \"{text}\" can be read two ways; write decimals with a point and no thousands mark"
    )]
    AmbiguousComma { line: usize, text: String },
    #[error("line {line}: cannot work out \"{text}\"; give the numbers that result")]
    Arithmetic { line: usize, text: String },
    #[error("line {line}: {count} values do not fill the shape {shape}")]
    WrongCount { line: usize, count: usize, shape: String },
}

/// Reads one matrix, or an array of more axes, from text that may have other words around it.
pub fn parse_matrix(text: &str) -> Result<Array, MatrixError> {
    let text = plain::rewrite(text);
    let mut found = brackets::find(&text)?;
    // Beside rows of numbers, a short list such as the "(3, 3)" of a heading is only a remark.
    if found.iter().any(|literal| literal.array.dims.len() > 1) {
        found.retain(|literal| literal.array.dims.len() > 1);
    } else if found.iter().all(|literal| !text[literal.span.clone()].contains('\n'))
        && (found.is_empty() || line::first_row(&text).is_some())
    {
        return table::parse(&text);
    }
    if let Some(second) = found.get(1) {
        return Err(MatrixError::Several { line: line_at(&text, second.span.start) });
    }
    let literal = found.swap_remove(0);
    let (before, after) = (&text[..literal.span.start], &text[literal.span.end..]);
    let stray_after =
        line::first_row(after).map(|line| line_at(&text, literal.span.end) + line - 1);
    let stray_before = line::first_row(before).map(|_| line_at(&text, literal.span.start));
    match stray_before.or(stray_after) {
        Some(line) => Err(MatrixError::Several { line }),
        None => expression::evaluate(&text, literal),
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

/// The start of `text`, short enough for a message.
fn excerpt(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().chars().take(40).collect()
}

/// Why `cell`, which is not a number, is refused.
fn bad_cell(line: usize, cell: &str) -> MatrixError {
    match cell.contains("...") {
        true => MatrixError::Elided { line },
        false => MatrixError::NotANumber { line, text: excerpt(cell) },
    }
}
