//! A user's shader as it was on disk at one moment, with every file that it includes.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::files;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Language {
    Wgsl,
    Glsl,
    #[strum(serialize = "SPIR-V")]
    SpirV,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Code {
    pub main: SourceFile,
    /// GLSL that goes right after `#version`, where engines put their macros.
    pub prelude: Option<SourceFile>,
    pub include_folders: Vec<PathBuf>,
    included: Vec<SourceFile>,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let read = || -> io::Result<_> {
            Ok(Self {
                bytes: files::read_within(path, MAX_BYTES)?,
                path: dunce::canonicalize(path)?,
            })
        };
        read().map_err(|error| FileError { path: path.to_owned(), reason: error.to_string() })
    }

    pub fn text(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.bytes).0
    }

    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().expect("a file lies in a folder")
    }
}

impl Code {
    pub fn read(
        path: &Path,
        prelude: Option<&Path>,
        mut include_folders: Vec<PathBuf>,
    ) -> Result<Self, FileError> {
        let (main, prelude) = (SourceFile::read(path)?, prelude.map(SourceFile::read).transpose()?);
        let own_folders = [&main].into_iter().chain(&prelude).map(|file| file.folder().to_owned());
        include_folders.splice(..0, own_folders);
        let mut code = Self { main, prelude, include_folders, included: Vec::new() };
        let mut scanned = 0;
        while let Some(paths) = code.includes_of(scanned) {
            for path in paths {
                if code.files().all(|file| file.path != path) {
                    code.included.push(SourceFile::read(&path)?);
                }
            }
            scanned += 1;
        }
        Ok(code)
    }

    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        [&self.main].into_iter().chain(&self.prelude).chain(&self.included)
    }

    pub fn language(&self) -> Language {
        match &*files::extension(&self.main.path) {
            _ if self.main.bytes.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) => Language::SpirV,
            "spv" => Language::SpirV,
            "wgsl" => Language::Wgsl,
            _ => Language::Glsl,
        }
    }

    /// Those that the `i`th file names and that exist. The compiler reports the others, if they matter.
    fn includes_of(&self, i: usize) -> Option<Vec<PathBuf>> {
        static INCLUDE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"#\s*include\s*["<]([^">\n]+)"#).expect("valid"));
        let file = self.files().nth(i)?;
        let find = |name: &str| {
            let folders = self.include_folders.iter().map(PathBuf::as_path);
            let mut folders = [file.folder()].into_iter().chain(folders);
            folders.find_map(|folder| dunce::canonicalize(folder.join(name)).ok())
        };
        Some(INCLUDE.captures_iter(&file.text()).filter_map(|found| find(&found[1])).collect())
    }
}
