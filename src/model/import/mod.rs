//! Reads trained models: ONNX files, and timm's safetensors from a folder or Hugging Face.

mod hub;
mod model;
mod onnx;
mod tensors;
mod timm;
mod wire;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{fmt, io};

pub use hub::{DownloadError, Hub, Repository};
pub(super) use model::Statistics;
pub use model::{Attribute, Model, Normalize, Step};
use serde::{Deserialize, Serialize};

use crate::base::files;

pub const SAFETENSORS: &str = "safetensors";
/// The most that a model's files may hold together.
const MAX_BYTES: u64 = 1 << 31;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelSource {
    /// A `.onnx` file, or a folder with `config.json` and `model.safetensors`.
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
    #[error("it takes {0} values, and only models that take floats are run")]
    InputType(String),
    #[error("its tensor '{0}' does not hold as many values as its shape says")]
    Damaged(String),
    #[error("its weights are in PyTorch's own format: save it with `safe_serialization=True`")]
    Pickled,
    #[error("not a safetensors file, or a damaged one ({0})")]
    NotSafetensors(String),
    #[error("it has no tensor '{name}'{}", if near.is_empty() { String::new() } else { format!("; it has {}", near.join(", ")) })]
    NoTensor { name: String, near: Vec<String> },
    #[error("its tensor '{name}' is of {kind}, which is not read")]
    TensorType { name: String, kind: String },
    #[error("its config.json is not timm's ({0}): export other models to ONNX")]
    NotTimm(String),
    #[error(
        "of timm's models only ResNets and MobileNetV2 are built in, not {0}: export it to ONNX"
    )]
    Architecture(String),
    #[error("its config.json sets '{key}' to {value}, which is not built in: export it to ONNX")]
    Setting { key: String, value: String },
}

impl ModelSource {
    /// Whether `path` looks like a model, and not like bare weights, a picture or a folder of them.
    pub fn is_at(path: &Path) -> bool {
        match &*files::extension(path) {
            "onnx" => true,
            SAFETENSORS => path.with_file_name(timm::CONFIG).exists(),
            _ => [timm::WEIGHTS, timm::PICKLED_WEIGHTS].iter().any(|name| path.join(name).exists()),
        }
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

    /// Reads it afresh. Never downloads: see [`Hub::fetch`].
    pub fn read(&self) -> Result<Arc<Model>, ImportError> {
        let read = || match self {
            Self::Hub(repository) => {
                timm::read(&Hub::for_user().cached(repository).ok_or(Cause::NotDownloaded)?)
            }
            Self::File(path) if path.is_dir() => timm::read(path),
            Self::File(path) if files::extension(path) == SAFETENSORS => timm::read_beside(path),
            Self::File(path) => onnx::read(path),
        };
        let version = self.version();
        let model = Arc::new(read().map_err(|cause| cause.of(self))?);
        log::info!("read the model {self}: {} steps", model.steps.len());
        *LATEST.lock().unwrap() = Some((version, model.clone()));
        Ok(model)
    }

    /// The same, unless it is the model that was read last and its files have not changed.
    pub fn model(&self) -> Result<Arc<Model>, ImportError> {
        let latest = LATEST.lock().unwrap().clone().filter(|(read, _)| *read == self.version());
        latest.map_or_else(|| self.read(), |(_, model)| Ok(model))
    }

    fn version(&self) -> Version {
        let files = match self {
            Self::File(path) if path.is_dir() => {
                vec![path.join(timm::CONFIG), path.join(timm::WEIGHTS)]
            }
            Self::File(path) => vec![path.clone(), path.with_file_name(timm::CONFIG)],
            Self::Hub(_) => Vec::new(),
        };
        let stamp = |path: &PathBuf| {
            let file = path.metadata().ok()?;
            Some((file.len(), file.modified().ok()?))
        };
        Version { source: self.clone(), stamps: files.iter().filter_map(stamp).collect() }
    }
}

/// A model's source, with the length and time of each of its files.
#[derive(Clone, PartialEq)]
struct Version {
    source: ModelSource,
    stamps: Vec<(u64, SystemTime)>,
}

static LATEST: Mutex<Option<(Version, Arc<Model>)>> = Mutex::new(None);

/// `hf:OWNER/NAME` or a path.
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
