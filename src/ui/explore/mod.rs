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

use egui::{CentralPanel, Frame, Margin, Panel, Pos2, Rect, Ui, Vec2, vec2};
use input::InputView;
pub(super) use maps::MapsView;
pub(super) use navigation::{navigate, wheel_zoom};
use trace::Trace;
pub(super) use values::PrintedValues;
use worked_sum::{Flow, WorkedSum};
pub(super) use workings::Workings;

use super::likes::LikesView;
use super::side::Side;
use super::why::WhyPanel;
use super::{ViewContext, widgets};

use crate::draw::display::{Grid, Screen, theme};
use crate::explain::Target;
use crate::model::evaluation::ViewData;
use crate::ui::export::FigureStart;

/// The least width of the input's column: a 3×3 patch beside its filter.
const COLUMN: f32 = 216.0;
/// The width that the maps keep for their toolbar, while the column can give way.
const PANE: f32 = 560.0;
/// The heights of the picture's heading, and of the smallest histogram.
const HEADING: f32 = 30.0;
const HISTOGRAM: f32 = 92.0;
/// For the margins, the toolbar and the colour bar.
const AROUND_THE_MAPS: Vec2 = vec2(20.0, 78.0);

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
            let room = ui.available_size();
            // The input grows with the window, like the maps.
            let [usual, large] = [vec2(0.26, 0.48), vec2(0.36, 0.66)]
                .map(|shares| (room * shares).min_elem().min(room.x - PANE).max(COLUMN).round());
            // A page of a network's maps is limited by its height.
            let is_large =
                self.input.is_in_use(&cx.view) || view_data.request.scene.network.is_some();
            let width = if is_large { large } else { usual };
            let strip = (0.21 * room.y).clamp(124.0, 190.0).round();
            let has_strip = can_spare(view_data, room - vec2(usual, 0.0), strip);
            if has_strip {
                let panel = Panel::bottom("worked sum").frame(frame).resizable(false);
                panel.exact_size(strip).show(ui, |ui| {
                    self.worked_sum(ui, cx, view_data, Flow::Across, ui.available_height());
                });
            }
            let column = Panel::left("input").frame(frame).resizable(false);
            column.exact_size(width).show(ui, |ui| self.column(ui, cx, view_data, !has_strip));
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

    fn column(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &Arc<ViewData>,
        with_sum: bool,
    ) {
        let room = ui.available_height();
        let sums = (0.33 * room).clamp(WorkedSum::LEAST_HEIGHT, 340.0);
        widgets::scrolling(ui, |ui| {
            // The picture gets the height that the rest leaves. A heat map makes the rest scroll sooner.
            let has_heat = cx.session.heat().is_some();
            let least = room
                * if self.input.is_in_use(&cx.view) {
                    0.48
                } else if has_heat {
                    0.38
                } else {
                    0.28
                };
            self.input.show(ui, cx, view_data, (room - self.workings - HEADING).max(least));
            let top = ui.cursor().top();
            // A class has no one pixel to work out.
            let has_pixel = !matches!(self.why.show(ui, cx), Some(Target::Class(_)));
            self.trace.show(ui, cx, view_data);
            self.likes.show(ui, cx, view_data);
            if has_pixel && with_sum {
                self.worked_sum(ui, cx, view_data, Flow::Down, sums);
            }
            let has_histogram = has_pixel && view_data.maps.shape().area() > 1;
            let rest = if has_histogram && !has_heat { HISTOGRAM } else { 0.0 };
            let workings = (ui.cursor().top() - top).round() + rest;
            if std::mem::replace(&mut self.workings, workings) != workings {
                ui.ctx().request_discard("the worked sum has another height");
            }
            if has_histogram {
                widgets::rule(ui);
                let start = FigureStart::here(ui);
                histogram::show(ui, view_data);
                cx.offer_figure("Histogram", start);
            }
        });
    }

    fn worked_sum(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &Arc<ViewData>,
        flow: Flow,
        height: f32,
    ) {
        let start = FigureStart::here(ui);
        self.worked_sum.show(ui, cx, view_data, flow, height);
        cx.offer_figure("Worked sum", start);
    }
}

/// Whether maps in a `pane` of this size leave a `strip` under them all but unused. It is judged by eight
/// maps of the source's shape, so that no slider moves the worked sum. A network's pages fill the pane.
fn can_spare(view_data: &ViewData, pane: Vec2, strip: f32) -> bool {
    let tile = |height: f32| {
        let area = Rect::from_min_size(Pos2::ZERO, vec2(pane.x, height) - AROUND_THE_MAPS);
        Grid::fit(area, 8, Grid::aspect(view_data.source.shape()), 1.0).tiles[0].width()
    };
    view_data.request.scene.network.is_none() && tile(pane.y - strip) >= 0.85 * tile(pane.y)
}
