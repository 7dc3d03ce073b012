use std::ffi::OsStr;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use image::ImageEncoder;
use image::codecs::png::PngEncoder;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::clip::{self, Opened};
use super::file::FileKind;
use super::{
    Axes, CameraChoice, CameraError, FeedOptions, FeedSize, FileError, Pattern, Reading, Sample,
    SourceError,
};
use crate::base::files;
use crate::math::tensor::{Rgb8, Tensor};

/// Where a scene's input comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Sample(Sample),
    Pattern(Pattern),
    /// A picture, array, typed matrix, animation, video or folder.
    File(PathBuf),
    Camera(CameraChoice),
}

impl Source {
    pub fn title(&self) -> String {
        match self {
            Self::Sample(sample) => sample.to_string(),
            Self::Pattern(pattern) => pattern.to_string().replace('-', " "),
            Self::File(path) => {
                let (file, array) = super::split_name(path);
                let name = file.file_name().unwrap_or(file.as_ref()).display();
                array.map_or(name.to_string(), |array| format!("{name}:{array}"))
            }
            Self::Camera(choice) => format!("camera {}", choice.index),
        }
    }

    /// Whether it is an array or a typed matrix, and not a picture. Reads the file's first bytes.
    pub fn is_tensor(&self) -> bool {
        let Self::File(path) = self else { return false };
        matches!(FileKind::of(path), Ok(FileKind::Npy | FileKind::Bundle(_) | FileKind::Text))
    }

    /// The same for binary arrays, by name alone: cheap enough to ask in every frame.
    pub fn is_named_as_array(&self) -> bool {
        matches!(self, Self::File(path) if super::is_named_as_array(path))
    }

    /// The dimensions of an array or typed matrix as stored, or `None` for any other source. Of an
    /// array, only the header is read.
    pub fn array_dims(&self) -> Result<Option<Vec<usize>>, SourceError> {
        match self {
            Self::File(path) if !path.is_dir() => super::array_dims(path),
            _ => Ok(None),
        }
    }

    /// Whether `path` is its file, or one of its folder's.
    pub fn reads(&self, path: &Path) -> bool {
        let Self::File(own) = self else { return false };
        if own.is_dir() {
            return clip::files_in(own)
                .is_ok_and(|all| all.iter().any(|f| files::is_same(f, path)));
        }
        files::is_same(super::file_of(own), path)
    }

    /// Blocks, and reads at full size. Never turns a camera on.
    pub fn first_frame(&self, axes: Option<Axes>) -> Result<Reading, SourceError> {
        self.frame(FeedOptions { axes, size: FeedSize::Full }, 0)
    }

    /// The frame that a feed with these options shows at `position`. A still has only one.
    pub fn frame(&self, options: FeedOptions, position: usize) -> Result<Reading, SourceError> {
        let shot = match clip::open(self, options, &Arc::default())? {
            Opened::Still(shot) => shot,
            Opened::Clip(mut clip) if position == 0 => clip.first()?,
            Opened::Clip(mut clip) => clip
                .shot(position)?
                .ok_or_else(|| SourceError::NoFrame { name: self.title(), position })?,
            Opened::Camera(CameraChoice { index, .. }) => {
                return Err(SourceError::Camera { index, cause: CameraError::NeedsWindow });
            }
        };
        log::info!("read {}: {}", self.title(), shot.frame.shape());
        Ok(shot.reading())
    }

    /// Saves a pasted picture or a grabbed frame as a new PNG in `folder`, so that a scene can name it.
    pub fn from_still(picture: &Rgb8, folder: &Path) -> Result<Self, SourceError> {
        let save = || -> Result<PathBuf, FileError> {
            let mut png = Vec::new();
            PngEncoder::new(&mut png).write_image(
                &picture.bytes,
                picture.width as u32,
                picture.height as u32,
                image::ExtendedColorType::Rgb8,
            )?;
            Ok(files::add_numbered(folder, "still", "png", &png)?)
        };
        save().map(Self::File).map_err(|cause| cause.of(folder))
    }

    /// The same for a tensor, as a `.npy` of (N, C, H, W) whose name starts with `stem`.
    pub fn from_tensor(tensor: &Tensor, folder: &Path, stem: &str) -> Result<Self, SourceError> {
        let save = || -> Result<PathBuf, FileError> {
            let mut npy = Vec::new();
            super::write_npy(&mut npy, &<[usize; 4]>::from(tensor.shape()), tensor.values())?;
            Ok(files::add_numbered(folder, stem, "npy", &npy)?)
        };
        save().map(Self::File).map_err(|cause| cause.of(folder))
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Sample(Sample::default())
    }
}

/// `sample:NAME`, `pattern:NAME` or a path.
impl TryFrom<&OsStr> for Source {
    type Error = SourceError;

    fn try_from(argument: &OsStr) -> Result<Self, SourceError> {
        fn named<T: FromStr + VariantNames>(
            kind: &'static str,
            name: &str,
        ) -> Result<T, SourceError> {
            let unknown =
                |_| SourceError::UnknownName { kind, name: name.into(), choices: T::VARIANTS };
            name.parse().map_err(unknown)
        }
        match argument.to_str().and_then(|text| text.split_once(':')) {
            Some(("sample", name)) => named("sample", name).map(Self::Sample),
            Some(("pattern", name)) => named("pattern", name).map(Self::Pattern),
            _ => Ok(Self::File(argument.into())),
        }
    }
}

impl FromStr for Source {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        OsStr::new(text).try_into()
    }
}
