//! Downloads models from Hugging Face into a cache, where only whole ones count.

mod repository;
mod transfer;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use repository::Repository;
use transfer::{Arrival, Transfer};

use super::timm::{self, CONFIG, Config, PICKLED_WEIGHTS, WEIGHTS};
use super::{Cause, MAX_BYTES};
use crate::base::progress::{Cancelled, Progress};

/// How often a waiting download asks whether to go on.
const PULSE: Duration = Duration::from_millis(100);
const MAX_CONFIG_BYTES: u64 = 1 << 26;
/// How the folder of a download that is under way begins. No owner's name does.
const PART: &str = ".part";
const ABANDONED: Duration = Duration::from_hours(24);

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("'{0}' is not a model's name: expected hf:OWNER/NAME or hf:OWNER/NAME@REVISION")]
    Name(String),
    #[error("the server has no {0} for that name and revision (status 404)")]
    Missing(&'static str),
    #[error(
        "the server has no config.json for that name and revision (status 404). If the model is \
         there as ONNX, get it with `{0}`, and open the file"
    )]
    NoConfig(String),
    #[error(
        "the server has no public model of that name (status {0}): for a private or gated one, \
         set HF_TOKEN or run `hf auth login`"
    )]
    NotPublic(u16),
    #[error(
        "the server has no model of that name that your token may read (status {0}): check the \
         name, HF_TOKEN or `hf auth login`, and that you have accepted a gated model's terms"
    )]
    TokenRefused(u16),
    #[error("your Hugging Face token has characters that no token has")]
    TokenMalformed,
    #[error("the server is turning requests away (status {status}): try again in a few minutes")]
    Busy { status: u16, wait: Option<Duration> },
    #[error("it has not been downloaded, and HF_HUB_OFFLINE forbids that")]
    Offline,
    #[error("the download failed: {0}")]
    Network(#[from] ureq::Error),
    #[error("the download was cut off, and nothing of it is kept: {0}")]
    CutOff(io::Error),
    #[error("cannot write to {}: {cause}", folder.display())]
    Cache { folder: PathBuf, cause: io::Error },
    #[error(transparent)]
    Model(#[from] Cause),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

pub struct Hub {
    /// `None` where the user has forbidden downloads.
    pub endpoint: Option<String>,
    /// Sent to the endpoint, and nowhere else.
    pub token: Option<String>,
    /// After a failure that may pass. Later waits are up to eight times as long.
    pub first_wait: Duration,
    pub cache: PathBuf,
}

impl Hub {
    /// The variables mean what they do to Hugging Face's own client.
    pub fn for_user() -> Self {
        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        Self {
            endpoint: (!is_on("HF_HUB_OFFLINE")).then_some(endpoint),
            token: (!is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")).then(users_token).flatten(),
            first_wait: Duration::from_secs(1),
            cache: crate::base::cache::folder().join("models"),
        }
    }

    pub fn cached(&self, repository: &Repository) -> Option<PathBuf> {
        let folder = self.cache.join(repository.folder());
        (folder.join(CONFIG).is_file() && timm::weights_in(&folder).is_file()).then_some(folder)
    }

    /// Downloads the model unless it is cached. It enters the cache only once it has been read.
    pub fn fetch(&self, repository: &Repository, progress: &Progress) -> Result<(), DownloadError> {
        if self.cached(repository).is_some() {
            return Ok(());
        }
        let (id, revision) = repository.parts();
        self.download_model(repository, progress).map_err(|error| match error {
            DownloadError::Missing(CONFIG) => DownloadError::NoConfig(format!(
                "hf download {id} --revision {} --include '*.onnx*' --local-dir .",
                revision.unwrap_or("main")
            )),
            DownloadError::Model(cause) => {
                cause.with_export(|library| library.exporting_repository(id, revision)).into()
            }
            error => error,
        })
    }

    fn download_model(
        &self,
        repository: &Repository,
        progress: &Progress,
    ) -> Result<(), DownloadError> {
        let endpoint = self.endpoint.as_ref().ok_or(DownloadError::Offline)?;
        let unwritable = |cause| self.unwritable(cause);
        std::fs::create_dir_all(&self.cache).map_err(unwritable)?;
        self.remove_abandoned();
        let pending = tempfile::Builder::new().prefix(PART).tempdir_in(&self.cache);
        let pending = pending.map_err(unwritable)?;
        let download = |file: &'static str| {
            let url = format!("{}/{}", endpoint.trim_end_matches('/'), repository.path_of(file));
            let (token, first_wait) = (self.token.clone(), self.first_wait);
            let transfer = Transfer { url, file, token, first_wait };
            self.download(transfer, &pending.path().join(file), progress).map(|()| file)
        };

        download(CONFIG)?;
        Config::parse(&super::read_file(&pending.path().join(CONFIG))?)?;
        let weights = match download(WEIGHTS) {
            Err(DownloadError::Missing(_)) => download(PICKLED_WEIGHTS),
            result => result,
        };
        let weights = weights.map_err(|error| match error {
            DownloadError::Missing(_) => DownloadError::Missing(WEIGHTS),
            error => error,
        })?;
        timm::read_beside(&pending.path().join(weights))?;

        let folder = self.cache.join(repository.folder());
        std::fs::create_dir_all(&folder).map_err(unwritable)?;
        let keep = |file| std::fs::rename(pending.path().join(file), folder.join(file));
        keep(weights).and_then(|()| keep(CONFIG)).map_err(unwritable)
    }

    /// Removes what killed downloads have left.
    fn remove_abandoned(&self) {
        let age =
            |entry: &std::fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        for entry in std::fs::read_dir(&self.cache).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(PART)
                && age(&entry) > Some(ABANDONED)
            {
                // It is tried again with the next download.
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }

    fn unwritable(&self, cause: io::Error) -> DownloadError {
        DownloadError::Cache { folder: self.cache.clone(), cause }
    }

    /// The socket has a thread of its own, so that a stalled download can still be cancelled.
    fn download(
        &self,
        transfer: Transfer,
        path: &Path,
        progress: &Progress,
    ) -> Result<(), DownloadError> {
        let is_config = transfer.file == CONFIG;
        let limit = if is_config { MAX_CONFIG_BYTES } else { MAX_BYTES };
        let unwritable = |cause| self.unwritable(cause);
        let mut out = File::create(path).map_err(unwritable)?;
        let (sender, arrivals) = mpsc::sync_channel(16);
        std::thread::spawn(move || {
            let result = transfer.run(|arrival| sender.send(Ok(arrival)).is_ok());
            // Nobody listens once the download has been cancelled.
            let _ = sender.send(result.map(|()| Arrival::End));
        });
        let (mut done, mut total, mut wait) = (0, None, None);
        loop {
            match arrivals.recv_timeout(PULSE) {
                Ok(arrival) => match arrival? {
                    Arrival::Start(length) => {
                        out.set_len(0).and_then(|()| out.rewind()).map_err(unwritable)?;
                        (done, total, wait) = (0, length, None);
                    }
                    Arrival::Bytes(bytes) => {
                        out.write_all(&bytes).map_err(unwritable)?;
                        (done, wait) = (done + bytes.len() as u64, None);
                    }
                    Arrival::Waiting(left) => wait = Some(left),
                    Arrival::End => return out.sync_all().map_err(unwritable),
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(lost) => return Err(DownloadError::CutOff(io::Error::other(lost))),
            }
            if done.max(total.unwrap_or(0)) > limit {
                return Err(Cause::TooLarge.into());
            }
            // The configuration is too small to count towards what is done.
            let total = total.filter(|&total| total > 0 && !is_config);
            let share = total.map_or(0.0, |total| done as f32 / total as f32);
            match (wait, total) {
                (Some(wait), _) => {
                    let seconds = wait.as_secs_f32().ceil();
                    progress.report_stage(format_args!("trying again in {seconds} s"), share)?;
                }
                (None, Some(total)) => {
                    progress.report_stage(format_args!("{} MB", total / 1_000_000), share)?;
                }
                (None, None) => progress.check()?,
            }
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()))
}

/// From the environment, or else from the file that `hf auth login` writes.
fn users_token() -> Option<String> {
    let path = |name| {
        let path = PathBuf::from(variable(name)?);
        let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
        Some(in_home.map(|(rest, home)| home.join(rest)).unwrap_or(path))
    };
    let in_file = || {
        let cache =
            || path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = || path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
        std::fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok()
    };
    let text =
        variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(in_file)?;
    Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty())
}
