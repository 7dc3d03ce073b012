//! A diagnosis off the window's thread, which says how far it is and can be stopped.

use std::sync::{Arc, Mutex};

use egui::Ui;

use crate::base::progress::{Progress, Status};
use crate::ui::query::{Query, waker};
use crate::ui::widgets;

pub(super) struct Diagnosing<Key, Value> {
    run: Arc<Mutex<Run>>,
    /// `None` for a run that was abandoned.
    query: Query<Key, Option<Value>>,
    answer: Option<(Key, Value)>,
}

#[derive(Default)]
struct Run {
    /// A small dump is done in one step, too soon for a button, and never sets it.
    status: Option<Status>,
    end: Option<End>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// By the user, who is then told so.
    Stopped,
    /// For a newer question.
    Abandoned,
}

impl<Key, Value> Default for Diagnosing<Key, Value> {
    fn default() -> Self {
        Self { run: Arc::default(), query: Query::default(), answer: None }
    }
}

impl<Key: Clone + PartialEq + Send + 'static, Value: Clone + Send + 'static>
    Diagnosing<Key, Value>
{
    /// As [`Query::get`]. A new `key` ends the work on the last, unless the picture `is_playing`:
    /// then none would ever finish.
    pub(super) fn get(
        &mut self,
        ctx: &egui::Context,
        (key, is_playing): (Key, bool),
        work: impl FnOnce(&Progress) -> Value + Send + 'static,
    ) -> Option<(Key, Value)> {
        if !self.query.has_asked(&key) && (!is_playing || self.was_stopped()) {
            std::mem::take(&mut self.run).lock().unwrap().end = Some(End::Abandoned);
        }
        let (run, wake) = (self.run.clone(), waker(ctx));
        let watched = move || {
            let value = work(&Progress::watched(|status| {
                let mut run = run.lock().unwrap();
                if run.status.is_some() || status.done.is_some_and(|done| 0.0 < done && done < 1.0)
                {
                    run.status = Some(status.clone());
                    wake();
                }
                run.end.is_none()
            }));
            (run.lock().unwrap().end != Some(End::Abandoned)).then_some(value)
        };
        if let Some((key, Some(value))) = self.query.get(ctx, key, watched) {
            self.answer = Some((key.clone(), value.clone()));
        }
        self.answer.clone()
    }

    fn was_stopped(&self) -> bool {
        self.run.lock().unwrap().end == Some(End::Stopped)
    }

    /// While it works, how far it is. Once it has been stopped, the way to start again.
    pub(super) fn controls(&mut self, ui: &mut Ui) {
        if !self.query.is_busy() {
            if self.was_stopped() && ui.small_button("Diagnose again").clicked() {
                self.query.forget();
                ui.ctx().request_repaint();
            }
            return;
        }
        let mut run = self.run.lock().unwrap();

        let Some(Status { stage, done }) = run.status.clone() else {
            return drop(widgets::note(ui, "working…"));
        };
        if super::fields::stoppable(ui, "diagnosis", done.unwrap_or(0.0), stage) {
            run.end = Some(End::Stopped);
        }
    }
}

/// Closing the window waits for the thread.
impl<Key, Value> Drop for Diagnosing<Key, Value> {
    fn drop(&mut self) {
        self.run.lock().unwrap().end = Some(End::Abandoned);
    }
}

#[cfg(test)]
mod tests {
    use egui_kittest::Harness;
    use egui_kittest::kittest::Queryable;

    use super::*;

    /// What is asked, and the last answer. Any question but 0 is worked on until that is ended.
    #[derive(Default)]
    struct State(Diagnosing<u8, &'static str>, u8, Option<(u8, &'static str)>);

    fn show(ui: &mut Ui, State(diagnosing, key, answer): &mut State) {
        let is_endless = *key > 0;
        *answer = diagnosing.get(ui.ctx(), (*key, false), move |progress| {
            while is_endless && progress.report_stage("Computing the reference", 0.5).is_ok() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            if is_endless { "cancelled" } else { "done" }
        });
        ui.horizontal(|ui| diagnosing.controls(ui));
    }

    fn until(harness: &mut Harness<State>, done: impl Fn(&Harness<State>) -> bool) {
        let mut tries = (0..20_000).map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            harness.step();
            done(harness)
        });
        assert!(tries.any(|is_done| is_done));
    }

    #[test]
    fn it_is_stopped_by_its_button_a_newer_question_and_the_windows_end() {
        let mut harness = Harness::builder().build_ui_state(show, State::default());
        let has = |label| move |harness: &Harness<State>| harness.query_by_label(label).is_some();
        harness.state_mut().1 = 1;
        until(&mut harness, has("Stop the diagnosis"));
        harness.get_by_label("Stop the diagnosis").click();
        until(&mut harness, |harness| harness.state().2 == Some((1, "cancelled")));

        until(&mut harness, has("Diagnose again"));
        harness.get_by_label("Diagnose again").click();
        until(&mut harness, has("Computing the reference"));
        harness.state_mut().1 = 0;
        until(&mut harness, |harness| harness.state().2 == Some((0, "done")));

        harness.state_mut().1 = 2;
        until(&mut harness, has("Stop the diagnosis"));
    }
}
