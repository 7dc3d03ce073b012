use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::scene::Scene;
use crate::source::Source;

/// Refuses, before any work is done, a place that cannot be written, or that is the scene's
/// source or one of the `other` inputs.
pub fn check_output<'a>(
    output: &Path,
    scene: &Scene,
    mut other: impl Iterator<Item = &'a OsStr>,
) -> Result<()> {
    let place = output.canonicalize().ok();
    let is_output = |input: &Path| place.is_some() && input.canonicalize().ok() == place;
    let is_source = matches!(&scene.source, Source::File(path) if is_output(path));
    ensure!(
        !is_source && !other.any(|input| is_output(input.as_ref())),
        "-o {}: that would overwrite an input",
        output.display()
    );
    crate::files::Draft::new(output).map(drop).with_context(|| crate::export::cannot_write(output))
}
