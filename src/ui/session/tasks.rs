//! One-off jobs, such as an export, each on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use anyhow::Result;

use super::Session;

const CRASHED: &str = "a bug stopped that task; the scene is unharmed";

type Finished = Box<dyn FnOnce(&mut Session) + Send>;

pub struct Tasks {
    ctx: egui::Context,
    running: Vec<Task>,
}

pub struct Task {
    /// What the status bar says. A task without one waits for the user, and the program's end
    /// does not wait for it.
    pub label: Option<String>,
    pub cancel: Cancel,
    answer: mpsc::Receiver<Finished>,
    thread: JoinHandle<()>,
}

#[derive(Clone, Default)]
pub struct Cancel(Arc<Signals>);

#[derive(Default)]
struct Signals {
    cancelled: AtomicBool,
    closing: AtomicBool,
    done: Mutex<Option<f32>>,
}

#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

impl Cancel {
    pub fn set(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    /// For work that is of no use once the window closes.
    pub fn is_wanted(&self) -> bool {
        self.check().is_ok() && !self.0.closing.load(Ordering::Relaxed)
    }

    /// Tells the status bar the share of the work that is done.
    pub fn report(&self, done: f32) {
        *self.0.done.lock().unwrap() = Some(done);
    }

    pub fn done(&self) -> Option<f32> {
        *self.0.done.lock().unwrap()
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.0.cancelled.load(Ordering::Relaxed) { Err(Cancelled) } else { Ok(()) }
    }
}

impl Tasks {
    pub fn new(ctx: &egui::Context) -> Self {
        Self { ctx: ctx.clone(), running: Vec::new() }
    }

    /// `then` gets the result on the window's thread. An error is shown instead.
    pub fn spawn<T: Send + 'static>(
        &mut self,
        label: Option<&str>,
        work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Session, T) + Send + 'static,
    ) {
        let ((sender, answer), cancel) = (mpsc::channel::<Finished>(), Cancel::default());
        let (ctx, signal) = (self.ctx.clone(), cancel.clone());
        let thread = std::thread::spawn(move || {
            let result = work(&signal);
            // Nobody listens once the window has closed.
            let _ = sender.send(Box::new(move |session| match result {
                Ok(value) => then(session, value),
                Err(error) if error.is::<Cancelled>() => session.tell(error),
                Err(error) => session.complain(error),
            }));
            ctx.request_repaint();
        });
        self.running.push(Task { label: label.map(String::from), cancel, answer, thread });
    }

    pub fn take(&mut self) -> Option<Finished> {
        let answer = |task: &Task| match task.answer.try_recv() {
            Ok(finished) => Some(finished),
            Err(mpsc::TryRecvError::Empty) => None,
            Err(mpsc::TryRecvError::Disconnected) => {
                Some(Box::new(|s: &mut Session| s.complain(CRASHED)) as Finished)
            }
        };
        let (i, finished) =
            self.running.iter().enumerate().find_map(|(i, task)| Some((i, answer(task)?)))?;
        self.running.remove(i);
        Some(finished)
    }

    pub fn labelled(&self) -> impl Iterator<Item = &Task> {
        self.running.iter().filter(|task| task.label.is_some())
    }

    pub fn is_busy(&self) -> bool {
        self.labelled().next().is_some()
    }
}

/// Closing the window does not lose a file that is being written.
impl Drop for Tasks {
    fn drop(&mut self) {
        self.running.iter().for_each(|task| task.cancel.0.closing.store(true, Ordering::Relaxed));
        self.running
            .drain(..)
            .filter(|task| task.label.is_some())
            .for_each(|task| drop(task.thread.join()));
    }
}
