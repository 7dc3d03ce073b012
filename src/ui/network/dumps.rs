//! What came of comparing another engine's dumps.

use egui::Ui;

use super::short_name;
use crate::app::session::Command;
use crate::draw::display::theme;
use crate::model::evaluation::ViewData;
use crate::ui::{ViewContext, icon, widgets};

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    let Some(comparison) = cx.session.comparison(view_data) else { return };
    let (colours, findings) = (theme::colours(ui.ctx()), &comparison.findings);
    ui.horizontal(|ui| {
        widgets::heading(ui, "Dumps");
        match findings.iter().filter(|finding| finding.differs).count() {
            0 => ui.colored_label(
                colours.good,
                format!("{} All {} match", icon::CHECK, findings.len()),
            ),
            wrong => ui.colored_label(
                colours.bad,
                format!("{} {wrong} of {} differ", icon::ALERT, findings.len()),
            ),
        };
        widgets::trailing(ui, |ui| {
            if widgets::icon_button(ui, icon::CLOSE, "Forget the dumps").clicked() {
                cx.send(Command::ForgetComparison);
            }
        });
    });
    if let Some(first) = comparison.first_difference() {
        let name = short_name(&view_data.graph.network.layers[first.layer].title, 24);
        if ui
            .button(format!("First: {name}"))
            .accessible_name("Go to the first layer that differs")
            .clicked()
        {
            first.bring_into(&mut cx.view);
        }
    }
    let here = findings.iter().find(|finding| finding.layer == view_data.layer);
    widgets::note(
        ui,
        here.map_or("This layer has no dump.".into(), |finding| widgets::sentence(finding.gap)),
    );
    if !comparison.strays.is_empty() {
        let strays = &comparison.strays;
        widgets::note(ui, format!("Files named after no computed layer: {}.", strays.len()))
            .on_hover_text(strays[..strays.len().min(20)].join("\n"));
    }
    widgets::rule(ui);
}
