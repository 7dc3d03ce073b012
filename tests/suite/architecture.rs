//! The source is laid out as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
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

/// A file's module, such as `["diagnose", "fault"]`.
type Module = Vec<String>;

fn module_of(file: &Path) -> Module {
    let path = file.strip_prefix("src").unwrap().with_extension("");
    path.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect()
}

/// All that `code`, in `module`, names through `crate::` or `super::`, as paths from the root.
fn paths_in(module: &Module, code: &str) -> Vec<Module> {
    let without_tests = code.split("#[cfg(test)]\nmod ").next().unwrap();
    let code = Regex::new("//.*").unwrap().replace_all(without_tests, "");
    let path = Regex::new(r"\b((?:crate|super)::(?:\w+::)*)(?:\{([^}]*)|(\w+))").unwrap();
    let mut paths = Vec::new();
    for found in path.captures_iter(&code) {
        let ends = found.get(2).or(found.get(3)).unwrap().as_str().split(',').map(str::trim);
        for end in ends.filter(|end| !end.is_empty()) {
            let mut path = module.clone();
            for part in format!("{}{end}", &found[1]).split("::") {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    name => path.push(name.to_owned()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

/// The files that are on a circle of uses, or between two. A `mod.rs` uses all its folder's files.
fn files_in_circles(files: &BTreeMap<Module, String>) -> Vec<String> {
    let mut uses = BTreeSet::new();
    for (module, code) in files {
        for path in paths_in(module, code) {
            // The last of those that hold it is the innermost.
            let home = files.keys().rfind(|file| path.starts_with(file));
            uses.extend(home.filter(|home| *home != module).map(|home| (module, home)));
        }
        let inner = files.keys().filter(|file| *file != module && file.starts_with(module));
        uses.extend(inner.map(|file| (module, file)));
    }
    loop {
        let (users, used): (BTreeSet<&Module>, BTreeSet<&Module>) = uses.iter().copied().unzip();
        if users == used {
            return users.iter().map(|module| module.join("/")).collect();
        }
        uses.retain(|(user, file)| used.contains(user) && users.contains(file));
    }
}

#[test]
fn the_largest_folders_have_no_circles_of_files() {
    for folder in ["src/diagnose", "src/compute/kernel/tuned", "src/learn/diagram"] {
        let read = |file: PathBuf| (module_of(&file), fs::read_to_string(file).unwrap());
        let files = rust_files(folder.as_ref()).into_iter().map(read).collect();
        assert_eq!(files_in_circles(&files), [""; 0], "these use one another");
    }
}

#[test]
fn a_circle_is_found_however_its_uses_are_written() {
    let circles = |last: &str| {
        let files = [
            ("mod", ""),
            ("a", "use super::b::B;"),
            ("b", "use super::{c, d};"),
            ("c", ""),
            ("d", last),
        ];
        let module = |name| module_of(format!("src/top/{name}.rs").as_ref());
        files_in_circles(&files.map(|(name, code)| (module(name), code.to_owned())).into())
    };
    assert_eq!(circles("use super::c::C; // super::a"), [""; 0]);
    assert_eq!(circles("fn f() { crate::top::a::g() }"), ["top/a", "top/b", "top/d"]);
    assert_eq!(circles("use super::Exported;"), ["top", "top/a", "top/b", "top/d"]);
}
