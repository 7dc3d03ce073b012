use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::bar::Bar;
use super::chosen_maps::ChosenMaps;
use super::flags::{SceneFlags, pair, positive};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::draw::display::MapFace;
use crate::draw::export;
use crate::explain::likes::{Recipe, Synthesis, USUAL_STEPS};
use crate::math::tensor::Rgb8;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scene whose layers to take; of any other input, only the shape counts
    #[arg(default_value = "sample:astronaut", hide_default_value = true)]
    input: OsString,
    /// A labelled sheet or, for one --map, its picture alone
    #[arg(short, long, value_name = "OUT.png")]
    output: PathBuf,
    /// A map of --layer; it can be given several times [default: every map]
    #[arg(long, value_name = "N")]
    map: Vec<usize>,
    /// The steps of gradient ascent
    #[arg(long, value_parser = positive, default_value_t = USUAL_STEPS)]
    steps: usize,
    /// Another gives other pictures of the same thing
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A deep layer's pictures' size [default: as much as one of its pixels takes in]
    #[arg(long, value_name = "S|H,W", value_parser = pair)]
    picture: Option<[usize; 2]>,
    /// First find each layer's fastest method on this GPU, which later runs use too
    #[arg(long)]
    tune: bool,
    #[command(flatten)]
    scene: SceneFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let chosen = ChosenMaps::new(&args.input, &args.scene, &args.map, Some(&args.output))?;
    let ChosenMaps { scene, frame, layer, title, maps, gpu } = &chosen;
    let recipe = Recipe { steps: args.steps, seed: args.seed, size: args.picture };
    let engine = Engine::new(gpu.clone(), RunMode::Once);
    let mut synthesis = Synthesis::new(engine, scene, *frame, *layer, recipe)?;
    if args.tune {
        synthesis.tune(maps.len().min(synthesis.batch()))?;
    }

    let (bar, mut pictures) = (Bar::new(), Vec::new());
    let whole = bar.progress();
    for batch in maps.chunks(synthesis.batch()) {
        let (before, all) = (pictures.len(), maps.len());
        let stage = format!("{before} of {all} maps finished");
        let progress = Progress::watched(|status| {
            let done = before as f32 + status.done.unwrap_or(0.0) * batch.len() as f32;
            whole.report_stage(&stage, done / all as f32).is_ok()
        });
        pictures.extend(synthesis.run(batch, &progress, || false, drop)?);
    }
    if let [Rgb8 { width, height, bytes }] = &pictures[..] {
        let picture = image::RgbImage::from_raw(*width as u32, *height as u32, bytes.clone());
        let picture = image::DynamicImage::from(picture.expect("it is whole"));
        export::png(&args.output, &picture.into_rgba8())?;
    } else {
        let face = |(map, picture)| MapFace::single(map, Some(Arc::new(picture)));
        let faces = Vec::from_iter(maps.iter().zip(pictures).map(face));
        chosen.write(&args.output, faces, format!("{title}: what each map looks for"))?;
    }
    Ok(ExitCode::SUCCESS)
}
