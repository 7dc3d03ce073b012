//! Where the scene is saved, and the draft that holds its unsaved edits meanwhile.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::drafts::{DraftEntry, Drafts};
use crate::base::worker::{Waker, Worker};
use crate::model::scene::{Draft, Origin, Scene, SceneFile, View, Work};

/// For the thread that writes drafts.
enum DraftOrder {
    Write(PathBuf, Box<Draft>),
    Remove(PathBuf),
    Settle,
}

pub struct Document {
    pub data_folder: PathBuf,
    /// Edits of this scene that an earlier run left unsaved.
    pub earlier_edits: Option<DraftEntry>,
    origin: Option<Origin>,
    /// What needs no draft. `None` if everything does.
    saved: Option<Work>,
    drafts: Drafts,
    draft: PathBuf,
    /// The scene came from a draft, and has yet to be seen to run.
    is_on_trial: bool,
    orders: Arc<Mutex<Vec<DraftOrder>>>,
    writer: Option<Worker<(), anyhow::Error>>,
}

impl Document {
    pub fn new(waker: &Waker, data_folder: PathBuf) -> Self {
        let drafts = Drafts::within(&data_folder);
        let orders = Arc::default();
        let write = {
            let drafts = drafts.clone();
            let orders = Arc::clone(&orders);
            move |(), _: &_| carry_out(&orders, &drafts).err()
        };
        Self {
            data_folder,
            earlier_edits: None,
            origin: None,
            saved: None,
            draft: drafts.new_path(),
            drafts,
            is_on_trial: false,
            orders,
            writer: Some(Worker::spawn("drafts", waker.callback(), write)),
        }
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    pub fn path(&self) -> Option<&Path> {
        self.origin().map(|origin| origin.path.as_path())
    }

    /// Turns to another scene. The draft of the one before stays, to be recovered.
    pub fn begin(&mut self, saved: &SceneFile, origin: Option<Origin>) {
        self.draft = self.drafts.new_path();
        self.saved = Some(Work::of(&saved.scene, &saved.view));
        self.origin = origin;
        self.earlier_edits = None;
    }

    /// Leaves the draft of `file` to be recovered, and writes later edits to another.
    pub(super) fn set_aside(&mut self, file: SceneFile) {
        self.keep_draft(file);
        self.draft = self.drafts.new_path();
    }

    /// Carries on from a draft. It is renamed, so that no two windows write to one. Until it has
    /// run, it does not come back by itself: one that kills the program must not do so at every launch.
    pub fn adopt(&mut self, path: &Path) -> Result<SceneFile> {
        self.drafts.settle();
        let Draft { file, origin } =
            Draft::read(path).context("the unsaved edits cannot be brought back")?;
        self.begin(&file, origin);
        self.saved = None;
        self.is_on_trial = true;
        // In a folder that cannot be written, the edits can still be had.
        let _ = std::fs::rename(path, &self.draft);
        Ok(file)
    }

    /// Whether an adopted draft was waiting to be seen to run.
    pub(super) fn end_trial(&mut self) -> bool {
        std::mem::take(&mut self.is_on_trial)
    }

    pub fn is_edited(&self, scene: &Scene, view: &View) -> bool {
        self.saved.as_ref().is_none_or(|saved| !saved.is(scene, view))
    }

    /// `saved` has been written to `origin`, and the scene has become `now` meanwhile.
    pub(super) fn mark_saved(&mut self, saved: &SceneFile, origin: Origin, now: SceneFile) {
        self.saved = Some(Work::of(&saved.scene, &saved.view));
        self.origin = Some(origin);
        self.mark_settled();
        self.keep_draft(now);
    }

    /// The next launch carries on with this scene, edited or not.
    pub(super) fn mark_unsaved(&mut self) {
        self.saved = None;
    }

    /// The next launch starts afresh, unless there are edits after this.
    pub(super) fn mark_settled(&self) {
        self.order(DraftOrder::Settle);
    }

    pub(super) fn keep_draft(&self, file: SceneFile) {
        let path = self.draft.clone();
        if self.is_edited(&file.scene, &file.view) {
            let draft = Draft { file, origin: self.origin.clone() };
            self.order(DraftOrder::Write(path, Box::new(draft)));
        } else {
            self.order(DraftOrder::Remove(path));
        }
    }

    pub(super) fn discard_earlier_edits(&mut self) {
        if let Some(draft) = self.earlier_edits.take() {
            self.order(DraftOrder::Remove(draft.path));
        }
    }

    /// Why a draft could not be written, once.
    pub(super) fn take_error(&self) -> Option<anyhow::Error> {
        Some(self.writer.as_ref()?.take()?.context("unsaved edits are not being kept"))
    }

    pub fn close(&mut self, file: SceneFile) {
        self.writer = None;
        self.keep_draft(file);
        if let Err(error) = carry_out(&self.orders, &self.drafts) {
            eprintln!("unsaved edits could not be kept: {error:#}");
        }
    }

    pub fn drafts(&self) -> &Drafts {
        &self.drafts
    }

    /// Newest first.
    pub fn other_drafts(&self) -> Vec<DraftEntry> {
        self.drafts.list().into_iter().filter(|draft| draft.path != self.draft).collect()
    }

    /// A newer order for a draft takes the place of one that is still waiting.
    fn order(&self, order: DraftOrder) {
        let mut orders = self.orders.lock().unwrap();
        orders.retain(|waiting| waiting.path().is_none() || waiting.path() != order.path());
        orders.push(order);
        if let Some(writer) = &self.writer {
            writer.send(());
        }
    }
}

impl DraftOrder {
    fn path(&self) -> Option<&Path> {
        match self {
            Self::Write(path, _) | Self::Remove(path) => Some(path),
            Self::Settle => None,
        }
    }
}

/// One failure does not stop the rest.
fn carry_out(orders: &Mutex<Vec<DraftOrder>>, drafts: &Drafts) -> Result<()> {
    let orders = std::mem::take(&mut *orders.lock().unwrap());
    let mut result = Ok(());
    for order in orders {
        match order {
            DraftOrder::Write(path, draft) => result = result.and(drafts.write(&path, &draft)),
            DraftOrder::Remove(path) => result = result.and(drafts.remove(&path)),
            DraftOrder::Settle => drafts.settle(),
        }
    }
    result
}
