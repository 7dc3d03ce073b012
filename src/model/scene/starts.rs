//! The ready-made scenes of `assets/starts`. Each is a scene's file whose first three comments are
//! its title, its summary and what to try.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use anyhow::{Context, Result};
use include_dir::{Dir, File, include_dir};

use super::{SceneFile, format};
use crate::base::files;
use crate::compute::kernel::Kernel;
use crate::model::import::{ModelSource, Repository};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/starts");

pub struct StartingScene {
    /// Its file's name, without the number.
    pub name: &'static str,
    pub title: &'static str,
    pub summary: &'static str,
    pub hint: &'static str,
    file: SceneFile,
}

impl StartingScene {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<StartingScene>> = LazyLock::new(|| {
            let mut files = Vec::from_iter(FOLDER.files());
            files.sort_by_key(|file| file.path());
            let read = |file| StartingScene::read(file).expect("the starting scenes are valid");
            files.into_iter().map(read).collect()
        });
        &ALL
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|start| start.name == name)
    }

    fn read(file: &'static File) -> Option<Self> {
        let (_, name) = file.path().file_stem()?.to_str()?.split_once('-')?;
        let text = file.contents_utf8()?;
        let mut comments = text.lines().map_while(|line| line.strip_prefix("# "));
        let [title, summary, hint] = [comments.next()?, comments.next()?, comments.next()?];
        Some(Self { name, title, summary, hint, file: format::parse(text).ok()?.file })
    }

    /// Where its model comes from, if it has one.
    pub fn repository(&self) -> Option<&Repository> {
        match &self.file.scene.network.as_ref()?.model {
            ModelSource::Hub(repository) => Some(repository),
            _ => None,
        }
    }

    /// The scene, with its kernel read. A shader to edit is first written under `data_folder`.
    pub fn open(&self, data_folder: &Path) -> Result<SceneFile> {
        let mut file = self.file.clone();
        for kernel in file.scene.kernels_mut() {
            if let Some(name) = kernel.path() {
                let folder = write_racy_kernel(&data_folder.join("kernels"))
                    .with_context(|| format!("{}: no shader can be kept", data_folder.display()))?;
                *kernel = Kernel::read(&folder.join(name))?;
            }
        }
        Ok(file)
    }
}

/// The tiled example without its second barrier. Gives its folder: the first that has no edits.
fn write_racy_kernel(parent: &Path) -> io::Result<PathBuf> {
    let description = include_str!("../../../examples/kernels/tiled.toml");
    let shader = include_str!("../../../examples/kernels/tiled.wgsl").split_inclusive('\n');
    let kernel = [
        ("racy.toml", description.replace("tiled.wgsl", "racy.wgsl")),
        ("racy.wgsl", shader.filter(|line| !line.contains("the tiles have been used")).collect()),
    ];
    let has_no_edits = |folder: &PathBuf| {
        kernel.iter().all(|(name, text)| {
            let path = folder.join(name);
            !path.exists() || fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes())
        })
    };
    let mut folders = (1..).map(|number: u32| parent.join(format!("race-{number}")));
    let folder = folders.find(has_no_edits).expect("some folder is new");
    fs::create_dir_all(&folder)?;
    for (name, text) in &kernel {
        files::write_atomically(&folder.join(name), |out| out.write_all(text.as_bytes()))?;
    }
    Ok(folder)
}
