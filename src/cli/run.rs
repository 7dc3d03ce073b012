use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::bar::Bar;
use super::flags::{MagnitudeFlag, SceneFlags};
use super::tell;
use crate::app::headless::{ResultFormat, SceneRun};
use crate::base::files;
use crate::compute::gpu::Gpu;
use crate::math::budget;
use crate::model::network::Form;
use crate::model::scene::{Mode, SceneFile, SceneGraph, Shapes, View};
use crate::source::Pictures;

#[derive(clap::Args)]
#[command(mut_arg("layer", |layer| layer.help(
    "An ONNX tensor's name, or a module's path such as layer2.0; a .npz takes several [default: the first output]"
)))]
pub(super) struct Args {
    /// A picture, tensor, folder, video or scene; sample:NAME for a bundled photo, pattern:NAME for a test pattern
    input: OsString,
    /// A .npy for float32 (N, C, H, W), a .npz for several layers, a .png, .svg or .pdf for the labelled grid of maps, or an .mp4 for the grid of every frame
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// How a .png shows a network's layer [default: as what it seems to be]
    #[arg(long = "as", value_name = "FORM", value_parser = super::choices::<Form>())]
    form: Option<Form>,
    /// Write the kernel's output flat, as it lies in memory, with NaN where nothing was written
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    scene: SceneFlags,
    #[command(flatten)]
    magnitude: MagnitudeFlag,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let layer_options = args.scene.layer_flags.options();
    let mut format = match &*files::extension(&args.output) {
        "npy" if args.raw => ResultFormat::Memory,
        "npz" | "png" | "svg" | "pdf" | "mp4" if args.raw => {
            bail!("--raw writes a .npy, not {}", args.output.display())
        }
        "npy" => ResultFormat::Array,
        "npz" => ResultFormat::Archive,
        "png" | "svg" | "pdf" => ResultFormat::Grid,
        "mp4" => ResultFormat::Video,
        _ => bail!(
            "-o {}: the output must be a .npy, .npz, .png, .svg, .pdf or .mp4",
            args.output.display()
        ),
    };
    let wanted = &args.scene.network_flags.layer;
    ensure!(wanted.len() < 2 || format == ResultFormat::Archive, "several layers need a .npz");
    let mut file = args.scene.open(&args.input, Some(&args.output))?;
    let is_saved = SceneFile::is_at(args.input.as_ref());
    if file.scene.source.is_sequence() {
        match format {
            // A scene is of the frame at which it was saved.
            ResultFormat::Array | ResultFormat::Memory | ResultFormat::Grid if is_saved => {}
            ResultFormat::Memory | ResultFormat::Grid => tell(format!(
                "{}: only its first picture is run; a .npy, .npz or .mp4 holds all",
                file.scene.source.title()
            )),
            ResultFormat::Array => format = ResultFormat::Stack,
            _ => ensure!(!wanted.iter().any(|name| name == "files"), "--layer: `files` is taken"),
        }
        if !is_saved || matches!(format, ResultFormat::Archive | ResultFormat::Video) {
            file.view.frame = Pictures::first_readable(&file.scene.source, file.scene.axes)?;
        }
    }
    // Opening the device takes as long as reading a large photo.
    let (input, gpu) = rayon::join(|| layer_options.load(&mut file, &args.input, &tell), Gpu::open);
    let input = input?;
    args.magnitude.apply(&mut file);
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
    let (layers, names, results) = args.scene.network_flags.results(&mut file, &lowered)?;
    if let Some(form) = args.form {
        ensure!(
            matches!(format, ResultFormat::Grid | ResultFormat::Video),
            "--as {form}: only a picture has a form"
        );
        show_as(form, &mut file.view, &lowered)?;
    }
    let (is_alone, shapes) = (!wanted.is_empty(), Shapes::of(lowered));
    let run = SceneRun { file, input, shapes, layers, names, results, is_alone };
    let (program, bar) = (std::env::current_exe()?, Bar::new());
    let tell = |note| bar.tell(note);
    let is_right = run.write(&args.output, format, gpu, &program, &bar.progress(), &tell)?;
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
