use std::collections::VecDeque;
use std::time::{Duration, Instant};

use egui::Ui;

use super::notices;
use crate::app::session::{Command, NOTICEABLE, Stale};
use crate::compute::engine::SpotCheck;
use crate::compute::gpu::GpuError;
use crate::compute::kernel::{Class, Kernel};
use crate::debug::check::spot_check;
use crate::draw::display::{number, theme};
use crate::model::evaluation::ViewData;
use crate::model::scene::Workspace;
use crate::model::scene::debugging::Tab;
use crate::ui::query::Query;
use crate::ui::{ViewContext, icon, widgets};

/// On video, one frame in this many is checked.
const CHECK_EVERY: u64 = 8;

/// The revision that is checked, and which of its frames.
type CheckKey = (u64, u64);

#[derive(Default)]
pub(crate) struct StatusBar {
    check: Query<CheckKey, Result<SpotCheck, GpuError>>,
    /// The showings of the last second.
    arrivals: VecDeque<(u64, Instant)>,
}

impl StatusBar {
    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        ui.style_mut().override_text_style = Some(egui::TextStyle::Small);
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 14.0;
            // Beside a lesson, a dump or a staged fault, the layer's own verdict would be taken for theirs.
            let is_about_the_layer = match cx.view.workspace {
                Workspace::Explore => true,
                Workspace::Learn => false,
                Workspace::Debug => match cx.view.debug.tab {
                    Tab::Memory => shows_the_layers_memory(cx),
                    tab => tab == Tab::Kernel,
                },
            };
            let has_layer = is_about_the_layer && !cx.session.is_stale();
            if let Some(view_data) = cx.session.view_data().cloned().filter(|_| has_layer) {
                self.layer(ui, cx, &view_data);
                self.frame_rate(ui, &view_data, cx.session.input().status.playing);
            }
            if cx.view.workspace == Workspace::Learn && cx.session.notice().is_none() {
                ui.weak("Space plays   ·   ← → one beat   ·   ↑ ↓ one step   ·   ? all the keys");
            }
            widgets::trailing(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 6.0;
                work_under_way(ui, cx);
                ui.add_space(6.0);
                if !notices::news(ui, cx) {
                    ui.weak(cx.screen.gpu.title());
                }
            });
        });
    }

    fn layer(&mut self, ui: &mut Ui, cx: &ViewContext, view_data: &ViewData) {
        let (id, snapshot) = (view_data.selected, view_data.snapshot.clone());
        let Some(node) = snapshot.graph.node(id) else { return };
        let is_on_cpu =
            node.kernel == Kernel::Reference || cx.screen.gpu.target.class == Class::Software;
        ui.weak(format!("Kernel: {}, {}", node.kernel, snapshot.graph.precision));
        if let Some(time) = snapshot.outputs[id.0].time {
            let form = if snapshot.outputs[id.0].awaited.is_empty() {
                ""
            } else {
                ", in its general form, which needs no compiling"
            };
            ui.weak(format!(
                "{} on the {}",
                number::time(time),
                if is_on_cpu { "CPU" } else { "GPU" }
            ))
            .on_hover_text(format!("The time of the selected layer's kernel{form}"));
        }

        let (gpu, serial, is_moving) =
            (cx.screen.gpu.clone(), view_data.serial, view_data.request.is_moving);
        match cx.session.result() {
            Ok(_) => {}
            Err(Stale::Computing) => return drop(ui.weak("Checking…")),
            Err(stale) => return drop(ui.weak(format!("Not checked: {stale}"))),
        }
        let vetted = node.kernel.path().and_then(|path| cx.session.kernels().vetted(path));
        let has_symptoms = vetted.is_some_and(|vetted| !vetted.trial.symptoms.is_empty());
        let revision = view_data.request.revision;
        let key = (revision, if is_moving { serial / CHECK_EVERY } else { serial });
        let colours = theme::colours(ui.ctx());
        let check = move || gpu.scoped(|| spot_check(&snapshot, &gpu, id, serial));
        match self.check.get(ui.ctx(), key, check).filter(|((of, _), _)| *of == revision) {
            None => drop(ui.weak("Checking…")),
            Some((_, Err(error))) => {
                drop(ui.colored_label(colours.bad, format!("Not checked: {error}")))
            }
            Some((_, Ok(check))) => {
                let (symbol, verdict, colour) = match check.passed {
                    // This GPU may win a race that another loses.
                    true if has_symptoms => {
                        (icon::ALERT, "The kernel has a fault: see Debug ▸ Kernel", colours.bad)
                    }
                    true => (icon::CHECK, "Matches the reference", colours.good),
                    false => (icon::ALERT, "Differs from the reference", colours.bad),
                };
                let tooltip = format!(
                    "{} random outputs were computed again in f64 on the CPU. \
                     The largest error is {} of Σ|x·w|, at {}.",
                    check.samples,
                    number::significant(check.worst, 2),
                    check.worst_at
                );
                ui.colored_label(colour, format!("{symbol} {verdict}")).on_hover_text(tooltip);
            }
        }
    }

    fn frame_rate(&mut self, ui: &mut Ui, view_data: &ViewData, is_playing: bool) {
        if !is_playing {
            return self.arrivals.clear();
        }
        if self.arrivals.back().is_none_or(|(serial, _)| *serial != view_data.serial) {
            self.arrivals.push_back((view_data.serial, Instant::now()));
        }
        while self.arrivals.len() > 2 && self.arrivals[0].1.elapsed() > Duration::from_secs(1) {
            self.arrivals.pop_front();
        }
        let span = self.arrivals[self.arrivals.len() - 1].1 - self.arrivals[0].1;
        if !span.is_zero() {
            let rate = (self.arrivals.len() - 1) as f32 / span.as_secs_f32();
            ui.weak(format!("{} fps", number::significant(rate, 2)))
                .on_hover_text("New frames on screen each second");
        }
    }
}

/// And not the dump, which is also all that there is to show if the layer has no buffers.
fn shows_the_layers_memory(cx: &ViewContext) -> bool {
    let has_buffers =
        |view_data: &ViewData| view_data.snapshot.outputs[view_data.selected.0].memory.is_some();
    cx.view.debug.memory.shown != "dump"
        && cx.session.view_data().map(|view_data| &**view_data).is_some_and(has_buffers)
}

fn work_under_way(ui: &mut Ui, cx: &mut ViewContext) {
    let cancelled = |ui: &mut Ui, label: &str, done: Option<f32>| {
        let clicked = widgets::icon_button(ui, icon::CLOSE, &format!("Cancel: {label}")).clicked();
        match done {
            Some(done) => {
                ui.ctx().request_repaint_after_secs(0.25);
                ui.add(egui::ProgressBar::new(done).desired_width(110.0).desired_height(5.0))
            }
            None => ui.add(egui::Spinner::new().size(12.0)),
        };
        ui.label(label);
        clicked
    };
    for task in cx.session.tasks().wanted().filter(|_| cx.session.recorder().is_none()) {
        if cancelled(ui, &task.label, task.progress.status().done) {
            task.progress.cancel();
        }
    }
    if cx
        .session
        .input()
        .opening()
        .is_some_and(|source| cancelled(ui, &format!("Opening {}", source.title()), None))
    {
        cx.send(Command::CancelOpening);
    }
    if cx.session.live().is_busy() {
        ui.ctx().request_repaint_after(NOTICEABLE / 2);
    }
    let slow = cx.session.live().progress().filter(|(took, _)| *took > NOTICEABLE);
    if slow
        .is_some_and(|(_, done)| cancelled(ui, "Computing", Some(done).filter(|&done| done > 0.0)))
    {
        cx.session.live().cancel();
    }
}
