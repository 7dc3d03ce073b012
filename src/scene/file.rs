//! Scenes on disk. `docs/scenes.md` describes the format.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::{Scene, View};
use crate::files;
use crate::import::ModelSource;
use crate::source::Source;

pub const EXTENSION: &str = "convscope";
const VERSION: u32 = 1;
const MAX_LAYERS: usize = 1024;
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
    #[error("line {line}: {message}")]
    Read { line: usize, message: String },
    #[error(transparent)]
    Write(#[from] toml::ser::Error),
    #[error(
        "this scene is of version {0}, and this convscope reads only version {VERSION}: upgrade it"
    )]
    Version(u32),
    #[error("not a scene: it has no line `version = {VERSION}`")]
    NoVersion,
    #[error("a scene may have at most {MAX_LAYERS} layers")]
    TooManyLayers,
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

impl SceneFile {
    pub fn is_at(path: &Path) -> bool {
        files::extension(path) == EXTENSION
    }

    pub fn read(path: &Path) -> Result<Self, SceneError> {
        let read = || {
            let bytes = files::read_within(path, MAX_BYTES)?;
            let mut file = Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)?;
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
        let located = |error: toml::de::Error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            Cause::Read { line, message: error.message().trim_end().into() }
        };
        let mut table = toml::de::DeTable::parse(text).map_err(located)?;
        let mut take = |key| table.get_mut().remove(key).map(IntoDeserializer::into_deserializer);
        let version =
            u32::deserialize(take("version").ok_or(Cause::NoVersion)?).map_err(located)?;
        if version != VERSION {
            return Err(Cause::Version(version));
        }
        let view = take("view").map(View::deserialize).transpose().map_err(located)?;
        let scene = Scene::deserialize(table.into_deserializer()).map_err(located)?;
        let mut file = Self { scene, view: view.unwrap_or_default() };
        // No map is this large, and drawing it would overflow.
        file.view.pin.take_if(|pin| pin.iter().any(|&at| i32::try_from(at).is_err()));
        if file.scene.network.is_some() && !file.scene.layers.is_empty() {
            return Err(Cause::LayersAndNetwork);
        }
        if file.scene.layers.len().max(file.view.rival.len()) > MAX_LAYERS {
            return Err(Cause::TooManyLayers);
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
