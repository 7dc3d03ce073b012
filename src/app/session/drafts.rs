//! The folder in which unsaved edits are kept.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::base::files;
use crate::model::scene::{Draft, EXTENSION, Origin, SceneFile};

/// A draft is deleted only when there are this many newer ones, and it has this age.
const ALWAYS_KEPT: usize = 30;
const KEPT_FOR: Duration = Duration::from_hours(24 * 365);
/// An empty file. No draft that is older than it comes back by itself.
const SETTLED: &str = "settled";

#[derive(Clone)]
pub struct Drafts(PathBuf);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DraftEntry {
    pub path: PathBuf,
    pub written: SystemTime,
}

impl DraftEntry {
    pub fn age(&self) -> Duration {
        self.written.elapsed().unwrap_or_default()
    }
}

impl Drafts {
    pub fn within(data_folder: &Path) -> Self {
        Self(data_folder.join("drafts"))
    }

    pub(super) fn new_path(&self) -> PathBuf {
        self.0.join(format!("{:016x}.{EXTENSION}", fastrand::u64(..)))
    }

    /// Newest first.
    pub fn list(&self) -> Vec<DraftEntry> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let entry = |path: PathBuf| modified(&path).map(|written| DraftEntry { path, written });
        let mut drafts: Vec<_> =
            paths.filter(|path| SceneFile::is_at(path)).filter_map(entry).collect();
        drafts.sort_by_key(|draft| std::cmp::Reverse(draft.written));
        drafts
    }

    /// The one that a launch carries on with.
    pub fn unsettled(&self) -> Option<PathBuf> {
        let newest = self.list().into_iter().next()?;
        (Some(newest.written) > modified(&self.0.join(SETTLED))).then_some(newest.path)
    }

    /// The newest draft of the file of `origin`, unless that has been saved since or `is_saved`
    /// finds nothing new in it. Reads drafts until it has found one.
    pub fn edits_of(
        &self,
        origin: &Origin,
        is_saved: impl Fn(&SceneFile) -> bool,
    ) -> Option<DraftEntry> {
        let saved_at = modified(&origin.path);
        self.list().into_iter().find(|entry| {
            let Ok(Draft { file, origin: Some(own) }) = Draft::read(&entry.path) else {
                return false;
            };
            files::is_same(&own.path, &origin.path)
                && (Some(entry.written) > saved_at || !own.has_changed())
                && !is_saved(&file)
        })
    }

    /// The next launch starts afresh, unless a draft is written after this.
    pub fn settle(&self) {
        // Failing that, it starts with an older draft, which loses nothing.
        let _ = fs::File::create(self.0.join(SETTLED)).and_then(touch);
    }

    pub fn write(&self, path: &Path, draft: &Draft) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        draft.write(path)?;
        touch(fs::File::options().append(true).open(path)?)?;
        for old in self.list().iter().skip(ALWAYS_KEPT).filter(|old| old.age() > KEPT_FOR) {
            self.remove(&old.path)?;
        }
        Ok(())
    }

    pub fn remove(&self, path: &Path) -> Result<()> {
        if path.exists() {
            fs::remove_file(path)?;
        }
        Ok(())
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// The system's own stamps are too coarse to tell which of two files came first.
fn touch(file: fs::File) -> std::io::Result<()> {
    file.set_modified(SystemTime::now())
}
