use std::ffi::OsString;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::flags::{InputFlags, LayerFlags, element};
use super::tell;
use crate::app::headless::TracedLayer;
use crate::compute::kernel::Kernel;
use crate::math::tensor::Index;
use crate::model::scene::SceneFile;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The path of your kernel's description, a built-in kernel's name, or a scene. Of a scene, the
    /// last layer that has a kernel of its own is traced, or else the last layer
    #[arg(value_name = "KERNEL|SCENE")]
    target: OsString,
    /// The output whose invocation to follow
    #[arg(long, value_name = "N,C,Y,X", value_parser = element, required_unless_present = "memory")]
    at: Option<Index>,
    /// In place of one invocation, show how each line uses memory: coalescing and bank conflicts
    #[arg(long, conflicts_with = "at")]
    memory: bool,
    /// A picture or tensor for a kernel to run on [default: noise, 16 by 16 unless --resize says]
    #[arg(long)]
    input: Option<OsString>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let layer = layer(&args)?;
    let Some(at) = args.at else {
        print(&layer.memory_use()?, args.json)?;
        return Ok(ExitCode::SUCCESS);
    };
    let trace = layer.trace(at)?;
    print(&trace, args.json)?;
    Ok(super::verdict(trace.is_sound()))
}

fn print(report: &(impl Serialize + Display), as_json: bool) -> Result<()> {
    let text = if as_json { serde_json::to_string(report)? } else { report.to_string() };
    Ok(super::print_lines(&[text])?)
}

fn layer(args: &Args) -> Result<TracedLayer> {
    let mut options = args.layer_flags.options();
    let source = if SceneFile::is_at(args.target.as_ref()) {
        ensure!(args.input.is_none(), "a scene has its own input: --input is for a kernel");
        &args.target
    } else {
        ensure!(options.kernel.is_none(), "the kernel is named already: --kernel is for a scene");
        let kernel: Kernel = args.target.to_string_lossy().parse()?;
        options.kernel = Some(kernel.clone());
        let Some(input) = &args.input else {
            let images = args.at.unwrap_or_default().n + 1;
            let case = options.on_noise(args.input_flags.size_of_noise()?, images, &tell)?;
            eprintln!("on noise: {case}");
            return TracedLayer::of_case(kernel, &case);
        };
        input
    };
    let mut file = args.input_flags.open(source)?;
    let input = options.load(&mut file, source, &tell)?;
    super::check::read_kernels(&mut file.scene)?;
    TracedLayer::of_scene(&file.scene, input, &tell)
}
