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
        Ok(Self { names: files.iter().map(|file| name(path, file)).collect(), files, options })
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

/// Its own or, if it has none, those of its subfolders: a data set has one for each class.
pub(super) fn members(folder: &Path) -> std::io::Result<impl Iterator<Item = PathBuf>> {
    let mut own = entries(folder)?.filter(|file| belongs(file)).peekable();
    let subfolders = own.peek().is_none().then(|| entries(folder)).transpose()?;
    let below = subfolders.into_iter().flatten().filter_map(|it| entries(&it).ok()).flatten();
    Ok(own.chain(below.filter(|file| belongs(file))))
}

/// Those that are not hidden.
fn entries(folder: &Path) -> std::io::Result<impl Iterator<Item = PathBuf> + use<>> {
    let is_hidden = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let shown = fs::read_dir(folder)?.flatten().filter(move |entry| !is_hidden(entry));
    Ok(shown.map(|entry| entry.path()))
}

/// In natural order. There is at least one.
pub(super) fn sorted_files(folder: &Path) -> Result<Vec<PathBuf>, SourceError> {
    let mut files = files_in(folder).map_err(|error| FileError::from(error).of(folder))?;
    if files.is_empty() {
        return Err(FileError::EmptyFolder.of(folder));
    }
    files.sort_by_cached_key(|file| {
        let parts = name(folder, file).split('/').map(natural_key).collect::<Vec<_>>();
        (parts, file.clone())
    });
    Ok(files)
}

/// Opens only a file that is not named as a picture.
pub(super) fn is_array(file: &Path) -> bool {
    ImageFormat::from_path(file).is_err() && FileKind::of(file).is_ok_and(FileKind::is_array)
}

/// Its path within `folder`, with `/` on every system.
pub(super) fn name(folder: &Path, file: &Path) -> String {
    let parts = file.strip_prefix(folder).unwrap_or(file).iter().map(|part| part.to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}

/// A file that is named as a picture belongs even if it is broken, so that the user hears of it.
fn belongs(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let is_named = ImageFormat::from_extension(&extension).is_some()
        || ["npy", "npz", "csv", "tsv", "heic"].iter().any(|known| extension == *known);
    file.is_file()
        && (is_named || matches!(FileKind::of(file), Ok(FileKind::Picture(_) | FileKind::Npy)))
}
