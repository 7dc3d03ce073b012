//! Arrays written in brackets: Python, MATLAB, C, JSON and the like.

use std::ops::Range;

use super::number::number;
use super::{MatrixError, bad_cell, excerpt, line_at};
use crate::math::tensor::Array;

const MAX_DEPTH: usize = 32;

/// An array, and where it stands in the text.
pub(super) struct Literal {
    pub array: Array,
    pub span: Range<usize>,
}

/// A pair of brackets and the pairs within it.
struct Group {
    span: Range<usize>,
    children: Vec<Group>,
}

pub(super) fn find(text: &str) -> Result<Vec<Literal>, MatrixError> {
    let groups = groups(text)?;
    let mut data = Vec::new();
    collect_data(text, &groups, &mut data);
    // Rows may stand one after another with no brackets around them all.
    let adjacent = |a: &&Group, b: &&Group| is_separators(&text[a.span.end..b.span.start]);
    let literals = data.chunk_by(adjacent).map(|run| {
        let span = run[0].span.start..run[run.len() - 1].span.end;
        let array = match run {
            [only] => only.array(text, !is_python(&text[..span.start]))?,
            rows => stack(text, rows.iter().copied())?,
        };
        Ok(Literal { array, span })
    });
    literals.collect()
}

fn groups(text: &str) -> Result<Vec<Group>, MatrixError> {
    let mut open: Vec<Group> = Vec::new();
    let mut outermost = Vec::new();
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' | b'(' if open.len() == MAX_DEPTH => {
                return Err(MatrixError::TooDeep { line: line_at(text, at) });
            }
            b'[' | b'{' | b'(' => open.push(Group { span: at..at, children: Vec::new() }),
            b']' | b'}' | b')' => {
                if let Some(mut group) = open.pop() {
                    group.span.end = at + 1;
                    open.last_mut()
                        .map_or(&mut outermost, |parent| &mut parent.children)
                        .push(group);
                }
            }
            _ => {}
        }
    }
    match open.last() {
        Some(group) => Err(MatrixError::Unclosed { line: line_at(text, group.span.start) }),
        None => Ok(outermost),
    }
}

/// Finds the groups that hold numbers, looking inside constructors, blocks and dictionaries.
fn collect_data<'a>(text: &str, groups: &'a [Group], data: &mut Vec<&'a Group>) {
    let mut subscript_end = None;
    for group in groups {
        let before = &text[..group.span.start];
        let follows_name = before.ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '>');
        let attached = follows_name || subscript_end == Some(group.span.start);
        let inner = group.inner(text);
        match text.as_bytes()[group.span.start] {
            b'[' if attached && !inner.contains([' ', ',', ';']) => {
                subscript_end = Some(group.span.end)
            }
            // A type, as in `k: [[f32; 3]; 3] =`.
            _ if before.trim_end().ends_with(':') && text[group.span.end..].starts_with(" =") => {}
            // The arguments of `ones((3, 3))` are not its values.
            b'(' if follows_name && !is_constructor(before) => {}
            b'(' if attached && inner.trim_start().starts_with(['[', '{']) => {
                collect_data(text, &group.children[..1], data);
            }
            b'(' if attached && is_python(&text[..=group.span.start]) => {
                collect_data(text, &group.children, data);
            }
            b'(' if group.children.first().is_some_and(|child| !child.is_round(text)) => {
                collect_data(text, &group.children, data);
            }
            // `(1/9)` is a factor, not a list.
            b'(' if !inner.contains([',', ';', '\n'])
                && number(&inner.replace(' ', "")).is_some() => {}
            _ if is_mostly_numbers(inner) => data.push(group),
            _ => collect_data(text, &group.children, data),
        }
    }
}

/// The name that `before` ends with, without its module.
fn last_name(before: &str) -> String {
    let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
    before[start..].to_lowercase()
}

fn is_constructor(before: &str) -> bool {
    before.ends_with('>') || regex!(r"(array|tensor|matrix|constant|parameter|numpy|print|single|double|(float|int)\d*|mat[\dxf]*)$").is_match(&last_name(before))
}

/// Whether what follows is the argument of `array(` or `tensor(`, where a line break means nothing.
fn is_python(before: &str) -> bool {
    let callee = before.trim_end().strip_suffix('(').map(last_name).unwrap_or_default();
    callee.ends_with("array") || callee.ends_with("tensor")
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

fn is_separators(text: &str) -> bool {
    text.chars().all(is_separator)
}

fn is_mostly_numbers(inner: &str) -> bool {
    let cells = inner.split(|c| is_separator(c) || "[]{}()/".contains(c));
    let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).take(1000).collect();
    let numbers = cells.iter().filter(|cell| number(cell).is_some()).count();
    numbers > 0 && numbers * 2 >= cells.len() && !inner.contains(['=', ':', '"'])
}

impl Group {
    fn inner<'a>(&self, text: &'a str) -> &'a str {
        &text[self.span.start + 1..self.span.end - 1]
    }

    fn is_round(&self, text: &str) -> bool {
        text[self.span.clone()].starts_with('(')
    }

    fn array(&self, text: &str, lines_are_rows: bool) -> Result<Array, MatrixError> {
        if self.children.is_empty() {
            return self.rows(text, lines_are_rows);
        }
        let starts = self.children.iter().map(|child| child.span.end);
        let ends = self.children.iter().map(|child| child.span.start).chain([self.span.end - 1]);
        for (start, end) in [self.span.start + 1].into_iter().chain(starts).zip(ends) {
            let stray = text[start..end].trim_start_matches(is_separator);
            if !stray.is_empty() {
                let line = line_at(text, end - stray.len());
                return Err(match stray.starts_with("...") {
                    true => MatrixError::Elided { line },
                    false => MatrixError::UnevenBlocks { line },
                });
            }
        }
        stack(text, &self.children)
    }

    /// The numbers of a group with no brackets inside: a list, or rows as MATLAB writes them.
    fn rows(&self, text: &str, lines_are_rows: bool) -> Result<Array, MatrixError> {
        // Counts from the start of the text, so it is only for errors.
        let line = |index: usize| line_at(text, self.span.start) + index;
        let mut values = Vec::new();
        let mut row_ends: Vec<(usize, usize)> = Vec::new();
        let mut end_row = |count: usize, index: usize| {
            if count > row_ends.last().map_or(0, |last| last.0) {
                row_ends.push((count, index));
            }
        };
        let lines: Vec<_> = self.inner(text).split('\n').collect();
        for (index, content) in lines.iter().enumerate() {
            let is_last = index + 1 == lines.len();
            let continued = content.trim_end().strip_suffix("...");
            let continued =
                continued.filter(|rest| lines_are_rows && !is_last && !rest.trim().is_empty());
            let content = continued.unwrap_or(content).replace(" /", "/").replace("/ ", "/");
            for (position, row) in content.split(';').enumerate() {
                if position > 0 {
                    end_row(values.len(), index);
                }
                if row
                    .trim_matches(is_separator)
                    .split(',')
                    .skip(1)
                    .any(|cell| cell.trim().is_empty())
                {
                    return Err(MatrixError::EmptyCell { line: line(index) });
                }
                for cell in row.split(is_separator).filter(|cell| !cell.is_empty()) {
                    values.push(number(cell).ok_or_else(|| bad_cell(line(index), cell))? as f32);
                }
            }
            if is_last || lines_are_rows && continued.is_none() {
                end_row(values.len(), index);
            }
        }
        let &(expected, _) =
            row_ends.first().ok_or_else(|| MatrixError::EmptyCell { line: line(0) })?;
        for pair in row_ends.windows(2) {
            let found = pair[1].0 - pair[0].0;
            if found != expected {
                return Err(MatrixError::Ragged { line: line(pair[1].1), found, expected });
            }
        }
        let dims =
            if row_ends.len() == 1 { vec![expected] } else { vec![row_ends.len(), expected] };
        Ok(Array::real(dims, values))
    }
}

fn stack<'a>(text: &str, parts: impl IntoIterator<Item = &'a Group>) -> Result<Array, MatrixError> {
    let mut dims = vec![0];
    let mut values = Vec::new();
    for part in parts {
        let array = part.array(text, false)?;
        // MATLAB joins such blocks side by side or end to end; other languages would stack them.
        if part.children.is_empty() && array.dims.len() > 1 {
            let (line, text) = (line_at(text, part.span.start), excerpt(&text[part.span.clone()]));
            return Err(MatrixError::Arithmetic { line, text });
        }
        if dims[0] == 0 {
            dims.extend(&array.dims);
        } else if dims[1..] != array.dims {
            let line = line_at(text, part.span.start);
            return Err(match (&dims[1..], &array.dims[..]) {
                (&[expected], &[found]) => MatrixError::Ragged { line, found, expected },
                _ => MatrixError::UnevenBlocks { line },
            });
        }
        dims[0] += 1;
        values.extend(array.into_floats());
    }
    Ok(Array::real(dims, values))
}
