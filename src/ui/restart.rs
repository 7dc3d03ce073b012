//! After a failure that the window cannot outlive, the program starts again in its own place.
//! eframe cannot replace a device that has been lost, and after a panic no state is to be trusted.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Launch;
use crate::app::session::Drafts;
use crate::compute::gpu::GpuError;

/// The hidden flag of the program that takes over.
pub const AFTER_FAILURE: &str = "after-failure";
/// A second failure within this time is blamed on the scene.
const RELAPSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Failure {
    GpuLost,
    Panic,
}

pub struct Restart {
    program: PathBuf,
    data_folder: PathBuf,
    /// When this run took over from one that failed.
    took_over: Option<Instant>,
}

impl Failure {
    pub fn cause(self) -> String {
        match self {
            Self::GpuLost => GpuError::Lost.to_string(),
            Self::Panic => "a bug stopped the program".into(),
        }
    }
}

impl Restart {
    pub fn new(launch: &Launch) -> Self {
        Self {
            program: launch.start.program.clone(),
            data_folder: launch.start.data_folder.clone(),
            took_over: launch.after.map(|_| Instant::now()),
        }
    }

    /// The new program picks up the draft that the session left.
    pub fn after(self, failure: Failure) -> Result<()> {
        if self.took_over.is_some_and(|time| time.elapsed() < RELAPSE) {
            Drafts::within(&self.data_folder).settle();
            bail!(
                "once again, {}. The next launch starts afresh, and File ▸ Recover unsaved edits has the scene",
                failure.cause()
            );
        }
        let mut command = Command::new(self.program);
        command.arg(format!("--{AFTER_FAILURE}={failure}"));
        #[cfg(unix)]
        return Err(std::os::unix::process::CommandExt::exec(&mut command).into());
        #[cfg(not(unix))]
        Ok(command.spawn().map(drop)?)
    }
}
