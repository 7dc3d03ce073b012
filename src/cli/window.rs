use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::choices;
use super::flags::{InputFlags, LayerFlags, MagnitudeFlag};
use super::network::NetworkFlags;
use crate::app::headless::LayerOptions;
use crate::app::session::Start;
use crate::compute::kernel::Kernel;
use crate::diagnose::{MOST_OFFERS, Offer, Part, cast};
use crate::math::tensor::Shape;
use crate::model::import::ModelSource;
use crate::model::scene::{InputDims, Known, SceneFile, StartingScene, Workspace};
use crate::source::{CameraChoice, Source};
use crate::ui::{self, Launch};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A picture, tensor, video, folder or scene to open; further files open as if dropped on the window
    #[arg(value_name = "FILE")]
    files: Vec<OsString>,
    /// Open a ready-made scene
    #[arg(long, value_name = "SCENE", conflicts_with = "files", value_parser = starting_scenes())]
    start: Option<&'static StartingScene>,
    /// Turn on a camera
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    camera: Option<usize>,
    /// Where the window opens
    #[arg(long, value_parser = choices::<Workspace>())]
    workspace: Option<Workspace>,
    #[arg(long = ui::AFTER_FAILURE, hide = true)]
    after: Option<ui::Failure>,
    /// Print a line once the window is open, for the program that started this one
    #[arg(long, hide = true)]
    announce: bool,
    #[command(flatten)]
    input_flags: InputFlags,
    #[command(flatten)]
    layer_flags: LayerFlags,
    #[command(flatten)]
    magnitude: MagnitudeFlag,
    #[command(flatten)]
    network_flags: NetworkFlags,
}

fn starting_scenes() -> impl TypedValueParser<Value = &'static StartingScene> {
    PossibleValuesParser::new(StartingScene::all().iter().map(|start| start.name))
        .map(|name| StartingScene::named(&name).expect("it is one of their names"))
}

pub(super) fn run(mut args: Args) -> Result<ExitCode> {
    let layer_options = args.layer_flags.options();
    // A model or a kernel is no source: it opens as if dropped on the window.
    let is_program =
        |file: &mut OsString| ModelSource::is_at(file.as_ref()) || Kernel::is_at(file.as_ref());
    let programs: Vec<_> = args.files.extract_if(.., is_program).collect();
    let paths: Vec<_> = args.files.iter().map(PathBuf::from).collect();
    let is_case = Offer::make_a_case(&paths, args.workspace == Some(Workspace::Debug))
        && paths.iter().all(|path| Offer::could_be(path));
    let first = if is_case { input_among(&paths)? } else { args.files.first().cloned() };
    let first = first.unwrap_or("sample:astronaut".into());
    let is_saved = SceneFile::is_at(first.as_ref());
    let user = Start::for_user();
    let mut file = match args.start {
        Some(start) => args.input_flags.apply(start.open(&user.data_folder)?)?,
        None => args.input_flags.open(&first)?,
    };
    if let Some(index) = args.camera {
        file.scene.source = Source::Camera(CameraChoice { index, ..CameraChoice::default() });
    }
    if let (Source::File(path), false) = (&file.scene.source, is_saved) {
        let exists = crate::source::file_of(path).exists();
        anyhow::ensure!(exists, "{}: no such file or folder", path.display());
    }
    args.network_flags.apply_to_window(&mut file)?;
    let has_flags = layer_options != LayerOptions::default();
    if is_saved || args.start.is_some() || file.scene.network.is_some() {
        layer_options.adjust(&mut file.scene)?;
    } else if has_flags {
        let input = InputDims::of(&file.scene.source)?;
        layer_options.describe_for_window(&mut file.scene, Known::of(&input), &super::tell)?;
    }
    args.magnitude.apply(&mut file);
    if let Some(note) = file.scene.state_axes() {
        eprintln!("{}: {note}", file.scene.source.title());
    }
    let asks_for_something = !args.files.is_empty() || file != SceneFile::default();
    let start = Start {
        scene: asks_for_something.then_some(file),
        saved: is_saved.then(|| SceneFile::open(first.as_ref())).transpose()?,
        dropped: args
            .files
            .iter()
            .skip(usize::from(!is_case))
            .chain(&programs)
            .map(PathBuf::from)
            .collect(),
        camera_allowed: args.camera.is_some(),
        workspace: args.workspace,
        ..user
    };
    let opened = || {
        if args.announce {
            // Whoever asked may have gone.
            let _ = writeln!(std::io::stdout(), "the window is open");
        }
    };
    ui::run(Launch { start, system_dialogs: true, after: args.after }, opened)?;
    Ok(ExitCode::SUCCESS)
}

/// Of a dump and its operands, in any order.
fn input_among(paths: &[PathBuf]) -> Result<Option<OsString>> {
    let offers = paths.iter().take(MOST_OFFERS).map(|path| Offer::read(path, 0, None));
    let mut offers = offers.collect::<Result<Vec<_>, _>>()?;
    cast(&mut offers, Shape::new(1, 3, 512, 512), 8);
    Ok(offers
        .into_iter()
        .find(|offer| offer.part == Some(Part::Input))
        .map(|offer| offer.path.into()))
}
