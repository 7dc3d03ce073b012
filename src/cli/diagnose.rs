use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::flags::{InputFlags, LayerFlags};
use crate::diagnose::{DiagnoseError, Diagnosis, Dump, LayoutScore, Verdict, diagnose, either};
use crate::math::layout::Layout;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The kernel's output as it lay in memory: a .npy, FILE:NAME, or a headerless .bin of f32, f16 or bf16
    dump: PathBuf,
    /// What the kernel was given: a picture, a tensor, sample:NAME or a scene of one layer
    #[arg(long)]
    input: OsString,
    /// The dump's layout, by name or as digits such as 'n, c/4, y, x, c%4' [default: the best fit]
    #[arg(long)]
    layout: Option<Layout>,
    /// Print the verdict, layout, fault and explanation as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let layer_options = args.layer_flags.options();
    let dump = Dump::read(&args.dump)?;
    let mut file = args.input_flags.open(&args.input)?;
    let layout = args.layout.as_ref();
    let input =
        layer_options.load_for_dump(&mut file, &args.input, Some(&dump), layout, &super::tell)?;
    let input = input.into_frame(&file.scene, &super::tell)?;
    let input = input.into_tensor();
    ensure!(
        file.scene.network.is_none(),
        "{}: a diagnosis takes a scene of one layer, and no network",
        args.input.display()
    );
    let layers: Vec<_> = file.scene.layers.iter().filter(|layer| !layer.bypassed).collect();
    let [layer] = layers[..] else {
        bail!(
            "{}: the scene has {} layers, and a diagnosis takes one",
            args.input.display(),
            layers.len()
        );
    };
    let op = layer.op(input.shape())?;
    if let Some(layout) = layout.filter(|layout| layout.has_taps()) {
        ensure!(op.conv().is_none(), "--layout {layout} lays out patches: add --patches");
    }
    let diagnosis = match diagnose(&dump, &input, &op, layout) {
        Err(error @ DiagnoseError::Length(_)) => bail!("{}: {error}", args.dump.display()),
        Err(DiagnoseError::Layout(error)) => bail!("--layout: {error}"),
        result => result?,
    };
    let report = if args.json { json(&diagnosis) } else { text(&diagnosis) };
    writeln!(std::io::stdout(), "{report}")?;
    Ok(super::verdict(diagnosis.is_right()))
}

fn json(diagnosis: &Diagnosis) -> String {
    let report = serde_json::json!({
        "verdict": diagnosis.verdict.to_string(),
        "layout": diagnosis.layout(),
        "fault": diagnosis.fault(),
        "explanation": diagnosis.explanation(),
    });
    report.to_string()
}

fn text(diagnosis: &Diagnosis) -> String {
    let headline = match &diagnosis.verdict {
        Verdict::Fault(finding) => format!("fault: {}", either(finding.faults())),
        verdict => verdict.to_string(),
    };
    let mut lines = vec![headline, diagnosis.explanation()];
    lines.extend(diagnosis.fault().map(|fault| format!("Hint: {}", fault.about().hint)));
    lines.push(String::new());
    if let (Some(first), Some(largest), Some(_)) =
        (diagnosis.errors.first, diagnosis.errors.largest, diagnosis.layout())
    {
        let address = diagnosis.memory.address(first.at);
        lines.push(format!("first error    {first}, at element {address} of the dump"));
        lines.push(format!("largest error  {largest}"));
    }
    let first = if diagnosis.layout().is_some() { "layout" } else { "ruled out" };
    let labels = [first].into_iter().chain(std::iter::repeat("ruled out"));
    lines.extend(
        labels
            .zip(&diagnosis.scores)
            .take(4)
            .map(|(label, score)| format!("{label:15}{}", evidence(score))),
    );
    lines.join("\n")
}

fn evidence(score: &LayoutScore) -> String {
    let LayoutScore { number, agreement, correlation, .. } = score;
    format!(
        "{} in {number}: {:.0}% of a sample fits, correlation {correlation:.2}",
        score.names(),
        (agreement * 100.0).floor()
    )
}
