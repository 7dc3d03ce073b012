use egui::Ui;

use crate::app::session::Command;
use crate::source::{self, CameraChoice, CameraError, CameraInfo, Pattern, Source, SourceError};
use crate::ui::query::Query;
use crate::ui::{ViewContext, widgets};

#[derive(Default)]
pub(super) struct CameraMenu {
    /// Listed anew each time the menu opens. Listing starts no stream.
    openings: u32,
    list: Query<u32, Result<Vec<CameraInfo>, SourceError>>,
}

impl CameraMenu {
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let menu = ui.menu_button("Camera", |ui| {
            ui.set_max_width(260.0);
            match self.list.get(ui.ctx(), self.openings, source::cameras) {
                None => drop(ui.weak("Looking for cameras…")),
                Some((_, Err(error))) => drop(ui.label(widgets::sentence(error))),
                Some((_, Ok(cameras))) if cameras.is_empty() => {
                    ui.vertical(|ui| ui.weak(widgets::sentence(CameraError::NoneFound)));
                    if ui.button("Moving test pattern").clicked() {
                        cx.send(Command::OpenSource(Source::Pattern(Pattern::Moving)));
                    }
                }
                Some((_, Ok(cameras))) => cameras.iter().for_each(|camera| entries(ui, camera, cx)),
            }
        });
        self.openings += u32::from(menu.inner.is_none() && self.list.has_asked(&self.openings));
    }
}

fn entries(ui: &mut Ui, camera: &CameraInfo, cx: &mut ViewContext) {
    let current =
        if let Source::Camera(choice) = cx.session.scene().source { Some(choice) } else { None };
    let mirror = current.is_none_or(|current| current.mirror);
    let mut entry = |ui: &mut Ui, size, title: String| {
        let choice = CameraChoice { index: camera.index, size, mirror };
        if ui.selectable_label(current == Some(choice), title).clicked() {
            cx.send(Command::OpenSource(Source::Camera(choice)));
        }
    };
    entry(ui, None, camera.name.clone());
    ui.push_id(camera.index, |ui| {
        ui.menu_button("    Resolution", |ui| {
            camera.sizes.iter().for_each(|&[height, width]| {
                entry(ui, Some([height, width]), format!("{width} × {height}"))
            });
        })
    });
}
