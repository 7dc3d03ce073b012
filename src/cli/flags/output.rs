use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::base::files;
use crate::draw::export;
use crate::model::scene::SceneFile;
use crate::source;

/// Refuses, before any work is done, a place that cannot be written, or that is read by the scene
/// or is one of the `other` inputs.
pub(crate) fn check_output<'a>(
    output: &Path,
    file: &SceneFile,
    mut other: impl Iterator<Item = &'a OsStr>,
) -> Result<()> {
    let is_output = |input: &OsStr| files::is_same(source::file_of(input.as_ref()), output);
    ensure!(
        !file.reads(output) && !other.any(is_output),
        "-o {}: that would overwrite an input",
        output.display()
    );
    files::PendingFile::new(output).map(drop).with_context(|| export::cannot_write(output))
}
