//! Pictures, arrays and typed matrices, told apart by their content.

mod exr;
mod kind;
mod npy;
mod npz;
mod picture;
mod tiff;

use std::fs::{self, File};
use std::path::Path;

use image::ImageFormat;
pub(super) use kind::Kind;
pub use npy::{write_npy, write_npy_header};
pub(super) use picture::decode as decode_picture;

use super::error::guarded;
use super::limits::MAX_TEXT_BYTES;
use super::{Array, Axes, FileError, Reading, SourceError, parse_matrix};

/// Reads a picture, `.npy`, `.npz` or typed matrix as (N, C, H, W). `axes` is for arrays only.
pub fn read(path: &Path, axes: Option<Axes>) -> Result<Reading, SourceError> {
    let read = || match Kind::of(path)? {
        Kind::Picture(ImageFormat::Tiff) => tiff::decode(fs::read(path)?),
        Kind::Picture(ImageFormat::OpenExr) => exr::decode(&fs::read(path)?),
        Kind::Picture(format) => Ok(picture::decode(&fs::read(path)?, format)?.into()),
        Kind::Other => Err(FileError::UnknownFormat),
        kind => array(path, kind)?.into_reading(axes),
    };
    guarded(read).map_err(|cause| cause.of(path))
}

/// Reads a `.npy`, `.npz` or typed matrix with the axes that it was stored with.
pub fn read_array(path: &Path) -> Result<Array, SourceError> {
    guarded(|| array(path, Kind::of(path)?)).map_err(|cause| cause.of(path))
}

/// NumPy's name for the type that a `.npy` file stores, such as `float16`.
pub fn stored_dtype(path: &Path) -> Option<String> {
    npy::dtype_name(File::open(path).ok()?)
}

fn array(path: &Path, kind: Kind) -> Result<Array, FileError> {
    match kind {
        Kind::Npy => npy::read(File::open(path)?, path.metadata()?.len()),
        Kind::Npz => npz::read(path),
        Kind::Text if path.metadata()?.len() > MAX_TEXT_BYTES as u64 => Err(FileError::TooMuchText),
        Kind::Text => parse_matrix(&kind::text(&fs::read(path)?)).map_err(FileError::Matrix),
        Kind::Picture(_) | Kind::Other => Err(FileError::NotAnArray),
    }
}
