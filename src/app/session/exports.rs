use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::recorder::ScreenRecorder;
use super::tasks::Effect;
use super::{Session, Stale, Writer};
use crate::app::headless::{ExplainRun, ExplanationFormat};
use crate::base::progress::Progress;
use crate::compute::gpu::Gpu;
use crate::draw::export::{self, GridRenderer, MapsPart, Style};
use crate::explain::Target;
use crate::model::evaluation::ViewData;
use crate::model::scene::View;

/// An export that waits for the scene's maps, and the view of them.
pub(super) type WaitingExport = mpsc::Sender<Result<(Arc<ViewData>, View), Stale>>;

/// What is written with no choices to make. Figures go through their dialog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Export {
    Map,
    Array,
    HeatArray,
    Evidence,
    PyTorch,
}

impl Export {
    pub fn title(self) -> &'static str {
        match self {
            Self::Map => "Selected map, one pixel a value",
            Self::Array => "All maps as .npy",
            Self::HeatArray => "Heat map as .npy",
            Self::Evidence => "Evidence and trust as JSON",
            Self::PyTorch => "PyTorch code",
        }
    }

    /// `None` unless it is of what the view asks the reason for.
    pub fn explanation(self) -> Option<ExplanationFormat> {
        match self {
            Self::HeatArray => Some(ExplanationFormat::Npy),
            Self::Evidence => Some(ExplanationFormat::Json),
            _ => None,
        }
    }

    pub fn file_name(self, stem: &str, map: usize) -> String {
        match self {
            Self::Map => format!("{stem}-map-{map}.png"),
            Self::Array => format!("{stem}-maps.npy"),
            Self::HeatArray => format!("{stem}-why.npy"),
            Self::Evidence => format!("{stem}-why.json"),
            Self::PyTorch => "stack.py".into(),
        }
    }
}

impl Session {
    /// The code for the whole stack, or why there is none.
    pub fn pytorch(&self) -> anyhow::Result<String> {
        anyhow::ensure!(
            self.scene.network.is_none(),
            "only hand-built layers are written as PyTorch code"
        );
        anyhow::ensure!(!self.input.is_stand_in(), Stale::SourceStandsIn);
        let frame = self.input.frame().ok_or(anyhow::anyhow!("the source is still opening"))?;
        Ok(export::pytorch(&self.scene.lower(frame.shape())?.complete()?.network.plain))
    }

    /// Hands the maps to the exports that wait for them, once they are the scene's.
    pub(super) fn serve_exports(&mut self) {
        let result = self.result();
        if result.as_ref().err() != Some(&Stale::Computing) {
            for export in self.waiting_exports.drain(..) {
                // It may have been cancelled.
                let _ = export.send(result.clone().map(|view_data| (view_data, self.view.clone())));
            }
        }
    }

    pub(super) fn export(&mut self, what: Export, path: PathBuf, theme: egui::Theme) {
        match what {
            Export::PyTorch => {
                let code = self.pytorch();
                self.write_file(path, Box::new(|path, _| export::text(path, &code?)));
            }
            _ => self.export_maps(what, path, theme),
        }
    }

    pub(super) fn write_file(&mut self, path: PathBuf, write: Writer) {
        let work = move |progress: &Progress| write(&path, progress).map(|()| path);
        self.tasks.spawn("Exporting", Effect::Outside, work, Self::tell_written);
    }

    fn export_maps(&mut self, what: Export, path: PathBuf, theme: egui::Theme) {
        let (sender, maps) = mpsc::channel();
        self.waiting_exports.push(sender);
        let gpu = self.gpu.clone();
        let write = move |path: &Path, progress: &Progress| {
            let (view_data, view) = await_maps(&maps, progress)
                .with_context(|| format!("{} was not written", path.display()))?;
            match (what, what.explanation()) {
                (Export::Array, _) => write_array(path, &view_data, &gpu, progress)?,
                // It is worked out anew, so it cannot be of an earlier frame or question.
                (_, Some(format)) => {
                    let run = ExplainRun::asked_of(&view_data, &view.why)
                        .context("there is no heat map: click a class, or a pixel of a map")?;
                    let ranked = matches!(run.target, Target::Class(_)).then_some(view_data.layer);
                    let origin = (&view_data.request).into();
                    ExplainRun { ranked, ..run }.write(
                        path,
                        format,
                        origin,
                        gpu,
                        progress,
                        &|_| (),
                    )?;
                }
                _ => {
                    let picture = GridRenderer::new(gpu, theme).map(&view_data, &view)?;
                    progress.check()?;
                    export::png(path, &picture)?;
                }
            }
            Ok(())
        };
        self.write_file(path, Box::new(write));
    }

    pub(super) fn record(&mut self, path: PathBuf, part: Option<MapsPart>, style: Style) {
        let (recorder, record) = ScreenRecorder::new(self.gpu.clone(), part, style, path.clone());
        self.recorder = Some(recorder);
        // The error is part of the result, so that a failed recording is ended too.
        let work = |progress: &Progress| Ok(record(progress));
        self.tasks.spawn("Finishing the recording", Effect::Outside, work, |session, result| {
            match result {
                Ok(()) => session.tell_written(path),
                Err(error) => {
                    session.recorder = None;
                    session.complain(error);
                }
            }
        });
    }

    fn tell_written(&mut self, path: PathBuf) {
        self.tell(format_args!("Wrote {}", path.display()));
    }
}

fn await_maps<T>(maps: &mpsc::Receiver<Result<T, Stale>>, progress: &Progress) -> Result<T> {
    loop {
        match maps.recv_timeout(Duration::from_millis(50)) {
            Ok(maps) => return Ok(maps?),
            Err(mpsc::RecvTimeoutError::Timeout) => progress.check()?,
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                bail!("the scene was closed before its maps were ready")
            }
        }
    }
}

fn write_array(path: &Path, view_data: &ViewData, gpu: &Gpu, progress: &Progress) -> Result<()> {
    let dims = <[usize; 4]>::from(view_data.maps.shape());
    export::value(path, &dims, &view_data.drawn().value, gpu, progress)
}
