//! The controls of a moving source, which are in sight in every workspace.

use egui::{Slider, Ui};

use super::Action;
use crate::app::session::Command;
use crate::source::{CameraChoice, Source, Timeline};
use crate::ui::{ViewContext, icon, widgets};

/// Of the whole line, at most and besides its slider.
const WIDTH: f32 = 460.0;
const BUTTONS: f32 = 220.0;

/// Fills `room`, or the middle of it.
pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext, room: f32) {
    let status = cx.session.input().status.clone();
    let Some(view_data) = cx.session.view_data().cloned().filter(|_| status.live) else { return };
    ui.add_space((room - WIDTH).max(0.0) / 2.0);
    ui.spacing_mut().item_spacing.x = 2.0;
    if status.timeline.is_some() {
        Action::PreviousFrame.icon_button(ui, icon::PREVIOUS, cx);
    }
    let symbol = if status.playing { icon::PAUSE } else { icon::PLAY };
    Action::PlayPause.icon_button(ui, symbol, cx);
    Action::NextFrame.icon_button(ui, icon::NEXT, cx);

    if let Some((feed, &Timeline { position, length, .. })) =
        cx.session.input().feed().zip(status.timeline.as_ref())
    {
        // The source does not wait for the GPU, so while it plays it is ahead of the maps.
        let mut shown = if status.playing { view_data.request.position } else { position };
        ui.add_space(4.0);
        ui.spacing_mut().slider_width = (room.min(WIDTH) - BUTTONS).max(30.0);
        let slider = Slider::new(&mut shown, 0..=length.max(2) - 1);
        if widgets::rail(ui, "Frame", slider).changed() {
            feed.seek(shown);
        }
        let digits = length.to_string().len();
        widgets::note(ui, format!(" {:\u{2007}>digits$} / {length}  ", shown + 1));
        if widgets::icon_toggle(ui, icon::LOOP, "Loop", status.looping).clicked() {
            feed.set_looping(!status.looping);
        }
    }
    if let Source::Camera(choice) = cx.session.scene().source
        && widgets::icon_toggle(ui, icon::FLIP_X, "Mirror", choice.mirror).clicked()
    {
        let mirrored = CameraChoice { mirror: !choice.mirror, ..choice };
        cx.send(Command::SetSource(Source::Camera(mirrored)));
    }
    let is_folder = status.timeline.is_some_and(|timeline| timeline.names.is_some());
    if !is_folder && widgets::icon_button(ui, icon::GRAB, "Grab a still").clicked() {
        cx.send(Command::OpenStill(view_data.request.frame.clone()));
    }
}
