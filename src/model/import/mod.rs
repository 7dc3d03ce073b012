//! Reads trained models: ONNX files, and timm's models from a folder or Hugging Face.

mod foreign;
mod frozen;
mod hub;
mod labels;
mod model;
mod modules;
mod onnx;
mod preprocessing;
mod tensors;
mod timm;
mod watch;
mod wire;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use foreign::{Foreign, Library};
pub use hub::{DownloadError, Hub, Repository};
pub use labels::read_labels;
pub use model::{Attribute, Branch, FurtherInput, Model, Normalize, Statistics, Step};
use serde::{Deserialize, Serialize};
pub use watch::{Changes, Watch};

use crate::base::files;

pub const SAFETENSORS: &str = "safetensors";
/// The most that a model's files may hold together.
const MAX_BYTES: u64 = 1 << 31;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelSource {
    /// A `.onnx` file, or a folder with timm's `config.json` and weights.
    File(PathBuf),
    #[serde(rename = "hf")]
    Hub(Repository),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name}: {cause}")]
pub struct ImportError {
    name: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Io(String),
    #[error("it has not been downloaded")]
    NotDownloaded,
    #[error("a model may take at most {} GiB", MAX_BYTES >> 30)]
    TooLarge,
    #[error("it is only Git LFS's pointer to the real file: run `git lfs pull`")]
    LfsPointer,
    #[error("'{0}' is not a file in the model's folder, and nothing outside that is read")]
    Outside(String),
    #[error("not an ONNX model, or a damaged one ({0})")]
    NotOnnx(String),
    #[error("it uses ONNX's opset {0}, and only opset 7 and later are read")]
    Opset(i64),
    #[error("it takes {0} values, and only models that take floats or bytes are run")]
    InputType(String),
    #[error("its tensor '{0}' does not hold as many values as its shape says")]
    Damaged(String),
    #[error("{0}")]
    Foreign(Foreign),
    #[error(
        "it holds only weights, and has no config.json beside it. Load it in Python, and call \
         `convscope.show(model, picture)`. `--weights FILE:NAME` takes one convolution from it"
    )]
    BareWeights,
    #[error("it has no tensor '{name}'{}", if near.is_empty() { String::new() } else { format!("; it has {}", near.join(", ")) })]
    NoTensor { name: String, near: Vec<String> },
    #[error("its tensor '{name}' is of {kind}, which is not read")]
    TensorType { name: String, kind: String },
    #[error("its config.json is not timm's ({0}): export other models to ONNX")]
    NotTimm(String),
    #[error("of timm's models only ResNets and MobileNetV2 are built in, not {0}")]
    Architecture(String),
    #[error("its config.json sets '{key}' to {value}, which is not built in")]
    Setting { key: String, value: String },
    #[error("it is a {0} of the transformers library, which is not built in")]
    Transformers(String),
    #[error("{cause}. With convscope's Python package, export it to ONNX by `{command}`")]
    NotBuiltIn { cause: Box<Cause>, command: String },
}

impl ModelSource {
    /// Whether `path` looks like a model, and not like bare weights, a picture or a folder of them.
    pub fn is_at(path: &Path) -> bool {
        match &*files::extension(path) {
            "onnx" => true,
            _ if timm::has_weights(path) => path.with_file_name(timm::CONFIG).exists(),
            _ => timm::weights_in(path).exists() || Foreign::is_at(path),
        }
    }

    pub fn is_onnx(&self) -> bool {
        matches!(self, Self::File(path) if !path.is_dir() && files::extension(path) != SAFETENSORS)
    }

    pub fn at(path: PathBuf) -> Self {
        Self::File(std::path::absolute(&path).unwrap_or(path))
    }

    pub fn title(&self) -> String {
        match self {
            Self::File(path) => path.file_name().unwrap_or(path.as_ref()).display().to_string(),
            Self::Hub(repository) => repository.name().into(),
        }
    }

    fn parse(&self) -> Result<Model, ImportError> {
        let timm = |weights: &Path| {
            let folder = weights.with_file_name(".");
            let exporting = |library: Library| library.exporting_folder(&folder);
            timm::read_beside(weights).map_err(|cause| cause.with_export(exporting))
        };
        let parse = || match self {
            Self::Hub(repository) => {
                let folder = Hub::for_user().cached(repository).ok_or(Cause::NotDownloaded)?;
                timm(&timm::weights_in(&folder))
            }
            Self::File(path) if timm::has_weights(path) && Self::is_at(path) => timm(path),
            Self::File(path) if let Some(foreign) = Foreign::at(path) => {
                Err(Cause::Foreign(foreign))
            }
            Self::File(path) if path.is_dir() => timm(&timm::weights_in(path)),
            Self::File(path) if files::extension(path) == SAFETENSORS => Err(Cause::BareWeights),
            Self::File(path) => onnx::read(path),
        };
        parse().map_err(|cause| cause.of(self))
    }

    /// Those that it is known to read before it has been read.
    fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::File(path) if path.is_dir() => {
                [timm::CONFIG, timm::WEIGHTS, timm::PICKLED_WEIGHTS].map(|it| path.join(it)).into()
            }
            Self::File(path) => [vec![path.clone()], preprocessing::files_beside(path)].concat(),
            Self::Hub(_) => Vec::new(),
        }
    }
}

/// `hf:OWNER/NAME`, `hf:OWNER/NAME@REVISION` or a path.
impl TryFrom<&OsStr> for ModelSource {
    type Error = DownloadError;

    fn try_from(argument: &OsStr) -> Result<Self, DownloadError> {
        match argument.to_str().and_then(|text| text.strip_prefix("hf:")) {
            Some(name) => name.to_owned().try_into().map(Self::Hub),
            None => Ok(Self::File(argument.into())),
        }
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Hub(repository) => write!(f, "hf:{repository}"),
        }
    }
}

impl Cause {
    /// Adds the command that gets the model in, if all that it lacks is to be built in.
    fn with_export(self, command: impl FnOnce(Library) -> String) -> Self {
        let library = match &self {
            Self::Architecture(_) | Self::Setting { .. } => Library::Timm,
            Self::Transformers(class) => Library::Transformers(class.clone()),
            _ => return self,
        };
        Self::NotBuiltIn { cause: Box::new(self), command: command(library) }
    }

    fn of(self, name: impl fmt::Display) -> ImportError {
        ImportError { name: name.to_string(), cause: self }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::TooLarge,
            _ => Self::Io(error.to_string()),
        }
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>, Cause> {
    let bytes = files::read_within(path, MAX_BYTES)?;
    if bytes.starts_with(b"version https://git-lfs") { Err(Cause::LfsPointer) } else { Ok(bytes) }
}
