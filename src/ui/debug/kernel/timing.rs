//! The Time button: the layer's kernel and its variants, as bars beside `auto`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use egui::{Align, Button, Label, Layout, Rect, RichText, Sense, TextEdit, Ui, vec2};

use super::verdict;
use crate::app::bench::{BenchError, Contest, Entry};
use crate::base::progress::Progress;
use crate::base::worker::Worker;
use crate::compute::gpu::Gpu;
use crate::compute::kernel::Kernel;
use crate::debug::check::Case;
use crate::draw::display::{number, theme};
use crate::ui::debug::fields;
use crate::ui::query::{mark_busy, waker};
use crate::ui::{ViewContext, widgets};

const SYNTAX: &str = "Values to try for a variable, a constant, a macro or the workgroup, such as \
                      TILE=4,8,16 workgroup=8x8,16x4. Each combination is checked and timed.";
const ROW_HEIGHT: f32 = 18.0;
const TIME_WIDTH: f32 = 108.0;

#[derive(Default)]
pub(super) struct Timing {
    sweeps: String,
    /// What is wrong with that text.
    problem: Option<String>,
    run: Option<Arc<Run>>,
    worker: Option<Worker<Arc<Run>, ()>>,
}

/// One press of the button.
struct Run {
    kernel: Kernel,
    case: Case,
    /// `auto`, and then each variant.
    rivals: Vec<Kernel>,
    entries: Mutex<Vec<Entry>>,
    /// Set when it is over, to the error that ended it, if any did.
    end: OnceLock<Option<String>>,
    is_stopped: AtomicBool,
}

impl Timing {
    /// `current` is the newest version of the layer's kernel, if that runs.
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, current: Option<&Kernel>) {
        let precision = cx.session.scene().precision;
        let case = cx.layer().and_then(|(layer, input)| Some(Case::new(&layer, input?, precision)));
        let subject = current.zip(case.map(Case::with_any_values));
        self.worker.as_ref().and_then(Worker::take);
        ui.horizontal(|ui| match self.run.as_ref().filter(|run| run.end.get().is_none()) {
            Some(run) => run.progress(ui),
            None => self.controls(ui, cx, subject.as_ref()),
        });
        if let Some(problem) = &self.problem {
            verdict(ui, false, problem);
        }
        if let Some(run) = &self.run {
            ui.scope(|ui| {
                if subject != Some((&run.kernel, run.case.clone())) {
                    let text = "The kernel or the layer has changed since these times.";
                    ui.colored_label(ui.visuals().warn_fg_color, text);
                    ui.multiply_opacity(0.5);
                }
                run.chart(ui);
            });
        }
    }

    fn controls(&mut self, ui: &mut Ui, cx: &ViewContext, subject: Option<&(&Kernel, Case)>) {
        let subject = subject.filter(|(kernel, _)| matches!(kernel, Kernel::Described(_)));
        let button = ui.add_enabled(subject.is_some(), Button::new("Time"));
        let mut is_asked = button.clicked();
        if subject.is_some_and(|(kernel, _)| kernel.path().is_some()) {
            let field = TextEdit::singleline(&mut self.sweeps)
                .hint_text("Sweep, such as workgroup=8x8,16x4")
                .background_color(ui.visuals().faint_bg_color);
            let field = ui.add_sized([ui.available_width(), widgets::ROW_HEIGHT], field);
            is_asked |= field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
            field.accessible_name("Values to sweep").on_hover_text(SYNTAX);
        } else {
            ui.weak("a kernel beside auto, on this layer");
        }
        if let Some((kernel, case)) = subject.filter(|_| is_asked) {
            self.problem = self.start(cx, kernel, case).err();
        }
    }

    fn start(&mut self, cx: &ViewContext, kernel: &Kernel, case: &Case) -> Result<(), String> {
        let sweeps = self.sweeps.split(',').map(str::trim).collect::<Vec<_>>().join(",");
        let sweeps = sweeps.split_whitespace().filter(|_| kernel.path().is_some()).map(str::parse);
        let sweeps = sweeps.collect::<Result<Vec<_>, String>>().map_err(|why| why + ".")?;
        let variants = kernel.variants(&sweeps).map_err(|why| format!("{why}."))?;
        let run = Arc::new(Run {
            kernel: kernel.clone(),
            case: case.clone(),
            rivals: [vec![Kernel::Auto], variants].concat(),
            entries: Mutex::default(),
            end: OnceLock::new(),
            is_stopped: AtomicBool::new(false),
        });
        let (program, gpu) = (cx.session.kernels().program.clone(), cx.screen.gpu.clone());
        let wake = waker(&cx.ctx);
        let worker = self.worker.get_or_insert_with(|| {
            Worker::spawn("timing", wake.clone(), move |run: Arc<Run>, mailbox| {
                let is_wanted =
                    || !run.is_stopped.load(Ordering::Relaxed) && !mailbox.should_stop(|_| true);
                let progress = Progress::watched(|_| is_wanted());
                let error = run.time_each(program.clone(), gpu.clone(), &progress, &wake).err();
                run.end.get_or_init(|| error.filter(|_| is_wanted()).map(widgets::sentence));
                None
            })
        });
        worker.send(self.run.insert(run).clone());
        mark_busy(&cx.ctx);
        Ok(())
    }
}

impl Run {
    /// The window is woken only between timings, since drawing it would slow them.
    fn time_each(
        &self,
        program: PathBuf,
        gpu: Arc<Gpu>,
        progress: &Progress,
        wake: &impl Fn(),
    ) -> Result<(), BenchError> {
        let mut contest = Contest::new(program, gpu, self.case.clone())?;
        for kernel in &self.rivals {
            let entry = contest.enter(kernel, progress)?;
            self.entries.lock().unwrap().push(entry);
            wake();
        }
        Ok(())
    }

    fn progress(&self, ui: &mut Ui) {
        mark_busy(ui.ctx());
        let (done, all) = (self.entries.lock().unwrap().len(), self.rivals.len());
        let stage = match self.is_stopped.load(Ordering::Relaxed) {
            true => "Stopping".into(),
            false => format!("Timing {} of {all}", all.min(done + 1)),
        };
        if fields::stoppable(ui, "timing", done as f32 / all as f32, stage) {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
    }

    fn chart(&self, ui: &mut Ui) {
        let entries = self.entries.lock().unwrap().clone();
        let (colours, fastest) = (theme::colours(ui.ctx()), Entry::fastest(&entries));
        let longest = entries.iter().filter_map(time).max().unwrap_or_default();
        widgets::note(ui, widgets::sentence(format!("{}.", self.case)));
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.spacing_mut().interact_size.y = ROW_HEIGHT;
        let name_width = ui.available_width() * 0.38;
        for entry in &entries {
            let is_fastest = fastest.is_some_and(|fastest| std::ptr::eq(fastest, entry));
            let colour = match () {
                () if !entry.faults.is_empty() => colours.bad,
                () if is_fastest => colours.accent,
                () if entry.kernel.is_auto() => colours.weak,
                () => colours.accent.lerp_to_gamma(colours.panel, 0.55),
            };
            ui.horizontal(|ui| {
                cell(ui, name_width, Layout::left_to_right(Align::Center), name(entry).into());
                let own = match &entry.measurement {
                    Ok(measurement) => measurement.median,
                    Err(why) => {
                        ui.add(
                            Label::new(RichText::new(format!("Not timed: {why}")).weak())
                                .truncate(),
                        );
                        return;
                    }
                };
                let width = ui.available_width() - TIME_WIDTH - ui.spacing().item_spacing.x;
                let (track, _) = ui.allocate_exact_size(vec2(width, 10.0), Sense::hover());
                let length = (width * own.div_duration_f32(longest)).max(2.0);
                let bar = Rect::from_min_size(track.min, vec2(length, track.height()));
                ui.painter().rect_filled(bar, 2.0, colour);
                let text = RichText::new(figures(own, entry, &entries[0]));
                let text = if entry.faults.is_empty() { text } else { text.color(colours.bad) };
                cell(ui, TIME_WIDTH, Layout::right_to_left(Align::Center), text);
            });
        }
        ui.add_space(4.0);
        for entry in &entries {
            if let Some(fault) = entry.faults.first().or(entry.unsimulated.as_ref()) {
                verdict(ui, false, &format!("{}: {fault}", name(entry)));
            }
        }
        match (self.end.get(), fastest) {
            (Some(Some(error)), _) => verdict(ui, false, error),
            (Some(None), Some(fastest)) if entries.len() > 2 => {
                verdict(ui, true, &format!("The fastest that is right: {}.", name(fastest)));
            }
            _ => {}
        }
    }
}

fn time(entry: &Entry) -> Option<Duration> {
    entry.measurement.as_ref().ok().map(|measurement| measurement.median)
}

fn name(entry: &Entry) -> String {
    Some(entry.settings()).filter(|it| !it.is_empty()).unwrap_or_else(|| entry.kernel.to_string())
}

/// A time, and how many of `auto`'s that is.
fn figures(own: Duration, entry: &Entry, auto: &Entry) -> String {
    let ratio =
        time(auto).filter(|_| !entry.kernel.is_auto()).map(|auto| own.div_duration_f64(auto));
    let ratio = ratio.map(|ratio| format!("{}× · ", number::significant(ratio, 2)));
    ratio.unwrap_or_default() + &number::time(own)
}

fn cell(ui: &mut Ui, width: f32, layout: Layout, text: RichText) {
    ui.allocate_ui_with_layout(vec2(width, ROW_HEIGHT), layout, |ui| {
        ui.set_width(width);
        ui.add(Label::new(text).truncate());
    });
}
