//! Files of named arrays, of which `FILE:NAME` picks one.

mod npz;
mod pytorch;
mod safetensors;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::base::files;
use crate::base::names::nearest_names;
use crate::math::tensor::Array;
use crate::source::FileError;

/// An open file of named arrays.
pub(crate) trait Bundle {
    fn names(&self) -> Vec<String>;

    /// Reads no values.
    fn dims(&mut self, name: &str) -> Result<Vec<usize>, FileError>;

    fn read(&mut self, name: &str) -> Result<Array, FileError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npz,
    Safetensors,
    PyTorch,
}

impl Format {
    pub(super) fn by_extension(path: &Path) -> Option<Self> {
        match &*files::extension(path) {
            "npz" => Some(Self::Npz),
            "safetensors" => Some(Self::Safetensors),
            "pt" | "pth" => Some(Self::PyTorch),
            _ => None,
        }
    }

    pub(crate) fn open(self, path: &Path) -> Result<Box<dyn Bundle>, FileError> {
        let mut head = Vec::new();
        File::open(path)?.take(32).read_to_end(&mut head)?;
        Ok(match self {
            _ if head.starts_with(b"version https://git-lfs") => return Err(FileError::LfsPointer),
            Self::Npz => Box::new(npz::Npz::open(path)?),
            Self::Safetensors => Box::new(safetensors::Safetensors::open(path)?),
            Self::PyTorch => Box::new(pytorch::Checkpoint::open(path)?),
        })
    }

    /// Opens `FILE:NAME`, and gives the name of that array as the file has it.
    pub(super) fn open_at(
        self,
        path: &Path,
        parameter: Option<&str>,
    ) -> Result<(Box<dyn Bundle>, String), FileError> {
        let (file, wanted) = split_name(path);
        let bundle = self.open(file)?;
        let name = choose(bundle.names(), wanted, parameter)?;
        Ok((bundle, name))
    }
}

/// Splits `FILE:NAME`, unless a file really has that name. Both parts may hold colons.
pub fn split_name(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().unwrap_or_default();
    let splits = text.match_indices(':').map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    let mut splits = splits.filter(|(file, _)| Format::by_extension(file).is_some());
    match splits.clone().find(|(file, _)| file.is_file()).or_else(|| splits.next()) {
        Some((file, name)) if !path.exists() => (file, Some(name)),
        _ => (path, None),
    }
}

/// The name of the `wanted` array, or of the only one. A module's name stands for its `parameter`.
fn choose(
    mut names: Vec<String>,
    wanted: Option<&str>,
    parameter: Option<&str>,
) -> Result<String, FileError> {
    let wanted = match wanted {
        _ if names.is_empty() => return Err(FileError::NoArrays),
        None if names.len() == 1 => return Ok(names.remove(0)),
        None => return Err(FileError::ChooseArray(names)),
        Some(wanted) => wanted.to_owned(),
    };
    let of_module = parameter.map(|parameter| format!("{wanted}.{parameter}"));
    let found = [Some(wanted.clone()), of_module].into_iter().flatten().find(|n| names.contains(n));
    found.ok_or_else(|| FileError::NoSuchArray { near: nearest_names(&wanted, names), wanted })
}
