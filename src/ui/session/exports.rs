use std::path::PathBuf;

use super::recorder::Recorder;
use super::{Purpose, Session};
use crate::export::{self, SheetCamera};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Export {
    Grid,
    Map,
    Array,
    PyTorch,
    Gif,
    Video,
}

impl Export {
    pub fn title(self) -> &'static str {
        match self {
            Self::Grid => "Labelled grid as PNG",
            Self::Map => "Selected map as PNG",
            Self::Array => "All maps as .npy",
            Self::PyTorch => "PyTorch code",
            Self::Gif => "Record a GIF",
            Self::Video => "Record a video",
        }
    }

    fn file_name(self, stem: &str, map: usize) -> String {
        match self {
            Self::Grid => format!("{stem}-maps.png"),
            Self::Map => format!("{stem}-map-{map}.png"),
            Self::Array => format!("{stem}-maps.npy"),
            Self::PyTorch => "stack.py".into(),
            Self::Gif => format!("{stem}-maps.gif"),
            Self::Video => format!("{stem}-maps.mp4"),
        }
    }
}

impl Session {
    pub fn export(&mut self, what: Export) {
        let name = what.file_name(&self.name(), self.view.map);
        self.ask_path(what.title(), Purpose::Save(name), move |session, path| {
            session.export_to(what, path)
        });
    }

    /// The code for the whole stack, or why there is none.
    pub fn pytorch(&self) -> anyhow::Result<String> {
        anyhow::ensure!(
            self.scene.network.is_none(),
            "only hand-built layers are written as PyTorch code"
        );
        let frame = self.input.frame().ok_or(anyhow::anyhow!("the source is still opening"))?;
        let (graph, stack) = self.scene.graph(frame.shape());
        stack.problem.map_or_else(|| Ok(export::pytorch(&graph)), |problem| Err(problem.into()))
    }

    fn export_to(&mut self, what: Export, path: PathBuf) {
        // What is on screen through a problem is not this scene's result.
        let Some(showing) = self.showing.clone().filter(|_| self.problem.is_none()) else {
            return self.complain("there is nothing to export until the layer runs");
        };
        let (gpu, view, theme, target) =
            (self.screen.gpu.clone(), self.view.clone(), self.ctx.theme(), path.clone());
        let done =
            move |session: &mut Self, ()| session.tell(format_args!("Wrote {}", path.display()));
        if matches!(what, Export::Gif | Export::Video) {
            let (recorder, record) = Recorder::new(gpu, theme, target);
            self.recorder = Some(recorder);
            // The error is part of the result, so that a failed recording is ended too.
            return self.tasks.spawn(
                Some("Recording"),
                |cancel| Ok(record(cancel)),
                move |session, result| match result {
                    Ok(()) => done(session, ()),
                    Err(error) => {
                        session.recorder = None;
                        session.complain(error);
                    }
                },
            );
        }
        let code = (what == Export::PyTorch).then(|| self.pytorch());
        let write = move |cancel: &super::tasks::Cancel| match (what, code) {
            (_, Some(code)) => export::text(&target, &code?),
            (Export::Array, _) => {
                let (value, dims) = (&showing.maps.value, <[usize; 4]>::from(showing.maps.shape()));
                export::value(&target, &dims, (value, &gpu), || Ok(cancel.check()?))
            }
            _ => {
                let mut camera = SheetCamera::new(gpu, theme);
                let picture = if what == Export::Map {
                    camera.map(&showing, &view)
                } else {
                    camera.grid(&showing, &view)
                }?;
                cancel.check()?;
                export::png(&target, &picture)
            }
        };
        self.tasks.spawn(Some("Exporting"), write, done);
    }
}
