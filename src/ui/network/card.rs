//! One card of the graph's picture: a fused layer or a closed module, with its shape, its time and
//! what ails it.

use std::sync::Arc;
use std::time::Duration;

use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, Painter, Rect, Stroke, StrokeKind, Ui, Vec2, pos2, vec2};

use super::row::Slot;
use super::{operator_title, short_name};
use crate::debug::compare::{Comparison, LayerFinding};
use crate::draw::display::{number, theme};
use crate::model::evaluation::ViewData;
use crate::ui::{icon, widgets};

/// A tooltip lists no more layers than this.
const MOST_LISTED: usize = 8;

/// What drawing a card needs.
pub(super) struct Scenery<'a> {
    pub view_data: &'a ViewData,
    pub comparison: Option<Arc<Comparison>>,
    pub colours: theme::Colours,
}

/// How a verdict shows on a card and in the overview.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub symbol: &'static str,
    pub colour: Color32,
    pub is_fault: bool,
}

impl Scenery<'_> {
    pub(super) fn time(&self, slot: &Slot) -> Duration {
        let ViewData { graph, snapshot, .. } = self.view_data;
        let nodes =
            graph.cards()[slot.cards.clone()].iter().flat_map(|it| graph.nodes_of(it.last()));
        nodes.filter_map(|node| snapshot.outputs[node.0].time).sum()
    }

    /// The worst of these layers'. `None` if none has a dump.
    pub(super) fn verdict(&self, layers: &[usize]) -> Option<Mark> {
        let verdict = &self.finding(layers)?.verdict;
        let (symbol, colour) = super::dumps::style(verdict, self.colours);
        Some(Mark { symbol, colour, is_fault: verdict.is_wrong() })
    }

    pub(super) fn finding(&self, layers: &[usize]) -> Option<&LayerFinding> {
        let comparison = self.comparison.as_ref()?;
        Some(&comparison.findings[comparison.worst_among(layers)?])
    }

    /// Its result's axes and its time, or why it has neither.
    pub(super) fn details(&self, slot: &Slot) -> String {
        let layers = &self.view_data.graph.network.layers;
        match &layers[slot.last()].tensor {
            Err(stop) if slot.layers.iter().any(|&layer| layers[layer].name == stop.name) => {
                format!("{}: cannot run", stop.operator)
            }
            Err(_) => "waiting for its input".into(),
            Ok(tensor) => {
                let all = tensor.ty.dims();
                let dims = all.strip_prefix(&[1]).filter(|dims| !dims.is_empty()).unwrap_or(all);
                let dims: Vec<_> = dims.iter().map(usize::to_string).collect();
                let time = Some(self.time(slot)).filter(|time| !time.is_zero());
                let time = time.map(|time| format!(" · {}", number::time(time)));
                dims.join("×") + &time.unwrap_or_default()
            }
        }
    }

    /// A closed module looks like a pile of cards.
    pub(super) fn paint_back(
        &self,
        painter: &Painter,
        slot: &Slot,
        rect: Rect,
        is_selected: bool,
        is_hovered: bool,
    ) {
        let colours = self.colours;
        let fill = match (is_selected, is_hovered) {
            (true, _) => colours.control.lerp_to_gamma(colours.accent, 0.3),
            (false, true) => colours.hovered,
            (false, false) => colours.control,
        };
        if slot.cards.len() > 1 {
            let behind = rect.shrink2(vec2(6.0, 0.0)).translate(vec2(0.0, -3.5));
            painter.rect_filled(behind, 6, colours.hovered.lerp_to_gamma(colours.weak, 0.15));
        }
        let verdict = self.verdict(&slot.layers);
        let tinted =
            |mark: Mark| fill.lerp_to_gamma(mark.colour, if mark.is_fault { 0.22 } else { 0.09 });
        let (fill, fault) = (verdict.map_or(fill, tinted), verdict.filter(|mark| mark.is_fault));
        let edge = is_selected.then_some(colours.accent).or(fault.map(|mark| mark.colour));
        let stroke = edge.map_or(Stroke::NONE, |colour| Stroke::new(1.0, colour));
        painter.rect(rect, 7, fill, stroke, StrokeKind::Inside);
    }

    /// Gives the place of its thumbnail.
    pub(super) fn paint_face(
        &self,
        painter: &Painter,
        slot: &Slot,
        rect: Rect,
        is_selected: bool,
    ) -> Rect {
        let (colours, network) = (self.colours, &self.view_data.graph.network);
        let square =
            Rect::from_min_size(rect.min + vec2(4.0, 4.0), Vec2::splat(rect.height() - 8.0));
        painter.rect_filled(square, 3, colours.canvas);
        let is_own = |name: &String| slot.layers.iter().any(|&it| network.layers[it].name == *name);
        let (symbol, ink) = match network.shape(slot.last()) {
            Ok(shape) => (
                if shape.area() > 1 { "" } else { "1×1" },
                if is_selected { colours.text } else { colours.weak },
            ),
            Err(stop) => (icon::ALERT, if is_own(&stop.name) { colours.bad } else { colours.weak }),
        };
        painter.text(square.center(), Align2::CENTER_CENTER, symbol, theme::regular(11.0), ink);

        let left = square.right() + 6.0;
        let mut right = rect.right() - 4.0;
        let mut details =
            LayoutJob::simple_singleline(self.details(slot), theme::regular(10.5), ink);
        details.wrap = TextWrapping::truncate_at_width(right - left);
        painter.galley(pos2(left, rect.top() + 21.0), painter.layout_job(details), ink);
        if let Some(Mark { symbol, colour, .. }) = self.verdict(&slot.layers) {
            let corner = pos2(right - 1.0, rect.top() + 4.0);
            right = painter
                .text(corner, Align2::RIGHT_TOP, symbol, theme::regular(13.0), colour)
                .left();
        }

        let choice = self.view_data.request.scene.network.as_ref();
        let is_edited = choice.is_some_and(|choice| choice.edits.keys().any(is_own));
        let ink = if is_edited { colours.filter } else { colours.text };
        // A name that is only a number says less than the operator does.
        let title = match slot.title.contains(char::is_alphabetic) {
            true => slot.title.into(),
            false => {
                let operator = operator_title(&network.layers[slot.layers[0]].operator);
                format!("{} {operator}", slot.title)
            }
        };
        let mut titles = (4..=28).rev().map(|most| short_name(&title, most));
        let layout = |title| painter.layout_no_wrap(title, theme::strong(11.0), ink);
        let fits = |title: &String| layout(title.clone()).size().x <= right - left;
        let title = titles.find(fits).unwrap_or_default();
        painter.galley(pos2(left, rect.top() + 5.0), layout(title), ink);
        square
    }

    pub(super) fn tooltip(&self, ui: &mut Ui, slot: &Slot) {
        let network = &self.view_data.graph.network;
        for layer in slot.layers.iter().take(MOST_LISTED).map(|&layer| &network.layers[layer]) {
            ui.label(format!("{}: {}", operator_title(&layer.operator), layer.title));
        }
        if slot.layers.len() > MOST_LISTED {
            ui.weak(format!("and {} more", slot.layers.len() - MOST_LISTED));
        }
        let result = &network.layers[slot.last()];
        if result.name != result.title {
            ui.weak(format!("Its tensor is {}", result.name));
        }
        if let Err(stop) = &result.tensor {
            ui.colored_label(self.colours.bad, widgets::sentence(stop));
        }
    }
}
