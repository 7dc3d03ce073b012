//! Scenes on disk. `docs/scenes.md` describes the format.

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Scene, View};
use crate::files;
use crate::import::ModelSource;
use crate::source::Source;

pub const EXTENSION: &str = "convscope";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 28;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct SceneError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a scene: {}", .0.to_string().trim_end())]
    Read(#[from] toml::de::Error),
    #[error(transparent)]
    Write(#[from] toml::ser::Error),
    #[error(
        "this scene is of version {0}, and this convscope reads only version {VERSION}: upgrade it"
    )]
    Version(u32),
    #[error("a scene may take at most {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("one of the scene's numbers is nan")]
    NotANumber,
    #[error("a scene has either layers or a network, not both")]
    LayersAndNetwork,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SceneFile {
    pub scene: Scene,
    pub view: View,
}

/// What stands beside the scene's own keys.
#[derive(Serialize)]
struct Written<'a> {
    version: u32,
    #[serde(flatten)]
    scene: &'a Scene,
    view: &'a View,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl SceneFile {
    pub fn is_at(path: &Path) -> bool {
        files::extension(path) == EXTENSION
    }

    pub fn read(path: &Path) -> Result<Self, SceneError> {
        let read = || {
            let file = std::fs::File::open(path)?;
            if file.metadata()?.len() > MAX_BYTES {
                return Err(Cause::TooLarge);
            }
            let mut file = Self::parse(&io::read_to_string(file.take(MAX_BYTES))?)?;
            let folder = folder_of(path)?;
            let paths = file.scene.paths().chain(file.view.debug.paths());
            paths.for_each(|relative| *relative = tidy(&folder.join(&relative)));
            Ok(file)
        };
        read().map_err(|cause| SceneError { path: path.to_owned(), cause })
    }

    pub fn write(&self, path: &Path) -> Result<(), SceneError> {
        let write = |out: &mut io::BufWriter<&std::fs::File>| {
            let (Self { mut scene, mut view }, folder) = (self.clone(), folder_of(path)?);
            for path in scene.paths().chain(view.debug.paths()) {
                *path = relative(
                    &path.canonicalize().or_else(|_| std::path::absolute(&path))?,
                    &folder,
                );
            }
            let text = toml::to_string(&Written { version: VERSION, scene: &scene, view: &view })?;
            if text.len() as u64 > MAX_BYTES {
                return Err(Cause::TooLarge);
            }
            out.write_all(text.as_bytes())?;
            out.flush()?;
            Ok(out.get_ref().sync_all()?)
        };
        files::write_atomically(path, write)
            .map_err(|cause| SceneError { path: path.to_owned(), cause })
    }

    fn parse(text: &str) -> Result<Self, Cause> {
        let Versioned { version } = toml::from_str(text)?;
        if version != VERSION {
            return Err(Cause::Version(version));
        }
        let mut table: toml::Table = toml::from_str(text)?;
        table.remove("version");
        let view = table.remove("view").map(|view| view.try_into()).transpose()?;
        let file = Self { scene: table.try_into()?, view: view.unwrap_or_default() };
        if file.scene.network.is_some() && !file.scene.layers.is_empty() {
            return Err(Cause::LayersAndNetwork);
        }
        // Only a NaN differs from itself.
        if file.clone() == file { Ok(file) } else { Err(Cause::NotANumber) }
    }
}

impl Scene {
    /// Every file that the scene refers to.
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let source = if let Source::File(path) = &mut self.source { Some(path) } else { None };
        let model = self.network.as_mut().and_then(|network| match &mut network.model {
            ModelSource::File(path) => Some(path),
            ModelSource::Hub(_) => None,
        });
        let kernels = self.layers.iter_mut().filter_map(|layer| layer.kernel.path_mut());
        source.into_iter().chain(model).chain(kernels)
    }
}

/// With links resolved, so that `..` means what it says.
fn folder_of(file: &Path) -> io::Result<PathBuf> {
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    file.parent().unwrap_or(&file).canonicalize()
}

fn tidy(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// With forward slashes, which every system reads. A file on another drive stays absolute.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return path.to_owned();
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts: Vec<_> =
        up.chain(path.components().skip(shared)).map(Component::as_os_str).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/".as_ref()).into() }
}
