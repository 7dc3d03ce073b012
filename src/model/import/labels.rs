//! The names of classes, in the forms that people keep them in.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use regex_lite::Regex;
use serde_json::Value;

use crate::base::files;

const MAX_BYTES: u64 = 1 << 26;

type Names = HashMap<usize, String>;

/// One name a line, or a list or a table by number in JSON, Python or a data set's YAML.
pub fn read_labels(path: &Path) -> io::Result<Names> {
    let bytes = files::read_within(path, MAX_BYTES)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let names = match text.trim_start().chars().next() {
        Some('[' | '{') => of_literal(&text),
        _ if ["yaml", "yml"].contains(&&*files::extension(path)) => of_yaml(&text),
        _ => Some(text.trim_end().lines().map(|line| line.trim().into()).enumerate().collect()),
    };
    let names = names.filter(|names| !names.is_empty());
    names.ok_or_else(|| io::Error::other("it lists no names of classes"))
}

/// JSON, or a list or dictionary as Python prints it.
pub(super) fn of_literal(text: &str) -> Option<Names> {
    if let Ok(json) = serde_json::from_str::<Value>(text) {
        return of_json(json.get("id2label").unwrap_or(&json));
    }
    let entry = r#"(?:(\d+)\s*:\s*)?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")"#;
    let entry = Regex::new(entry).expect("a valid pattern");
    let entries = entry.captures_iter(text).enumerate().map(|(place, found)| {
        let number = found.get(1).map_or(Some(place), |number| number.as_str().parse().ok())?;
        Some((number, found.get(2).or(found.get(3))?.as_str().replace("\\'", "'")))
    });
    entries.collect()
}

pub(super) fn of_json(json: &Value) -> Option<Names> {
    // Keras lists each class as its WordNet id and its name.
    let name = |entry: &Value| {
        Some(entry.as_array().map_or(Some(entry), |parts| parts.last())?.as_str()?.to_owned())
    };
    match json {
        Value::Array(list) => list.iter().enumerate().map(|(n, it)| Some((n, name(it)?))).collect(),
        Value::Object(map) => {
            map.iter().map(|(n, it)| Some((n.parse().ok()?, name(it)?))).collect()
        }
        _ => None,
    }
}

/// What stands under `names:`, as `0: person`, `- person` or `[person, car]`.
fn of_yaml(text: &str) -> Option<Names> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim_end());
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let first = lines.find_map(|line| line.strip_prefix("names:"))?.trim();
    let lines: Vec<_> = lines.take_while(|line| line.starts_with([' ', '-', ']'])).collect();
    let bare = |name: &str| name.trim().trim_matches(['\'', '"']).to_owned();
    if let Some(start) = first.strip_prefix('[') {
        let list = format!("{start}{}", lines.concat());
        let names = list.trim_end_matches(']').split(',').map(bare);
        return Some(names.filter(|name| !name.is_empty()).enumerate().collect());
    }
    let entry = |(place, line): (usize, &str)| match line.trim().strip_prefix('-') {
        Some(name) => Some((place, bare(name))),
        None => {
            line.split_once(':').and_then(|(n, name)| Some((n.trim().parse().ok()?, bare(name))))
        }
    };
    lines.into_iter().enumerate().map(entry).collect()
}
