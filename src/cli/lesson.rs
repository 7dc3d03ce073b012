use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::flags::{InputFlags, LayerFlags, pair};
use crate::app::headless::LayerOptions;
use crate::base::files;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::export;
use crate::learn::{self, LESSONS, Lesson, LessonRenderer, Moment, Place, Worked};
use crate::model::scene::{Bookmark, Cut, OwnLesson, SceneFile};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A built-in lesson, or a file in their form. Without one, their names are listed
    #[arg(value_name = "NAME|FILE.toml")]
    name: Option<PathBuf>,
    /// A .gif of the lesson, a .png or .svg of one step, or a .toml copy to edit
    #[arg(short, long, value_name = "OUT", requires = "name")]
    output: Option<PathBuf>,
    /// Print the lesson's questions with their answers
    #[arg(long, requires = "name", conflicts_with = "output")]
    key: bool,
    /// The height and width of the input that is cut from the source
    #[arg(long, value_name = "H,W", value_parser = pair, allow_negative_numbers = true)]
    patch: Option<[usize; 2]>,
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
    /// A picture, tensor or video; or a scene, whose patch, drawing and changes to the lesson are used [default: sample:astronaut]
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    input: Option<OsString>,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten, next_help_heading = "Layer (what is left out is as the lesson has it)")]
    layer_flags: LayerFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let layer_options = args.layer_flags.options();
    let Some(given_name) = &args.name else {
        writeln!(std::io::stdout(), "{}", names().join("\n"))?;
        return Ok(ExitCode::SUCCESS);
    };
    let is_file = files::extension(given_name) == "toml";
    let own = is_file.then(|| Lesson::read(given_name)).transpose()?;
    let first = first_step(given_name, own.clone())?;
    let name = &first.lesson.name;
    let has_layer_flags = layer_options != LayerOptions::default() || args.patch.is_some();
    let output = args.output.as_ref();
    if args.key || output.is_some_and(|output| files::extension(output) == "toml") {
        let is_of_a_figure = has_layer_flags
            || args.input.is_some()
            || args.beat.is_some()
            || !args.step.is_empty()
            || args.exact
            || args.light
            || args.large_type;
        ensure!(
            !is_of_a_figure,
            "a key or a copy is of the whole lesson, and takes no other flags"
        );
        return hand_out(&first.lesson, given_name, output);
    }
    let output = output.with_context(|| {
        let window = if is_file { name } else { "--workspace learn" };
        format!("give --output or --key, or open the lesson in the window: convscope {window}")
    })?;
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
        "-o {}: the output must be a .gif, a .png or an .svg, or a .toml copy",
        output.display()
    );
    ensure!(
        format != "gif" || args.beat.is_none(),
        "--beat picks a still, and a GIF shows the beats in turn"
    );
    ensure!(format == "gif" || args.step.len() < 2, "--step: a still is of one step");

    let shown = if format == "gif" { &steps[..] } else { &steps[..1] };
    let is_changed = has_layer_flags || args.exact;
    if let Some(place) = shown.iter().find(|it| is_changed && !it.step().questions.is_empty()) {
        bail!(
            "step {} has questions on its own numbers, so no flag can change them",
            place.step + 1
        );
    }
    let is_source = args.input.as_ref().is_some_and(|input| !SceneFile::is_at(input.as_ref()));
    ensure!(
        !is_source || shown.iter().any(|place| place.input().is_none()),
        "--input: {name} has an input of its own"
    );

    let input = args.input.as_deref().unwrap_or("sample:astronaut".as_ref());
    let mut file = args.input_flags.open(input)?;
    let read = layer_options.files().chain(is_file.then_some(given_name.as_os_str()));
    super::flags::check_output(output, &file, read)?;
    let mut bookmark = std::mem::take(&mut file.view.lesson);
    bookmark.own = own;
    if Place::of(&bookmark).lesson != first.lesson {
        first.open(&mut bookmark);
    }
    bookmark.changes.patch = args.patch.or(bookmark.changes.patch);
    bookmark.cut.exact |= args.exact;
    let load = || layer_options.load_for_lesson(&mut file, &mut bookmark.changes, &super::tell);
    let (input, gpu) = rayon::join(load, Gpu::open);
    let (frame, gpu) = (input?, gpu?);

    if bookmark.cut.centre == Cut::default().centre {
        bookmark.cut.centre = learn::lively_centre(&frame);
    }

    if is_file {
        // A mistake in a step that is not drawn is the teacher's to know too.
        let is_unseen = |place: &Place| !shown.contains(place) && !place.step().diagram.is_timed;
        learn::work_through(gpu.clone(), &first.lesson, is_unseen)?;
    }
    let mut engine = Engine::new(gpu.clone(), RunMode::Once);
    let mut work = |place: &Place| -> Result<_> {
        let exercise = place.exercise(&bookmark, file.scene.precision, frame.shape());
        let worked = Worked::new(&mut engine, place, exercise, &frame);
        let worked = worked.with_context(|| format!("step {} of {name}", place.step + 1))?;
        let (input, has_one) =
            (worked.example.input.shape(), !place.step().diagram.takes_the_source());
        if let Some([h, w]) = args.patch.filter(|&patch| !has_one || patch != [input.h, input.w]) {
            let taken = if has_one { format!("{} × {}", input.h, input.w) } else { "all".into() };
            bail!(
                "--patch {h},{w}: with this filter and source, step {} takes {taken} of it",
                place.step + 1
            );
        }
        Ok(Arc::new(worked))
    };
    let mut camera =
        LessonRenderer::new(gpu, egui::Theme::from_dark_mode(!args.light), args.large_type);
    if format == "gif" {
        camera.film(output, &steps, work, &Progress::default())?;
    } else {
        let worked = work(&steps[0])?;
        let beat = args.beat.map_or(worked.beats(), NonZeroUsize::get);
        ensure!(beat <= worked.beats(), "--beat {beat}: this step has {} beats", worked.beats());
        // Questions make a worksheet, and a beat its solution.
        let asks = args.beat.is_none() && !worked.tasks.is_empty();
        camera.still(output, &worked, Moment::done(beat - 1), asks)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn names() -> Vec<&'static str> {
    LESSONS.iter().map(|lesson| lesson.name.as_str()).collect()
}

/// Of the lesson that was read from a file, or else of the built-in one.
fn first_step(name: &Path, own: Option<OwnLesson>) -> Result<Place> {
    let first = Place::own(&Bookmark { own, ..Bookmark::default() });
    let first = first.or_else(|| Place::named(name.to_str()?)).with_context(|| {
        let (name, names) = (name.display(), names().join(", "));
        format!("'{name}' is not a lesson: give a .toml file, or choose from {names}")
    })?;
    first.lesson.mistake.clone().map_or(Ok(first), |mistake| Err(mistake.into()))
}

/// Writes a copy to `output`, or without one prints the key.
fn hand_out(lesson: &Arc<Lesson>, name: &Path, output: Option<&PathBuf>) -> Result<ExitCode> {
    let Some(output) = output else {
        write!(std::io::stdout(), "{}", learn::answer_key(Gpu::open()?, lesson)?)?;
        return Ok(ExitCode::SUCCESS);
    };
    // Running the command again must not undo a day of translating.
    ensure!(
        !output.exists(),
        "-o {}: it exists, and a copy of {} replaces nothing",
        output.display(),
        name.display()
    );
    export::text(output, &learn::editable_copy(Gpu::open()?, lesson)?)?;
    Ok(ExitCode::SUCCESS)
}
