use std::ffi::OsStr;

use anyhow::Result;

use super::pair;
use crate::cli::choices;
use crate::scene::{Scene, SceneFile};
use crate::source::{Axes, Reading, Source};
use crate::tensor::Frame;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// What an array's axes mean [default: channels first, unless it is clearly a picture]
    #[arg(long, value_parser = choices::<Axes>())]
    axes: Option<Axes>,
    /// Scale the input to this size
    #[arg(long, value_name = "H,W", value_parser = pair, allow_negative_numbers = true)]
    resize: Option<[usize; 2]>,
}

impl InputFlags {
    /// A saved scene, or a scene of the source that `input` names, with these flags on top.
    pub fn open(self, input: &OsStr) -> Result<SceneFile> {
        let mut file = match SceneFile::is_at(input.as_ref()) {
            true => SceneFile::read(input.as_ref())?,
            false => {
                SceneFile { scene: Scene::of(Source::try_from(input)?), view: Default::default() }
            }
        };
        file.scene.axes = self.axes.or(file.scene.axes);
        file.scene.resize = self.resize.or(file.scene.resize);
        Ok(file)
    }
}

/// The scene's input at full size. Any choice made in reading it is told on standard error.
pub fn read_input(file: &SceneFile) -> Result<Frame> {
    let Reading { frame, note } =
        file.scene.source.frame(file.scene.feed_options(), file.view.frame)?;
    note.iter().for_each(|note| eprintln!("{}: {note}", file.scene.source.title()));
    Ok(frame)
}
