//! Opening a starting scene.

use anyhow::anyhow;

use super::{Effect, Session};
use crate::base::progress::Progress;
use crate::compute::kernel::Kernel;
use crate::model::import::Hub;
use crate::model::scene::StartingScene;

impl Session {
    /// The open scene stays until the model, if there is one, has been downloaded.
    pub(super) fn open_start(&mut self, start: &'static StartingScene) {
        let (hub, folder) = (Hub::for_user(), self.document.data_folder.clone());
        let missing = start.repository().filter(|repository| hub.cached(repository).is_none());
        let label = missing.map_or("Opening".into(), |name| format!("Downloading {name}"));
        if missing.is_some() && self.tasks.wanted().any(|task| task.label == label) {
            return;
        }
        let prepare = move |progress: &Progress| {
            if let Some(repository) = missing {
                hub.fetch(repository, progress)
                    .map_err(|error| anyhow!("{repository}: {error}"))?;
            }
            start.open(&folder)
        };
        self.tasks.spawn(&label, Effect::Replace, prepare, move |session, mut file| {
            for path in file.scene.kernels_mut().filter_map(Kernel::path_mut) {
                session.kernels.allow(path);
            }
            file.view.lesson.large_type = session.view.lesson.large_type;
            session.begin(file, None);
            session.start = Some(start);
        });
    }

    /// The starting scene that this one began as, until its hint is dismissed.
    pub fn start(&self) -> Option<&'static StartingScene> {
        self.start
    }
}
