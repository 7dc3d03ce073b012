use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::ImageFormat;

use super::{Clip, Shot};
use crate::source::file::FileKind;
use crate::source::{FeedOptions, FileError, SourceError, Timeline, natural_key};

pub(super) const FPS: f32 = 4.0;

pub(super) struct Folder {
    /// Never empty.
    files: Vec<PathBuf>,
    names: Arc<[String]>,
    options: FeedOptions,
}

impl Folder {
    pub(super) fn open(path: &Path, options: FeedOptions) -> Result<Self, SourceError> {
        let files = sorted_files(path)?;
        Ok(Self { names: files.iter().map(|file| name(file)).collect(), files, options })
    }
}

impl Clip for Folder {
    fn timeline(&self, position: usize) -> Timeline {
        Timeline { position, length: self.files.len(), fps: FPS, names: Some(self.names.clone()) }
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
    Ok(members(folder)?.collect())
}

pub(super) fn members(folder: &Path) -> std::io::Result<impl Iterator<Item = PathBuf>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    Ok(paths.filter(|file| belongs(file)))
}

/// In natural order. There is at least one.
pub(super) fn sorted_files(folder: &Path) -> Result<Vec<PathBuf>, SourceError> {
    let mut files = files_in(folder).map_err(|error| FileError::from(error).of(folder))?;
    if files.is_empty() {
        return Err(FileError::EmptyFolder.of(folder));
    }
    files.sort_by_cached_key(|file| (natural_key(&name(file)), file.clone()));
    Ok(files)
}

/// Opens only a file that is not named as a picture.
pub(super) fn is_array(file: &Path) -> bool {
    ImageFormat::from_path(file).is_err() && FileKind::of(file).is_ok_and(FileKind::is_array)
}

pub(super) fn name(file: &Path) -> String {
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
