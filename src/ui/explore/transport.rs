//! Which frame, and which image of a batch, is on screen.

use egui::{Slider, Ui};

use crate::showing::Showing;
use crate::source::{Source, Timeline};
use crate::ui::shell::Action;
use crate::ui::{Session, icon, widgets};

pub fn show(ui: &mut Ui, session: &mut Session, showing: &Showing) {
    let images = showing.source.shape().n;
    if images > 1 {
        let last = images - 1;
        widgets::slider_row(
            ui,
            "Image",
            "Which image of the batch is shown",
            &mut session.view.image,
            [0..=last, 0..=last],
        );
    }
    if session.input.status.live {
        playback(ui, session, showing);
    }
    let label = session.input.status.timeline.clone().and_then(|timeline| timeline.label);
    label.into_iter().for_each(|name| drop(widgets::note(ui, name)));
}

/// One line of controls for a moving source.
pub fn playback(ui: &mut Ui, session: &mut Session, showing: &Showing) {
    let status = session.input.status.clone();
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        Action::PlayPause.icon_button(
            ui,
            if status.playing { icon::PAUSE } else { icon::PLAY },
            session,
        );
        if status.timeline.is_some() {
            Action::PreviousFrame.icon_button(ui, icon::PREVIOUS, session);
        }
        Action::NextFrame.icon_button(ui, icon::NEXT, session);
        if let Source::Camera(choice) = &mut session.scene.source {
            choice.mirror ^=
                widgets::icon_toggle(ui, icon::FLIP_X, "Mirror", choice.mirror).clicked();
        }
        widgets::trailing(ui, |ui| {
            let is_folder =
                status.timeline.as_ref().is_some_and(|timeline| timeline.label.is_some());
            if !is_folder && widgets::icon_button(ui, icon::GRAB, "Grab a still").clicked() {
                session.open_still(showing.request.frame.clone());
            }
            let Some((feed, Timeline { position, length, .. })) =
                session.input.feed().zip(status.timeline.clone())
            else {
                return;
            };
            if widgets::icon_toggle(ui, icon::LOOP, "Loop", status.looping).clicked() {
                feed.set_looping(!status.looping);
            }
            let digits = length.to_string().len();
            widgets::note(ui, format!(" {:\u{2007}>digits$} / {length}  ", position + 1));
            ui.spacing_mut().slider_width = ui.available_width() - 6.0;
            let mut sought = position;
            if ui
                .add(Slider::new(&mut sought, 0..=length.max(2) - 1).show_value(false))
                .accessible_name("Frame")
                .changed()
            {
                feed.seek(sought);
            }
        });
    });
}
