//! `diagnose --net MODEL --layer NAME`. The input is the model's, or the layer's own.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::Args;
use crate::app::headless::read_input;
use crate::cli::{compare, tell, verdict};
use crate::compute::graph::NodeId;
use crate::debug::compare::{CompareError, Comparison, LayerDump};
use crate::diagnose::{DiagnoseError, Diagnosis, Dump, Fault, diagnose};
use crate::math::conv::{Direction, Geometry};
use crate::math::op::Op;
use crate::math::tensor::{Frame, Shape};
use crate::model::network::Network;
use crate::model::scene::SceneFile;

pub(super) fn run(args: &Args, dump: &Dump) -> Result<ExitCode> {
    let mut file = args.input_flags.open(&args.input)?;
    let bare = file.clone();
    args.network_flags.apply(&mut file.scene)?;
    let choice = file.scene.network.as_ref().context("--net must name the model")?;
    let own = match Network::outline(choice.model.model()?) {
        Ok(outline) if bare.scene.source.is_tensor() => {
            on_its_own_input(args, dump, &outline, bare)
        }
        _ => None,
    };
    // A model that prepares its input itself may take one of the same shape as the layer does.
    let blames_the_input = |diagnosis: &Diagnosis| {
        matches!(diagnosis.fault(), Some(Fault::InputScaled | Fault::ChannelsReversed))
    };
    let (report, is_right) = match own {
        Some(own) if own.is_right() => of_the_layer(args, &own),
        own => match (through_the_model(args, dump, file), own) {
            (Ok(result), Some(own)) if blames_the_input(&own) => result,
            (Ok((_, false)) | Err(_), Some(own))
                if own.layout().is_some() || own.fault().is_some() =>
            {
                of_the_layer(args, &own)
            }
            (result, _) => result?,
        },
    };
    writeln!(std::io::stdout(), "{report}")?;
    Ok(verdict(is_right))
}

fn of_the_layer(args: &Args, diagnosis: &Diagnosis) -> (String, bool) {
    tell("the input is taken as the layer's own, and not as the model's".into());
    let report = if args.json { super::json(diagnosis) } else { super::text(diagnosis) };
    (report, diagnosis.is_right())
}

/// `None` unless the layer is one operation that could have read the input and written the dump.
fn on_its_own_input(
    args: &Args,
    dump: &Dump,
    network: &Network,
    mut file: SceneFile,
) -> Option<Diagnosis> {
    let layer = chosen(args, network).ok()?;
    let mut graph = network.plain.up_to(NodeId::INPUT);
    network.fuse(&[network.tensor(layer).ok()?.node], &mut graph);
    let first = network.tensor(0).ok()?.node;
    let node =
        graph.node(graph.last()).filter(|node| node.inputs.len() == 1 && node.inputs[0] > first)?;
    let input = Frame::into_tensor(read_input(&mut file, &|_| {}).ok()?);
    diagnose(dump, &input, &resized(&node.op, input.shape())?, args.layout.as_ref()).ok()
}

/// `op` for an input of another size, if it slides a window.
fn resized(op: &Op, input: Shape) -> Option<Op> {
    let old = op.geometry();
    let can_grow = input.c == old.input().c && old.direction() == Direction::Forward;
    let new = Geometry::new(input, old.y(), old.x(), old.pad_mode()).ok().filter(|_| can_grow);
    match op {
        _ if input == op.input() => Some(op.clone()),
        Op::Conv(conv) => Some(Op::Conv(conv.with_geometry(new?))),
        Op::Pool(pool, _) => Some(Op::Pool(*pool, new?)),
        _ => None,
    }
}

fn chosen(args: &Args, network: &Network) -> Result<usize> {
    Ok(args.network_flags.layer(network)?.map_or_else(|| network.output(), Ok)?)
}

/// A comparison with one dump.
fn through_the_model(args: &Args, dump: &Dump, mut file: SceneFile) -> Result<(String, bool)> {
    let input = read_input(&mut file, &tell)?;
    let network = file.scene.lower(input.shape())?.network;
    let layer = chosen(args, &network)?;
    network.tensor(layer)?;
    let named =
        LayerDump { layer, name: network.layers[layer].title.clone(), path: args.dump.clone() };
    let comparison = match Comparison::of_one(&network, input, named, (dump, args.layout.as_ref()))
    {
        Err(CompareError::Diagnose(error @ DiagnoseError::Length(_))) => {
            bail!("{}: {error}", args.dump.display())
        }
        Err(CompareError::Diagnose(DiagnoseError::Layout(error))) => bail!("--layout: {error}"),
        result => result?,
    };
    let own = comparison.findings.last().expect("it has a dump");
    let finding = comparison.wrong().next().unwrap_or(own);
    let report = if args.json {
        let explanation = if finding.verdict.is_right() {
            finding.explanation.clone()
        } else {
            comparison.explanation()
        };
        let report = serde_json::json!({
            "verdict": finding.verdict.to_string(),
            "layout": own.layout(),
            "fault": finding.verdict.fault(),
            "explanation": explanation,
        });
        report.to_string()
    } else {
        let fault = finding.verdict.fault().map(|fault| format!(": {fault}")).unwrap_or_default();
        let mut lines = vec![format!("{}{fault}", finding.verdict)];
        lines.extend(compare::details(finding));
        lines.push(String::new());
        lines.extend(
            finding
                .verdict
                .is_wrong()
                .then(|| format!("{:15}{}", "place", comparison.place(finding))),
        );
        lines.extend(own.layout().map(|layout| format!("{:15}{layout}", "layout")));
        lines.join("\n")
    };
    Ok((report, finding.verdict.is_right()))
}
