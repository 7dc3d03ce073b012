//! The command line. Exit status: 0 done or matching, 1 compared and different, 2 refused.

mod bar;
mod bench;
mod check;
mod chosen_maps;
mod compare;
mod contest;
mod convert;
mod devices;
mod diagnose;
mod examples;
mod explain;
mod flags;
mod layers;
mod lesson;
mod logging;
mod network;
mod run;
mod shell;
mod synthesize;
mod top;
mod trace;
mod window;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::compute::kernel::{Kernel, Sweep};

#[derive(Parser)]
#[command(version, about, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    window: window::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a layer or a scene, and write the result
    Run(Box<run::Args>),
    /// List a network's layers, by the names that --layer takes
    Layers(layers::Args),
    /// Show what drove a class or a map: gradients, Grad-CAM and other heat maps
    Explain(Box<explain::Args>),
    /// Find the pictures of a folder or a video that each map answers most strongly
    Top(Box<top::Args>),
    /// Draw what each map looks for, by gradient ascent on the input
    Synthesize(Box<synthesize::Args>),
    /// Write any picture, tensor or typed matrix as a float32 .npy
    Convert(convert::Args),
    /// Find the layout of a kernel's output, compare it with the reference, and name the bug
    Diagnose(Box<diagnose::Args>),
    /// Write a copy of a classic kernel, to start your own from
    NewKernel(check::NewArgs),
    /// Run a kernel on many awkward layers, and shrink any failure to the smallest
    Check(check::Args),
    /// Follow the invocation that writes one output, line by line
    Trace(Box<trace::Args>),
    /// The child process in which `check` and the window try a kernel
    #[command(name = crate::debug::check::CHILD_COMMAND, hide = true)]
    TryKernel { kernel: Kernel, swept: Vec<Sweep> },
    /// Compare another engine's per-layer dumps with a network's own values
    Compare(compare::Args),
    /// Export a lesson as GIF, MP4 or PDF, or a step of one as PNG or SVG; or list the lessons
    Lesson(Box<lesson::Args>),
    /// Time layers or frames on the GPU, and check the timed results
    Bench(Box<bench::Args>),
    /// List the GPUs; WGPU_ADAPTER_NAME picks one by part of its name
    Devices,
    /// Print the script that completes convscope's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages, for a package
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

fn command() -> clap::Command {
    examples::added_to(Cli::command())
}

pub fn main() -> ExitCode {
    logging::start();
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        None => window::run(cli.window),
        Some(Command::Run(args)) => run::run(*args),
        Some(Command::Layers(args)) => layers::run(args),
        Some(Command::Explain(args)) => explain::run(*args),
        Some(Command::Top(args)) => top::run(*args),
        Some(Command::Synthesize(args)) => synthesize::run(*args),
        Some(Command::Convert(args)) => convert::run(args),
        Some(Command::Diagnose(args)) => diagnose::run(*args),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Trace(args)) => trace::run(*args),
        Some(Command::NewKernel(args)) => check::new_kernel(args),
        Some(Command::TryKernel { kernel, swept }) => check::serve(&kernel, &swept),
        Some(Command::Compare(args)) => compare::run(args),
        Some(Command::Lesson(args)) => lesson::run(*args),
        Some(Command::Bench(args)) => bench::run(*args),
        Some(Command::Devices) => devices::run(),
        Some(Command::Completions { shell }) => shell::completions(shell),
        Some(Command::ManPages { folder }) => shell::man_pages(&folder),
    };
    match &result {
        Ok(_) => log::info!("finished"),
        Err(error) => log::error!("{error:#}"),
    }
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

/// Notes go to standard error, so that standard output holds only the answer.
fn tell(note: String) {
    eprintln!("{note}");
}

/// A long list is often cut short by `head`, which is no failure.
fn print_lines(lines: &[String]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match lines.iter().try_for_each(|line| writeln!(out, "{line}")) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn verdict(matching: bool) -> ExitCode {
    ExitCode::from(u8::from(!matching))
}

/// Parses one of an enum's names, and lists them in `--help`.
fn choices<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}
