use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{choices, verdict};
use crate::app::headless::read_input;
use crate::base::progress::Progress;
use crate::compute::kernel::{Kernel, Sweep};
use crate::debug::check::{self, Case, Options, Report};
use crate::draw::export;
use crate::math::tensor::Precision;
use crate::model::scene::{EXTENSION, Scene, SceneFile, Shapes};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The path of your kernel's description, a built-in kernel's name, or a scene, whose own
    /// layers are tried first
    #[arg(value_name = "KERNEL|SCENE")]
    target: String,
    /// How many layers to try
    #[arg(long, default_value_t = Options::default().cases as u16)]
    cases: u16,
    /// Another seed gives other layers
    #[arg(long, default_value_t = Options::default().seed)]
    seed: u64,
    /// The seconds after which a layer counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().time_limit.as_secs())]
    time_limit: u64,
    /// Where to save the smallest failure; its input goes beside it [default: KERNEL-failure.convscope]
    #[arg(short, long, value_name = "SCENE")]
    output: Option<PathBuf>,
    /// Print a line of JSON for each kernel
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct NewArgs {
    /// packed-conv, depthwise, implicit-gemm, implicit-gemm-local, im2col-tiled or im2col-rows
    original: Kernel,
    /// The description to write; the shaders go beside it
    #[arg(short, long, value_name = "OUT.toml")]
    output: PathBuf,
    #[arg(long, value_parser = choices::<Precision>(), default_value_t)]
    precision: Precision,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    if let Some(path) = args.output.as_ref().filter(|path| !SceneFile::is_at(path)) {
        bail!("-o {}: a scene's name ends in .{EXTENSION}", path.display());
    }
    let time_limit = Duration::from_secs(args.time_limit);
    let options = Options { cases: args.cases.into(), seed: args.seed, time_limit };
    let program = std::env::current_exe()?;
    let progress = Progress::watched(|status| {
        show_line(&status.stage);
        true
    });
    for (kernel, own) in subjects(&args.target)? {
        let report = check::check(&program, &kernel, own.as_ref(), options, &progress);
        show_line("");
        let report = report?;
        let saved = save(&report, &args);
        if args.json {
            println!("{}", as_json(&report, saved.as_ref().ok().and_then(Option::as_deref)));
        } else {
            println!("{report}");
        }
        match saved {
            Ok(Some(path)) if !args.json => println!("\nTo see it: convscope {}", path.display()),
            Ok(_) => {}
            Err(error) => eprintln!("the failure was not saved: {error:#}"),
        }
        if report.failure.is_some() {
            return Ok(verdict(false));
        }
    }
    Ok(verdict(true))
}

/// The kernels that `target` stands for, each with its layer if it is a scene's.
fn subjects(target: &str) -> Result<Vec<(Kernel, Option<Case>)>> {
    if !SceneFile::is_at(target.as_ref()) {
        return Ok(vec![(target.parse()?, None)]);
    }
    let mut file = SceneFile::read(target.as_ref())?;
    read_kernels(&mut file.scene)?;
    let input = read_input(&mut file, &super::tell)?.shape();
    let graph = file.scene.lower(input)?;
    let shapes = Shapes::of(graph.complete().with_context(|| target.to_owned())?);
    let cases = Case::of_scene(&file.scene, &shapes).into_iter();
    let cases: Vec<_> = cases.map(|(kernel, case)| (kernel, Some(case))).collect();
    ensure!(!cases.is_empty(), "{target}: the scene has no layer to check");
    Ok(cases)
}

/// Reads the users' kernels of the layers that run.
pub(super) fn read_kernels(scene: &mut Scene) -> Result<()> {
    let running: Vec<_> = scene.kernels().cloned().collect();
    for kernel in scene.kernels_mut().filter(|kernel| running.contains(kernel)) {
        if let Some(path) = kernel.path() {
            *kernel = Kernel::read(path)?;
        }
    }
    Ok(())
}

fn save(report: &Report, args: &Args) -> Result<Option<PathBuf>> {
    let Some(failure) = &report.failure else { return Ok(None) };
    let name = report.kernel.to_string().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let path = args.output.clone().unwrap_or(format!("{name}-failure.{EXTENSION}").into());
    // The scene that is being checked is the user's to keep.
    if crate::base::files::is_same(&path, args.target.as_ref()) {
        return Ok(None);
    }
    failure.save(&report.kernel, &path).with_context(|| export::cannot_write(&path))?;
    Ok(Some(path))
}

fn as_json(report: &Report, scene: Option<&Path>) -> serde_json::Value {
    let failure = report.failure.as_ref().map(|failure| {
        json!({
            "found": failure.found.to_string(),
            "smallest": failure.smallest.to_string(),
            "symptoms": failure.symptoms,
            "fault": failure.named.as_ref().map(|named| named.fault),
            "probe": failure.probe,
            "scene": scene.map(|path| path.display().to_string()),
        })
    });
    json!({
        "kernel": report.kernel.to_string(),
        "verdict": if failure.is_some() { "fail" } else { "pass" },
        "passed": report.passed,
        "skipped": report.skipped,
        "tested": report.tested,
        "printed": report.printed().map_or(&[][..], |(_, lines)| lines),
        "failure": failure,
    })
}

fn show_line(text: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("{text:<40}\r");
    }
}

pub(super) fn new_kernel(args: NewArgs) -> Result<ExitCode> {
    println!("{}", args.original.write_copy(&args.output, args.precision)?.display());
    Ok(ExitCode::SUCCESS)
}

pub(super) fn serve(kernel: &Kernel, swept: &[Sweep]) -> Result<ExitCode> {
    check::serve(kernel.variants(swept)?.remove(0))?;
    Ok(ExitCode::SUCCESS)
}
