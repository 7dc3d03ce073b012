//! NumPy's ZIP archive of `.npy` files.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use super::Bundle;
use crate::math::tensor::Array;
use crate::source::FileError;
use crate::source::file::npy;

/// Deflate cannot shrink data by more than this.
const BEST_COMPRESSION: u64 = 1032;

pub(super) struct Npz {
    archive: ZipArchive<BufReader<File>>,
    length: u64,
}

impl Npz {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
        Ok(Self { archive, length: path.metadata()?.len() })
    }

    /// With the most bytes that it can give.
    fn entry(&mut self, name: &str) -> Result<(impl Read, u64), FileError> {
        let entry = self.archive.by_name(&format!("{name}.npy"))?;
        let length = entry.size().min(self.length.saturating_mul(BEST_COMPRESSION));
        Ok((entry, length))
    }
}

impl Bundle for Npz {
    fn names(&self) -> Vec<String> {
        let files = self.archive.file_names();
        files.filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect()
    }

    fn dims(&mut self, name: &str) -> Result<Vec<usize>, FileError> {
        let (entry, length) = self.entry(name)?;
        npy::dims(entry, length)
    }

    fn read(&mut self, name: &str) -> Result<Array, FileError> {
        let (entry, length) = self.entry(name)?;
        npy::read(entry, length)
    }
}
