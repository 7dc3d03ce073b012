use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::flags::InputFlags;
use super::network::NetworkFlags;
use crate::app::headless::read_input;
use crate::base::progress::Progress;
use crate::debug::compare::{Comparison, Dumps, LayerFinding, Verdict};

/// The table's names are no wider, so that a few long ones do not push its numbers out of sight.
const WIDEST_NAME: usize = 56;

#[derive(clap::Args)]
#[command(mut_arg("layer", |layer| layer.help("Compare only up to this layer")))]
pub(super) struct Args {
    /// A folder with a .npy or .bin for any of the layers, or one .npz, .safetensors or .pt. Each
    /// dump is named after its layer
    dumps: PathBuf,
    /// What the other engine was given: a picture, a tensor, sample:NAME or a scene
    #[arg(long)]
    input: OsString,
    /// Print the verdict, the first faulty layer, its fault, and every layer's own as one line of JSON
    #[arg(long)]
    json: bool,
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
    let mut dumps = Dumps::find(&args.dumps, &network)?;
    if let Some(last) = args.network_flags.layer(&network)? {
        dumps.of_layers.retain(|dump| dump.layer <= last);
        dumps.unreached.retain(|dump| dump.layer <= last);
        ensure!(!dumps.of_layers.is_empty(), "--layer: there is no dump up to that layer");
    }
    if let Some(stop) = network.stop() {
        eprintln!("{stop}");
    }
    for stray in &dumps.strays {
        eprintln!("not compared: {stray}");
    }

    let comparison = Comparison::new(&network, input, dumps, &Progress::default())?;
    let report = if args.json { json(&comparison).to_string() } else { text(&comparison) };
    writeln!(std::io::stdout(), "{report}")?;
    ensure!(
        comparison.verdict() != Verdict::Unjudged,
        "not every dump could be judged; --layer compares up to an earlier one"
    );
    Ok(super::verdict(comparison.verdict().is_right()))
}

fn json(comparison: &Comparison) -> Value {
    let layer = |finding: &LayerFinding| {
        let after = finding.after.iter().map(|&before| &comparison.findings[before].name);
        json!({
            "layer": finding.name,
            "verdict": finding.verdict.to_string(),
            "fault": finding.verdict.fault(),
            "layout": finding.layout(),
            "explanation": finding.explanation,
            "after": after.collect::<Vec<_>>(),
            "own_error": finding.own_error,
            "total_error": finding.total_error,
        })
    };
    json!({
        "verdict": comparison.verdict().to_string(),
        "layer": comparison.wrong().next().map(|finding| &finding.name),
        "fault": comparison.verdict().fault(),
        "explanation": comparison.explanation(),
        "layers": comparison.findings.iter().map(layer).collect::<Vec<_>>(),
        "not_compared": ([&comparison.unreached[..], &comparison.strays].concat()),
    })
}

fn text(comparison: &Comparison) -> String {
    let names = comparison.findings.iter().map(|finding| finding.name.chars().count());
    let width = names.fold("layer".len(), usize::max).min(WIDEST_NAME);
    let row = |[name, own, total, verdict]: [&str; 4]| {
        format!("{name:width$}  {own:>9}  {total:>9}  {verdict}")
    };
    let mut lines = vec![row(["layer", "own error", "in all", "verdict"])];
    for finding in &comparison.findings {
        let [own, total] = finding.error_figures();
        lines.push(row([&finding.name, &own, &total, &verdict(finding)]));
    }
    for finding in comparison.wrong() {
        lines.push(format!("\n{}: {}", comparison.place(finding), finding.verdict.label()));
        lines.extend(details(finding));
    }
    lines.push(match comparison.wrong().next() {
        Some(first) => format!("\nThe first layer that differs is {}.", first.name),
        None => format!("\n{}", comparison.explanation()),
    });
    lines.join("\n")
}

pub(super) fn details(finding: &LayerFinding) -> impl Iterator<Item = String> {
    let hint = finding.hint().map(|hint| format!("Hint: {hint}"));
    let largest = finding.largest.map(|largest| format!("Largest error: {largest}"));
    [Some(finding.explanation.clone()), hint, largest].into_iter().flatten()
}

/// With the dump's layout, unless that is nchw.
fn verdict(finding: &LayerFinding) -> String {
    let verdict = match &finding.verdict {
        Verdict::Match => "match".into(),
        Verdict::Rounding(arithmetic) => format!("right, but for {arithmetic}"),
        Verdict::Fault(fault) => format!("WRONG: {fault}"),
        Verdict::Unknown => "WRONG".into(),
        Verdict::Unjudged => format!("not judged: {}", finding.explanation),
    };
    match finding.layout().filter(|layout| layout.name() != Some("nchw")) {
        Some(layout) => format!("{verdict} (read as {layout})"),
        None => verdict,
    }
}
