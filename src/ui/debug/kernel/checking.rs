//! The Check button, its progress and its report.

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use egui::{Button, Ui};

use super::{reads, verdict};
use crate::app::session::Command;
use crate::base::progress::{Progress, Status};
use crate::base::worker::Worker;
use crate::compute::kernel::Kernel;
use crate::debug::check::{self, Case, CheckError, Failure, Options, Report, Symptom};
use crate::model::scene::EXTENSION;
use crate::ui::debug::fields;
use crate::ui::dialog::Purpose;
use crate::ui::query::{mark_busy, waker};
use crate::ui::{ViewContext, widgets};

type Answer = Result<Report, CheckError>;

#[derive(Default)]
pub(super) struct Checking {
    /// Dropping it cancels the check.
    running: Option<Worker<(), Answer>>,
    status: Arc<Mutex<Status>>,
    /// The kernel that was checked, as the scene names it.
    subject: Kernel,
    answer: Option<Answer>,
}

impl Checking {
    /// `named` is the layer's kernel, if it may run, and `current` its newest version, if that runs.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        named: Option<&Kernel>,
        current: Option<&Kernel>,
    ) {
        if named != Some(&self.subject) {
            *self = Self { subject: named.cloned().unwrap_or_default(), ..Self::default() };
        }
        if let Some(answer) = self.running.as_ref().and_then(Worker::take) {
            (self.running, self.answer) = (None, Some(answer));
            // The report is long, and the maps lie under it.
            ui.scroll_to_cursor_animation(
                Some(egui::Align::TOP),
                egui::style::ScrollAnimation::none(),
            );
        }
        ui.horizontal(|ui| {
            if self.running.is_some() {
                self.progress(ui);
            } else if ui.add_enabled(named.is_some(), Button::new("Check").selected(true)).clicked()
            {
                self.start(cx);
            } else {
                ui.weak(format!("this layer and {} awkward ones", Options::default().cases));
            }
        });
        ui.add_space(2.0);
        match &self.answer {
            None => {}
            Some(Err(error)) => verdict(ui, false, &widgets::sentence(error)),
            Some(Ok(report)) => {
                if current != Some(&report.kernel) {
                    ui.colored_label(
                        ui.visuals().warn_fg_color,
                        "The kernel has changed since this check.",
                    );
                    ui.multiply_opacity(0.5);
                }
                verdict(ui, report.failure.is_none(), &report.headline());
                if report.failure.is_none() {
                    ui.weak(report.tested.to_string());
                }
                if let Some(failure) = &report.failure {
                    explain(ui, cx, &report.kernel, failure);
                }
            }
        }
    }

    /// What the last check found, if it was of this very version.
    pub(super) fn symptoms(&self, running: Option<&Kernel>) -> &[Symptom] {
        match &self.answer {
            Some(Ok(Report { kernel, failure: Some(failure), .. })) if running == Some(kernel) => {
                &failure.symptoms
            }
            _ => &[],
        }
    }

    fn progress(&mut self, ui: &mut Ui) {
        mark_busy(ui.ctx());
        let Status { stage, done } = self.status.lock().unwrap().clone();
        if fields::stoppable(ui, "check", done.unwrap_or(0.0), stage) {
            self.running = None;
        }
    }

    fn start(&mut self, cx: &mut ViewContext) {
        let precision = cx.session.scene().precision;
        let own = cx.layer().and_then(|(layer, input)| Some(Case::new(&layer, input?, precision)));
        (self.status, self.answer) = Default::default();
        let (program, named) = (cx.session.kernels().program.clone(), self.subject.clone());
        let (shown, wake) = (self.status.clone(), waker(&cx.ctx));
        let worker = Worker::spawn("check", wake.clone(), move |(), mailbox| {
            let progress = Progress::watched(|status| {
                if std::mem::replace(&mut *shown.lock().unwrap(), status.clone()) != *status {
                    wake();
                }
                !mailbox.should_stop(|()| false)
            });
            let kernel = named.path().map_or(Ok(named.clone()), Kernel::read);
            Some(kernel.map_err(CheckError::from).and_then(|kernel| {
                let own = own.as_ref().filter(|own| own.is_taken_by(&kernel));
                check::check(&program, &kernel, own, Options::default(), &progress)
            }))
        });
        self.running.insert(worker).send(());
        mark_busy(&cx.ctx);
    }
}

fn explain(ui: &mut Ui, cx: &mut ViewContext, kernel: &Kernel, failure: &Failure) {
    ui.add_space(6.0);
    widgets::heading(ui, "The smallest failure");
    ui.label(widgets::sentence(format!("{}.", failure.smallest)));
    failure.symptoms.iter().for_each(|symptom| verdict(ui, false, &symptom.text));
    ui.horizontal(|ui| {
        let open =
            ui.button("Open this layer").on_hover_text("In place of the scene. Undo leads back");
        if open.clicked() {
            cx.send(Command::OpenFailure(kernel.clone(), Box::new(failure.clone())));
        }
        if ui
            .button("Save its scene…")
            .on_hover_text("`convscope check` runs it with no window")
            .clicked()
        {
            let (name, kernel, failure) =
                (format!("{kernel}-failure.{EXTENSION}"), kernel.clone(), failure.clone());
            let write = move |path: &Path, _: &Progress| {
                failure.save(&kernel, path).context("the scene was not saved")
            };
            cx.ask_path("Save the failing scene", Purpose::Save(name), |path| {
                Command::WriteFile(path, Box::new(write))
            });
        }
    });
    if let Some(probe) = &failure.probe {
        ui.add_space(6.0);
        reads::show(ui, probe, failure.smallest.input);
    }
    if let Some(named) = &failure.named {
        ui.add_space(6.0);
        widgets::heading(ui, named.fault.about().title);
        ui.label(named.to_string());
    }
}
