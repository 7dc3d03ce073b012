mod of_network;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::flags::{InputFlags, LayerFlags, PackedFlags, SubjectFlags, number_type};
use super::network::NetworkFlags;
use super::tell;
use crate::app::headless::Input;
use crate::base::progress::Progress;
use crate::base::wording::either;
use crate::diagnose::{DiagnoseError, Diagnosis, Dump, LayoutScore, Question, Subject, Verdict};
use crate::math::layout::Layout;
use crate::math::tensor::{Number, Tensor};

#[derive(clap::Args)]
#[command(mut_arg("net", |net| net.conflicts_with_all(["LayerFlags", "SubjectFlags", "PackedFlags"])))]
pub(super) struct Args {
    /// The kernel's output as it lay in memory: a .npy, FILE:NAME, a table of numbers, or a headerless .bin
    dump: PathBuf,
    /// What the kernel was given: a picture, a tensor, sample:NAME or a scene of one layer
    #[arg(long)]
    input: OsString,
    /// The dump's layout, by name or as digits such as 'n, c/4, y, x, c%4' [default: the best fit]
    #[arg(long)]
    layout: Option<Layout>,
    /// The type of a headerless dump's numbers, such as f16 or i32 [default: the best fit]
    #[arg(long = "type", value_name = "TYPE", value_parser = number_type)]
    number: Option<Number>,
    /// Where the numbers start in a headerless dump [default: the best fit]
    #[arg(long, value_name = "BYTES", value_parser = offset)]
    offset: Option<usize>,
    /// Print the verdict, layout, fault and explanation as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
    #[command(flatten)]
    subject_flags: SubjectFlags,
    #[command(flatten)]
    packed_flags: PackedFlags,
    #[command(flatten)]
    network_flags: NetworkFlags,
}

fn offset(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| usize::from_str_radix(digits, 16))
}

impl Args {
    fn read_dump(&self) -> Result<Dump> {
        let (mut dump, name) = (Dump::read(&self.dump)?, self.dump.display());
        if let Some(offset) = self.offset {
            dump = dump.skipping(offset).with_context(|| format!("--offset {offset}: {name}"))?;
        }
        if let Some(number) = self.number {
            dump = dump.of_type(number).with_context(|| format!("--type {number}: {name}"))?;
        }
        Ok(dump)
    }

    /// The layer that the flags or the scene describe, and its input.
    fn read_layer(&self, dump: &Dump) -> Result<(Subject, Tensor)> {
        let (mut options, layout) = (self.layer_flags.options(), self.layout.as_ref());
        if let Some(path) = &options.weights
            && let Some(weights) = self.packed_flags.weights(path.as_ref())?
        {
            options.arrange(weights);
        }
        self.subject_flags.shape_options(&mut options)?;
        let (mut file, name) = (self.input_flags.open(&self.input)?, self.input.display());
        let input = match self.packed_flags.input(self.input.as_ref())? {
            Some(tensor) => {
                let input = Input::Frame(tensor.into());
                options.describe_for_dump(&mut file.scene, &input, Some(dump), layout, &tell)?;
                input
            }
            None => options.load_for_dump(&mut file, &self.input, Some(dump), layout, &tell)?,
        };
        let input = input.into_frame(&file.scene, &tell)?.into_tensor();
        if let Some(resize) = self.subject_flags.resize(input.shape())? {
            return Ok((resize, input));
        }
        ensure!(
            file.scene.network.is_none(),
            "{name}: a diagnosis takes a scene of one layer, and no network"
        );
        let layers: Vec<_> = file.scene.layers.iter().filter(|layer| !layer.bypassed).collect();
        let [layer] = layers[..] else {
            bail!("{name}: the scene has {} layers, and a diagnosis takes one", layers.len());
        };
        Ok((self.subject_flags.subject(&layer.op(input.shape())?)?, input))
    }
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let (dump, layout) = (args.read_dump()?, args.layout.as_ref());
    if args.network_flags.are_given() {
        return of_network::run(&args, &dump);
    }
    let (subject, input) = args.read_layer(&dump)?;
    if let Some(layout) = layout.filter(|layout| layout.has_taps()) {
        ensure!(
            subject.patch_taps().is_some(),
            "--layout {layout} lays out patches: add --patches"
        );
    }
    let right = args.subject_flags.right(subject, &input, &dump)?;
    let read_residual = |path| args.packed_flags.residual(path, right.subject().output());
    let residual = args.subject_flags.residual.as_deref().map(read_residual).transpose()?;
    let inputs: Vec<_> = [&input].into_iter().chain(&residual).collect();
    let question = Question::new(right, &inputs).in_layout(layout);
    let diagnosis = match question.diagnose(&dump, &Progress::default()) {
        Err(error @ (DiagnoseError::Length(_) | DiagnoseError::FewDecimals)) => {
            bail!("{}: {error}", args.dump.display())
        }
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
