use std::ffi::OsStr;

use anyhow::{Result, ensure};

use super::pair;
use crate::cli::choices;
use crate::model::scene::{Scene, SceneFile};
use crate::source::{self, Axes, Source};

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputFlags {
    /// What an array's axes mean [default: channels first, unless its shape, the weights, the
    /// model or the dump say otherwise]
    #[arg(long, value_parser = choices::<Axes>())]
    axes: Option<Axes>,
    /// Scale the input to this size
    #[arg(long, value_name = "H,W", value_parser = pair, allow_negative_numbers = true)]
    resize: Option<[usize; 2]>,
}

impl InputFlags {
    /// Where there is no input, and noise stands in for it.
    pub(crate) fn size_of_noise(self) -> Result<Option<[usize; 2]>> {
        ensure!(self.axes.is_none(), "--axes needs an input");
        Ok(self.resize)
    }

    /// A saved scene, or a scene of the source that `input` names, with these flags on top.
    pub(crate) fn open(self, input: &OsStr) -> Result<SceneFile> {
        self.apply(match SceneFile::is_at(input.as_ref()) {
            true => SceneFile::read(input.as_ref())?,
            false => {
                SceneFile { scene: Scene::of(Source::try_from(input)?), view: Default::default() }
            }
        })
    }

    pub(crate) fn apply(self, mut file: SceneFile) -> Result<SceneFile> {
        if let Some(axes) = self.axes {
            // A folder may hold arrays, and a missing file has a refusal of its own.
            let source = &file.scene.source;
            let is_unknown =
                matches!(source, Source::File(path) if !source::file_of(path).is_file());
            ensure!(
                is_unknown || source.is_tensor(),
                "--axes {axes}: {} is not an array",
                source.title()
            );
        }
        file.scene.axes = self.axes.or(file.scene.axes);
        file.scene.resize = self.resize.or(file.scene.resize);
        Ok(file)
    }
}
