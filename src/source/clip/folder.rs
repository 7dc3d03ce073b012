use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::ImageFormat;

use super::{Clip, Shot};
use crate::source::file::FileKind;
use crate::source::{FeedOptions, FileError, SourceError, Timeline, natural_key};

pub(super) struct Folder {
    /// Never empty.
    files: Vec<PathBuf>,
    names: Arc<[String]>,
    options: FeedOptions,
}

impl Folder {
    pub(super) fn open(path: &Path, options: FeedOptions) -> Result<Self, SourceError> {
        let mut files = files_in(path).map_err(|error| FileError::from(error).of(path))?;
        if files.is_empty() {
            return Err(FileError::EmptyFolder.of(path));
        }
        files.sort_by_cached_key(|file| (natural_key(&name(file)), file.clone()));
        Ok(Self { names: files.iter().map(|file| name(file)).collect(), files, options })
    }
}

impl Clip for Folder {
    fn timeline(&self, position: usize) -> Timeline {
        Timeline { position, length: self.files.len(), fps: 4.0, names: Some(self.names.clone()) }
    }

    fn first(&mut self) -> Result<Shot, SourceError> {
        Shot::of_file(&self.files[0], self.options)
    }

    fn shot(&mut self, position: usize) -> Result<Option<Shot>, SourceError> {
        self.files.get(position).map(|file| Shot::of_file(file, self.options)).transpose()
    }

    fn is_slideshow(&self) -> bool {
        true
    }
}

/// The pictures and arrays of a folder, in no order.
pub fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    Ok(paths.filter(|file| belongs(file)).collect())
}

fn name(file: &Path) -> String {
    file.file_name().unwrap_or_default().display().to_string()
}

/// A file that is named as a picture belongs even if it is broken, so that the user hears of it.
fn belongs(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let is_named = ImageFormat::from_extension(&extension).is_some()
        || ["npy", "npz", "csv", "tsv", "heic"].iter().any(|known| extension == *known);
    !name(file).starts_with('.')
        && file.is_file()
        && (is_named || matches!(FileKind::of(file), Ok(FileKind::Picture(_) | FileKind::Npy)))
}
