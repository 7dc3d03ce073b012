use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::flags::{InputFlags, LayerFlags};
use crate::base::files;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::learn::LessonRenderer;
use crate::learn::{self, LESSONS, Moment, Place, Worked};
use crate::model::scene::Cut;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Without one, the lessons' names are listed
    #[arg(requires = "output")]
    name: Option<String>,
    /// A .gif of the lesson, or a .png or .svg of one step
    #[arg(short, long, value_name = "OUT", requires = "name")]
    output: Option<PathBuf>,
    /// Only these steps [default: all for a GIF, and otherwise the first]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    step: Vec<NonZeroUsize>,
    /// For a .png or .svg, how many beats of the step are done [default: all]
    #[arg(long, value_name = "N")]
    beat: Option<NonZeroUsize>,
    /// Use the picture's own values, and not the digits 0 to 9
    #[arg(long)]
    exact: bool,
    /// Draw in the light theme
    #[arg(long)]
    light: bool,
    /// Draw for a projector
    #[arg(long)]
    large_type: bool,
    /// A picture, tensor or video; or a scene, whose patch, drawing and changes to the lesson are used
    #[arg(long, value_name = "FILE", default_value = "sample:astronaut", help_heading = "Input")]
    input: OsString,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten, next_help_heading = "Layer (what is left out is as the lesson has it)")]
    layer_flags: LayerFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let layer_options = args.layer_flags.options();
    let names: Vec<_> = LESSONS.iter().map(|lesson| lesson.name.as_str()).collect();
    let Some((name, output)) = args.name.as_ref().zip(args.output.as_ref()) else {
        writeln!(std::io::stdout(), "{}", names.join("\n"))?;
        return Ok(ExitCode::SUCCESS);
    };
    let first = Place::named(name)
        .with_context(|| format!("'{name}' is not a lesson: choose from {}", names.join(", ")))?;
    let all: Vec<_> = first.siblings().collect();
    let numbered = |step: &NonZeroUsize| {
        all.get(step.get() - 1)
            .cloned()
            .with_context(|| format!("--step {step}: {name} has {} steps", all.len()))
    };
    let steps = if args.step.is_empty() {
        all.clone()
    } else {
        args.step.iter().map(numbered).collect::<Result<_>>()?
    };
    let format = files::extension(output);
    ensure!(
        ["gif", "png", "svg"].contains(&&*format),
        "-o {}: the output must be a .gif, a .png or an .svg",
        output.display()
    );
    ensure!(
        format != "gif" || args.beat.is_none(),
        "--beat picks a still, and a GIF shows the beats in turn"
    );
    ensure!(format == "gif" || args.step.len() < 2, "--step: a still is of one step");

    let mut file = args.input_flags.open(&args.input)?;
    super::flags::check_output(output, &file, layer_options.files())?;
    let mut bookmark = std::mem::take(&mut file.view.lesson);
    if Place::of(&bookmark).lesson != first.lesson {
        first.open(&mut bookmark);
    }
    bookmark.cut.exact |= args.exact;
    let load = || layer_options.load_for_lesson(&mut file, &mut bookmark.changes, &super::tell);
    let (input, gpu) = rayon::join(load, Gpu::open);
    let (frame, gpu) = (input?, gpu?);

    if bookmark.cut.centre == Cut::default().centre {
        bookmark.cut.centre = learn::lively_centre(&frame);
    }

    let mut engine = Engine::new(gpu.clone(), RunMode::Once);
    let mut work = |place: &Place| -> Result<_> {
        let exercise = place.exercise(&bookmark, file.scene.precision, frame.shape());
        let worked = Worked::new(&mut engine, place, exercise, &frame);
        Ok(Arc::new(worked.with_context(|| format!("step {} of {name}", place.step + 1))?))
    };
    let mut camera =
        LessonRenderer::new(gpu, egui::Theme::from_dark_mode(!args.light), args.large_type);
    if format == "gif" {
        camera.film(output, &steps, work, &Progress::default())?;
    } else {
        let worked = work(&steps[0])?;
        let beat = args.beat.map_or(worked.beats(), NonZeroUsize::get);
        ensure!(beat <= worked.beats(), "--beat {beat}: this step has {} beats", worked.beats());
        camera.still(output, &worked, Moment::done(beat - 1), false)?;
    }
    Ok(ExitCode::SUCCESS)
}
