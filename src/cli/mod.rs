//! The command line. Exit status: 0 done or matching, 1 compared and different, 2 refused.

mod bench;
mod devices;

use std::process::ExitCode;
use std::str::FromStr;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};

#[derive(Parser)]
#[command(version, about, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Time layers on the GPU, and check the timed results
    Bench(bench::Args),
    /// List the GPUs; WGPU_ADAPTER_NAME picks one by part of its name
    Devices,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Bench(args) => bench::run(args),
        Command::Devices => devices::run(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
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
