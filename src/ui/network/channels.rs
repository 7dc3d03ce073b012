//! The layer's channels: silencing one, those that do nothing, and those strongest at the cursor.

use std::sync::Arc;

use egui::Ui;

use super::classes::ranked_line;
use crate::draw::display::number;
use crate::model::evaluation::{Condition, ViewData, Working};
use crate::model::scene::MapOrder;
use crate::ui::explore::Workings;
use crate::ui::{ViewContext, widgets};

const STRONGEST: usize = 3;

#[derive(Default)]
pub(super) struct Strongest {
    workings: Workings,
}

impl Strongest {
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &Arc<ViewData>) {
        let Some(Ok(Working { at, responses, .. })) = self.workings.get(cx, view_data) else {
            return;
        };
        ui.horizontal(|ui| {
            widgets::note(ui, format!("Strongest at y {}, x {}", at.y, at.x));
            widgets::trailing(ui, |ui| {
                let mut sorts = cx.view.order == MapOrder::Response;
                let toggle = ui.checkbox(&mut sorts, egui::RichText::new("Sort the maps").small());
                if toggle
                    .on_hover_text("Order the maps by their value at the pinned pixel")
                    .changed()
                {
                    cx.view.order = if sorts { MapOrder::Response } else { MapOrder::Number };
                    cx.view.pin = cx.view.pin.or(sorts.then_some([at.y, at.x]));
                }
            });
        });
        let mut order: Vec<_> = (0..responses.len()).collect();
        order.sort_by(|&a, &b| responses[b].total_cmp(&responses[a]));
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            for &map in order.iter().take(STRONGEST) {
                let (value, share) = (responses[map], responses[map] / responses[order[0]].abs());
                if ranked_line(ui, &format!("map {map}"), &number::significant(value, 3), share)
                    .clicked()
                {
                    cx.view.map = map;
                }
            }
        });
    }
}

/// The selected map's switch, beside the counts of idle maps.
pub(super) fn silence(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, layer: &str) {
    let map = cx.view.map.min(view_data.maps.shape().c - 1);
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        ui.spacing_mut().button_padding.x = 6.0;
        let mut is_silenced = cx.session.edit_of(layer).silenced.contains(&map);
        let silence = ui.checkbox(&mut is_silenced, format!("Silence map {map}"));
        if silence.on_hover_text("Later layers get zeros in its place").changed() {
            cx.silence(layer, map, is_silenced);
        }
        widgets::trailing(ui, |ui| idle(ui, cx, view_data, map));
    });
}

/// Counts the dead and the saturated maps. A click goes to the next of them.
fn idle(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, selected: usize) {
    for (condition, meaning) in [
        (
            Condition::Saturated,
            "On this input, their mean is within a tenth of the activation's ceiling.",
        ),
        (Condition::Dead, "On this input, they are zero everywhere."),
    ] {
        let maps: Vec<_> = (0..view_data.maps.shape().c)
            .filter(|&map| view_data.condition(map) == Some(condition))
            .collect();
        let Some(&first) = maps.first() else { continue };
        let count = ui.button(egui::RichText::new(format!("{} {condition}", maps.len())).small());
        if count.on_hover_text(format!("{meaning} Click for the next.")).clicked() {
            cx.view.map = maps.into_iter().find(|&map| map > selected).unwrap_or(first);
        }
    }
}
