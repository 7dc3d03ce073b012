//! Records the sheet of maps as it changes. Changes that the encoder has no time for are left out.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::base::progress::Progress;
use crate::compute::gpu::Gpu;
use crate::draw::export::{Canvas, MapsFigure, MapsPart, Recording, Style};
use crate::model::evaluation::ViewData;
use crate::model::scene::View;

/// Dropping it finishes the file.
pub struct ScreenRecorder {
    pub start: Instant,
    frames: mpsc::SyncSender<(Arc<ViewData>, View, Instant)>,
    last: Option<(u64, View)>,
}

impl ScreenRecorder {
    /// Also gives the work of encoding, for another thread to do.
    pub fn new(
        gpu: Arc<Gpu>,
        part: MapsPart,
        style: Style,
        path: PathBuf,
    ) -> (Self, impl FnOnce(&Progress) -> Result<()> + use<>) {
        let (frames, received) = mpsc::sync_channel::<(Arc<ViewData>, View, Instant)>(1);
        let encode = move |progress: &Progress| {
            let (mut view_data, mut view, mut time) = received.recv()?;
            let mut recording = Recording::start(&path, style.pixels)?;
            let mut canvas = Canvas::new(gpu, style.theme);
            loop {
                let figure = MapsFigure::new(part, view_data, view).in_passing();
                let (picture, next) = (canvas.picture(&figure, &style)?, received.recv());
                progress.check()?;
                let Ok(next) = next else {
                    recording.push(picture, time.elapsed().max(Duration::from_millis(40)))?;
                    return recording.finish();
                };
                recording.push(picture, next.2 - time)?;
                (view_data, view, time) = next;
            }
        };
        (Self { start: Instant::now(), frames, last: None }, encode)
    }

    pub fn offer(&mut self, view_data: &Arc<ViewData>, view: &View) {
        let now = Some((view_data.serial, view.clone()));
        if now != self.last
            && self.frames.try_send((view_data.clone(), view.clone(), Instant::now())).is_ok()
        {
            self.last = now;
        }
    }
}
