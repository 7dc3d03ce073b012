//! The names of classes, in the forms that people keep them in.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use regex_lite::Regex;
use serde_json::Value;

use crate::base::files;

const MAX_BYTES: u64 = 1 << 24;
const MAX_LINES: usize = 1 << 20;

type Names = HashMap<usize, String>;

/// One name a line, or a list or a table by number in JSON, Python or a data set's YAML; or a data
/// set's folder.
pub fn read_labels(path: &Path) -> io::Result<Names> {
    let names = if path.is_dir() { Some(of_folder(path)?) } else { of_file(path)? };
    let names = names.filter(|names| !names.is_empty());
    names.ok_or_else(|| io::Error::other("it lists no names of classes"))
}

/// Its subfolders, in the order that torchvision's `ImageFolder` numbers them.
fn of_folder(path: &Path) -> io::Result<Names> {
    let folders = path.read_dir()?.flatten().filter(|entry| entry.path().is_dir());
    let mut names = Vec::from_iter(folders.map(|entry| entry.file_name().display().to_string()));
    names.sort();
    Ok(names.into_iter().enumerate().collect())
}

fn of_file(path: &Path) -> io::Result<Option<Names>> {
    let bytes = files::read_within(path, MAX_BYTES)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let text = text.trim().replace("\r\n", "\n").replace('\r', "\n");
    if text.lines().count() > MAX_LINES {
        return Err(io::Error::other(format!("it is past the limit of {MAX_LINES} lines")));
    }
    Ok(match text.chars().next() {
        Some('[' | '{') => of_literal(&text),
        _ if ["yaml", "yml"].contains(&&*files::extension(path)) => of_yaml(&text),
        _ => of_numbered_lines(&text)
            .or_else(|| Some(text.lines().map(|line| line.trim().into()).enumerate().collect())),
    })
}

/// Lines such as `0 cat` or `0,cat`, in any order and perhaps under a heading. Unless the numbers
/// start at 0 and the names differ, the numbers may be part of the names.
fn of_numbered_lines(text: &str) -> Option<Names> {
    let entry = |line: &str| {
        let (number, name) = line.trim().split_once([' ', '\t', ',', ';', ':'])?;
        Some((number.parse().ok()?, name.trim().trim_matches('"').to_owned()))
    };
    let has_heading = entry(text.lines().next()?).is_none();
    let lines = text.lines().skip(has_heading.into());
    let names: Names = lines.clone().map(entry).collect::<Option<_>>()?;
    (names.len() == lines.count() && names.get(&0)? != names.get(&1)?).then_some(names)
}

/// JSON, or a list or dictionary as Python prints it.
pub(super) fn of_literal(text: &str) -> Option<Names> {
    if let Ok(json) = serde_json::from_str::<Value>(text) {
        return of_json(json.get("id2label").unwrap_or(&json));
    }
    let entry = r#"(?:(\d+)\s*:\s*)?(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")(?:\s*:\s*(\d+))?"#;
    let entry = Regex::new(entry).expect("a valid pattern");
    let entries = entry.captures_iter(text).enumerate().map(|(place, found)| {
        let number = found.get(1).or(found.get(4));
        let number = number.map_or(Some(place), |number| number.as_str().parse().ok())?;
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
            let entry = |(key, value): (&String, &Value)| match value.as_u64() {
                // As in torchvision's `class_to_idx`.
                Some(number) => Some((number as usize, key.clone())),
                None => Some((key.parse().ok()?, name(value)?)),
            };
            map.iter().map(entry).collect()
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
