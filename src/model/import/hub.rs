//! Downloads models from Hugging Face into a cache, where only whole ones count.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::tls::{RootCerts, TlsConfig};

use super::timm::{self, CONFIG, Config, WEIGHTS};
use super::{Cause, MAX_BYTES};
use crate::base::progress::{Cancelled, Progress};

/// A server that says nothing for this long is given up on.
const SILENCE: Duration = Duration::from_secs(60);
/// How often a waiting download asks whether to go on.
const PULSE: Duration = Duration::from_millis(100);
const MAX_CONFIG_BYTES: u64 = 1 << 26;
/// How the folder of a download that is under way begins. No owner's name does.
const PART: &str = ".part";
const ABANDONED: Duration = Duration::from_hours(24);

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("'{0}' is not a model's name: expected hf:OWNER/NAME")]
    Name(String),
    #[error("the server has no public model of that name with a {file} (status {status})")]
    Missing { file: &'static str, status: u16 },
    #[error(
        "the server is turning away frequent requests (status 429): try again in a few minutes"
    )]
    RateLimited,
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

/// `OWNER/NAME`, safe to put in a path or an address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Repository(String);

pub struct Hub {
    /// `None` where the user has forbidden downloads.
    pub endpoint: Option<String>,
    pub cache: PathBuf,
}

enum Arrival {
    Length(Option<u64>),
    Bytes(Vec<u8>),
    End,
}

impl Repository {
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }
}

impl TryFrom<String> for Repository {
    type Error = DownloadError;

    fn try_from(text: String) -> Result<Self, DownloadError> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && !word.ends_with(['.', '-'])
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_valid = text.split_once('/').is_some_and(|(a, b)| is_word(a) && is_word(b));
        if is_valid { Ok(Self(text)) } else { Err(DownloadError::Name(text)) }
    }
}

impl std::fmt::Display for Repository {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Hub {
    /// `HF_ENDPOINT` and `HF_HUB_OFFLINE` mean what they do to Hugging Face's own client.
    pub fn for_user() -> Self {
        let offline = std::env::var("HF_HUB_OFFLINE").unwrap_or_default().to_uppercase();
        let endpoint = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        Self {
            endpoint: (!["1", "ON", "YES", "TRUE"].contains(&&*offline)).then_some(endpoint),
            cache: crate::base::cache::folder().join("models"),
        }
    }

    pub fn cached(&self, repository: &Repository) -> Option<PathBuf> {
        let folder = self.cache.join(&repository.0);
        [CONFIG, WEIGHTS].iter().all(|file| folder.join(file).is_file()).then_some(folder)
    }

    /// Downloads the model unless it is cached. It enters the cache only once it has been read.
    pub fn fetch(&self, repository: &Repository, progress: &Progress) -> Result<(), DownloadError> {
        if self.cached(repository).is_some() {
            return Ok(());
        }
        let mut config = Vec::new();
        // The configuration is too small to count towards what is done.
        let unreported = Progress::watched(|_| progress.check().is_ok());
        self.download(repository, CONFIG, MAX_CONFIG_BYTES, &mut config, &unreported)?;
        Config::parse(&config)?;

        let (folder, unwritable) = (self.cache.join(&repository.0), |cause| self.unwritable(cause));
        std::fs::create_dir_all(&self.cache).map_err(unwritable)?;
        self.remove_abandoned();
        let pending = tempfile::Builder::new().prefix(PART).tempdir_in(&self.cache);
        let pending = pending.map_err(unwritable)?;
        std::fs::write(pending.path().join(CONFIG), config).map_err(unwritable)?;
        let mut weights =
            std::fs::File::create(pending.path().join(WEIGHTS)).map_err(unwritable)?;
        self.download(repository, WEIGHTS, MAX_BYTES, &mut weights, progress)?;
        weights.sync_all().map_err(unwritable)?;
        drop(weights);
        timm::read(pending.path())?;

        std::fs::create_dir_all(&folder).map_err(unwritable)?;
        let keep = |file| std::fs::rename(pending.path().join(file), folder.join(file));
        keep(WEIGHTS).and_then(|()| keep(CONFIG)).map_err(unwritable)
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
        repository: &Repository,
        file: &'static str,
        limit: u64,
        out: &mut dyn Write,
        progress: &Progress,
    ) -> Result<(), DownloadError> {
        let endpoint = self.endpoint.as_ref().ok_or(DownloadError::Offline)?;
        let url = format!("{}/{repository}/resolve/main/{file}", endpoint.trim_end_matches('/'));
        let (sender, arrivals) = mpsc::sync_channel(16);
        std::thread::spawn(move || {
            let result = receive(&url, file, |arrival| sender.send(Ok(arrival)).is_ok());
            // Nobody listens once the download has been cancelled.
            let _ = sender.send(result.map(|()| Arrival::End));
        });
        let (mut done, mut total) = (0, None);
        loop {
            match arrivals.recv_timeout(PULSE) {
                Ok(arrival) => match arrival? {
                    Arrival::Length(length) => total = length,
                    Arrival::Bytes(bytes) => {
                        out.write_all(&bytes).map_err(|cause| self.unwritable(cause))?;
                        done += bytes.len() as u64;
                    }
                    Arrival::End => return Ok(()),
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(lost) => return Err(DownloadError::CutOff(io::Error::other(lost))),
            }
            if done.max(total.unwrap_or(0)) > limit {
                return Err(Cause::TooLarge.into());
            }
            match total.filter(|&total| total > 0) {
                Some(total) => progress.report_stage(
                    format_args!("{} MB", total / 1_000_000),
                    done as f32 / total as f32,
                )?,
                None => progress.check()?,
            }
        }
    }
}

/// Goes on for as long as `hand_over` finds someone listening.
fn receive(
    url: &str,
    file: &'static str,
    hand_over: impl Fn(Arrival) -> bool,
) -> Result<(), DownloadError> {
    #[expect(deprecated, reason = "the provider with post-quantum keys takes minutes to build")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE))
        .user_agent("convscope");
    let response = config.build().new_agent().get(url).call().map_err(|error| match error {
        ureq::Error::StatusCode(status @ (401 | 403 | 404)) => {
            DownloadError::Missing { file, status }
        }
        ureq::Error::StatusCode(429) => DownloadError::RateLimited,
        error => error.into(),
    })?;
    let mut arrival = Arrival::Length(response.body().content_length());
    let mut body = response.into_body().into_reader();
    while hand_over(arrival) {
        let mut bytes = vec![0; 1 << 16];
        match body.read(&mut bytes).map_err(DownloadError::CutOff)? {
            0 => break,
            len => bytes.truncate(len),
        }
        arrival = Arrival::Bytes(bytes);
    }
    Ok(())
}
