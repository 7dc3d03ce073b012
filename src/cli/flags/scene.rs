use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{InputFlags, LayerFlags, check_output};
use crate::cli::network::NetworkFlags;
use crate::model::scene::SceneFile;

/// All that makes a scene of an input: how it is read, a hand-built layer, and a model.
#[derive(clap::Args)]
pub(in crate::cli) struct SceneFlags {
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    pub layer_flags: LayerFlags,
    #[command(flatten)]
    pub network_flags: NetworkFlags,
}

impl SceneFlags {
    /// The scene of `input` with its model. The layer flags wait until the input has been read.
    pub(in crate::cli) fn open(&self, input: &OsStr, output: Option<&Path>) -> Result<SceneFile> {
        let mut file = self.input_flags.open(input)?;
        self.network_flags.apply(&mut file.scene)?;
        if let Some(output) = output {
            check_output(output, &file, self.layer_flags.options().files())?;
        }
        Ok(file)
    }

    pub(in crate::cli) fn refuse_a_kernel(&self) -> Result<()> {
        let is_auto = self.layer_flags.options().kernel.is_none_or(|kernel| kernel.is_auto());
        ensure!(is_auto, "--kernel: this command runs on the built-in kernels");
        Ok(())
    }
}
