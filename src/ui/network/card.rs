//! One card of the graph's picture: a fused layer with its shape, its time and what ails it.

use std::sync::Arc;
use std::time::Duration;

use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, Painter, Rect, Stroke, Ui, Vec2, pos2, vec2};

use super::{operator_title, short_name};
use crate::debug::compare::Comparison;
use crate::draw::display::{number, theme};
use crate::model::evaluation::ViewData;
use crate::model::network::{Card, NamedLayer};
use crate::ui::{icon, widgets};

/// What drawing a card needs.
pub(super) struct Scenery<'a> {
    pub view_data: &'a ViewData,
    pub comparison: Option<Arc<Comparison>>,
    pub colours: theme::Colours,
}

impl Scenery<'_> {
    pub(super) fn time(&self, card: &Card) -> Duration {
        let outputs = &self.view_data.snapshot.outputs;
        self.view_data.graph.nodes_of(card.last()).filter_map(|node| outputs[node.0].time).sum()
    }

    /// `None` if it has no dump.
    pub(super) fn differs(&self, card: &Card) -> Option<bool> {
        let findings = self.comparison.iter().flat_map(|comparison| &comparison.findings);
        findings
            .filter(|finding| card.layers.contains(&finding.layer))
            .map(|finding| finding.differs)
            .max()
    }

    /// Gives the place of its thumbnail.
    pub(super) fn paint_card(
        &self,
        painter: &Painter,
        card: &Card,
        rect: Rect,
        is_selected: bool,
        is_hovered: bool,
    ) -> Rect {
        let (colours, network) = (self.colours, &self.view_data.graph.network);
        let fill = match (is_selected, is_hovered) {
            (true, _) => colours.control.lerp_to_gamma(colours.accent, 0.3),
            (false, true) => colours.hovered,
            (false, false) => colours.control,
        };
        let stroke = if is_selected { Stroke::new(1.0, colours.accent) } else { Stroke::NONE };
        painter.rect(rect, 7, fill, stroke, egui::StrokeKind::Inside);
        let thumbnail =
            Rect::from_min_size(rect.min + vec2(4.0, 4.0), Vec2::splat(rect.height() - 8.0));
        painter.rect_filled(thumbnail, 3, colours.canvas);

        let (first, last) = (&network.layers[card.layers[0]], &network.layers[card.last()]);
        let (details, colour) = match &last.tensor {
            Err(stop) if stop.name == last.name => {
                (format!("{}: cannot run", stop.operator), colours.bad)
            }
            Err(_) => ("waiting for its input".into(), colours.weak),
            Ok(tensor) => {
                let all = tensor.ty.dims();
                let dims = all.strip_prefix(&[1]).filter(|dims| !dims.is_empty()).unwrap_or(all);
                let dims: Vec<_> = dims.iter().map(usize::to_string).collect();
                let time = Some(self.time(card)).filter(|time| !time.is_zero());
                let time =
                    time.map(|time| format!(" · {}", number::time(time))).unwrap_or_default();
                (dims.join("×") + &time, if is_selected { colours.text } else { colours.weak })
            }
        };
        let symbol = match &last.tensor {
            Ok(tensor) if network.plain.shape(tensor.node).area() > 1 => "",
            Ok(_) => "1×1",
            Err(_) => icon::ALERT,
        };
        painter.text(
            thumbnail.center(),
            Align2::CENTER_CENTER,
            symbol,
            theme::regular(11.0),
            colour,
        );

        let edits = self.view_data.request.scene.network.iter().map(|choice| &choice.edits);
        let is_edited = edits
            .flat_map(|edits| edits.keys())
            .any(|name| card.layers.iter().any(|&l| network.layers[l].name == *name));
        let line = |text: String, font, colour: Color32, y: f32| {
            let mut job = LayoutJob::simple_singleline(text, font, colour);
            job.wrap = TextWrapping::truncate_at_width(rect.right() - thumbnail.right() - 10.0);
            painter.galley(
                pos2(thumbnail.right() + 6.0, rect.top() + y),
                painter.layout_job(job),
                colour,
            );
        };
        // A name that is only a number says less than the operator does.
        let is_named = first.name.contains(char::is_alphabetic);
        let title = if is_named {
            short_name(module_of(first), 20)
        } else {
            format!("{} {}", operator_title(&first.operator), first.name)
        };
        line(
            title,
            theme::strong(11.0),
            if is_edited { colours.filter } else { colours.text },
            5.0,
        );
        line(details, theme::regular(10.5), colour, 21.0);
        if let Some(differs) = self.differs(card) {
            let (symbol, colour) =
                if differs { (icon::ALERT, colours.bad) } else { (icon::CHECK, colours.good) };
            let centre = rect.right_top() + vec2(-9.0, 10.0);
            painter.circle_filled(centre, 8.0, fill);
            painter.text(centre, Align2::CENTER_CENTER, symbol, theme::regular(13.0), colour);
        }
        thumbnail
    }

    pub(crate) fn tooltip(&self, ui: &mut Ui, card: &Card) {
        for layer in card.layers.iter().map(|&layer| &self.view_data.graph.network.layers[layer]) {
            ui.label(format!("{}: {}", operator_title(&layer.operator), layer.name));
        }
        if let Err(stop) = self.view_data.graph.network.tensor(card.last()) {
            ui.colored_label(self.colours.bad, widgets::sentence(stop));
        }
    }
}

/// PyTorch's exporter names a tensor after its module, and then after its operator.
fn module_of(layer: &NamedLayer) -> &str {
    match layer.name.rsplit_once('/') {
        Some((module, last))
            if layer.operator == "Conv" && last.starts_with("Conv") && !module.is_empty() =>
        {
            module
        }
        _ => &layer.name,
    }
}
