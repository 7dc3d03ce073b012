//! Pictures, arrays and typed matrices, told apart by their content.

mod bundle;
mod exr;
mod kind;
mod npy;
mod numbers;
mod picture;
mod tiff;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

pub use bundle::{Format as BundleFormat, split_name};
use image::ImageFormat;
pub(super) use kind::FileKind;
pub use npy::{write_npy, write_npy_header};
pub(super) use picture::decode as decode_picture;

use super::error::guarded;
use super::limits::{MAX_TEXT_BYTES, count_values, read_whole};
use super::{Axes, FileError, Reading, SourceError, parse_matrix};
use crate::math::tensor::Array;

/// Reads a picture, array or typed matrix as (N, C, H, W). `axes` is for arrays only.
pub fn read(path: &Path, axes: Option<Axes>) -> Result<Reading, SourceError> {
    let read = || match FileKind::of(path)? {
        FileKind::Picture(ImageFormat::Tiff) => tiff::decode(read_whole(path)?),
        FileKind::Picture(ImageFormat::OpenExr) => exr::decode(&read_whole(path)?),
        FileKind::Picture(format) => Ok(picture::decode(&read_whole(path)?, format)?.into()),
        FileKind::Other => Err(FileError::UnknownFormat),
        kind => array(path, kind, None)?.into_reading(axes),
    };
    guarded(read).map_err(|cause| cause.of(path))
}

/// Whether it is an array, or a picture of floats or signed numbers, such as depths or heights.
pub(super) fn holds_measurements(path: &Path) -> bool {
    let find = || match FileKind::of(path)? {
        FileKind::Picture(ImageFormat::Tiff) => tiff::is_signed(read_whole(path)?),
        kind => Ok(kind.is_array() || kind == FileKind::Picture(ImageFormat::OpenExr)),
    };
    guarded(find).unwrap_or(false)
}

/// Reads a `.npy`, one array of `FILE:NAME` or a typed matrix, with the axes that it was stored with.
pub fn read_array(path: &Path) -> Result<Array, SourceError> {
    guarded(|| array(path, FileKind::of(path)?, None)).map_err(|cause| cause.of(path))
}

/// The same, where NAME may also be a module's, which stands for its `parameter`, such as `weight`.
pub fn read_parameter(path: &Path, parameter: &str) -> Result<Array, SourceError> {
    guarded(|| array(path, FileKind::of(path)?, Some(parameter))).map_err(|cause| cause.of(path))
}

/// The dimensions of what [`read_array`] gives, or `None` for a picture or video. Only a header is
/// read, but for a typed matrix, which has none.
pub fn array_dims(path: &Path) -> Result<Option<Vec<usize>>, SourceError> {
    let read = || match FileKind::of(path)? {
        FileKind::Npy => npy::dims(File::open(path)?, path.metadata()?.len()).map(Some),
        FileKind::Bundle(format) => {
            let (mut bundle, name) = format.open_at(path, None)?;
            let dims = bundle.dims(&name)?;
            count_values(&dims).map(|_| Some(dims))
        }
        FileKind::Text => Ok(Some(array(path, FileKind::Text, None)?.dims)),
        FileKind::Picture(_) | FileKind::Other => Ok(None),
    };
    guarded(read).map_err(|cause| cause.of(path))
}

/// The names and dimensions of the arrays to choose among in a `.npz`, `.safetensors`, `.pt` or
/// `.pth`. Any other file has none, and nor has `FILE:NAME`.
pub fn list_arrays(path: &Path) -> Result<Vec<(String, Vec<usize>)>, SourceError> {
    let list = || {
        let (FileKind::Bundle(format), (_, None)) = (FileKind::of(path)?, split_name(path)) else {
            return Ok(Vec::new());
        };
        let mut bundle = format.open(path)?;
        let names = bundle.names().into_iter();
        Ok(names.filter_map(|name| bundle.dims(&name).ok().map(|dims| (name, dims))).collect())
    };
    guarded(list).map_err(|cause| cause.of(path))
}

/// Every array of a file of them, whatever that is called, if they have at most `most` values in all.
pub fn read_bundle(
    path: &Path,
    format: BundleFormat,
    most: usize,
) -> Result<BTreeMap<String, Array>, FileError> {
    guarded(|| {
        let mut bundle = format.open(path)?;
        let names = bundle.names();
        let count = |name: &String| count_values(&bundle.dims(name)?);
        if names.iter().map(count).sum::<Result<usize, _>>()? > most {
            return Err(FileError::TooManyValues);
        }
        names.into_iter().map(|name| bundle.read(&name).map(|array| (name, array))).collect()
    })
}

/// Whether its name says that it is a binary array, or one of a file of them.
pub fn is_named_as_array(path: &Path) -> bool {
    crate::base::files::extension(path) == "npy"
        || bundle::Format::by_extension(file_of(path)).is_some()
}

/// The file of `FILE:NAME`, or `path` itself.
pub fn file_of(path: &Path) -> &Path {
    split_name(path).0
}

/// NumPy's name for the type that a `.npy` file stores, such as `float16`.
pub fn stored_dtype(path: &Path) -> Option<String> {
    npy::dtype_name(File::open(path).ok()?)
}

fn array(path: &Path, kind: FileKind, parameter: Option<&str>) -> Result<Array, FileError> {
    match kind {
        FileKind::Npy => npy::read(File::open(path)?, path.metadata()?.len()),
        FileKind::Bundle(format) => {
            let (mut bundle, name) = format.open_at(path, parameter)?;
            bundle.read(&name)
        }
        FileKind::Text if path.metadata()?.len() > MAX_TEXT_BYTES as u64 => {
            Err(FileError::TooMuchText)
        }
        FileKind::Text => parse_matrix(&kind::text(&read_whole(path)?)).map_err(FileError::Matrix),
        FileKind::Picture(_) | FileKind::Other => Err(FileError::NotAnArray),
    }
}
