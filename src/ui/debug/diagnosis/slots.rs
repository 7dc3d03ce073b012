//! Which file is which, and how the dump is read.

use std::path::Path;

use egui::{Button, Ui};
use strum::VariantArray;

use crate::app::session::Command;
use crate::compute::graph::NodeId;
use crate::debug::inquiry::Findings;
use crate::diagnose::Part;
use crate::math::tensor::Shape;
use crate::model::evaluation::ViewData;
use crate::model::scene::Weights;
use crate::model::scene::debugging::Against;
use crate::ui::debug::fields;
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, icon, widgets};

pub(super) fn files(ui: &mut Ui, cx: &mut ViewContext) {
    let parts: &[Part] = match cx.view.debug.case.against {
        Against::Reference => &[Part::Dump, Part::Input, Part::Weights, Part::Bias],
        Against::Other => &[Part::Dump, Part::Other],
        Against::Nothing => &[Part::Dump],
    };
    let width = ((ui.available_width() - 260.0) / 4.0).clamp(80.0, 240.0);
    ui.horizontal(|ui| {
        for &part in parts {
            ui.weak(part.to_string());
            fields::narrow(ui, width, |ui| slot(ui, cx, part));
            ui.add_space(2.0);
        }
        let has_file = cx.view.debug.case.dump.is_some();
        widgets::trailing(ui, |ui| {
            if has_file && widgets::icon_button(ui, icon::ROTATE, "Read the dumps again").clicked()
            {
                cx.send(Command::ReadDumpsAgain);
            }
        });
    });
}

fn slot(ui: &mut Ui, cx: &mut ViewContext, part: Part) {
    let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    let case = &cx.view.debug.case;
    let layer = cx.layer().map(|(layer, _)| layer);
    let layer = layer.as_ref();
    let reads_the_source = cx.session.view_data().is_none_or(|view_data| {
        view_data
            .snapshot
            .graph
            .node(view_data.selected)
            .is_none_or(|node| node.inputs[0] == NodeId::INPUT)
    });
    let given = cx.session.offers().source_of(part, layer).map(name);
    let held = match (part, layer.map(|layer| &layer.weights)) {
        (Part::Dump, _) => {
            case.dump.as_deref().map(name).or(case.own_output.then(|| "The kernel's output".into()))
        }
        (Part::Other, _) => case.other.as_deref().map(name),
        (Part::Input, _) if !reads_the_source => Some("The layer before".into()),
        (Part::Input, _) => Some(cx.session.scene().source.title()),
        (Part::Weights, Some(Weights::Preset(_))) => Some("The layer's preset".into()),
        (Part::Weights | Part::Bias, _) => given.or(Some("The layer's own".into())),
    };
    widgets::dropdown(ui, &format!("{part} file"), held.as_deref().unwrap_or("None"), |ui| {
        for offer in cx.session.offers().files.clone() {
            let dims =
                offer.dims.iter().flatten().map(usize::to_string).collect::<Vec<_>>().join("×");
            let entry = Button::selectable(offer.part == Some(part), name(&offer.path));
            if ui.add(entry.shortcut_text(dims)).accessible_name(name(&offer.path)).clicked() {
                cx.send(Command::Offer(offer.path, part));
            }
        }
        if ui.button("Choose a file…").clicked() {
            choose(cx, part);
        }
        if part == Part::Dump {
            for (text, own_output) in [("The kernel's output", true), ("None", false)] {
                let case = &mut cx.view.debug.case;
                if ui
                    .selectable_label(case.dump.is_none() && case.own_output == own_output, text)
                    .clicked()
                {
                    (case.dump, case.own_output) = (None, own_output);
                    cx.send(Command::WithdrawDump);
                }
            }
        }
    });
}

pub(super) fn choose(cx: &mut ViewContext, part: Part) {
    let title = format!("Choose the {}", part.to_string().to_lowercase());
    cx.ask_path(&title, Purpose::Open, move |path| Command::Offer(path, part));
}

pub(super) fn reading(
    ui: &mut Ui,
    cx: &mut ViewContext,
    view_data: &ViewData,
    outcome: Option<&Findings>,
) {
    let case = &mut cx.view.debug.case;
    let line = ui.horizontal_wrapped(|ui| {
        ui.weak("Against");
        fields::narrow(ui, 118.0, |ui| {
            widgets::choice(ui, "Against", &mut case.against, Against::VARIANTS)
        });
        ui.add_space(2.0);
        ui.weak("Layout");
        let hint =
            if case.against == Against::Reference { "The best fit" } else { "The first that fits" };
        let mut problem = fields::layout(ui, "Layout", hint, &mut case.layout);
        if case.against == Against::Reference {
            super::numbers::button(ui, case);
            if let Some(outcome) = outcome {
                evidence(ui, outcome);
            }
            return problem;
        }
        if case.against == Against::Other {
            ui.weak("Other's");
            problem = problem.or(fields::layout(
                ui,
                "Other dump's layout",
                "The same",
                &mut case.other_layout,
            ));
        }
        ui.weak("Shape");
        let words = (
            "Shape",
            &*view_data.maps.shape().to_string(),
            "N, C, H, W. Without it, the layer's output.",
        );
        problem =
            problem.or(fields::optional(ui, words, 110.0, &mut case.shape, str::parse::<Shape>));
        super::numbers::button(ui, case);
        problem
    });
    if let Some(problem) = line.inner {
        ui.colored_label(ui.visuals().warn_fg_color, problem);
    }
}

fn evidence(ui: &mut Ui, outcome: &Findings) {
    let Some(best) = outcome.scores.first() else { return };
    let percent = |share: f32| format!("{:.0}%", (share * 100.0).floor());
    let text = format!(
        "{} in {}: {} of a sample fits",
        best.names(),
        best.number,
        percent(best.agreement)
    );
    let button = ui
        .add(Button::new(text).right_text(icon::DOWN).truncate())
        .accessible_name("Evidence for the layout");
    widgets::popover(&button, 400.0, |ui| {
        widgets::note(
            ui,
            "Every layout of the dump's length, against the best explanation of its values.",
        );
        egui::Grid::new("scores").num_columns(4).spacing([18.0, 2.0]).show(ui, |ui| {
            ["Layout", "Type", "Fits", "Correlation"]
                .into_iter()
                .for_each(|title| drop(widgets::heading(ui, title)));
            ui.end_row();
            for score in outcome.scores.iter().take(12) {
                let correlation = format!("{:.2}", score.correlation);
                let cells = [
                    score.names(),
                    score.number.to_string(),
                    percent(score.agreement),
                    correlation,
                ];
                cells.into_iter().for_each(|cell| drop(ui.label(cell)));
                ui.end_row();
            }
        });
    });
}
