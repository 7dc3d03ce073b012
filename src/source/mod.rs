//! Where input comes from: files, bundled photos, test patterns, videos and cameras.

mod array;
mod error;
mod file;
pub mod limits;
mod matrix;
mod resize;
mod sample;
mod strided;

pub use array::{Array, Axes, Reading};
pub use error::{FileError, SourceError};
pub use file::{read, read_array, stored_dtype, write_npy};
pub use matrix::{MatrixError, parse_matrix};
pub use resize::resize;
pub use sample::Sample;
