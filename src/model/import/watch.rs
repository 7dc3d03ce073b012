//! Which version of a model is in use, while its files may be rewritten at any time.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant, SystemTime};

use super::{ImportError, Model, ModelSource};

/// Files are polled, since a training run often writes to a network drive, which sends no events.
const POLL: Duration = Duration::from_millis(200);
/// Files that never come to rest are read after this long anyway.
const RESTLESS: Duration = Duration::from_secs(2);
/// Files that cannot be read are tried as soon as they change, and else after waits that double.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);

/// Files, with the length and time of each that exists.
#[derive(Clone, PartialEq)]
struct Stamps(Vec<(PathBuf, Option<(u64, SystemTime)>)>);

#[derive(Clone)]
struct Version {
    stamps: Stamps,
    model: Arc<Model>,
}

/// A watched model, as it was when it was last whole.
struct Watched {
    source: ModelSource,
    version: Mutex<Option<Version>>,
    /// Only the newest, so that models do not pile up behind a window that is hidden.
    changes: Mutex<Changes>,
}

/// What has happened to a watched model since it was last asked.
#[derive(Default)]
pub struct Changes {
    pub newest: Option<Arc<Model>>,
    /// The version that was in use when it was last asked.
    pub replaced: Option<Arc<Model>>,
    /// Why its files stay unreadable, if they have changed again since.
    pub failure: Option<ImportError>,
}

static LATEST: Mutex<Option<(ModelSource, Version)>> = Mutex::new(None);
static WATCHED: Mutex<Vec<Arc<Watched>>> = Mutex::new(Vec::new());

/// While it lives, [`ModelSource::model`] gives the last version that could be read.
pub struct Watch {
    watched: Arc<Watched>,
    /// Dropping it ends the thread.
    _alive: mpsc::Sender<()>,
}

impl ModelSource {
    /// Reads it afresh. Never downloads: see [`super::Hub::fetch`].
    pub fn read(&self) -> Result<Arc<Model>, ImportError> {
        Ok(self.read_version()?.model)
    }

    /// The same, unless it is watched, or was read last and its files have not changed.
    pub fn model(&self) -> Result<Arc<Model>, ImportError> {
        let watched =
            WATCHED.lock().unwrap().iter().rfind(|watched| watched.source == *self).cloned();
        Ok(watched.map_or_else(|| self.version_on_disk(), |watched| watched.version())?.model)
    }

    fn version_on_disk(&self) -> Result<Version, ImportError> {
        let latest = LATEST.lock().unwrap().clone();
        let latest = latest.filter(|(source, it)| source == self && it.stamps == it.stamps.now());
        latest.map_or_else(|| self.read_version(), |(_, version)| Ok(version))
    }

    fn read_version(&self) -> Result<Version, ImportError> {
        // Taken first, so that a change during the reading counts as one after it.
        let mut stamps = Stamps::of(self.files());
        let model = Arc::new(self.parse()?);
        log::info!("read the model {self}: {} steps", model.steps.len());
        stamps.0.extend(Stamps::of(model.external_files.iter().cloned()).0);
        let version = Version { stamps, model };
        *LATEST.lock().unwrap() = Some((self.clone(), version.clone()));
        Ok(version)
    }
}

impl Stamps {
    fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamped = |path: PathBuf| {
            let file = path.metadata().ok();
            (path, file.and_then(|file| Some((file.len(), file.modified().ok()?))))
        };
        Self(files.into_iter().map(stamped).collect())
    }

    fn now(&self) -> Self {
        Self::of(self.0.iter().map(|(path, _)| path.clone()))
    }
}

impl Watched {
    /// Whoever asks first reads it, and others wait for that.
    fn version(&self) -> Result<Version, ImportError> {
        let mut version = self.version.lock().unwrap();
        match &*version {
            Some(version) => Ok(version.clone()),
            None => Ok(version.insert(self.source.version_on_disk()?).clone()),
        }
    }

    /// Takes in each new version, for as long as `pause` gives true.
    fn follow(&self, pause: impl Fn() -> bool, wake: impl Fn()) {
        let before = Stamps::of(self.source.files());
        let first = self.version().map(|version| version.stamps);
        let mut has_model = first.is_ok();
        // When to try files again that could not be read, and how long the wait for that is.
        let mut retry = (!has_model).then(|| (Instant::now() + FIRST_RETRY, FIRST_RETRY));
        let mut tried = first.unwrap_or(before);
        while pause() {
            let is_changed = tried != tried.now();
            if !is_changed && retry.is_none_or(|(due, _)| Instant::now() < due) {
                continue;
            }
            let since = Instant::now();
            loop {
                tried = tried.now();
                if !pause() {
                    return;
                }
                if tried == tried.now() || since.elapsed() > RESTLESS {
                    break;
                }
            }
            tried = tried.now();
            match self.source.read_version() {
                // It may be made of two versions.
                Ok(_) if tried != tried.now() => {}
                Ok(version) => {
                    (tried, retry, has_model) = (version.stamps.clone(), None, true);
                    let last = self.version.lock().unwrap().replace(version.clone());
                    let mut changes = self.changes.lock().unwrap();
                    let replaced = changes.replaced.take().or(last.map(|last| last.model));
                    *changes = Changes { newest: Some(version.model), replaced, failure: None };
                    drop(changes);
                    wake();
                }
                Err(error) => {
                    let waited = retry.filter(|_| !is_changed).map(|(_, wait)| wait);
                    // The first failure is most likely a file that is still being written.
                    if has_model && waited == Some(FIRST_RETRY) {
                        self.changes.lock().unwrap().failure = Some(error);
                        wake();
                    }
                    let wait = waited.map_or(FIRST_RETRY, |wait| (2 * wait).min(LAST_RETRY));
                    retry = Some((Instant::now() + wait, wait));
                }
            }
        }
    }
}

impl Watch {
    /// `wake` is called whenever [`Self::take_changes`] has something.
    pub fn new(source: ModelSource, wake: impl Fn() + Send + 'static) -> Self {
        let watched =
            Arc::new(Watched { source, version: Mutex::new(None), changes: Mutex::default() });
        WATCHED.lock().unwrap().push(watched.clone());
        let ((alive, ended), followed) = (mpsc::channel(), watched.clone());
        std::thread::spawn(move || {
            let pause = || ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout);
            followed.follow(pause, wake);
        });
        Self { watched, _alive: alive }
    }

    pub fn source(&self) -> &ModelSource {
        &self.watched.source
    }

    pub fn take_changes(&self) -> Changes {
        std::mem::take(&mut self.watched.changes.lock().unwrap())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHED.lock().unwrap().retain(|watched| !Arc::ptr_eq(watched, &self.watched));
    }
}
