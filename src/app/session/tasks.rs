//! One-off jobs, such as an export, each on a thread of its own.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::Result;

use super::Session;
use crate::base::progress::{Cancelled, Progress};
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
    pub progress: Arc<Progress<'static>>,
    effect: Effect,
    is_abandoned: bool,
    answer: mpsc::Receiver<Finished>,
    thread: JoinHandle<()>,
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
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Session, T) + Send + 'static,
    ) {
        if effect == Effect::Replace {
            self.abandon(|earlier| earlier == Effect::Replace);
        }
        let (sender, answer) = mpsc::channel::<Finished>();
        let progress = Arc::new(Progress::default());
        let (waker, shared) = (self.waker.clone(), progress.clone());
        let name = label.to_owned();
        let thread = std::thread::spawn(move || {
            log::info!("job started: {name}");
            let start = Instant::now();
            let result = work(&shared);
            let ending = if result.is_ok() { "finished" } else { "stopped" };
            log::info!("job {ending} after {:.1?}: {name}", start.elapsed());
            // Nobody listens once the session has ended.
            let _ = sender.send(Box::new(move |session| match result {
                Ok(value) => then(session, value),
                Err(_) if shared.is_cancelled() => session.tell(Cancelled),
                Err(error) => session.complain(error),
            }));
            waker.wake();
        });
        let label = label.into();
        self.running.push(Task { label, progress, effect, is_abandoned: false, answer, thread });
    }

    /// Nothing that was begun for the scene that is open lands on the next.
    pub(super) fn leave_scene(&mut self) {
        self.scenes_opened += 1;
        self.abandon(|effect| effect != Effect::Outside);
    }

    /// By this an outside task can tell whether its scene is still the one that is open.
    pub fn scenes_opened(&self) -> u64 {
        self.scenes_opened
    }

    fn abandon(&mut self, is_meant: impl Fn(Effect) -> bool) {
        for task in self.running.iter_mut().filter(|task| is_meant(task.effect)) {
            task.progress.cancel();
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
        self.leave_scene();
        for task in self.running.drain(..) {
            drop(task.thread.join());
        }
    }
}
