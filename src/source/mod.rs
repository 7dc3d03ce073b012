//! Where input comes from: files, bundled photos, test patterns, videos and cameras.

mod array;
mod axes;
mod camera;
mod clip;
mod error;
mod feed;
mod file;
mod framing;
pub mod limits;
mod matrix;
mod order;
mod origin;
mod pattern;
mod resample;
mod resize;
mod sample;
mod size;
mod strided;

pub use array::Reading;
pub use axes::{Axes, WeightsAxes};
pub use camera::{CameraChoice, CameraInfo, cameras};
pub use clip::{Label, Pictures, files_in};
pub use error::{CameraError, FileError, SourceError};
pub use feed::{Feed, FeedOptions, FeedStatus, Timeline};
pub use file::{
    BundleFormat, array_dims, file_of, is_named_as_array, list_arrays, read, read_array,
    read_bundle, read_parameter, split_name, stored_dtype, write_npy, write_npy_header,
};
pub use framing::{Fit, Framing, Interpolation, Placement, SideRounding, Surround};
use matrix::MatrixError;
pub use matrix::parse_matrix;
use order::natural_key;
pub use origin::Source;
pub use pattern::Pattern;
pub use resize::resize;
pub use sample::Sample;
pub use size::FeedSize;
