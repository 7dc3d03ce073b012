use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::choices;
use super::contest::{ContestFlags, Request};
use super::flags::pair;
use super::network::open_model;
use strum::VariantArray;

use crate::app::bench::{
    BenchError, ExplainCase, FrameCase, FrameTimes, Imagery, Measurement, NetworkTimes,
    SeededWorkload, WORKLOADS, Workload,
};
use crate::compute::engine::{Engine, EngineError, RunMode};
use crate::compute::gpu::Gpu;
use crate::compute::kernel::{Kernel, Method};
use crate::math::tensor::{Precision, Shape};
use crate::model::network::{Network, Settings};
use crate::model::scene::Scene;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A JSON list of layers [default: twelve typical ones]
    #[arg(long, value_name = "FILE")]
    workloads: Option<PathBuf>,
    /// Time whole frames of the window: uploading, layers, statistics and drawing
    #[arg(long, conflicts_with_all = ["workloads", "kernel", "tile"])]
    frames: bool,
    /// Time a whole network: a .onnx file, a model's folder or hf:OWNER/NAME
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["workloads", "kernel", "frames", "tile"])]
    net: Option<OsString>,
    /// The size of the network's input [default: the model's own, or 224,224]
    #[arg(long, value_name = "H,W", value_parser = pair, requires = "net")]
    resize: Option<[usize; 2]>,
    /// Also time each of the network's fused layers by itself
    #[arg(long, requires = "net")]
    each: bool,
    /// Time the network's Grad-CAM and input gradient, from the call to the result
    #[arg(long, requires = "net", conflicts_with_all = ["each", "precision"])]
    explain: bool,
    // They read the next two flags as well, so they must come first.
    #[command(flatten)]
    contest: ContestFlags,
    /// The kernel to time; repeat the flag for several
    #[arg(long, default_value = "auto")]
    kernel: Vec<Kernel>,
    #[arg(long, default_value_t, value_parser = choices::<Precision>())]
    precision: Precision,
    /// What the layers read: random values, a photo, the photo between black bars, or between grey
    /// bars and under filters that sum to zero
    #[arg(long, default_value_t, value_parser = choices::<Imagery>(), conflicts_with_all = ["frames", "net"])]
    content: Imagery,
    /// Time the layers as on a GPU that has no matrix units
    #[arg(long, conflicts_with = "frames")]
    no_matrix_units: bool,
    /// Time `auto` with this tile, in place of the fastest that it finds; repeat the flag for several.
    /// It is ROWS,QUADS,X,Y,STAGED,PARTS,DEPTH or matrix:ROWS,FILTERS,X,Y,GROUPS,TEAMS,DEPTH,PARTS
    #[arg(long, value_name = "NUMBERS", hide_short_help = true)]
    tile: Vec<Method>,
    /// Print one JSON object for each line
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let is_contest = args.contest.are_given() || args.kernel.iter().any(|it| it.path().is_some());
    ensure!(
        !is_contest || !(args.frames || args.net.is_some() || !args.tile.is_empty()),
        "--frames, --net and --tile take no layer flags, --sweep or kernel of your own"
    );
    ensure!(
        !is_contest || !(args.no_matrix_units || args.content != Imagery::Random),
        "--content and --no-matrix-units take no layer flags, --sweep or kernel of your own"
    );
    if args.frames {
        return args.time_frames();
    }
    if let Some(model) = &args.net {
        return if args.explain { args.time_explaining(model) } else { args.time_network(model) };
    }
    let workloads: Vec<Workload> = match &args.workloads {
        Some(path) => {
            read_workloads(path).with_context(|| format!("--workloads {}", path.display()))?
        }
        None => serde_json::from_str(WORKLOADS)?,
    };
    if is_contest {
        return args.contest.run(&Request {
            kernels: &args.kernel,
            workloads: &workloads,
            are_given: args.workloads.is_some(),
            json: args.json,
        });
    }
    let (mut all_right, mut any_timed) = (true, false);
    let gpu = Gpu::open()?;
    eprintln!("timing on {}", gpu.title());
    let tiles: Vec<_> = if args.tile.is_empty() {
        vec![None]
    } else {
        args.tile.iter().copied().map(Some).collect()
    };

    for workload in &workloads {
        let trial = workload
            .trial(args.content)
            .with_context(|| format!("the workload '{}'", workload.name))?;
        let mut engine = args.engine(gpu.clone());
        for (kernel, &tile) in
            args.kernel.iter().flat_map(|kernel| tiles.iter().map(move |tile| (kernel, tile)))
        {
            engine.target.method = tile;
            let label = tile.map_or(kernel.to_string(), |tile| format!("{kernel}:{tile}"));
            match trial.measure(&mut engine, kernel, args.precision) {
                Ok(measurement) => {
                    all_right &= measurement.check.passed;
                    any_timed = true;
                    println!("{}", args.measured(&workload.name, &label, &trial, measurement));
                }
                Err(BenchError::Engine(EngineError::Plan(why))) => {
                    println!("{}", args.skipped(&workload.name, &label, &why.to_string()));
                }
                Err(error) => {
                    return Err(error).context(format!("the workload '{}'", workload.name));
                }
            }
        }
    }
    ensure!(any_timed, "nothing was timed: the kernel takes none of the workloads");
    Ok(super::verdict(all_right))
}

fn read_workloads(path: &std::path::Path) -> Result<Vec<Workload>> {
    let bytes = crate::base::files::read_within(path, 1 << 20)?;
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?)
}

impl Args {
    fn engine(&self, gpu: Arc<Gpu>) -> Engine {
        let mut engine = Engine::new(gpu, RunMode::Once);
        engine.target.matrices.take_if(|_| self.no_matrix_units);
        engine
    }

    fn time_network(&self, model: &OsStr) -> Result<ExitCode> {
        let choice = open_model(model)?;
        let (name, model, precision) =
            (choice.model.title(), choice.model.model()?, self.precision);
        let usual = model.usual_input();
        let input = self.resize.map_or(usual, |[h, w]| Shape { h, w, ..usual });
        let network = Network::new(
            model,
            Settings { input, precision, statistics: None, edits: &choice.edits },
        )?;
        let graph = network.graph_of(network.output()?)?;
        let mut engine = self.engine(Gpu::open()?);
        crate::compute::plan::check(&graph, &engine.target)?;
        eprintln!("timing on {}", engine.gpu().title());

        let NetworkTimes { whole, check, each } = NetworkTimes::measure(&mut engine, graph)?;

        let micros = |time: std::time::Duration| time.as_nanos() as f64 / 1e3;
        for (id, node) in each.graph.nodes().filter(|_| self.each) {
            let (us, output) =
                (micros(each.outputs[id.0].time.unwrap_or_default()), node.op.output());
            let weights = node.op.conv().map(|conv| conv.weights().shape());
            if self.json {
                println!(
                    "{}",
                    json!({ "name": node.name, "us": us, "output": output, "weights": weights })
                );
            } else {
                let (output, weights) = (
                    output.to_string(),
                    weights.map(|shape| shape.to_string()).unwrap_or_default(),
                );
                let tflops = 2.0 * node.op.operations() as f64 / us / 1e6;
                println!(
                    "{:<28} {output:<16} {weights:<14} {us:>9.1} µs {tflops:>7.3} TFLOP/s",
                    node.name
                );
            }
        }
        let (us, error) = (micros(whole), check.worst);
        if self.json {
            println!(
                "{}",
                json!({ "name": name, "kernel": "auto", "precision": precision, "us": us, "max_error": error })
            );
        } else {
            let verdict = if check.passed { "" } else { "  WRONG" };
            println!(
                "{name} on {input}, {precision}: {us:.1} µs for {} fused layers  error {error:.1e}{verdict}",
                each.graph.last().0
            );
        }
        Ok(super::verdict(check.passed))
    }

    fn time_explaining(&self, model: &OsStr) -> Result<ExitCode> {
        let choice = open_model(model)?;
        let usual = choice.model.model()?.usual_input();
        let mut scene = Scene::default();
        scene.set_network(choice);
        let graph =
            Arc::new(scene.lower(self.resize.map_or(usual, |[h, w]| Shape { h, w, ..usual }))?);
        let (gpu, mut all_right) = (Gpu::open()?, true);
        eprintln!("timing on {}", gpu.title());
        for &case in ExplainCase::VARIANTS {
            let (time, check) = case.measure(self.engine(gpu.clone()), &graph)?;
            let (name, us, error) = (case.to_string(), time.as_nanos() as f64 / 1e3, check.worst);
            all_right &= check.passed;
            if self.json {
                println!("{}", json!({ "name": name, "us": us, "max_error": error }));
            } else {
                let verdict = if check.passed { "" } else { "  WRONG" };
                println!("{name:<20} {:>8.2} ms  error {error:.1e}{verdict}", us / 1e3);
            }
        }
        Ok(super::verdict(all_right))
    }

    fn time_frames(&self) -> Result<ExitCode> {
        let gpu = Gpu::open()?;
        eprintln!("timing on {}", gpu.title());
        for &case in FrameCase::VARIANTS {
            let FrameTimes { median, worst, layers, frames, interval } =
                case.measure(&gpu, self.precision)?;
            let [us, worst_us, layers_us] =
                [median, worst, layers].map(|time| time.as_nanos() as f64 / 1e3);
            let (name, precision, fps) = (case.to_string(), self.precision, 1e6 / us);
            let interval_us = interval.map(|time| time.as_nanos() as f64 / 1e3);
            if self.json {
                println!(
                    "{}",
                    json!({ "name": name, "precision": precision, "us": us, "interval_us": interval_us, "worst_us": worst_us, "layers_us": layers_us, "frames": frames })
                );
            } else {
                let [ms, worst, layers] = [us, worst_us, layers_us].map(|us| us / 1e3);
                let playing =
                    interval_us.map(|us| format!("  playing, one every {:.2} ms", us / 1e3));
                println!(
                    "{name:<18} {precision} median {ms:>8.2} ms ({fps:.1} fps)  worst {worst:>8.2} ms  layers {layers:>7.2} ms  of {frames} frames{}",
                    playing.unwrap_or_default()
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn measured(
        &self,
        name: &str,
        kernel: &str,
        trial: &SeededWorkload,
        Measurement { median, check, method }: Measurement,
    ) -> String {
        let (precision, us, error) = (self.precision, median.as_nanos() as f64 / 1e3, check.worst);
        let tile = method.map(|method| method.to_string());
        if self.json {
            return json!({ "name": name, "kernel": kernel, "precision": precision, "us": us, "max_error": error, "tile": tile }).to_string();
        }
        let tflops = trial.op.conv().map_or(0.0, |conv| 2.0 * conv.macs() as f64 / us / 1e6);
        let bytes = (trial.op.input().count() + trial.op.output().count() + trial.op.parameters())
            * precision.bytes();
        let gb_per_second = bytes as f64 / us / 1e3;
        let verdict = if check.passed { "" } else { "  WRONG" };
        format!(
            "{name:<18} {kernel:<19} {precision} {us:>11.1} µs {tflops:>7.3} TFLOP/s {gb_per_second:>7.1} GB/s  error {error:.1e}{verdict}"
        )
    }

    fn skipped(&self, name: &str, kernel: &str, why: &str) -> String {
        if self.json {
            json!({ "name": name, "kernel": kernel, "skipped": why }).to_string()
        } else {
            format!("{name:<18} {kernel:<19} skipped: {why}")
        }
    }
}
