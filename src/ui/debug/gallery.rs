//! The bug gallery: a fault switched on in the running layer, with its diagnosis.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use egui::{Align2, Button, Frame, Margin, Panel, ScrollArea, Sense, Ui, vec2};

use super::comparison::{ComparisonView, Notes};
use super::diagnosing::Diagnosing;
use super::same::Same;
use crate::base::progress::Progress;
use crate::compute::engine::Value;
use crate::debug::gallery::{ExhibitFrame, ExhibitSetup, Overrun, Showcase, Stage};
use crate::debug::verdict_card::{Tone, VerdictCard};
use crate::diagnose::Errors;
use crate::draw::display::{Cells, Screen, theme};
use crate::model::evaluation::ViewData;
use crate::model::scene::debugging::{Debugging, Defect, Exhibit};
use crate::ui::query::Query;
use crate::ui::{ViewContext, focus, widgets};

/// Each still picture is diagnosed, and only one frame of a moving one.
type Judged = (Same<Stage>, Option<Same<ExhibitFrame>>);

pub(super) struct GalleryTab {
    /// Only the query's thread locks it.
    showcase: Arc<Mutex<Showcase>>,
    frames: Query<(ExhibitSetup, Same<Value>), Result<Arc<ExhibitFrame>>>,
    diagnoses: Diagnosing<Judged, Arc<(VerdictCard, Option<Errors>)>>,
    comparison: ComparisonView,
    turned_to: Option<(Exhibit, usize)>,
}

impl GalleryTab {
    pub(super) fn new(screen: &Screen) -> Self {
        let (showcase, frames, diagnoses, turned_to) = Default::default();
        Self { showcase, frames, diagnoses, comparison: ComparisonView::new(screen), turned_to }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let frame = |margin| Frame::new().inner_margin(margin);
        let side = Panel::left("exhibits").frame(frame(Margin { right: 8, ..Margin::ZERO }));
        side.resizable(false).exact_size(186.0).show(ui, |ui| {
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                list(ui, &mut cx.view.debug);
                focus::scroll_into_view(ui);
            });
        });
        let rest = egui::CentralPanel::default().frame(frame(Margin { left: 12, ..Margin::ZERO }));
        rest.show(ui, |ui| self.exhibit(ui, cx, view_data));
    }

    fn exhibit(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let Debugging { exhibit, way, .. } = cx.view.debug;
        let node = view_data.snapshot.graph.node(view_data.selected);
        let source = view_data
            .snapshot
            .value(node.map_or(view_data.selected, |node| node.inputs[0]))
            .clone();
        let own = node.map(|node| (node.op.clone(), node.kernel.clone()));
        let setup = ExhibitSetup { exhibit, way, own, source: source.shape() };
        let (gpu, showcase) = (cx.screen.gpu.clone(), self.showcase.clone());
        let key = (setup.clone(), Same(source.clone()));
        let work = move || {
            gpu.scoped(|| showcase.lock().unwrap().show(&gpu, setup, &source).map(Arc::new))
        };
        let frame =
            self.frames.get(ui.ctx(), key, work).filter(|((made, _), _)| made.exhibit == exhibit);

        let about = exhibit.about();
        ui.heading(about.title);
        ui.label(about.description);
        let (made, shown) = match frame {
            Some(((made, _), Ok(shown))) => ((exhibit, made.way), shown.clone()),
            Some((_, Err(error))) => {
                return VerdictCard::failure("This layer cannot show it", error).show(
                    ui,
                    |_| {},
                    |_| {},
                );
            }
            None => {
                self.comparison.forget_values();
                return VerdictCard::new(Tone::Plain, "Switching it on…", "").show(
                    ui,
                    |_| {},
                    |_| {},
                );
            }
        };
        staging(ui, &shown.stage, &mut cx.view.debug.way);

        let (gpu, owned) = (cx.screen.gpu.clone(), shown.clone());
        let key = (
            Same(shown.stage.clone()),
            (!cx.session.input().status.playing).then(|| Same(shown.clone())),
        );
        let work = move |progress: &Progress| {
            Arc::new(match gpu.scoped(|| owned.diagnose(&gpu, progress)) {
                Ok(diagnosis) => {
                    let card = VerdictCard::of(&diagnosis);
                    let title = format!("Diagnosis: {}", card.title);
                    (VerdictCard { title, ..card }, Some(diagnosis.errors))
                }
                Err(error) => (VerdictCard::failure("No diagnosis", &error), None),
            })
        };
        let answer = self.diagnoses.get(ui.ctx(), (key, false), work);
        let answer = answer.filter(|((stage, _), _)| Arc::ptr_eq(&stage.0, &shown.stage));
        let report = answer.as_ref().map(|(_, answer)| answer.0.clone());
        let errors = answer.as_ref().and_then(|(_, answer)| answer.1.as_ref());
        let waiting =
            VerdictCard::new(Tone::Plain, "Diagnosis", "It is told nothing but the values.");
        let card = VerdictCard { hint: Some(about.hint), ..report.unwrap_or(waiting) };
        card.show(
            ui,
            |ui| self.diagnoses.controls(ui),
            |ui| {
                if let (Exhibit::Defect(Defect::ReadsPastEnd), Some(op)) =
                    (exhibit, &shown.stage.op)
                {
                    overrun(ui, &Overrun::of(op.geometry()));
                }
            },
        );
        if let Some(errors) = errors.filter(|_| self.turned_to.replace(made) != Some(made)) {
            self.comparison.turn_to(cx, view_data, errors);
        }
        let notes =
            Notes { titles: ["Expected", "Got, with the fault"], errors, ..Notes::default() };
        self.comparison.show(ui, cx, view_data, (&shown.compared, notes), |_| {});
    }
}

fn list(ui: &mut Ui, debug: &mut Debugging) {
    ui.spacing_mut().item_spacing.y = 0.0;
    ui.spacing_mut().interact_size.y = 20.0;
    ui.spacing_mut().button_padding = vec2(6.0, 2.0);
    let groups: [(_, Vec<_>); 2] = [
        ("Found in real engines", Exhibit::real_defects().collect()),
        ("Classic faults", Exhibit::classic_faults().collect()),
    ];
    for (title, exhibits) in groups {
        widgets::note(ui, title);
        ui.add_space(3.0);
        for exhibit in exhibits {
            let entry =
                Button::selectable(debug.exhibit == exhibit, exhibit.about().title).right_text("");
            let entry = ui.add(entry.truncate().min_size(vec2(ui.available_width(), 0.0)));
            if entry.accessible_name(exhibit.about().title).clicked() {
                (debug.exhibit, debug.way) = (exhibit, 0);
            }
        }
        ui.add_space(8.0);
    }
}

/// Which way the kernel has the fault, and what was changed to make room for it.
fn staging(ui: &mut Ui, stage: &Stage, way: &mut usize) {
    let said = |way: usize| {
        stage.ways[way].iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
    };
    let shown = if *way < stage.ways.len() { *way } else { 0 };
    ui.horizontal_wrapped(|ui| {
        if stage.ways.len() > 1 {
            ui.weak("This kernel");
            super::fields::narrow(ui, 330.0, |ui| {
                widgets::dropdown(ui, "Way to have the fault", said(shown), |ui| {
                    (0..stage.ways.len())
                        .for_each(|other| drop(ui.selectable_value(way, other, said(other))));
                })
            });
        }
        let changes = if stage.changes.is_empty() {
            String::new()
        } else {
            format!(", with {}", stage.changes.join(", "))
        };
        let runner = match stage.op {
            Some(_) => format!("by the {} kernel", stage.kernel),
            None => "on the CPU".to_owned(),
        };
        widgets::note(ui, format!("Your layer, run {runner}{changes}."))
            .on_hover_text("A fault needs room to show. The scene itself is not changed.");
    });
}

/// The end of the input's buffer, with the reads that run past it.
fn overrun(ui: &mut Ui, overrun: &Overrun) {
    const INSIDE: usize = 12;
    ui.label(format!(
        "The last tile has {} pixels too many. They would read {} scalars past the input's end:",
        overrun.phantoms,
        overrun.past_the_end()
    ));
    let (rect, _) = ui.allocate_exact_size(vec2(ui.available_width(), 30.0), Sense::hover());
    let (cells, colours) = (
        Cells { rect: rect.with_max_y(rect.top() + 14.0), rows: 1, columns: 52 },
        theme::colours(ui.ctx()),
    );
    for column in 0..cells.columns {
        let is_read = (overrun.size + column)
            .checked_sub(INSIDE)
            .is_some_and(|at| overrun.reads.contains(&at));
        let fill = match (column < INSIDE, is_read) {
            (true, _) => colours.input,
            (false, true) => colours.bad,
            (false, false) => colours.hovered,
        };
        ui.painter().rect_filled(cells.cell(0, column).shrink(1.0), 2, fill);
    }
    for (column, text) in [(0, "the input's last scalars"), (INSIDE, "someone else's memory")] {
        let corner = cells.cell(0, column).left_bottom() + vec2(1.0, 2.0);
        ui.painter().text(corner, Align2::LEFT_TOP, text, theme::regular(10.5), colours.weak);
    }
}
