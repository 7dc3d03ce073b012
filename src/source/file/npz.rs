use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use super::npy;
use crate::source::{Array, FileError};

/// Deflate cannot shrink data by more than this.
const BEST_COMPRESSION: u64 = 1032;

/// Splits `FILE.npz:NAME`, unless a file really has that name.
pub fn split_name(path: &Path) -> (&Path, Option<&str>) {
    match path.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, name)) if crate::files::extension(file.as_ref()) == "npz" && !path.exists() => {
            (Path::new(file), Some(name))
        }
        _ => (path, None),
    }
}

pub fn read(path: &Path) -> Result<Array, FileError> {
    let (path, wanted) = split_name(path);
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?))?;
    let names: Vec<String> = archive
        .file_names()
        .filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned()))
        .collect();
    let name = match (wanted, &names[..]) {
        (_, []) => return Err(FileError::NoArrays),
        (None, [only]) => only,
        (Some(wanted), _) if names.iter().any(|name| name == wanted) => wanted,
        _ => return Err(FileError::ChooseArray(names)),
    };
    let entry = archive.by_name(&format!("{name}.npy"))?;
    let length = entry.size().min(path.metadata()?.len().saturating_mul(BEST_COMPRESSION));
    npy::read(entry, length)
}
