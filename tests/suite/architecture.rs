//! The source is laid out as `docs/architecture.md` says.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// As the page lists them, from the bottom layer to the top.
fn documented_folders() -> Vec<String> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let row = Regex::new(r"(?m)^\| `(\w+)/` \|").unwrap();
    row.captures_iter(&page).map(|row| row[1].to_owned()).collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] }).collect()
}

#[test]
fn the_page_lists_every_folder() {
    let entries = fs::read_dir("src").unwrap().map(|entry| entry.unwrap().file_name());
    let found: BTreeSet<_> = entries.map(|name| name.into_string().unwrap()).collect();
    let roots = ["lib.rs".into(), "main.rs".into()];
    assert_eq!(found, documented_folders().into_iter().chain(roots).collect());
}

#[test]
fn each_folder_uses_only_those_listed_before_it() {
    let folders = documented_folders();
    // A group of imports straight under `crate` would hide its folders, so it is refused too.
    let path = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for (layer, folder) in folders.iter().enumerate() {
        for file in rust_files(&Path::new("src").join(folder)) {
            for used in path.captures_iter(&fs::read_to_string(&file).unwrap()) {
                let is_allowed = folders[..=layer].iter().any(|lower| *lower == used[1]);
                assert!(is_allowed, "{} uses {}", file.display(), &used[0]);
            }
        }
    }
}
