use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::flags::InputFlags;
use super::network::NetworkFlags;
use crate::app::headless::read_input;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;

#[derive(clap::Args)]
#[command(mut_arg("layer", |layer| layer.help("Compare only up to this layer")))]
pub(super) struct Args {
    /// A folder with a .npy or .bin for each layer, named after it
    dumps: PathBuf,
    /// What the other engine was given: a picture, a tensor, sample:NAME or a scene
    #[arg(long)]
    input: OsString,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    network_flags: NetworkFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let mut file = args.input_flags.open(&args.input)?;
    args.network_flags.apply(&mut file.scene)?;
    file.scene.network.as_ref().context("--net must name the model")?;
    let input = read_input(&mut file, &super::tell)?;
    let network = file.scene.lower(input.shape())?.network;
    let last = args.network_flags.layer(&network)?;
    let mut engine = Engine::new(Gpu::open()?, RunMode::Once);
    let comparison =
        network.compare(&mut engine, input, (&args.dumps, last), &Progress::default())?;

    anyhow::ensure!(!comparison.findings.is_empty(), "--layer: there is no dump up to that layer");

    network.stop().iter().for_each(|stop| eprintln!("{stop}"));
    comparison.strays.iter().for_each(|stray| eprintln!("not compared: {stray}"));
    let (mut out, name) = (std::io::stdout(), |layer: usize| &network.layers[layer].name);
    for finding in &comparison.findings {
        let verdict = if finding.differs { "DIFFERS" } else { "matches" };
        writeln!(out, "{verdict} {}: {}", name(finding.layer), finding.gap)?;
    }
    let first = comparison.first_difference();
    match first {
        Some(finding) => writeln!(out, "The first layer that differs is {}.", name(finding.layer))?,
        None => writeln!(out, "All {} layers match.", comparison.findings.len())?,
    }
    Ok(super::verdict(first.is_none()))
}
