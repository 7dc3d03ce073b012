use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::flags::{InputFlags, read_input};
use crate::{export, files};

#[derive(clap::Args)]
pub struct Args {
    /// A picture, tensor, typed matrix or video; sample:NAME for a bundled photo
    input: OsString,
    /// The .npy to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    input_flags: InputFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        files::extension(&args.output) == "npy",
        "-o {}: the output must be a .npy",
        args.output.display()
    );
    let tensor = read_input(&args.input_flags.open(&args.input)?)?;
    export::tensor(&args.output, &tensor)?;
    Ok(ExitCode::SUCCESS)
}
