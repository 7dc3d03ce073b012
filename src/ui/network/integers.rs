//! A quantised layer's integers, their scales, and the share that was clipped.

use std::sync::Arc;

use egui::{Label, RichText, Ui};

use super::classes::ranked_line;
use crate::draw::display::number;
use crate::model::evaluation::ViewData;
use crate::model::network::{Bounds, Stored};
use crate::ui::query::Query;
use crate::ui::{ViewContext, widgets};

/// Of a filter. They fill two lines.
const MOST_SHOWN: usize = 18;

#[derive(Default)]
pub(super) struct Integers {
    /// By the result's serial, the layer and the map.
    stored: Query<(u64, usize, usize), Vec<Stored>>,
}

impl Integers {
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &ViewContext, view_data: &Arc<ViewData>) {
        let (graph, layer) = (&view_data.graph, view_data.layer);
        let layers = graph.card_of(layer).into_iter().flat_map(|card| &card.layers);
        let all: Vec<_> =
            layers.flat_map(|&it| graph.network.layers[it].quantisations.clone()).collect();
        if all.is_empty() {
            return;
        }
        let (gpu, held) = (cx.screen.gpu.clone(), view_data.clone());
        let map = cx.view.map.min(view_data.maps.shape().c - 1);
        let answer = self.stored.get(ui.ctx(), (view_data.serial, layer, map), move || {
            let read = |node| {
                let value = held.snapshot.value(held.graph.fusion().get(node)?);
                gpu.scoped(|| value.read(&gpu)).ok()
            };
            all.iter().filter_map(|quantisation| quantisation.stored(map, read)).collect()
        });
        let Some(((_, _, map), all)) = answer.filter(|((_, of, _), _)| *of == layer) else {
            return;
        };
        for stored in all {
            widgets::rule(ui);
            ui.scope(|ui| {
                ui.spacing_mut().item_spacing.y = 2.0;
                describe(ui, stored, *map);
            });
        }
    }
}

fn describe(ui: &mut Ui, stored: &Stored, map: usize) {
    let kind = stored.number.to_onnx().to_string().to_lowercase();
    let whole = |value: f64| (value as i64).to_string().replace('-', "−");
    ui.horizontal(|ui| {
        let subject =
            if stored.filter.is_empty() { "Stored".into() } else { format!("Filter {map}") };
        widgets::heading(ui, &format!("{subject} as {kind}"));
        widgets::trailing(ui, |ui| widgets::note(ui, format!("uses {}", span(stored.used, whole))));
    });
    let scale = stored.scale.map(|it| format!("scale {}", span(it, |v| number::significant(v, 4))));
    let zero_point = format!("zero point {}", span(stored.zero_point, whole));
    widgets::note(ui, scale.into_iter().chain([zero_point]).collect::<Vec<_>>().join(" · "));
    if !stored.filter.is_empty() {
        let mut words: Vec<_> = stored.filter.iter().take(MOST_SHOWN).map(|&v| whole(v)).collect();
        words.extend((stored.filter.len() > MOST_SHOWN).then(|| "…".into()));
        ui.add(Label::new(RichText::new(words.join("  ")).small()).wrap())
            .on_hover_text("As the file has them, before any edit");
    }
    let Bounds { low, high } = Bounds::of(stored.number);
    let ends = [format!("Clipped at {}", whole(low)), format!("Clipped at {}", whole(high))];
    for (name, &share) in ends.iter().zip(stored.clipped.iter().flatten()) {
        ranked_line(ui, name, &number::percent(share), share)
            .on_hover_text("Of the layer’s values on this input, the share that lay past this end");
    }
}

fn span(Bounds { low, high }: Bounds, write: impl Fn(f64) -> String) -> String {
    if low == high { write(low) } else { format!("{} to {}", write(low), write(high)) }
}
