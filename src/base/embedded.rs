//! Folders that are built into the program, so that adding a file needs no list to be edited.

use include_dir::Dir;

/// The name and text of each `NUMBER-NAME.toml` in `folder`, in the order of their numbers.
///
/// # Panics
/// If a TOML file there has no number, since it would otherwise be left out in silence.
pub fn numbered_toml(folder: &'static Dir) -> Vec<(&'static str, &'static str)> {
    let mut files = Vec::new();
    for file in folder.files() {
        let file_name = file.path().file_name().and_then(|name| name.to_str());
        let Some(stem) = file_name.and_then(|name| name.strip_suffix(".toml")) else { continue };
        let (number, name) = stem
            .split_once('-')
            .and_then(|(number, name)| Some((number.parse::<u32>().ok()?, name)))
            .unwrap_or_else(|| panic!("{stem}.toml needs a number, as in 1-{stem}.toml"));
        files.push((number, name, file.contents_utf8().expect("TOML is UTF-8")));
    }
    files.sort();
    files.into_iter().map(|(_, name, text)| (name, text)).collect()
}
