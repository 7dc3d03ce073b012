use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use super::MatrixError;
use super::limits::{MAX_PIXELS, MAX_RESIZED_SIDE, MAX_TEXT_BYTES, MAX_VALUES};

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: FileError },
    #[error("camera {index}: {cause}")]
    Camera { index: usize, cause: CameraError },
    #[error("cannot list the cameras: {0}")]
    CameraList(CameraError),
    #[error("{name} ends before frame {position}")]
    NoFrame { name: String, position: usize },
    #[error("there is no {kind} named \"{name}\"; choose from {}", choices.join(", "))]
    UnknownName { kind: &'static str, name: String, choices: &'static [&'static str] },
    #[error("cannot work at {height}×{width}: {cause}")]
    Size { height: usize, width: usize, cause: FileError },
}

#[derive(Debug, thiserror::Error)]
pub enum CameraError {
    #[error("no camera was found; plug one in, or try the moving test pattern")]
    NoneFound,
    #[error("there is no such camera; the last one is number {last}")]
    NoSuch { last: usize },
    #[error("permission was denied; {HOW_TO_ALLOW}")]
    Denied,
    #[error("it is busy; close the other program that is using it")]
    Busy,
    #[error("it was unplugged")]
    Unplugged,
    #[error("it sends no pictures")]
    Silent,
    #[error("its USB port has no bandwidth left; choose a smaller size or another port")]
    Bandwidth,
    #[error("it offers no pixel format that convscope reads")]
    NoFormat,
    #[error("it is live, so it works only in the window")]
    NeedsWindow,
    #[error("{0}")]
    Other(String),
}

const HOW_TO_ALLOW: &str = cfg_select! {
    target_os = "linux" => "add your user to the \"video\" group and log in again",
    _ => "allow camera access in the system's privacy settings",
};

const HOW_TO_GET_FFMPEG: &str = cfg_select! {
    target_os = "macos" => "brew install ffmpeg",
    target_os = "windows" => "winget install ffmpeg",
    _ => "sudo apt install ffmpeg",
};

/// Why a file was refused. The messages are whole: none has a further `source` to print.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("no such file")]
    Missing,
    #[error("{0}")]
    Io(io::Error),
    #[error("it is a folder, not a file")]
    Folder,
    #[error("the file is empty")]
    Empty,
    #[error("the file is truncated: it ends before its data does")]
    Truncated,
    #[error("it is not a picture, a NumPy array or a typed matrix")]
    UnknownFormat,
    #[error("it is not a NumPy array or a typed matrix")]
    NotAnArray,
    #[error("it is not a picture, an array or a video that can be read (ffprobe: {0})")]
    NotAVideo(String),
    #[error(
        "it is not a picture or an array; if it is a video, install ffmpeg ({HOW_TO_GET_FFMPEG})"
    )]
    NoFfmpeg,
    #[error("the folder holds no pictures or arrays")]
    EmptyFolder,
    #[error("HEIC and AVIF pictures are not supported; save it as JPEG or PNG")]
    Heif,
    #[error("it is a camera's raw file; develop it, and save it as TIFF, PNG or JPEG")]
    CameraRaw,
    #[error("cannot be decoded: {0}")]
    Undecodable(String),
    #[error("it holds no values")]
    NoValues,
    #[error("{height}×{width} is too large: the limit is {MAX_PIXELS} pixels")]
    TooManyPixels { height: usize, width: usize },
    #[error("it is too large: the limit is {MAX_VALUES} values")]
    TooManyValues,
    #[error("the limit for a side is {MAX_RESIZED_SIDE} pixels")]
    TooLong,
    #[error("it is too large: the limit for text is {} MiB", MAX_TEXT_BYTES >> 20)]
    TooMuchText,
    #[error("there is not enough memory for its {} MiB", bytes >> 20)]
    OutOfMemory { bytes: usize },
    #[error("{0} arrays are not supported; save an array of real numbers or booleans")]
    Dtype(String),
    #[error("it holds no arrays; save them with numpy.savez, or torch.save to a .pt")]
    NoArrays,
    #[error("it holds the arrays {}; choose one as FILE:NAME", some_of(.0))]
    ChooseArray(Vec<String>),
    #[error("it has no tensor '{wanted}'; it has {}", near.join(", "))]
    NoSuchArray { wanted: String, near: Vec<String> },
    #[error("it is only Git LFS's pointer to the real file: run `git lfs pull`")]
    LfsPointer,
    #[error("it has {0} axes, and a tensor has at most four: N, C, H and W")]
    TooManyAxes(usize),
    #[error("it has {rank} axes, so they cannot be {axes}")]
    WrongAxes { rank: usize, axes: String },
    #[error("it is text, but not a matrix: {0}")]
    Matrix(MatrixError),
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(12) {
        Some((some, rest @ [_, ..])) => format!("{} and {} more", some.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Decoders have been known to panic on a damaged file.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T, FileError>) -> Result<T, FileError> {
    let damaged = |_| Err(FileError::Undecodable("the file is damaged".into()));
    panic::catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(damaged)
}

impl FileError {
    pub(super) fn of(self, path: &Path) -> SourceError {
        SourceError::File { path: path.to_owned(), cause: self }
    }

    pub(super) fn at_size(self, [height, width]: [usize; 2]) -> SourceError {
        SourceError::Size { height, width, cause: self }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            io::ErrorKind::InvalidData => Self::Undecodable(error.to_string()),
            _ => Self::Io(error),
        }
    }
}

impl From<image::ImageError> for FileError {
    fn from(error: image::ImageError) -> Self {
        match error {
            image::ImageError::IoError(error) => error.into(),
            other => Self::Undecodable(other.to_string()),
        }
    }
}

impl From<tiff::TiffError> for FileError {
    fn from(error: tiff::TiffError) -> Self {
        match error {
            tiff::TiffError::IoError(error) => error.into(),
            other => Self::Undecodable(other.to_string()),
        }
    }
}

impl From<exr::error::Error> for FileError {
    fn from(error: exr::error::Error) -> Self {
        match error {
            exr::error::Error::Io(error) => error.into(),
            other => Self::Undecodable(other.to_string()),
        }
    }
}

impl From<zip::result::ZipError> for FileError {
    fn from(error: zip::result::ZipError) -> Self {
        Self::Undecodable(error.to_string())
    }
}
