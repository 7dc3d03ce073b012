//! eframe cannot replace a device that has been lost, so the program starts again in its place.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

/// The hidden flag of the program that takes over.
pub const AFTER_LOSS: &str = "after-gpu-loss";

/// The new program picks up the draft that the session left.
pub fn restart(program: &Path) -> Result<()> {
    let mut command = Command::new(program);
    command.arg(format!("--{AFTER_LOSS}"));
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command).into());
    #[cfg(not(unix))]
    Ok(command.spawn().map(drop)?)
}
