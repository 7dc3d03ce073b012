//! Hands a recording its pictures, where only the window has them: a view, or the heat map.

use std::sync::Arc;

use anyhow::Result;
use eframe::egui_wgpu::RenderState;
use egui::Theme;

use super::offers::{self, Offer};
use super::regions::Regions;
use crate::app::session::{Command, Stale};
use crate::draw::export::{Capturer, Subject};
use crate::ui::ViewContext;

pub(super) struct Film {
    pub offer: Offer,
    pub theme: Theme,
    capturer: Capturer,
}

impl Film {
    pub(super) fn new(offer: Offer, theme: Theme, window: &RenderState) -> Self {
        Self { offer, theme, capturer: Capturer::new(window) }
    }

    /// While its figure is out of sight, the recording rests on the last picture.
    pub(super) fn shoot(&mut self, cx: &mut ViewContext, regions: &Regions) {
        match self.figure(cx, regions) {
            Ok(Some(figure)) if let Some(recorder) = cx.session.recorder() => {
                recorder.send(figure);
            }
            Ok(_) => {}
            Err(error) => {
                cx.send(Command::StopRecording);
                cx.complain(format_args!("the recording ends here: {error:#}"));
            }
        }
    }

    fn figure(&mut self, cx: &ViewContext, regions: &Regions) -> Result<Option<Arc<dyn Subject>>> {
        let is_own = matches!(cx.session.result(), Ok(_) | Err(Stale::Computing));
        let Some(view_data) = cx.session.view_data().filter(|_| is_own) else { return Ok(None) };
        Ok(match self.offer {
            Offer::Region(name) => {
                offers::capture(cx, view_data, name, regions, &mut self.capturer)?
                    .map(|capture| Arc::new(capture) as _)
            }
            _ => offers::heat_figure(cx, None)?.map(|figure| Arc::new(figure) as _),
        })
    }
}
