//! Carries the comments of a scene's file over to its next version.

use std::collections::BTreeMap;

use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

/// The keys and array indices that lead to a value, such as `layers`, `0`, `size`.
type KeyPath = Vec<String>;

struct Key {
    path: KeyPath,
    line: usize,
}

struct Comment<'a> {
    text: &'a str,
    line: usize,
    /// Something else stands before it on its line.
    is_trailing: bool,
}

/// `new` with each comment of `old` at the key that it stood at or, if that is gone, at the nearest
/// table that remains. `moved_layer` gives the new number of an old layer. No comment is dropped.
pub(super) fn carry_over(
    old: &str,
    new: &str,
    moved_layer: impl Fn(usize) -> Option<usize>,
) -> String {
    let old_keys = keys(old);
    let new_keys = keys(new);
    let lines: Vec<_> = new.lines().collect();
    let mut above = BTreeMap::<usize, Vec<&str>>::new();
    let mut beside = BTreeMap::new();
    for comment in comments(old) {
        let path = key_of(&comment, &old_keys).and_then(|key| renumbered(&key.path, &moved_layer));
        let place = path.as_ref().and_then(|path| nearest(path, &new_keys));
        let line = place.map_or(lines.len(), |key| key.line);
        let opens_string = lines.get(line).is_some_and(|text| text.ends_with(r#"""""#));
        let is_same_key = place.is_some_and(|key| Some(&key.path) == path.as_ref());
        if comment.is_trailing && is_same_key && !opens_string && !beside.contains_key(&line) {
            beside.insert(line, comment.text);
        } else {
            above.entry(line).or_default().push(comment.text);
        }
    }

    let mut text = String::with_capacity(new.len());
    for number in 0..=lines.len() {
        for comment in above.get(&number).into_iter().flatten() {
            text.extend([comment, "\n"]);
        }
        match (lines.get(number), beside.get(&number)) {
            (Some(line), Some(comment)) => text.extend([line, " ", comment, "\n"]),
            (Some(line), None) => text.extend([line, "\n"]),
            (None, _) => {}
        }
    }
    text
}

/// The first key on its own line or the last before, for a trailing comment; otherwise the next.
fn key_of<'a>(comment: &Comment, keys: &'a [Key]) -> Option<&'a Key> {
    let next = keys.partition_point(|key| key.line <= comment.line);
    if !comment.is_trailing {
        return keys.get(next);
    }
    let line = keys[..next].last()?.line;
    keys.get(keys.partition_point(|key| key.line < line))
}

fn renumbered(path: &KeyPath, moved_layer: impl Fn(usize) -> Option<usize>) -> Option<KeyPath> {
    let mut path = path.clone();
    if let [table, number, ..] = &mut path[..]
        && table == "layers"
    {
        *number = moved_layer(number.parse().ok()?)?.to_string();
    }
    Some(path)
}

fn nearest<'a>(path: &KeyPath, keys: &'a [Key]) -> Option<&'a Key> {
    (1..=path.len()).rev().find_map(|length| keys.iter().find(|key| key.path == path[..length]))
}

/// In the order of the text. There are none if it is not TOML.
fn keys(text: &str) -> Vec<Key> {
    let mut found = Vec::new();
    if let Ok(table) = DeTable::parse(text) {
        collect_keys(table.get_ref(), &Vec::new(), &mut found);
    }
    found.sort();
    let starts = line_starts(text);
    found.into_iter().map(|(offset, path)| Key { path, line: line_at(offset, &starts) }).collect()
}

fn collect_keys(table: &DeTable, parent: &KeyPath, found: &mut Vec<(usize, KeyPath)>) {
    for (key, value) in table {
        let path = [&parent[..], &[key.get_ref().to_string()]].concat();
        match value.get_ref() {
            DeValue::Array(items)
                if items.first().is_some_and(|item| item.get_ref().is_table()) =>
            {
                for (number, item) in items.iter().enumerate() {
                    let path = [&path[..], &[number.to_string()]].concat();
                    if let DeValue::Table(table) = item.get_ref() {
                        collect_keys(table, &path, found);
                    }
                    found.push((item.span().start, path));
                }
            }
            value => {
                if let DeValue::Table(table) = value {
                    collect_keys(table, &path, found);
                }
                found.push((key.span().start, path));
            }
        }
    }
}

fn comments(text: &str) -> Vec<Comment<'_>> {
    let starts = line_starts(text);
    let tokens = toml_parser::Source::new(text).lex();
    let comment = |token: toml_parser::lexer::Token| {
        let span = token.span();
        let line = line_at(span.start(), &starts);
        let is_trailing = !text[starts[line]..span.start()].trim().is_empty();
        Comment { text: text[span.start()..span.end()].trim_end(), line, is_trailing }
    };
    tokens.filter(|token| token.kind() == TokenKind::Comment).map(comment).collect()
}

fn line_starts(text: &str) -> Vec<usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}

fn line_at(offset: usize, starts: &[usize]) -> usize {
    starts.partition_point(|&start| start <= offset) - 1
}
