//! Scenes and drafts on disk.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format::{self, FormatError, Parsed};
use super::{Layer, Scene, View, comments, migration, paths};
use crate::base::files;

pub const EXTENSION: &str = "convscope";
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
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("a scene may take at most {} MiB", MAX_BYTES >> 20)]
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SceneFile {
    pub scene: Scene,
    pub view: View,
}

/// The file that a scene was last read from or written to, and what it held then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub path: PathBuf,
    checksum: u32,
}

/// Unsaved edits, and the file that they are edits of.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub file: SceneFile,
    pub origin: Option<Origin>,
}

impl SceneFile {
    pub fn is_at(path: &Path) -> bool {
        files::extension(path) == EXTENSION
    }

    pub fn read(path: &Path) -> Result<Self, SceneError> {
        Ok(Self::open(path)?.0)
    }

    pub fn open(path: &Path) -> Result<(Self, Origin), SceneError> {
        about(path, || {
            let bytes = files::read_within(path, MAX_BYTES)?;
            Ok((load(&bytes, path)?.file, Origin::new(path, &bytes)?))
        })
    }

    pub fn write(&self, path: &Path) -> Result<Origin, SceneError> {
        self.write_with_comments(path, None)
    }

    /// `commented` is an earlier version of this scene, whose comments are kept.
    pub fn write_with_comments(
        &self,
        path: &Path,
        commented: Option<&Path>,
    ) -> Result<Origin, SceneError> {
        about(path, || {
            let folder = paths::folder_of(path)?;
            let mut portable = self.with_absolute_paths()?;
            for path in portable.paths_mut() {
                *path = paths::relative(path, &folder);
            }
            let mut text = format::print(&portable, None)?;
            if let Some(Ok(old)) = commented.map(|path| files::read_within(path, MAX_BYTES)) {
                text = with_comments_of(&decode(&old), text, &portable.scene.layers);
            }
            store(&text, path)?;
            Ok(Origin::new(path, text.as_bytes())?)
        })
    }

    fn with_absolute_paths(&self) -> io::Result<Self> {
        let mut file = self.clone();
        for path in file.paths_mut() {
            *path = std::path::absolute(&path)?;
        }
        Ok(file)
    }
}

impl Origin {
    fn new(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        Ok(Self { path: std::path::absolute(path)?, checksum: crc32fast::hash(bytes) })
    }

    /// Whether something else has written to the file since. One that is gone has nothing to lose.
    pub fn has_changed(&self) -> bool {
        let bytes = files::read_within(&self.path, MAX_BYTES);
        self.path.exists() && !bytes.is_ok_and(|bytes| crc32fast::hash(&bytes) == self.checksum)
    }
}

impl Draft {
    pub fn read(path: &Path) -> Result<Self, SceneError> {
        about(path, || {
            let Parsed { file, edits_of, .. } = load(&files::read_within(path, MAX_BYTES)?, path)?;
            Ok(Self { file, origin: edits_of })
        })
    }

    /// Its paths are absolute, since drafts lie far from what they refer to.
    pub fn write(&self, path: &Path) -> Result<(), SceneError> {
        about(path, || {
            let text = format::print(&self.file.with_absolute_paths()?, self.origin.as_ref())?;
            store(&text, path)
        })
    }
}

fn about<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, SceneError> {
    work().map_err(|cause| SceneError { path: path.to_owned(), cause })
}

fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn load(bytes: &[u8], path: &Path) -> Result<Parsed, Cause> {
    let mut parsed = format::parse(&decode(bytes))?;
    let folder = paths::folder_of(path)?;
    for path in parsed.file.paths_mut() {
        *path = paths::resolve(path, &folder);
    }
    if parsed.version == 1 {
        migration::from_version_1(&mut parsed.file, parsed.early_intake);
    }
    Ok(parsed)
}

fn store(text: &str, path: &Path) -> Result<(), Cause> {
    if text.len() as u64 > MAX_BYTES {
        return Err(Cause::TooLarge);
    }
    Ok(files::write_atomically(path, |out| {
        out.write_all(text.as_bytes())?;
        out.flush()?;
        out.get_ref().sync_all()
    })?)
}

fn with_comments_of(old: &str, new: String, layers: &[Layer]) -> String {
    if !old.contains('#') {
        return new;
    }
    let old_layers = format::parse(old).map(|old| old.file.scene.layers).unwrap_or_default();
    let moves = match_layers(&old_layers, layers);
    comments::carry_over(old, &new, |number| *moves.get(number)?)
}

/// For each old layer, the new one that it has become: an equal one or, failing that, the first
/// that is left of its kind.
fn match_layers(old: &[Layer], new: &[Layer]) -> Vec<Option<usize>> {
    let is_equal = |a: &Layer, b: &Layer| Layer { adapt: b.adapt, ..a.clone() } == *b;
    let is_same_kind = |a: &Layer, b: &Layer| a.kind == b.kind;
    let mut moves = vec![None; old.len()];
    let mut left: Vec<_> = (0..new.len()).collect();
    for is_match in [is_equal, is_same_kind] {
        for (layer, moved) in old.iter().zip(&mut moves).filter(|(_, moved)| moved.is_none()) {
            let found = left.iter().position(|&number| is_match(layer, &new[number]));
            *moved = found.map(|at| left.remove(at));
        }
    }
    moves
}
