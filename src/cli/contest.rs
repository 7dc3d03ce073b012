//! `bench` for a user's kernel, for its variants, and for a layer that flags describe.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde_json::json;

use super::flags::{LayerFlags, positive, shape};
use crate::app::bench::{Contest, Entry, LayerChoice, Measurement, Workload};
use crate::app::headless::LayerOptions;
use crate::base::progress::Progress;
use crate::compute::gpu::Gpu;
use crate::compute::kernel::{Kernel, Sweep};
use crate::debug::check::Case;
use crate::draw::display::number;
use crate::math::tensor::Shape;

#[derive(Args)]
pub(super) struct ContestFlags {
    /// Time your kernel with each value of a variable, constant or macro, or with each
    /// `workgroup=8x8,16x4` (`workgroup:2=` is for the second pass alone); repeat the flag for every combination
    #[arg(long, value_name = "NAME=V,V,V")]
    sweep: Vec<Sweep>,
    /// The input of the one layer to time, which is noise [default: 1,64,56,56]
    #[arg(long, value_name = "N,C,H,W", value_parser = shape, conflicts_with = "workloads")]
    #[arg(help_heading = "Layer")]
    shape: Option<Shape>,
    /// That layer's filters [default: as many as the input has channels]
    #[arg(long, value_parser = positive, conflicts_with = "workloads", help_heading = "Layer")]
    maps: Option<usize>,
    #[command(flatten)]
    shared: SharedFlags,
}

/// The layer flags but for `--kernel` and `--precision`, which `bench` has in forms of its own.
struct SharedFlags(LayerOptions);

/// What `bench`'s own flags say.
pub(super) struct Request<'a> {
    pub kernels: &'a [Kernel],
    pub workloads: &'a [Workload],
    /// Whether they are the user's, and not the typical ones.
    pub are_given: bool,
    pub json: bool,
}

impl ContestFlags {
    pub(super) fn are_given(&self) -> bool {
        !self.sweep.is_empty() || self.choice().is_of_one_layer()
    }

    fn choice(&self) -> LayerChoice<'_> {
        LayerChoice {
            options: &self.shared.0,
            shape: self.shape,
            maps: self.maps,
            tell: &super::tell,
        }
    }

    pub(super) fn run(&self, request: &Request) -> Result<ExitCode> {
        let own: Vec<_> = request.kernels.iter().filter(|kernel| kernel.path().is_some()).collect();
        ensure!(
            self.sweep.is_empty() || !own.is_empty(),
            "--sweep needs a kernel of your own: `convscope new-kernel` copies a built-in one"
        );
        let variants = request.kernels.iter().map(|kernel| kernel.variants(&self.sweep));
        let variants = variants.collect::<Result<Vec<_>, _>>().context("--sweep")?.concat();
        let gpu = Gpu::open()?;
        let layers = self.choice().layers(request.workloads, request.are_given, &own)?;
        eprintln!("timing on {}", gpu.info.name);

        let mut all = Vec::new();
        for (name, case) in layers {
            let which = || format!("the workload '{name}'");
            let contest = Contest::new(std::env::current_exe()?, gpu.clone(), case.clone());
            let (mut contest, first) = (contest.with_context(which)?, all.len());
            if !request.json {
                println!("{name}: {case}");
            }
            for kernel in &variants {
                let entry = contest.enter(kernel, &Progress::default()).with_context(which)?;
                match request.json {
                    true => println!("{}", as_json(&name, &case, &entry)),
                    false => println!("{}", as_text(&contest, &entry)),
                }
                all.push(entry);
            }
            let is_choice = !request.json && !self.sweep.is_empty();
            if let Some(fastest) = Entry::fastest(&all[first..]).filter(|_| is_choice) {
                println!("  fastest: {}", label(fastest));
            }
        }
        // A variant may be past a limit, but every kernel that was named must have a time.
        for kernel in request.kernels {
            let is_its = |entry: &&Entry| match kernel.path() {
                None => entry.kernel == *kernel,
                path => entry.kernel.path() == path,
            };
            let entries = || all.iter().filter(is_its);
            let refusal = entries().rev().find_map(|entry| entry.measurement.as_ref().err());
            let why = entries().find_map(|entry| entry.faults.first()).or(refusal);
            ensure!(
                entries().any(|entry| entry.measurement.is_ok()),
                "{kernel} was not timed: {}",
                why.map_or("there is no workload", |why| why)
            );
        }
        Ok(super::verdict(all.iter().all(|entry| entry.faults.is_empty())))
    }
}

fn label(entry: &Entry) -> String {
    format!("{} {}", entry.kernel, entry.settings()).trim_end().into()
}

fn as_text(contest: &Contest, entry: &Entry) -> String {
    let result = match &entry.measurement {
        Err(why) => format!("skipped: {why}"),
        Ok(Measurement { median, check, .. }) => {
            let products = contest.op().conv().map_or(0, |conv| conv.macs());
            let rate = number::significant(2e-9 * products as f64 / median.as_secs_f64(), 3);
            let verdict = if entry.faults.is_empty() { "" } else { "  WRONG" };
            let us = 1e6 * median.as_secs_f64();
            format!("{us:>11.1} µs {rate:>7} GFLOP/s  error {:.1e}{verdict}", check.worst)
        }
    };
    let faults: String = entry
        .faults
        .iter()
        .chain(&entry.unsimulated)
        .map(|fault| format!("\n    {fault}"))
        .collect();
    format!("  {:<36} {result}{faults}", label(entry))
}

fn as_json(name: &str, case: &Case, entry: &Entry) -> serde_json::Value {
    let swept = entry.kernel.swept().iter();
    let sweep =
        serde_json::Map::from_iter(swept.map(|it| (it.name.clone(), it.values[0].clone().into())));
    let mut line = json!({
        "name": name,
        "layer": case.to_string(),
        "kernel": entry.kernel.to_string(),
        "sweep": sweep,
        "precision": case.precision,
        "faults": entry.faults,
    });
    if let Some(why) = &entry.unsimulated {
        line["unsimulated"] = json!(why);
    }
    match &entry.measurement {
        Err(why) => line["skipped"] = json!(why),
        Ok(Measurement { median, check, .. }) => {
            line["us"] = json!(median.as_nanos() as f64 / 1e3);
            line["max_error"] = json!(check.worst);
        }
    }
    line
}

impl Args for SharedFlags {
    fn augment_args(command: Command) -> Command {
        let all = LayerFlags::augment_args(Command::new("layer"));
        let is_shared =
            |flag: &&clap::Arg| !["kernel", "precision"].contains(&flag.get_id().as_str());
        command.args(all.get_arguments().filter(is_shared))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SharedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let has_precision = matches.value_source("precision") == Some(ValueSource::CommandLine);
        let options = LayerFlags::from_arg_matches(matches)?.options();
        Ok(Self(LayerOptions { precision: options.precision.filter(|_| has_precision), ..options }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
