//! One-off jobs, such as an export, each on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use anyhow::Result;

use super::Session;
use crate::base::worker::Waker;

const CRASHED: &str = "a bug stopped that task; the scene is unharmed";

type Finished = Box<dyn FnOnce(&mut Session) + Send>;

pub struct Tasks {
    waker: Waker,
    running: Vec<Task>,
    scenes_opened: u64,
}

/// What a task's result does, and so when it is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It writes a file, whichever scene is open by then.
    Outside,
    /// It changes the scene, and is abandoned when another is opened.
    Edit,
    /// It takes the place of the scene or of all its layers. A later one abandons it too.
    Replace,
}

pub struct Task {
    /// What the status bar says.
    pub label: String,
    pub cancel: Cancel,
    effect: Effect,
    is_abandoned: bool,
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
    pub fn new(waker: &Waker) -> Self {
        Self { waker: waker.clone(), running: Vec::new(), scenes_opened: 0 }
    }

    /// `then` gets the result on the window's thread. An error is shown instead.
    pub fn spawn<T: Send + 'static>(
        &mut self,
        label: &str,
        effect: Effect,
        work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Session, T) + Send + 'static,
    ) {
        if effect == Effect::Replace {
            self.abandon(|earlier| earlier == Effect::Replace);
        }
        let (sender, answer) = mpsc::channel::<Finished>();
        let cancel = Cancel::default();
        let (waker, signal) = (self.waker.clone(), cancel.clone());
        let thread = std::thread::spawn(move || {
            let result = work(&signal);
            // Nobody listens once the session has ended.
            let _ = sender.send(Box::new(move |session| match result {
                Ok(value) => then(session, value),
                Err(error) if error.is::<Cancelled>() => session.tell(error),
                Err(error) => session.complain(error),
            }));
            waker.wake();
        });
        let label = label.into();
        self.running.push(Task { label, cancel, effect, is_abandoned: false, answer, thread });
    }

    /// Nothing that was begun for the scene that is open lands on the next.
    pub fn leave_scene(&mut self) {
        self.scenes_opened += 1;
        self.abandon(|effect| effect != Effect::Outside);
    }

    /// By this an outside task can tell whether its scene is still the one that is open.
    pub fn scenes_opened(&self) -> u64 {
        self.scenes_opened
    }

    fn abandon(&mut self, is_meant: impl Fn(Effect) -> bool) {
        for task in self.running.iter_mut().filter(|task| is_meant(task.effect)) {
            task.cancel.set();
            task.is_abandoned = true;
        }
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
        if self.running.remove(i).is_abandoned { self.take() } else { Some(finished) }
    }

    pub fn wanted(&self) -> impl Iterator<Item = &Task> {
        self.running.iter().filter(|task| !task.is_abandoned)
    }

    pub fn is_busy(&self) -> bool {
        self.wanted().next().is_some()
    }
}

/// Closing the window does not lose a file that is being written.
impl Drop for Tasks {
    fn drop(&mut self) {
        for task in &self.running {
            task.cancel.0.closing.store(true, Ordering::Relaxed);
        }
        for task in self.running.drain(..) {
            drop(task.thread.join());
        }
    }
}
