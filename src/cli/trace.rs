use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::flags::{InputFlags, LayerFlags, element};
use super::tell;
use crate::app::headless::{trace_case, trace_scene};
use crate::compute::kernel::Kernel;
use crate::debug::trace::InvocationTrace;
use crate::math::tensor::Index;
use crate::model::scene::SceneFile;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The path of your kernel's description, a built-in kernel's name, or a scene. Of a scene, the
    /// last layer that has a kernel of its own is traced, or else the last layer
    #[arg(value_name = "KERNEL|SCENE")]
    target: OsString,
    /// The output whose invocation to follow
    #[arg(long, value_name = "N,C,Y,X", value_parser = element)]
    at: Index,
    /// A picture or tensor for a kernel to run on [default: noise, 16 by 16 unless --resize says]
    #[arg(long)]
    input: Option<OsString>,
    /// Print the trace as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let trace = record(&args)?;
    let text = if args.json { serde_json::to_string(&trace)? } else { trace.to_string() };
    // A trace is long, and is often piped into `head`.
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(super::verdict(trace.is_right)),
    }
}

fn record(args: &Args) -> Result<InvocationTrace> {
    let mut options = args.layer_flags.options();
    let source = if SceneFile::is_at(args.target.as_ref()) {
        ensure!(args.input.is_none(), "a scene has its own input: --input is for a kernel");
        &args.target
    } else {
        ensure!(options.kernel.is_none(), "the kernel is named already: --kernel is for a scene");
        let kernel: Kernel = args.target.to_string_lossy().parse()?;
        options.kernel = Some(kernel.clone());
        let Some(input) = &args.input else {
            let case = options.on_noise(args.input_flags.size_of_noise()?, args.at.n + 1, &tell)?;
            eprintln!("on noise: {case}");
            return trace_case(kernel, &case, args.at);
        };
        input
    };
    let mut file = args.input_flags.open(source)?;
    let input = options.load(&mut file, source, &tell)?;
    super::check::read_kernels(&mut file.scene)?;
    trace_scene(&file.scene, input, args.at, &tell)
}
