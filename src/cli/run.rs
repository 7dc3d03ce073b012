use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::flags::{InputFlags, LayerFlags, check_output};
use super::network::NetworkFlags;
use super::tell;
use crate::app::headless::{ResultFormat, SceneRun};
use crate::base::files;
use crate::compute::gpu::Gpu;
use crate::math::budget;
use crate::model::network::Form;
use crate::model::scene::{Mode, SceneFile, SceneGraph, Shapes, View};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A picture, tensor, video or scene; sample:NAME for a bundled photo, pattern:NAME for a test pattern
    input: OsString,
    /// A .npy for float32 (N, C, H, W), or a .png for the labelled grid of maps
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// How a .png shows a network's layer [default: as what it seems to be]
    #[arg(long = "as", value_name = "FORM", value_parser = super::choices::<Form>())]
    form: Option<Form>,
    /// Write the kernel's output flat, as it lies in memory, with NaN where nothing was written
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
    #[command(flatten)]
    network_flags: NetworkFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let layer_options = args.layer_flags.options();
    let format = match &*files::extension(&args.output) {
        "npy" if args.raw => ResultFormat::Memory,
        "npy" => ResultFormat::Array,
        "png" if !args.raw => ResultFormat::Grid,
        "png" => bail!("--raw writes a .npy, not {}", args.output.display()),
        _ => bail!("-o {}: the output must be a .npy or a .png", args.output.display()),
    };
    let mut file = args.input_flags.open(&args.input)?;
    check_output(&args.output, &file, layer_options.files())?;
    args.network_flags.apply(&mut file.scene)?;
    // Opening the device takes as long as reading a large photo.
    let (input, gpu) = rayon::join(|| layer_options.load(&mut file, &args.input, &tell), Gpu::open);
    let (input, is_saved) = (input?, SceneFile::is_at(args.input.as_ref()));
    let shape = input.shape(&file.scene)?;
    log::info!("scene: {}", file.scene);

    if file.scene.network.is_none() {
        file.scene.check_limits(shape, budget::MAX_RESULTS)?;
    }
    let lowered = match file.scene.lower(shape)?.complete() {
        Err(problem) if is_saved => bail!("{}: {problem}", args.input.display()),
        Err(problem) => bail!(problem.cause),
        Ok(lowered) => lowered,
    };
    let (graph, dims) = args.network_flags.graph(&mut file, &lowered)?;
    if let Some(form) = args.form {
        ensure!(format == ResultFormat::Grid, "--as {form}: only a picture has a form");
        show_as(form, &mut file.view, &lowered)?;
    }
    let is_alone = args.network_flags.layer.is_some();
    let run = SceneRun { file, input, graph, dims, is_alone, shapes: Shapes::of(lowered) };
    let is_right = run.write(&args.output, format, gpu, &std::env::current_exe()?, &tell)?;
    Ok(super::verdict(is_right))
}

/// Refuses a form that the selected layer does not have.
fn show_as(form: Form, view: &mut View, lowered: &SceneGraph) -> Result<()> {
    let forms = lowered.network.forms(lowered.nearest_computed(view.layer));
    let names = Vec::from_iter(forms.iter().map(Form::to_string)).join(", ");
    ensure!(forms.contains(&form), "--as {form}: this layer can be shown as {names}");
    view.form = Some(form);
    view.mode = Mode::Maps;
    view.before_activation &= form == Form::Maps;
    Ok(())
}
