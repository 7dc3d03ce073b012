//! Explore: the layer's controls, its input with the arithmetic of one output, and all its maps.

mod brush;
mod histogram;
mod input;
mod maps;
mod navigation;
mod sides;
mod toolbar;
mod trace;
mod values;
mod worked_sum;
mod workings;

use std::sync::Arc;

use egui::{CentralPanel, Frame, Margin, Panel, Ui};
use input::InputView;
pub(super) use maps::MapsView;
pub(super) use navigation::{navigate, wheel_zoom};
use trace::Trace;
pub(super) use values::PrintedValues;
use worked_sum::WorkedSum;
pub(super) use workings::Workings;

use super::likes::LikesView;
use super::side::Side;
use super::why::WhyPanel;
use super::{ViewContext, widgets};

use crate::draw::display::{Screen, theme};
use crate::explain::Target;
use crate::model::evaluation::ViewData;
use crate::ui::export::FigureStart;

/// The least width of the input's column: a 3×3 patch beside its filter.
const COLUMN: f32 = 216.0;
/// The heights of the picture's heading, and of the smallest histogram.
const HEADING: f32 = 30.0;
const HISTOGRAM: f32 = 106.0;

pub(super) struct Explore {
    side: Side,
    input: InputView,
    why: WhyPanel,
    worked_sum: WorkedSum,
    trace: Trace,
    likes: LikesView,
    maps: MapsView,
    /// The height that is needed under the picture, as last drawn.
    workings: f32,
}

impl Explore {
    pub(super) fn new(screen: &Screen) -> Self {
        Self {
            side: Side::default(),
            input: InputView::new(screen),
            why: WhyPanel::default(),
            worked_sum: WorkedSum::default(),
            trace: Trace::default(),
            likes: LikesView::default(),
            maps: MapsView::new(screen),
            workings: HISTOGRAM,
        }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let frame =
            Frame::new().fill(theme::colours(ui.ctx()).canvas).inner_margin(Margin::same(10));
        let (view_data, has_panels) = (cx.session.view_data().cloned(), !cx.chrome.hides_panels);
        if let Some(view_data) = &view_data {
            self.likes.follow(cx, view_data);
        }
        if has_panels {
            self.side.show(ui, cx);
        }
        if let Some(view_data) = view_data.as_ref().filter(|_| has_panels) {
            // The input grows with the window, like the maps, and is larger under a class's heat map.
            let shares = if cx.view.why.class.is_some() { [0.36, 0.66] } else { [0.215, 0.4] };
            let width = (ui.available_size() * egui::Vec2::from(shares)).min_elem().max(COLUMN);
            let column = Panel::left("input").frame(frame).resizable(false);
            column.exact_size(width.round()).show(ui, |ui| self.column(ui, cx, view_data));
        }
        CentralPanel::default().frame(frame).show(ui, |ui| {
            if let Some(view_data) = &view_data {
                toolbar::show(ui, cx, view_data);
                match LikesView::fills_the_grid(&cx.view) {
                    true => self.likes.grid(ui, cx, view_data),
                    false => self.maps.show(ui, cx, view_data),
                }
            }
        });
    }

    fn column(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &Arc<ViewData>) {
        let room = ui.available_height();
        let sums = (0.31 * room).clamp(WorkedSum::LEAST_HEIGHT, 340.0);
        widgets::scrolling(ui, |ui| {
            // The picture gets the height that the rest leaves. A heat map makes the rest scroll sooner.
            let has_heat = cx.session.heat().is_some();
            let least = if has_heat { 0.38 * room } else { 110.0 };
            self.input.show(ui, cx, view_data, (room - self.workings - HEADING).max(least));
            let top = ui.cursor().top();
            // A class has no one pixel to work out.
            let has_sum = !matches!(self.why.show(ui, cx), Some(Target::Class(_)));
            self.trace.show(ui, cx, view_data);
            self.likes.show(ui, cx, view_data);
            if has_sum {
                let start = FigureStart::here(ui);
                self.worked_sum.show(ui, cx, view_data, sums);
                cx.offer_figure("Worked sum", start);
            }
            let rest = if has_heat { 0.0 } else { HISTOGRAM };
            let workings = (ui.cursor().top() - top).round() + rest;
            if std::mem::replace(&mut self.workings, workings) != workings {
                ui.ctx().request_discard("the worked sum has another height");
            }
            if has_sum {
                widgets::rule(ui);
                let start = FigureStart::here(ui);
                histogram::show(ui, view_data);
                cx.offer_figure("Histogram", start);
            }
        });
    }
}
