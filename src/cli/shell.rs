//! What a shell needs to know of the program: completions and manual pages.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use crate::draw::export::cannot_write;

pub(super) fn completions(shell: Shell) -> Result<ExitCode> {
    // The generators would offer hidden subcommands and flags too.
    let whole = super::command();
    let mut shown = Command::new("convscope")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments().filter(|arg| !arg.is_hide_set()))
        .subcommands(whole.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, whole.get_name(), &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn man_pages(folder: &Path) -> Result<ExitCode> {
    clap_mangen::generate_to(super::command(), folder).with_context(|| cannot_write(folder))?;
    Ok(ExitCode::SUCCESS)
}
