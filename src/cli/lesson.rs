use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::bar::Bar;
use super::flags::{InputFlags, LayerFlags, pair};
use crate::app::headless::{LayerOptions, LessonRun};
use crate::base::files;
use crate::compute::gpu::Gpu;
use crate::draw::export::{self, Format, Style};
use crate::learn::{self, LESSONS, Lesson, Place};
use crate::model::scene::{Bookmark, Cut, OwnLesson, SceneFile};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A built-in lesson, or a file in their form. Without one, their names are listed
    #[arg(value_name = "NAME|FILE.toml")]
    name: Option<PathBuf>,
    /// A .gif or .mp4 of the lesson, a .pdf with a page a step, a .png or .svg of one step, or a .toml copy to edit
    #[arg(short, long, value_name = "OUT", requires = "name")]
    output: Option<PathBuf>,
    /// Print the lesson's questions with their answers
    #[arg(long, requires = "name", conflicts_with = "output")]
    key: bool,
    /// The height and width of the input that is cut from the source
    #[arg(long, value_name = "H,W", value_parser = pair, allow_negative_numbers = true)]
    patch: Option<[usize; 2]>,
    /// Only these steps [default: the first for a .png or .svg, and otherwise all]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    step: Vec<NonZeroUsize>,
    /// For a still of one step, how many beats of the step are done [default: as on its slide]
    #[arg(long, value_name = "N")]
    beat: Option<NonZeroUsize>,
    /// Use the picture's own values, and not the digits 0 to 9
    #[arg(long)]
    exact: bool,
    /// Only the diagram, with no title, working, sentences or code
    #[arg(long)]
    figure_only: bool,
    /// The width and height in pixels [default: 1920,1080; half that for a .gif; its own for one still with --figure-only]
    #[arg(long, value_name = "W,H", value_parser = frame, allow_negative_numbers = true)]
    frame: Option<[usize; 2]>,
    /// Leave out the background of a .png, .svg or .pdf
    #[arg(long)]
    transparent: bool,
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
            || args.figure_only
            || args.frame.is_some()
            || args.transparent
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
    let format = Format::of(output).with_context(|| {
        let kinds = "a .gif, a .png, an .svg, a .pdf or an .mp4, or a .toml copy";
        format!("-o {}: the output must be {kinds}", output.display())
    })?;
    ensure!(
        !format.moves() || args.beat.is_none(),
        "--beat picks a still, and a GIF or an MP4 shows the beats in turn"
    );
    let is_of_one = matches!(format, Format::Png | Format::Svg) || args.beat.is_some();
    ensure!(!is_of_one || args.step.len() < 2, "--step: a still is of one step");
    let style = args.style(format)?;

    let shown = if is_of_one { &steps[..1] } else { &steps[..] };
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
    ensure!(
        args.patch.is_none() || shown.iter().any(Place::cuts_a_patch),
        "--patch: this step cuts none from the source"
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

    let run = LessonRun {
        steps: shown.to_vec(),
        bookmark,
        frame,
        precision: file.scene.precision,
        patch: args.patch,
        beat: args.beat.map(NonZeroUsize::get),
        large_type: args.large_type,
        style,
        has_own_size: args.figure_only && args.frame.is_none() && shown.len() == 1,
    };
    run.write(output, gpu, &Bar::new().progress())?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn style(&self, format: Format) -> Result<Style> {
        let theme = egui::Theme::from_dark_mode(!self.light);
        let halved = if format == Format::Gif { 2 } else { 1 };
        let pixels = self.frame.unwrap_or(Style::SLIDE.map(|side| side / halved));
        let plain = Style { with_text: !self.figure_only, ..Style::new(pixels, theme) };
        plain.check(format).context("--frame")?;
        let style = Style { is_transparent: self.transparent, ..plain };
        style.check(format).context("--transparent")?;
        Ok(style)
    }
}

fn frame(text: &str) -> Result<[usize; 2], &'static str> {
    let sides = pair(text).ok().filter(|sides| sides.iter().all(|&side| side >= 16));
    sides.ok_or("expected a width and a height of at least 16, as W,H")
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
