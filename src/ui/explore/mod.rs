//! Explore: the layer's controls, its input with the arithmetic of one output, and all its maps.

mod histogram;
mod input;
mod maps;
mod navigation;
mod toolbar;
mod trace;
mod values;
mod worked_sum;

use egui::{CentralPanel, Frame, Margin, Panel, Ui};
use input::InputView;
pub use maps::MapsView;
pub use navigation::{navigate, wheel_zoom};
use trace::Trace;
pub use values::PrintedValues;
use worked_sum::WorkedSum;

use super::side::Side;
use super::{Session, widgets};
use crate::conv::Activation;
use crate::display::{Screen, theme};
use crate::showing::Showing;

/// The least width of the input's column: a 3×3 patch beside its filter.
const COLUMN: f32 = 216.0;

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
        let frame =
            Frame::new().fill(theme::colours(ui.ctx()).canvas).inner_margin(Margin::same(10));
        let (showing, has_panels) = (session.showing.clone(), !session.chrome.hides_panels);
        if has_panels {
            self.side.show(ui, session);
        }
        if let Some(showing) = showing.as_ref().filter(|_| has_panels) {
            // The input grows with the window, like the maps.
            let width = (ui.available_width() * 0.215).min(ui.available_height() * 0.4).max(COLUMN);
            let column = Panel::left("input").frame(frame).resizable(false);
            column.exact_size(width.round()).show(ui, |ui| self.column(ui, session, showing));
        }
        CentralPanel::default().frame(frame).show(ui, |ui| {
            if let Some(showing) = &showing {
                toolbar::show(ui, session, showing);
                self.maps.show(ui, session, showing);
            }
        });
    }

    fn column(&mut self, ui: &mut Ui, session: &mut Session, showing: &Showing) {
        let room = ui.available_height();
        let sums = (0.31 * room).clamp(WorkedSum::LEAST_HEIGHT, 340.0);
        // The picture gets the height that the rest leaves.
        let is_traced = session.input.status.live && session.view.pin.is_some();
        let has_activation = showing.distribution.activation != Activation::None;
        let rest = sums
            + if has_activation { 214.0 } else { 198.0 }
            + if is_traced { Trace::HEIGHT } else { 0.0 };
        widgets::scrolling(ui, |ui| {
            self.input.show(ui, session, showing, (room - rest).max(120.0));
            self.trace.show(ui, session, showing);
            self.worked_sum.show(ui, session, showing, sums);
            widgets::rule(ui);
            histogram::show(ui, showing);
        });
    }
}
