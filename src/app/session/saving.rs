//! Saving the scene, one save at a time, and never over a version that the user has not seen.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tasks::Effect;
use super::{Drafts, Session};
use crate::base::files;
use crate::base::progress::Progress;
use crate::draw::export::cannot_write;
use crate::model::import::ModelSource;
use crate::model::scene::{Draft, NetworkChoice, Origin, Scene, SceneFile};
use crate::source::Source;

#[derive(Default)]
pub(super) struct Saving {
    /// The scene was not saved, because something else has written to its file.
    pub has_conflict: bool,
    is_under_way: bool,
    /// Asked for while one was under way.
    next: Option<(PathBuf, IfChanged)>,
}

/// What to do if the scene's own file has changed since it was read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfChanged {
    Ask,
    /// That version becomes a draft.
    Replace,
}

struct Save {
    file: SceneFile,
    target: PathBuf,
    origin: Option<Origin>,
    if_changed: IfChanged,
    stills: PathBuf,
    drafts: Drafts,
}

enum Outcome {
    Saved(Origin),
    Conflict,
}

impl Session {
    pub(super) fn save(&mut self) {
        self.save_in_place(IfChanged::Ask);
    }

    pub(super) fn save_over_changes(&mut self) {
        self.save_in_place(IfChanged::Replace);
    }

    pub(super) fn save_as(&mut self, path: PathBuf) {
        self.save_to(path, IfChanged::Ask);
    }

    fn save_in_place(&mut self, if_changed: IfChanged) {
        match self.document.path() {
            Some(path) => self.save_to(path.to_owned(), if_changed),
            None => self.complain("the scene has no file yet: use Save as"),
        }
    }

    fn save_to(&mut self, target: PathBuf, if_changed: IfChanged) {
        self.saving.has_conflict = false;
        if std::mem::replace(&mut self.saving.is_under_way, true) {
            self.saving.next = Some((target, if_changed));
            return;
        }
        let save = Save {
            file: self.file(),
            target,
            origin: self.document.origin().cloned(),
            if_changed,
            stills: self.stills_folder(),
            drafts: self.document.drafts().clone(),
        };
        let opened = self.tasks.scenes_opened();
        let write = move |_: &Progress| Ok((save.write(), save));
        self.tasks.spawn("Saving", Effect::Outside, write, move |session, (outcome, save)| {
            let is_still_open = opened == session.tasks.scenes_opened();
            match outcome {
                Ok(Outcome::Saved(origin)) => {
                    session.tell(format_args!("Saved {}", save.target.display()));
                    if is_still_open {
                        session.document.mark_saved(&save.file, origin, session.file());
                    }
                }
                Ok(Outcome::Conflict) if is_still_open => session.saving.has_conflict = true,
                Ok(Outcome::Conflict) => session.complain(format_args!(
                    "{} has changed on disk, so the scene was not saved. \
                     File ▸ Recover unsaved edits has it.",
                    save.target.display()
                )),
                Err(error) => session.complain(error),
            }
            if is_still_open {
                session.saving.is_under_way = false;
                if let Some((target, if_changed)) = session.saving.next.take() {
                    session.save_to(target, if_changed);
                }
            }
        });
    }
}

impl Save {
    fn write(&self) -> Result<Outcome> {
        let own = self.origin.as_ref().filter(|origin| files::is_same(&origin.path, &self.target));
        if own.is_some_and(Origin::has_changed) {
            if self.if_changed == IfChanged::Ask {
                return Ok(Outcome::Conflict);
            }
            self.keep_as_draft(&self.target).context("the scene was not saved")?;
        }
        let mut portable = self.file.clone();
        let Scene { source, network, .. } = &mut portable.scene;
        if let Source::File(source) = source
            && (source.starts_with(&self.stills) || is_temporary(source))
        {
            *source = self.copy_beside(source)?;
        }
        if let Some(NetworkChoice { model: ModelSource::File(model), .. }) = network
            && is_temporary(model)
        {
            *model = self.copy_beside(model)?;
        }
        let commented = self.origin.as_ref().map(|origin| origin.path.as_path());
        let origin = portable.write_with_comments(&self.target, commented);
        Ok(Outcome::Saved(origin.context("the scene was not saved")?))
    }

    fn keep_as_draft(&self, path: &Path) -> Result<()> {
        // What is no scene any more cannot be recovered as one, and the user has agreed to lose it.
        let Ok(file) = SceneFile::read(path) else { return Ok(()) };
        self.drafts.write(&self.drafts.new_path(), &Draft { file, origin: None })
    }

    /// A pasted or grabbed picture, or a model from Python, has no home but ours, so a copy goes
    /// with the scene.
    fn copy_beside(&self, still: &Path) -> Result<PathBuf> {
        // A still that is gone must not keep the layers from being saved.
        let Ok(bytes) = fs::read(still) else { return Ok(still.to_owned()) };
        let stem = |path: &Path| path.file_stem().unwrap_or_default().display().to_string();
        let numbered = stem(still);
        let kind = numbered.rsplit_once('-').map_or(&*numbered, |(kind, _)| kind);
        let name = format!("{}-{kind}", stem(&self.target));
        let folder = std::path::absolute(self.target.with_file_name("."))?;
        anyhow::ensure!(
            folder.is_dir(),
            "the scene was not saved: there is no folder {}",
            folder.display()
        );
        files::add_numbered(&folder, &name, &files::extension(still), &bytes)
            .with_context(|| cannot_write(&self.target))
    }
}

/// The Python package marks the folder that it removes when the window closes.
fn is_temporary(file: &Path) -> bool {
    file.with_file_name(".removed-on-closing").exists()
}
