//! Records a figure as it changes. Changes that the encoder has no time for are left out.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::base::progress::Progress;
use crate::compute::gpu::Gpu;
use crate::draw::export::{Canvas, MapsFigure, MapsPart, Recording, Style, Subject};
use crate::model::evaluation::ViewData;
use crate::model::scene::View;

/// Dropping it finishes the file.
pub struct ScreenRecorder {
    pub start: Instant,
    /// What it records of the session's maps. Without that, the window sends the figures.
    pub part: Option<MapsPart>,
    frames: mpsc::SyncSender<(Arc<dyn Subject>, Instant)>,
    last: Option<(u64, View)>,
}

impl ScreenRecorder {
    /// Also gives the work of encoding, for another thread to do.
    pub fn new(
        gpu: Arc<Gpu>,
        part: Option<MapsPart>,
        style: Style,
        path: PathBuf,
    ) -> (Self, impl FnOnce(&Progress) -> Result<()> + use<>) {
        let (frames, received) = mpsc::sync_channel::<(Arc<dyn Subject>, Instant)>(1);
        let encode = move |progress: &Progress| {
            let (mut figure, mut time) = received.recv().ok().context("nothing was recorded")?;
            let mut recording = Recording::start(&path, style.pixels)?;
            if figure.is_a_drawing() {
                recording = recording.of_drawings();
            }
            let mut canvas = Canvas::new(gpu, style.theme);
            loop {
                let (picture, next) = (canvas.picture(&*figure, &style)?, received.recv());
                progress.check()?;
                let Ok(next) = next else {
                    recording.push(picture, time.elapsed().max(Duration::from_millis(40)))?;
                    return recording.finish();
                };
                recording.push(picture, next.1 - time)?;
                (figure, time) = next;
            }
        };
        (Self { start: Instant::now(), part, frames, last: None }, encode)
    }

    /// Gives whether the encoder had time for it.
    pub fn send(&self, figure: Arc<dyn Subject>) -> bool {
        self.frames.try_send((figure, Instant::now())).is_ok()
    }

    pub fn offer(&mut self, view_data: &Arc<ViewData>, view: &View) {
        let now = Some((view_data.serial, view.clone()));
        if let Some(part) = self.part.filter(|_| now != self.last)
            && self
                .send(Arc::new(MapsFigure::new(part, view_data.clone(), view.clone()).in_passing()))
        {
            self.last = now;
        }
    }
}
