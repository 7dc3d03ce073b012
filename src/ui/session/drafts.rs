//! The folder in which unsaved edits are kept, as scenes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use crate::scene::{EXTENSION, SceneFile};

const KEPT: usize = 30;
/// An empty file. No draft that is older than it comes back by itself.
const SETTLED: &str = "settled";

#[derive(Clone)]
pub struct Drafts(PathBuf);

impl Drafts {
    pub fn within(data_folder: &Path) -> Self {
        Self(data_folder.join("drafts"))
    }

    pub fn new_path(&self) -> PathBuf {
        self.0.join(format!("{:016x}.{EXTENSION}", fastrand::u64(..)))
    }

    /// Newest first.
    pub fn list(&self) -> Vec<(PathBuf, SystemTime)> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let timed = |path: PathBuf| modified(&path).map(|time| (path, time));
        let mut drafts: Vec<_> =
            paths.filter(|path| SceneFile::is_at(path)).filter_map(timed).collect();
        drafts.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        drafts
    }

    /// The one that a launch carries on with.
    pub fn unsettled(&self) -> Option<PathBuf> {
        let (path, time) = self.list().into_iter().next()?;
        (Some(time) > modified(&self.0.join(SETTLED))).then_some(path)
    }

    /// The next launch starts afresh, unless a draft is written after this.
    pub fn settle(&self) {
        // Failing that, it starts with an older draft, which loses nothing.
        let _ = fs::File::create(self.0.join(SETTLED)).and_then(touch);
    }

    /// `None` removes the draft.
    pub fn put(&self, path: &Path, file: Option<&SceneFile>) -> Result<()> {
        match file {
            None if path.exists() => Ok(fs::remove_file(path)?),
            None => Ok(()),
            Some(file) => {
                fs::create_dir_all(&self.0)?;
                file.write(path)?;
                touch(fs::File::options().append(true).open(path)?)?;
                Ok(self.list().iter().skip(KEPT).try_for_each(|(old, _)| fs::remove_file(old))?)
            }
        }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// The system's own stamps are too coarse to tell which of two files came first.
fn touch(file: fs::File) -> std::io::Result<()> {
    file.set_modified(SystemTime::now())
}
