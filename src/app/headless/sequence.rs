//! Runs a scene on every picture of its source, into arrays or a video.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::Tell;
use super::explain::order_by_evidence;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::export::{GridRenderer, Recording, Stack};
use crate::model::evaluation::{Evaluator, Request, ShowError, Stream, Streamed};
use crate::model::scene::SceneFile;
use crate::source::{Pictures, Source};

/// The longest side of a video of maps.
const VIDEO_SIDE: usize = 1920;

/// With `names` for the layers it is a .npz, and otherwise a .npy of the only one. Gives whether no
/// picture was left out.
pub(super) fn write_arrays(
    path: &Path,
    stream: Stream,
    names: Option<&[String]>,
    progress: &Progress,
    tell: Tell,
) -> Result<bool> {
    let mut stacks = stream.layers.iter().map(|_| Stack::new(path)).collect::<Result<Vec<_>>>()?;
    let (mut files, mut skipped) = (Vec::<String>::new(), 0);
    stream.run(progress, |item| {
        match item {
            Streamed::Note(note) => tell(note),
            Streamed::Skipped(why) => {
                skipped += 1;
                tell(format!("left out: {why}"));
            }
            Streamed::Results { pictures, layers, .. } => {
                if let Some((stack, rows)) =
                    stacks.iter().zip(&layers).find(|(it, rows)| !it.takes(rows))
                {
                    bail!(
                        "{} gives a result of {}, and {} one of {}, so they cannot be one array: \
                         --resize H,W gives all pictures one size",
                        pictures[0].name,
                        row_shape(&rows.dims),
                        files[0],
                        row_shape(stack.dims.as_deref().unwrap_or_default()),
                    );
                }
                stacks
                    .par_iter_mut()
                    .zip(&layers)
                    .try_for_each(|(stack, rows)| stack.push(rows))?;
                files.extend(pictures.into_iter().map(|picture| picture.name));
            }
        }
        Ok(())
    })?;
    let source = &stream.scene.source;
    account_for(source, files.len(), skipped, tell)?;
    let Some(names) = names else { return stacks.swap_remove(0).finish().map(|()| skipped == 0) };
    let files = if source.is_sequence() { &files[..] } else { &[] };
    Stack::finish_all(path, names.iter().map(String::as_str).zip(stacks).collect(), files)?;
    Ok(skipped == 0)
}

/// One frame of the grid for each of the source's, at the source's own rate. Gives whether none was
/// left out.
pub(super) fn write_video(
    path: &Path,
    file: SceneFile,
    is_alone: bool,
    gpu: Arc<Gpu>,
    progress: &Progress,
    tell: Tell,
) -> Result<bool> {
    let SceneFile { scene, mut view } = file;
    let mut pictures = Pictures::open(&scene.source, scene.feed_options())?;
    if let Some(note) = pictures.note.take() {
        tell(note);
    }
    let (length, fps) = (pictures.length, f64::from(pictures.fps));
    // Colour scales glide from frame to frame, but a folder's pictures have nothing in common.
    let is_moving = !matches!(&scene.source, Source::File(path) if path.is_dir());
    let mut evaluator = Evaluator::new(Engine::new(gpu.clone(), RunMode::Once));
    let mut renderer = GridRenderer::new(gpu, egui::Theme::Dark);
    let (mut started, mut written, mut skipped) = (None, 0, 0);
    let painted = scene.painter();
    for (label, reading) in &mut pictures {
        let (done, all) = (written + skipped, length.max(written + skipped + 1));
        progress.report_stage(format_args!("{done} of {all}"), done as f32 / all as f32)?;
        let shown = reading.map_err(|error| error.to_string()).map(|reading| {
            let mut request = Request::still(scene.clone(), painted(reading.frame), &view);
            (request.position, request.is_moving) = (label.position, is_moving);
            request.focus.alone = is_alone;
            evaluator.show(request, &Progress::watched(|_| progress.check().is_ok()))
        });
        let why = match shown {
            Ok(Ok(view_data)) => {
                if let Some(problem) = &view_data.rival_problem {
                    bail!("the other side of the scene's comparison: {problem}");
                }
                if started.is_none() {
                    // Tiles hold their places through the video.
                    order_by_evidence(&mut view, &view_data, evaluator.engine.gpu())?;
                    let (size, density) = GridRenderer::natural_size(&view_data, &view, VIDEO_SIDE);
                    started = Some((Recording::start_at_rate(path, size, fps)?, size, density));
                }
                let (recording, size, density) = started.as_mut().expect("it has been started");
                renderer.draw(&view_data, &view, *size, *density)?;
                recording.push(renderer.canvas.read()?, Duration::from_secs_f64(fps.recip()))?;
                written += 1;
                continue;
            }
            Ok(Err(ShowError::Engine(error))) => return Err(error.into()),
            Ok(Err(misfit)) => format!("{}: {misfit}", label.name),
            Err(unreadable) => unreadable,
        };
        skipped += 1;
        tell(format!("left out: {why}"));
    }
    progress.report_stage(format_args!("{0} of {0}", written + skipped), 1.0)?;
    if let Some(note) = pictures.shortfall() {
        tell(format!("{}: {note}", scene.source.title()));
    }
    account_for(&scene.source, written, skipped, tell)?;
    started.context("nothing was recorded")?.0.finish()?;
    Ok(skipped == 0)
}

fn account_for(source: &Source, written: usize, skipped: usize, tell: Tell) -> Result<()> {
    ensure!(written > 0, "{}: none of its pictures could be run", source.title());
    if skipped > 0 {
        tell(format!("{}: {written} written, and {skipped} left out", source.title()));
    }
    Ok(())
}

fn row_shape(dims: &[usize]) -> String {
    dims.iter().skip(1).map(usize::to_string).collect::<Vec<_>>().join("×")
}
