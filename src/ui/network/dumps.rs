//! What came of comparing another engine's dumps.

use egui::{Color32, Ui};

use super::short_name;
use crate::app::session::Command;
use crate::debug::compare::{Comparison, LayerFinding, Verdict};
use crate::draw::display::theme::{self, Colours};
use crate::model::evaluation::ViewData;
use crate::model::scene::Workspace;
use crate::model::scene::debugging::Tab;
use crate::ui::{ViewContext, icon, widgets};

/// The most wrong layers that get a button.
const MOST_LISTED: usize = 4;

pub(super) fn style(verdict: &Verdict, colours: Colours) -> (&'static str, Color32) {
    match verdict {
        Verdict::Match => (icon::CHECK, colours.good),
        Verdict::Rounding(_) => ("≈", colours.input),
        Verdict::Fault(_) => (icon::ALERT, colours.bad),
        Verdict::Unknown => (icon::HELP, colours.bad),
        Verdict::Unjudged => (icon::HELP, colours.weak),
    }
}

/// Opens the layer in Diagnose, where it is held against the other engine's input to it.
pub(super) fn open(cx: &mut ViewContext, finding: &LayerFinding) {
    finding.bring_into(&mut cx.view);
    cx.view.workspace = Workspace::Debug;
    let debug = &mut cx.view.debug;
    (debug.tab, debug.case.dump, debug.case.own_output) = (Tab::Diagnose, None, false);
}

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    let Some(comparison) = cx.session.comparison(view_data) else { return };
    let colours = theme::colours(ui.ctx());
    ui.horizontal(|ui| {
        widgets::heading(ui, "Dumps");
        let (symbol, colour) = style(&comparison.verdict(), colours);
        let (wrong, all) = (comparison.wrong().count(), comparison.findings.len());
        let count = if wrong == 0 {
            format!("All {all} match")
        } else {
            format!("{wrong} of {all} differ")
        };
        ui.colored_label(colour, format!("{symbol} {count}"));
        widgets::trailing(ui, |ui| {
            if widgets::icon_button(ui, icon::CLOSE, "Forget the dumps").clicked() {
                cx.send(Command::ForgetComparison);
            }
        });
    });
    if let Verdict::Rounding(arithmetic) = comparison.verdict() {
        widgets::note(ui, format!("But for {arithmetic}.")).on_hover_text(comparison.explanation());
    }
    list(ui, cx, &comparison);
    if !comparison.strays.is_empty() {
        let strays = &comparison.strays;
        widgets::note(ui, format!("Dumps named after no computed layer: {}.", strays.len()))
            .on_hover_text(strays[..strays.len().min(20)].join("\n"));
    }
    widgets::rule(ui);
}

fn list(ui: &mut Ui, cx: &mut ViewContext, comparison: &Comparison) {
    for finding in comparison.wrong().take(MOST_LISTED) {
        let label = finding.verdict.label();
        let name = short_name(&finding.title, 36_usize.saturating_sub(label.len()));
        let button = egui::Button::new(name).shortcut_text(label).truncate();
        let button = ui.add_sized([ui.available_width(), widgets::ROW_HEIGHT], button);
        let button = button.accessible_name(format!("Diagnose {}", finding.name));
        if button.on_hover_text(&finding.explanation).clicked() {
            open(cx, finding);
        }
    }
}
