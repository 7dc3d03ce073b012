use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

use super::flags::pair;
use super::network::open_model;
use crate::math::tensor::Shape;
use crate::model::network::Network;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A .onnx file, a folder with config.json and model.safetensors, or hf:OWNER/NAME, which is
    /// downloaded once
    #[arg(long, value_name = "MODEL")]
    net: OsString,
    /// The input's size [default: the model's own, or 224,224]
    #[arg(long, value_name = "H,W", value_parser = pair, allow_negative_numbers = true)]
    resize: Option<[usize; 2]>,
    /// Print one JSON object for each layer
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    kind: &'a str,
    /// `None` if the layer cannot be computed.
    shape: Option<&'a [usize]>,
    /// Its values are those of the batch norm that the exporter folded into it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    with_batch_norm: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let source = open_model(&args.net)?.model;
    let model = source.model()?;
    let usual = model.usual_input();
    let input = args.resize.map_or(usual, |[h, w]| Shape { h, w, ..usual });
    let network = Network::outline_for(model, input).with_context(|| source.to_string())?;
    let lines = network.layers.iter().map(|layer| Line {
        name: if args.json { layer.unfolded_title() } else { &layer.title },
        with_batch_norm: layer.folded.is_some(),
        kind: &layer.operator,
        shape: layer.tensor.as_ref().ok().map(|tensor| tensor.ty.dims()),
    });
    let text: Vec<_> = match args.json {
        true => lines.map(|line| serde_json::to_string(&line)).collect::<Result<_, _>>()?,
        false => table(&network, lines),
    };
    super::print_lines(&text)?;
    if let Some(stop) = network.stop() {
        eprintln!("{stop}");
    }
    Ok(ExitCode::SUCCESS)
}

/// Aligned columns, of which the last has the layer's other names.
fn table<'a>(network: &Network, lines: impl Iterator<Item = Line<'a>>) -> Vec<String> {
    let cells = |line: Line| {
        let lengths = |dims: &[usize]| Vec::from_iter(dims.iter().map(usize::to_string)).join("×");
        [line.name.into(), line.kind.into(), line.shape.map_or("-".into(), lengths)]
    };
    let rows: Vec<[String; 3]> = lines.map(cells).collect();
    let [names, kinds, shapes] = [0, 1, 2]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |(at, [name, kind, shape]): (usize, &[String; 3])| {
        let layer = &network.layers[at];
        let ended = layer.modules.iter().rev().filter(|path| network.named(path) == Some(at));
        let tensor = Some(&layer.name).filter(|name| !layer.modules.contains(name));
        let others: Vec<_> = ended.chain(tensor).filter(|other| *other != name).cloned().collect();
        let line = format!("{name:names$}  {kind:kinds$}  {shape:shapes$}  {}", others.join(", "));
        line.trim_end().to_owned()
    };
    rows.iter().enumerate().map(line).collect()
}
