//! Where the scene is saved, and the draft that holds its unsaved edits meanwhile.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::Drafts;
use crate::scene::{Changes, Scene, SceneFile, View};
use crate::ui::query::waker;
use crate::worker::Worker;

/// What the user has made in a lesson. It lies in the view, and is worth keeping all the same.
type LessonWork = (Changes, Vec<Vec<String>>);

fn lesson_work(view: &View) -> LessonWork {
    (view.lesson.changes.clone(), view.lesson.cut.drawing.clone())
}

/// For the thread that writes drafts.
enum Order {
    /// `None` removes the draft.
    Put(PathBuf, Option<Box<SceneFile>>),
    Settle,
}

pub struct Document {
    pub path: Option<PathBuf>,
    pub data_folder: PathBuf,
    saved: Option<(Scene, LessonWork)>,
    drafts: Drafts,
    draft: PathBuf,
    /// The scene came from a draft, and has yet to be seen to run.
    is_on_trial: bool,
    orders: Arc<Mutex<Vec<Order>>>,
    writer: Option<Worker<(), anyhow::Error>>,
}

impl Document {
    pub fn new(ctx: &egui::Context, data_folder: PathBuf) -> Self {
        let (drafts, orders) = (Drafts::within(&data_folder), Arc::default());
        let (folder, waiting) = (drafts.clone(), Arc::clone(&orders));
        let write = move |(), _: &_| carry_out(&waiting, &folder).err();
        Self {
            path: None,
            data_folder,
            saved: None,

            draft: drafts.new_path(),
            drafts,
            is_on_trial: false,
            orders,
            writer: Some(Worker::spawn("drafts", waker(ctx), write)),
        }
    }

    /// Turns to another scene. The draft of the one before stays, to be recovered.
    pub fn begin(&mut self, scene: &Scene, view: &View, path: Option<PathBuf>) {
        self.draft = self.drafts.new_path();
        (self.saved, self.path) = (Some((scene.clone(), lesson_work(view))), path);
    }

    /// Carries on from a draft. It is renamed, so that no two windows write to one. Until it has
    /// run, it does not come back by itself: one that kills the program must not do so at every launch.
    pub fn adopt(&mut self, draft: &Path) -> Result<SceneFile> {
        self.drafts.settle();
        let file = SceneFile::read(draft).context("the unsaved edits cannot be brought back")?;
        self.begin(&file.scene, &file.view, None);
        (self.saved, self.is_on_trial) = (None, true);
        // In a folder that cannot be written, the edits can still be had.
        let _ = std::fs::rename(draft, &self.draft);
        Ok(file)
    }

    /// Whether an adopted draft was waiting to be seen to run.
    pub fn end_trial(&mut self) -> bool {
        std::mem::take(&mut self.is_on_trial)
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
        self.order(Order::Settle);
    }

    pub fn keep_draft(&self, file: SceneFile) {
        let file = Some(file).filter(|file| self.is_edited(&file.scene, &file.view));
        self.order(Order::Put(self.draft.clone(), file.map(Box::new)));
    }

    /// Why a draft could not be written, once.
    pub fn take_error(&self) -> Option<anyhow::Error> {
        Some(self.writer.as_ref()?.take()?.context("unsaved edits are not being kept"))
    }

    pub fn close(&mut self, file: SceneFile) {
        self.writer = None;
        self.keep_draft(file);
        if let Err(error) = carry_out(&self.orders, &self.drafts) {
            eprintln!("unsaved edits could not be kept: {error:#}");
        }
    }

    /// Other scenes' drafts, newest first.
    pub fn drafts(&self) -> Vec<(PathBuf, SystemTime)> {
        self.drafts.list().into_iter().filter(|(path, _)| *path != self.draft).collect()
    }

    pub fn recover_last(&self) -> Option<PathBuf> {
        self.drafts.unsettled()
    }

    /// A newer version of a draft takes the place of one that is still waiting.
    fn order(&self, order: Order) {
        let mut orders = self.orders.lock().unwrap();
        orders
            .retain(|old| !matches!((old, &order), (Order::Put(a, _), Order::Put(b, _)) if a == b));
        orders.push(order);
        self.writer.iter().for_each(|writer| writer.send(()));
    }
}

/// One failure does not stop the rest.
fn carry_out(orders: &Mutex<Vec<Order>>, drafts: &Drafts) -> Result<()> {
    let (orders, mut result) = (std::mem::take(&mut *orders.lock().unwrap()), Ok(()));
    for order in orders {
        match order {
            Order::Put(path, file) => result = result.and(drafts.put(&path, file.as_deref())),
            Order::Settle => drafts.settle(),
        }
    }
    result
}
