//! Where the scene is saved, and the draft that holds its unsaved edits meanwhile.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use crate::scene::{Changes, EXTENSION, Scene, SceneFile, View};
use crate::ui::query::waker;
use crate::worker::Worker;

const DRAFTS_KEPT: usize = 30;
/// An empty file whose time says when a scene was last saved or begun anew.
const SETTLED: &str = "settled";

/// A draft's path, and its contents or `None` to remove it.
type Order = (PathBuf, Option<SceneFile>);

/// What the user has made in a lesson. It lies in the view, and is worth keeping all the same.
type LessonWork = (Changes, Vec<Vec<String>>);

fn lesson_work(view: &View) -> LessonWork {
    (view.lesson.changes.clone(), view.lesson.cut.drawing.clone())
}

pub struct Document {
    pub path: Option<PathBuf>,
    pub data_folder: PathBuf,
    saved: Option<(Scene, LessonWork)>,

    draft: PathBuf,
    writer: Option<Worker<Order, anyhow::Error>>,
}

impl Document {
    pub fn new(ctx: &egui::Context, data_folder: PathBuf) -> Self {
        let writer = Worker::spawn("drafts", waker(ctx), |order, _| carry_out(order).err());
        Self { path: None, data_folder, saved: None, draft: PathBuf::new(), writer: Some(writer) }
    }

    /// Turns to another scene. The draft of the one before stays, to be recovered.
    pub fn begin(&mut self, scene: &Scene, view: &View, path: Option<PathBuf>) {
        self.draft = self.drafts_folder().join(format!("{:016x}.{EXTENSION}", fastrand::u64(..)));
        (self.saved, self.path) = (Some((scene.clone(), lesson_work(view))), path);
    }

    /// Carries on from a draft. It is renamed, so that no two windows write to one.
    pub fn adopt(&mut self, draft: &Path) -> Result<SceneFile> {
        let file = SceneFile::read(draft)?;
        self.begin(&file.scene, &file.view, None);
        self.saved = None;
        fs::rename(draft, &self.draft)?;
        Ok(file)
    }

    pub fn is_edited(&self, scene: &Scene, view: &View) -> bool {
        self.saved
            .as_ref()
            .is_none_or(|(saved, lesson)| saved != scene || *lesson != lesson_work(view))
    }

    pub fn mark_saved(&mut self, file: SceneFile, path: PathBuf, now: SceneFile) {
        (self.saved, self.path) = (Some((file.scene, lesson_work(&file.view))), Some(path));
        self.mark_settled();
        self.keep_draft(now);
    }

    /// The next launch carries on with this scene, edited or not.
    pub fn mark_unsaved(&mut self) {
        self.saved = None;
    }

    /// The next launch starts afresh, unless there are edits after this.
    pub fn mark_settled(&self) {
        // Failing that, it starts with an older draft, which loses nothing.
        let _ = fs::write(self.drafts_folder().join(SETTLED), []);
    }

    pub fn keep_draft(&self, file: SceneFile) {
        self.writer.iter().for_each(|writer| writer.send(self.order(file.clone())));
    }

    /// Why a draft could not be written, once.
    pub fn take_error(&self) -> Option<anyhow::Error> {
        Some(self.writer.as_ref()?.take()?.context("unsaved edits are not being kept"))
    }

    pub fn close(&mut self, file: SceneFile) {
        self.writer = None;
        if let Err(error) = carry_out(self.order(file)) {
            eprintln!("unsaved edits could not be kept: {error:#}");
        }
    }

    /// Other scenes' drafts, newest first.
    pub fn drafts(&self) -> Vec<(PathBuf, SystemTime)> {
        drafts_in(&self.drafts_folder())
            .into_iter()
            .filter(|(path, _)| *path != self.draft)
            .collect()
    }

    pub fn recover_last(&self) -> Option<PathBuf> {
        let settled =
            self.drafts_folder().join(SETTLED).metadata().and_then(|file| file.modified()).ok();
        self.drafts()
            .into_iter()
            .next()
            .filter(|(_, time)| Some(*time) >= settled)
            .map(|(path, _)| path)
    }

    fn order(&self, file: SceneFile) -> Order {
        (self.draft.clone(), Some(file).filter(|file| self.is_edited(&file.scene, &file.view)))
    }

    fn drafts_folder(&self) -> PathBuf {
        self.data_folder.join("drafts")
    }
}

fn drafts_in(folder: &Path) -> Vec<(PathBuf, SystemTime)> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let timed = |path: PathBuf| Some((path.clone(), path.metadata().ok()?.modified().ok()?));
    let mut drafts: Vec<_> =
        paths.filter(|path| SceneFile::is_at(path)).filter_map(timed).collect();
    drafts.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    drafts
}

fn carry_out((path, file): Order) -> Result<()> {
    let folder = path.parent().expect("drafts lie in a folder");
    match file {
        None if path.exists() => Ok(fs::remove_file(path)?),
        None => Ok(()),
        Some(file) => {
            fs::create_dir_all(folder)?;
            file.write(&path)?;
            Ok(drafts_in(folder)
                .iter()
                .skip(DRAFTS_KEPT)
                .try_for_each(|(old, _)| fs::remove_file(old))?)
        }
    }
}
