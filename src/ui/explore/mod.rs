//! Explore: the layer's controls, its input with the arithmetic of one output, and all its maps.

mod histogram;
mod input;
mod maps;
mod toolbar;
mod trace;
pub mod transport;
mod worked_sum;

use egui::{CentralPanel, Frame, Margin, Panel, Ui};
use input::InputView;
pub use maps::{MapsView, PrintedValues, navigate, wheel_zoom};
use trace::Trace;
use worked_sum::WorkedSum;

use super::side::Side;
use super::{Session, widgets};
use crate::display::{Screen, theme};

pub struct Explore {
    side: Side,
    input: InputView,
    worked_sum: WorkedSum,
    trace: Trace,
    maps: MapsView,
}

impl Explore {
    pub fn new(screen: &Screen) -> Self {
        Self {
            side: Side::default(),
            input: InputView::new(screen),
            worked_sum: WorkedSum::default(),
            trace: Trace::default(),
            maps: MapsView::new(screen),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, session: &mut Session) {
        let colours = theme::colours(ui.ctx());
        let frame = |fill| Frame::new().fill(fill).inner_margin(Margin::symmetric(12, 10));
        self.side.show(ui, session);

        let Some(showing) = session.showing.clone() else {
            CentralPanel::default().frame(frame(colours.canvas)).show(ui, |_| {});
            return;
        };
        // The input grows with the window, like the maps.
        let width =
            (ui.available_width() * 0.27).clamp(300.0, ui.available_height().max(640.0) * 0.5);
        Panel::left("input").frame(frame(colours.canvas)).resizable(false).exact_size(width).show(
            ui,
            |ui| {
                let room = ui.available_height();
                widgets::scrolling(ui, |ui| {
                    // The picture gets the height that the rest leaves.
                    let live = if session.view.pin.is_some() { 130.0 } else { 40.0 };
                    let rest = 360.0 + if session.input.status.live { live } else { 0.0 };
                    self.input.show(ui, session, &showing, (room - rest).max(120.0));
                    transport::show(ui, session, &showing);
                    widgets::rule(ui);
                    self.worked_sum.show(ui, session, &showing);
                    self.trace.show(ui, session, &showing);
                    widgets::rule(ui);
                    histogram::show(ui, &showing);
                });
            },
        );
        CentralPanel::default().frame(frame(colours.canvas)).show(ui, |ui| {
            toolbar::show(ui, session, &showing);
            ui.add_space(2.0);
            self.maps.show(ui, session, &showing);
        });
    }
}
