use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::bar::Bar;
use super::chosen_maps::ChosenMaps;
use super::flags::{SceneFlags, positive};
use super::print_lines;
use crate::base::cache;
use crate::draw::display::MapFace;
use crate::explain::likes::{Best, Scan, USUAL_HITS};

const MOST_HITS: usize = 1024;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A folder of pictures, a video, or a scene of one
    #[arg(value_name = "FOLDER")]
    input: OsString,
    /// Only this map of --layer; it can be given several times [default: every map]
    #[arg(long, value_name = "N")]
    map: Vec<usize>,
    /// How many pictures each map keeps
    #[arg(long, value_name = "N", value_parser = positive, default_value_t = USUAL_HITS)]
    count: usize,
    /// Print one JSON object for each picture of each map
    #[arg(long)]
    json: bool,
    /// Also draw each map's patches
    #[arg(short, long, value_name = "SHEET.png")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scene: SceneFlags,
}

#[derive(Serialize)]
struct Line<'a> {
    map: usize,
    file: &'a str,
    value: f32,
    y: usize,
    x: usize,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.count <= MOST_HITS, "--count: a map keeps at most {MOST_HITS} pictures");
    let output = args.output.as_deref();
    let chosen = ChosenMaps::new(&args.input, &args.scene, &args.map, output)?;
    let ChosenMaps { scene, layer, title, maps, gpu, .. } = &chosen;

    let (most_hits, cache) = (args.count, cache::folder());
    let scan = Scan { scene, layer: *layer, most_hits, gpu: gpu.clone(), cache };
    let best = scan.run(&Bar::new().progress(), |_| {})?;
    for note in &best.notes {
        eprintln!("{note}");
    }
    let dead = Vec::from_iter(maps.iter().filter(|&&map| best.is_dead(map)).map(usize::to_string));
    if !dead.is_empty() {
        eprintln!("dead on all {} pictures: map {}", best.pictures, dead.join(", "));
    }
    if let Some(path) = output {
        let faces = Vec::from_iter(maps.iter().map(|&map| MapFace::of_patches(&best, map)));
        let source = scene.source.title();
        let footnote =
            format!("{title}: the best patches of {} pictures in {source}", best.pictures);
        chosen.write(path, faces, footnote)?;
    }
    print_lines(&match args.json {
        true => {
            lines(&best, maps).map(|it| serde_json::to_string(&it)).collect::<Result<_, _>>()?
        }
        false => table(&best, maps),
    })?;
    Ok(super::verdict(best.skipped == 0))
}

fn lines<'a>(best: &'a Best, maps: &'a [usize]) -> impl Iterator<Item = Line<'a>> {
    let hits = maps.iter().flat_map(|&map| best.hits[map].iter().map(move |hit| (map, hit)));
    hits.map(|(map, hit)| Line {
        map,
        file: &hit.file,
        value: hit.value,
        y: hit.at[0],
        x: hit.at[1],
    })
}

fn table(best: &Best, maps: &[usize]) -> Vec<String> {
    let heading = format!("{:>4}  {:>13}  {:>4}  {:>4}  file", "map", "value", "y", "x");
    let row =
        |Line { map, file, value, y, x }| format!("{map:4}  {value:13}  {y:4}  {x:4}  {file}");
    [heading].into_iter().chain(lines(best, maps).map(row)).collect()
}
